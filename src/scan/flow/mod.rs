//! Follows values through one file, a function at a time, and notes where they reach a sink.
//!
//! The walk reads each node once, in the order in which it would run. This file holds the control flow.

mod bindings;
mod calls;
mod expressions;
mod form;
mod functions;
mod imports;
mod scopes;
mod sinks;
mod value;

use std::ops::Range;

use tree_sitter::Node;

use self::form::{Form, children, form, is_definition};
use self::scopes::{Layer, Scopes};
pub use self::sinks::Hit;
pub use self::value::Origin;
use self::value::{Proof, Value};
use super::catalog::Catalog;
use crate::lang::Language;

/// Syntax nested deeper than this is not followed.
pub const DEEPEST: usize = 1000;

/// A few forms read a node twice, and nesting those must not double the time at each level.
const STEPS_PER_NODE: usize = 20;

// The weaknesses whose guards are plain expressions, which no rule can name.
const PATH_TRAVERSAL: u32 = 22;
const CROSS_SITE_SCRIPTING: u32 = 79;
const REQUEST_FORGERY: u32 = 918;

pub struct Analysis<'r> {
    pub hits: Vec<Hit<'r>>,
    pub too_deep: bool,
}

pub fn analyse<'r>(catalog: &Catalog<'r>, language: Language, source: &str, root: Node<'_>) -> Analysis<'r> {
    let mut walk = Walk {
        catalog,
        language,
        source,
        scopes: Scopes::new(),
        function: Function::default(),
        decorators: Vec::new(),
        glob_imports: Vec::new(),
        depth: 0,
        steps_left: root.descendant_count() * STEPS_PER_NODE,
        analysis: Analysis { hits: Vec::new(), too_deep: false },
    };
    walk.eval(root);
    walk.analysis
}

struct Walk<'s, 'r> {
    catalog: &'s Catalog<'r>,
    language: Language,
    source: &'s str,
    scopes: Scopes<'s>,
    function: Function<'s>,
    /// The names of the decorators and attributes that wait for their function.
    decorators: Vec<String>,
    /// The modules whose every name was imported.
    glob_imports: Vec<String>,
    depth: usize,
    steps_left: usize,
    analysis: Analysis<'r>,
}

/// The function that the walk is in.
#[derive(Default)]
struct Function<'s> {
    name: &'s str,
    range: Option<Range<usize>>,
    /// The decorator that makes it a route.
    route: Option<String>,
    returned: Value,
}

