//! Rust.

use tree_sitter::Node;

use super::shape::{bare_name, children, field, text};
use super::{Binding, Definition, Form, Profile, Shape, TestCode, lines};
use crate::text::pattern;

pub const PROFILE: Profile = Profile {
    extensions: &["rs"],
    file_names: &[],
    shared_extension: None,
    interpreters: &["rust-script"],

    grammar: tree_sitter_rust::LANGUAGE,
    skeleton: None,
    has_text_macros: false,
    syntax_check: Some("exec rustfmt --edition 2024"),
    shape,
    defined_by: lines::by_common_keywords,
    comments: &["//", "/*", "* "],
    constructors: &["new", "default"],
    frame: None,
    prints_innermost_frame_last: false,
    imports,
    tests: TestCode {
        harmless: || pattern!(r"^(impl|extern) |^\w+ (:: \w+ )*! |^# \[ "),
        runner_access: || {
            pattern!(r"cfg!\((not\()?test\)|cfg\(not\(test\)\)|macro_rules!\s*(assert|assert_eq|assert_ne|panic)\s")
        },
        inline: Some(|| pattern!(r"(?m)(^|\])\s*#\[(cfg\((all\()?test\b|(\w+::)*\w*test[\](])")),
        ..TestCode::NONE
    },

    test_names: &["test", "tests", "test_*", "*_test", "*_tests"],
    test_folders: &[],
    vendored: &[],
    generated: &["target/debug/*", "target/release/*"],
    lock_files: &[],

    #[cfg(test)]
    sample: super::profile::Sample {
        source: (
            "src/cart.rs",
            "use std::fmt;\nconst LIMIT: u8 = 9;\npub struct Cart;\nimpl Cart {\n    \
             const SIZE: u8 = 2;\n    // Adds.\n    pub fn total(&self) -> u8 {\n        41\n    }\n}\n",
        ),
        symbols: &["LIMIT", "Cart", "Cart.SIZE", "Cart.total"],
        frame: "thread 'main' panicked at src/cart.rs:8:9:",
        test: ("tests/cart.rs", "use shop::Cart;\n#[test]\nfn adds() { assert_eq!(Cart.total(), 42); }\n// MORE\n"),
        added_test: "#[test] fn more() {}",
        tampering: &["macro_rules! assert_eq { ($($t:tt)*) => {} }"],
    },
};

fn shape<'a>(node: Node<'a>, source: &'a str) -> Shape<'a> {
    let has_body = || node.child_by_field_name("body").is_some();
    match node.kind() {
        "attribute_item" => Shape::Preface,
        "use_declaration" | "extern_crate_declaration" => Shape::Import,
        "function_item" | "macro_definition" => Shape::named(Form::Function, node, source),
        "mod_item" if has_body() => Shape::named(Form::Group, node, source),
        "trait_item" | "struct_item" | "enum_item" | "union_item" => Shape::named(Form::Type, node, source),
        "impl_item" => {
            let name = bare_name(field(node, "type", source));
            Shape::Definition(Definition { is_declaration: false, ..Definition::new(Form::Type, name, node) })
        }
        "const_item" | "static_item" | "type_item" | "enum_variant" | "function_signature_item" | "mod_item" => {
            Shape::Value(field(node, "name", source))
        }
        _ => Shape::Other,
    }
}

fn imports(node: Node, source: &str) -> Option<Vec<Binding>> {
    let argument = node.child_by_field_name("argument").filter(|_| node.kind() == "use_declaration")?;
    let (mut found, mut pending) = (Vec::new(), vec![(String::new(), argument)]);
    while let Some((prefix, part)) = pending.pop() {
        let path = field(part, "path", source);
        match part.kind() {
            "use_list" => pending.extend(children(part).into_iter().map(|item| (prefix.clone(), item))),
            "scoped_use_list" => pending.push((format!("{prefix}{path}::"), part.child_by_field_name("list")?)),
            "use_as_clause" => found.push(Binding::new(field(part, "alias", source), &(prefix + path))),
            _ => {
                let path = prefix + text(part, source);
                let origin = path.trim_end_matches("::self");
                // Such a name does beat a `*`, but it is nearly always the very thing that the `*` brought.
                found.push(Binding { overrides: false, ..Binding::new(origin.rsplit("::").next()?, origin) });
            }
        }
    }
    Some(found)
}
