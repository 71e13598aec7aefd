//! Calls of the project's own functions, and uses of its variables and fields, as their summaries describe them.

use super::Walk;
use super::bindings::CARRIERS;
use super::calls::Call;
use super::summary::{Arguments, Checked, Summary};
use super::value::{CLEANED, HOLE, Hole, Origin, Proof, Step, Value, datum, extended};
use crate::lang::Language;
use crate::scan::names::last_segment;
use crate::scan::program::{DefinitionId, Mention, Targets, is_common_method, is_scripting};

/// What a call may run.
#[derive(Default)]
pub struct Callees<'s, 'r> {
    pub summaries: Vec<(DefinitionId, &'s Summary<'r>)>,
    /// Whether it may well run none of them.
    pub is_doubtful: bool,
    /// A definition that has not been parsed yet.
    pub unread: Option<DefinitionId>,
}

impl<'s, 'r> Walk<'s, 'r> {
    pub(super) fn resolve(&mut self, name: &str, is_call: bool, is_imported: bool) -> Targets {
        let mention = Mention { file: self.file, owner: self.owner, name, is_call, is_imported };
        let targets = self.definitions.resolve(&mention);
        self.analysis.used.extend(&targets.ids);
        targets
    }

    pub(super) fn callees(&mut self, call: &Call<'_, '_>) -> Callees<'s, 'r> {
        let Value { name, imported, .. } = &call.callee;
        if self.catalog.calls.spells_out(name) {
            return Callees::default();
        }
        // Celery runs `task.delay(…)` as `task(…)`.
        let name = name.strip_suffix(".delay").filter(|_| self.language == Language::Python).unwrap_or(name);
        let Targets { mut ids, is_by_name_alone } = self.resolve(name, true, *imported);
        // An object that came with the request is the framework's own.
        let is_foreign = call.receiver.as_ref().is_some_and(Value::is_tainted);
        let is_common = is_common_method(last_segment(name));
        let is_doubtful = is_by_name_alone && (is_foreign || ids.len() > if is_common { 1 } else { 2 });
        if ids.is_empty() && *imported && !call.spelt.contains('.') {
            // A default export goes by whatever its importer calls it, and a wildcard import names no member.
            let exports = [call.spelt, "default"]
                .into_iter()
                .filter(|_| name.contains('/'))
                .map(|export| format!("{name}.{export}"));
            let others: Vec<_> =
                exports.chain(self.glob_imports.iter().map(|module| format!("{module}.{name}"))).collect();
            ids = others
                .iter()
                .map(|name| self.resolve(name, true, true).ids)
                .find(|ids| !ids.is_empty())
                .unwrap_or_default();
        }
        let holes = || call.operands().flat_map(|operand| &operand.holes);
        // The type of the object may be in a field that has not been read.
        let needed = ids.iter().copied().chain(call.callee.holes.iter().chain(holes()).filter_map(|hole| hole.unread));
        if holes().any(|hole| hole.origin == Origin::Request) {
            self.analysis.wanted.extend(needed);
        } else if call.arguments.iter().flat_map(|(_, value)| &value.holes).any(|hole| hole.slot.is_some()) {
            self.outermost().summary.leads.needs.extend(needed);
        }
        let (definitions, count) = (self.definitions, call.arguments.len());
        let mut summaries: Vec<_> = ids
            .iter()
            .flat_map(|&id| definitions.all[id].meaning.functions.iter().map(move |summary| (id, summary)))
            .collect();
        let is_variadic = |summary: &Summary<'_>| summary.parameters.iter().any(|name| name.starts_with('*'));
        if matches!(self.language, Language::Java | Language::Go | Language::Rust) {
            summaries.retain(|(_, summary)| summary.parameters.len() == count || is_variadic(summary));
        }
        Callees { summaries, is_doubtful, unread: ids.into_iter().find(|&id| !definitions.all[id].unread.is_empty()) }
    }

    /// Runs the callees as their summaries say. Sinks for the `reported` CWEs are left out, as the call itself is one.
    pub(super) fn run_callees(&mut self, call: &Call<'s, '_>, callees: &Callees<'s, 'r>, reported: &[u32]) -> Value {
        let results =
            callees.summaries.iter().map(|callee| self.run_callee(call, *callee, callees.is_doubtful, reported));
        let results: Vec<_> = results.flatten().collect();
        results.into_iter().reduce(Value::either).unwrap_or_else(|| {
            self.scopes.exit();
            Value::default()
        })
    }

