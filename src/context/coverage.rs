//! Finds the tests that cover the code to be changed, and the file in which a new test belongs.

use std::collections::BTreeSet;
use std::ops::Range;

use super::basket::Basket;
use super::bm25::{Bm25, ByFieldAndForm, Match};
use super::board::{self, Board, PieceId};
use super::catalog::FileId;
use super::clues::Clues;
use super::kind::Kind;
use super::outline::Role;
use super::signals::{calls, counterparts};
use super::terms::{Counts, Field, Form, Terms};
use super::{Query, words};
use crate::{lang, tools};

/// Unless a model has asked for code, only the likeliest files are searched when the tests have more bytes than this.
const ALL_TESTS_BYTES: usize = 2 << 20;
const LIKELIEST_FILES: usize = 24;
/// Likewise, a file of more bytes than this takes too long to parse on a guess.
const LONGEST_GUESSED: usize = 80 << 10;
const FILES_OPENED: usize = 3;
const OPENED_BYTES: usize = 100 << 10;
/// The count and the bytes of the tests that are shown: usually, and when the task is about tests.
const USUAL: (usize, usize) = (2, 2200);
const ABOUT_TESTS: (usize, usize) = (10, 8000);
/// A test is shown if its score is at least this share of the best one's.
const CLOSE: f32 = 0.7;
const CLOSE_ELSEWHERE: f32 = 0.99;
/// A test of more bytes than this is no example. It is shown only if it is the best: its start and the lines that match.
const LONGEST_TEST: usize = 2000;
/// In bytes. A file of tests this small is shown whole.
const SMALL_FILE: usize = 1000;
const IMPORTS_BYTES: usize = 600;
const LAST_LINES: usize = 4;
const FIXTURE_BYTES: usize = 1000;
/// What the usual frameworks run before each test.
const SET_UP: [&str; 7] = ["setUp", "SetUp", "setup", "setup_method", "beforeEach", "before", "SetupTest"];
const SNAPSHOT_BYTES: usize = 3000;

#[derive(Default)]
pub struct Coverage {
    /// The file to add a test to.
    home: Option<FileId>,
    /// Best first, each with the stretches of its lines that are worth showing.
    tests: Vec<(PieceId, Vec<Range<usize>>)>,
    /// The fixtures and helpers of the first of them.
    fixtures: Vec<PieceId>,
    /// Entries of snapshot files that belong to those tests.
    snapshots: Vec<(FileId, Range<usize>)>,
    bytes: usize,
}

