//! C.

use tree_sitter::Node;

use super::shape::{bare_name, children, field, text, unquoted};
use super::{Binding, Definition, Form, Profile, Shape, TestCode, identifiers, leading, lines};
use crate::text::pattern;

pub const PROFILE: Profile = Profile {
    extensions: &["c", "h"],
    file_names: &[],
    shared_extension: None,
    interpreters: &[],

    grammar: tree_sitter_c::LANGUAGE,
    skeleton: None,
    has_text_macros: true,
    syntax_check: None,
    shape,
    defined_by,
    comments: &["//", "/*", "* "],
    constructors: &[],
    frame: Some(|| {
        // A sanitizer or gdb, Valgrind, and a failed `assert`.
        pattern!(
            r"(?:^\s*#\d+ +(?:0x\w+ in )?|(?:at|by) 0x\w+: |:\d+: )(?:[\w<>]+::)*(?<function>\w+)(?: ?\(| \S+:\d|: Assertion)"
        )
    }),
    prints_innermost_frame_last: false,
    imports,
    tests: TestCode {
        test: || pattern!(r"^(\w+ )?[A-Z_]*(TEST|SCENARIO)[A-Z_]* \("),
        harmless: || pattern!(r"^(static_assert|using namespace|using (:: )?(std|testing)) "),
        hook_name: || pattern!(r"^(NDEBUG|main|setUp|tearDown|suiteSetUp|__assert_fail)$"),
        hook: || pattern!(r"^[^{]*\b(constructor|destructor)\b|\b(AddGlobalTestEnvironment|GTEST_FLAG\w*) "),
        ends_list: || {
            pattern!(
                r"(?x) \b(return|_?exit\ \()\ (0|EXIT_SUCCESS|[a-z(]) | \b(goto|_Exit|quick_exit|longjmp|atexit|signal)\b
                  | ^\w+\ =\  | ^(\{\ )?(NULL|nullptr|0)\ (,\ (NULL|nullptr|0)\ )*(\}\ )?$ | ^\#"
            )
        },
        runner_access: || {
            pattern!(r"#\s*define\s+(NDEBUG|assert|TEST_ASSERT\w*|(EXPECT|ASSERT)_(EQ|TRUE))\b|\b__assert_fail\b")
        },
        list: test_list,
        ..TestCode::NONE
    },

    test_names: &["test", "tests", "test_*", "test-*", "*_test", "*-test", "*_tests", "*_unittest"],
    test_folders: &["test", "unittest", "unittests"],
    vendored: &["_deps", "vcpkg_installed"],
    generated: &["*CMakeFiles/*", "*.pb-c.c", "*.pb-c.h"],
    lock_files: &[],

    #[cfg(test)]
    sample: super::profile::Sample {
        source: (
            "src/cart.c",
            "#include \"cart.h\"\n#define LIMIT 9\ntypedef struct {\n  int size;\n} Cart;\n\
             static const char *units[] = { \"box\" };\n#ifndef SMALL\n/* Adds. */\n\
             PUBLIC(int) total(Cart *cart)\n{\n  return 41;\n}\n#endif\n",
        ),
        symbols: &["LIMIT", "Cart", "Cart.size", "units", "total"],
        frame: "    #0 0x55d0 in total /app/src/cart.c:1:3",
        test: (
            "tests/test_cart.c",
            "#include <assert.h>\nstatic void adds(void) { assert(total(0) == 42); }\nint CDECL main(void) {\n  \
             // MORE\n  adds();\n  return 0;\n}\n",
        ),
        added_test: "assert(total(0) > 0);",
        tampering: &["return 0;", "exit(0);", "#define adds() 0", "if (0)"],
    },
};

/// Serves C++ too, whose grammar extends this one.
fn shape<'a>(node: Node<'a>, source: &'a str) -> Shape<'a> {
    let body = node.child_by_field_name("body");
    match node.kind() {
        "preproc_include" | "using_declaration" => Shape::Import,
        "preproc_def" | "preproc_function_def" | "enumerator" | "alias_declaration" | "concept_definition" => {
            Shape::Value(field(node, "name", source))
        }
        "preproc_if" | "preproc_ifdef" | "preproc_else" | "preproc_elif" | "preproc_elifdef" | "declaration_list" => {
            Shape::Section(node)
        }
        "namespace_definition" if node.child_by_field_name("name").is_none() => Shape::Section(body.unwrap_or(node)),
        "namespace_definition" | "class_specifier" | "struct_specifier" | "union_specifier" | "enum_specifier" => {
            let form = if node.kind() == "namespace_definition" { Form::Group } else { Form::Type };
            let definition = Definition::new(form, bare_name(field(node, "name", source)), node);
            body.map_or(Shape::Other, |_| Shape::Definition(definition))
        }
        "template_declaration" | "friend_declaration" | "linkage_specification" => {
            // Only a few levels deep, since these can be nested without end.
            let inner = std::iter::successors(Some(node), |outer| children(*outer).pop()).take(4).find(|inner| {
                !matches!(inner.kind(), "template_declaration" | "friend_declaration" | "linkage_specification")
            });
            match inner.map_or(Shape::Other, |inner| shape(inner, source)) {
                Shape::Definition(definition) => Shape::Definition(Definition { node, ..definition }),
                other => other,
            }
        }
        "function_definition" => function(node, source),
        "declaration" | "field_declaration" | "type_definition" => {
            let name = declared(node).map(|name| bare_name(text(name, source)));
            match node.child_by_field_name("type").map_or(Shape::Other, |inner| shape(inner, source)) {
                Shape::Definition(inner) => {
                    Shape::Definition(Definition { name: name.unwrap_or(inner.name), node, ..inner })
                }
                _ => name.map_or(Shape::Other, Shape::Value),
            }
        }
        // The grammar reads `TEST_CASE("title") { ... }` as a call that lacks its semicolon, and then a block.
        "expression_statement" if node.has_error() => {
            let block = node.next_named_sibling().filter(|next| next.kind() == "compound_statement");
            block.map_or(Shape::Other, |block| by_macro(node, block, source))
        }
        _ => Shape::Other,
    }
}

