//! Gives values to variables: assignments, and the patterns that take a value apart.

use super::Walk;
use super::form::{Form, form};
use super::syntax::Node;
use super::value::{ITEM, Origin, Value, extended};
use crate::lang::Language;
use crate::scan::names::last_segment;

/// The objects that Express hands from one handler of a request to the next.
pub(super) const CARRIERS: [&str; 2] = ["req", "locals"];

impl<'s> Walk<'s, '_> {
    pub(super) fn assign(
        &mut self,
        node: Node<'_>,
        target: Node<'_>,
        value: Option<Node<'_>>,
        declares: bool,
    ) -> Value {
        let spelt = self.spelling(target);
        let outer = std::mem::replace(&mut self.target, spelt);
        let is_function = value.is_some_and(|value| matches!(form(value, self.language), Form::Function));
        let mut value = value.map(|value| self.named_value(self.named_by(target), value)).unwrap_or_default();
        self.target = outer;
        if self.is_in_class_body() && !is_function {
            self.define_if_restricted(node, self.text(target));
        }
        if let Some(kind) = node.field("type").map(|kind| self.type_of(kind)) {
            if self.is_in_class_body()
                && !self.text(node).contains("readonly ")
                && !self.text(target).starts_with(char::is_uppercase)
            {
                self.define_typed(self.text(target), kind.clone());
            }
            // Python and TypeScript do not enforce what a variable is said to hold.
            if kind.holes.is_empty() && matches!(self.language, Language::Rust | Language::Go) {
                value = Value::harmless();
            } else if !value.imported && (value.name.is_empty() || !value.is_tainted()) {
                value.name = kind.name;
            }
        }
        if !is_function {
            self.define_assigned(target, &value);
        }
        // A JavaScript field is no variable.
        if node.kind().ends_with("field_definition") {
            return value;
        }
        // Rust's `let … else`.
        if let Some(otherwise) = node.field("alternative") {
            self.branch(&[], true, |walk| walk.eval(otherwise));
        }
        self.bind(target, value.clone(), declares || node.kind() == "variable_declarator" && !self.is_hoisted(node));
        value
    }

    /// The value of `node`, which is about to be given a name. A function is defined by that name, and so are the
    /// functions in an object.
    pub(super) fn named_value(&mut self, named: Option<(&'s str, &'s str)>, node: Node<'_>) -> Value {
        let outer = self.owner;
        match named {
            Some(_) if matches!(form(node, self.language), Form::Function) => self.assigned = named,
            Some((_, name)) if node.kind() == "object" => self.owner = if name == "default" { "" } else { name },
            _ => {}
        }
        let value = self.eval(node);
        self.owner = outer;
        value
    }

    /// Java's variables, fields and resources.
    pub(super) fn declare(&mut self, node: Node<'_>, kind: Node<'_>) -> Value {
        let mut declarators: Vec<_> = node.fields("declarator").collect();
        declarators.extend(declarators.is_empty().then_some(node));
        let is_final = node.kind() == "constant_declaration"
            || self.source[node.start_byte()..kind.start_byte()].contains("final ");
        for declarator in declarators {
            let Some(name) = declarator.field("name").map(|name| self.text(name)) else { continue };
            let outer = std::mem::replace(&mut self.target, name);
            let given = declarator.field("value").map(|value| self.eval(value));
            self.target = outer;
            let is_fixed = is_final && given.is_some();
            let value = self.of_declared_type(kind, given.unwrap_or_default());
            if self.is_in_class_body() {
                if !is_fixed {
                    let any = self.type_of(kind);
                    self.define_typed(name, any);
                    self.define_if_restricted(node, name);
                }
                self.define(self.owner, name, &value);
            }
            if !self.is_in_class_body() || is_fixed && name.starts_with(char::is_uppercase) {
                self.scopes.declare(name, value);
            }
        }
        Value::default()
    }

    /// `value`, in a Java variable of a type.
    pub(super) fn of_declared_type(&mut self, kind: Node<'_>, value: Value) -> Value {
        if self.text(kind) == "var" {
            return value;
        }
        match self.type_of(kind) {
            // A flag keeps its text and what it proves.
            kind if kind.holes.is_empty() && value.holes.is_empty() && !value.is_blank() => {
                Value { name: kind.name, imported: false, ..value }
            }
            kind if kind.holes.is_empty() => Value { proofs: value.proofs, ..kind },
            kind => Value { name: kind.name, imported: false, ..value },
        }
    }

    /// Whether a JavaScript declaration is a `var`, which outlives its block.
    fn is_hoisted(&self, declarator: Node<'_>) -> bool {
        let before = self.source[..declarator.start_byte()].trim_end();
        !before.ends_with("let") && !before.ends_with("const")
    }

    pub(super) fn append(&mut self, node: Node<'_>, target: Node<'_>, value: Node<'_>) -> Value {
        let (old, added) = (self.eval(target), self.eval(value));
        let new = if old.fields.is_some() { old.then_text(ITEM) } else { old.clone() }.then(&added);
        let target = if target.kind() == "expression_list" { target.first().unwrap_or(target) } else { target };
        match form(target, self.language) {
            Form::Name => self.scopes.set(self.text(target), new),
            _ => self.store(node, target, &added, new),
        }
        Value::default()
    }

    pub(super) fn bind(&mut self, target: Node<'_>, value: Value, declares: bool) {
        self.descend(|walk| walk.bind_pattern(target, value, declares));
    }

    fn bind_pattern(&mut self, target: Node<'_>, mut value: Value, declares: bool) {
        let field = |name: &str| target.field(name);
        match target.kind() {
            "identifier" | "shorthand_property_identifier_pattern" | "shorthand_field_identifier" => {
                let name = self.text(target);
                if value.name.is_empty() {
                    value.name = extended("", &[".", name]);
                }
                if declares { self.scopes.declare(name, value) } else { self.scopes.set(name, value) }
            }
            "object_pattern" | "struct_pattern" => {
                for entry in target.children().filter(|&entry| Some(entry) != field("type")) {
                    let key = ["key", "left", "name"].iter().find_map(|name| entry.field(name));
                    let pattern = ["value", "pattern"].iter().find_map(|name| entry.field(name));
                    let member = self.member(&value, self.text(key.unwrap_or(entry)), "");
                    self.bind(pattern.or(key).unwrap_or(entry), member, declares);
                }
            }
            "assignment_pattern" | "match_pattern" => {
                if let Some(pattern) = target.first() {
                    self.bind(pattern, value, declares);
                }
            }
            "scoped_identifier" => {}
            _ if matches!(form(target, self.language), Form::Member { .. } | Form::Index { .. }) => {
                self.store(target, target, &value.clone(), value);
            }
            _ => {
                let parts: Vec<_> = target.children().filter(|&part| Some(part) != field("type")).collect();
                let is_pair = (parts.len() > 1 || target.kind() == "array_pattern")
                    && value.holes.iter().all(|hole| !hole.derived);
                for (position, part) in parts.iter().enumerate() {
                    let item = match value.field(&position.to_string()) {
                        Some(item) if parts.len() > 1 && !value.is_object() => item.clone(),
                        // Go's results after the first are errors and flags.
                        _ if self.language == Language::Go && position > 0 && self.text(*part) == "err" => {
                            Value::boolean(value.proofs.clone())
                        }
                        // A test of a key says nothing about its value. A piece of a URL still speaks for the URL.
                        _ if is_pair && (position > 0 || self.language != Language::Go) => {
                            value.clone().told_apart(position)
                        }
                        _ => value.clone(),
                    };
                    self.bind(*part, item, declares);
                }
            }
        }
    }

    /// Writes to a member or an item. `added` is what is new in `value`.
    fn store(&mut self, node: Node<'_>, target: Node<'_>, added: &Value, value: Value) {
        let (object, key) = match form(target, self.language) {
            Form::Member { object, property } => (object, Value::constant(self.text(property))),
            Form::Index { object, key } => (object, self.eval(key)),
            _ => return,
        };
        let container = self.eval(object);
        let is_item = self.text(target).ends_with(']');
        let spelt = self.spelling(target);
        self.check_setting(node, &extended(&container.name, &[".", &key.text]), spelt, added);
        // Middleware leaves request data on the request, for the handlers after it.
        let carrier = last_segment(&container.name);
        if CARRIERS.contains(&carrier) && added.holes.iter().any(|hole| hole.origin == Origin::Request && !hole.derived)
        {
            self.define(carrier, &key.text, added);
        }
        // An object that was built in sight grows. Anything else remembers the one member.
        if container.is_instance() && container.is_object() && !is_item {
            self.scopes.set(self.spelling(object), container.with_fields([(&*key.text, value)]));
        } else if container.fields.is_some() || container.is_blank() || is_item && !container.imported {
            let fields = container.fields.iter().flat_map(|fields| fields.iter());
            let entries = fields
                .map(|(key, value)| (Some(key.as_str()), value.clone()))
                .chain([(Some(&*key.text), value.clone())]);
            let mut grown = Value::collection(entries.collect());
            if container.fields.is_none() || key.text.contains('\0') {
                grown = container.clone().or(value.clone());
            }
            self.scopes.set(self.spelling(object), Value { name: container.name, ..grown });
        } else {
            self.scopes.set(spelt, value);
        }
    }
}
