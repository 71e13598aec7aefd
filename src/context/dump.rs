//! Every signal that fired, as JSON, for `benches/fit_weights.py`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::board::Board;
use super::evidence::Evidence;
use super::weights::Level;

/// How many of the leading files are given, besides those that were cut into pieces.
const LEADERS: usize = 200;

pub fn signals(board: &Board) -> Value {
    let mut weights = BTreeMap::new();
    let mut named = |evidence: &Evidence| {
        let strengths = evidence.strengths().map(|(signal, strength)| {
            let levels = [Level::Shortlist, Level::File, Level::Highlight, Level::Piece];
            weights.insert(format!("{signal:?}"), levels.map(|level| signal.weight(level)));
            (format!("{signal:?}"), strength)
        });
        BTreeMap::from_iter(strengths)
    };
    let leaders = board.leaders().into_iter().take(LEADERS).map(|(file, _)| file);
    let mut files = Vec::new();
    for file in BTreeSet::from_iter(leaders.chain(board.open.keys().copied())) {
        let source = board.open.get(&file);
        let pieces = source.into_iter().flat_map(|source| source.pieces.iter().zip(&source.evidence));
        let pieces = Vec::from_iter(pieces.map(|(piece, evidence)| {
            json!({ "first": piece.lines.start + 1, "last": piece.lines.end, "name": piece.name, "signals": named(evidence) })
        }));
        let highlights = named(&source.map(super::rank::highlights).unwrap_or_default());
        files.push(json!({ "path": board.path(file), "signals": named(&board.evidence[file]), "highlights": highlights, "pieces": pieces }));
    }
    json!({ "files": files, "weights": weights })
}
