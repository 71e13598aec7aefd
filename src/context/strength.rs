//! Whether the evidence is strong enough to write an edit at once, with no look.

use std::collections::BTreeSet;

use super::board::{Board, PieceId};
use super::kind::Kind;
use super::rank::Ranking;
use super::{select, words};

/// A project whose sources have at most this many bytes is shown whole, which costs less than a look.
pub const SMALL_PROJECT: usize = 12_000;
/// A trace is strong evidence if one of its functions is among this many likeliest pieces.
const TRACE_LEADERS: usize = 10;
/// How many of the likeliest pieces are compared with what the failing tests reach, and how surely they must reach one.
const LEADERS: usize = 5;
const REACHED: f32 = 0.08;

pub fn is_small(board: &Board) -> bool {
    let files = || board.catalog.files.iter();
    let has_sources = files().any(|file| file.kind == Kind::Source);
    files().filter(|file| file.kind == Kind::Source || !has_sources).map(|file| file.size).sum::<usize>()
        <= SMALL_PROJECT
}

pub fn is_strong(ranking: &Ranking, has_failures: bool) -> bool {
    let reaches_code = has_failures && !(ranking.exercised.is_empty() && ranking.frames.is_empty());
    let mut leaders = select::suspects(ranking).into_iter().take(TRACE_LEADERS);
    let has_sure_trace = ranking.clues.has_trace && leaders.any(|(piece, _)| ranking.frames.contains(&piece));
    !ranking.given.is_empty() || is_small(&ranking.board) || reaches_code || has_sure_trace
}

/// Whether the description has two words of a failing test's name in it, or all of them.
pub fn names_a_failing_test(description: &str, failing: &[String]) -> bool {
    let said = BTreeSet::from_iter(words::stems(description));
    failing.iter().any(|test| {
        let own =
            BTreeSet::from_iter(words::stems(test.rsplit("::").next().unwrap_or(test)).filter(|stem| stem != "test"));
        own.intersection(&said).count() >= own.len().clamp(1, 2)
    })
}

/// Whether the failing tests reach the code that the description points to by itself.
pub fn tests_reach_described_code(with_tests: &Ranking, without: &Ranking) -> bool {
    // The two rankings list the same files and cut them alike, so their ids agree.
    let reached = with_tests.exercised.iter().filter(|(_, sureness)| *sureness > REACHED).map(|(piece, _)| piece);
    let reached: BTreeSet<&PieceId> = reached.chain(&with_tests.frames).collect();
    let leaders = Vec::from_iter(select::suspects(without).into_iter().take(LEADERS).map(|(piece, _)| piece));
    let points_somewhere = leaders.iter().any(|&(file, piece)| without.board.open[&file].evidence[piece].has_reason());
    !points_somewhere || leaders.iter().any(|piece| reached.contains(piece))
}
