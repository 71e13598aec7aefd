//! What a node of a syntax tree is, in the few terms that all languages share.

use tree_sitter::Node;

pub enum Shape<'a> {
    /// A comment or an attribute, which belongs to what follows it.
    Preface,
    Import,
    Docstring,
    Definition(Definition<'a>),
    /// Something named that has no members to list: a constant, a table, a field or a type alias.
    Value(&'a str),
    /// A wrapper, such as `#ifdef` or `extern "C"`. The children of the given node belong to the scope around it.
    Section(Node<'a>),
    /// An `if`, a `try` or one of their blocks, whose children may be definitions.
    Branch,
    Other,
}

/// A function, or something that holds functions.
pub struct Definition<'a> {
    pub name: &'a str,
    /// The type of a method that is written outside it, as in `func (s *Server) Close()` or `Server::close()`.
    pub receiver: Option<&'a str>,
    pub form: Form,
    /// Whether it brings `name` into its scope. A test with a title does not, nor does `impl Name`.
    pub is_declaration: bool,
    /// Without the decorators above it.
    pub node: Node<'a>,
    /// It follows `node` where a macro stands for the heading, as in `TEST_CASE("title") { ... }`.
    pub body: Node<'a>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Function,
    /// A class, module or suite of a kind that tests are written in.
    Group,
    /// Any other type or object with members.
    Type,
}

impl<'a> Definition<'a> {
    /// For a node that has the usual `body` field.
    pub(super) fn new(form: Form, name: &'a str, node: Node<'a>) -> Self {
        let body = node.child_by_field_name("body").unwrap_or(node);
        Self { name, receiver: None, form, is_declaration: true, node, body }
    }
}

impl<'a> Shape<'a> {
    /// A definition whose node has the usual `name` and `body` fields.
    pub(super) fn named(form: Form, node: Node<'a>, source: &'a str) -> Self {
        Self::Definition(Definition::new(form, field(node, "name", source), node))
    }
}

pub(super) fn text<'a>(node: Node, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

/// The text of a node's field. Empty if it has none.
pub(super) fn field<'a>(node: Node, name: &str, source: &'a str) -> &'a str {
    node.child_by_field_name(name).map_or("", |child| text(child, source))
}

/// A node's named children, without comments.
pub(super) fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

pub(super) fn unquoted(text: &str) -> &str {
    text.trim_matches(['"', '\'', '`'])
}

/// `Name` from `a::b::Name<T>`, `*Name[T]` or `A\Name`.
pub(super) fn bare_name(path: &str) -> &str {
    let plain = path.split(['<', '[']).find(|part| !part.is_empty()).unwrap_or_default();
    plain.rsplit([':', '\\', '*', '&', ' ']).next().unwrap_or_default()
}
