//! The names that an import brings into a file, and where each comes from.

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Binding {
    /// The name in this file, or one of the three constants below.
    pub name: String,
    pub origin: String,
    /// Whether it can take the place of a name that an import of everything brought.
    pub overrides: bool,
}

impl Binding {
    /// The name for an import of everything in a module.
    pub const EVERYTHING: &str = "*";
    /// The name for an import that is there only to run a module.
    pub const NOTHING: &str = "";
    /// The name for `#include` and its like, which do not say what they bring.
    pub const WHOLE_FILE: &str = "<file>";

    pub(super) fn new(name: &str, origin: &str) -> Self {
        Self { name: name.to_owned(), origin: origin.replace(['"', '\''], ""), overrides: true }
    }
}
