//! A file as it is read and edited, where that differs from how it is stored: a notebook is its cells' code, and a
//! file that declares an encoding is the text that this encoding gives.
//!
//! Whatever shows a file to a model uses [`view`], so that an edit can quote what was shown.

mod encoding;
pub mod notebook;

use std::borrow::Cow;

use encoding::Declared;
use notebook::Notebook;

use crate::text;

/// The file's text, with a notebook as its cells.
pub fn view<'a>(path: &str, bytes: &'a [u8]) -> Cow<'a, str> {
    match notebook::is_named(path).then(|| Notebook::read(bytes).ok()).flatten() {
        Some(notebook) => notebook.cells_as_code().into(),
        None => decode(path, bytes),
    }
}

/// The file's text, in the encoding that it declares, and else as [`text::decode`] reads it.
pub fn decode<'a>(path: &str, bytes: &'a [u8]) -> Cow<'a, str> {
    let declared = (!bytes.is_ascii()).then(|| Declared::in_stored(path, bytes)).flatten();
    declared.and_then(|declared| declared.decode(bytes)).map_or_else(|| text::decode(bytes), Cow::from)
}

/// How a file that is being edited goes back to its stored form.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// The edits work on the stored bytes.
    Stored,
    /// The edits work on UTF-8, which is then written in whatever encoding the edited file declares.
    Text,
    Cells,
}

impl Form {
    /// The form in which to edit a file, and its content in that form.
    pub fn open(path: &str, bytes: &[u8]) -> (Self, Vec<u8>) {
        if notebook::is_named(path) {
            return Notebook::read(bytes).map_or_else(
                |_| (Self::Stored, bytes.into()),
                |notebook| (Self::Cells, notebook.cells_as_code().into()),
            );
        }
        match Declared::in_stored(path, bytes).filter(|_| !bytes.is_ascii()).map(|declared| declared.decode(bytes)) {
            Some(Some(text)) => (Self::Text, text.into()),
            None if bytes.is_ascii() => (Self::Text, bytes.into()),
            _ => (Self::Stored, bytes.into()),
        }
    }

    /// The bytes to store for `edited`, or why there are none.
    pub fn close(self, path: &str, original: &[u8], edited: Vec<u8>) -> Result<Vec<u8>, String> {
        match self {
            Self::Cells => Notebook::read(original)?.with_cells(&String::from_utf8_lossy(&edited)).map(Into::into),
            Self::Text if let Some(declared) = Declared::by(path, &edited) => {
                declared.encode(&String::from_utf8_lossy(&edited))
            }
            Self::Text | Self::Stored => Ok(edited),
        }
    }
}
