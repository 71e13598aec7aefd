use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::context::outline::{self, LONGEST_PIECE, Lines, Role};
use crate::context::words;
use crate::lang::defined_by;

fn functions(path: &str, source: &str) -> Vec<String> {
    let pieces = outline::cut(path, &Lines::new(source.to_owned()), LONGEST_PIECE);
    pieces.into_iter().filter(|piece| piece.role == Role::Function).map(|piece| piece.name).collect()
}

#[test]
fn functions_are_found_however_they_are_written() {
    let python =
        "import os\n\n@cache\ndef plain(): pass\n\nclass A(B):\n    x = 1\n    async def method(self):\n        pass\n";
    assert_eq!(functions("a.py", python), ["plain", "method"]);
    let javascript = "export function plain() {}\nconst arrow = () => {\n};\nA.prototype.member = function () {\n};\n\
        module.exports = {\n  short() {},\n  pair: () => 1,\n};\ndescribe('suite', () => {\n  it('a case', () => {\n  });\n});\n";
    assert_eq!(functions("a.js", javascript), ["plain", "arrow", "member", "short", "pair", "a case"]);
    let typescript = "export class A<T> {\n  private field = (x: T) => x;\n  method(): void {}\n}\n";
    assert_eq!(functions("a.ts", typescript), ["field", "method"]);
    let rust = "use a::b;\n/// Doc.\npub fn plain() {}\nimpl<T> A<T> {\n    fn method(&self) {}\n}\n";
    assert_eq!(functions("a.rs", rust), ["plain", "method"]);
    assert_eq!(functions("a.go", "package a\n\nfunc Plain() {}\n\nfunc (a *A) Method() {\n}\n"), ["Plain", "Method"]);
}

#[test]
fn a_python_function_keeps_its_lines_whatever_its_body_holds() {
    let bodies = [
        "    return 1",
        "    text = \"\"\"\ndef inner():\n  it's \\\"\"\" (\n\"\"\"\n    return text",
        "    # it's (\n    return [\n1,\n]",
        "    total = 1 + \\\n2\n\n# a remark\n    if total: pass\n    else: return ')'",
        "\tdef inner():\n\t\treturn f\"{a[\"b\"]}\"  # é",
    ];
    for body in bodies {
        let source = format!("def first(a,\n  b):\n{body}\ndef second():\n{body}");
        let pieces = outline::cut("a.py", &Lines::new(source), LONGEST_PIECE);
        let found = Vec::from_iter(pieces.iter().map(|piece| (piece.name.as_str(), piece.function.clone())));
        let end = 2 + body.lines().count();
        assert_eq!(found, [("first", Some(0..end)), ("second", Some(end..2 * end - 1))], "{body}");
    }
    assert_eq!(
        functions("a.py", "def first():\n    pass\ndef second():\n    pass\nbroken = (")[..2],
        ["first", "second"]
    );
}

#[test]
fn a_line_shows_what_it_defines() {
    let lines = [
        ("    async def fetch(self):", Some("fetch")),
        ("pub(crate) const fn size() -> usize {", Some("size")),
        ("func (s *Server) Close() error {", Some("Close")),
        ("export const LIMIT = 3;", Some("LIMIT")),
        ("  async send(body) {", Some("send")),
        ("    public static int parse(String text) {", Some("parse")),
        ("res.json = function (value) {", Some("json")),
        ("const fs = require('fs');", None),
        ("    total = 3", None),
        ("  if (ready) {", None),
        ("  items.forEach((item) => {", None),
    ];
    for (line, name) in lines {
        assert_eq!(defined_by(None, line), name, "{line}");
    }
}

#[test]
fn the_forms_of_a_word_share_a_stem() {
    assert_eq!(words::parts("parseHTTPHeader_v2").collect::<Vec<_>>(), ["parse", "HTTP", "Header", "v"]);
    for forms in
        [["validate", "validators", "Validation"], ["query", "queries", "queried"], ["class", "classes", "Class"]]
    {
        assert!(forms.iter().all(|form| words::stem(form) == words::stem(forms[0])), "{forms:?}");
    }
}

#[test]
fn each_part_of_a_long_function_knows_the_whole() {
    let lines = Lines::new(format!("def long():\n{}", "    total += compute(total)\n".repeat(500)));
    let pieces = outline::cut("a.py", &lines, LONGEST_PIECE);
    assert!(pieces.len() > 2 && pieces.iter().all(|piece| piece.name == "long" && piece.function == Some(0..501)));
}

#[test]
fn deep_nesting_is_cut_without_deep_recursion() {
    let lines = Lines::new("mod a {\n".repeat(20_000) + &"}\n".repeat(20_000));
    assert_eq!(outline::cut("a.rs", &lines, LONGEST_PIECE).last().unwrap().lines.end, 40_000);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_pieces_of_any_text_hold_each_line_once(
        source in "(def f\\(\\):|class A:|fn f\\(\\) \\{|impl A \\{|it\\('a', \\(\\) => \\{|func f\\(\\) \\{|import a|#if A|end|T\\(a\\) \\{|if a:|x = \\[|[\\]})#é]|    |\n|\n){0,60}",
        path in "a\\.(py|rs|js|ts|go|java|c|cpp|rb|php|txt)",
        longest in 0..200usize,
    ) {
        let lines = Lines::new(source);
        let pieces = outline::cut(&path, &lines, longest);
        prop_assert!(pieces.iter().all(|piece| !piece.lines.is_empty()));
        prop_assert!(pieces.into_iter().flat_map(|piece| piece.lines).eq(0..lines.count()));
    }

    #[test]
    fn the_fast_pass_finds_the_same_identifiers(text in "[a-cXé0_ .(\n]{0,200}") {
        let mut runs = Vec::new();
        words::for_each_run(&text, |run| runs.push(run.to_owned()));
        prop_assert_eq!(runs, words::identifiers(&text).map(|(_, name)| name).collect::<Vec<_>>());
    }
}
