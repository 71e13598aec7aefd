//! Calls: what they give back, what they change, and what they prove.

use tree_sitter::Node;

use super::expressions::{contains, filled, placeholder};
use super::form::{Form, children, form};
use super::imports::module;
use super::value::{HOLE, ITEM, Value, extended};
use super::{CROSS_SITE_SCRIPTING, PATH_TRAVERSAL, Walk};
use crate::lang::Language;
use crate::scan::catalog::Role;
use crate::scan::rules::Effect;

pub(super) struct Call<'s, 't> {
    pub node: Node<'t>,
    /// Where its text ends, callbacks aside.
    pub end: usize,
    pub callee: Value,
    pub spelt: &'s str,
    /// The object of a method. A module is not one.
    pub receiver: Option<Value>,
    pub arguments: Vec<(Option<&'s str>, Value)>,
    /// How the first operand is spelt, for calls that change it.
    target: &'s str,
}

impl Call<'_, '_> {
    pub fn operands(&self) -> impl Iterator<Item = &Value> {
        self.receiver.iter().chain(self.arguments.iter().map(|(_, value)| value))
    }
}

fn as_receiver(object: Value) -> Option<Value> {
    (!object.imported || object.holes.is_empty()).then_some(object)
}

impl<'s> Walk<'s, '_> {
    pub(super) fn call_at(&mut self, node: Node<'_>, callee: Node<'_>, arguments: Option<Node<'_>>) -> Value {
        if callee.child_by_field_name("type_arguments").is_some_and(|types| self.are_harmless(types))
            && self.spelling(callee).contains(".parse::")
        {
            return Value::cleaned([&self.eval(callee)]);
        }
        let callee = if callee.kind() == "generic_function" { callee.named_child(0).unwrap_or(callee) } else { callee };
        let spelt = self.spelling(callee);
        let (receiver, mut target, callee) = match form(callee, self.language) {
            Form::Member { object, property } => {
                let (receiver, mut member) = self.member_at(callee, object, property);
                if member.name.is_empty() {
                    member.name = extended(&receiver.name, &[".", self.text(property)]);
                }
                (as_receiver(receiver), self.spelling(object), member)
            }
            _ if callee.kind() == "import" => (None, "", module("require")),
            _ => (None, "", self.eval(callee)),
        };
        let nodes = match arguments {
            // A tag gets the values apart from the text, as a prepared statement does.
            Some(template) if template.kind() == "template_string" => {
                let text = self.eval(template);
                return if spelt == "String.raw" { text } else { Value::harmless() };
            }
            Some(only) if only.kind() == "generator_expression" => vec![only],
            _ => arguments.map(children).unwrap_or_default(),
        };
        if receiver.is_none() {
            target = nodes.first().map_or("", |&first| self.spelling(first));
        }
        let mut call = Call { node, end: node.end_byte(), callee, spelt, receiver, arguments: Vec::new(), target };
        for &argument in &nodes {
            if matches!(form(argument, self.language), Form::Function) {
                call.end = call.end.min(argument.start_byte());
                let source = if call.callee.is_tainted() { Some(&call.callee) } else { call.receiver.as_ref() };
                let mut given =
                    source.map_or_else(|| Value::derived([], argument.start_byte()), |source| source.part(None));
                // A route's callback takes the request, whatever it calls it.
                if self
                    .catalog
                    .calls
                    .get(&call.callee.name, spelt)
                    .iter()
                    .any(|role| matches!(role, Role::Effect(Effect::Routes)))
                {
                    given = Value::named("_.req".into(), false);
                }
                let returned = self.descend(|walk| walk.function(argument, Some(&given)));
                let is_used = self.catalog.has_effect(&call.callee.name, Effect::Maps);
                call.arguments.push((None, if is_used { returned } else { Value::harmless() }));
            } else {
                call.arguments.push(self.entry(argument));
            }
        }
        let result = self.apply(&call);
        for &argument in &nodes {
            let lent = if self.language == Language::Go { "&" } else { "&mut " };
            if let Some(variable) = self
                .spelling(argument)
                .strip_prefix(lent)
                .filter(|_| result.is_tainted() || self.language == Language::Go)
            {
                // The call fills what it is lent.
                let old = self.scopes.get(variable).unwrap_or_default();
                self.scopes.set(
                    variable,
                    if old.is_blank() { Value { name: old.name, ..result.clone() } } else { old.or(result.clone()) },
                );
            }
        }
        result
    }

