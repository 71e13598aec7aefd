//! Comments that dismiss a finding: `runner:ignore REASON`, `runner:ignore[RULE] REASON`, and other scanners' marks.

use std::sync::LazyLock;

use regex::Regex;

/// A comment is looked for this many bytes back from the end of its line.
pub const LONGEST: usize = 400;

static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    let mark = r"(?i-u:runner: ?ignore|nosec|nosemgrep|gitleaks:allow)(?-u:\b)";
    Regex::new(&format!(r"(?:#|//|/\*|<!--|--|;)[ \t#]*{mark}(?:\[([^\]]*)\])?")).expect("the pattern is fixed")
});

/// Where in `line` a comment that dismisses findings of `rule` starts.
pub fn find(line: &str, rule: &str) -> Option<usize> {
    let comment = COMMENT.captures(line)?;
    let start = comment.get_match().start();
    let is_in_string =
        ['"', '\''].iter().any(|&quote| line[..start].matches(quote).count() % 2 == 1 && line[start..].contains(quote));
    let names_rule = comment.get(1).is_none_or(|rules| rules.as_str().split(',').any(|named| named.trim() == rule));
    (names_rule && !is_in_string).then_some(start)
}

/// How many such comments a text holds.
pub fn count(text: &str) -> usize {
    COMMENT.find_iter(text).count()
}
