//! Variables, and what has been proven, along one path through the code. Each branch writes to a layer of its own,
//! so that joining branches costs only as much as they changed.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::summary::Checked;
use super::value::{Origin, Proof, Slot, Value, datum};

#[derive(Default)]
pub struct Layer<'s> {
    variables: BTreeMap<&'s str, Value>,
    /// The variables that end with this layer.
    declared: FxHashSet<&'s str>,
    /// The CWEs that each datum is safe from. `None` is all of them.
    proven: FxHashMap<u64, BTreeSet<Option<u32>>>,
    exited: bool,
    is_function: bool,
}

impl<'s> Layer<'s> {
    pub fn has_exited(&self) -> bool {
        self.exited
    }

    /// The variables from outside this layer that were given a value in it.
    pub fn written(&self) -> impl Iterator<Item = (&'s str, &Value)> {
        self.variables.iter().filter(|(name, _)| !self.declared.contains(*name)).map(|(name, value)| (*name, value))
    }
}

pub struct Scopes<'s> {
    top: Layer<'s>,
    below: Vec<Layer<'s>>,
    /// What was written on paths that went on to the next round of their loop.
    carried: Vec<(&'s str, Value)>,
    /// The parameter that each proven datum is, if it is one.
    slots: FxHashMap<u64, Slot>,
}

impl<'s> Scopes<'s> {
    pub fn new() -> Self {
        Self { top: Layer::default(), below: Vec::new(), carried: Vec::new(), slots: FxHashMap::default() }
    }

    fn layers(&self) -> impl Iterator<Item = &Layer<'s>> {
        std::iter::once(&self.top).chain(self.below.iter().rev())
    }

    pub fn get(&self, name: &str) -> Option<Value> {
        let mut is_captured = false;
        for layer in self.layers() {
            match layer.variables.get(name) {
                Some(value) if is_captured && value.is_blank() => {
                    return Some(Value { name: value.name.clone(), ..Value::from(Origin::Unknown, datum(name)) });
                }
                Some(value) => return Some(self.with_proofs(value.clone())),
                None => is_captured |= layer.is_function,
            }
        }
        None
    }

    /// `value` without the dangers that have been ruled out on this path.
    pub fn with_proofs(&self, mut value: Value) -> Value {
        for layer in self.layers().filter(|layer| !layer.proven.is_empty()) {
            value.holes.retain_mut(|hole| {
                if hole.derived && layer.proven.contains_key(&hole.piece(&value.name)) {
                    return false;
                }
                let Some(cwes) = layer.proven.get(&hole.datum) else { return true };
                hole.safe_from.extend(cwes.iter().flatten());
                hole.safe_from.sort_unstable();
                hole.safe_from.dedup();
                !cwes.contains(&None)
            });
        }
        value
    }

    pub fn set(&mut self, name: &'s str, value: Value) {
        self.top.variables.insert(name, value);
    }

    pub fn declare(&mut self, name: &'s str, value: Value) {
        self.top.declared.insert(name);
        self.set(name, value);
    }

    /// Goes on knowing that the value which carries `proofs` is as true as `truth`.
    pub fn assume(&mut self, proofs: &[Proof], truth: bool) {
        for proof in proofs.iter().filter(|proof| proof.when == truth) {
            self.top.proven.entry(proof.datum).or_default().insert(proof.cwe);
            self.slots.extend(proof.slot.map(|slot| (proof.datum, slot)));
        }
    }

    /// What has been proven of parameters on this path through the function.
    pub fn checked(&self) -> Vec<Checked> {
        let count = self.layers().position(|layer| layer.is_function).map_or(0, |position| position + 1);
        let proven = self.layers().take(count).flat_map(|layer| &layer.proven);
        let slots = proven.filter_map(|(datum, cwes)| Some((*self.slots.get(datum)?, cwes)));
        Vec::from_iter(BTreeSet::from_iter(slots.flat_map(|(slot, cwes)| cwes.iter().map(move |cwe| (slot, *cwe)))))
    }

    pub fn has_exited(&self) -> bool {
        self.top.exited
    }

    pub fn exit(&mut self) {
        self.top.exited = true;
    }

    pub fn next_round(&mut self) {
        let written = std::mem::take(&mut self.top.variables).into_iter();
        self.carried.extend(written.filter(|(name, _)| !self.top.declared.contains(name)));
        self.exit();
    }

    /// Marks the start of a loop, for [`Self::end_loop`].
    pub fn start_loop(&self) -> usize {
        self.carried.len()
    }

    pub fn end_loop(&mut self, start: usize) {
        for (name, value) in self.carried.split_off(start) {
            self.set(name, self.get(name).unwrap_or_default().or(value));
        }
    }

    pub fn enter(&mut self, is_function: bool) {
        self.push(Layer { is_function, ..Layer::default() });
    }

    fn push(&mut self, layer: Layer<'s>) {
        self.below.push(std::mem::replace(&mut self.top, layer));
    }

    pub fn leave(&mut self) -> Layer<'s> {
        std::mem::replace(&mut self.top, self.below.pop().unwrap_or_default())
    }

    /// Takes in what a closure may have written to the variables around it.
    pub fn absorb(&mut self, closure: Layer<'s>) {
        for (name, value) in closure.variables.into_iter().filter(|(name, _)| !closure.declared.contains(name)) {
            if let Some(old) = self.get(name) {
                self.set(name, old.or(value));
            }
        }
    }

    /// Goes on after branches, of which exactly one was taken.
    pub fn join(&mut self, mut branches: Vec<Layer<'s>>) {
        branches.retain(|branch| !branch.exited);
        let Some(first) = branches.first() else { return self.exit() };
        let mut proven = first.proven.clone();
        let mut written: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
        for branch in &branches {
            proven.retain(|datum, cwes| {
                cwes.retain(|cwe| branch.proven.get(datum).is_some_and(|theirs| theirs.contains(cwe)));
                !cwes.is_empty()
            });
            written.extend(
                branch.variables.keys().filter(|name| !branch.declared.contains(*name)).map(|&name| (name, Vec::new())),
            );
        }
        // A branch that left a variable alone may still have proven it safe. Of many, the first and last are asked.
        let count = branches.len();
        for (index, branch) in branches.into_iter().enumerate() {
            let asked: Vec<_> = if index == 0 || index + 1 == count {
                written.keys().copied().collect()
            } else {
                branch.variables.keys().copied().collect()
            };
            self.push(branch);
            for name in asked {
                if let Some(values) = written.get_mut(name).filter(|_| !self.top.declared.contains(name)) {
                    values.extend(self.get(name));
                }
            }
            self.leave();
        }
        for (name, values) in written {
            self.set(name, values.into_iter().reduce(Value::or).unwrap_or_default());
        }
        for (datum, cwes) in proven {
            self.top.proven.entry(datum).or_default().extend(cwes);
        }
    }
}
