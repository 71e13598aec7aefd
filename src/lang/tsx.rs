//! TypeScript with JSX, which needs a grammar of its own.

use super::{Profile, typescript};

pub const PROFILE: Profile = Profile {
    extensions: &["tsx"],
    interpreters: &[],
    grammar: tree_sitter_typescript::LANGUAGE_TSX,
    ..typescript::PROFILE
};
