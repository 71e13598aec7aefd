//! Judges the values that reach a sink.

use std::collections::BTreeSet;
use std::ops::Range;

use super::calls::Call;
use super::summary::{Callers, Reach};
use super::syntax::Node;
use super::value::{HOLE, Hole, ITEM, Origin, Slot, Step, Trail, Value};
use super::{PATH_TRAVERSAL, UNKNOWN_KEY, Walk};
use crate::scan::names::last_segment;
use crate::scan::program::DefinitionId;
use crate::scan::rules::{Argument, Pattern, Ranking, Rule, Sink};
use crate::task::Severity;

/// How far `unless_near` and `unless_after` look, in bytes.
const NEAR: usize = 1500;
/// How many sinks the summary of one function lists.
const MOST_REACHES: usize = 48;
/// After more steps than this, what came out of an unknown call is seldom still the data that went in.
const LONG_WAY: usize = 8;

/// A dangerous call or assignment.
#[derive(Clone)]
pub struct SinkSite<'r> {
    pub file: usize,
    pub range: Range<usize>,
    /// The function around it, and that function's name.
    pub function: Option<Range<usize>>,
    pub name: Range<usize>,
    pub rule: &'r Rule,
    pub sink: &'r Sink,
}

impl PartialEq for SinkSite<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.file, &self.range) == (other.file, &other.range) && std::ptr::eq(self.sink, other.sink)
    }
}

pub struct Hit<'r> {
    pub site: SinkSite<'r>,
    pub severity: Severity,
    /// `None` if the place is dangerous whatever reaches it.
    pub origin: Option<Origin>,
    pub trail: Trail,
    /// Whether the value may well not get here, or be harmless.
    pub is_doubtful: bool,
    /// The function that was being walked.
    pub entry: Option<usize>,
    /// The function whose parameter this is. If its callers are known, what they pass is judged instead.
    pub unless_called: Option<usize>,
    /// A definition that would say more about the value, and has not been parsed yet.
    pub unread: Option<DefinitionId>,
    /// What makes this hit the one that it is, besides its own text: its function, and the value that reaches it.
    pub context: String,
}

/// What came of checking a sink.
#[derive(Default)]
pub struct Arrival {
    pub is_hit: bool,
    /// Whether a parameter arrives there, so that each caller checks the sink again.
    pub is_forwarded: bool,
}

