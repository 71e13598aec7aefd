//! Reads the TOML files that people write, and tells them where they went wrong.

use std::path::Path;

use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::error::{Error, Result};
use crate::text;

const MAX_BYTES: u64 = 1 << 20;

/// The text of a settings, agent or context file, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>> {
    let unreadable = |why: &dyn std::fmt::Display| Error::usage(format!("{} cannot be read: {why}", path.display()));
    match std::fs::metadata(path) {
        Err(error) if matches!(error.kind(), std::io::ErrorKind::NotFound | std::io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Ok(found) if !found.is_file() || found.len() > MAX_BYTES => {
            Err(unreadable(&"it must be a file of at most 1 MiB"))
        }
        _ => Ok(Some(text::decode(&std::fs::read(path).map_err(|error| unreadable(&error))?).replace("\r\n", "\n"))),
    }
}

/// The table in `source`, once it is known to be a valid `T` by itself, so that a mistake gets its file and line.
pub fn checked<T: DeserializeOwned>(origin: &str, source: &str) -> Result<Table> {
    let located = |error: toml::de::Error| {
        let line = text::line_of(source, error.span().unwrap_or_default().start);
        let mistake = Error::usage(format!("{origin}:{line}: {}", error.message()));
        // Serde quotes the unknown name first, and then the known ones.
        let mut quoted = error.message().split('`').skip(1).step_by(2);
        let typed = quoted.next().filter(|_| error.message().starts_with("unknown "));
        match typed.and_then(|typed| text::nearest(typed, quoted)) {
            Some(nearest) => mistake.hint(format!("did you mean `{nearest}`?")),
            None => mistake.hint("correct that line; `runner doctor` checks the settings"),
        }
    };
    toml::from_str::<T>(source).map_err(located)?;
    source.parse().map_err(located)
}

/// The number of the first line that mentions `word`, for mistakes that are found after parsing.
pub fn line_with(source: &str, word: &str) -> usize {
    source.lines().position(|line| line.split('#').next().is_some_and(|code| code.contains(word))).unwrap_or(0) + 1
}

/// Merges `upper` into `lower`. Tables are merged key by key, and any other value is replaced.
pub fn overlay(lower: &mut Table, upper: Table) {
    for (key, value) in upper {
        match (lower.get_mut(&key), value) {
            (Some(Value::Table(lower)), Value::Table(upper)) => overlay(lower, upper),
            (_, value) => drop(lower.insert(key, value)),
        }
    }
}

pub fn typed<T: DeserializeOwned>(table: Table) -> Result<T> {
    table.try_into().map_err(|error: toml::de::Error| Error::usage(error.message()))
}
