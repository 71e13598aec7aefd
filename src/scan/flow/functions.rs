//! Functions: where their parameters come from, and what they return.

use tree_sitter::Node;

use super::expressions::unknown;
use super::form::{Form, children, form};
use super::value::{Origin, Value, extended};
use super::{Function, Walk};
use crate::lang::Language;
use crate::scan::rules::Effect;

impl<'s> Walk<'s, '_> {
    /// A function or a class hides a built-in or an import of the same name.
    pub(super) fn declare_definition(&mut self, node: Node<'_>) {
        let inner = ["definition", "declaration"].iter().find_map(|field| node.child_by_field_name(field));
        if let Some(name) =
            inner.unwrap_or(node).child_by_field_name("name").filter(|_| node.kind() != "method_declaration")
        {
            let name = self.text(name);
            // A Python method is not in scope in its neighbours.
            let is_method =
                self.language == Language::Python && self.function.range.is_none() && node.start_position().column > 0;
            if !is_method {
                self.scopes.declare(name, Value::named(extended("", &[".", name]), true));
            }
        }
    }

    /// The name of a decorator or an attribute, without its arguments.
    pub(super) fn decorator(&mut self, node: Node<'_>) -> String {
        let Some(inner) = node.named_child(0) else { return String::new() };
        let named = match form(inner, self.language) {
            Form::Call { callee, .. } => Some(callee),
            _ if self.language == Language::Rust => inner.named_child(0),
            _ => Some(inner),
        };
        named.map(|named| self.eval(named).name).unwrap_or_default()
    }

    /// Walks a function and gives what it returns. A callback's first parameter may be `given`.
    pub(super) fn function(&mut self, node: Node<'_>, given: Option<&Value>) -> Value {
        let field = |name: &str| node.child_by_field_name(name);
        let name = field("name").map_or(self.function.name, |name| self.text(name));
        let parameters =
            field("parameters").map(children).or(field("parameter").map(|only| vec![only])).unwrap_or_default();
        let decorators = std::mem::take(&mut self.decorators);
        let route = decorators.into_iter().find(|name| self.catalog.has_effect(name, Effect::Routes));
        let takes_request = route.is_some() || self.is_django_view(name, &parameters);
        let inner = Function { name, range: Some(node.byte_range()), route, returned: Value::default() };
        let outer = std::mem::replace(&mut self.function, inner);

        self.scopes.enter(true);
        for receiver in field("receiver").map(children).unwrap_or_default() {
            self.parameter(receiver, unknown(Origin::Unknown, receiver));
        }
        for (position, parameter) in parameters.into_iter().enumerate() {
            let is_context =
                ["self", "cls", "request"].contains(&self.text(parameter).split(':').next().unwrap_or_default());
            let value = match given {
                Some(given) if position == 0 => given.clone(),
                Some(_) if ["i", "idx", "index"].contains(&self.text(parameter)) => Value::harmless(),
                _ if takes_request && self.is_converted(node, parameter) => Value::harmless(),
                _ if is_context => unknown(Origin::Unknown, parameter),
                _ => unknown(if takes_request { Origin::Request } else { Origin::Parameter }, parameter),
            };
            self.parameter(parameter, value);
        }
        if let Some(body) = field("body") {
            let last = self.eval(body);
            if self.language == Language::Rust || !body.kind().contains("block") {
                self.returns(body, last);
            }
        }
        let layer = self.scopes.leave();
        if self.language != Language::Python {
            self.scopes.absorb(layer);
        }
        let returned = std::mem::replace(&mut self.function, outer).returned;
        if given.is_some() { returned } else { Value::harmless() }
    }

    /// Whether the route above a function makes a number of a parameter, as Flask's `<int:page>` does.
    fn is_converted(&self, function: Node<'_>, parameter: Node<'_>) -> bool {
        let start = function.start_byte();
        let above = &self.source[self.source.floor_char_boundary(start.saturating_sub(300))..start];
        let decorators = above.rsplit("def ").next().unwrap_or_default();
        ["int", "float", "uuid"]
            .iter()
            .any(|kind| decorators.contains(&format!("<{kind}:{}>", self.spelling(parameter))))
    }

    /// Django hands the parts of a URL to whatever follows `request`.
    fn is_django_view(&self, name: &str, parameters: &[Node<'_>]) -> bool {
        let position = usize::from(["get", "post", "put", "patch", "delete"].contains(&name));
        let request = parameters.get(position).and_then(|&parameter| self.text(parameter).split(':').next());
        !name.starts_with('_') && request.is_some_and(|request| self.catalog.has_effect(request, Effect::Leads))
    }

    fn parameter(&mut self, node: Node<'_>, mut value: Value) {
        let field = |name: &str| node.child_by_field_name(name);
        // What a framework injects is not the request's.
        if field("value").is_some_and(|default| self.text(default).starts_with("Depends"))
            || self.text(node).contains("State<")
        {
            value = unknown(Origin::Unknown, node);
        }
        if let Some(decorator) = field("decorator") {
            let name = self.decorator(decorator);
            value = self.sourced(Value { name, ..value }, "");
        }
        if let Some(kind) = field("type").map(|kind| self.type_of(kind)) {
            let is_enforced =
                self.language == Language::Python || !value.is_tainted() || self.language == Language::Rust;
            if kind.is_tainted() || kind.holes.is_empty() && is_enforced {
                value = kind;
            } else {
                value.name = kind.name;
            }
        }
        let mut names: Vec<_> = node.children_by_field_name("name", &mut node.walk()).collect();
        if names.is_empty() {
            let first = (node.kind() == "typed_parameter").then(|| node.named_child(0)).flatten();
            names.push(field("pattern").or(first).unwrap_or(node));
        }
        for (position, name) in names.into_iter().enumerate() {
            // Go's `a, b string` are two data.
            let value = if position == 0 {
                value.clone()
            } else {
                Value { name: value.name.clone(), ..value.part(Some(self.text(name))) }
            };
            self.bind(name, value, true);
        }
    }

    /// Any value of a type. It is named as a call of the type, or with `<>` if the type is generic.
    pub(super) fn type_of(&mut self, node: Node<'_>) -> Value {
        let mut node = node;
        while let "type" | "type_annotation" | "pointer_type" | "reference_type" | "slice_type" = node.kind() {
            let Some(inner) = children(node).pop() else { break };
            node = inner;
        }
        let name = self.eval(node).name;
        let arguments = node.child_by_field_name("type_arguments");
        if self.catalog.has_effect(&name, Effect::Cleans) || arguments.is_some_and(|types| self.are_harmless(types)) {
            return Value::harmless();
        }
        let name = extended(&name, &[if arguments.is_some() && self.language == Language::Rust { "<>" } else { "()" }]);
        let origin = self.catalog.sources.get(&name, "").into_iter().max();
        Value { name, ..unknown(origin.unwrap_or(Origin::Unknown), node) }
    }

    /// Whether a list of type arguments holds only numbers and the like.
    pub(super) fn are_harmless(&self, types: Node<'_>) -> bool {
        let mut words = self.text(types).split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        words.all(|word| self.catalog.has_effect(word, Effect::Cleans))
    }

    pub(super) fn returns(&mut self, node: Node<'_>, value: Value) {
        if let Some(route) = &self.function.route {
            // Flask takes a body, or a body and a status.
            self.check_setting(node, &extended(route, &[".return"]), "", value.field("0").unwrap_or(&value));
        }
        self.function.returned = std::mem::take(&mut self.function.returned).or(value);
    }
}
