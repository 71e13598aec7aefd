//! Whether the evidence is strong enough to write an edit at once, with no look.

use std::collections::BTreeSet;

use super::kind::Kind;
use super::rank::Ranking;
use super::signals::counterparts;
use super::{select, words};

/// A project whose sources have at most this many bytes is shown whole, which costs less than a look.
pub const SMALL_PROJECT: usize = 12_000;
/// The same where a failing test points to the code.
const SMALL_PROJECT_WITH_TEST: usize = 8000;
/// A trace is strong evidence if one of its functions is among this many likeliest pieces.
const TRACE_LEADERS: usize = 10;
/// How many of the likeliest pieces are compared with what the failing tests reach, and how surely they must reach one.
const LEADERS: usize = 3;
const REACHED: f32 = 0.08;

pub fn is_small(ranking: &Ranking) -> bool {
    let most = if ranking.exercised.is_empty() { SMALL_PROJECT } else { SMALL_PROJECT_WITH_TEST };
    let files = || ranking.board.catalog.files.iter();
    let has_sources = files().any(|file| file.kind == Kind::Source);
    files().filter(|file| file.kind == Kind::Source || !has_sources).map(|file| file.size).sum::<usize>() <= most
}

pub fn is_strong(ranking: &Ranking, has_failures: bool) -> bool {
    let reaches_code = has_failures && !(ranking.exercised.is_empty() && ranking.frames.is_empty());
    let mut leaders = select::suspects(ranking).into_iter().take(TRACE_LEADERS);
    let has_sure_trace = ranking.clues.has_trace && leaders.any(|(piece, _)| ranking.frames.contains(&piece));
    !ranking.given.is_empty() || is_small(ranking) || reaches_code || has_sure_trace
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

/// Whether the failing tests reach a file that the description points to by itself. Following calls by name misses
/// many, and ignoring a test that matters costs more than showing one that does not, so whole files are compared.
pub fn tests_reach_described_code(with_tests: &Ranking, without: &Ranking) -> bool {
    // The two rankings list the same files, so their ids agree.
    let reached = with_tests.exercised.iter().filter(|(_, sureness)| *sureness > REACHED).map(|(piece, _)| piece);
    let tested =
        with_tests.clues.failing.iter().flat_map(|&(test, _)| counterparts::subjects(&with_tests.board.catalog, test));
    let reached = BTreeSet::from_iter(reached.chain(&with_tests.frames).map(|(file, _)| *file).chain(tested));
    let leaders = Vec::from_iter(select::suspects(without).into_iter().take(LEADERS).map(|(piece, _)| piece));
    let points_somewhere = leaders.iter().any(|&(file, piece)| without.board.open[&file].evidence[piece].has_reason());
    !points_somewhere || with_tests.exercised.is_empty() || leaders.iter().any(|(file, _)| reached.contains(file))
}
