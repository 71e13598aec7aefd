//! Comments that dismiss a finding: `runner:ignore REASON`, `runner:ignore[RULE] REASON`, and other scanners' marks.

use std::sync::LazyLock;

use regex::Regex;

/// A comment is looked for this many bytes back from the end of its line.
pub const LONGEST: usize = 400;

static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    let linters = r"noqa:[ A-Z0-9,]*S[0-9]{3}[ A-Z0-9,]*|nolint:[a-z,]*gosec";
    let mark = format!(r"((?i-u:runner: ?ignore|nosec|nosemgrep|gitleaks:allow)|{linters})(?-u:\b)");
    Regex::new(&format!(r"(?:#|//|/\*|<!--|--|;)[ \t#]*{mark}(?:\[([^\]]*)\])?")).expect("the pattern is fixed")
});

/// For some CWEs: the numbers of Bandit's and gosec's checks for them, and words in the names of such checks.
const CHECKS: &[(&[u32], &str)] = &[
    (&[89], "B608 B610 B611 G201 G202 G701 sql query raw extra"),
    (&[943], "nosql mongo"),
    (&[78], "B601 B602 B603 B604 B605 B606 B607 B609 G204 G702 command shell subprocess process system spawn"),
    (&[95, 1336], "B102 B307 B701 B702 eval exec template ssti code-"),
    (&[22], "B202 G111 G304 G305 G703 path traversal file"),
    (&[502], "B301 B302 B506 B614 pickle marshal yaml deserial"),
    (&[918], "B310 G107 G704 ssrf urllib"),
    (&[79], "B308 B701 B702 B703 B704 G203 G705 xss html mark_safe mark-safe markup responsewriter response-write"),
    (&[295], "B323 B501 G402 cert tls ssl unverified"),
    (&[798, 259, 321], "B105 B106 B107 G101 password secret credential token key"),
    (&[611], "B313 B314 B315 B316 B317 B318 B319 B320 xml xxe"),
    (&[338], "B311 G404 random"),
    (&[916], "B303 B324 G401 md5 sha1 hash"),
    (&[601], "redirect"),
    (&[347], "jwt"),
];

/// Where in `line` a comment starts that dismisses findings of a rule, which has these names and this CWE.
pub fn find(line: &str, rule: &[&str], cwe: Option<u32>) -> Option<usize> {
    let applies = |comment: &regex::Captures<'_>| {
        let (start, rest) = (comment.get_match().start(), &line[comment.get_match().end()..]);
        let is_open = |&quote: &char| line[..start].matches(quote).count() % 2 == 1 && line[start..].contains(quote);
        let named: Vec<_> = match (comment.get(2), comment[1].to_ascii_lowercase().as_str()) {
            (Some(rules), _) => rules.as_str().split(',').map(str::trim).collect(),
            (None, "gitleaks:allow") => vec!["secret"],
            (None, "nosec" | "nosemgrep") => checks_named(rest),
            (None, mark) if mark.starts_with("noqa:") => {
                comment[1].split([':', ',', ' ']).filter(|code| code.starts_with('S')).collect()
            }
            (None, _) => Vec::new(),
        };
        let covers = |check: &&str| rule.contains(check) || comment.get(2).is_none() && is_check_for(check, cwe);
        !['"', '\''].iter().any(is_open) && (named.is_empty() || named.iter().any(covers))
    };
    COMMENT.captures_iter(line).find(applies).map(|comment| comment.get_match().start())
}

/// The checks at the start of what follows a mark, such as `B602` or `python.lang.security.audit.eval`.
fn checks_named(rest: &str) -> Vec<&str> {
    let is_check = |word: &&str| {
        let is_numbered = word.strip_prefix(['B', 'G', 'b', 'g']).is_some_and(|number| number.parse::<u16>().is_ok());
        is_numbered || word.trim_matches(['.', '-', '_']).contains(['.', '-', '_'])
    };
    rest.split([' ', '\t', ',', ':', '=', '(', ')']).filter(|word| !word.is_empty()).take_while(is_check).collect()
}

/// Whether the name of another scanner's check shows that it looks for `cwe`.
pub fn is_check_for(check: &str, cwe: Option<u32>) -> bool {
    // The folders in a Semgrep rule's name say little about the rule.
    let name = check.rsplit('.').next().unwrap_or(check).to_ascii_lowercase();
    // Ruff's `S602` is Bandit's `B602`.
    let ruff = name.strip_prefix('s').filter(|number| number.parse::<u16>().is_ok());
    let name = ruff.map_or_else(|| name.clone(), |number| format!("b{number}"));
    let kinds = CHECKS.iter().filter(|(cwes, _)| cwe.is_some_and(|cwe| cwes.contains(&cwe)));
    kinds.flat_map(|(_, words)| words.split(' ')).any(|word| name.contains(&word.to_ascii_lowercase()))
}

/// How many such comments a text holds.
pub fn count(text: &str) -> usize {
    COMMENT.find_iter(text).count()
}
