//! What the signals work on: every file with its evidence, and the few files that were cut into pieces.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::catalog::{Catalog, FileId};
use super::definitions::Definitions;
use super::evidence::{Evidence, Signal};
use super::kind::Kind;
use super::outline::{self, Lines, Piece, Role};
use super::weights::Level;
use crate::lang::{self, Language};

/// A file, and an index into its pieces.
pub type PieceId = (FileId, usize);

pub struct Source {
    pub language: Option<Language>,
    pub lines: Lines,
    pub pieces: Vec<Piece>,
    /// For each piece.
    pub evidence: Vec<Evidence>,
}

impl Source {
    pub fn text(&self, piece: usize) -> &str {
        self.lines.slice(&self.pieces[piece].lines)
    }

    /// Each line of a piece, and whether it is a comment or part of a docstring.
    pub fn marked_lines(&self, piece: usize) -> impl Iterator<Item = (&str, bool)> {
        let is_prose = self.pieces[piece].role == Role::Prose;
        lang::with_comments_marked(self.language, self.text(piece))
            .map(move |(line, is_comment)| (line, is_comment || is_prose))
    }

    pub fn code(&self, piece: usize) -> impl Iterator<Item = &str> {
        self.marked_lines(piece).filter(|(_, is_comment)| !is_comment).map(|(line, _)| line)
    }

    /// The headings that a piece stands under, nearest first.
    pub fn headings(&self, piece: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.pieces[piece].heading, |&heading| self.pieces[heading].heading)
    }

    /// The name of a piece's class, or of whatever else holds it.
    pub fn owner(&self, piece: usize) -> Option<&str> {
        let own = &self.pieces[piece];
        let mut chain = std::iter::once(piece).chain(self.headings(piece)).map(|index| &self.pieces[index]);
        // The parts of a long function or class have its name. A constructor may have its class's name too.
        let is_owner = |outer: &Piece| outer.name != own.name || outer.function.is_none() && own.function.is_some();
        chain.find_map(|outer| if is_owner(outer) { Some(outer.name.as_str()) } else { outer.receiver.as_deref() })
    }

    pub fn imports(&self) -> impl Iterator<Item = usize> {
        (0..self.pieces.len()).filter(|&piece| self.pieces[piece].role == Role::Imports)
    }

    /// The piece with this line, counted from 1.
    pub fn at_line(&self, line: usize) -> Option<usize> {
        let piece = self.pieces.partition_point(|piece| piece.lines.end < line);
        (line > 0 && piece < self.pieces.len()).then_some(piece)
    }
}

pub struct Board<'a> {
    pub catalog: Catalog<'a>,
    pub definitions: Definitions,
    /// For each file.
    pub evidence: Vec<Evidence>,
    pub open: BTreeMap<FileId, Source>,
    longest_piece: usize,
}

impl<'a> Board<'a> {
    pub fn new(catalog: Catalog<'a>, longest_piece: usize) -> Self {
        let evidence = vec![Evidence::default(); catalog.files.len()];
        Self { catalog, definitions: Definitions::default(), evidence, open: BTreeMap::new(), longest_piece }
    }

    /// Cuts files into pieces, in the given order, until `allowance` bytes have been read. Returns how many were.
    pub fn open(&mut self, files: impl IntoIterator<Item = FileId>, allowance: usize) -> usize {
        let (mut texts, mut spent) = (BTreeMap::new(), 0);
        for file in files {
            if spent >= allowance {
                break;
            } else if self.open.contains_key(&file) || texts.contains_key(&file) {
                continue;
            }
            match self.catalog.read(file) {
                Ok(text) => spent += texts.entry(file).or_insert(text).len(),
                Err(omission) => self.catalog.files[file].omission = Some(omission),
            }
        }
        let cut = |(file, text): (FileId, String)| {
            let lines = Lines::new(text);
            let path = self.catalog.files[file].path.as_str();
            let (language, pieces) =
                (Language::detect(path, &lines.text), outline::cut(path, &lines, self.longest_piece));
            (file, Source { language, evidence: vec![Evidence::default(); pieces.len()], lines, pieces })
        };
        // The longest first, so that no thread is left alone with one at the end.
        let mut texts: Vec<_> = texts.into_iter().collect();
        texts.sort_by_key(|(_, text)| std::cmp::Reverse(text.len()));
        let sources: Vec<_> = texts.into_iter().par_bridge().map(cut).collect();
        self.open.extend(sources);
        spent
    }

    /// The files that may be shown, best first by the evidence so far.
    pub fn leaders(&self) -> Vec<(FileId, f32)> {
        let usable = (0..self.evidence.len()).filter(|&file| self.catalog.files[file].omission.is_none());
        best_first(usable.map(|file| (file, self.evidence[file].score(Level::Shortlist))))
    }

    pub fn pieces(&self) -> impl Iterator<Item = PieceId> + use<'_> {
        self.open.iter().flat_map(|(&file, source)| (0..source.pieces.len()).map(move |piece| (file, piece)))
    }

    pub fn piece(&self, (file, piece): PieceId) -> &Piece {
        &self.open[&file].pieces[piece]
    }

    pub fn text(&self, (file, piece): PieceId) -> &str {
        self.open[&file].text(piece)
    }

    pub fn is_test(&self, id: PieceId) -> bool {
        self.catalog.files[id.0].kind == Kind::Test || self.piece(id).is_inline_test
    }

    /// A piece's name, or its file's where it has none.
    pub fn label(&self, id: PieceId) -> &str {
        let piece = self.piece(id);
        std::iter::once(&piece.name)
            .chain(&piece.aliases)
            .find(|name| !name.is_empty())
            .map_or(self.path(id.0), String::as_str)
    }

    pub fn path(&self, file: FileId) -> &str {
        self.catalog.files[file].path.as_str()
    }

    pub fn note(&mut self, (file, piece): PieceId, signal: Signal, amount: f32, subject: &str) {
        if let Some(source) = self.open.get_mut(&file) {
            source.evidence[piece].add(signal, amount, subject);
        }
    }

    /// The chance of each piece that it is the one to change: its file's chance, times its own within the file.
    pub fn chances(&self, file_sharpness: f32, piece_sharpness: f32) -> Vec<(PieceId, f32)> {
        let of_files = softmax(self.open.keys().map(|&file| self.evidence[file].score(Level::File) * file_sharpness));
        best_first(self.open.iter().zip(of_files).flat_map(|((&file, source), of_file)| {
            let within = softmax(source.evidence.iter().map(|piece| piece.score(Level::Piece) * piece_sharpness));
            within.into_iter().enumerate().map(move |(piece, chance)| ((file, piece), of_file * chance))
        }))
    }
}

/// Ties keep the order of their keys, so that the same task always gives the same prompt.
pub fn best_first<K: Ord>(scored: impl IntoIterator<Item = (K, f32)>) -> Vec<(K, f32)> {
    let mut scored: Vec<_> = scored.into_iter().collect();
    scored.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    scored
}

/// Scores as chances that add up to 1.
pub fn softmax(scores: impl Iterator<Item = f32>) -> Vec<f32> {
    let scores: Vec<_> = scores.collect();
    let total = log_sum_exp(&scores);
    scores.into_iter().map(|score| (score - total).exp()).collect()
}

pub fn log_sum_exp(scores: &[f32]) -> f32 {
    let top = scores.iter().copied().reduce(f32::max).unwrap_or(0.0);
    top + scores.iter().map(|score| (score - top).exp()).sum::<f32>().max(1.0).ln()
}
