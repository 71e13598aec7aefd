//! Tells sorts of line apart, in a task's text and in code.

pub fn is_import(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '\t', '>']);
    let starts = |word| line.starts_with(word);
    starts("import ") || starts("from ") && line.contains(" import ") || starts("use ") && line.contains("::")
}

/// Whether a line is mostly plain words.
pub fn is_sentence(line: &str) -> bool {
    let is_plain = |word: &&str| word.trim_end_matches([',', '.', ':']).chars().all(|c| c.is_alphabetic() || c == '\'');
    let words = line.split_whitespace().count();
    words >= 4 && line.split_whitespace().filter(is_plain).count() * 5 >= words * 3
}

/// Each line of some code, and whether it is a comment or part of a docstring.
pub fn with_comments_marked(code: &str) -> impl Iterator<Item = (&str, bool)> {
    let mut in_docstring = false;
    code.split_inclusive('\n').map(move |line| {
        let quotes = if line.contains('"') { line.matches("\"\"\"").count() } else { 0 };
        let start = line.trim_ascii_start();
        let is_comment =
            in_docstring || quotes > 0 || ["# ", "//", "/*", "* "].iter().any(|mark| start.starts_with(mark));
        in_docstring ^= quotes % 2 == 1;
        (line, is_comment)
    })
}

pub fn without_comments(code: &str) -> impl Iterator<Item = &str> {
    with_comments_marked(code).filter(|(_, is_comment)| !is_comment).map(|(line, _)| line)
}
