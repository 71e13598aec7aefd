//! Words, identifiers and quotations that a text shares with the task.

use rayon::prelude::*;

use crate::context::bm25::{Bm25, ByFieldAndForm};
use crate::context::board::Board;
use crate::context::evidence::{Evidence, Signal};
use crate::context::kind::Kind;
use crate::context::terms::{Counts, Field, Form, Terms};

/// What a word in a comment is worth, against one in code.
const COMMENT: f32 = 0.5;

pub fn weigh_files(board: &mut Board, bm25: &Bm25, counts: &[Counts]) {
    let is_source: Vec<_> = board.catalog.files.iter().map(|file| file.kind == Kind::Source).collect();
    weigh(board.evidence.iter_mut(), counts, &is_source, bm25);
}

pub fn weigh_pieces(board: &mut Board, terms: &Terms) {
    let pieces: Vec<_> = board.pieces().collect();
    let halves = pieces.par_chunks(pieces.len() / rayon::current_num_threads() + 1).flat_map_iter(|share| {
        let (mut counter, board) = (terms.counter(), &*board);
        share.iter().map(move |&(file, piece)| {
            let mut halves = [String::new(), String::new()];
            board.open[&file]
                .marked_lines(piece)
                .for_each(|(line, is_comment)| halves[usize::from(is_comment)] += line);
            halves.map(|half| counter.count(&half))
        })
    });
    let halves: Vec<_> = halves.collect();
    let counts: Vec<_> =
        halves.iter().map(|[code, comments]| Counts::sum([(code, 1.0), (comments, COMMENT)])).collect();

    // A word that is met mostly in comments is plain English, not the project's own vocabulary.
    let mut uses = vec![[1.0, 1.0]; terms.all.len()];
    for (half, counts) in halves.iter().flat_map(|halves| halves.iter().enumerate()) {
        counts.terms.iter().for_each(|&(id, count)| uses[id as usize][half] += count);
    }
    let in_code = |id: usize| {
        if terms.all[id].form == Form::Quote { 1.0 } else { (uses[id][0] / (uses[id][0] + uses[id][1])).sqrt() }
    };
    let bm25 = Bm25::with_discount(terms, &counts, in_code);
    let is_source: Vec<_> = pieces.iter().map(|&piece| !board.is_test(piece)).collect();
    weigh(board.open.values_mut().flat_map(|source| &mut source.evidence), &counts, &is_source, &bm25);

    let surroundings = (0..pieces.len()).into_par_iter().map(|index| {
        let near =
            (index.saturating_sub(1)..pieces.len().min(index + 2)).filter(|&near| pieces[near].0 == pieces[index].0);
        let matches = bm25.score(&Counts::sum(near.map(|near| (&counts[near], 1.0))));
        matches.map(|field| field[..Form::Quote as usize].iter().map(|found| found.score).sum::<f32>())
    });
    let surroundings: Vec<_> = surroundings.collect();
    for field in Field::ALL {
        let scores = || surroundings.iter().map(|scores| scores[field as usize]);
        let best = best_of_sources(scores(), &is_source) + 0.3;
        for (&piece, score) in pieces.iter().zip(scores()) {
            board.note(piece, Signal::Around(field), (score / best).min(1.0), "");
        }
    }
}

/// Scores are taken relative to the best source's, so that they mean the same for a task of any length.
fn weigh<'a>(evidence: impl Iterator<Item = &'a mut Evidence>, counts: &[Counts], is_source: &[bool], bm25: &Bm25) {
    let scores: Vec<_> =
        counts.par_iter().map(|counts| bm25.score(counts).map(|field| field.map(|found| found.score))).collect();
    let best: ByFieldAndForm<f32> = Field::ALL.map(|field| {
        Form::ALL
            .map(|form| best_of_sources(scores.iter().map(|scores| scores[field as usize][form as usize]), is_source))
    });
    evidence.collect::<Vec<_>>().into_par_iter().zip(counts).for_each(|(evidence, counts)| {
        for (field, matches) in Field::ALL.into_iter().zip(bm25.score(counts)) {
            for (form, found) in Form::ALL.into_iter().zip(matches) {
                let Some(term) = found.best else { continue };
                let amount = match form {
                    Form::Word => (found.score / (best[field as usize][form as usize] + 0.2)).min(1.2),
                    Form::Pair | Form::Name => (found.score / (best[field as usize][form as usize] + 0.6)).min(1.2),
                    Form::Quote => found.score / 4.0,
                };
                evidence.add(Signal::Shares(field, form), amount, &term.text);
            }
            if field == Field::Title {
                evidence.add(Signal::CoversTitle, matches[Form::Word as usize].coverage.powi(2), "");
                let rarest = matches[..Form::Quote as usize].iter().map(|found| found.best_score).fold(0.0, f32::max);
                evidence.add(Signal::RareTitleWord, rarest.powi(2), "");
            }
        }
    });
}

fn best_of_sources(scores: impl Iterator<Item = f32>, is_source: &[bool]) -> f32 {
    scores.zip(is_source).filter(|(_, is_source)| **is_source).map(|(score, _)| score).fold(0.0, f32::max)
}