impl<'r> Walk<'_, 'r> {
    pub(super) fn check_call(
        &mut self,
        call: &Call<'_, '_>,
        result: &Value,
        rule: &'r Rule,
        sink: &'r Sink,
    ) -> Arrival {
        if holds(&sink.unless_receiver, call.receiver.as_ref().map_or("", |receiver| &receiver.text)) == Some(true) {
            return Arrival::default();
        }
        let listed = call.arguments.iter().map(|(key, value)| {
            let shown = if value.text == HOLE && !value.name.is_empty() { &value.name } else { &value.text };
            key.map_or_else(|| shown.to_string(), |key| format!("{key}={shown}"))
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

    fn check(
        &mut self,
        range: Range<usize>,
        values: &[Value],
        listed: &str,
        rule: &'r Rule,
        sink: &'r Sink,
    ) -> Arrival {
        if holds(&sink.with, listed) == Some(false)
            || holds(&sink.without, listed) == Some(true)
            || !self.is_in_force(&range, sink)
        {
            return Arrival::default();
        }
        self.analysis.meets_sink = true;
        // A lambda alone does not show where its values come from.
        let around =
            [&self.function].into_iter().chain(self.outer.iter().rev()).map_while(|function| function.range.clone());
        let has_body = |range: &Range<usize>| self.source[range.clone()].matches('\n').nth(1).is_some();
        let (function, name) = (around.clone().find(has_body).or(around.last()), self.function.name_range.clone());
        let (site, first) = (SinkSite { file: self.file, range, function, name, rule, sink }, self.analysis.hits.len());
        if sink.purpose.is_some() {
            self.judge_purpose(&site, site.range.clone());
        } else if let Some(severity) = site.ranking().always {
            let around = || self.conditions.iter().chain([&self.function.name]);
            let is_optional = rule.option.as_ref().is_some_and(|option| {
                around().any(|text| option.is_in(text)) || values.iter().any(|value| value.is_choice)
            });
            self.hit(&site, if is_optional { Severity::Low } else { severity }, None);
        }
        let mut worst = self.analysis.hits.get(first).map(|hit| (hit.severity, None, ""));
        let mut is_forwarded = false;
        for value in values.iter().filter(|_| site.ranking().ranks_values()) {
            worst = worst
                .max(self.judge(&site, value).map(|(severity, origin)| (severity, Some(origin), value.text.as_str())));
            // Of a call with a common name, only a likely text or a telling name is worth checking for each caller.
            if holds(&sink.text, &value.text) != Some(false) || self.has_telling_name(value, sink) {
                is_forwarded |= self.forward(&site, value);
            }
        }
        if let Some((_, origin, text)) = worst {
            let context = format!("{} {origin:?} {text}", self.function.name);
            self.analysis.hits[first..].iter_mut().for_each(|hit| hit.context.clone_from(&context));
        }
        Arrival { is_hit: worst.is_some(), is_forwarded }
    }

    fn has_telling_name(&self, value: &Value, sink: &Sink) -> bool {
        let parameter = |slot: Slot| {
            let function = self.functions().find(|function| function.start() == Some(slot.function))?;
            function.summary.parameters.get(slot.position?).map(String::as_str)
        };
        let parameters = value.holes.iter().filter_map(|hole| parameter(hole.slot?));
        parameters.chain([last_segment(&value.name)]).any(|name| holds(&sink.parameter, name) == Some(true))
    }

    /// Whether the code around a place leaves its sink in force.
    fn is_in_force(&mut self, range: &Range<usize>, sink: &'r Sink) -> bool {
        let (source, function) = (self.source, self.function.range.clone().unwrap_or(0..self.source.len()));
        let before = source.ceil_char_boundary(function.start.max(range.end.saturating_sub(NEAR)))..range.end;
        let after = range.end..source.floor_char_boundary(function.end.min(range.end + NEAR));
        let near = |pattern, range| holds(pattern, source.get(range).unwrap_or_default()) == Some(true);
        // A sink that knows its values by their text needs no other evidence in the file.
        let in_file = sink.only_in.as_ref().filter(|_| sink.text.is_none());
        let mut is_in_file =
            |pattern: &'r Pattern| *self.file_matches.entry(pattern.as_str()).or_insert_with(|| pattern.is_in(source));
        !near(&sink.unless_near, before)
            && !near(&sink.unless_after, after)
            && in_file.is_none_or(&mut is_in_file)
            && !sink.unless_in.as_ref().is_some_and(is_in_file)
    }

    /// Notes a hit for each dangerous hole of a value that arrives at `site`, and gives the worst.
    pub(super) fn judge(&mut self, site: &SinkSite<'r>, value: &Value) -> Option<(Severity, Origin)> {
        let (mut worst, sink) = (None, site.sink);
        for hole in value.holes.iter().filter(|_| holds(&sink.text, &value.text) != Some(false)) {
            let Some(severity) = rank(&site.ranking(), hole) else { continue };
            if site.is_safe(hole) || holds(&sink.after, &hole.before) == Some(false) {
                continue;
            }
            if !sink.direct || !hole.derived || is_built(hole) {
                self.hit(site, severity, Some(hole));
                worst = worst.max(Some((severity, hole.origin)));
            }
        }
        worst
    }

    fn hit(&mut self, site: &SinkSite<'r>, severity: Severity, hole: Option<&Hole>) {
        let trail = hole.map(|hole| hole.trail.clone()).unwrap_or_default();
        let unless_called = hole.and_then(|hole| Some(hole.slot?.function));
        let (origin, entry) = (hole.map(|hole| hole.origin), self.function.start());
        self.analysis.hits.push(Hit {
            site: site.clone(),
            severity,
            origin,
            is_doubtful: hole.is_some_and(|hole| site.doubts(hole)),
            trail,
            entry,
            unless_called,
            unread: hole.and_then(|hole| hole.unread),
            context: String::new(),
        });
    }

    /// Adds `site` to the summary of each function whose parameters are in `value`. Returns whether there is one.
    pub(super) fn forward(&mut self, site: &SinkSite<'r>, value: &Value) -> bool {
        let open = || value.holes.iter().filter(|hole| !site.is_safe(hole));
        let functions: BTreeSet<_> = open().filter_map(|hole| Some(hole.slot?.function)).collect();
        for &start in &functions {
            let holes = value.holes.iter().filter(|hole| hole.slot.is_some_and(|slot| slot.function == start));
            let value = Value { holes: holes.cloned().collect(), ..Value::constant(&value.text) };
            self.add_reach(start, Reach { site: site.clone(), value });
        }
        self.outermost().summary.leads.needs.extend(open().filter_map(|hole| hole.unread));
        !functions.is_empty()
    }

    fn add_reach(&mut self, start: usize, reach: Reach<'r>) {
        let Some(summary) = self.function_at(start).map(|function| &mut function.summary) else { return };
        if summary.reaches.len() == MOST_REACHES {
            summary.is_partial = true;
        } else if !summary.reaches.contains(&reach) {
            summary.reaches.push(reach);
        }
    }

    /// Notes a hit if the names around the code at `range` show that `site` serves what its rule is about. If they do
    /// not, and `site` is in this function, each caller is asked the same.
    pub(super) fn judge_purpose(&mut self, site: &SinkSite<'r>, range: Range<usize>) {
        let code = &self.source[range.start..self.source.floor_char_boundary(range.end.min(range.start + 300))];
        let names = [self.function.name, self.target, &code.replace('\n', " ")].join("\n");
        let is_here = (site.file, site.range.start) == (self.file, range.start);
        if let Some(severity) = site.ranking().always.filter(|_| holds(&site.sink.purpose, &names) == Some(true)) {
            self.hit(site, severity, None);
            if let Some(hit) = self.analysis.hits.last_mut().filter(|_| !is_here) {
                hit.trail = hit.trail.then(&[Step { file: self.file, offset: range.start }]);
            }
        } else if let Some(start) = self.outermost().start().filter(|_| is_here) {
            self.outermost().summary.leads.callers.get_or_insert(Callers::DecideFinding);
            self.add_reach(start, Reach { site: site.clone(), value: Value::default() });
        }
    }
}

impl SinkSite<'_> {
    fn is_safe(&self, hole: &Hole) -> bool {
        hole.safe_from.contains(&self.rule.cwe) && !self.sink.despite_cleaners
    }

    fn doubts(&self, hole: &Hole) -> bool {
        hole.is_doubtful
            || hole.derived && hole.trail.steps().len() > LONG_WAY
            || self.rule.cwe == PATH_TRAVERSAL && hole.safe_from.contains(&UNKNOWN_KEY)
    }

    fn ranking(&self) -> Ranking {
        self.sink.severity.unwrap_or(self.rule.severity)
    }
}

/// Whether `text` holds a pattern, if there is one.
fn holds(pattern: &Option<Pattern>, text: &str) -> Option<bool> {
    pattern.as_ref().map(|pattern| pattern.is_in(text))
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