impl<'s> Walk<'s, '_> {
    fn text(&self, node: Node<'_>) -> &'s str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    /// Runs one step further down the tree, unless that is too deep.
    fn descend<T: Default>(&mut self, step: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth >= DEEPEST || self.steps_left == 0 {
            self.analysis.too_deep = true;
            return T::default();
        }
        (self.depth, self.steps_left) = (self.depth + 1, self.steps_left - 1);
        let result = step(self);
        self.depth -= 1;
        result
    }

    fn eval(&mut self, node: Node<'_>) -> Value {
        self.descend(|walk| walk.eval_form(node))
    }

    fn eval_form(&mut self, node: Node<'_>) -> Value {
        match form(node, self.language) {
            Form::Inert => Value::default(),
            Form::Literal => Value::constant(self.text(node)),
            Form::Text => self.string(node),
            Form::Name => self.variable(self.text(node)),
            Form::Member { object, property } => self.member_at(node, object, property).1,
            Form::Index { object, key } => self.index(object, key),
            Form::Call { callee, arguments } => self.call_at(node, callee, arguments),
            Form::Macro { name, tokens } => self.macro_call(node, name, tokens),
            Form::Wrapper(inner) => self.eval(inner),
            Form::Not(inner) => self.eval(inner).negated(),
            Form::Number(inner) => Value::cleaned([&self.eval(inner)]),
            Form::Binary { left, operator, right } => self.binary(left, operator.kind(), right),
            Form::Collection(body) => self.collection(node, body),
            Form::Pair { .. } => self.entry(node).1,
            Form::Assign { target, value, declares } => self.assign(node, target, value, declares),
            Form::Append { target, value } => self.append(node, target, value),
            Form::If { condition, then, otherwise } => self.conditional(node, condition, then, otherwise),
            Form::Cases { subject, arms } => self.cases(subject, arms),
            Form::Each { target, source } => self.each(node, target, source),
            Form::Optional => self.optional(|walk| walk.sequence(node)),
            Form::Comprehension => self.comprehension(node),
            Form::Function => self.function(node, None),
            Form::Import => {
                self.import(node);
                Value::default()
            }
            Form::Assert(condition) => {
                let proofs = self.eval(condition).proofs;
                self.scopes.assume(&proofs, true);
                Value::default()
            }
            Form::Return => {
                let value = self.sequence(node);
                self.returns(node, value);
                self.scopes.exit();
                Value::default()
            }
            Form::Exit => {
                self.sequence(node);
                self.scopes.exit();
                Value::default()
            }
            Form::Continue => {
                self.scopes.next_round();
                Value::default()
            }
            Form::Sequence => self.sequence(node),
        }
    }

    /// Definitions go last, since they see whatever the statements around them have set.
    fn sequence(&mut self, node: Node<'_>) -> Value {
        let mut last = Value::default();
        let mut definitions = Vec::new();
        let mut decorators = Vec::new();
        for child in children(node) {
            if matches!(child.kind(), "decorator" | "attribute_item") {
                decorators.push(self.decorator(child));
            } else if is_definition(child) {
                self.declare_definition(child);
                definitions.push((child, std::mem::take(&mut decorators)));
            } else {
                decorators.clear();
                last = self.eval(child);
            }
        }
        for (definition, decorators) in definitions {
            self.decorators = decorators;
            self.scopes.enter(false);
            self.eval(definition);
            self.scopes.leave();
        }
        self.decorators.clear();
        last
    }

    fn branch(&mut self, proofs: &[Proof], truth: bool, run: impl FnOnce(&mut Self) -> Value) -> (Value, Layer<'s>) {
        self.scopes.enter(false);
        self.scopes.assume(proofs, truth);
        (run(self), self.scopes.leave())
    }

    fn optional(&mut self, run: impl FnOnce(&mut Self) -> Value) -> Value {
        let start = self.scopes.start_loop();
        let (value, layer) = self.branch(&[], true, run);
        self.scopes.join(vec![layer, Layer::default()]);
        self.scopes.end_loop(start);
        value
    }

    fn conditional(
        &mut self,
        node: Node<'_>,
        condition: Node<'_>,
        then: Node<'_>,
        otherwise: Option<Node<'_>>,
    ) -> Value {
        if let Some(initializer) = node.child_by_field_name("initializer") {
            self.eval(initializer);
        }
        let proofs = self.eval(condition).proofs;
        let (if_true, taken) = self.branch(&proofs, true, |walk| walk.eval(then));
        let (if_false, not_taken) =
            self.branch(&proofs, false, |walk| otherwise.map(|node| walk.eval(node)).unwrap_or_default());
        self.scopes.join(vec![taken, not_taken]);
        if_true.or(if_false)
    }

    fn cases(&mut self, subject: Option<Node<'_>>, arms: Node<'_>) -> Value {
        let value = subject.map(|subject| self.eval(subject)).unwrap_or_default();
        let equal: Vec<_> = value.proofs_of(true, None).collect();
        let (mut result, mut layers, mut is_exhaustive) =
            (Value::default(), Vec::new(), self.language == Language::Rust);
        for arm in children(arms).into_iter().filter(|&arm| Some(arm) != subject) {
            let pattern = children(arm).first().copied().filter(|_| !arm.kind().contains("default"));
            let spelt = pattern.map_or("_", |pattern| self.text(pattern));
            is_exhaustive |= spelt == "_";
            let is_literal = spelt.starts_with(|c: char| c.is_ascii_digit() || "\"'`".contains(c));
            let (outcome, layer) = self.branch(&equal, is_literal, |walk| {
                if let Some(pattern) = pattern.filter(|_| walk.language == Language::Rust) {
                    walk.bind(pattern, value.clone(), true);
                }
                walk.sequence(arm)
            });
            result = result.or(outcome);
            layers.push(layer);
        }
        layers.extend((!is_exhaustive).then(Layer::default));
        self.scopes.join(layers);
        result
    }

    fn each(&mut self, node: Node<'_>, target: Node<'_>, source: Node<'_>) -> Value {
        let items = self.eval(source);
        let mut item = items.part(None);
        // Where a pattern takes a position and an item, the position is a number.
        if items.name.ends_with("enumerate()") || self.language == Language::Go && self.is_position(target) {
            item = Value::collection(vec![(None, Value::harmless()), (None, item)]);
        }
        match children(target).as_slice() {
            [only] if self.language == Language::Go && self.is_position(target) => {
                self.bind(*only, Value::harmless(), true)
            }
            _ => self.bind(target, item, false),
        }
        // Python's loops may have an `else`.
        let parts = ["body", "alternative"].into_iter().filter_map(|field| node.child_by_field_name(field));
        parts.fold(Value::default(), |_, part| self.optional(|walk| walk.eval(part)))
    }

    /// Go's `range` gives a slice's positions and a map's keys alike. Only the name tells which.
    fn is_position(&self, target: Node<'_>) -> bool {
        ["i", "j", "n", "idx", "index"].contains(&self.text(target).split(',').next().unwrap_or_default())
    }

    fn comprehension(&mut self, node: Node<'_>) -> Value {
        let parts = children(node);
        let Some((body, clauses)) = parts.split_first() else { return Value::default() };
        let run = |walk: &mut Self| {
            for clause in clauses {
                let proofs = walk.eval(*clause).proofs;
                walk.scopes.assume(&proofs, true);
            }
            Value::default().then(&walk.eval(*body))
        };
        self.branch(&[], true, run).0
    }
}
