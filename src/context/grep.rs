//! Answers `grep`: tests and fixtures included, and the hits spread over the files.

use std::collections::BTreeMap;

use regex::RegexBuilder;

use super::basket::Basket;
use super::board::{Board, PieceId};
use super::catalog::FileId;
use super::kind::Kind;
use super::{is_hand_written, map, symbols};
use crate::text::{self, pattern};
use crate::tools::{self, Search, Tools};

const MOST_FILES: usize = 20;
const MOST_HITS: usize = 30;
/// With this many hits or fewer, each gets two lines around it, and with twice as many, one.
const FEW_HITS: usize = 4;
const LONGEST_LINE: usize = 200;
const OPENED_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Hits {
    /// The likeliest files first, each with its masked lines and the indices of those that match.
    files: Vec<(FileId, Vec<String>, Vec<usize>)>,
    /// Matching files beyond those.
    more_files: usize,
    /// A path that the request named and the project does not have.
    unknown_path: Option<String>,
    /// The lines around each hit that the request asked for.
    around: Option<usize>,
}

/// `request` is what followed `grep`: perhaps flags, the pattern, and perhaps paths.
pub fn search(board: &mut Board, tools: &Tools, request: &str) -> Hits {
    let flags = pattern!(r"^(?:(?:-[rRnEiHIPe]+|-n?[ABC] ?(\d{1,3})) +)*").captures(request);
    let flag = |group| flags.as_ref().and_then(|flags| flags.get(group)).map_or("", |found| found.as_str());
    let (mut rest, ignore_case, mut places) = (&request[flag(0).len()..], flag(0).contains('i'), Vec::new());
    while let Some((before, files)) =
        rest.rsplit_once(' ').and_then(|(before, last)| Some((before, files_in(board, last)?)))
    {
        rest = before.trim_end();
        places.extend(files);
    }
    places.sort_unstable();
    let is_path = |word: &str| word.contains('/') && word.chars().all(|c| c.is_alphanumeric() || "/._-*".contains(c));
    let unknown = rest.rsplit_once(' ').filter(|(_, last)| places.is_empty() && is_path(last));
    let mut hits = find_as_meant(board, tools, rest, ignore_case, &places);
    if let Some((pattern, path)) = unknown.filter(|_| hits.is_empty() || rest.contains('|')) {
        hits = Hits { unknown_path: Some(path.to_owned()), ..find_as_meant(board, tools, pattern, ignore_case, &[]) };
    }
    board.open(
        hits.files
            .iter()
            .map(|(file, ..)| *file)
            .filter(|&file| board.catalog.files[file].omission.is_none())
            .collect::<Vec<_>>(),
        OPENED_BYTES,
    );
    Hits { around: flag(1).parse().ok(), ..hits }
}

