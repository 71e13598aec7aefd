//! Python.

use super::Profile;

pub const PROFILE: Profile = Profile {
    extensions: &["py", "pyi", "pyw"],
    file_names: &["SConstruct", "SConscript"],
    shared_extension: None,
    interpreters: &["python", "pypy"],

    grammar: tree_sitter_python::LANGUAGE,
    has_text_macros: false,

    test_names: &["test", "tests", "conftest", "test_*", "*_test", "*_tests"],
    test_folders: &[],
    vendored: &["site-packages", "dist-packages", "_vendor", ".venv", ".tox"],
    generated: &["*_pb2.py", "*_pb2_grpc.py", "*.ipynb"],
    lock_files: &[],
};
