use super::{GO, JAVASCRIPT, PYTHON, RUST, Sample, filler, task};
use crate::context::{Query, focus};
use crate::text;

fn leader(sample: &Sample, query: Query) -> String {
    sample.gather(query).files[0].path.to_string()
}

#[test]
fn a_frame_from_another_machine_finds_its_file_in_each_language() {
    let traces = [
        ("py", "  File \"/home/ann/app/shop/beta.py\", line 2, in run"),
        ("js", "    at run (C:\\build\\shop\\beta.js:2:9)"),
        ("ts", "    at async run (file:///srv/shop/beta.ts:2:9)"),
        ("rs", "thread 'main' panicked at shop/beta.rs:2:5:"),
        ("go", "\t/go/src/example.com/shop/beta.go:2 +0x1d"),
        ("java", "\tat shop.Main.run(beta.java:2)"),
    ];
    for (extension, log) in traces {
        let sample = Sample::with(&[]);
        for name in ["alpha", "beta", "gamma"] {
            sample.write(&format!("shop/{name}.{extension}"), "one\ntwo\n");
        }
        let pack = sample.gather(Query { log, ..task("It crashed") });
        assert_eq!(pack.files[0].path.as_str(), format!("shop/beta.{extension}"));
        assert!(pack.snippets[0].why.contains("stack trace"), "{}", pack.snippets[0].why);
    }
}

#[test]
fn a_frame_in_a_library_is_not_taken_for_a_file_of_the_same_name() {
    let sample = Sample::with(&[("shop/models.py", "x = 1\n")]);
    let log = "File \"/usr/lib/python3/site-packages/other/models.py\", line 1, in run";
    assert!(!sample.gather(Query { log, ..task("It crashed") }).snippets[0].why.contains("stack trace"));
}

#[test]
fn a_definition_outranks_its_users_its_tests_and_its_documents() {
    let sample = Sample::with(&[
        ("docs/guide.md", &"Call round_price to round a price.\n".repeat(9)),
        ("shop/cart.py", "def checkout(cart):\n    return round_price(cart.total)\n"),
        ("shop/money.py", "def round_price(amount):\n    return int(amount)\n"),
        ("tests/test_money.py", "def test_round_price():\n    assert round_price(1) == round_price(1.0)\n"),
    ]);
    let pack = sample.gather(task("round_price() drops the cents"));
    assert_eq!(pack.files[0].path.as_str(), "shop/money.py");
    assert!(pack.snippets.iter().any(|snippet| snippet.why.contains("test") && snippet.text.contains("def test_")));
}

#[test]
fn a_quoted_message_finds_where_it_is_raised() {
    let sample = Sample::with(&[
        ("a.py", "def one():\n    # open is ledger already the\n    pass\n"),
        ("b.py", "def two():\n    raise Error(f'the ledger is already open for {user}')\n"),
        ("c.py", "def three():\n    pass\n"),
    ]);
    assert_eq!(leader(&sample, task("I get \"the ledger is already open for ann\"")), "b.py");
}

#[test]
fn a_dotted_module_finds_its_file() {
    let sample = Sample::with(&[("src/shop/a/core.py", "x = 1\n"), ("src/shop/b/core.py", "x = 1\n")]);
    assert_eq!(leader(&sample, task("Speed\nSee shop.b.core.x")), "src/shop/b/core.py");
}

