//! Python.

use super::Profile;

const SYNTAX_CHECK: &str = r#"exec "$(command -v .venv/bin/python || command -v venv/bin/python || echo python3)" -Ic '
import ast, os, sys
sys.tracebacklimit = 0
ast.parse(sys.stdin.buffer.read(), os.environ["FILE"] + ", as edited")'"#;

pub const PROFILE: Profile = Profile {
    extensions: &["py", "pyi", "pyw"],
    file_names: &["SConstruct", "SConscript"],
    shared_extension: None,
    interpreters: &["python", "pypy"],

    grammar: tree_sitter_python::LANGUAGE,
    has_text_macros: false,
    syntax_check: Some(SYNTAX_CHECK),

    test_names: &["test", "tests", "conftest", "test_*", "*_test", "*_tests"],
    test_folders: &[],
    vendored: &["site-packages", "dist-packages", "_vendor", ".venv", ".tox"],
    generated: &["*_pb2.py", "*_pb2_grpc.py"],
    lock_files: &[],
};
