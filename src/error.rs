//! The error that reaches a person: what kind of trouble, its cause, and the next thing to try.

use std::fmt::Display;

use crate::task::{Cause, Fate, Reason};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kinds of error. Each has its own exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The work was tried, and it failed.
    Failed,
    /// Wrong usage or settings.
    Usage,
    /// The work could not be finished now, and nothing was lost.
    Unfinished,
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

impl From<Reason> for Error {
    fn from(reason: Reason) -> Self {
        let kind = match reason.cause.fate() {
            Fate::Rejected | Fate::Failed | Fate::Cancelled => ErrorKind::Failed,
            Fate::BackOff | Fate::Wait => ErrorKind::Unfinished,
            Fate::Misconfigured => ErrorKind::Usage,
        };
        Self { kind, message: reason.message, hint: reason.hint }
    }
}

impl From<Error> for Reason {
    fn from(error: Error) -> Self {
        let cause = match error.kind {
            ErrorKind::Failed => Cause::Conflict,
            ErrorKind::Usage => Cause::Settings,
            ErrorKind::Unfinished => Cause::Environment,
        };
        Self { hint: error.hint, ..Self::new(cause, error.message) }
    }
}