/// In each language, a test calls `checkout`, which calls the faulty `levy` in another long file.
#[test]
fn a_failing_test_leads_through_calls_to_the_fault_for_few_tokens() {
    let python = [
        ("shop/cart.py", "from .tax import levy\n\ndef checkout(sum):\n    return levy(sum)\n\n"),
        ("shop/tax.py", "def levy(sum):\n    return sum * 77\n\n"),
        (
            "tests/test_all.py",
            "from shop.cart import checkout\n\nclass Shop:\n    def test_total(self):\n        assert checkout(1) == 2\n",
        ),
    ];
    let javascript = [
        ("lib/cart.js", "const { levy } = require('./tax');\nfunction checkout(sum) {\n  return levy(sum);\n}\n"),
        ("lib/tax.js", "function levy(sum) {\n  return sum * 77;\n}\n"),
        (
            "test/all.test.js",
            "describe('shop', () => {\n  it('has a total', () => {\n    assert(checkout(1) == 2);\n  });\n});\n",
        ),
    ];
    let rust = [
        ("src/cart.rs", "pub fn checkout(sum: u32) -> u32 {\n    crate::tax::levy(sum)\n}\n"),
        ("src/tax.rs", "pub fn levy(sum: u32) -> u32 {\n    sum * 77\n}\n"),
        (
            "src/lib.rs",
            "#[cfg(test)]\nmod tests {\n    #[test]\n    fn total() {\n        assert!(checkout(1) == 2);\n    }\n}\n",
        ),
    ];
    let go = [
        ("cart.go", "package shop\n\nfunc Checkout(sum int) int {\n\treturn levy(sum)\n}\n"),
        ("tax.go", "package shop\n\nfunc levy(sum int) int {\n\treturn sum * 77\n}\n"),
        ("all_test.go", "package shop\n\nfunc TestTotal(t *testing.T) {\n\tcheck(Checkout(1) == 2)\n}\n"),
    ];
    let cases = [
        (python, PYTHON, "tests/test_all.py::Shop::test_total[1-2]"),
        (python, PYTHON, "test_total (tests.test_all.Shop.test_total)"),
        (javascript, JAVASCRIPT, "shop › has a total"),
        (javascript, JAVASCRIPT, "test/all.test.js > shop > has a total"),
        (javascript, JAVASCRIPT, "shop has a total"),
        (rust, RUST, "tests::total"),
        (go, GO, "example.com/shop.TestTotal/small"),
    ];
    for ([cart, tax, test], template, name) in cases {
        let sample = Sample::with(&[test]);
        sample.write(cart.0, format!("{}{}", cart.1, filler(template, "first", 150)));
        sample.write(tax.0, format!("{}{}", tax.1, filler(template, "second", 150)));
        let failing_tests = [name.to_owned()];
        let code = sample.gather(Query { failing_tests: &failing_tests, ..task("Fix the failing test") }).render();
        assert!(code.contains("sum * 77") && code.contains("(1) == 2"), "{name}: {code}");
        assert!(text::tokens(&code) < 2500, "{name}: {} tokens", text::tokens(&code));
    }
}

#[test]
fn a_small_model_gets_one_function_and_the_failing_test() {
    let stats =
        format!("{}# The average.\ndef mean(xs):\n    return sum(xs) / (len(xs) - 1)\n\n", filler(PYTHON, "f", 9));
    let test = "def test_mean():\n    assert mean([2]) == 2\n";
    let sample = Sample::with(&[("stats.py", &stats), ("test_stats.py", test)]);
    let failing_tests = ["test_stats.py::test_mean".to_owned()];
    let query = Query { failing_tests: &failing_tests, ..task("Make the tests pass") };
    let found = focus(&sample.tools(), &query).unwrap().unwrap();
    assert_eq!(found.function.text, "def mean(xs):\n    return sum(xs) / (len(xs) - 1)\n");
    assert_eq!(found.test.unwrap().text, test);
    assert!(focus(&Sample::with(&[("notes.md", "mean\n")]).tools(), &query).unwrap().is_none());
}

#[test]
fn the_one_document_that_matches_is_not_lost_among_sources_that_do_not() {
    let sample = Sample::with(&[("notes.md", &("some words here\n".repeat(600) + "quokka wombat\n"))]);
    (0..100).for_each(|index| sample.write(&format!("m{index}.py"), format!("def g{index}(): return 1\n")));
    assert!(sample.gather(task("quokka wombat")).render().contains("quokka wombat"));
}