    /// Rust leaves a macro's arguments as tokens. Each is read as a chain of names, members and calls.
    pub(super) fn macro_call(&mut self, node: Node<'_>, name: Node<'_>, tokens: Node<'_>) -> Value {
        let callee = self.variable(self.text(name).rsplit("::").next().unwrap_or_default());
        let callee = Value { name: extended(&callee.name, &["!"]), ..callee };
        self.token_call(node, callee, None, tokens)
    }

    fn token_call(&mut self, node: Node<'_>, callee: Value, receiver: Option<Value>, tree: Node<'_>) -> Value {
        let tokens: Vec<_> = tree.children(&mut tree.walk()).filter(|token| !token.is_extra()).collect();
        let inside = tokens.get(1..tokens.len().saturating_sub(1)).unwrap_or_default();
        let mut arguments = Vec::new();
        for group in inside.split(|token| [",", ";"].contains(&token.kind())).filter(|group| !group.is_empty()) {
            arguments.push(match group {
                [key, equals, rest @ ..] if equals.kind() == "=" => {
                    (Some(self.text(*key)), self.descend(|walk| walk.token_chain(rest)))
                }
                _ => (None, self.descend(|walk| walk.token_chain(group))),
            });
        }
        // A format string names the variables that it captures.
        let template = arguments.iter().take(2).find(|(_, value)| value.holes.is_empty() && value.text.contains('{'));
        let template = template.map(|(_, value)| value.text.clone()).unwrap_or_default();
        let mut rest = template.as_str();
        while let Some((_, key, _, after)) = placeholder(rest) {
            let spelt = self.text(tree).find(key).map(|at| &self.text(tree)[at..at + key.len()]);
            if key.starts_with(char::is_alphabetic) && arguments.iter().all(|(name, _)| *name != Some(key)) {
                arguments.push((spelt, self.variable(key)));
            }
            rest = after;
        }
        let target = inside.iter().find(|token| token.kind() == "identifier").map_or("", |&first| self.text(first));
        self.apply(&Call { node, end: tree.end_byte(), callee, spelt: "", receiver, arguments, target })
    }

