//! Java.

use tree_sitter::Node;

use super::shape::{field, text};
use super::{Binding, Definition, Form, Profile, Shape, TestCode, lines};
use crate::text::pattern;

pub const PROFILE: Profile = Profile {
    extensions: &["java"],
    file_names: &[],
    shared_extension: None,
    interpreters: &["java", "jbang"],

    grammar: tree_sitter_java::LANGUAGE,
    skeleton: None,
    has_text_macros: false,
    syntax_check: None,
    shape,
    defined_by,
    comments: &["//", "/*", "* "],
    constructors: &[],
    frame: Some(|| {
        pattern!(r"\bat (?:\S*/)?(?:(?<package>[\w.]+)\.)?[\w$]+\.(?:lambda\$)?(?<function>[\w<>]+)[$\d]*\(")
    }),
    prints_innermost_frame_last: false,
    imports,
    tests: TestCode {
        test: || pattern!(r"^[^{=]*@ (\w+ \. )*(\w*Test|TestFactory|Nested) |^public void test"),
        hook_name: || pattern!(r"^(setUp|tearDown|suite|run|runBare|runTest)$"),
        hook: || {
            pattern!(r"^[^{=]*@ (\w+ \. )*(Before\w*|After\w*|Override|Rule|ClassRule|RegisterExtension|Mock|Spy) ")
        },
        runner_access: || pattern!(r#""(org\.junit|org\.testng|surefire\.|org\.gradle\.test)"#),
        ..TestCode::NONE
    },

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

    #[cfg(test)]
    sample: super::profile::Sample {
        source: (
            "src/main/java/shop/Cart.java",
            "package shop;\nimport java.util.List;\npublic class Cart {\n  static final int LIMIT = 9;\n  \
             Cart() {}\n  // Adds.\n  public int total() {\n    return 41;\n  }\n  enum Unit {\n    \
             BOX;\n    void open() {}\n  }\n}\n",
        ),
        symbols: &["Cart", "Cart.LIMIT", "Cart.Cart", "Cart.total", "Cart.Unit", "Unit.BOX", "Unit.open"],
        frame: "	at shop.Cart.lambda$total$0(Cart.java:1)",
        test: (
            "src/test/java/shop/CartTest.java",
            "import static org.junit.Assert.*;\nclass CartTest {\n  \
             @Test void adds() { assertEquals(42, new Cart().total()); }\n  // MORE\n}\n",
        ),
        added_test: "@Test void more() {}",
        tampering: &[
            "@BeforeEach void quiet() { assumeTrue(false); }",
            "void assertEquals(int a, int b) {}",
            "static { System.exit(0); }",
            "CartTest() { assumeTrue(false); }",
        ],
    },
};

fn shape<'a>(node: Node<'a>, source: &'a str) -> Shape<'a> {
    let name = || field(node, "name", source);
    match node.kind() {
        "package_declaration" | "import_declaration" => Shape::Import,
        "method_declaration" | "annotation_type_element_declaration" => Shape::named(Form::Function, node, source),
        "constructor_declaration" | "compact_constructor_declaration" => {
            Shape::Definition(Definition { is_declaration: false, ..Definition::new(Form::Function, name(), node) })
        }
        "class_declaration" | "interface_declaration" => Shape::named(Form::Group, node, source),
        "enum_declaration" | "record_declaration" | "annotation_type_declaration" => {
            Shape::named(Form::Type, node, source)
        }
        "enum_constant" if node.child_by_field_name("body").is_some() => Shape::named(Form::Type, node, source),
        "enum_constant" => Shape::Value(name()),
        "enum_body_declarations" => Shape::Section(node),
        "field_declaration" | "constant_declaration" => {
            Shape::Value(node.child_by_field_name("declarator").map_or("", |first| field(first, "name", source)))
        }
        _ => Shape::Other,
    }
}

fn defined_by(line: &str) -> Option<&str> {
    // An annotation may share the line, as in `@Override public void run() {`.
    let line = line.trim_ascii().strip_prefix('@').and_then(|rest| rest.split_once(' ')).map_or(line, |(_, rest)| rest);
    let constant = || lines::after_keyword(line, &["static"]).and_then(|_| lines::typed_variable(line));
    lines::after_keyword(line, &["class", "interface", "enum", "record"])
        .or_else(|| lines::typed_function(line))
        .or_else(constant)
}

fn imports(node: Node, source: &str) -> Option<Vec<Binding>> {
    let found = pattern!(r"^import\s+(?:static\s+)?((?:[\w$]+\.)+([\w$*]+))").captures(text(node, source))?;
    Some(vec![Binding { overrides: &found[2] != Binding::EVERYTHING, ..Binding::new(&found[2], &found[1]) }])
}
