//! Java.

use super::Profile;

pub const PROFILE: Profile = Profile {
    extensions: &["java"],
    file_names: &[],
    shared_extension: None,
    interpreters: &["java", "jbang"],

    grammar: tree_sitter_java::LANGUAGE,
    has_text_macros: false,
    syntax_check: None,

    test_names: &["*Test", "*Tests", "*TestCase", "*IT"],
    test_folders: &["test", "androidTest", "integrationTest", "testFixtures"],
    vendored: &[],
    generated: &[
        "target/classes/*",
        "*target/generated-sources/*",
        "*target/surefire-reports/*",
        "*build/generated/*",
        "*build/test-results/*",
    ],
    lock_files: &[".lockfile"],
};