impl Coverage {
    /// `targets` is the code that is likely to change, and `is_asked` whether a model chose it.
    pub fn find(board: &mut Board, clues: &Clues, query: &Query, targets: &[PieceId], is_asked: bool) -> Self {
        let names = targets
            .iter()
            .filter(|&&id| !board.is_test(id))
            .flat_map(|&id| [board.piece(id).name.as_str(), board.open[&id.0].owner(id.1).unwrap_or_default()]);
        let changing = BTreeSet::from_iter(names.filter(|name| !name.is_empty()).map(str::to_owned));
        let names = Vec::from_iter(changing.iter().cloned()).join("\n");
        let said = clues.texts.iter().filter(|(field, _)| matches!(field, Field::Title | Field::Report)).cloned();
        let terms = Terms::of(said.chain([(Field::TestCode, names)]));
        let files = rank_files(board, &terms, query, targets, is_asked);
        board.open(files.iter().map(|(file, _)| *file).take(FILES_OPENED), OPENED_BYTES);

        let is_case =
            |&id: &PieceId| board.is_test(id) && matches!(board.piece(id).role, Role::Function | Role::Passage);
        let mut opened =
            Vec::from_iter(files.iter().take(FILES_OPENED).filter(|(file, _)| board.open.contains_key(file)));
        // A script or a helper that only lies among the tests is no place for one, if there is a better.
        let has_cases =
            |entry: &&(FileId, f32)| board.open[&entry.0].pieces.iter().any(|piece| piece.role == Role::Function);
        if opened.iter().any(has_cases) {
            opened.retain(has_cases);
        }
        let cases = opened.iter().flat_map(|&&(file, score)| {
            (0..board.open[&file].pieces.len())
                .map(move |piece| (file, piece))
                .filter(is_case)
                .map(move |id| (id, score))
        });
        let cases = Vec::from_iter(cases);
        let mut counter = terms.counter();
        let counts = Vec::from_iter(cases.iter().map(|&(id, _)| counter.count(board.text(id))));
        let bm25 = Bm25::new(&terms, &counts);
        let scores =
            relative(&bm25, &counts).into_iter().zip(&cases).map(|(own, &(id, of_file))| (id, own * (1.0 + of_file)));
        let ranked = board::best_first(scores);

        let is_about_tests = words::parts(query.description)
            .any(|word| matches!(&*word.to_lowercase(), "tests" | "snapshot" | "snapshots"));
        let (most, bytes) = if is_about_tests { ABOUT_TESTS } else { USUAL };
        let best = ranked.first().map_or(0.0, |(_, score)| *score);
        let close = if is_about_tests { CLOSE / 2.0 } else { CLOSE };
        let home = opened.iter().map(|(file, _)| *file).find(|&file| cases.iter().any(|(id, _)| id.0 == file));
        // One whole test shows how tests are written here. Any other is worth its tokens only if it uses the code to change.
        let is_whole = |id: PieceId| board.piece(id).function.is_some() && board.text(id).len() <= LONGEST_TEST;
        let uses_the_code = |id| words::identifiers(board.text(id)).any(|(_, word)| changing.contains(word));
        let example = ranked.iter().map(|(id, _)| *id).find(|&id| Some(id.0) == home && is_whole(id));
        let is_wanted = |&&(id, score): &&(PieceId, f32)| match is_about_tests {
            true => score >= best * close,
            false if Some(id.0) == home && is_whole(id) => score >= best * close && uses_the_code(id),
            false => score >= best * CLOSE_ELSEWHERE && (uses_the_code(id) || example.is_none()),
        };
        let has_own_example =
            is_asked && targets.iter().any(|&id| board.is_test(id) && board.piece(id).function.is_some());
        let others = ranked.iter().filter(is_wanted).map(|(id, _)| *id).filter(|id| Some(*id) != example);
        let chosen = example.filter(|_| !has_own_example).into_iter().chain(others).take(most);
        let mut score_line = |line: &str| likeness(&bm25.score(&counter.count(line))).iter().sum::<f32>();
        let tests = Vec::from_iter(chosen.map(|id| (id, excerpt(board, id, &mut score_line))));
        let fixtures = tests.first().map(|&(test, _)| fixtures(board, test)).unwrap_or_default();
        Self { snapshots: snapshots(board, &tests), home, tests, fixtures, bytes }
    }

    pub fn add_to(&self, basket: &mut Basket, board: &Board) {
        if let Some(home) = self.home {
            add_frame(basket, board, home);
        }
        basket.within(self.bytes, |basket| {
            for ((file, piece), stretches) in &self.tests {
                let (source, why) = (&board.open[file], "tests the code to change");
                if stretches.iter().map(|lines| source.lines.slice(lines).len()).sum::<usize>() < basket.free() {
                    basket.add(*file, source.headings(*piece), why);
                    stretches.iter().for_each(|lines| _ = basket.add_lines(*file, lines.clone(), why));
                }
            }
        });
        basket.within(FIXTURE_BYTES, |basket| {
            self.fixtures.iter().for_each(|&(file, piece)| _ = basket.add(file, [piece], "used by those tests"));
        });
        basket.within(SNAPSHOT_BYTES, |basket| {
            for (file, lines) in &self.snapshots {
                basket.add_lines(*file, lines.clone(), "a snapshot of those tests");
            }
        });
    }
}

/// What runs before a test, then the helpers that it calls and the fixtures that it names as parameters.
fn fixtures(board: &mut Board, test @ (file, _): PieceId) -> Vec<PieceId> {
    let files = &board.catalog.files;
    let is_above = |shared: &FileId| files[file].folder().starts_with(files[*shared].folder());
    let shared = Vec::from_iter(board.catalog.with_module_name("conftest").filter(is_above));
    board.open(shared.iter().copied(), OPENED_BYTES);
    let signature = board.text(test).split("):").next().filter(|_| board.piece(test).name.starts_with("test"));
    let parameters = BTreeSet::from_iter(words::identifiers(signature.unwrap_or_default()).map(|(_, word)| word));
    let is_fixture = |&id: &PieceId| {
        let (piece, own) = (board.piece(id), board.piece(test));
        let is_set_up = id.0 == file && piece.heading == own.heading && SET_UP.contains(&piece.name.as_str());
        piece.role == Role::Function
            && piece.name != own.name
            && (is_set_up || parameters.contains(piece.name.as_str()))
    };
    let open = [file].into_iter().chain(shared).filter_map(|file| Some((file, board.open.get(&file)?.pieces.len())));
    let named = open.flat_map(|(file, count)| (0..count).map(move |piece| (file, piece))).filter(is_fixture);
    let called = calls::used_by(board, test).into_iter().filter(|&(id, sureness)| sureness > 0.5 && board.is_test(id));
    named.chain(called.map(|(id, _)| id).filter(|&id| board.piece(id).role != Role::Heading).take(3)).collect()
}

