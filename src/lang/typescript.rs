//! TypeScript, which differs from JavaScript only in its names and its grammar.

use super::{Profile, javascript};

pub const PROFILE: Profile = Profile {
    extensions: &["ts", "mts", "cts"],
    interpreters: &["deno", "ts-node", "tsx"],
    grammar: tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
    ..javascript::PROFILE
};
