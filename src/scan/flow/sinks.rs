//! Judges the values that reach a sink.

use std::ops::Range;

use tree_sitter::Node;

use super::Walk;
use super::calls::Call;
use super::value::{HOLE, Hole, ITEM, Origin, Value};
use crate::scan::rules::{Argument, Pattern, Ranking, Rule, Sink};
use crate::task::Severity;

/// How far back `unless_near` looks, in bytes.
const NEAR: usize = 1500;

pub struct Hit<'r> {
    pub rule: &'r Rule,
    pub severity: Severity,
    /// `None` if the place is dangerous whatever reaches it.
    pub origin: Option<Origin>,
    pub range: Range<usize>,
    pub function: Option<Range<usize>>,
    /// What makes this hit the one that it is, besides its own text: its function, and the value that reaches it.
    pub context: String,
}

impl<'r> Walk<'_, 'r> {
    /// Whether the call is a hit.
    pub(super) fn check_call(&mut self, call: &Call<'_, '_>, result: &Value, rule: &'r Rule, sink: &'r Sink) -> bool {
        let listed = call.arguments.iter().map(|(key, value)| {
            let shown = if value.text == HOLE && !value.name.is_empty() { &value.name } else { &value.text };
            key.map_or_else(|| shown.clone(), |key| format!("{key}={shown}"))
        });
        let listed = listed.collect::<Vec<_>>().join(ITEM);
        let arguments = if sink.arguments.is_empty() { &[Argument::Position(0)] } else { &sink.arguments[..] };
        let has_names = arguments.iter().any(|argument| matches!(argument, Argument::Name(_)));
        let positional = || call.arguments.iter().filter(|(key, _)| key.is_none()).map(|(_, value)| value);
        let mut values = Vec::new();
        for argument in arguments {
            match argument {
                // An options object is judged by the fields that are named.
                Argument::Position(at) => {
                    values.extend(positional().nth(*at).filter(|value| !has_names || !value.is_object()).cloned())
                }
                Argument::Name(name) => match name.as_str() {
                    "@receiver" => values.extend(call.receiver.clone()),
                    "@result" => values.push(result.clone()),
                    "@all" => {
                        values.push(Value::collection(call.operands().map(|value| (None, value.clone())).collect()))
                    }
                    _ => {
                        values.extend(
                            call.arguments.iter().filter(|(key, _)| *key == Some(name)).map(|(_, value)| value.clone()),
                        );
                        values.extend(positional().take(1).filter_map(|options| options.field(name)).cloned());
                    }
                },
            }
        }
        self.check(call.node.start_byte()..call.end, &values, &listed, rule, sink)
    }

    pub(super) fn check_setting(&mut self, node: Node<'_>, name: &str, spelt: &str, value: &Value) {
        for (rule, sink) in self.catalog.sets.get(name, spelt) {
            let shown = if value.text == HOLE { &value.name } else { &value.text };
            self.check(node.byte_range(), std::slice::from_ref(value), shown, rule, sink);
        }
    }

    fn check(&mut self, range: Range<usize>, values: &[Value], listed: &str, rule: &'r Rule, sink: &'r Sink) -> bool {
        let holds = |pattern: &Option<Pattern>, text: &str| pattern.as_ref().map(|pattern| pattern.is_in(text));
        let from =
            self.function.range.as_ref().map_or(0, |function| function.start).max(range.end.saturating_sub(NEAR));
        let near = self.source.get(self.source.ceil_char_boundary(from)..range.end).unwrap_or_default();
        if holds(&sink.with, listed) == Some(false)
            || [holds(&sink.without, listed), holds(&sink.unless_near, near)].contains(&Some(true))
        {
            return false;
        }
        let ranking = sink.severity.unwrap_or(rule.severity);
        let mut worst = ranking.always.map(|severity| (severity, None, ""));
        for value in values.iter().filter(|value| holds(&sink.text, &value.text) != Some(false)) {
            for hole in &value.holes {
                let is_harmless = hole.safe_from.contains(&rule.cwe)
                    || holds(&sink.after, &hole.before) == Some(false)
                    || sink.direct && hole.derived && !is_built(hole);
                let severity = rank(&ranking, hole).filter(|_| !is_harmless);
                worst = worst.max(severity.map(|severity| (severity, Some(hole.origin), value.text.as_str())));
            }
        }
        let Some((severity, origin, text)) = worst else { return false };
        let context = format!("{} {origin:?} {text}", self.function.name);
        self.analysis.hits.push(Hit { rule, severity, origin, range, function: self.function.range.clone(), context });
        true
    }
}

/// Whether the hole was put after some constant text.
fn is_built(hole: &Hole) -> bool {
    !hole.before.trim_matches(['\0', '\t']).is_empty()
}

fn rank(ranking: &Ranking, hole: &Hole) -> Option<Severity> {
    let ladder = [
        (Origin::Unknown, ranking.unknown, ranking.built_unknown),
        (Origin::Parameter, ranking.parameter, ranking.built_parameter),
        (Origin::Input, ranking.input, ranking.built_input),
        (Origin::Request, ranking.request, None),
    ];
    let reached = ladder.into_iter().filter(|(origin, ..)| *origin <= hole.origin);
    reached.flat_map(|(_, plain, built)| [plain, built.filter(|_| is_built(hole))]).flatten().max()
}
