//! The error that reaches a person: what kind of trouble, its cause, and the next thing to try.

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each kind is an exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The work was tried, and it failed.
    Failed = 1,
    /// Wrong usage or settings.
    Usage = 2,
    /// The work could not be finished now, and nothing was lost.
    Unfinished = 3,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub hint: Option<String>,
}

impl Error {
    pub fn failed(message: impl Display) -> Self {
        Self { kind: ErrorKind::Failed, message: message.to_string(), hint: None }
    }

    pub fn usage(message: impl Display) -> Self {
        Self { kind: ErrorKind::Usage, ..Self::failed(message) }
    }

    pub fn unfinished(message: impl Display) -> Self {
        Self { kind: ErrorKind::Unfinished, ..Self::failed(message) }
    }

    pub fn hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }
}
