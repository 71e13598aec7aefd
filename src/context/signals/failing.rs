//! Finds the code of the failing tests, from their names as any runner prints them and from the frames of the output.

use rustc_hash::FxHashSet;

use super::references;
use crate::context::bm25::Bm25;
use crate::context::board::{self, Board, PieceId};
use crate::context::catalog::File;
use crate::context::kind::Kind;
use crate::context::outline::Role;
use crate::context::places::{self, Place, Reference};
use crate::context::terms::{Field, Form, Terms};
use crate::context::words;
use crate::lang::Language;

const MOST_TESTS: usize = 12;
/// How many files are opened for a name that gives no path.
const GUESSES: usize = 4;
const ALLOWANCE: usize = 1 << 20;

pub fn locate(board: &mut Board, names: &[String], frames: &[Place]) -> Vec<PieceId> {
    let names: Vec<_> = names.iter().step_by(names.len().div_ceil(MOST_TESTS).max(1)).map(String::as_str).collect();
    let named: Vec<_> = names.iter().flat_map(|name| places::find(name, &board.catalog)).collect();
    let pointed = named.iter().chain(frames).map(|place| place.file);
    let pointed: Vec<_> = pointed.filter(|&file| may_hold_tests(&board.catalog.files[file])).collect();
    board.open(pointed.iter().copied(), ALLOWANCE);

    let lost: Vec<_> = names.iter().filter(|name| by_name(board, name, &pointed).is_empty()).collect();
    if !lost.is_empty() {
        let terms = Terms::of(lost.iter().map(|name| (Field::TestCode, name.to_string())));
        let counts = board.catalog.survey(&terms, |file| if may_hold_tests(file) { usize::MAX } else { 0 }).counts;
        let bm25 = Bm25::new(&terms, &counts);
        let scores = counts.iter().map(|counts| {
            let found = bm25.score(counts)[Field::TestCode as usize];
            found[Form::Name as usize].score + found[Form::Quote as usize].score
        });
        let guesses = board::best_first(scores.enumerate().filter(|(_, score)| *score > 0.0));
        board.open(guesses.into_iter().map(|(file, _)| file).take(GUESSES * lost.len()), ALLOWANCE);
    }

    let mut tests: Vec<_> = names.iter().flat_map(|name| by_name(board, name, &pointed)).collect();
    if tests.is_empty() {
        // CTest and make name whole programs, usually after their source files.
        let programs = names.iter().flat_map(|name| board.catalog.with_module_name(name));
        let programs: Vec<_> = programs.filter(|&file| board.catalog.files[file].kind == Kind::Test).collect();
        board.open(programs.iter().copied(), ALLOWANCE);
        tests.extend(frames.iter().filter_map(|place| {
            let Reference::Frame { line, function, .. } = &place.form else { return None };
            let piece = references::framed(board.open.get(&place.file)?, *line, function.as_deref())?;
            Some((place.file, piece)).filter(|&id| board.is_test(id))
        }));
        if tests.is_empty() {
            tests.extend(board.pieces().filter(|&id| programs.contains(&id.0) && board.piece(id).function.is_some()));
        }
    }
    let mut seen = FxHashSet::default();
    tests.into_iter().filter(|&id| seen.insert(id)).take(MOST_TESTS).collect()
}

fn may_hold_tests(file: &File) -> bool {
    file.kind == Kind::Test
        || Language::of(file.path.as_str()).is_some_and(|known| known.profile().tests.inline.is_some())
}

/// The test whose own name is in `printed`, and whose suites and path account for most of the rest. Or two, if nothing
/// tells them apart.
fn by_name(board: &Board, printed: &str, pointed: &[usize]) -> Vec<PieceId> {
    // A subtest is no piece of its own, so it is found as a title inside its parent.
    let titles = ['"', '\'', '`'].map(|quote| format!("({quote}{printed}{quote},"));
    let has_subtest = |id| titles.iter().any(|title| board.text(id).contains(title));
    let (whole, printed) = (printed, spaced(printed));
    let shared = |name: &str| Some(spaced(name)).filter(|name| printed.contains(name)).map_or(0, |name| name.len() - 1);
    let is_test = |&id: &PieceId| board.is_test(id) && board.piece(id).role != Role::Passage;
    let fits = board.pieces().filter(is_test).filter_map(|id @ (file, piece)| {
        let (source, own) = (&board.open[&file], shared(if has_subtest(id) { whole } else { &board.piece(id).name }));
        let suites: usize = source.headings(piece).map(|heading| shared(&source.pieces[heading].name)).sum();
        let suites = suites + source.pieces[piece].receiver.as_deref().map_or(0, shared);
        let path: usize = board.catalog.files[file].module().split('/').map(shared).sum();
        let fit = (2 * own + suites + path, pointed.contains(&file));
        (own > 0 && source.pieces[piece].function.is_some()).then_some((fit, id))
    });
    let mut fits: Vec<_> = fits.collect();
    let best = fits.iter().map(|(fit, _)| *fit).max();
    fits.retain(|(fit, _)| Some(*fit) == best);
    fits.dedup_by_key(|(_, (file, _))| *file);
    fits.into_iter().map(|(_, id)| id).take(2).collect()
}

/// The identifiers of a name between single spaces, so that runners' separators and escapes do not matter.
fn spaced(name: &str) -> String {
    words::identifiers(name).fold(" ".to_owned(), |spaced, (_, word)| spaced + word + " ")
}
