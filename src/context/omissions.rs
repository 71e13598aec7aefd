//! Says what is not in the prompt, and why.

use std::collections::BTreeSet;

use super::basket::Basket;
use super::catalog::FileId;
use super::kind::Omission;
use super::pack::LeftOut;
use super::rank::Ranking;
use crate::lang;
use crate::tools::ProjectPath;

/// How many files that nobody asked for are listed as never searched.
const UNSEARCHED_LISTED: usize = 20;

/// What was asked for and is not shown, then the `ranked` files that are not, then what is never searched.
pub fn list(ranking: &Ranking, basket: &Basket, ranked: &[FileId]) -> Vec<LeftOut> {
    let (board, files) = (&ranking.board, &ranking.board.catalog.files);
    let entry = |file: FileId, reason| LeftOut {
        path: files[file].path.clone(),
        reason: files[file].omission.unwrap_or(reason),
    };
    let is_empty = |file| board.open.get(&file).is_some_and(|source| source.pieces.is_empty());
    let is_unseen = |&file: &FileId| !basket.has_file(file) && !is_empty(file);

    let asked_for = (0..files.len()).filter(|&file| files[file].is_named).chain(ranking.given.iter().copied());
    let asked_for = asked_for.filter(is_unseen).map(|file| entry(file, Omission::NoRoom));
    let reason = if basket.is_nearly_full() { Omission::NoRoom } else { Omission::Unlikely };
    let runners_up = ranked.iter().copied().filter(is_unseen).map(|file| entry(file, reason));
    let unsearched = files.iter().filter_map(|file| {
        let reason = file.omission.filter(|reason| !matches!(reason, Omission::Binary | Omission::Translations))?;
        let folder = lang::vendor_folder(file.path.as_str()).filter(|_| reason == Omission::Vendored);
        Some((reason, folder.unwrap_or(file.path.as_str())))
    });
    let unsearched = unsearched.collect::<BTreeSet<_>>().into_iter().take(UNSEARCHED_LISTED);
    let unsearched = unsearched.map(|(reason, path)| LeftOut { path: ProjectPath::trusted(path), reason });

    let mut seen = BTreeSet::new();
    asked_for.chain(runners_up).chain(unsearched).filter(|entry| seen.insert(entry.path.clone())).collect()
}
