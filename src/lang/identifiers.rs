//! Finds the identifiers in text of any language.

/// Each run of letters, digits and underscores, with its offset.
pub fn identifiers(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + run(&text[end..], false);
        end = start + run(&text[start..], true);
        (start < end).then(|| (start, &text[start..end]))
    })
}

/// The identifier that `text` starts with, which may be empty, and the rest.
pub fn leading(text: &str) -> (&str, &str) {
    text.split_at(run(text, true))
}

/// How many bytes at the start of `text` are inside an identifier, or outside one.
#[inline]
fn run(text: &str, inside: bool) -> usize {
    let is_edge = |byte: u8| !byte.is_ascii() || (byte.is_ascii_alphanumeric() || byte == b'_') != inside;
    let Some(stop) = text.bytes().position(is_edge) else { return text.len() };
    if text.as_bytes()[stop].is_ascii() {
        return stop;
    }
    text[stop..].find(|c: char| (c.is_alphanumeric() || c == '_') != inside).map_or(text.len(), |more| stop + more)
}
