//! Reads a reply into operations. It looks at no file.

use std::sync::LazyLock;

use regex::Regex;

pub const MAX_REPLY_BYTES: usize = 4 << 20;
const MAX_OPERATIONS: usize = 1000;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Operation {
    Replace { path: String, old: String, new: String },
    Create { path: String, content: String },
    Delete { path: String },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Status {
    Done,
    Need,
    Cannot,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Proposal {
    pub operations: Vec<Operation>,
    pub status: Status,
    pub summary: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("it has no <finish> tag on a line of its own, so it may be incomplete")]
    NoFinish,
    #[error("line {line} has `{found}` where {expected} must come, so it can be read in more than one way")]
    Unexpected { line: usize, found: String, expected: &'static str },
    #[error("it ends where {0} must come")]
    Unclosed(&'static str),
    #[error("it is larger than {} MiB", MAX_REPLY_BYTES >> 20)]
    TooLarge,
    #[error("it has more than {MAX_OPERATIONS} edits")]
    TooMany,
}

/// A tag that stands alone on its line. Closing tags keep their `/` in the name.
struct Tag<'a> {
    name: String,
    value: &'a str,
    /// What follows `<finish …>` on its line.
    rest: &'a str,
    self_closed: bool,
}

fn tag(line: &str) -> Option<Tag<'_>> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        let attribute = r#"(?:\s+(?:path|status)\s*=\s*(?:"([^"]*)"|'([^']*)'))?"#;
        Regex::new(&format!(r"(?i-u:^<(/?(?:edit|old|new|create|delete|finish))){attribute}\s*(/)?>(.*)$"))
            .expect("valid")
    });
    let found = TAG.captures(line.trim())?;
    let (name, rest) = (found[1].to_lowercase(), found.get(5)?.as_str());
    let value = found.get(2).or(found.get(3)).map(|value| value.as_str());
    let alone = rest.is_empty() || name == "finish" || (name == "delete" && rest == "</delete>");
    let complete = value.is_some() == matches!(name.as_str(), "edit" | "create" | "delete" | "finish");
    (alone && complete).then(|| Tag {
        name,
        value: value.unwrap_or_default(),
        rest,
        self_closed: found.get(4).is_some(),
    })
}

struct Reader<'a>(std::iter::Enumerate<std::str::Lines<'a>>);

fn unexpected(index: usize, line: &str, expected: &'static str) -> ParseError {
    ParseError::Unexpected { line: index + 1, found: crate::text::headline(line, 60), expected }
}

impl<'a> Reader<'a> {
    /// The lines up to `closing`. Any other tag on the way might be content, or might follow a forgotten `closing`.
    fn body(&mut self, closing: &'static str) -> Result<String, ParseError> {
        let mut body = String::new();
        for (index, line) in self.0.by_ref() {
            match tag(line) {
                None => body.extend([line, "\n"]),
                Some(tag) if tag.name == closing.trim_matches(['<', '>']) => return Ok(body),
                Some(_) => return Err(unexpected(index, line, closing)),
            }
        }
        Err(ParseError::Unclosed(closing))
    }

    /// The next line that is not blank, which must be one of these tags.
    fn expect(&mut self, names: &[&str], expected: &'static str) -> Result<Tag<'a>, ParseError> {
        let (index, line) = self.0.find(|(_, line)| !line.trim().is_empty()).ok_or(ParseError::Unclosed(expected))?;
        tag(line).filter(|tag| names.contains(&tag.name.as_str())).ok_or_else(|| unexpected(index, line, expected))
    }

    fn replacements(&mut self, path: &str, operations: &mut Vec<Operation>) -> Result<(), ParseError> {
        self.expect(&["old"], "<old>, alone on its line,")?;
        loop {
            let old = self.body("</old>")?;
            let opening = self.expect(&["new"], "<new>, alone on its line,")?;
            let new = if opening.self_closed { String::new() } else { self.body("</new>")? };
            operations.push(Operation::Replace { path: path.to_owned(), old, new });
            if self.expect(&["old", "/edit"], "</edit>")?.name == "/edit" {
                return Ok(());
            }
        }
    }

    fn summary(&mut self, first: &str) -> Result<String, ParseError> {
        let (mut summary, mut line) = (String::new(), first);
        loop {
            if let Some(end) = line.to_ascii_lowercase().rfind("</finish>") {
                return Ok((summary + &line[..end]).trim().to_owned());
            }
            summary.extend([line, "\n"]);
            let (index, next) = self.0.next().ok_or(ParseError::Unclosed("</finish>"))?;
            if tag(next).is_some_and(|tag| tag.name != "/finish") {
                return Err(unexpected(index, next, "</finish>"));
            }
            line = next;
        }
    }
}

pub fn parse(reply: &str) -> Result<Proposal, ParseError> {
    if reply.len() > MAX_REPLY_BYTES {
        return Err(ParseError::TooLarge);
    }
    // Some servers leave a model's thinking in its text, drafts and all.
    let thinking =
        reply.trim_start().strip_prefix("<think>").map(|rest| rest.split_once("</think>").map_or("", |parts| parts.1));
    let mut reader = Reader(thinking.unwrap_or(reply).lines().enumerate());
    let (mut operations, mut finish) = (Vec::new(), None);
    while let Some((index, line)) = reader.0.next() {
        let Some(tag) = tag(line) else { continue };
        let path = tag.value.trim().to_owned();
        match tag.name.as_str() {
            "edit" => reader.replacements(&path, &mut operations)?,
            "create" if tag.self_closed => operations.push(Operation::Create { path, content: String::new() }),
            "create" => {
                let margin = &line[..line.len() - line.trim_start().len()];
                operations.push(Operation::Create { path, content: without_margin(reader.body("</create>")?, margin) });
            }
            "delete" => operations.push(Operation::Delete { path }),
            "/delete" if matches!(operations.last(), Some(Operation::Delete { .. })) => {}
            "finish" if finish.is_none() => {
                let status = path.parse().map_err(|_| unexpected(index, line, "the status done, need or cannot"))?;
                finish = Some((status, if tag.self_closed { String::new() } else { reader.summary(tag.rest)? }));
            }
            _ => return Err(unexpected(index, line, "<edit>, <create>, <delete> or the only <finish>")),
        }
    }
    if operations.len() > MAX_OPERATIONS {
        return Err(ParseError::TooMany);
    }
    let (status, summary) = finish.ok_or(ParseError::NoFinish)?;
    Ok(Proposal { operations, status, summary })
}

/// A reply that is indented as a whole does not mean its new files to be.
fn without_margin(body: String, margin: &str) -> String {
    if body.lines().any(|line| !line.trim().is_empty() && !line.starts_with(margin)) {
        return body;
    }
    body.split_inclusive('\n').map(|line| line.strip_prefix(margin).unwrap_or(line)).collect()
}
