//! The single tests that a file defines, found by how each test framework declares one.

use std::collections::HashSet;

use crate::lang::Language;
use crate::verify::pattern;

/// One test, with its decorators and whatever follows it up to the next test.
#[derive(Debug, PartialEq)]
pub struct Definition<'t> {
    pub title: &'t str,
    pub code: &'t str,
}

pub fn definitions(language: Option<Language>, code: &str) -> Vec<Definition<'_>> {
    let declaration = pattern!(
        r#"(?mx) (?:^[\ \t]*(?:@|\#\[).*\n)* ^[\ \t]* (?:
              (?:async\ )?def\ (test\w*)
            | func\ (Test\w*)\(\w+\ \*testing\.T\)
            | \#\[(?:\w+::)*(?:rs)?test\b.*?\]\s*(?:\#\[.*\]\s*)*(?:pub\ )?(?:async\ )?fn\ (\w+)
            | @(?:Parameterized)?Test\b[^{;]*?void\ (\w+)
            | public\ function\ (test\w+)
            | TEST(?:_[FP])?\(\w+,\s*(\w+)
            | [xf@]?(?:it|test|specify)(?:\.\w+)*(?:\((?s:\[.*?\])\))?[(\ ]\s*(?:'(.+?)'|"(.+?)"|`(.+?)`)\s*(?:,|do\b|\{)
        )"#
    );
    let tree = language.and_then(|language| language.parse(code));
    // Tests of test tools quote other tests in strings, or define them inside their own bodies.
    let is_quoted = |at: usize| {
        let node = tree.as_ref().and_then(|tree| tree.root_node().descendant_for_byte_range(at, at));
        let kinds: Vec<&str> = std::iter::successors(node, tree_sitter::Node::parent).map(|node| node.kind()).collect();
        kinds.iter().any(|kind| kind.contains("string") || kind.contains("comment") || *kind == "token_tree")
            || kinds.iter().filter(|kind| **kind == "function_definition").count() > 1
    };
    let found = declaration.captures_iter(code).filter_map(|found| {
        let title = found.iter().skip(1).flatten().next()?;
        let line = code[..title.start()].rfind('\n').map_or(0, |at| at + 1).max(found.get_match().start());
        let first_word = title.start() - code[line..title.start()].trim_start().len();
        let opens_a_string = code[first_word..].starts_with(['\'', '"', '`']);
        (opens_a_string || !is_quoted(first_word)).then_some((found.get_match().start(), title.as_str()))
    });
    let found: Vec<(usize, &str)> = found.collect();
    let ends = found.iter().skip(1).map(|next| next.0).chain([code.len()]);
    found.iter().zip(ends).map(|(&(start, title), end)| Definition { title, code: code[start..end].trim() }).collect()
}

/// The tests of `these` whose titles `others` lacks. Of several with one title, unchanged ones are paired first.
pub fn without<'d, 't>(these: &'d [Definition<'t>], others: &[Definition]) -> Vec<&'d Definition<'t>> {
    let mut left: Vec<&Definition> = others.iter().collect();
    let mut unpaired: Vec<&Definition> = these.iter().collect();
    for needs_same_code in [true, false] {
        unpaired.retain(|test| {
            let same = |other: &&Definition| other.title == test.title && (!needs_same_code || other.code == test.code);
            left.iter().position(same).map(|at| left.remove(at)).is_none()
        });
    }
    unpaired
}

/// The runs of letters and digits in `text`, in lower case.
pub fn words(text: &str) -> HashSet<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}