/// Models write quotes, grep's `a\|b`, and code with unescaped brackets, as often as the syntax that is asked for.
fn find_as_meant(board: &Board, tools: &Tools, written: &str, ignore_case: bool, places: &[FileId]) -> Hits {
    let pattern =
        ['"', '\'', '`'].iter().find_map(|&quote| written.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(written);
    let mut readings = vec![pattern.to_owned(), pattern.replace(r"\|", "|"), regex::escape(pattern)];
    readings.dedup();
    readings
        .iter()
        .map(|pattern| find(board, tools, pattern, ignore_case, places))
        .find(|hits| !hits.is_empty())
        .unwrap_or_default()
}

/// The files that a word means, if it is a file, a folder or a glob of the project.
fn files_in(board: &Board, word: &str) -> Option<Vec<FileId>> {
    let word = word.trim_matches(['"', '\'']).trim_start_matches("./");
    let (files, folder) = (&board.catalog.files, format!("{}/", word.trim_end_matches('/')));
    let glob = tools::glob(word).ok().filter(|_| word.contains("*.") || word.contains('*') && word.contains('/'));
    let is_in =
        |path: &str| word == "." || path.starts_with(&folder) || glob.as_ref().is_some_and(|glob| glob.is_match(path));
    let inside = (0..files.len()).filter(|&file| is_in(files[file].path.as_str()));
    let found = Vec::from_iter(inside.chain(symbols::files_at(&board.catalog, word)));
    (!found.is_empty()).then_some(found)
}

fn find(board: &Board, tools: &Tools, pattern: &str, ignore_case: bool, places: &[FileId]) -> Hits {
    let search = Search { ignore_case, files_only: true, limit: usize::MAX, ..Search::new(pattern) };
    let matching = tools.search(&search).map(|page| page.results).unwrap_or_default();
    let files = &board.catalog.files;
    let is_wanted = |file: &FileId| match places {
        [] => is_hand_written(&files[*file].path),
        _ => places.binary_search(file).is_ok(),
    };
    let mut found =
        Vec::from_iter(matching.iter().filter_map(|hit| board.catalog.find(hit.path.as_str())).filter(is_wanted));
    let places = BTreeMap::from_iter(board.leaders().into_iter().enumerate().map(|(place, (file, _))| (file, place)));
    found.sort_by_key(|file| places.get(file).copied().unwrap_or(usize::MAX));
    // Tests rank last, so many matching sources would crowd them out.
    let mut tests = Vec::from_iter(found.extract_if(.., |file| files[*file].kind == Kind::Test));
    let later = tests.split_off(tests.len().min(MOST_FILES / 4));
    let cut = found.len().min(MOST_FILES - tests.len());
    found.splice(cut..cut, tests);
    found.extend(later);

    let regex = RegexBuilder::new(pattern).case_insensitive(ignore_case).build().ok();
    // Lines are matched again once masked, so that a search cannot guess at a secret.
    let read = |&file: &FileId| {
        let lines =
            Vec::from_iter(tools.read(files[file].path.as_str(), 1, None).ok()?.text.lines().map(str::to_owned));
        let hits = Vec::from_iter(
            (0..lines.len()).filter(|&line| regex.as_ref().is_some_and(|regex| regex.is_match(&lines[line]))),
        );
        (!hits.is_empty()).then_some((file, lines, hits))
    };
    Hits {
        files: found.iter().take(MOST_FILES).filter_map(read).collect(),
        unknown_path: None,
        around: None,
        more_files: found.len().saturating_sub(MOST_FILES),
    }
}

impl Hits {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// The pieces that hold the hits.
    pub fn pieces<'a>(&'a self, board: &'a Board) -> impl Iterator<Item = PieceId> + 'a {
        let hits = self.files.iter().flat_map(|(file, _, hits)| hits.iter().map(move |line| (*file, line + 1)));
        hits.filter_map(|(file, line)| Some((file, board.open.get(&file)?.at_line(line)?)))
    }

    /// The hits that are not in `basket` already, in about `bytes`.
    pub fn render(&self, board: &Board, basket: &Basket, request: &str, bytes: usize) -> String {
        let total: usize = self.files.iter().map(|(.., hits)| hits.len()).sum();
        let reach = self.around.unwrap_or(0);
        let unseen = Vec::from_iter(self.files.iter().map(|(file, lines, hits)| {
            let wanted = |hit: usize| hit.saturating_sub(reach)..lines.len().min(hit + reach + 1);
            Vec::from_iter(hits.iter().copied().filter(|&hit| !wanted(hit).all(|line| basket.has_line(*file, line))))
        }));
        let fresh: usize = unseen.iter().map(Vec::len).sum();
        let mut tally = format!("{} in {}", text::count(total, "line"), text::count(self.files.len(), "file"));
        if self.more_files > 0 {
            tally += &format!(", and {} more files that are not listed: narrow it with a path", self.more_files);
        }
        if let Some(path) = &self.unknown_path {
            tally += &format!("; there is no {path}, so all files were searched");
        }
        if fresh < total {
            tally += &format!("; {} in the code above", total - fresh);
        }
        // Each file gets its first hit before any gets a second.
        let mut turns = Vec::from_iter(
            unseen.iter().enumerate().flat_map(|(file, hits)| (0..hits.len()).map(move |turn| (turn, file))),
        );
        turns.sort_unstable();
        let shown = |most: usize| {
            let around = self.around.unwrap_or(usize::from(fresh <= FEW_HITS) + usize::from(fresh <= 2 * FEW_HITS));
            let files = unseen.iter().enumerate().filter(|(_, hits)| !hits.is_empty()).map(|(index, hits)| {
                let taken = turns.iter().take(most).filter(|(_, file)| *file == index).count();
                self.of_file(board, index, &hits[..taken], hits.len() - taken, around)
            });
            format!("<grep>\n{request}: {tally}\n{}</grep>\n", files.collect::<String>())
        };
        let mut sizes = (0..=MOST_HITS.min(fresh)).rev().map(shown);
        sizes.find(|text| text.len() <= bytes).unwrap_or_default()
    }

    fn of_file(&self, board: &Board, index: usize, hits: &[usize], more: usize, around: usize) -> String {
        let (file, lines, _) = &self.files[index];
        let (mut text, mut next, mut heading) = (String::new(), 0, String::new());
        for &hit in hits {
            let piece = board.open.get(file).and_then(|source| source.at_line(hit + 1));
            let symbol = piece.and_then(|piece| map::symbol(board, (*file, piece))).map(|symbol| format!("::{symbol}"));
            let place = format!("{}{}\n", board.path(*file), symbol.unwrap_or_default());
            if place != heading {
                text += &place;
                heading = place;
            }
            for (line, code) in
                lines.iter().enumerate().take(hit + around + 1).skip(next.max(hit.saturating_sub(around)))
            {
                let cut = code.floor_char_boundary(LONGEST_LINE);
                text += &format!("{}:{}{}\n", line + 1, &code[..cut], if cut < code.len() { "[…]" } else { "" });
                next = line + 1;
            }
        }
        match more {
            0 => text,
            _ => format!("{text}[… {more} more in {} …]\n", board.path(*file)),
        }
    }
}
