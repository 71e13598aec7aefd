//! The tests that an edit adds or revises.

use super::Texts;
use super::definitions::{definitions, without};
use crate::tools::ProjectPath;
use crate::verify::pattern;

/// A test that the edit adds or revises.
#[derive(Debug, Clone, PartialEq)]
pub struct Written {
    pub path: ProjectPath,
    /// `None` where the code does not spell it out: the title is computed, or the whole file is one script.
    pub title: Option<String>,
    pub is_new: bool,
}

impl Written {
    pub(super) fn all_in(file: &Texts, is_revised: bool) -> Vec<Self> {
        let [before, after] = [&file.before, &file.after].map(|code| definitions(file.language(), code));
        let written = |title: &str, is_new| {
            let is_literal = !pattern!(r"%[a-z#]|[$#]\{|\$\w|\\").is_match(title);
            Self { path: file.path.clone(), title: is_literal.then(|| title.to_owned()), is_new }
        };
        // Shell has no way to declare a test, so any script among the tests may be one.
        let is_script = pattern!(r"(^test[_-].*|[._-](test|spec))\.(py|[cm]?[jt]s|rb|pl)$|\.((ba)?sh|bats)$")
            .is_match(file.path.file_name())
            && !pattern!(r"(?i)util|helper|support|fixture|common|data").is_match(file.path.as_str());
        if after.is_empty() && file.is_new && is_script {
            return vec![Self { path: file.path.clone(), title: None, is_new: true }];
        }
        let added = without(&after, &before);
        let revised = after.iter().filter(|test| is_revised && !added.contains(test) && !before.contains(test));
        let revised: Vec<Self> = revised.map(|test| written(test.title, false)).collect();
        added.iter().map(|test| written(test.title, true)).chain(revised).collect()
    }

    /// Whether a runner may list this test under `name`.
    pub fn is_listed_as(&self, name: &str) -> bool {
        let Some(title) = &self.title else { return name.contains(self.file_stem()) };
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let names_another_file =
            pattern!(r"^\S+\.(py::|[cm]?[jt]sx? > )").is_match(name) && !name.contains(self.file_stem());
        let is_whole = |(at, _)| !name[..at].ends_with(is_word) && !name[at + title.len()..].starts_with(is_word);
        !names_another_file && name.match_indices(title.as_str()).any(is_whole)
    }

    pub fn file_stem(&self) -> &str {
        self.path.file_name().split('.').next().unwrap_or_default()
    }
}

impl std::fmt::Display for Written {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.title {
            Some(title) => write!(f, "{}::{title}", self.path),
            None => self.path.fmt(f),
        }
    }
}