    fn run_callee(
        &mut self,
        call: &Call<'s, '_>,
        (id, summary): (DefinitionId, &Summary<'r>),
        is_doubtful: bool,
        reported: &[u32],
    ) -> Option<Value> {
        let (callee, here) =
            (Step { file: self.definitions.all[id].file, offset: summary.start }, self.step(call.node.start_byte()));
        let enclosing: Vec<_> =
            self.functions().filter(|_| callee.file == self.file).filter_map(|function| function.start()).collect();
        let is_recursive = enclosing.contains(&summary.start);
        if !is_recursive && !summary.is_partial {
            let caller = self.outermost().start();
            self.analysis.calls.insert((caller, id, callee));
        }
        let mut receiver = call.receiver.clone().unwrap_or_default();
        // An object of unknown type from an unknown call is mostly a stored record, whose fields are not the request's.
        let is_untyped = (self.language == Language::Python || is_scripting(self.language))
            && !last_segment(&receiver.name).starts_with(char::is_uppercase);
        if is_untyped && receiver.fields.is_none() && receiver.holes.iter().all(|hole| hole.derived) {
            receiver.holes.iter_mut().for_each(|hole| hole.origin = Origin::Unknown);
        }
        let values = by_position(call, summary);
        let given = Arguments { function: summary.start, call: here, receiver, values, enclosing, is_doubtful };
        for reach in summary.reaches.iter().filter(|reach| !reported.contains(&reach.site.rule.cwe)) {
            if reach.value.holes.is_empty() {
                self.judge_purpose(&reach.site, call.node.byte_range());
                continue;
            }
            let mut value = given.fill(&reach.value);
            // The object that an object holds is not followed further up, or every method would inherit every sink.
            if reach.value.holes.iter().all(|hole| hole.slot.is_some_and(|slot| slot.position.is_none()))
                && !self.is_own_object(&given.receiver)
            {
                value.holes = value
                    .holes
                    .into_iter()
                    .map(|hole| if is_own_field(&hole) { hole.detached() } else { hole })
                    .collect();
            }
            self.judge(&reach.site, &value);
            if !is_recursive {
                self.forward(&reach.site, &value);
            }
        }
        self.function.summary.is_opaque |= summary.is_opaque && has_parameter(call);
        let template = summary.result.as_ref()?;
        let proofs = |checked: Vec<Checked>, when| -> Vec<Proof> {
            checked.into_iter().flat_map(|(slot, cwe)| Vec::from_iter(given.get(slot).proofs_of(when, cwe))).collect()
        };
        self.scopes.assume(&proofs(summary.always_checked(), true), true);
        let mut result = match self.changed_object(call, summary, &given) {
            Some(object) if summary.is_constructor => Value { name: extended(&call.callee.name, &["()"]), ..object },
            Some(object) if self.is_own_object(template) => object,
            _ if is_recursive => Value::derived(call.operands(), here.offset),
            _ => given.fill(template),
        };
        if template.is_instance() || template.imported {
            (result.name, result.imported) = (template.name.clone(), template.imported);
        }
        let returned = result.holes.iter_mut().filter(|hole| !hole.trail.steps().is_empty());
        returned.for_each(|hole| hole.trail = hole.trail.then(&[here]));
        let if_true = proofs(summary.checked_if_true.clone().unwrap_or_default(), true);
        let if_false = proofs(summary.checked_if_false.clone().unwrap_or_default(), false);
        Some(Value { proofs: Value::boolean([if_true, if_false].concat()).proofs, ..result })
    }

    /// The object of a call, with the fields that the callee sets. Its variable is changed too.
    fn changed_object(&mut self, call: &Call<'s, '_>, summary: &Summary<'r>, given: &Arguments) -> Option<Value> {
        let stores = summary.stores.iter().map(|(field, value)| (field.as_str(), given.fill(value)));
        if summary.is_constructor {
            return Some(Value::from(Origin::Unknown, datum(given.call)).with_fields(stores));
        }
        let object = &given.receiver;
        if summary.stores.is_empty() || self.is_own_object(object) || object.is_tainted() && object.fields.is_none() {
            return None;
        }
        Some(self.change(call, object.clone().with_fields(stores), object))
    }

    /// Whether a value is the `self` or `this` of a method, as a whole.
    fn is_own_object(&self, value: &Value) -> bool {
        matches!(&value.holes[..], [Hole { slot: Some(slot), derived: false, .. }] if slot.position.is_none() && slot.field.is_none())
    }

    /// `value`, or what the project gives to the variable or field of its name.
    pub(super) fn with_definition(&mut self, mut value: Value) -> Value {
        let Some(&id) = self.resolve(&value.name, false, value.imported).ids.first() else { return value };
        let definition = &self.definitions.all[id];
        if definition.is_function && self.language != Language::Java {
            return value;
        }
        let Some(known) = &definition.meaning.value else {
            if !definition.unread.is_empty() {
                value.holes.iter_mut().for_each(|hole| hole.unread = Some(id));
                self.function.constants.extend(value.holes.is_empty().then_some(id));
            }
            return value;
        };
        let name = if known.is_instance() || known.imported { known.name.clone() } else { value.name.clone() };
        let is_constant = known.holes.is_empty() && !known.is_blank();
        let is_given = value.is_tainted()
            || !CARRIERS.contains(&definition.owner.as_str())
                && value.holes.iter().any(|hole| hole.slot.is_some() && !is_own_field(hole));
        if is_constant && (known.text == CLEANED || !is_given)
            || value.imported && !value.holes.is_empty() && !known.is_blank()
        {
            let mut known = Value { name, ..known.clone() };
            known.holes.iter_mut().for_each(|hole| hole.datum = datum((hole.datum, id)));
            return known;
        }
        // A field may be given anything by a caller, so it keeps its own holes. What some method stored there may have
        // gone to another object of the class.
        let is_doubtful = !CARRIERS.contains(&definition.owner.as_str()) && definition.owner != self.owner;
        for hole in known.holes.iter().filter(|hole| hole.origin == Origin::Request && !is_given) {
            value.add(Hole { is_doubtful: is_doubtful || hole.is_doubtful, ..hole.clone() });
        }
        match known.is_instance() {
            true if known.text.starts_with(HOLE) => Value { name, imported: false, text: known.text.clone(), ..value },
            true => Value { name, imported: false, ..value },
            false => Value { name, ..value },
        }
    }
}

fn is_own_field(hole: &Hole) -> bool {
    hole.slot.is_some_and(|slot| slot.position.is_none())
}

pub(super) fn has_parameter(call: &Call<'_, '_>) -> bool {
    call.operands().flat_map(|operand| &operand.holes).any(|hole| hole.slot.is_some() && !is_own_field(hole))
}

/// The value of each parameter. One that gets no argument has its default, or a part of what is spread into the call.
fn by_position(call: &Call<'_, '_>, summary: &Summary<'_>) -> Vec<Value> {
    let is_parameter = |key: &str| summary.parameters.iter().any(|name| name == key);
    let arguments = || call.arguments.iter().enumerate();
    let mut positional =
        arguments().filter(|(at, (key, _))| key.is_none() && Some(*at) != call.spread).map(|(_, (_, value))| value);
    let spread = call.spread.and_then(|at| call.arguments.get(at)).map(|(_, value)| value);
    let value = |name: &String| {
        let rest: Vec<_> = if name.starts_with("**") {
            call.arguments.iter().filter(|(key, _)| key.is_some_and(|key| !is_parameter(key))).cloned().collect()
        } else if name.starts_with('*') {
            positional.by_ref().map(|value| (None, value.clone())).collect()
        } else {
            let named = call.arguments.iter().find(|(key, _)| *key == Some(name)).map(|(_, value)| value);
            let given = named.or_else(|| positional.next()).cloned();
            return given.or_else(|| spread.map(|spread| spread.part(Some(name)))).unwrap_or_else(Value::harmless);
        };
        Value::collection(rest.into_iter().chain(spread.map(|spread| (None, spread.clone()))).collect())
    };
    summary.parameters.iter().map(value).collect()
}
