//! What a node of a syntax tree is, in the few terms that all the languages share.

use tree_sitter::Node;

/// How many exports, assignments and calls may wrap a definition.
const MOST_WRAPPERS: usize = 8;

pub enum Shape<'a> {
    /// A comment or an attribute, which belongs to what follows it.
    Preface,
    Import,
    Docstring,
    Definition(Definition<'a>),
    Other,
}

/// A function, or something that holds functions: a class, a module, a suite of tests.
pub struct Definition<'a> {
    pub name: &'a str,
    pub is_function: bool,
    /// Without its decorators.
    pub node: Node<'a>,
    pub body: Node<'a>,
}

impl<'a> Shape<'a> {
    pub fn of(outer: Node<'a>, source: &'a str) -> Self {
        let text = |node: Node| source.get(node.byte_range()).unwrap_or_default();
        let (mut node, mut whole, mut name, mut is_suite) = (outer, outer, None, false);
        for _ in 0..MOST_WRAPPERS {
            let field = |name| node.child_by_field_name(name);
            let inner = match node.kind() {
                "comment" | "line_comment" | "block_comment" | "attribute_item" | "decorator" => return Self::Preface,
                "import_statement"
                | "import_from_statement"
                | "future_import_statement"
                | "import_declaration"
                | "package_clause"
                | "use_declaration"
                | "extern_crate_declaration" => return Self::Import,
                "string" if node.parent().is_some_and(|parent| parent.kind() == "expression_statement") => {
                    return Self::Docstring;
                }
                "call_expression" if field("function").is_some_and(|callee| text(callee) == "require") => {
                    return Self::Import;
                }
                kind if is_function(kind) || is_container(kind) => {
                    let own_name = field("name").or(field("type")).map(text);
                    let name = name.or(own_name).unwrap_or_default();
                    let body = field("body").unwrap_or(node);
                    // Go wraps the statements of a block once more.
                    let body = body.named_child(0).filter(|list| list.kind() == "statement_list").unwrap_or(body);
                    let name = if kind == "impl_item" { name.split('<').next().unwrap_or(name) } else { name };

                    let is_function = is_function(kind) && !is_suite;
                    if kind == "object" && !holds_functions(node) || kind == "mod_item" && body == node {
                        return Self::Other;
                    }
                    return Self::Definition(Definition { name, is_function, node: whole, body });
                }
                "decorated_definition" => field("definition").inspect(|&definition| whole = definition),
                "export_statement" => field("declaration").or(field("value")),
                "expression_statement"
                | "lexical_declaration"
                | "variable_declaration"
                | "parenthesized_expression"
                | "return_statement" => node.named_child(0),
                "member_expression" => field("object"),
                "variable_declarator"
                | "assignment_expression"
                | "pair"
                | "field_definition"
                | "public_field_definition" => {
                    let target = field("name").or(field("left")).or(field("key")).or(field("property"));
                    name = target.and_then(|target| text(target).rsplit('.').next()).filter(|name| *name != "exports");
                    field("value").or(field("right"))
                }
                // `it("title", () => {})`, `app.get("/path", handler)`, or a function that is called at once.
                "call_expression" => {
                    let arguments = field("arguments").map(|list| list.named_children(&mut list.walk()).collect());
                    let arguments: Vec<Node> = arguments.unwrap_or_default();
                    let callback = arguments.iter().copied().rfind(|argument| is_function(argument.kind()));
                    let title = arguments.first().filter(|first| first.kind().contains("string") && callback.is_some());
                    name = title.map(|&title| text(title).trim_matches(['"', '\'', '`'])).or(name);
                    let callee = field("function").and_then(|callee| text(callee).split(['.', '(']).next());
                    is_suite = matches!(callee, Some("describe" | "context" | "suite"));
                    callback.or(field("function"))
                }
                _ => None,
            };
            let Some(inner) = inner else { break };
            node = inner;
        }
        Self::Other
    }
}

fn is_function(kind: &str) -> bool {
    matches!(
        kind,
        "function_definition"
            | "function_declaration"
            | "generator_function_declaration"
            | "function_expression"
            | "generator_function"
            | "arrow_function"
            | "method_definition"
            | "method_declaration"
            | "function_item"
            | "macro_definition"
    )
}

fn is_container(kind: &str) -> bool {
    matches!(
        kind,
        "class_definition"
            | "class_declaration"
            | "abstract_class_declaration"
            | "class"
            | "object"
            | "interface_declaration"
            | "internal_module"
            | "impl_item"
            | "trait_item"
            | "mod_item"
            | "struct_item"
            | "enum_item"
    )
}

fn holds_functions(object: Node) -> bool {
    let mut cursor = object.walk();
    let mut members = object.named_children(&mut cursor);
    members.any(|member| is_function(member.child_by_field_name("value").unwrap_or(member).kind()))
}
