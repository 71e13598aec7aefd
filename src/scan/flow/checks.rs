//! What a test of a value proves: a prefix, or a regular expression.

use std::sync::LazyLock;

use regex::Regex;

use super::calls::Call;
use super::value::{Hole, Proof, Value};
use super::{OPEN_REDIRECT, PATH_TRAVERSAL, REQUEST_FORGERY, UNRESOLVED_PATH};
use crate::lang::Language;
use crate::scan::names::last_segment;

/// Which answer to a test such as `starts_with` makes its subject safe from `cwe`, if either does.
pub(super) fn safe_when(call: &Call<'_, '_>, cwe: u32, language: Language) -> Option<bool> {
    let prefix = call.operands().nth(1).map_or("", |prefix| prefix.text.as_str());
    let leaves_host_open = |start: &str| start.split_once("//").is_none_or(|(_, rest)| !rest.contains(['/', '\0']));
    // In Go and JavaScript, joining paths also resolves `..`.
    let is_unresolved = |hole: &Hole| {
        matches!(language, Language::Python | Language::Java | Language::Rust)
            && !hole.derived
            && !hole.before.is_empty()
            && !hole.safe_from.contains(&UNRESOLVED_PATH)
    };
    match cwe {
        _ if call.operands().any(|operand| operand.text.starts_with("..")) => Some(false),
        // `//host` starts with a slash too.
        OPEN_REDIRECT if prefix == "/" => None,
        OPEN_REDIRECT if prefix.starts_with("//") => Some(false),
        // `https://ours.test.theirs.test` starts with `https://ours.test`.
        _ if prefix.starts_with("http") && prefix.split('\t').any(leaves_host_open) => None,
        PATH_TRAVERSAL if call.operands().next()?.holes.iter().any(is_unresolved) => None,
        _ => Some(true),
    }
}

/// The result of matching a regular expression. One that is not in sight is taken to be strict.
pub(super) fn matched(call: &Call<'_, '_>, language: Language) -> Value {
    let is_pattern = |value: &&Value| value.holes.is_empty() && value.text.contains(['[', '\\', '^', '$', '+', '*']);
    let mut result = Value::derived(call.operands(), call.node.start_byte());
    let (when, cwes) = match call.operands().find(is_pattern) {
        Some(pattern) => {
            let pattern = Expression::new(&pattern.text, last_segment(&call.callee.name), language);
            if !pattern.has_wildcard && !pattern.body.contains("[^") {
                result = Value::cleaned(call.operands());
            }
            pattern.proves()
        }
        None => (true, EVERYTHING),
    };
    let proofs = cwes.iter().flat_map(|&cwe| call.operands().flat_map(move |operand| operand.proofs_of(when, cwe)));
    Value { proofs: Value::boolean(Vec::<Proof>::from_iter(proofs)).proofs, ..result }
}

const EVERYTHING: &[Option<u32>] = &[None];

/// A regular expression in the scanned code, without its delimiters, flags and anchors.
struct Expression {
    body: String,
    is_tied_to_start: bool,
    is_tied_to_end: bool,
    /// Whether some part of it matches any text.
    has_wildcard: bool,
}

impl Expression {
    fn new(text: &str, method: &str, language: Language) -> Self {
        static PIECES: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\\.|\[(\\.|[^\]])*\]|\.[*+{]").expect("the pattern is fixed"));
        let literal = text.strip_prefix('/').and_then(|rest| rest.rsplit_once('/')).map(|(inside, _flags)| inside);
        let text = literal.filter(|_| crate::scan::program::is_scripting(language)).unwrap_or(text);
        let text = text.trim_start_matches("(?i)").replace(r"\\", r"\").replace(r"\/", "/");
        let after_start = ["^", r"\A"].iter().find_map(|anchor| text.strip_prefix(anchor));
        let body = after_start.unwrap_or(&text);
        let before_end = ["$", r"\Z", r"\z"].iter().find_map(|anchor| body.strip_suffix(anchor));
        let is_whole = ["fullmatch", "matches"].contains(&method);
        Self {
            is_tied_to_start: after_start.is_some() || is_whole || language == Language::Python && method == "match",
            is_tied_to_end: before_end.is_some() || is_whole,
            has_wildcard: PIECES
                .find_iter(body)
                .any(|piece| piece.as_str().starts_with('.') || piece.as_str() == r"\S"),
            body: before_end.unwrap_or(body).to_owned(),
        }
    }

    /// The answer that shows the text to be safe, and the CWEs that it is then safe from.
    fn proves(&self) -> (bool, &'static [Option<u32>]) {
        let body = self.body.as_str();
        let fixes_site = body.starts_with("http") && body.contains(r"\.")
            || body.starts_with('/') && (body.contains("(?!") || body.starts_with("/["));
        match (self.is_tied_to_start, self.is_tied_to_end) {
            (true, true) if !self.has_wildcard => (true, EVERYTHING),
            (true, _) if fixes_site => (true, &[Some(REQUEST_FORGERY), Some(OPEN_REDIRECT)]),
            // A search for any character but the allowed ones.
            (false, false) if body.starts_with("[^") || body.starts_with(r"\W") => (false, EVERYTHING),
            (false, false) if body.contains(r"\.\.") => (false, &[Some(PATH_TRAVERSAL)]),
            _ => (true, &[]),
        }
    }
}