/// What it takes to add a test to a file: its imports, and its end with the blocks that are still open there.
fn add_frame(basket: &mut Basket, board: &Board, file: FileId) {
    let (source, why) = (&board.open[&file], "where to add a test");
    let tests = Vec::from_iter((0..source.pieces.len()).filter(|&piece| board.is_test((file, piece))));
    let (Some(&first), Some(&last)) = (tests.first(), tests.last()) else { return };
    if source.lines.text.len() <= SMALL_FILE && basket.add(file, tests.iter().copied(), why) {
        return;
    }
    basket.within(IMPORTS_BYTES, |basket| {
        // Inline tests have their imports just inside their module.
        let inline = [first, first + 1]
            .into_iter()
            .filter(|&piece| first > 0 && piece <= last && source.pieces[piece].role != Role::Function);
        let imports = source.imports().filter(|_| first == 0).chain(inline);
        imports.for_each(|piece| _ = basket.add_lines(file, source.pieces[piece].lines.clone(), why));
    });
    basket.add(file, source.headings(last), why);
    let end = source.pieces[last].lines.end;
    basket.add_lines(file, end.saturating_sub(LAST_LINES)..end, why);
}

/// The files with tests, best first, each with a score from 0 to about 1.
fn rank_files(
    board: &mut Board,
    terms: &Terms,
    query: &Query,
    targets: &[PieceId],
    is_asked: bool,
) -> Vec<(FileId, f32)> {
    let subjects = BTreeSet::from_iter(targets.iter().map(|(file, _)| *file));
    let files = &board.catalog.files;
    let holds_tests = |&file: &FileId| files[file].kind == Kind::Test && lang::is_code(board.path(file));
    let tests = Vec::from_iter(board.leaders().into_iter().map(|(file, _)| file).filter(holds_tests));
    let near = BTreeSet::from_iter(tests.iter().copied().filter(|&test| {
        let may_be =
            subjects.iter().any(|&file| board.path(test).contains(files[file].module_name().trim_start_matches('_')));
        subjects.contains(&test)
            || may_be && counterparts::subjects(&board.catalog, test).iter().any(|file| subjects.contains(file))
    }));
    let arguments = query.test_commands.iter().flat_map(|command| command.split_whitespace().skip(1));
    let arguments = Vec::from_iter(
        arguments.filter_map(|word| word.trim_matches(['"', '\'']).trim_start_matches("./").split("::").next()),
    );
    // A folder stands for all below it, and the shell or the test runner expands `*`.
    let patterns =
        arguments.iter().map(|argument| argument.trim_end_matches('/')).filter(|argument| argument.len() > 1);
    let patterns = patterns.flat_map(|argument| [format!("./{argument}"), format!("./{argument}/")]);
    let patterns = Vec::from_iter(patterns.filter_map(|pattern| tools::glob(&pattern).ok()));
    let is_run = |&test: &FileId| {
        // Cargo names a file of tests without its folder and extension.
        let is_named = arguments.windows(2).any(|pair| pair == ["--test", files[test].module_name()]);
        is_named || patterns.iter().any(|pattern| pattern.is_match(board.path(test)))
    };
    let run = BTreeSet::from_iter(tests.iter().copied().filter(is_run));
    let is_cheap = is_asked || tests.iter().map(|&test| files[test].size).sum::<usize>() <= ALL_TESTS_BYTES;
    let likeliest = tests.iter().filter(|&&test| is_cheap || files[test].size <= LONGEST_GUESSED).take(if is_cheap {
        usize::MAX
    } else {
        LIKELIEST_FILES
    });
    let searched = BTreeSet::from_iter(likeliest.chain(&near).chain(run.iter().take(LIKELIEST_FILES)).copied());
    let paths = BTreeSet::from_iter(searched.iter().map(|&file| files[file].path.clone()));

    let all = board.catalog.survey(terms, |file| if paths.contains(&file.path) { usize::MAX } else { 0 }).counts;
    let counts = Vec::from_iter(searched.iter().map(|&file| all[file].clone()));
    let scores = searched
        .iter()
        .zip(relative(&Bm25::new(terms, &counts), &counts))
        .map(|(file, score)| (*file, score + 0.5 * f32::from(near.contains(file)) + f32::from(run.contains(file))));
    let has_inline_tests = |file: &&FileId| board.open[file].pieces.iter().any(|piece| piece.is_inline_test);
    let inline =
        subjects.iter().filter(|file| !searched.contains(file)).filter(has_inline_tests).map(|&file| (file, 1.1));
    board::best_first(scores.chain(inline))
}

