//! Which files define which names, judged a line at a time, since parsing every file would take twenty times as long.

use super::catalog::FileId;
use super::words::NameKey;
use crate::lang::{self, Language};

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
pub fn all_in(language: Option<Language>, code: &str) -> impl Iterator<Item = NameKey> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', code.as_bytes()).chain([code.len()]);
    let lines = ends.map(move |end| &code[std::mem::replace(&mut start, end + 1)..end]);
    lines.filter_map(move |line| lang::defined_by(language, line)).map(NameKey::of)
}
