//! Chooses what to show: what was asked for, then the pieces with the most chance for their size.

use std::collections::BTreeSet;

use super::Query;
use super::basket::Basket;
use super::board::{self, Board, PieceId};
use super::catalog::FileId;
use super::kind::{self, Omission};
use super::outline::Role;
use super::pack::{LeftOut, Pack, RankedFile};
use super::rank::Ranking;
use super::weights::Level;
use crate::secrets::Masks;
use crate::text;
use crate::tools::ProjectPath;

/// In bytes. A file this small is shown whole.
const SMALL_FILE: usize = 2500;
const LONGEST_EXAMPLE: usize = 1500;
const FAILING_TESTS_SHOWN: usize = 3;
/// How many of the leading files are listed even if nothing of them is shown.
const FILES_LISTED: usize = 10;
const OMISSIONS_LISTED: usize = 20;
const FILE_SHARPNESS: f32 = 0.8;
const PIECE_SHARPNESS: f32 = 0.8;
const PIECE_OVERHEAD: f32 = 150.0;
const SIZE_AVERSION: f32 = 0.8;
const DOUBT_WITH_TEST: f32 = 0.08;
const DOUBT: f32 = 0.01;
const IMPORTS_CHANCE: f32 = 0.15;

pub fn select(ranking: &Ranking, query: &Query, masks: &Masks) -> Pack {
    let board = &ranking.board;
    let room = text::bytes_in(query.budget);
    let mut basket = Basket::new(board, masks, room);
    let chances = board.chances(FILE_SHARPNESS, PIECE_SHARPNESS);

    for &(file, piece) in &ranking.wanted.pieces {
        basket.add(file, [piece], "the model asked for it");
    }
    add_files(&mut basket, board, &ranking.wanted.files, &chances, "the model asked for it");
    add_files(&mut basket, board, &ranking.given, &chances, "named with --file");

    basket.limit = basket.spent + (room - basket.spent) / 3;
    for &test in ranking.failing.iter().take(FAILING_TESTS_SHOWN) {
        add_test(&mut basket, board, test, "the failing test");
    }
    let example = example(board, &chances).filter(|_| ranking.failing.is_empty());
    let reserved = example.map_or(0, |test| (board.text(test).len() + LONGEST_EXAMPLE / 2).min(room / 8));
    basket.limit = room - reserved;
    let is_full = add_likeliest(&mut basket, board, &chances, !ranking.failing.is_empty());
    basket.limit = room;
    if let Some(test) = example {
        add_test(&mut basket, board, test, "a nearby test, as an example");
    }

    let ranked = board::best_first(board.open.keys().map(|&file| (file, board.evidence[file].score(Level::File))));
    let mut listed: Vec<_> = ranked.into_iter().map(|(file, _)| file).enumerate().collect();
    listed.retain(|&(place, file)| {
        basket.has_file(file) || place < FILES_LISTED && board.evidence[file].why(Level::File).is_some()
    });
    let listed: Vec<_> = listed.into_iter().map(|(_, file)| file).collect();
    let left_out = left_out(ranking, &basket, &listed, is_full);
    let snippets = basket.snippets();
    let files = listed.into_iter().map(|file| {
        let path = board.catalog.files[file].path.clone();
        let own = board.evidence[file].why(Level::File).map(|why| masks.mask(&why).into_owned());
        let why =
            own.or_else(|| snippets.iter().find(|snippet| snippet.path == path).map(|snippet| snippet.why.clone()));
        RankedFile { path, why: why.unwrap_or_default() }
    });
    Pack { files: files.collect(), snippets, left_out }
}

/// Whole if all fit. Otherwise each file's best piece, and then the others by their chance.
fn add_files(basket: &mut Basket, board: &Board, files: &[FileId], chances: &[(PieceId, f32)], why: &str) {
    let files: BTreeSet<_> = files.iter().collect();
    let pieces = chances.iter().map(|(id, _)| *id).filter(|(file, _)| files.contains(file));
    let mut seen = BTreeSet::new();
    let (best, others): (Vec<_>, Vec<_>) = pieces.partition(|(file, _)| seen.insert(*file));
    for (file, piece) in best {
        if basket.add(file, [piece], why) {
            basket.add(file, board.open[&file].imports(), why);
        }
    }
    for (file, piece) in others {
        basket.add(file, [piece], why);
    }
}