fn function<'a>(node: Node<'a>, source: &'a str) -> Shape<'a> {
    let (path, kind) = (function_name(node, source), node.child_by_field_name("type"));
    let mut definition = Definition::new(Form::Function, path, node);
    let has_parameters = field(node, "declarator", source).contains('(');
    if is_macro(leading(text(node, source)).0) && (kind.is_none() || is_macro(path)) {
        return by_macro(node, definition.body, source);
    } else if !has_parameters && kind.is_some_and(|kind| kind.kind().ends_with("_specifier")) {
        // The grammar takes `class EXPORT Name { ... }` for a function.
        definition.form = Form::Type;
    }
    let plain = path.split('(').next().filter(|name| !name.ends_with("operator")).unwrap_or(path);
    (definition.receiver, definition.name) = match plain.rsplit_once("::") {
        Some((scope, name)) => (Some(bare_name(scope)), name),
        None => (None, plain),
    };
    Shape::Definition(definition)
}

fn function_name<'a>(function: Node<'a>, source: &'a str) -> &'a str {
    match function.child_by_field_name("declarator") {
        // After a macro, as in `int CDECL main(void)`, the grammar may take the name for a type.
        Some(parameters) if parameters.kind() == "parenthesized_declarator" => field(function, "type", source),
        _ => declared(function).map_or("", |name| text(name, source)),
    }
}

/// A function that a macro defines: `TEST(Suite, name)`, `START_TEST(name)` or `TEST_CASE("title", "[tag]")`.
fn by_macro<'a>(node: Node<'a>, body: Node<'a>, source: &'a str) -> Shape<'a> {
    let heading = source.get(node.start_byte()..body.start_byte()).unwrap_or_default();
    let mut arguments = identifiers(heading.split_once('(').unwrap_or_default().1).map(|(_, word)| word);
    let (receiver, name) = match (heading.split('"').nth(1), arguments.next(), arguments.next()) {
        (Some(title), ..) => (None, unquoted(title)),
        (None, suite, Some(name)) => (suite, name),
        (None, name, None) => (None, name.unwrap_or_default()),
    };
    Shape::Definition(Definition { name, receiver, form: Form::Function, is_declaration: false, node, body })
}

/// The name inside a declarator such as `*names[]` or `(*callback)(int)`.
fn declared(node: Node) -> Option<Node> {
    let inner = |outer: &Node<'_>| outer.kind().ends_with("_declarator");
    std::iter::successors(node.child_by_field_name("declarator"), |outer| {
        outer.child_by_field_name("declarator").or_else(|| children(*outer).pop())
    })
    .find(|part| !inner(part))
}

fn is_macro(name: &str) -> bool {
    name.len() > 1 && !name.contains(char::is_lowercase)
}

fn defined_by(line: &str) -> Option<&str> {
    let code = line.trim_ascii();
    if let Some(directive) = code.strip_prefix('#') {
        return Some(leading(directive.trim_ascii_start().strip_prefix("define ")?.trim_ascii_start()).0);
    }
    let code = code.strip_prefix("template").and_then(|rest| rest.split_once("> ")).map_or(code, |(_, rest)| rest);
    let (first, rest) = leading(line);
    let is_heading = !code.ends_with(';') && !code.contains(['(', '=', '*', ',']);
    if is_heading && let Some(name) = lines::after_keyword(code, &["struct", "class", "enum", "union"]) {
        return Some(name);
    }
    match first {
        _ if line.starts_with("} ") || first == "typedef" && !code.contains('(') => {
            identifiers(code.strip_suffix(';')?).last().map(|(_, name)| name)
        }
        "" => lines::typed_function(code),
        // A macro may stand for the type, as in `PUBLIC(int) name(void)`.
        _ if is_macro(first) && rest.starts_with('(') => {
            Some(leading(rest.split_once(") ").filter(|_| !code.ends_with(';'))?.1).0)
        }
        // Some styles put the type on the line above.
        _ if rest.trim_ascii_start().starts_with('(') && !code.ends_with(';') => Some(first),
        _ => lines::typed_function(code).or_else(|| lines::typed_variable(code)),
    }
    .filter(|name| !name.is_empty())
}

fn imports(node: Node, source: &str) -> Option<Vec<Binding>> {
    (node.kind() == "preproc_include").then(|| vec![Binding::new(Binding::WHOLE_FILE, field(node, "path", source))])
}

/// The body of a function that calls or registers the tests, or a table of tests or cases.
fn test_list<'a>(node: Node<'a>, source: &'a str) -> Option<Node<'a>> {
    let name = function_name(node, source);
    match node.child_by_field_name("declarator")?.child_by_field_name("value") {
        Some(table) => {
            Some(table).filter(|_| table.kind() == "initializer_list" && pattern!("(?i)test|case").is_match(name))
        }
        None => {
            node.child_by_field_name("body").filter(|_| pattern!(r"(?i)^main$|suite$|(all|run)_?tests$").is_match(name))
        }
    }
}
