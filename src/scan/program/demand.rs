//! Decides which more Python functions to parse: those that request data may enter, those whose result reaches a sink,
//! and the callers of functions that hold a finding or return request data.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Unit;
use super::definitions::{Definition, DefinitionId, Definitions};
use super::outline::last_name;
use super::resolve::plain;
use crate::scan::flow::{Analysis, Callers, Hit, Leads};
use crate::task::Severity;

/// How many steps up from a finding the callers of a function are read for its sake.
const FARTHEST_CALLER: usize = 2;

#[derive(Default)]
pub struct Demand {
    /// The functions whose callers were looked for, and whether all of those are parsed.
    searched: FxHashMap<DefinitionId, bool>,
}

impl Demand {
    pub fn has_all_callers(&self, id: DefinitionId) -> bool {
        self.searched.get(&id) == Some(&true)
    }

    /// Makes the files due that hold what the walks so far have lacked.
    pub fn meet(&mut self, units: &mut [Unit<'_, '_>], definitions: &Definitions<'_>) {
        if units.iter().all(|unit| unit.outline.is_none()) {
            return;
        }
        let product = units.iter().zip(&definitions.modules).filter(|(_, module)| !module.is_test);
        let analyses: Vec<_> = product.flat_map(|(unit, _)| unit.analyses()).collect();
        let undecided = undecided(&analyses);
        let entered = analyses.iter().flat_map(|analysis| &analysis.wanted).copied().collect();
        let mut places = unread(entered, definitions, |leads| leads.needs.union(&leads.sources).copied().collect());
        let results = undecided.iter().filter_map(|(_, hit)| hit.unread).collect();
        places.extend(unread(results, definitions, |leads| leads.sources.iter().copied().collect()));

        let mut sought = BTreeMap::<DefinitionId, Callers>::new();
        let mut seek = |id, purpose: Callers| {
            if !self.searched.contains_key(&id) {
                sought.entry(id).and_modify(|known| *known = purpose.max(*known)).or_insert(purpose);
            }
        };
        for (id, summary) in analyses.iter().flat_map(|analysis| analysis.summaries()) {
            summary.leads.callers.into_iter().for_each(|purpose| seek(id, purpose));
        }
        for (analysis, hit) in undecided.iter().filter(|(_, hit)| hit.trail.steps().len() <= FARTHEST_CALLER) {
            let purpose =
                if hit.severity == Severity::Low { Callers::DecideLowFinding } else { Callers::DecideFinding };
            let own = analysis.summaries().filter(|(_, summary)| Some(summary.start) == hit.unless_called);
            own.for_each(|(id, _)| seek(id, purpose));
        }
        let calls = calls_of(sought.keys().map(|id| definitions.all[*id].name.as_str()).collect(), units, definitions);
        for (id, purpose) in sought {
            let definition = &definitions.all[id];
            let calls = calls.get(definition.name.as_str()).into_iter().flatten();
            let calls = calls
                .filter(|(file, offset)| may_call(&units[*file].code.text, *file, *offset, definition, definitions));
            // With this many possible callers, a function keeps its findings without a look at them all.
            let most = match purpose {
                Callers::DecideLowFinding => 6,
                Callers::DecideFinding => 30,
                Callers::GetRequestData => usize::MAX,
            };
            let calls: Vec<_> = calls.take(most).collect();
            self.searched.insert(id, calls.len() < most);
            if calls.len() < most {
                places.extend(calls);
            }
        }
        places.retain(|&(file, offset)| !units[file].covers(offset));
        places.sort_unstable();
        for in_file in places.chunk_by(|a, b| a.0 == b.0) {
            units[in_file[0].0].add_places(in_file.iter().map(|(_, offset)| *offset).collect());
        }
    }
}

/// The hits that more code could clear. One whose place is as bad through another hit, whatever is read, is decided.
fn undecided<'a, 'r>(analyses: &[&'a Analysis<'r>]) -> Vec<(&'a Analysis<'r>, &'a Hit<'r>)> {
    let hits = analyses.iter().flat_map(|&analysis| analysis.hits.iter().map(move |hit| (analysis, hit)));
    let (mut open, sure): (Vec<_>, Vec<_>) = hits.partition(|(_, hit)| hit.unless_called.or(hit.unread).is_some());
    let key = |hit: &Hit<'r>| (hit.site.file, hit.site.range.start, hit.site.rule.cwe, hit.severity);
    let decided: FxHashSet<_> = sure.iter().map(|(_, hit)| key(hit)).collect();
    open.retain(|(_, hit)| !decided.contains(&key(hit)));
    open
}

/// The files and offsets that have yet to be parsed of some definitions, and of all that those lead to.
fn unread(
    mut pending: Vec<DefinitionId>,
    definitions: &Definitions<'_>,
    next: impl Fn(&Leads) -> Vec<DefinitionId>,
) -> Vec<(usize, usize)> {
    let (mut places, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            let Definition { file, unread, meaning, .. } = &definitions.all[id];
            places.extend(unread.iter().map(|&offset| (*file, offset)));
            pending.extend(meaning.functions.iter().flat_map(|summary| next(&summary.leads)));
        }
    }
    places
}

/// For each of `names`, the files and offsets where it is followed by a parenthesis. Tests are left out.
fn calls_of<'t>(
    names: FxHashSet<&str>,
    units: &[Unit<'t, '_>],
    definitions: &Definitions<'_>,
) -> FxHashMap<&'t str, Vec<(usize, usize)>> {
    let files =
        units.par_iter().enumerate().filter(|(file, _)| !names.is_empty() && !definitions.modules[*file].is_test);
    let found = files.flat_map_iter(|(file, unit)| {
        let text = unit.code.text.as_str();
        let called = memchr::memchr_iter(b'(', text.as_bytes()).map(|at| (last_name(&text[..at]), at));
        called.filter(|(name, _)| names.contains(name)).map(move |(name, at)| (name, (file, at - name.len())))
    });
    let mut calls = FxHashMap::<_, Vec<_>>::default();
    for (name, place) in found.collect::<Vec<_>>() {
        calls.entry(name).or_default().push(place);
    }
    calls
}

/// Whether the call at `offset` of a file could mean `definition`, as far as the words in the file tell.
fn may_call(
    text: &str,
    file: usize,
    offset: usize,
    definition: &Definition<'_>,
    definitions: &Definitions<'_>,
) -> bool {
    let (before, Definition { owner, name, .. }) = (&text[..offset], definition);
    let object = before.strip_suffix('.').map(last_name);
    let module = definitions.modules[definition.file].words.last().map_or("", String::as_str);
    match object {
        None if before.ends_with("def ") || before.ends_with("class ") => false,
        None => owner.is_empty() && (file == definition.file || text.contains(module) || name.contains('_')),
        Some(object) if owner.is_empty() => object == module || text.contains(&format!("{module} as {object}")),
        Some(object) => {
            let is_similar = object.len() > 2 && plain(owner).contains(plain(object).trim_end_matches('s'));
            name.trim_matches('_').contains('_') || is_similar || text.contains(owner)
        }
    }
}
