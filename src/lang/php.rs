//! PHP.

use super::Profile;

pub const PROFILE: Profile = Profile {
    extensions: &["php", "phtml"],
    file_names: &[],
    shared_extension: None,
    interpreters: &["php"],

    grammar: tree_sitter_php::LANGUAGE_PHP,
    has_text_macros: false,
    syntax_check: Some("exec php -l >&2"),

    test_names: &["*Test", "*Tests"],
    test_folders: &["test"],
    vendored: &[],
    generated: &["var/cache/*", "bootstrap/cache/*"],
    lock_files: &[],
};
