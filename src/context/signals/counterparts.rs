//! From a test to the code that it is named after: `test_stats.py`, `stats.test.js` and `stats_test.go` test `stats`.

use crate::context::board::{self, Board, PieceId};
use crate::context::catalog::{Catalog, FileId};
use crate::context::evidence::Signal;
use crate::context::kind::Kind;
use crate::lang;

const MATCHING_TESTS: usize = 8;

pub fn weigh_files(board: &mut Board, failing: &[PieceId]) {
    let is_test = |&(file, _): &(FileId, f32)| board.catalog.files[file].kind == Kind::Test;
    let matching: Vec<_> = board.leaders().into_iter().filter(is_test).take(MATCHING_TESTS).collect();
    let chances = board::softmax(matching.iter().map(|(_, score)| score / 2.0));
    let matching = matching.iter().zip(chances).map(|(&(test, _), chance)| (test, Signal::MatchingCounterpart, chance));
    let failing = failing.iter().map(|&(test, _)| (test, Signal::FailingCounterpart, 1.0 / failing.len() as f32));
    for (test, signal, amount) in matching.chain(failing) {
        let subjects = subjects(&board.catalog, test);
        for &file in &subjects {
            board.evidence[file].add(signal, amount / subjects.len() as f32, board.catalog.files[test].path.as_str());
        }
    }
}

/// The source files that a file of tests is for. A source file's tests are its own.
pub fn subjects(catalog: &Catalog, test: FileId) -> Vec<FileId> {
    let file = &catalog.files[test];
    if file.kind != Kind::Test {
        return vec![test];
    }
    let is_marker = |word: &str| matches!(word, "test" | "tests" | "spec" | "Test" | "Tests" | "__tests__" | "src");
    let sources = |name: &str| {
        let namesakes = catalog.with_module_name(lang::without_test_marker(name));
        namesakes.filter(|&id| catalog.files[id].kind == Kind::Source).collect::<Vec<_>>()
    };
    // For a file such as `stats/tests.py`, use the folder's name.
    let names = file.module().rsplit('/').take(2).filter(|name| !is_marker(name));
    let mut found = names.map(sources).find(|found| !found.is_empty()).unwrap_or_default();
    let shared =
        |&id: &FileId| catalog.files[id].folder().split('/').filter(|part| file.folder().contains(part)).count();
    let nearest = found.iter().map(shared).max();
    found.retain(|id| Some(shared(id)) == nearest);
    found
}
