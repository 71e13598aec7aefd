//! Decides which more Python functions to parse: those that request data may enter, those whose result reaches a sink,
//! and the callers of functions that hold a finding or return request data.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Unit;
use super::definitions::{Definition, DefinitionId, Definitions};
use super::outline::last_name;
use super::resolve::plain;
use crate::scan::flow::Callers;

#[derive(Default)]
pub struct Demand {
    followed: FxHashSet<DefinitionId>,
    /// The functions whose callers were looked for, and whether all of those are parsed.
    searched: FxHashMap<DefinitionId, bool>,
}

impl Demand {
    pub fn has_all_callers(&self, id: DefinitionId) -> bool {
        self.searched.get(&id) == Some(&true)
    }

    /// Makes the files due that hold what the `walked` ones lacked.
    pub fn meet(&mut self, walked: &[usize], units: &mut [Unit<'_, '_>], definitions: &Definitions<'_>) {
        if units.iter().all(|unit| unit.outline.is_none()) {
            return;
        }
        let mut places = Vec::new();
        let mut pending: Vec<_> = walked
            .iter()
            .flat_map(|&file| units[file].analyses())
            .flat_map(|analysis| &analysis.wanted)
            .copied()
            .collect();
        pending.extend(self.followed.drain());
        while let Some(id) = pending.pop() {
            if self.followed.insert(id) {
                let Definition { file, unread, meaning, .. } = &definitions.all[id];
                places.extend(unread.iter().map(|&offset| (*file, offset)));
                pending.extend(meaning.functions.iter().flat_map(|summary| &summary.needs));
            }
        }
        let defined = walked.iter().flat_map(|&file| units[file].ids.values().copied());
        let sought = defined.filter(|id| !self.searched.contains_key(id)).filter_map(|id| {
            Some((id, definitions.all[id].meaning.functions.iter().filter_map(|summary| summary.callers).max()?))
        });
        let sought: Vec<_> = sought.collect();
        let calls =
            calls_of(sought.iter().map(|(id, _)| definitions.all[*id].name.as_str()).collect(), units, definitions);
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
