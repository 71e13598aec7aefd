//! C.

use super::Profile;

pub const PROFILE: Profile = Profile {
    extensions: &["c", "h"],
    file_names: &[],
    shared_extension: None,
    interpreters: &[],

    grammar: tree_sitter_c::LANGUAGE,
    has_text_macros: true,
    syntax_check: None,

    test_names: &["test", "tests", "test_*", "test-*", "*_test", "*-test", "*_tests", "*_unittest"],
    test_folders: &["test", "unittest", "unittests"],
    vendored: &["_deps", "vcpkg_installed"],
    generated: &["*CMakeFiles/*", "*.pb-c.c", "*.pb-c.h"],
    lock_files: &[],
};
