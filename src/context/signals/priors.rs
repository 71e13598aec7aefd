//! What is likely before the task is read: sources change more often than documents, and large ones than small ones.

use crate::context::board::Board;
use crate::context::evidence::Signal;
use crate::context::kind::Kind;
use crate::context::terms::Counts;

pub fn weigh_files(board: &mut Board, counts: &[Counts]) {
    for ((file, evidence), counts) in board.catalog.files.iter().zip(&mut board.evidence).zip(counts) {
        evidence.add(Signal::Is(file.kind), 1.0, "");
        evidence.add(Signal::Size, (counts.length as f32).ln_1p(), "");
    }
}

pub fn weigh_pieces(board: &mut Board) {
    for source in board.open.values_mut() {
        for (piece, evidence) in source.pieces.iter().zip(&mut source.evidence) {
            evidence.add(Signal::Plays(piece.role), 1.0, "");
            evidence.add(Signal::Size, (source.lines.slice(&piece.lines).len() as f32).ln_1p(), "");
            evidence.add(Signal::Is(Kind::Test), f32::from(piece.is_inline_test), "");
        }
    }
}
