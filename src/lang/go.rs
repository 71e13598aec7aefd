//! Go.

use super::Profile;

pub const PROFILE: Profile = Profile {
    extensions: &["go"],
    file_names: &[],
    shared_extension: None,
    interpreters: &[],

    grammar: tree_sitter_go::LANGUAGE,
    has_text_macros: false,
    syntax_check: Some("exec gofmt -e"),

    test_names: &["*_test"],
    test_folders: &["e2e"],
    vendored: &[],
    generated: &["*.pb.go"],
    lock_files: &["go.sum"],
};
