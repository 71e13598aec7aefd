//! What a function does with its parameters, in a form that each of its callers can fill in.

use std::collections::BTreeSet;

use super::sinks::SinkSite;
use super::value::{HOLE, Hole, Origin, Slot, Step, Trail, Value, datum};
use crate::scan::program::DefinitionId;

/// What one name in a file stands for.
#[derive(Default, PartialEq)]
pub struct Meaning<'r> {
    /// There are several if it is overloaded.
    pub functions: Vec<Summary<'r>>,
    /// Everything that a variable or a field is given.
    pub value: Option<Value>,
    pub bases: Vec<String>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Summary<'r> {
    /// The offset of the function, by which slots refer to it.
    pub start: usize,
    /// Their names, with `*` before one that takes all remaining arguments.
    pub parameters: Vec<String>,
    /// `None` if it never returns.
    pub result: Option<Value>,
    pub reaches: Vec<Reach<'r>>,
    /// Whether `reaches` was cut short.
    pub is_partial: bool,
    /// What it has checked whenever it returns something true, and something false. `None` if it never does.
    pub checked_if_true: Option<Vec<Checked>>,
    pub checked_if_false: Option<Vec<Checked>>,
    /// The fields of its object that it sets.
    pub stores: Vec<(String, Value)>,
    pub is_constructor: bool,
    /// Whether it hands a parameter to a call that nothing is known about, which may be a check.
    pub is_opaque: bool,
    pub leads: Leads,
}

/// What else is worth parsing for a function's sake. Leads always compare equal, since they change nothing for a caller.
#[derive(Clone, Default)]
pub struct Leads {
    /// The definitions that it takes to follow its parameters.
    pub needs: BTreeSet<DefinitionId>,
    /// Those that its result may come from.
    pub sources: BTreeSet<DefinitionId>,
    pub callers: Option<Callers>,
}

impl PartialEq for Leads {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// Why the callers of a function are worth reading.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Callers {
    DecideLowFinding,
    DecideFinding,
    GetRequestData,
}

/// A parameter that is safe from one CWE, or with `None` from all.
pub type Checked = (Slot, Option<u32>);

/// A value made from parameters that arrives at a sink, in the function or in one that it calls. A value without holes
/// stands for a sink whose danger depends on what the caller wants it for.
#[derive(Clone, PartialEq)]
pub struct Reach<'r> {
    pub site: SinkSite<'r>,
    pub value: Value,
}

impl Meaning<'_> {
    pub fn add(&mut self, other: &Self) {
        self.functions.extend(other.functions.iter().cloned());
        self.bases.extend(other.bases.iter().cloned());
        other.value.iter().for_each(|value| self.give(value.clone()));
    }

    /// The types that it is known to give, which decide what the methods of its results mean.
    pub fn types(&self) -> impl Iterator<Item = &str> {
        let values = self.functions.iter().flat_map(|summary| &summary.result).chain(&self.value);
        values.map(|value| value.name.as_str()).filter(|name| !name.is_empty())
    }

    /// Notes one more value that the variable or field is given.
    pub fn give(&mut self, value: Value) {
        // A field whose type is a number or the like stays harmless, whatever it is given.
        self.value = Some(match self.value.take() {
            Some(old) if old.is_cleaned() => old,
            Some(old) if !value.is_cleaned() => old.or(value),
            _ => value,
        });
    }
}

impl Summary<'_> {
    /// What it has checked whenever it returns.
    pub fn always_checked(&self) -> Vec<Checked> {
        match (&self.checked_if_true, &self.checked_if_false) {
            (Some(a), Some(b)) => a.iter().filter(|checked| b.contains(checked)).copied().collect(),
            (a, b) => a.as_ref().or(b.as_ref()).cloned().unwrap_or_default(),
        }
    }
}

/// The values that one call gives to the slots of a summary.
pub struct Arguments {
    pub function: usize,
    pub call: Step,
    pub receiver: Value,
    pub values: Vec<Value>,
    /// The functions around the call, whose own slots a closure may refer to.
    pub enclosing: Vec<usize>,
    /// Whether the call may well mean another function.
    pub is_doubtful: bool,
}

