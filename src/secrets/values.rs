//! A growing set of secret values, and where they occur in a text.
//!
//! Adding a value and searching a text both take time that hardly depends on how many values there are. An
//! Aho-Corasick automaton would have to be built again after every addition.

use std::collections::BTreeSet;
use std::ops::{Bound, Range};

use rustc_hash::FxHashSet;

/// A shorter value turns up in ordinary text by chance, so it is not kept.
const SHORTEST: usize = 6;

#[derive(Clone, Default)]
pub struct Values {
    sorted: BTreeSet<Vec<u8>>,
    /// The first bytes of each value, which rule out nearly every place in a text.
    starts: FxHashSet<[u8; SHORTEST]>,
}

impl Values {
    pub fn insert(&mut self, value: &str) {
        if let Some(start) = value.as_bytes().first_chunk() {
            self.starts.insert(*start);
            self.sorted.insert(value.into());
        }
    }

    /// The longest value at each place, from left to right and without overlap.
    pub fn find_in(&self, text: &str) -> Vec<Range<usize>> {
        let (mut found, mut at) = (Vec::new(), 0);
        while at < text.len() && !self.sorted.is_empty() {
            let length = self.longest_prefix(&text.as_bytes()[at..]);
            found.extend(length.map(|length| at..at + length));
            at += length.unwrap_or(1);
        }
        found
    }

    fn longest_prefix(&self, mut text: &[u8]) -> Option<usize> {
        while self.starts.contains(text.first_chunk::<SHORTEST>()?) {
            let nearest = self.sorted.range::<[u8], _>((Bound::Unbounded, Bound::Included(text))).next_back()?;
            let shared = nearest.iter().zip(text).take_while(|(a, b)| a == b).count();
            if shared == nearest.len() {
                return Some(shared);
            }
            // Any value that `text` starts with sorts before `nearest`, so it lies within what the two share.
            text = &text[..shared];
        }
        None
    }
}
