//! Text as identifiers, and identifiers as the stems of the words in them.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

pub use crate::lang::{identifiers, leading};

/// A name by its hash, which is much cheaper to keep and to compare. A rare clash only blurs a score.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NameKey(u64);

impl NameKey {
    #[inline]
    pub fn of(name: &str) -> Self {
        Self(FxBuildHasher.hash_one(name))
    }
}

/// Much like [`identifiers`], for the pass over the whole project: it finds the edges of 64 bytes at a time, and takes
/// all that is not ASCII for letters.
#[inline]
pub fn for_each_run(text: &str, mut visit: impl FnMut(&str)) {
    let (blocks, rest) = text.as_bytes().as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    let (mut start, mut carry) = (None, 0);
    for (index, block) in blocks.iter().chain([&last]).enumerate() {
        let flags = block.map(|byte| u8::from(byte.is_ascii_alphanumeric() | (byte == b'_') | !byte.is_ascii()));
        // The multiplication gathers the low bits of eight bytes into the top one.
        let gather = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        let inside = flags.as_chunks().0.iter().rfold(0, |bits, eight| bits << 8 | gather(eight));
        let mut edges = inside ^ (inside << 1 | std::mem::replace(&mut carry, inside >> 63));
        while edges != 0 {
            let edge = index * 64 + edges.trailing_zeros() as usize;
            edges &= edges - 1;
            match start.take() {
                Some(start) => visit(&text[start..edge]),
                None => start = Some(edge),
            }
        }
    }
}

/// The words of an identifier: `parseHTTPHeader_v2` has `parse`, `HTTP`, `Header` and `v`.
pub fn parts(identifier: &str) -> impl Iterator<Item = &str> {
    let mut rest = identifier;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_alphabetic());
        let capitals = rest.bytes().take_while(u8::is_ascii_uppercase).count();
        let small = rest[capitals..].find(|c: char| !c.is_alphabetic() || c.is_ascii_uppercase());
        let end = small.map_or(rest.len(), |small| capitals + small);
        let starts_next_word = capitals > 1 && end > capitals && &rest[capitals..end] != "s";
        let part;
        (part, rest) = rest.split_at(if starts_next_word { capitals - 1 } else { end });
        (!part.is_empty()).then_some(part)
    })
}

/// The stems of the words in `text` that carry meaning.
pub fn stems(text: &str) -> impl Iterator<Item = String> {
    parts(text).filter_map(stem)
}

/// One form for `validate`, `validators` and `Validation`. `None` for a word that says nothing.
pub fn stem(word: &str) -> Option<String> {
    const ENDINGS: [&str; 17] = [
        "ation", "ator", "ating", "ated", "ate", "ing", "ion", "ied", "ie", "er", "or", "ed", "ly", "al", "e", "y", "i",
    ];
    let mut word = word.to_lowercase();
    if word.len() < 2 || is_filler(&word) {
        return None;
    }
    if word.len() > 3 && word.ends_with('s') && !word.ends_with("ss") {
        word.pop();
    }
    let mut endings = ENDINGS.iter().filter(|ending| ending.as_bytes().last() == word.as_bytes().last());
    let cut = endings.find_map(|ending| word.strip_suffix(ending).filter(|stem| stem.len() >= 4));
    word.truncate(cut.map_or(word.len(), str::len));
    if word.len() > 4 && matches!(word.as_bytes(), [.., a, b] if a == b && a.is_ascii()) {
        word.pop();
    }
    Some(word)
}

#[rustfmt::skip]
fn is_filler(word: &str) -> bool {
    matches!(
        word,
        "about" | "also" | "am" | "an" | "and" | "are" | "as" | "at" | "be" | "because" | "been" | "being" | "but"
            | "by" | "can" | "could" | "did" | "do" | "does" | "doesn" | "don" | "for" | "from" | "had" | "has"
            | "have" | "here" | "how" | "however" | "if" | "in" | "into" | "is" | "isn" | "it" | "its" | "just"
            | "like" | "me" | "might" | "my" | "no" | "not" | "of" | "on" | "or" | "our" | "please" | "seems"
            | "self" | "should" | "so" | "some" | "such" | "than" | "thanks" | "that" | "the" | "their" | "them"
            | "then" | "there" | "these" | "they" | "think" | "this" | "to" | "ve" | "very" | "was" | "we" | "were"
            | "what" | "when" | "which" | "while" | "why" | "will" | "with" | "would" | "you" | "your"
    )
}

/// An identifier in a text, as a possible reference to a definition.
pub struct Mention<'a> {
    pub name: &'a str,
    /// `Owner` in `Owner.name` or `Owner::name`.
    pub owner: Option<&'a str>,
    /// Whether it is written as code, not as a word of a sentence.
    pub is_code: bool,
}

pub fn mentions(text: &str) -> impl Iterator<Item = Mention<'_>> {
    let mut previous = (0, "");
    identifiers(text).map(move |(start, name)| {
        let (before, after) = (&text[..start], &text[start + name.len()..]);
        let (previous_end, previous_name) = std::mem::replace(&mut previous, (start + name.len(), name));
        let owner = matches!(&text[previous_end..start], "." | "::" | "#").then_some(previous_name);
        let is_compound = name.contains('_') || parts(name).nth(1).is_some();
        let has_member =
            after.strip_prefix('.').or(after.strip_prefix("::")).is_some_and(|rest| !leading(rest).0.is_empty());
        let is_marked = before.ends_with(['.', '`', '@', '(', '<']) || after.starts_with(['(', '`', '{']);
        Mention { name, owner, is_code: is_compound || owner.is_some() || has_member || is_marked }
    })
}