fn add_test(basket: &mut Basket, board: &Board, (file, piece): PieceId, why: &str) {
    let source = &board.open[&file];
    let parts =
        (piece..source.pieces.len()).take_while(|&part| part == piece || source.headings(part).any(|h| h == piece));
    let is_small = source.lines.text.len() <= SMALL_FILE;
    if !(is_small && basket.add(file, 0..source.pieces.len(), why)) && basket.add(file, parts, why) {
        basket.add(file, source.imports().take(1), "imports");
    }
}

/// Goes on until what is left has too little chance to be worth its tokens. Returns whether room ran out first.
fn add_likeliest(basket: &mut Basket, board: &Board, chances: &[(PieceId, f32)], has_failing_test: bool) -> bool {
    let size = |id| board.text(id).len() as f32 + PIECE_OVERHEAD;
    let candidates = chances.iter().filter(|&&(id, _)| board.evidence[id.0].why(Level::File).is_some());
    let by_worth = board::best_first(candidates.map(|&(id, chance)| (id, chance / size(id).powf(SIZE_AVERSION))));
    let chance_of: std::collections::BTreeMap<_, _> = chances.iter().copied().collect();
    let mut of_files = std::collections::BTreeMap::<FileId, f32>::new();
    chances.iter().for_each(|&((file, _), chance)| *of_files.entry(file).or_default() += chance);
    let doubt = if has_failing_test { DOUBT_WITH_TEST } else { DOUBT };
    let (mut left, mut is_full) = (1.0, false);
    for (id @ (file, piece), _) in by_worth {
        if left < doubt && basket.spent > text::bytes_in(1200) {
            break;
        }
        left -= chance_of[&id];
        let source = &board.open[&file];
        let why = source.evidence[piece].why(Level::Piece).or_else(|| board.evidence[file].why(Level::File));
        let why = why.unwrap_or_default();
        let is_whole = source.lines.text.len() <= SMALL_FILE && basket.add(file, 0..source.pieces.len(), &why);
        if !is_whole && !basket.add(file, [piece], &why) {
            is_full = true;
        } else if of_files[&file] > IMPORTS_CHANCE {
            basket.add(file, source.imports(), "imports");
        }
    }
    is_full
}

/// A short test that is close to the task, for the model to write its own in the same style.
fn example(board: &Board, chances: &[(PieceId, f32)]) -> Option<PieceId> {
    let leader = chances.iter().map(|(id, _)| *id).find(|&id| !board.is_test(id))?.0;
    let is_example = |&id: &PieceId| {
        let (piece, text) = (board.piece(id), board.text(id));
        let is_case =
            piece.name.to_lowercase().starts_with("test") || piece.name.contains(' ') || text.contains("test]");
        board.is_test(id) && piece.role == Role::Function && is_case && text.len() <= LONGEST_EXAMPLE
    };
    let mut tests = chances.iter().map(|(id, _)| *id).filter(is_example);
    tests.clone().find(|test| test.0 == leader).or_else(|| tests.next())
}

/// What was asked for or ranks high and is not shown, then a sample of what is never searched.
fn left_out(ranking: &Ranking, basket: &Basket, listed: &[FileId], is_full: bool) -> Vec<LeftOut> {
    let files = &ranking.board.catalog.files;
    let entry = |file: FileId, reason| LeftOut { path: files[file].path.clone(), reason };
    let refused = (0..files.len())
        .filter(|&file| files[file].is_named)
        .filter_map(|file| Some(entry(file, files[file].omission?)));
    let is_unseen = |&&file: &&FileId| {
        !basket.has_file(file) && ranking.board.open.get(&file).is_none_or(|source| source.lines.count() > 0)
    };
    let given = ranking
        .given
        .iter()
        .chain(&ranking.wanted.files)
        .filter(is_unseen)
        .map(|&file| entry(file, files[file].omission.unwrap_or(Omission::NoRoom)));
    let reason = if is_full { Omission::NoRoom } else { Omission::Unlikely };
    let runners_up = listed.iter().filter(is_unseen).map(|&file| entry(file, reason));
    let unsearched: BTreeSet<_> = files
        .iter()
        .filter_map(|file| {
            let reason = file.omission.filter(|reason| !matches!(reason, Omission::Binary | Omission::Translations))?;
            let folder = kind::vendor_folder(file.path.as_str()).filter(|_| reason == Omission::Vendored);
            Some((reason, folder.unwrap_or(file.path.as_str())))
        })
        .collect();
    let unsearched = unsearched.into_iter().map(|(reason, path)| LeftOut { path: ProjectPath::trusted(path), reason });
    let mut seen = BTreeSet::new();
    let all = refused.chain(given).chain(runners_up).chain(unsearched.take(OMISSIONS_LISTED));
    all.filter(|entry| seen.insert(entry.path.clone())).collect()
}
