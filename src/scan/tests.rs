use super::*;
use crate::task::Severity;

fn rules() -> Rules {
    Rules::load(&[]).unwrap()
}

fn findings(path: &str, text: &str) -> Vec<Finding> {
    scan_texts(None, &[(path.into(), text.into())], &rules()).unwrap().findings
}

#[test]
fn every_rule_passes_its_examples() {
    let rules = rules();
    let failures = examples::failures(&rules, &rules.rules).unwrap();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn severity_follows_the_origin_of_the_value() {
    let code = "os.system(request.args['c'])\nos.system(sys.argv[1])\nos.system(other)\nos.system('ls')";
    let severities: Vec<_> = findings("a.py", code).iter().map(|finding| finding.severity).collect();
    assert_eq!(severities, [Severity::Critical, Severity::High, Severity::Medium]);
}

#[test]
fn an_identity_survives_moved_lines_and_line_endings_but_not_a_change_of_content() {
    let id = |text: &str| findings("a.py", text)[0].id.clone();
    let code = "def f(x):\n    command = 'ls ' + x\n    os.system(\n        command)\n";
    assert_eq!(id(code), id(&format!("import os\n\n{code}").replace('\n', "\r\n")));
    assert_ne!(id(code), id(&code.replace("ls", "rm")));
    assert_ne!(id(code), id(&code.replace("+ x", "+ request.args['x']")));
}

#[test]
fn twins_have_identities_of_their_own() {
    let found = findings("a.py", "eval(x)\neval(x)\n");
    assert_ne!(found[0].id, found[1].id);
    assert_eq!(found[0].id.content(), found[1].id.content());
}

#[test]
fn a_comment_dismisses_only_its_own_line_or_the_one_below() {
    let code = "eval(a)  # runner:ignore trusted\neval(b)\n# runner:ignore[python-code-evaluation] trusted\neval(c)\n\
                eval(d)  # runner:ignore[another-rule]\neval(e + '# runner:ignore')\n";
    let dismissed: Vec<_> = findings("a.py", code).iter().map(|finding| finding.suppression.is_some()).collect();
    assert_eq!(dismissed, [true, false, true, false, false]);
}

#[test]
fn a_waiver_that_names_a_check_covers_only_that_kind_of_flaw() {
    for (comment, covers) in [
        ("nosec", true),
        ("nosec the caller is trusted", true),
        ("nosec B605", true),
        ("nosec: B108, B605", true),
        ("nosemgrep: python.lang.security.dangerous-system-call", true),
        ("noqa: E501, S605 -- a fixed program", true),
        ("nolint:errcheck,gosec", true),
        ("noqa", false),
        ("noqa: E501", false),
        ("noqa: S108", false),
        ("nolint:errcheck", false),
        ("nosec B108", false),
        ("nosec hardcoded_tmp_directory", false),
        ("nosemgrep: python.lang.security.audit.md5-used", false),
        ("gitleaks:allow", false),
    ] {
        assert_eq!(
            findings("a.py", &format!("os.system(x)  # {comment}\n"))[0].suppression.is_some(),
            covers,
            "{comment}"
        );
    }
}

#[test]
fn code_nested_past_the_limit_is_listed_and_the_rest_of_its_file_is_scanned() {
    let code = format!("x = {}1{}\neval(y)\n", "[".repeat(20_000), "]".repeat(20_000));
    let outcome = scan_texts(None, &[("a.js".into(), code)], &rules()).unwrap();
    assert_eq!(outcome.findings.len(), 1);
    assert!(outcome.skipped[0].reason.contains("nested"));
}

#[test]
fn leaving_functions_unparsed_hides_no_finding() {
    let idle = "def idle(\n    a,\n):\n    return \'\'\'\nx = (\n\'\'\'\n";
    for code in [
        "from os import system as sh\ndef f(x):\n    sh(x)\n",
        "class A:\n    @cached\n    def a(self): pass\n    def f(self, x):\n# note\n        os.system(x)\n",
        "def f(x):\n    y = [\n1]\n    os.system(x)\n",
    ] {
        assert_eq!(findings("a.py", &format!("{idle}{code}{idle}")).len(), 1, "{code}");
    }
}

#[test]
fn a_secret_ranks_low_only_where_its_place_says_that_it_is_made_up() {
    let (value, module) = ("k7Qw2ZpL9xVb4NcR8tYs", "\n#[cfg(test)]\nmod tests {\n");
    for (path, text, severity) in [
        ("a.rs", format!("const API_TOKEN: &str = \"{value}\";"), Severity::High),
        ("a.rs", format!("const EXAMPLE_TOKEN: &str = \"{value}\";"), Severity::Low),
        ("a.rs", format!("{module}    const API_TOKEN: &str = \"{value}\";\n}}"), Severity::Low),
        ("a.rs", format!("{module}}}\nconst API_TOKEN: &str = \"{value}\";"), Severity::High),
        ("a.js", format!("const fixturePassword = '{value}'"), Severity::Low),
        ("a.js", format!("const mockingbirdPassword = '{value}'"), Severity::High),
        ("strings/el.json", "{\"ChangePassword\": \"Αλλαγή Κωδικού Πρόσβασης Root\"}".into(), Severity::Low),
        ("messages.properties", "User.usersPassword=User's Password".into(), Severity::Low),
        ("public/language/id/user.json", "{\"confirm-password\": \"Konfirmasi Kata Sandi\"}".into(), Severity::Low),
        ("app/http/rest_client.py", format!("API_TOKEN = '{value}'"), Severity::High),
        ("api/login.http", format!("password: \"{value}\""), Severity::Low),
        ("config/db.json", format!("{{\"password\": \"{value}\"}}"), Severity::High),
    ] {
        assert_eq!(Vec::from_iter(findings(path, &text).iter().map(|found| found.severity)), [severity], "{text}");
    }
    assert_eq!(findings("a.tsx", "<Trans i18nKey=\"howItWorksStep1Title\" />"), []);
    let row = |next: &str| format!("{{\"password\": \"9f2b7c41d8e0a6355b1c9d7e42f8a0b3\", \"{next}\": \"x\"}}");
    assert_eq!([row("salt"), row("user")].map(|row| findings("users.json", &row).len()), [0, 1]);
}

#[test]
fn a_copied_library_is_listed_and_own_code_with_a_banner_is_scanned() {
    let scan = |banner: &str| {
        let code = format!("{banner}\neval(x)\n{}", "let a = 1\n".repeat(3000));
        let outcome = scan_texts(None, &[("a.js".into(), code)], &rules()).unwrap();
        (outcome.findings.len(), outcome.skipped.len())
    };
    assert_eq!([scan("/*!\n * Widgets v3.7.1\n */"), scan("/*! Copyright 2026 Shop */")], [(0, 1), (1, 0)]);
}

#[test]
fn a_file_with_too_many_findings_keeps_its_worst() {
    let found = findings("a.py", &("eval(x)\n".repeat(1001) + "eval(request.body)\n"));
    assert_eq!((found.len(), found[999].severity), (1000, Severity::Critical));
}

#[test]
fn a_judgement_that_is_unclear_or_given_twice_is_left_out() {
    let block = |id: char, verdict: &str| {
        let id = id.to_string().repeat(FindingId::LENGTH);
        format!("<finding id='{id}' severity='Low' verdict='{verdict}'><reason>A\n b.</reason></finding>")
    };
    let reply = [block('a', "false"), block('b', "maybe"), block('c', "real"), block('c', "false")].join("prose");
    let read = judgements(&reply, "model", false);
    assert_eq!(
        read.iter().map(|(id, judgement)| (&id.0[..1], &*judgement.reason)).collect::<Vec<_>>(),
        [("a", "A b.")]
    );
}

#[test]
fn no_way_through_branches_and_loops_is_overlooked() {
    for body in [
        "if a:\n        pass\n    elif b:\n        pass\n    # otherwise\n    else:\n        os.system(request.args['c'])",
        "c = 'ls'\n    for a in k:\n        if a:\n            c = request.args['c']\n            continue\n    os.system(c)",
        "for a in k:\n        pass\n    else:\n        os.system(request.args['c'])",
        "return 0 < os.system(request.args['c']) < 3",
    ] {
        let found = findings("a.py", &format!("import os\ndef f(request):\n    {body}\n"));
        assert_eq!(Vec::from_iter(found.iter().map(|finding| finding.severity)), [Severity::Critical], "{body}");
    }
}

#[test]
fn code_that_would_take_exponential_time_is_listed() {
    let code = format!("eval({}x{})", "a[".repeat(60), "] += 1".repeat(60));
    assert!(scan_texts(None, &[("a.js".into(), code)], &rules()).unwrap().skipped[0].reason.contains("too deeply"));
}
