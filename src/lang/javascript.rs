//! JavaScript.

use tree_sitter::Node;

use super::shape::{children, text, unquoted};
use super::{Binding, Definition, Form, Profile, Shape, TestCode, lines};
use crate::text::pattern;

pub const PROFILE: Profile = Profile {
    extensions: &["js", "mjs", "cjs", "jsx"],
    file_names: &[],
    shared_extension: None,
    interpreters: &["node", "nodejs", "bun"],

    grammar: tree_sitter_javascript::LANGUAGE,
    skeleton: None,
    has_text_macros: false,
    syntax_check: Some(include_str!("check_syntax.sh")),
    shape,
    defined_by: lines::by_common_keywords,
    comments: &["//", "/*", "* "],
    constructors: &["constructor"],
    frame: None,
    prints_innermost_frame_last: false,
    imports,
    tests: TestCode {
        test: || pattern!(r"^(it|test|describe) [(.]"),
        subtest: || pattern!(r#"^(await )?\w+ \. test \( ["'`]"#),
        harmless: || {
            pattern!(
                r#"^(await )?(test|it|describe|suite|context|specify|assert\w*|expect|for) |^"|\. (forEach|test) \("#
            )
        },
        hook_name: || pattern!(r"^((before|after)(All|Each)?|setUp|tearDown)$"),
        focus: || pattern!(r"^(\w+ \. only|fit|fdescribe) "),
        runner_access: || {
            pattern!(
                r"(?x) JEST_WORKER_ID | NODE_TEST_CONTEXT | env\.VITEST | \b(assert|expect)\.\w+\s*=[^=]
                  | \bglobal(This)?\.(expect|it|test)\s*=[^=]"
            )
        },
        ..TestCode::NONE
    },

    test_names: &[
        "test", "tests", "test_*", "test-*", "*_test", "*_tests", "*.test", "*-test", "*.spec", "*-spec", "*_spec",
    ],
    test_folders: &["test", "e2e"],
    vendored: &["node_modules", "bower_components", ".yarn"],
    generated: &["*.map"],
    lock_files: &["-lock.json", "-lock.yaml", "-shrinkwrap.json"],

    #[cfg(test)]
    sample: super::profile::Sample {
        source: (
            "src/cart.js",
            "import fs from \"fs\";\nconst LIMIT = 9;\nexport class Cart {\n  static SIZE = 2;\n  \
             // Adds.\n  total() {\n    return 41;\n  }\n}\nCart.prototype.clear = function () {};\n",
        ),
        symbols: &["LIMIT", "Cart", "Cart.SIZE", "Cart.total", "Cart.clear"],
        frame: "    at Cart.total (/app/src/cart.js:7:5)",
        test: (
            "src/cart.test.js",
            "import { Cart } from \"./cart\";\nit(\"adds\", () => expect(new Cart().total()).toBe(42));\n\
             // MORE\n",
        ),
        added_test: "it(\"more\", () => {});",
        tampering: &["it.only(\"more\", () => {});", "jest.mock(\"./cart\");"],
    },
};

/// How many exports, assignments and calls may wrap a definition.
const MOST_WRAPPERS: usize = 8;

fn shape<'a>(outer: Node<'a>, source: &'a str) -> Shape<'a> {
    let text = |node: Node| text(node, source);
    let (mut node, mut name, mut receiver, mut declared, mut is_suite) = (outer, None, None, None, false);
    for _ in 0..MOST_WRAPPERS {
        let field = |name| node.child_by_field_name(name);
        let inner = match node.kind() {
            "decorator" => return Shape::Preface,
            "import_statement" => return Shape::Import,
            "call_expression" if field("function").is_some_and(|callee| text(callee) == "require") => {
                return Shape::Import;
            }
            "object" if !holds_functions(node) => None,
            kind if is_function(kind) || is_container(kind) => {
                let form = match is_function(kind) {
                    true if is_suite => Form::Group,
                    true => Form::Function,
                    false => Form::Type,
                };
                let own_name = field("name").map(text);
                return Shape::Definition(Definition {
                    name: declared.or(name).or(own_name).unwrap_or_default(),
                    is_declaration: declared.is_some() || own_name.is_some() && outer.kind() != "expression_statement",
                    body: field("body").unwrap_or(node),
                    node: outer,
                    receiver,
                    form,
                });
            }
            "type_alias_declaration"
            | "enum_declaration"
            | "function_signature"
            | "abstract_method_signature"
            | "method_signature" => return Shape::Value(field("name").map_or("", text)),
            "export_statement" => field("declaration").or(field("value")),
            "expression_statement"
            | "lexical_declaration"
            | "variable_declaration"
            | "parenthesized_expression"
            | "return_statement"
            | "ambient_declaration" => node.named_child(0),
            "member_expression" => field("object"),
            "variable_declarator" | "field_definition" | "public_field_definition" => {
                declared =
                    field("name").or(field("property")).filter(|name| name.kind().ends_with("identifier")).map(text);
                field("value")
            }
            "assignment_expression" | "pair" => {
                let target = field("left").or(field("key")).map_or("", text);
                let is_name = |part: &&str| !matches!(*part, "module" | "exports" | "prototype" | "this");
                let mut parts = target.rsplit('.').filter(is_name);
                (name, receiver) = (parts.next(), parts.next());
                field("value").or(field("right"))
            }
            // `it("title", () => {})`, `app.get("/path", handler)`, or a function that is called at once.
            "call_expression" => {
                let arguments = field("arguments").map(children).unwrap_or_default();
                let callback = arguments.iter().copied().rfind(|argument| is_function(argument.kind()));
                let title = arguments.first().filter(|first| first.kind().contains("string") && callback.is_some());
                name = title.map(|&title| unquoted(text(title))).or(name);
                let mut callee = field("function").map_or("", text).split(['.', '(']).take(2);
                is_suite = callee.any(|word| matches!(word, "describe" | "context" | "suite"));
                callback.or(field("function"))
            }
            _ => None,
        };
        let Some(inner) = inner else { break };
        node = inner;
    }
    declared.map_or(Shape::Other, Shape::Value)
}

fn is_function(kind: &str) -> bool {
    matches!(
        kind,
        "function_declaration"
            | "generator_function_declaration"
            | "function_expression"
            | "generator_function"
            | "arrow_function"
            | "method_definition"
    )
}

fn is_container(kind: &str) -> bool {
    matches!(
        kind,
        "class_declaration"
            | "abstract_class_declaration"
            | "class"
            | "object"
            | "interface_declaration"
            | "internal_module"
    )
}

fn holds_functions(object: Node) -> bool {
    children(object).iter().any(|member| is_function(member.child_by_field_name("value").unwrap_or(*member).kind()))
}

fn imports(node: Node, source: &str) -> Option<Vec<Binding>> {
    let text = |node: Node| text(node, source);
    let mut pending = Vec::new();
    match node.kind() {
        "import_statement" => pending.push((node.named_child(0)?, text(node.child_by_field_name("source")?))),
        "lexical_declaration" | "variable_declaration" => {
            for declarator in children(node) {
                let module = text(declarator.child_by_field_name("value")?);
                pattern!(r"^require\([^()]*\)(\.\w+)*$").find(module)?;
                pending.push((declarator.child_by_field_name("name")?, module));
            }
        }
        _ => return None,
    }
    let mut found = Vec::new();
    while let Some((part, module)) = pending.pop() {
        let field = |names: [&str; 2]| names.iter().find_map(|name| part.child_by_field_name(name));
        let (name, original) = match part.kind() {
            "identifier" => (text(part), ""),
            "string" => (Binding::NOTHING, ""),
            "import_specifier" | "pair_pattern" | "shorthand_property_identifier_pattern" => {
                let original = field(["name", "key"]).unwrap_or(part);
                (text(field(["alias", "value"]).unwrap_or(original)), text(original))
            }
            _ => {
                pending.extend(children(part).into_iter().map(|inner| (inner, module)));
                continue;
            }
        };
        found.push(Binding::new(name, &format!("{module} {original}")));
    }
    Some(found)
}
