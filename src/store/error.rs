use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

use crate::error::Error;
use crate::task::{Cause, Reason};

#[derive(Debug, thiserror::Error)]
pub(super) enum Trouble {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("a newer version of runner has written it (format {0})")]
    Newer(u32),
    #[error("it is another program's database")]
    Foreign,
    #[error("the task has been taken over by another worker")]
    Superseded,
}

#[derive(Debug, thiserror::Error)]
#[error("the queue at {} cannot be used: {trouble}", path.display())]
pub struct StoreError {
    path: PathBuf,
    trouble: Trouble,
}

impl StoreError {
    pub(super) fn new(path: &Path, trouble: Trouble) -> Self {
        Self { path: path.to_owned(), trouble }
    }

    /// Whether a write was refused because another process had changed the task first.
    pub fn is_superseded(&self) -> bool {
        matches!(self.trouble, Trouble::Superseded)
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        let damaged = "it is damaged or is not a queue, and was left as it is: put back a copy, try `sqlite3 FILE .recover`, \
                       or name another file with --db";
        match &error.trouble {
            Trouble::Newer(_) => Error::usage(&error).hint("upgrade runner; the file was left as it is"),
            Trouble::Foreign => Error::usage(&error).hint("name another file with --db; this one was left as it is"),
            Trouble::Superseded => Error::unfinished(&error),
            Trouble::Sqlite(sqlite) => match sqlite.sqlite_error_code() {
                Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Error::unfinished(&error)
                    .hint("another program holds it locked: close that, and try again; nothing was lost"),
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) | None => Error::usage(&error).hint(damaged),
                Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => Error::usage(&error)
                    .hint("check that you may write to it and to its folder, or name another file with --db"),
                _ => Error::unfinished(&error)
                    .hint("if the disk is full, free some space and try again; nothing was lost"),
            },
            Trouble::Io(io) if io.kind() == std::io::ErrorKind::StorageFull => {
                Error::unfinished(&error).hint("free some space")
            }
            Trouble::Io(_) => {
                Error::usage(&error).hint("check that you may write to its folder, or name another file with --db")
            }
        }
    }
}

impl From<StoreError> for Reason {
    fn from(error: StoreError) -> Self {
        Reason { cause: Cause::Environment, ..Error::from(error).into() }
    }
}