    fn token_chain(&mut self, tokens: &[Node<'_>]) -> Value {
        let (mut value, mut object, mut previous) = (Value::default(), None, "");
        let (mut start, mut is_negated) = (None, false);
        for &token in tokens {
            let is_member = [".", "::"].contains(&previous);
            match token.kind() {
                "token_tree" => {
                    let suffix = if previous == "!" { "!" } else { "" };
                    let callee = Value { name: extended(&value.name, &[suffix]), ..value };
                    value = self.token_call(start.unwrap_or(token), callee, object.take().and_then(as_receiver), token);
                }
                "!" if start.is_none() => is_negated = true,
                _ if !token.is_named() || token.kind() == "mutable_specifier" => {}
                _ if is_member => {
                    let member = self.member(&value, self.text(token), "");
                    object = Some(std::mem::replace(&mut value, member));
                }
                _ if start.is_some() => value = value.or(self.eval(token)),
                _ => (value, start) = (self.eval(token), Some(token)),
            }
            previous = token.kind();
        }
        if is_negated { value.negated() } else { value }
    }

    fn apply(&mut self, call: &Call<'s, '_>) -> Value {
        let roles = self.catalog.calls.get(&call.callee.name, call.spelt);
        let effects =
            roles.iter().filter_map(|role| if let Role::Effect(effect) = role { Some(*effect) } else { None });
        // A source is not looked up in, whatever its method is called.
        let is_source = call.callee.is_tainted() && !call.receiver.as_ref().is_some_and(Value::is_tainted);
        let mut result = match effects.min() {
            _ if is_source => call.callee.part(call.arguments.first().map(|(_, key)| key.text.as_str())),
            Some(effect) => self.effect(effect, call),
            None => Value::derived(call.operands(), call.node.start_byte()),
        };
        // A cleaner may be handed over to be applied, as in `map(quote, words)` or `get("page", type=int)`.
        let functions = call.arguments.iter().filter(|(_, value)| value.imported && value.text == HOLE);
        for role in functions.flat_map(|(_, function)| self.catalog.calls.get(&function.name, "")) {
            match role {
                Role::Effect(Effect::Cleans) => result = Value::cleaned([&result]),
                Role::Cleans(cwe) => result = result.safe_from(cwe),
                _ => {}
            }
        }
        if result.name.is_empty() {
            result.name = extended(&call.callee.name, &["()"]);
        }
        for role in roles {
            match role {
                Role::Cleans(cwe) => result = result.safe_from(cwe),
                Role::Checks(cwe) => {
                    // Starting with `..` is the one prefix that counts against a path.
                    let when = !call.operands().any(|operand| operand.text.starts_with(".."));
                    result
                        .proofs
                        .extend(call.operands().take(1).flat_map(|subject| subject.proofs_of(when, Some(cwe))));
                }
                // What has been reported once is not reported again further on.
                Role::Sink(rule, sink) if self.check_call(call, &result, rule, sink) => {
                    result = result.safe_from(rule.cwe)
                }
                Role::Sink(..) | Role::Effect(_) => {}
            }
        }
        self.scopes.with_proofs(result)
    }

    fn effect(&mut self, effect: Effect, call: &Call<'s, '_>) -> Value {
        let first = call.operands().next().cloned().unwrap_or_default();
        let others = || call.operands().skip(1);
        let unknown = || Value::derived(call.operands(), call.node.start_byte());
        let formatted = |skipped: usize| {
            let keys = call.receiver.iter().map(|_| None).chain(call.arguments.iter().map(|(key, _)| *key));
            let operands: Vec<_> = keys.zip(call.operands()).skip(skipped).collect();
            operands.split_first().map(|((_, template), rest)| filled(template, rest, None)).unwrap_or_default()
        };
        let vouched = || Value::boolean(call.operands().flat_map(|operand| operand.proofs_of(true, None)));
        match effect {
            Effect::Cleans => Value::cleaned(call.operands()),
            Effect::Imports if first.holes.is_empty() => module(&first.text),
            Effect::Imports | Effect::Routes | Effect::Leads => unknown(),
            // With nothing to keep, this is a constructor in Rust, and elsewhere a method of something imported.
            Effect::Keeps
                if call.operands().next().is_none() && self.language != Language::Rust && call.spelt.contains('.') =>
            {
                unknown()
            }
            Effect::Normalises if first.text == "/\0" => first.safe_from(PATH_TRAVERSAL),
            Effect::Keeps | Effect::Normalises => first,
            Effect::Lists => Value::collection(call.operands().map(|item| (None, item.clone())).collect()),
            Effect::Formats => formatted(0),
            Effect::Writes => {
                let written = formatted(1);
                // A stream keeps nothing of what it is sent.
                if first.text != HOLE {
                    self.change(call.target, first.clone().then(&written), &first);
                }
                written
            }
            Effect::Appends => self.change(call.target, others().fold(first.clone(), Value::then), &first),
            Effect::Pushes => {
                let list = others().fold(first.clone(), |list, item| list.then_text(ITEM).then(item));
                self.change(call.target, list, &first)
            }
            Effect::Joins => call.operands().fold(Value::default(), Value::then),
            Effect::Replaces => {
                let mut result = call.operands().fold(Value::default(), Value::then);
                let patterns =
                    || call.operands().filter(|operand| operand.holes.is_empty()).map(|operand| &operand.text);
                if patterns().any(|pattern| {
                    ["[^", r"\W", r"\D"].iter().any(|all_but| pattern.trim_start_matches('/').starts_with(all_but))
                }) {
                    result = Value::harmless();
                } else if patterns().any(|text| text.contains("&lt;") || text.contains("[&<")) {
                    result = result.safe_from(CROSS_SITE_SCRIPTING);
                }
                result
            }
            Effect::Maps => match call.arguments.last().map(|(_, value)| value) {
                Some(returned) if !returned.imported => returned.clone(),
                _ => unknown(),
            },
            Effect::LooksUp if call.receiver.is_none() => Value::derived([], call.node.start_byte()),
            Effect::LooksUp => {
                let found = self.look_up(&first, others().next().unwrap_or(&Value::default()));
                let default = others().nth(1).filter(|_| first.holes.is_empty()).cloned();
                default.into_iter().fold(Value { name: String::new(), ..found }, Value::or)
            }
            Effect::Contains => others().next().map_or_else(Value::harmless, |item| contains(&first, item)),
            Effect::Checks => Value { proofs: vouched().proofs, ..unknown() },
            Effect::Validates => {
                self.scopes.assume(&vouched().proofs, true);
                Value::harmless()
            }
            Effect::Asserts => {
                self.scopes.assume(&first.proofs, true);
                Value::harmless()
            }
            Effect::Exits => {
                self.scopes.exit();
                Value::default()
            }
        }
    }

    /// Gives the variable spelt `target`, if there is one, a new value under its old name.
    fn change(&mut self, target: &'s str, value: Value, old: &Value) -> Value {
        let (target, value) = (target.trim_start_matches('&'), Value { name: old.name.clone(), ..value });
        if self.scopes.get(target).is_some() {
            self.scopes.set(target, value.clone());
        }
        value
    }
}
