//! Words, identifiers and quotations that a text shares with the task.

use rayon::prelude::*;

use crate::context::board::Board;
use crate::context::evidence::{Evidence, Signal};
use crate::context::kind::Kind;
use crate::context::terms::{Bm25, Counts, Field, Form, Terms};

pub fn weigh_files(board: &mut Board, bm25: &Bm25, counts: &[Counts]) {
    let is_source: Vec<_> = board.catalog.files.iter().map(|file| file.kind == Kind::Source).collect();
    weigh(board.evidence.iter_mut(), counts, &is_source, bm25);
}

pub fn weigh_pieces(board: &mut Board, terms: &Terms) {
    let pieces: Vec<_> = board.pieces().collect();
    let shares = pieces.par_chunks(pieces.len() / rayon::current_num_threads() + 1).flat_map_iter(|share| {
        let (mut counter, board) = (terms.counter(), &*board);
        share.iter().map(move |&piece| counter.count(board.text(piece)))
    });
    let counts: Vec<_> = shares.collect();
    let is_source: Vec<_> = pieces.iter().map(|&piece| !board.is_test(piece)).collect();
    let evidence = board.open.values_mut().flat_map(|source| &mut source.evidence);
    weigh(evidence, &counts, &is_source, &Bm25::new(terms, counts.iter()));
}

/// Scores are taken relative to the best source's, so that they mean the same for a task of any length.
fn weigh<'a>(evidence: impl Iterator<Item = &'a mut Evidence>, counts: &[Counts], is_source: &[bool], bm25: &Bm25) {
    let matches: Vec<_> = counts.par_iter().map(|counts| bm25.score(counts)).collect();
    let best = Field::ALL.map(|field| {
        Form::ALL.map(|form| {
            let of_sources = matches.iter().zip(is_source).filter(|(_, is_source)| **is_source);
            of_sources.map(|(found, _)| found[field as usize][form as usize].score).fold(0.0, f32::max)
        })
    });
    for (evidence, matches) in evidence.zip(&matches) {
        for (field, form) in Field::ALL.into_iter().flat_map(|field| Form::ALL.map(|form| (field, form))) {
            let found = matches[field as usize][form as usize];
            let Some(term) = found.best else { continue };
            let scale = best[field as usize][form as usize] + if form == Form::Word { 0.2 } else { 1.0 };
            evidence.add(Signal::Shares(field, form), (found.score / scale).min(1.5), &term.text);
        }
    }
}
