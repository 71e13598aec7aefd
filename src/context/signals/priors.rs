//! Signals that do not depend on the task: bugs are likelier in source files with much code and many branches.

use rayon::prelude::*;

use crate::context::board::{Board, Source};
use crate::context::evidence::Signal;
use crate::context::kind::Kind;
use crate::context::terms::Counts;
use crate::context::words;

pub fn weigh_files(board: &mut Board, counts: &[Counts]) {
    for ((file, evidence), counts) in board.catalog.files.iter().zip(&mut board.evidence).zip(counts) {
        evidence.add(Signal::Is(file.kind), 1.0, "");
        evidence.add(Signal::Size, counts.length.ln_1p(), "");
    }
}

/// Comes after the other signals on files. Even a document that matches is likelier than code that nothing points to.
pub fn weigh_silence(board: &mut Board) {
    for evidence in board.evidence.iter_mut().filter(|evidence| !evidence.has_reason()) {
        evidence.add(Signal::Unrelated, 1.0, "");
    }
}

pub fn weigh_pieces(board: &mut Board) {
    let branches: Vec<f32> = board.open.par_iter_mut().map(|(_, source)| weigh_sizes(source)).collect();
    for ((&file, source), branches) in board.open.iter().zip(branches) {
        let count = |mark: &str| memchr::memmem::find_iter(source.lines.text.as_bytes(), mark).count();
        let doubts: usize = ["TODO", "FIXME", "XXX"].map(count).iter().sum();
        let evidence = &mut board.evidence[file];
        evidence.add(Signal::Branches, branches.ln_1p(), "");
        evidence.add(Signal::Doubts, (doubts as f32).ln_1p(), "");
        evidence.add(Signal::PieceCount, (source.pieces.len() as f32).ln_1p(), "");
    }
}

/// Returns the number of branches in the whole file.
fn weigh_sizes(source: &mut Source) -> f32 {
    let mut all_branches = 0.0;
    for (index, piece) in source.pieces.iter().enumerate() {
        let (mut size, mut branches) = (0.0f32, 0.0f32);
        for (_, word) in source.code(index).flat_map(words::identifiers) {
            size += 1.0;
            branches += f32::from(matches!(word, "if" | "elif" | "for" | "while" | "match" | "case"));
        }
        let evidence = &mut source.evidence[index];
        evidence.add(Signal::Plays(piece.role), 1.0, "");
        evidence.add(Signal::Size, size.ln_1p(), "");
        evidence.add(Signal::Branches, branches.ln_1p(), "");
        evidence.add(Signal::Is(Kind::Test), f32::from(piece.is_inline_test), "");
        all_branches += branches;
    }
    all_branches
}
