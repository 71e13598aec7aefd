//! What a file is for, and whether it belongs in a prompt at all.

use serde::{Deserialize, Serialize};

use crate::{lang, secrets};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Source,
    Test,
    /// Examples and benchmarks: code that uses the project.
    Example,
    Docs,
    /// Settings, templates and data.
    Other,
}

/// Why a file is not in the prompt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Omission {
    #[strum(to_string = "no room in the budget")]
    NoRoom,
    #[strum(to_string = "weaker evidence")]
    Unlikely,
    #[strum(to_string = "may hold secrets")]
    Secret,
    #[strum(to_string = "cannot be read")]
    Unreadable,
    #[strum(to_string = "too large")]
    TooLarge,
    #[strum(to_string = "lock file")]
    Lock,
    #[strum(to_string = "vendored")]
    Vendored,
    #[strum(to_string = "generated")]
    Generated,
    #[strum(to_string = "minified")]
    Minified,
    #[strum(to_string = "translations")]
    Translations,
    #[strum(to_string = "binary")]
    Binary,
}

impl Kind {
    pub fn of(path: &str) -> Self {
        let lower = path.to_lowercase();
        let (folders, name) = lower.rsplit_once('/').unwrap_or(("", &lower));
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let under = |names: &[&str]| folders.split('/').any(|folder| names.contains(&folder));
        match extension {
            _ if lang::is_test(path) => Self::Test,
            "md" | "markdown" | "mdx" | "rst" | "txt" | "adoc" => Self::Docs,
            _ if under(&["doc", "docs"]) => Self::Docs,
            _ if !lang::is_code(path) => Self::Other,
            _ if under(&["example", "examples", "_examples", "benches", "benchmark", "benchmarks"]) => Self::Example,
            _ => Self::Source,
        }
    }
}

/// Why a file with this path is not searched.
pub fn omission_by_path(path: &str) -> Option<Omission> {
    let lower = path.to_lowercase();
    let ends = |endings: &[&str]| endings.iter().any(|ending| lower.ends_with(ending));
    Some(match () {
        _ if secrets::is_secret_file(path) => Omission::Secret,
        _ if lang::vendor_folder(path).is_some() => Omission::Vendored,
        _ if lang::is_lock_file(path) => Omission::Lock,
        _ if ends(&[".min.js", ".min.mjs", ".min.css"]) => Omission::Minified,
        _ if ends(&[".po", ".pot", ".xlf"]) => Omission::Translations,
        _ if ends(&[".mo", ".pyc", ".so", ".png", ".jpg", ".gif", ".pdf", ".gz", ".zip"]) => Omission::Binary,
        _ if lang::is_generated(path) => Omission::Generated,
        _ => return None,
    })
}

/// Why a file with this text is not searched.
pub fn omission_by_text(text: &str) -> Option<Omission> {
    let head = text[..text.floor_char_boundary(600)].to_ascii_lowercase();
    let forbids_edits = head.contains("do not edit") || head.contains("do not modify");
    if head.contains("@generated") || head.contains("generated") && forbids_edits {
        return Some(Omission::Generated);
    }
    let lines = memchr::memchr_iter(b'\n', text.as_bytes()).count() + 1;
    (text.len() > 2000 && text.len() / lines > 500).then_some(Omission::Minified)
}
