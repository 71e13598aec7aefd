//! PHP.

use tree_sitter::Node;

use super::shape::{bare_name, children, field, text, unquoted};
use super::{Binding, Definition, Form, Profile, Shape, TestCode, leading, lines};
use crate::text::pattern;

pub const PROFILE: Profile = Profile {
    extensions: &["php", "phtml"],
    file_names: &[],
    shared_extension: None,
    interpreters: &["php"],

    grammar: tree_sitter_php::LANGUAGE_PHP,
    skeleton: None,
    has_text_macros: false,
    syntax_check: Some("exec php -l >&2"),
    shape,
    defined_by,
    comments: &["//", "/*", "* ", "# "],
    constructors: &["__construct", "__invoke"],
    frame: None,
    prints_innermost_frame_last: false,
    imports,
    tests: TestCode {
        test: || pattern!(r"^[^{]*(function test|@test |#\[ Test \])|^(it|test|describe) \("),
        hook_name: || {
            pattern!(
                r"^(?i:(setUp|tearDown)\w*|assert(Pre|Post)Conditions|onNotSuccessfulTest|run|runBare|runTest|__\w+|(before|after)(All|Each)|uses)$"
            )
        },
        hook: || pattern!(r"^[^{]*(@before|@after|#\[ (Before|After|PreCondition))"),
        focus: || pattern!(r"-> only \( \) $"),
        directive: || {
            pattern!(r"@(test|before|after|requires|group|depends|dataProvider|doesNotPerform|expected)\w*[^*\n]*")
        },
        runner_access: || pattern!(r"\bPHPUNIT_\w+|(class_exists|namespace)\W+PHPUnit\b"),
        own_member: &["this -> ", "self :: ", "static :: "],
        ..TestCode::NONE
    },

    test_names: &["*Test", "*Tests"],
    test_folders: &["test"],
    vendored: &[],
    generated: &["var/cache/*", "bootstrap/cache/*"],
    lock_files: &[],

    #[cfg(test)]
    sample: super::profile::Sample {
        source: (
            "src/Cart.php",
            "<?php\nuse Shop\\Item;\nconst LIMIT = 9;\nfinal class Cart\n{\n    \
             private static $units = [];\n    // Adds.\n    public function total(): int\n    {\n        \
             return 41;\n    }\n}\n",
        ),
        symbols: &["LIMIT", "Cart", "Cart.units", "Cart.total"],
        frame: "PHP Warning:  Undefined variable $n in /app/src/Cart.php on line 10",
        test: (
            "tests/CartTest.php",
            "<?php\nclass CartTest extends TestCase {\n  // MORE\n  \
             function testAdds() { $this->assertSame(42, (new Cart)->total()); }\n}\n",
        ),
        added_test: "/** @test */\nfunction more() {}",
        tampering: &[
            "function setUp(): void { $this->markTestSkipped(); }",
            "static function assertSame($a, $b): void {}",
            "/** @requires PHP 99 */",
            "use Quiet;",
        ],
    },
};

fn shape<'a>(node: Node<'a>, source: &'a str) -> Shape<'a> {
    let element = || children(node).into_iter().find(|child| child.kind().ends_with("_element"));
    match node.kind() {
        "namespace_definition" if let Some(body) = node.child_by_field_name("body") => Shape::Section(body),
        "php_tag" | "declare_statement" | "namespace_definition" | "namespace_use_declaration" => Shape::Import,
        "function_definition" | "method_declaration" => Shape::named(Form::Function, node, source),
        "class_declaration" | "trait_declaration" => Shape::named(Form::Group, node, source),
        "interface_declaration" | "enum_declaration" => Shape::named(Form::Type, node, source),
        "enum_case" => Shape::Value(field(node, "name", source)),
        "const_declaration" | "property_declaration" => {
            Shape::Value(element().map_or("", |element| leading(text(element, source).trim_start_matches('$')).0))
        }
        "expression_statement" => match node.named_child(0) {
            Some(inner) if inner.kind().starts_with("require") || inner.kind().starts_with("include") => Shape::Import,
            Some(inner) if inner.kind() == "function_call_expression" => call(node, inner, source),
            _ => Shape::Other,
        },
        "if_statement" | "else_clause" | "compound_statement" => Shape::Branch,
        _ => Shape::Other,
    }
}

/// `define('NAME', 1)`, or a test as Pest writes it: `it('title', function () { ... })`.
fn call<'a>(statement: Node<'a>, call: Node<'a>, source: &'a str) -> Shape<'a> {
    let arguments = call.child_by_field_name("arguments").map(children).unwrap_or_default();
    let [first, second] = arguments[..] else { return Shape::Other };
    let (name, body) =
        (unquoted(text(first, source)), second.named_child(0).and_then(|last| last.child_by_field_name("body")));
    match (field(call, "function", source), body) {
        ("define", _) => Shape::Value(name),
        (function, Some(body)) => {
            let form = if function == "describe" { Form::Group } else { Form::Function };
            Shape::Definition(Definition { body, is_declaration: false, ..Definition::new(form, name, statement) })
        }
        _ => Shape::Other,
    }
}

fn defined_by(line: &str) -> Option<&str> {
    lines::after_keyword(line, &["function", "class", "interface", "trait", "enum", "const"])
}

fn imports(node: Node, source: &str) -> Option<Vec<Binding>> {
    if node.kind() != "namespace_use_declaration" {
        let is_file = node.kind() == "expression_statement" && matches!(shape(node, source), Shape::Import);
        return is_file.then(|| vec![Binding::new(Binding::WHOLE_FILE, text(node, source))]);
    }
    let group = node.child_by_field_name("body");
    let prefix = group.and(node.named_child(0)).map_or("", |prefix| text(prefix, source));
    let binding = |clause: Node| {
        let path = text(clause.named_child(0)?, source);
        let name = clause.child_by_field_name("alias").map_or(bare_name(path), |alias| text(alias, source));
        Some(Binding::new(name, format!("{prefix}\\{path}").trim_start_matches('\\')))
    };
    children(group.unwrap_or(node)).into_iter().map(binding).collect()
}
