//! Turns what the last walk of each file saw into findings: one for each dangerous place, with its worst flow.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use rayon::prelude::*;

use super::{Program, Unit};
use crate::scan::file;
use crate::scan::finding::{FlowStep, Outcome};
use crate::scan::flow::{DEEPEST, Hit, Origin, Step};
use crate::scan::purpose::Purpose;
use crate::scan::source::UnplacedFinding;
use crate::task::Severity;
use crate::text;

/// How many further ways to one dangerous call are shown.
const MOST_FLOWS: usize = 20;
/// For each place and rule, the context of its first worst hit.
pub fn contexts<'a, 'r: 'a>(hits: impl Iterator<Item = &'a Hit<'r>>) -> HashMap<(usize, &'r str), String> {
    let mut hits: Vec<_> = hits.collect();
    hits.sort_by_key(|hit| Reverse(hit.severity));
    hits.iter().rev().map(|hit| ((hit.site.range.start, hit.site.rule.id.as_str()), hit.context.clone())).collect()
}

impl Program<'_, '_> {
    pub(super) fn outcome(&self) -> Outcome {
        let called = self.called_functions();
        let mut by_site = BTreeMap::<_, Vec<_>>::new();
        for (file, unit) in self.units.iter().enumerate() {
            for hit in unit.hits() {
                let is_answered = hit.unless_called.is_some_and(|offset| called.contains(&Step { file, offset }));
                if !is_answered && (hit.site.file == file || !self.definitions.modules[file].is_test) {
                    by_site
                        .entry((hit.site.file, hit.site.range.start, &hit.site.rule.id))
                        .or_default()
                        .push((file, hit));
                }
            }
        }
        let mut drafts: Vec<_> = self.units.iter().map(|_| Vec::new()).collect();
        let mut line_starts = HashMap::new();
        for ((file, ..), hits) in by_site {
            drafts[file].extend(self.draft(&hits, &mut line_starts));
        }
        let outcomes = self.units.par_iter().zip(drafts).map(|(unit, drafts)| {
            let unread = unread_reason(unit).map(|reason| Outcome::skip(&unit.code.path, reason));
            file::outcome(&unit.code.path, &unit.code.text, drafts).merge(unread.unwrap_or_default())
        });
        outcomes.reduce(Outcome::default, Outcome::merge)
    }

    /// The functions whose parameters are judged by what their callers pass. A ring of functions that only call each
    /// other must have a caller that is not in sight, so it is not among them.
    fn called_functions(&self) -> HashSet<Step> {
        let mut callees = HashMap::<_, Vec<_>>::new();
        for (file, unit) in self.units.iter().enumerate().filter(|(file, _)| !self.definitions.modules[*file].is_test) {
            for (caller, id, callee) in unit.analyses().flat_map(|analysis| &analysis.calls) {
                if !self.unsettled.contains(id) && (unit.outline.is_none() || self.demand.has_all_callers(*id)) {
                    callees.entry(caller.map(|offset| Step { file, offset })).or_default().push(*callee);
                }
            }
        }
        let has_caller: HashSet<_> = callees.values().flatten().map(|callee| Some(*callee)).collect();
        let mut pending: Vec<_> = callees.keys().filter(|caller| !has_caller.contains(caller)).copied().collect();
        let mut called = HashSet::new();
        while let Some(caller) = pending.pop() {
            pending.extend(
                callees.get(&caller).into_iter().flatten().filter(|callee| called.insert(**callee)).copied().map(Some),
            );
        }
        called
    }

    /// `hits` are all for one place and rule, each with the file whose walk saw it.
    fn draft(
        &self,
        hits: &[(usize, &Hit<'_>)],
        line_starts: &mut HashMap<usize, Vec<usize>>,
    ) -> Option<UnplacedFinding> {
        let severity = |(file, hit): &(usize, &Hit<'_>)| {
            let [caller, sink] = [*file, hit.site.file].map(|file| Purpose::of(&self.units[file].code.path));
            let most = if hit.is_doubtful { Severity::Medium } else { Severity::Critical };
            caller.max(sink).rank(hit.severity.min(most), hit.origin)
        };
        let ranked = hits.iter().filter_map(|seen| Some((severity(seen)?, seen.1)));
        let (severity, hit): (Severity, &Hit<'_>) =
            ranked.min_by_key(|(severity, hit)| (Reverse((*severity, hit.origin)), hit.trail.steps().len()))?;
        let (site, unit) = (&hit.site, &self.units[hit.site.file]);
        let flow = self.flow(hit, line_starts);
        let mut sources = HashSet::new();
        let requests = hits.iter().filter(|(_, hit)| hit.origin == Some(Origin::Request));
        let ways = Vec::from_iter(
            requests.filter(|(file, hit)| hit.entry.is_some_and(|entry| sources.insert((*file, entry)))),
        );
        let other_flows = ways
            .iter()
            .filter(|(_, other)| (other.entry, other.trail.steps().first()) != (hit.entry, hit.trail.steps().first()));
        let mut other_flows =
            Vec::from_iter(other_flows.take(MOST_FLOWS).map(|(_, other)| self.flow(other, line_starts)));
        other_flows.retain(|other| other.first() != flow.first());
        let others = match sources.len() {
            0 | 1 => String::new(),
            count => format!(", in {}", text::count(count, "function")),
        };
        let context = unit.contexts.get(&(site.range.start, site.rule.id.as_str()));
        Some(UnplacedFinding {
            message: format!("{}{}{others}", site.rule.title, describe(hit)),
            function: site.function.clone(),
            context: context.map_or_else(|| unit.code.text[site.name.clone()].to_owned(), String::clone),
            flow,
            other_flows,
            ..UnplacedFinding::of(site.rule, severity, site.range.clone())
        })
    }

    fn flow(&self, hit: &Hit<'_>, line_starts: &mut HashMap<usize, Vec<usize>>) -> Vec<FlowStep> {
        // A round through the same calls is shown once.
        let (mut moves, mut previous) = (HashSet::new(), None);
        let steps = hit.trail.steps().iter().filter(|step| moves.insert((previous.replace(**step), **step)));
        let mut flow: Vec<_> = steps.map(|step| self.place(*step, line_starts)).collect();
        if !flow.is_empty() {
            flow.push(self.place(Step { file: hit.site.file, offset: hit.site.range.start }, line_starts));
            flow.dedup();
        }
        flow
    }

    fn place(&self, step: Step, line_starts: &mut HashMap<usize, Vec<usize>>) -> FlowStep {
        let code = self.units[step.file].code;
        let breaks =
            line_starts.entry(step.file).or_insert_with(|| memchr::memchr_iter(b'\n', code.text.as_bytes()).collect());
        FlowStep { path: code.path.clone(), line: breaks.partition_point(|&at| at < step.offset) + 1 }
    }
}

fn unread_reason(unit: &Unit<'_, '_>) -> Option<String> {
    if unit.analyses().any(|analysis| analysis.too_deep) {
        return Some(format!("code nested too deeply ({DEEPEST} levels at most) was searched for secrets only"));
    }
    unit.has_syntax_error.then(|| "has syntax that could not be parsed: findings near it may be missed".into())
}

fn describe(hit: &Hit<'_>) -> &'static str {
    let Some(origin) = hit.origin else { return "" };
    match origin {
        Origin::Request if hit.is_doubtful => ": the value may come from a request",
        Origin::Request => ": the value comes from a request",
        Origin::Input => ": the value comes from the command line, the environment or standard input",
        Origin::Parameter => ": the value comes from a parameter",
        Origin::Unknown => ": the value is not a constant",
    }
}
