//! Reads code a line at a time, which is about twenty times as fast as parsing it and works in any language.

use super::{Language, identifiers, leading};

/// What starts a comment in a language that has no profile.
const COMMON_COMMENTS: &[&str] = &["# ", "//", "/*", "* "];

/// The function, type or top-level value that a line of code defines.
pub fn defined_by(language: Option<Language>, line: &str) -> Option<&str> {
    language.map_or_else(|| by_common_keywords(line), |language| (language.profile().defined_by)(line))
}

/// Each line of some code, and whether it is a comment or part of a docstring.
pub fn with_comments_marked(language: Option<Language>, code: &str) -> impl Iterator<Item = (&str, bool)> {
    let marks = language.map_or(COMMON_COMMENTS, |language| language.profile().comments);
    let mut in_docstring = false;
    code.split_inclusive('\n').map(move |line| {
        let quotes = if line.contains('"') { line.matches("\"\"\"").count() } else { 0 };
        let start = line.trim_ascii_start();
        let is_comment = in_docstring || quotes > 0 || marks.iter().any(|mark| start.starts_with(mark));
        in_docstring ^= quotes % 2 == 1;
        (line, is_comment)
    })
}

/// The name after one of `keywords`, where only modifiers come before it: `A` in `public final class A {`.
pub(super) fn after_keyword<'a>(line: &'a str, keywords: &[&str]) -> Option<&'a str> {
    let mut words = line.split_ascii_whitespace();
    let is_modifier = |word: &&str| word.bytes().all(|byte| byte.is_ascii_lowercase()) && !is_statement_keyword(word);
    words.by_ref().take_while(is_modifier).find(|word| keywords.contains(word))?;
    let name = words.find(|word| !keywords.contains(word))?;
    Some(leading(name.trim_start_matches('&')).0).filter(|name| !name.is_empty())
}

/// The function that a line such as `static List<T> name(int a,` starts to define, with its type first.
pub(super) fn typed_function(line: &str) -> Option<&str> {
    let line = line.trim_ascii();
    let (before, _) = line.split_once('(').filter(|_| !line.ends_with(';'))?;
    let (start, name) = identifiers(before).last()?;
    let is_statement = is_statement_keyword(leading(line).0) || before.contains(['=', '.', '"', '+', '!', '|', '-']);
    let has_type = before[..start].trim_ascii_end().ends_with(|c: char| c.is_alphanumeric() || ">]*&:_".contains(c));
    (has_type && !is_statement && before.trim_ascii_end().ends_with(name)).then_some(name)
}

/// The variable that a line such as `static const char *names[] = {` gives a value.
pub(super) fn typed_variable(line: &str) -> Option<&str> {
    let (before, _) = line.split_once('=').filter(|(before, _)| !before.contains('('))?;
    identifiers(before.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_')).skip(1).last().map(|found| found.1)
}

/// The empty word counts too: it stands for a line that starts with punctuation.
fn is_statement_keyword(word: &str) -> bool {
    matches!(word, "" | "if" | "else" | "for" | "while" | "switch" | "case" | "return" | "new" | "throw" | "assert")
}

/// Knows the keywords of Python, JavaScript, Rust and Go, many of which other languages share.
pub(super) fn by_common_keywords(line: &str) -> Option<&str> {
    let mut rest = line.trim_ascii();
    let is_top_level = !line.starts_with([' ', '\t']);
    let name = loop {
        let (word, after) = leading(rest);
        let is_keyword = after.starts_with([' ', '*']) || matches!(word, "pub" | "macro_rules");
        match word {
            "" | "if" | "else" | "for" | "while" | "switch" | "match" | "return" | "catch" | "with" => return None,
            "pub" if after.starts_with('(') => rest = after.split_once(") ")?.1,
            "func" if after.starts_with(" (") => break leading(after.split_once(") ")?.1).0,
            "def" | "class" | "fn" | "func" | "function" | "struct" | "enum" | "trait" | "type" | "interface"
            | "macro_rules"
                if is_keyword =>
            {
                break leading(after.trim_start_matches([' ', '*', '!'])).0;
            }
            "pub" | "export" | "default" | "async" | "unsafe" | "const" | "let" | "var" | "static" | "abstract"
            | "public" | "private" | "protected" | "declare" | "get" | "set"
                if after.starts_with(' ') =>
            {
                rest = after.trim_ascii_start();
            }
            _ if after.starts_with('.') => break assigned(rest, false)?,
            _ => break assigned(rest, is_top_level).or_else(|| method(rest))?,
        }
    };
    (!name.is_empty()).then_some(name)
}

/// `a.b.name = function`, `name: () =>`, and where `any_value` is set, `name = value` unless that is an import.
fn assigned(statement: &str, any_value: bool) -> Option<&str> {
    let (mut name, mut rest) = leading(statement);
    while let Some(member) = rest.strip_prefix('.') {
        (name, rest) = leading(member);
    }
    let value = rest.trim_ascii_start().strip_prefix(['=', ':']).filter(|value| !value.starts_with(':'))?;
    // With nothing after it, this is the first of two names for what the next line defines.
    let is_function = value.contains("function")
        || value.contains(") =>")
        || value.is_empty() && statement.contains('.') && statement.ends_with('=');
    (is_function || any_value && !value.contains("require(")).then_some(name)
}

/// `name(arguments) {`, perhaps after a type, or a named function as an argument.
fn method(statement: &str) -> Option<&str> {
    let (before, arguments) = statement.strip_suffix('{')?.split_once('(')?;
    if let Some((_, named)) = arguments.split_once("function ") {
        return Some(leading(named).0);
    }
    let is_call = before.contains(['=', '.']) || arguments.contains("=>") || arguments.contains("function");
    identifiers(before).last().map(|(_, name)| name).filter(|_| !is_call && arguments.contains(')'))
}
