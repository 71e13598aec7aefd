//! C++.

use super::Profile;

pub const PROFILE: Profile = Profile {
    extensions: &["cc", "cpp", "cxx", "c++", "hh", "hpp", "hxx", "h++", "ipp", "tpp", "inl"],
    file_names: &[],
    shared_extension: Some(("h", &["namespace ", "class ", "template <", "template<", "public:"])),
    interpreters: &[],

    grammar: tree_sitter_cpp::LANGUAGE,
    has_text_macros: true,
    syntax_check: None,

    test_names: &[
        "test",
        "tests",
        "test_*",
        "test-*",
        "*_test",
        "*-test",
        "*.test",
        "*_tests",
        "*_unittest",
        "*Test",
        "*Tests",
    ],
    test_folders: &["test", "unittest", "unittests"],
    vendored: &[],
    generated: &["*.pb.cc", "*.pb.h"],
    lock_files: &[],
};
