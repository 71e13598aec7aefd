//! Files that the task names by path or by module, and the frames of its stack traces.

use crate::context::board::{Board, PieceId, Source};
use crate::context::evidence::Signal;
use crate::context::outline::Piece;
use crate::context::places::{Place, Reference};

pub fn weigh_files(board: &mut Board, places: &[Place]) {
    for place in places {
        let evidence = &mut board.evidence[place.file];
        match &place.form {
            Reference::Path(written) => evidence.add(Signal::Path, place.certainty, written),
            Reference::Module(written) => evidence.add(Signal::Module, place.certainty, written),
            Reference::Frame { line, depth, .. } => {
                for (signal, amount) in frame_signals(*depth) {
                    evidence.add(signal, amount * place.certainty, &format!("line {line}"));
                }
            }
        }
    }
}

/// Returns the pieces that the frames are in, the innermost first.
pub fn weigh_pieces(board: &mut Board, places: &[Place]) -> Vec<PieceId> {
    let mut frames = Vec::new();
    for place in places {
        let Reference::Frame { line, function, depth } = &place.form else { continue };
        let Some(piece) = board.open.get(&place.file).and_then(|source| framed(source, *line, function.as_deref()))
        else {
            continue;
        };
        for (signal, amount) in frame_signals(*depth) {
            board.note((place.file, piece), signal, amount * place.certainty, &format!("line {line}"));
        }
        frames.extend((place.certainty >= 0.5).then_some((depth, (place.file, piece))));
    }
    frames.sort();
    frames.into_iter().map(|(_, piece)| piece).filter(|&piece| !board.is_test(piece)).collect()
}

fn frame_signals(depth: usize) -> [(Signal, f32); 2] {
    [(Signal::Frame, 0.5), (Signal::InnermostFrame, 1.0 / (1.0 + depth as f32).powi(2))]
}

/// The piece that a frame is in. A trace may come from another version, so the function's name outranks the line.
pub fn framed(source: &Source, line: usize, function: Option<&str>) -> Option<usize> {
    let at_line = source.at_line(line);
    let pieces = source.pieces.iter().enumerate();
    let namesakes = pieces.filter(|(_, piece)| Some(piece.name.as_str()) == function);
    let distance = |(index, piece): &(usize, &Piece)| (Some(*index) != at_line, piece.lines.start.abs_diff(line));
    namesakes.min_by_key(distance).map(|(index, _)| index).or(at_line)
}
