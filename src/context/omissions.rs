//! Says what is not in the prompt, and why.

use std::collections::BTreeSet;

use super::basket::Basket;
use super::board::{Board, PieceId};
use super::catalog::FileId;
use super::kind::Omission;
use super::pack::{self, LeftOut};
use super::rank::Ranking;
use super::words;
use crate::lang;
use crate::secrets::Masks;
use crate::tools::ProjectPath;

/// How many files that nobody asked for are listed as never searched.
const UNSEARCHED_LISTED: usize = 20;
const UNSEEN_NAMED: usize = 40;

/// The likeliest definitions that are not shown, as lines of `path: name, name` within `limit` bytes.
pub fn unseen(board: &Board, basket: &Basket, likeliest: &[(PieceId, f32)], limit: usize, masks: &Masks) -> String {
    let mut files: Vec<(FileId, Vec<String>)> = Vec::new();
    let mut size = pack::UNSEEN_FRAME_SIZE;
    for &(id, _) in likeliest.iter().filter(|(id, _)| !basket.has(*id)).take(UNSEEN_NAMED) {
        let (path, own) = (board.path(id.0), board.label(id));
        // The rest of something that is partly shown is already marked by a gap.
        let is_begun = |heading| board.piece((id.0, heading)).name == own && basket.has((id.0, heading));
        if own == path || words::leading(own).0 != own || board.open[&id.0].headings(id.1).any(is_begun) {
            continue;
        }
        let owner =
            board.open[&id.0].owner(id.1).filter(|owner| !owner.is_empty() && words::leading(owner).0 == *owner);
        let name = owner.map_or(own.to_owned(), |owner| format!("{owner}.{own}"));
        let place = files.iter().position(|(file, _)| *file == id.0);
        let is_new = place.is_none_or(|place| !files[place].1.contains(&name));
        let cost = name.len() + 2 + if place.is_some() { 0 } else { path.len() + 1 };
        if !is_new || size + cost > limit || path.contains('\n') || masks.mask(&name) != name {
            continue;
        }
        size += cost;
        match place {
            Some(place) => files[place].1.push(name),
            None => files.push((id.0, vec![name])),
        }
    }
    files.into_iter().map(|(file, names)| format!("{}: {}\n", board.path(file), names.join(", "))).collect()
}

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
