//! Finds a file by the path that a model wrote, and a definition by its name.

use std::collections::BTreeSet;

use super::board::{Board, Source};
use super::catalog::{Catalog, FileId};
use super::kind::Kind;
use super::outline::Role;

/// How many files are shown for a name that several define.
const MOST_DEFINERS: usize = 3;
const OPENED_BYTES: usize = 2 << 20;

/// The files that `written` may mean: itself, or else those whose path ends the same way.
pub fn files_at(catalog: &Catalog, written: &str) -> Vec<FileId> {
    let written = written.replace('\\', "/");
    let written = written.trim_start_matches("./");
    let ends_like = |long: &str, short: &str| long.strip_suffix(short).is_some_and(|rest| rest.ends_with('/'));
    let alike = (0..catalog.files.len()).filter(|&file| {
        let path = catalog.files[file].path.as_str();
        ends_like(path, written) || written.starts_with('/') && ends_like(written, path)
    });
    catalog.find(written).map_or_else(|| alike.collect(), |file| vec![file])
}

/// `Outer.name`, `Outer::name` or `Outer#name`, as the name and its owner.
pub fn split(symbol: &str) -> (&str, Option<&str>) {
    let symbol = symbol.split([' ', '(']).next().unwrap_or_default();
    let mut parts = symbol.rsplit(['.', ':', '#']).filter(|part| !matches!(*part, "" | "prototype"));
    (parts.next().unwrap_or_default(), parts.next().and_then(|owner| owner.split('<').next()))
}

/// The pieces of one file that define `symbol`, in order and with all that is inside them. `strictly` means that the
/// owner has to match too.
pub fn pieces(source: &Source, symbol: &str, strictly: bool) -> Vec<usize> {
    let (name, owner) = split(symbol);
    let all = || (0..source.pieces.len()).filter(|&piece| source.pieces[piece].role != Role::Imports);
    let fits = |&piece: &usize| {
        let is_inside = |owner| source.owner(piece) == Some(owner) || source.pieces[piece].name == owner;
        !strictly || owner.is_none_or(is_inside)
    };
    let by_title = Vec::from_iter(all().filter(|&piece| symbol.contains(' ') && source.pieces[piece].name == symbol));
    let by_name = Vec::from_iter(all().filter(|&piece| source.pieces[piece].name == name).filter(fits));
    let by_alias = Vec::from_iter(all().filter(|&piece| source.pieces[piece].defines(name)).filter(fits));
    let own = BTreeSet::from_iter([by_title, by_name].into_iter().find(|own| !own.is_empty()).unwrap_or(by_alias));
    let is_member =
        |piece| source.headings(piece).any(|heading| own.contains(&heading)) || is_method_of(source, piece, name);
    all().filter(|&piece| !name.is_empty() && (own.contains(&piece) || !own.is_empty() && is_member(piece))).collect()
}

fn is_method_of(source: &Source, piece: usize, name: &str) -> bool {
    source.pieces[piece].receiver.as_deref() == Some(name)
}

/// Where the project defines `symbol`: in the likeliest few files, and under the right owner if any file has it so.
pub fn anywhere(board: &mut Board, symbol: &str) -> Vec<(FileId, Vec<usize>)> {
    let (name, owner) = split(symbol);
    let definers = BTreeSet::from_iter(board.definitions.files(name));
    let owners =
        owner.into_iter().flat_map(|owner| board.definitions.files(owner).chain(board.catalog.with_module_name(owner)));
    let owners = BTreeSet::from_iter(owners);
    let mut files =
        Vec::from_iter(board.leaders().into_iter().map(|(file, _)| file).filter(|file| definers.contains(file)));
    for is_better in [&(|file: &FileId| owners.contains(file)) as &dyn Fn(&FileId) -> bool, &|&file| {
        board.catalog.files[file].kind == Kind::Source
    }] {
        if files.iter().any(is_better) {
            files.retain(is_better);
        }
    }
    files.truncate(MOST_DEFINERS);
    board.open(files.iter().copied(), OPENED_BYTES);
    let found = |strictly| {
        let all = files.iter().filter_map(|file| Some((*file, pieces(board.open.get(file)?, symbol, strictly))));
        Some(Vec::from_iter(all.filter(|(_, pieces)| !pieces.is_empty()))).filter(|found| !found.is_empty())
    };
    found(true).or_else(|| found(false)).unwrap_or_default()
}

/// The pieces that best hold the lines of `quote`, which may have been copied wrongly.
pub fn quoted(source: &Source, quote: &str) -> Vec<usize> {
    let telling = BTreeSet::from_iter(quote.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric)));
    let held =
        |piece| BTreeSet::from_iter(source.text(piece).lines().map(str::trim).filter(|line| telling.contains(line)));
    let best =
        (0..source.pieces.len()).rev().max_by_key(|&piece| held(piece).len()).filter(|&best| !held(best).is_empty());
    let Some(best) = best else { return Vec::new() };
    let beside = best.saturating_sub(1)..source.pieces.len().min(best + 2);
    beside.filter(|&piece| piece == best || !held(piece).is_subset(&held(best))).collect()
}