/// How well a text matches the names of the code to change, the task's words, and its identifiers and quotations.
fn likeness(found: &ByFieldAndForm<Match>) -> [f32; 3] {
    let score = |field: Field, form: Form| found[field as usize][form as usize].score;
    [
        score(Field::TestCode, Form::Name)
            + score(Field::TestCode, Form::Pair)
            + 0.3 * score(Field::TestCode, Form::Word),
        score(Field::Title, Form::Word) + score(Field::Report, Form::Word) + score(Field::Report, Form::Pair),
        score(Field::Report, Form::Name) + score(Field::Report, Form::Quote),
    ]
}

/// A score for each text from 0 to 1, where each kind of likeness is measured against the best text's.
fn relative(bm25: &Bm25, counts: &[Counts]) -> Vec<f32> {
    let all = Vec::from_iter(counts.iter().map(|counts| likeness(&bm25.score(counts))));
    let best = [0, 1, 2].map(|kind| all.iter().map(|scores| scores[kind]).fold(0.1, f32::max));
    all.iter().map(|scores| (0..3).map(|kind| scores[kind] / best[kind] / 3.0).sum()).collect()
}

/// All of a short test. Of a long one, such as a table of cases, its start and the rows that match best.
fn excerpt(board: &Board, id: PieceId, score: &mut impl FnMut(&str) -> f32) -> Vec<Range<usize>> {
    let Range { start, end } = board.piece(id).lines;
    if board.text(id).len() <= LONGEST_TEST {
        return Vec::from_iter(Some(start..end));
    }
    let rows = board::best_first((start..).zip(board.text(id).lines().map(score)));
    let close = rows.iter().take(3).filter(|(_, score)| *score >= rows[0].1 * CLOSE);
    let around = close.map(|(row, _)| row.saturating_sub(3).max(start)..end.min(row + 4));
    std::iter::once(start..end.min(start + 3)).chain(around).collect()
}

/// Snapshot files are named after their test file, and their entries after the tests.
fn snapshots(board: &mut Board, tests: &[(PieceId, Vec<Range<usize>>)]) -> Vec<(FileId, Range<usize>)> {
    let mut found = Vec::new();
    for &(test, _) in tests {
        let (title, stem) = (board.piece(test).name.clone(), board.catalog.files[test.0].module_name().to_owned());
        let is_its = |path: &str| {
            let name = path.rsplit('/').next().unwrap_or(path);
            (name.ends_with(".snap") || name.ends_with(".ambr")) && name.contains(&stem) && !title.is_empty()
        };
        for file in Vec::from_iter((0..board.catalog.files.len()).filter(|&file| is_its(board.path(file))).take(40)) {
            let is_named_after_test = board.path(file).contains(title.trim_start_matches("test_"));
            if !is_named_after_test && !board.catalog.files[file].module_name().starts_with(&stem) {
                continue;
            }
            board.catalog.files[file].name();
            board.open([file], usize::MAX);
            let Some(source) = board.open.get(&file) else { continue };
            let lines = Vec::from_iter(source.lines.text.lines());
            let starts = (0..lines.len())
                .filter(|&line| ["exports[", "# name:"].iter().any(|start| lines[line].starts_with(start)));
            let starts = Vec::from_iter(starts.chain([lines.len()]));
            let entries =
                starts.windows(2).filter(|entry| lines[entry[0]].contains(&title)).map(|entry| entry[0]..entry[1]);
            found.extend(
                entries
                    .chain((starts.len() == 1 && is_named_after_test).then_some(0..lines.len()))
                    .map(|lines| (file, lines)),
            );
        }
    }
    found
}
