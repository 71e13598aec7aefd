//! Small operations on text that every layer shares.

use std::borrow::Cow;

/// A regular expression that is compiled once.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("the pattern is valid"));
        &*PATTERN
    }};
}
pub(crate) use pattern;

/// Bytes as text: a byte-order mark chooses the encoding and is dropped, and anything else is read as UTF-8.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Whether these are the bytes of something other than text, judged as git does.
pub fn is_binary(bytes: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(bytes).is_none() && memchr::memchr(0, &bytes[..bytes.len().min(8000)]).is_some()
}

/// An estimate that errs high for code, whatever the model's tokenizer.
pub fn tokens(text: &str) -> usize {
    tokens_in(text.len())
}

/// The same estimate for a length in bytes.
pub fn tokens_in(bytes: usize) -> usize {
    (bytes * 10).div_ceil(BYTES_IN_TEN_TOKENS)
}

/// The length in bytes that `tokens` tokens hold, by the same estimate.
pub fn bytes_in(tokens: usize) -> usize {
    tokens.saturating_mul(BYTES_IN_TEN_TOKENS) / 10
}

const BYTES_IN_TEN_TOKENS: usize = 33;

/// At most about `limit` bytes of `text`: its start and its end, and a line that says how much is missing.
pub fn head_and_tail(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let head = &text[..text.floor_char_boundary(limit / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - limit / 2)..];
    // The middle may itself stand for bytes that an earlier cut left out.
    let middle = &text[head.len()..text.len() - tail.len()];
    let earlier =
        middle.split("\n[… ").skip(1).filter_map(|rest| rest.split_once(" bytes left out …]")?.0.parse().ok());
    format!("{head}\n[… {} bytes left out …]\n{tail}", earlier.fold(middle.len(), usize::saturating_add)).into()
}

/// The first line of `text`, cut to `limit` characters.
pub fn headline(text: &str, limit: usize) -> String {
    let line = text.trim_start().lines().next().unwrap_or_default().trim_end();
    if line.chars().nth(limit).is_none() {
        return line.to_owned();
    }
    line.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The known name that `typed` is most likely a typo of.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&typed, name), name));
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 > 0.6).map(|best| best.1)
}

/// A short name for these bytes, the same in every release.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    use sha2::Digest;
    sha2::Sha256::digest(bytes)[..12].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The number of the line that holds the byte at `offset`.
pub fn line_of(text: &str, offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &text.as_bytes()[..offset.min(text.len())]).count() + 1
}

/// `text` with nothing in it that a terminal would obey, or that would reorder what a reviewer reads.
pub fn printable(text: &str) -> String {
    let steers = |c: char| {
        c.is_control() && c != '\n' && c != '\t' || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace("\r\n", "\n").replace(steers, "\u{fffd}")
}

/// "$0.0123", or "price unknown".
pub fn dollars(usd: Option<f64>) -> String {
    match usd {
        None => "price unknown".into(),
        Some(usd) if usd > 0.0 && usd < 1.0 => format!("${usd:.4}"),
        Some(usd) => format!("${usd:.2}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_cut_counts_what_the_first_left_out() {
        let once = head_and_tail(&"x".repeat(9000), 1000).into_owned();
        assert!(once.contains("[… 8000 bytes") && head_and_tail(&once, 100).contains("[… 89"));
    }
}
