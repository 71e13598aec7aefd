//! Shows exactly what a model asked for, and says what was not found or did not fit.

use std::collections::BTreeSet;

use super::ask::Ask;
use super::basket::Basket;
use super::board::{Board, PieceId};
use super::catalog::FileId;
use super::map;
use super::outline::Role;
use super::requests::{Found, Request};
use crate::secrets::Masks;

/// Anything of more bytes than this is shown in part, with the names of the rest, unless it is asked for twice.
const LONGEST_CLASS: usize = 8000;
const LONGEST_FUNCTION: usize = 10_000;
const LONGEST_FILE: usize = 12_000;
/// The bytes of such a part, and of those names.
const PART: usize = 4000;
const NAMES: usize = 1000;
const GREP: usize = 3000;
/// The bytes for all that earlier replies asked for, apart from the places that they edited.
const EARLIER: usize = 20_000;
/// When a search finds only this many places in the sources, short ones are shown whole, which saves a look.
const FEW_PLACES: usize = 2;
const SHORT_PLACE: usize = 1500;
const IMPORTS: usize = 700;

const ASKED: &str = "the model asked for it";

pub struct Answerer<'a, 'b> {
    pub board: &'a Board<'a>,
    pub basket: &'b mut Basket<'a>,
    /// Each piece's chance of being the one to change, best first.
    pub chances: &'b [(PieceId, f32)],
    pub masks: &'a Masks,
}

impl Answerer<'_, '_> {
    /// Adds the code to the basket, and returns what the model has to be told about it.
    pub fn add_code(&mut self, requests: &[Request]) -> String {
        let is_urgent = |request: &&Request| request.is_latest || matches!(request.ask, Ask::Edited { .. });
        let (mut urgent, mut earlier): (Vec<_>, Vec<_>) = requests.iter().partition(is_urgent);
        // A whole file gives way once the model has asked for parts of it.
        let narrowed =
            BTreeSet::from_iter(urgent.iter().flat_map(|request| request.pieces(self.board)).map(|(file, _)| file));
        let is_file = |request: &&Request| matches!(request.found[..], [Found::File(_)]);
        earlier.retain(|request| !matches!(request.found[..], [Found::File(file)] if narrowed.contains(&file) && self.size(file) > PART));
        urgent.sort_by_key(is_file);
        earlier.sort_by_key(is_file);

        let mut notes = String::new();
        for request in urgent {
            let remarks = Vec::from_iter(request.found.iter().filter_map(|found| self.add(request, found)));
            for remark in request.remark.iter().chain(&remarks) {
                notes += &format!("{}: {}\n", request.ask, remark.trim_end());
            }
        }
        let limit = self.basket.narrow(EARLIER);
        for request in earlier {
            if request.found.iter().filter_map(|found| self.add(request, found)).count() > 0 {
                notes += &format!("{}: asked for earlier, and not all shown again\n", request.ask);
            }
        }
        self.basket.widen(limit);
        let asked = requests.iter().flat_map(|request| request.pieces(self.board));
        for file in BTreeSet::from_iter(asked.map(|(file, _)| file)) {
            self.add_imports(file);
        }
        self.masks.mask(&notes).into_owned()
    }

    /// The hits of the searches. They come last, so that lines which the code shows are not repeated.
    pub fn searches(&mut self, requests: &[Request]) -> String {
        let mut text = String::new();
        for request in requests {
            for found in &request.found {
                let Found::Hits(hits) = found else { continue };
                let share = if request.is_latest { GREP } else { GREP / 4 }.min(self.basket.free());
                let shown = hits.render(self.board, self.basket, &self.masks.mask(&request.ask.to_string()), share);
                text += &self.basket.pay_for(shown);
            }
        }
        text
    }

    /// Returns a remark if not all of it was added.
    fn add(&mut self, request: &Request, found: &Found) -> Option<String> {
        let why = if matches!(request.ask, Ask::Edited { .. }) { "an earlier reply edited it" } else { ASKED };
        let most = |usual: usize| if request.is_repeated { usize::MAX } else { usual };
        match found {
            Found::Symbol(file, pieces) => {
                let is_function = pieces.iter().all(|&piece| self.board.piece((*file, piece)).function.is_some());
                let code = pieces.iter().copied().filter(|&piece| self.board.piece((*file, piece)).role != Role::Prose);
                self.add_pieces(
                    *file,
                    &Vec::from_iter(code),
                    most(if is_function { LONGEST_FUNCTION } else { LONGEST_CLASS }),
                    why,
                )
            }
            Found::File(file) => {
                self.add_pieces(*file, &Vec::from_iter(0..self.board.open[file].pieces.len()), most(LONGEST_FILE), why)
            }
            Found::Lines(file, lines) => {
                let end = self.basket.add_lines(*file, lines.clone(), why);
                (end < lines.end).then(|| format!("cut after line {end}, for lack of room"))
            }
            Found::Hits(hits) => {
                let places = BTreeSet::from_iter(hits.pieces(self.board).filter(|&piece| !self.board.is_test(piece)));
                for &id @ (file, piece) in places.iter().filter(|_| places.len() <= FEW_PLACES) {
                    if self.board.piece(id).function.is_some() && self.board.text(id).len() <= SHORT_PLACE {
                        self.basket.add(file, [piece], "holds what the model searched for");
                    }
                }
                None
            }
        }
    }

    fn add_pieces(&mut self, file: FileId, pieces: &[usize], most: usize, why: &str) -> Option<String> {
        let size: usize = pieces.iter().map(|&piece| self.board.text((file, piece)).len()).sum();
        if size <= most && self.basket.add(file, pieces.iter().copied(), why) {
            return None;
        }
        let likeliest =
            self.chances.iter().filter(|((of, piece), _)| *of == file && pieces.binary_search(piece).is_ok());
        let limit = self.basket.narrow(if size > most { PART } else { self.basket.free() / 2 });
        for piece in pieces.first().copied().into_iter().chain(likeliest.clone().map(|((_, piece), _)| *piece)) {
            // A small leftover is not worth showing just because it fits.
            if !self.basket.add(file, [piece], why) && self.basket.free() < PART / 2 {
                break;
            }
        }
        self.basket.widen(limit);
        let rest = Vec::from_iter(
            likeliest
                .map(|&(id, _)| id)
                .filter(|&id| !self.basket.has(id))
                .zip(1..)
                .map(|(id, place)| (id, 1.0 / place as f32)),
        );
        let names = map::of(self.board, &rest, NAMES.min(self.basket.free() / 4), self.masks);
        let advice = if size > most {
            "it is long; ask for parts, or ask again for all of it"
        } else {
            "there is no room for it"
        };
        (!rest.is_empty()).then(|| format!("cut, because {advice}. Not shown:\n{names}"))
    }

    fn add_imports(&mut self, file: FileId) {
        let source = &self.board.open[&file];
        if self.basket.has_file(file) {
            self.basket.within(IMPORTS, |basket| {
                source
                    .imports()
                    .for_each(|piece| _ = basket.add_lines(file, source.pieces[piece].lines.clone(), "imports"))
            });
        }
    }

    fn size(&self, file: FileId) -> usize {
        self.board.open[&file].lines.text.len()
    }
}
