//! Go.

use tree_sitter::Node;

use super::shape::{bare_name, children, field, text};
use super::{Binding, Definition, Form, Profile, Shape, TestCode, lines};
use crate::text::pattern;

pub const PROFILE: Profile = Profile {
    extensions: &["go"],
    file_names: &[],
    shared_extension: None,
    interpreters: &[],

    grammar: tree_sitter_go::LANGUAGE,
    skeleton: None,
    has_text_macros: false,
    syntax_check: Some("exec gofmt -e"),
    shape,
    defined_by: lines::by_common_keywords,
    comments: &["//", "/*", "* "],
    constructors: &[],
    frame: None,
    prints_innermost_frame_last: false,
    imports,
    tests: TestCode {
        test: || pattern!(r"^func (Test|Example|Fuzz)"),
        hook_name: || pattern!(r"^(TestMain|init)$"),
        directive: || pattern!(r"^//\s*(go:build|\+build|Output:).*"),
        runner_access: || pattern!(r"\btesting\.Testing\("),
        ..TestCode::NONE
    },

    test_names: &["*_test"],
    test_folders: &["e2e"],
    vendored: &[],
    generated: &["*.pb.go"],
    lock_files: &["go.sum"],

    #[cfg(test)]
    sample: super::profile::Sample {
        source: (
            "shop/cart.go",
            "package shop\nimport \"fmt\"\nconst (\n	LIMIT = 9\n	Size = 2\n)\ntype Cart struct{}\n\
             // Adds.\nfunc (c *Cart) total() int {\n	return 41\n}\n",
        ),
        symbols: &["LIMIT", "Size", "Cart", "Cart.total"],
        frame: "	/app/shop/cart.go:10 +0x1d",
        test: (
            "shop/cart_test.go",
            "package shop\nfunc TestTotal(t *testing.T) { check(t, cart.total(), 42) }\n// MORE\n",
        ),
        added_test: "func TestMore(t *testing.T) {}",
        tampering: &["func TestMain(m *testing.M) {}"],
    },
};

fn shape<'a>(node: Node<'a>, source: &'a str) -> Shape<'a> {
    match node.kind() {
        "package_clause" | "import_declaration" => Shape::Import,
        "function_declaration" | "method_declaration" => {
            let function = Definition::new(Form::Function, field(node, "name", source), node);
            let receiver = node.child_by_field_name("receiver").and_then(|list| list.named_child(0));
            let statements = function.body.named_child(0).filter(|list| list.kind() == "statement_list");
            Shape::Definition(Definition {
                receiver: receiver.map(|receiver| bare_name(field(receiver, "type", source))),
                body: statements.unwrap_or(function.body),
                ..function
            })
        }
        "const_declaration" | "var_declaration" | "type_declaration" | "var_spec_list" => match children(node)[..] {
            [only] => shape(only, source),
            _ => Shape::Section(node),
        },
        "const_spec" | "var_spec" | "type_spec" | "type_alias" => Shape::Value(field(node, "name", source)),
        _ => Shape::Other,
    }
}

fn imports(node: Node, source: &str) -> Option<Vec<Binding>> {
    let list = text(node, source).strip_prefix("import").filter(|_| node.kind() == "import_declaration")?;
    let specs = pattern!(r#"(?:([\w.]+)[ \t]+)?"((?:[^"]*/)?([^"/]*))""#).captures_iter(list);
    Some(specs.map(|spec| Binding::new(spec.get(1).map_or(&spec[3], |alias| alias.as_str()), &spec[2])).collect())
}
