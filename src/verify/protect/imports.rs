//! The names that an import brings into a file, and where each comes from.

use tree_sitter::Node;

/// An import of everything has the name `*`, and one that is there for its effect has none.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Binding {
    pub name: String,
    pub origin: String,
}

/// `None` if `node` is not an import.
pub fn bindings(node: Node, code: &str) -> Option<Vec<Binding>> {
    let text = |node: Node| code[node.byte_range()].to_owned();
    let field = |node: Node, name: &str| node.child_by_field_name(name).map(text);
    let from = |module: &str, name: String, alias: Option<String>| Binding {
        origin: format!("{} {name}", module.replace(['"', '\''], "")),
        name: alias.unwrap_or(name),
    };
    let mut found = Vec::new();
    match node.kind() {
        "import_statement" | "import_from_statement" if node.child_by_field_name("source").is_none() => {
            let module = field(node, "module_name").unwrap_or_default();
            for name in node.children_by_field_name("name", &mut node.walk()) {
                found.push(from(&module, field(name, "name").unwrap_or(text(name)), field(name, "alias")));
            }
            if found.is_empty() {
                found.push(from(&module, "*".into(), None));
            }
        }
        "import_statement" => found.extend(javascript(node.named_child(0)?, &field(node, "source")?, code)),
        "lexical_declaration" | "variable_declaration" => {
            for declarator in node.named_children(&mut node.walk()).filter(|child| !child.is_extra()) {
                let module = field(declarator, "value")?;
                crate::verify::pattern!(r"^require\([^()]*\)(\.\w+)*$").find(&module)?;
                found.extend(javascript(declarator.child_by_field_name("name")?, &module, code));
            }
        }
        "use_declaration" => {
            let mut pending = vec![(String::new(), node.child_by_field_name("argument")?)];
            while let Some((prefix, part)) = pending.pop() {
                let path = field(part, "path").unwrap_or_default();
                match part.kind() {
                    "use_list" => {
                        pending.extend(part.named_children(&mut part.walk()).map(|item| (prefix.clone(), item)))
                    }
                    "scoped_use_list" => pending.push((format!("{prefix}{path}::"), part.child_by_field_name("list")?)),
                    _ if part.is_extra() => {}
                    kind => {
                        let path = prefix.clone() + &if kind == "use_as_clause" { path } else { text(part) };
                        let origin = path.trim_end_matches("::self").to_owned();
                        let last = origin.rsplit("::").next().unwrap_or_default().to_owned();
                        found.push(Binding { name: field(part, "alias").unwrap_or(last), origin });
                    }
                }
            }
        }
        "import_declaration" => {
            let specs = crate::verify::pattern!(r#"(?:([\w.]+)[ \t]+)?"((?:[^"]*/)?([^"/]*))""#);
            for spec in specs.captures_iter(text(node).trim_start_matches("import")) {
                let name = spec.get(1).map_or(&spec[3], |alias| alias.as_str());
                found.push(Binding { name: name.to_owned(), origin: spec[2].to_owned() });
            }
        }
        _ => return None,
    }
    Some(found)
}

fn javascript(names: Node, module: &str, code: &str) -> Vec<Binding> {
    let module = module.replace(['"', '\''], "");
    let (mut found, mut pending) = (Vec::new(), vec![names]);
    while let Some(node) = pending.pop() {
        let field = |names: [&str; 2]| names.iter().find_map(|name| node.child_by_field_name(name));
        let (name, original) = match node.kind() {
            "identifier" => (&code[node.byte_range()], ""),
            "string" => ("", ""),
            "import_specifier" | "pair_pattern" | "shorthand_property_identifier_pattern" => {
                let original = field(["name", "key"]).unwrap_or(node);
                (&code[field(["alias", "value"]).unwrap_or(original).byte_range()], &code[original.byte_range()])
            }
            _ => {
                pending.extend(node.named_children(&mut node.walk()));
                continue;
            }
        };
        found.push(Binding { name: name.to_owned(), origin: format!("{module} {original}") });
    }
    found
}