impl Arguments {
    pub fn get(&self, slot: Slot) -> Value {
        let whole = slot.position.map_or(Some(&self.receiver), |position| self.values.get(position));
        let (Some(whole), Some(key)) = (whole, slot.field) else { return whole.cloned().unwrap_or_default() };
        let fields = || whole.fields.iter().flat_map(|fields| fields.iter());
        if let Some((_, field)) = fields().rfind(|(name, _)| datum(name.as_str()) == key) {
            return field.clone();
        }
        if whole.is_object() && !whole.is_instance() {
            // An object that is written out lacks the field, unless another one is spread into it.
            let spread = fields().filter(|(name, _)| name.parse::<usize>().is_ok());
            return spread
                .map(|(_, other)| other.part_by_hash(Some(key)))
                .reduce(Value::or)
                .unwrap_or_else(Value::harmless);
        }
        if whole.is_object() || slot.position.is_none() && (whole.holes.is_empty() || whole.text.starts_with('{')) {
            return Value::from(Origin::Unknown, datum((self.call, key)));
        }
        whole.part_by_hash(Some(key))
    }

    /// `template` as it is for this call.
    pub fn fill(&self, template: &Value) -> Value {
        let mut texts = Vec::new();
        let mut holes = Vec::new();
        for hole in &template.holes {
            let Some(slot) = hole.slot.filter(|slot| slot.function == self.function) else {
                holes.push((hole, self.foreign(hole)));
                continue;
            };
            let mut given = self.get(slot);
            if hole.derived {
                given = Value::derived([&given], self.call.offset);
            } else {
                texts.push((hole.before.as_str(), given.text.clone()));
            }
            let passed = |mut inner: Hole| {
                inner.safe_from.extend(&hole.safe_from);
                inner.safe_from.sort_unstable();
                inner.safe_from.dedup();
                // A program's own arguments and settings are ranked highly only in the function that reads them.
                let origin = if inner.origin == Origin::Input { Origin::Parameter } else { inner.origin };
                let trail = inner.trail.then(&[self.call]).then(hole.trail.steps());
                let is_doubtful = inner.is_doubtful || hole.is_doubtful || self.is_doubtful;
                Hole { origin, trail, is_doubtful, unread: hole.unread.or(inner.unread), ..inner }
            };
            given.holes = given.holes.into_iter().map(passed).collect();
            if template.text == HOLE && template.holes.len() == 1 && !hole.derived {
                return given;
            }
            holes.extend(given.holes.into_iter().map(|inner| (hole, inner)));
        }
        // From the right, so that the text before each hole still says where it is.
        texts.sort_by_key(|(before, text)| std::cmp::Reverse((before.len(), text.len())));
        texts.dedup_by_key(|(before, _)| before.len());
        let filled = |text: &str| {
            texts.iter().fold(Value::constant(text), |whole, (before, given)| {
                match whole.text.strip_prefix(before).and_then(|rest| rest.strip_prefix(HOLE)) {
                    Some(after) => Value::constant(before).then_text(given).then_text(after),
                    None => whole,
                }
            })
        };
        let mut value = Value { name: template.name.clone(), imported: template.imported, ..filled(&template.text) };
        for (hole, inner) in holes {
            value.add(Hole { before: filled(&hole.before).then_text(&inner.before).text, ..inner });
        }
        let fields =
            template.fields.as_ref().map(|fields| fields.iter().map(|(key, field)| (key.clone(), self.fill(field))));
        Value { fields: fields.map(|fields| Vec::from_iter(fields).into()), ..value }
    }

    /// A hole that the callee did not get from this call.
    fn foreign(&self, hole: &Hole) -> Hole {
        let hole =
            Hole { before: Default::default(), is_doubtful: hole.is_doubtful || self.is_doubtful, ..hole.clone() };
        if hole.slot.is_some_and(|slot| self.enclosing.contains(&slot.function)) {
            return hole;
        }
        Hole { datum: datum((hole.datum, self.call)), ..hole.detached() }
    }
}

impl Hole {
    /// This as it is seen from outside its function.
    pub fn detached(self) -> Self {
        match self.origin {
            Origin::Request if self.slot.is_none() => self,
            _ => Self { origin: Origin::Unknown, slot: None, trail: Trail::default(), is_doubtful: false, ..self },
        }
    }
}
