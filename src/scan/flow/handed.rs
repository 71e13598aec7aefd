//! Functions that are handed to a call by name, as in `pool.submit(convert, path)` and `urls.map(download)`.

use super::Walk;
use super::calls::Call;
use super::value::{Proof, Value};
use crate::scan::rules::Effect;

impl<'s> Walk<'s, '_> {
    /// Runs the function among a call's first arguments, with the arguments that follow it or are in `args`.
    pub(super) fn run_with_rest(&mut self, call: &Call<'s, '_>) -> Option<Value> {
        let named = |name: &str| call.arguments.iter().find(|(key, _)| *key == Some(name)).map(|(_, value)| value);
        if let Some(target) = named("target") {
            let listed = named("args").iter().flat_map(|list| list.fields.as_deref()).flatten().cloned().collect();
            return self.run_handed(call, target, positional(listed), None);
        }
        call.arguments.iter().enumerate().take(2).find_map(|(at, (_, function))| {
            let spread = call.spread.and_then(|spread| spread.checked_sub(at + 1));
            self.run_handed(call, function, call.arguments[at + 1..].to_vec(), spread)
        })
    }

    /// Runs a call's only argument on an item of its object.
    pub(super) fn run_with_item(&mut self, call: &Call<'s, '_>) -> Option<Value> {
        let ([(_, function)], Some(list), false) = (&call.arguments[..], &call.receiver, call.has_callback()) else {
            return None;
        };
        self.run_handed(call, function, vec![(None, list.part(None))], None)
    }

    /// A list without the items that fail a test.
    pub(super) fn filtered(&mut self, call: &Call<'s, '_>, list: Value) -> Value {
        let Some((_, test)) = call.arguments.last() else { return list };
        let test = self.run_with_item(call).unwrap_or_else(|| test.clone());
        // The proofs are about the filtered list alone, and say nothing of the parameter that it was made from.
        self.scopes.assume(&Vec::from_iter(test.proofs.iter().map(|proof| Proof { slot: None, ..*proof })), true);
        let is_table = !call.has_callback() && self.catalog.has_effect(&test.name, Effect::Contains);
        if is_table || !list.holes.is_empty() && self.scopes.with_proofs(list.part(None)).holes.is_empty() {
            return Value::cleaned([&list]);
        }
        list
    }

    /// `None` unless `function` is one of the project's own.
    fn run_handed(
        &mut self,
        call: &Call<'s, '_>,
        function: &Value,
        arguments: Vec<(Option<&'s str>, Value)>,
        spread: Option<usize>,
    ) -> Option<Value> {
        if function.name.is_empty() || function.is_tainted() {
            return None;
        }
        let inner =
            Call { callee: function.clone(), spelt: "", receiver: None, arguments, target: "", spread, ..*call };
        let callees = self.callees(&inner);
        // It may run later or never, so its checks and exceptions do not count here.
        (!callees.summaries.is_empty() || callees.unread.is_some())
            .then(|| self.branch(&[], true, |walk| walk.apply(&inner)).0)
    }
}

fn positional<'s>(fields: Vec<(String, Value)>) -> Vec<(Option<&'s str>, Value)> {
    fields.into_iter().map(|(_, value)| (None, value)).collect()
}
