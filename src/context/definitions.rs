//! Which files define which names, judged a line at a time, since parsing every file would take twenty times as long.

use super::catalog::FileId;
use super::words::{self, NameKey};

#[derive(Default)]
pub struct Definitions(Vec<(NameKey, FileId)>);

impl Definitions {
    pub fn new(mut all: Vec<(NameKey, FileId)>) -> Self {
        all.sort_unstable();
        all.dedup();
        Self(all)
    }

    pub fn files(&self, name: &str) -> impl Iterator<Item = FileId> + Clone {
        let key = NameKey::of(name);
        let start = self.0.partition_point(|entry| entry.0 < key);
        self.0[start..].iter().take_while(move |entry| entry.0 == key).map(|entry| entry.1)
    }
}

/// The names that a file's code defines.
pub fn all_in(code: &str) -> impl Iterator<Item = NameKey> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', code.as_bytes()).chain([code.len()]);
    ends.filter_map(move |end| defined_by(&code[std::mem::replace(&mut start, end + 1)..end])).map(NameKey::of)
}

/// The function, type or top-level value that a line of code defines.
pub fn defined_by(line: &str) -> Option<&str> {
    let mut rest = line.trim_ascii();
    let is_top_level = !line.starts_with([' ', '\t']);
    let name = loop {
        let (word, after) = words::leading(rest);
        let is_keyword = after.starts_with([' ', '*']) || matches!(word, "pub" | "macro_rules");
        match word {
            "" | "if" | "else" | "for" | "while" | "switch" | "match" | "return" | "catch" | "with" => return None,
            "pub" if after.starts_with('(') => rest = after.split_once(") ")?.1,
            "func" if after.starts_with(" (") => break words::leading(after.split_once(") ")?.1).0,
            "def" | "class" | "fn" | "func" | "function" | "struct" | "enum" | "trait" | "type" | "interface"
            | "macro_rules"
                if is_keyword =>
            {
                break words::leading(after.trim_start_matches([' ', '*', '!'])).0;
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
    let (mut name, mut rest) = words::leading(statement);
    while let Some(member) = rest.strip_prefix('.') {
        (name, rest) = words::leading(member);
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
        return Some(words::leading(named).0);
    }
    let is_call = before.contains(['=', '.']) || arguments.contains("=>") || arguments.contains("function");
    words::identifiers(before).last().map(|(_, name)| name).filter(|_| !is_call && arguments.contains(')'))
}
