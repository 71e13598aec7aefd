//! Ruby.

use super::Profile;

pub const PROFILE: Profile = Profile {
    extensions: &["rb", "rake", "gemspec", "ru"],
    file_names: &["Rakefile", "Gemfile"],
    shared_extension: None,
    interpreters: &["ruby", "jruby"],

    grammar: tree_sitter_ruby::LANGUAGE,
    has_text_macros: false,
    syntax_check: Some("exec ruby -c"),

    test_names: &["test", "tests", "test_*", "*_test", "*_tests", "*_spec"],
    test_folders: &["test", "spec"],
    vendored: &[".bundle"],
    generated: &["*_pb.rb"],
    lock_files: &[],
};
