//! The files and symbols that a model said were missing.

use std::collections::BTreeSet;

use super::board::{Board, PieceId};
use super::catalog::FileId;
use super::places::{Place, Reference};
use super::words;

/// How many definitions of one name are shown.
const MOST_DEFINERS: usize = 3;
/// A text this short is a list of names, not a sentence.
const MOST_BARE_WORDS: usize = 3;

/// In bytes: how much of a request is read for symbols.
const LONGEST_REQUEST: usize = 2000;

#[derive(Default)]
pub struct Wanted {
    pub pieces: Vec<PieceId>,
    pub files: Vec<FileId>,
}

impl Wanted {
    pub fn find(board: &mut Board, text: &str, places: &[Place], allowance: usize) -> Self {
        if text.is_empty() {
            return Self::default();
        }
        let text = &text[..text.floor_char_boundary(LONGEST_REQUEST)];
        let mut files: Vec<_> = places.iter().map(|place| place.file).collect();
        let is_path =
            |name: &str| places.iter().any(|place| matches!(&place.form, Reference::Path(path) if path.contains(name)));
        let items = text.split([',', ';', '\n']).flat_map(|item| {
            let is_bare = item.split_whitespace().count() <= MOST_BARE_WORDS;
            words::mentions(item).map(move |mention| (is_bare, mention))
        });
        let mentions: Vec<_> = items.collect();
        let leaders = board.leaders();
        let mut symbols = Vec::new();
        for (is_bare, mention) in &mentions {
            let is_sure =
                *is_bare || mention.name.starts_with(char::is_uppercase) || mention.is_code && !is_path(mention.name);
            let definers: BTreeSet<_> = board.definitions.files(mention.name).collect();
            let mut best: Vec<_> =
                leaders.iter().map(|(file, _)| *file).filter(|file| definers.contains(file)).collect();
            if !is_sure || best.iter().any(|file| files.contains(file)) {
                best.retain(|file| files.contains(file));
            }
            symbols.extend(best.into_iter().take(MOST_DEFINERS).map(|file| (file, mention)));
        }
        board.open(symbols.iter().map(|(file, _)| *file).chain(files.iter().copied()), allowance);
        files.retain(|file| board.open.contains_key(file));

        // Definitions come before the members of classes, which may not all fit.
        let (mut pieces, mut members) = (Vec::new(), Vec::new());
        for (file, mention) in symbols {
            let Some(source) = board.open.get(&file) else { continue };
            let mut own: Vec<_> =
                (0..source.pieces.len()).filter(|&piece| source.pieces[piece].name == mention.name).collect();
            if own.iter().any(|&piece| source.owner(piece) == mention.owner) {
                own.retain(|&piece| source.owner(piece) == mention.owner);
            }
            let is_inside = |&piece: &usize| source.headings(piece).any(|heading| own.contains(&heading));
            members.extend((0..source.pieces.len()).filter(is_inside).map(|piece| (file, piece)));
            pieces.extend(own.into_iter().map(|piece| (file, piece)));
        }
        pieces.extend(members);
        Self { pieces, files }
    }
}
