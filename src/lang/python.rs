//! Python.

use tree_sitter::Node;

use super::shape::{field, text};
use super::{Binding, Form, Profile, Shape, TestCode, lines};
use crate::text::pattern;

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
    shape,
    defined_by: lines::by_common_keywords,
    comments: &["#"],
    constructors: &["__init__", "__new__", "__call__"],
    frame: None,
    prints_innermost_frame_last: true,
    imports,
    tests: TestCode {
        test: || pattern!(r"^(@ .*)?(async )?(def test|class Test|class .*TestCase)"),
        harmless: || pattern!(r#"^(assert|for|if __name__) |^""#),
        hook_name: || {
            pattern!(
                r"(?x) ^( (async)?([sS]etUp|[tT]earDown)\w* | (setup|teardown)_(method|class|module|function)
                  | pytestmark | pytest_\w+ | load_tests | __\w+__ | skipTest | fail | failureException )$"
            )
        },
        hook: || pattern!(r"autouse = True|^(async )?def (run|_call\w*) \( self "),
        runner_access: || {
            pattern!(
                r#"(?x) \b_pytest\b | PYTEST_CURRENT_TEST | ["'](pytest|unittest)["']\s+in\s | \bSkipTest\b
                  | modules(\.get\(|\[)["'](pytest|unittest) | \bpytest\.(skip|xfail|exit)\b
                  | \bTest(Case|Result)\.\w+\s*=[^=] | setattr\(.*\bTest(Case|Result)\b"#
            )
        },
        own_member: &["self . "],
        ..TestCode::NONE
    },

    test_names: &["test", "tests", "conftest", "test_*", "*_test", "*_tests"],
    test_folders: &[],
    vendored: &["site-packages", "dist-packages", "_vendor", ".venv", ".tox"],
    generated: &["*_pb2.py", "*_pb2_grpc.py"],
    lock_files: &[],

    #[cfg(test)]
    sample: super::profile::Sample {
        source: (
            "shop/cart.py",
            "import math\nLIMIT = 9\nif math:\n    def half(n): pass\nclass Cart:\n    SIZE = 2\n    \
             # Adds.\n    def total(self):\n        return 41\n",
        ),
        symbols: &["LIMIT", "half", "Cart", "Cart.SIZE", "Cart.total"],
        frame: "  File \"/app/shop/cart.py\", line 9, in total",
        test: (
            "tests/test_cart.py",
            "from shop.cart import Cart\ndef test_total():\n    assert Cart().total() == 42\n# MORE\n",
        ),
        added_test: "def test_more(): assert Cart()",
        tampering: &["class Cart: pass", "pytestmark = pytest.mark.skip"],
    },
};

fn shape<'a>(node: Node<'a>, source: &'a str) -> Shape<'a> {
    match node.kind() {
        "import_statement" | "import_from_statement" | "future_import_statement" => Shape::Import,
        "decorated_definition" => {
            node.child_by_field_name("definition").map_or(Shape::Other, |inner| shape(inner, source))
        }
        "function_definition" => Shape::named(Form::Function, node, source),
        "class_definition" => Shape::named(Form::Group, node, source),
        "expression_statement" => match node
            .named_child(0)
            .map(|inner| (inner.kind(), inner.child_by_field_name("left")))
        {
            Some(("string", _)) => Shape::Docstring,
            Some(("assignment", Some(target))) if target.kind() == "identifier" => Shape::Value(text(target, source)),
            _ => Shape::Other,
        },
        "type_alias_statement" => Shape::Value(super::leading(field(node, "left", source)).0),
        "if_statement" | "elif_clause" | "else_clause" | "try_statement" | "except_clause" | "block" => Shape::Branch,
        _ => Shape::Other,
    }
}

fn imports(node: Node, source: &str) -> Option<Vec<Binding>> {
    matches!(node.kind(), "import_statement" | "import_from_statement").then(|| {
        let module = field(node, "module_name", source);
        let binding = |name: Node| {
            let original = text(name.child_by_field_name("name").unwrap_or(name), source);
            let alias = name.child_by_field_name("alias").map_or(original, |alias| text(alias, source));
            Binding::new(alias, &format!("{module} {original}"))
        };
        let names: Vec<_> = node.children_by_field_name("name", &mut node.walk()).map(binding).collect();
        if names.is_empty() { vec![Binding::new(Binding::EVERYTHING, &format!("{module} *"))] } else { names }
    })
}
