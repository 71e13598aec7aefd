//! Runs the signals in order: all files by their words, then the pieces of the few that lead.

use super::Query;
use super::bm25::Bm25;
use super::board::{self, Board, PieceId};
use super::catalog::{Catalog, FileId};
use super::evidence::{Evidence, Signal};
use super::kind::{Kind, Omission};
use super::lines;
use super::outline::LONGEST_PIECE;
use super::places::{self, Place, Reference};
use super::signals::calls::Spread;
use super::signals::history::History;
use super::signals::names::{self, Names};
use super::signals::{calls, counterparts, failing, neighbours, priors, references, titles, wording};
use super::terms::{Field, Terms};
use super::wanted::Wanted;
use super::weights::Level;
use crate::text;
use crate::tools::{Project, ToolError};

/// In bytes, for each text of a query. Of a longer one, the start and the end are read.
const LONGEST_TEXT: usize = 32 << 10;
/// In bytes: how much of the leading files is parsed, unless the budget is larger.
const LEADERS_ALLOWANCE: usize = 900 << 10;
/// In bytes: how much more is parsed at each step along calls.
const STEP_ALLOWANCE: usize = 120 << 10;
const FEWEST_LEADERS: usize = 8;
const MOST_LEADERS: usize = 40;

pub struct Ranking<'a> {
    pub board: Board<'a>,
    pub failing: Vec<PieceId>,
    pub wanted: Wanted,
    /// The files in or under those that the user named, best first.
    pub given: Vec<FileId>,
}

pub fn rank<'a>(project: &'a Project, query: &Query) -> Result<Ranking<'a>, ToolError> {
    let room = text::bytes_in(query.budget);
    let mut board = Board::new(Catalog::list(project, query.files)?, LONGEST_PIECE.min(room / 2));
    let [description, log, output, need] = [query.description, query.log, query.test_output, query.wanted]
        .map(|text| text::head_and_tail(text, LONGEST_TEXT));
    let [described, logged, printed, needed] =
        [&description, &log, &output, &need].map(|text| places::find(text, &board.catalog));
    described.iter().chain(&needed).for_each(|place| admit(&mut board, place));

    let failing = failing::locate(&mut board, query.failing_tests, &printed);
    let test_code: String = failing.iter().map(|&test| board.text(test)).collect();
    let test_code = text::head_and_tail(&test_code, LONGEST_TEXT);
    let title = description.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    let texts = [
        (Field::Title, title),
        (Field::Report, &description),
        (Field::Report, &log),
        (Field::Report, &need),
        (Field::TestOutput, &output),
        (Field::TestCode, &test_code),
    ];
    let plain = texts.map(|(field, text)| {
        (field, if field == Field::Report { lines::without_plumbing(text) } else { text.to_owned() })
    });
    let terms = Terms::of(plain.iter().map(|(field, text)| (*field, text.as_str())));
    let (survey, history) = std::thread::scope(|scope| {
        let history = scope.spawn(|| History::read(project));
        (board.catalog.survey(&terms, |_| true), history.join().unwrap_or_default())
    });
    board.definitions = survey.definitions;
    let bm25 = Bm25::new(&terms, &survey.counts);
    let names = Names::of(&texts, &bm25);
    // A path in a test run's output is mostly noise, unless it is a frame.
    let printed = printed.into_iter().filter(|place| !matches!(place.form, Reference::Path(_)));
    let places: Vec<_> = described.into_iter().chain(logged).chain(printed).collect();

    priors::weigh_files(&mut board, &survey.counts);
    wording::weigh_files(&mut board, &bm25, &survey.counts);
    titles::weigh_files(&mut board, &terms);
    names.weigh_files(&mut board);
    names::weigh_mentioned_files(&mut board, title, &description, &bm25);
    history.weigh_files(&mut board, &terms);
    references::weigh_files(&mut board, &places);
    counterparts::weigh_files(&mut board, &failing);
    let seeds = failing.iter().map(|&test| (test, 1.0 / (failing.len() as f32).powf(0.7))).collect();
    calls::spread(
        &mut board,
        seeds,
        Spread { steps: 6, allowance: STEP_ALLOWANCE, signal: |step| Signal::Exercised(step.min(3)) },
    );

    let given = open_leaders(&mut board, query, room);
    let wanted = Wanted::find(&mut board, &need, &needed, room);
    let seeds = names.named(&board);
    calls::spread(&mut board, seeds, Spread { steps: 2, allowance: STEP_ALLOWANCE / 2, signal: Signal::Reached });

    priors::weigh_pieces(&mut board);
    wording::weigh_pieces(&mut board, &terms);
    titles::weigh_pieces(&mut board, &terms);
    names.weigh_pieces(&mut board);
    history.weigh_pieces(&mut board);
    references::weigh_pieces(&mut board, &places);
    for (&file, source) in &board.open {
        let scores: Vec<_> = source.evidence.iter().map(|piece| piece.score(Level::Piece) * 3.0).collect();
        board.evidence[file].add(Signal::Pieces, board::log_sum_exp(&scores) / 3.0, "");
        let outside_tests = source.evidence.iter().zip(&source.pieces).filter(|(_, piece)| !piece.is_inline_test);
        let highlights = Evidence::strongest(outside_tests.map(|(evidence, _)| evidence));
        board.evidence[file].add(Signal::Highlights, highlights.score(Level::Highlight), "");
    }
    neighbours::weigh(&mut board);
    Ok(Ranking { board, failing, wanted, given })
}

/// A lock file or a generated one is read once the task gives its path.
fn admit(board: &mut Board, place: &Place) {
    let file = &mut board.catalog.files[place.file];
    let is_passing_frame = file.omission == Some(Omission::Vendored) && matches!(place.form, Reference::Frame { .. });
    if place.certainty == 1.0 && !matches!(place.form, Reference::Module(_)) && !is_passing_frame {
        file.name();
    }
}

/// Opens the files that the user named, the leading files, and tests to take as an example. Returns the first.
fn open_leaders(board: &mut Board, query: &Query, room: usize) -> Vec<FileId> {
    let leaders: Vec<_> = board.leaders().into_iter().map(|(file, _)| file).collect();
    let files = &board.catalog.files;
    let is_given = |&file: &FileId| query.files.iter().any(|path| files[file].is_under(path));
    let mut given: Vec<_> = leaders.iter().copied().filter(is_given).collect();
    given.sort_by_key(|&file| !files[file].is_named);
    let named: Vec<_> = leaders.iter().copied().filter(|&file| files[file].is_named).take(MOST_LEADERS).collect();
    let tests = leaders.iter().copied().filter(|&file| files[file].kind == Kind::Test).take(200);
    let is_counterpart = |&test: &FileId| counterparts::subjects(&board.catalog, test).contains(&leaders[0]);
    let example = tests.clone().find(is_counterpart).or(tests.clone().next());

    let allowance = LEADERS_ALLOWANCE.max(room.saturating_mul(3));
    board.open(given.iter().copied(), allowance);
    board.open(named, allowance);
    let leading = |number| leaders.iter().copied().take(number);
    let opened = |board: &Board| board.open.values().map(|source| source.lines.text.len()).sum::<usize>();
    let before = opened(board);
    board.open(leading(FEWEST_LEADERS).chain(example), usize::MAX);
    let spent = opened(board) - before;
    board.open(leading(MOST_LEADERS.max(room / 2000)), allowance.saturating_sub(spent));
    given
}
