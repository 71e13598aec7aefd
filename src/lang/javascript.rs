//! JavaScript.

use super::Profile;

pub const PROFILE: Profile = Profile {
    extensions: &["js", "mjs", "cjs", "jsx"],
    file_names: &[],
    shared_extension: None,
    interpreters: &["node", "nodejs", "bun"],

    grammar: tree_sitter_javascript::LANGUAGE,
    has_text_macros: false,
    syntax_check: Some(include_str!("check_syntax.sh")),

    test_names: &[
        "test", "tests", "test_*", "test-*", "*_test", "*_tests", "*.test", "*-test", "*.spec", "*-spec", "*_spec",
    ],
    test_folders: &["test", "e2e"],
    vendored: &["node_modules", "bower_components", ".yarn"],
    generated: &["*.map"],
    lock_files: &["-lock.json", "-lock.yaml", "-shrinkwrap.json"],
};
