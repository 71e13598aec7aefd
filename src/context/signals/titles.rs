//! The task's words in what things are called: files and their folders, functions and their classes.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::context::bm25;
use crate::context::board::Board;
use crate::context::evidence::{Evidence, Signal};
use crate::context::terms::{Field, Terms};
use crate::context::words;

pub fn weigh_files(board: &mut Board, terms: &Terms) {
    let files = board.catalog.files.iter();
    let names = files.map(|file| match file.omission {
        None => file.module().rsplit_once('/').map_or((file.module(), ""), |(folder, name)| (name, folder)),
        Some(_) => ("", ""),
    });
    weigh(board.evidence.iter_mut(), &names.collect::<Vec<_>>(), terms);
}

pub fn weigh_pieces(board: &mut Board, terms: &Terms) {
    let owner = |(file, piece)| board.open[&file].owner(piece).unwrap_or_default();
    let names: Vec<_> = board.pieces().map(|id| (board.piece(id).name.clone(), owner(id).to_owned())).collect();
    let names: Vec<_> = names.iter().map(|(name, owner)| (name.as_str(), owner.as_str())).collect();
    weigh(board.open.values_mut().flat_map(|source| &mut source.evidence), &names, terms);
}

/// `names` has each thing's own name, and the name of what it is in.
fn weigh<'a>(evidence: impl Iterator<Item = &'a mut Evidence>, names: &[(&str, &str)], terms: &Terms) {
    let mut bearers = FxHashMap::<&str, usize>::default();
    names.iter().flat_map(|&(own, outer)| [own, outer]).for_each(|name| *bearers.entry(name).or_default() += 1);
    let stems: FxHashMap<_, Vec<_>> =
        bearers.par_iter().map(|(&name, _)| (name, words::stems(name).collect())).collect();
    let mut holders = FxHashMap::<&str, usize>::default();
    for (name, stems) in &stems {
        stems.iter().for_each(|stem| *holders.entry(stem).or_default() += bearers[name]);
    }
    // A rare word that matches counts for much, and a name with other rare words in it for less.
    let fit = |stems: &[String], field| {
        let rarities = stems.iter().map(|stem| (stem, bm25::rarity(holders[stem.as_str()], names.len()).max(0.01)));
        let (mut matched, mut covered, mut all) = (0.0, 0.0, f32::EPSILON);
        for (stem, rarity) in rarities {
            let weight = terms.weight_of(stem, field);
            (matched, covered, all) = (matched + weight * rarity, covered + weight.min(1.0) * rarity, all + rarity);
        }
        matched * covered / all
    };
    let fits: FxHashMap<_, _> =
        stems.par_iter().map(|(&name, stems)| (name, Field::ALL.map(|f| fit(stems, f)))).collect();
    for (evidence, &(own, outer)) in evidence.zip(names) {
        for ((field, called), within) in Field::ALL.into_iter().zip(fits[own]).zip(fits[outer]) {
            evidence.add(Signal::Called(field), called, own);
            evidence.add(Signal::Within(field), within, outer);
        }
    }
}
