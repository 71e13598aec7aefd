//! Rust.

use super::Profile;

pub const PROFILE: Profile = Profile {
    extensions: &["rs"],
    file_names: &[],
    shared_extension: None,
    interpreters: &["rust-script"],

    grammar: tree_sitter_rust::LANGUAGE,
    has_text_macros: false,
    syntax_check: Some("exec rustfmt --edition 2024"),

    test_names: &["test", "tests", "test_*", "*_test", "*_tests"],
    test_folders: &[],
    vendored: &[],
    generated: &["target/debug/*", "target/release/*"],
    lock_files: &[],
};
