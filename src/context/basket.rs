//! Holds the pieces that were chosen, masked, and never more of them than the budget allows.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::board::{Board, PieceId};
use super::catalog::FileId;
use super::outline::Lines;
use super::pack::{self, Snippet};
use super::span::Span;
use crate::secrets::Masks;
use crate::text;

/// Neighbours make one snippet only if they were chosen within the same one of this many parts of the budget, so that
/// a late choice does not rank as high as an early one beside it.
const TIERS: usize = 12;
/// In lines. A scrap that was shown earlier, such as a search's hit, is repeated rather than left as a hole in new code.
const SCRAP: usize = 8;

struct Choice {
    order: usize,
    tier: usize,
    why: String,
}

pub struct Basket<'a> {
    board: &'a Board<'a>,
    masks: &'a Masks,
    masked: BTreeMap<FileId, Lines>,
    chosen: BTreeMap<PieceId, Choice>,
    /// Stretches of lines that need not be whole pieces, each with the reason for it.
    stretches: Vec<(FileId, Range<usize>, Choice)>,
    /// The lines that earlier prompts of the conversation have shown. They are not shown again.
    earlier: BTreeMap<FileId, Vec<Range<usize>>>,
    /// The lines that searches show beside the code.
    pub hits: Vec<Span>,
    /// The bytes that only remarks may use, so that a full prompt can still say what it left out.
    for_remarks: usize,
    /// In bytes.
    tier_size: usize,
    /// In bytes of the rendered pack.
    spent: usize,
    limit: usize,
}

impl<'a> Basket<'a> {
    pub fn new(board: &'a Board, masks: &'a Masks, limit: usize) -> Self {
        Self {
            board,
            masks,
            masked: BTreeMap::new(),
            chosen: BTreeMap::new(),
            stretches: Vec::new(),
            earlier: BTreeMap::new(),
            hits: Vec::new(),
            for_remarks: 0,
            tier_size: limit / TIERS + 1,
            spent: 0,
            limit,
        }
    }

    pub fn after(mut self, in_sight: &[Span]) -> Self {
        for Span { path, lines } in in_sight {
            if let Some(file) = self.board.catalog.find(path.as_str()) {
                self.earlier.entry(file).or_default().push(lines.clone());
            }
        }
        self
    }

    pub fn keep_for_remarks(&mut self, bytes: usize) {
        self.for_remarks = bytes.min(self.free() / 4);
        self.limit -= self.for_remarks;
    }

    /// Raises the limit by `extra` bytes for `fill` alone.
    pub fn with_extra<T>(&mut self, extra: usize, fill: impl FnOnce(&mut Self) -> T) -> T {
        let (limit, spent) = (self.limit, self.spent);
        self.limit += extra;
        let result = fill(self);
        self.limit = limit + extra.min(self.spent - spent);
        result
    }

    pub fn spent(&self) -> usize {
        self.spent
    }

    pub fn free(&self) -> usize {
        self.limit - self.spent
    }

    pub fn is_nearly_full(&self) -> bool {
        self.free() < self.limit / 5
    }

    /// Lets `fill` spend at most `share` bytes.
    pub fn within(&mut self, share: usize, fill: impl FnOnce(&mut Self)) {
        let limit = self.narrow(share);
        fill(self);
        self.widen(limit);
    }

    /// Allows only `share` more bytes, until [`Self::widen`] is given the limit that this returns.
    pub fn narrow(&mut self, share: usize) -> usize {
        let narrower = self.limit.min(self.spent.saturating_add(share));
        std::mem::replace(&mut self.limit, narrower)
    }

    pub fn widen(&mut self, limit: usize) {
        self.limit = limit;
    }

    /// Counts text that goes beside the code. Returns as many of its lines as fit.
    pub fn pay_for(&mut self, mut text: String) -> String {
        let room = self.free() + self.for_remarks;
        if text.len() > room {
            text.truncate(text[..text.floor_char_boundary(room)].rfind('\n').map_or(0, |end| end + 1));
        }
        let borrowed = text.len().saturating_sub(self.free());
        (self.for_remarks, self.limit) = (self.for_remarks - borrowed, self.limit + borrowed);
        self.spent += text.len();
        text
    }

    pub fn was_line_shown(&self, file: FileId, line: usize) -> bool {
        self.earlier.get(&file).is_some_and(|shown| shown.iter().any(|lines| lines.contains(&line)))
    }

    pub fn was_shown(&self, piece: PieceId) -> bool {
        self.earlier.contains_key(&piece.0)
            && self.board.piece(piece).lines.clone().all(|line| self.was_line_shown(piece.0, line))
    }

    /// Whether a line, counted from 0, is shown.
    pub fn has_line(&self, file: FileId, line: usize) -> bool {
        let piece = self.board.open.get(&file).and_then(|source| source.at_line(line + 1));
        piece.is_some_and(|piece| self.has((file, piece)))
            || self.was_line_shown(file, line)
            || self.stretches.iter().any(|(of, lines, _)| *of == file && lines.contains(&line))
    }

    /// Adds as many of these lines as fit, from the first on. Returns the line at which it stopped.
    pub fn add_lines(&mut self, file: FileId, lines: Range<usize>, why: &str) -> usize {
        if !lines.clone().all(|line| self.has_line(file, line))
            && let Some(earlier) = self.earlier.get_mut(&file)
        {
            earlier.retain(|shown| shown.len() > SCRAP || shown.start <= lines.start || shown.end >= lines.end);
        }
        let (path, count) = (&self.board.catalog.files[file].path, self.board.open[&file].lines.count());
        let mut spent =
            self.spent + pack::gap_size(count) + if self.has_file(file) { 0 } else { pack::frame_size(path, count) };
        let mut end = lines.start;
        for line in lines.clone() {
            let size = if self.has_line(file, line) { 0 } else { self.masked(file).slice(&(line..line + 1)).len() };
            if spent + size > self.limit {
                break;
            }
            (spent, end) = (spent + size, line + 1);
        }
        if (lines.start..end).any(|line| !self.has_line(file, line)) {
            self.stretches.push((file, lines.start..end, Choice { order: self.count(), tier: 0, why: why.to_owned() }));
            self.spent = spent;
        }
        end
    }

    fn count(&self) -> usize {
        self.chosen.len() + self.stretches.len()
    }

    pub fn has(&self, piece: PieceId) -> bool {
        self.chosen.contains_key(&piece)
    }

    pub fn has_file(&self, file: FileId) -> bool {
        self.chosen.range((file, 0)..(file + 1, 0)).next().is_some()
            || self.stretches.iter().any(|(of, ..)| *of == file)
    }

    /// Adds pieces of one file with the headings that they stand under: all of them, or none if they do not fit.
    pub fn add(&mut self, file: FileId, pieces: impl IntoIterator<Item = usize>, why: &str) -> bool {
        let source = &self.board.open[&file];
        let is_new = |piece: &usize| !self.has((file, *piece)) && !self.was_shown((file, *piece));
        let mut new: Vec<_> = pieces.into_iter().filter(is_new).collect();
        let asked = new.len();
        let headings: BTreeSet<_> = new.iter().flat_map(|&piece| source.headings(piece)).collect();
        let sorted: BTreeSet<_> = new.iter().copied().collect();
        new.extend(headings.difference(&sorted).filter(|&&heading| !self.has((file, heading))));
        let size =
            |lines: &Lines| new.iter().map(|&piece| lines.slice(&source.pieces[piece].lines).len()).sum::<usize>();
        // Judged on the plain text first, since masking a file is the costly part.
        if asked == 0 || self.spent + size(&source.lines) > self.limit {
            return asked == 0;
        }

        let is_shown = |piece: usize| self.has((file, piece)) || sorted.contains(&piece) || headings.contains(&piece);
        let opened = new.iter().filter(|&&piece| piece > 0 && !is_shown(piece - 1)).count();
        let closed = new.iter().filter(|&&piece| self.has((file, piece + 1))).count();
        let (path, lines) = (&self.board.catalog.files[file].path, source.lines.count());
        let frame = if self.has_file(file) { 0 } else { pack::frame_size(path, lines) };
        let spent = self.spent + frame + size(self.masked(file)) + opened * pack::gap_size(lines)
            - closed * pack::gap_size(lines);
        if spent > self.limit {
            return false;
        }
        let tier = std::mem::replace(&mut self.spent, spent) / self.tier_size;
        for (position, piece) in new.into_iter().enumerate() {
            let why = if position < asked {
                why.to_owned()
            } else {
                format!("heading of {}", self.board.label((file, piece)))
            };
            self.chosen.insert((file, piece), Choice { order: self.count(), tier, why });
        }
        true
    }

    /// A snippet for each run of pieces, in the order and with the reason of the first that was chosen.
    pub fn snippets(mut self) -> Vec<Snippet> {
        let mut snippets = Vec::new();
        // Each stretch gives only the lines that no piece and no earlier stretch has.
        while let Some((file, lines, Choice { order, why, .. })) = self.stretches.pop() {
            let own = Vec::from_iter(lines.filter(|&line| !self.has_line(file, line)));
            for run in own.chunk_by(|above, below| above + 1 == *below) {
                snippets.push((order, self.snippet(file, run[0]..run[0] + run.len(), &why)));
            }
        }
        let chosen: Vec<_> = std::mem::take(&mut self.chosen).into_iter().collect();
        let runs = chosen.chunk_by(|(a, above), (b, below)| *b == (a.0, a.1 + 1) && above.tier == below.tier);
        let of_pieces = runs.filter_map(|run| {
            let Choice { order, why, .. } = run.iter().map(|(_, choice)| choice).min_by_key(|choice| choice.order)?;
            let (first, last) = (run.first()?.0, run.last()?.0);
            Some((
                *order,
                self.snippet(first.0, self.board.piece(first).lines.start..self.board.piece(last).lines.end, why),
            ))
        });
        snippets.extend(of_pieces);
        snippets.sort_by_key(|(order, _)| *order);
        snippets.into_iter().map(|(_, snippet)| snippet).collect()
    }

    pub fn snippet(&mut self, file: FileId, lines: Range<usize>, why: &str) -> Snippet {
        let (path, why) = (self.board.catalog.files[file].path.clone(), self.masks.mask(why).into_owned());
        let masked = self.masked(file);
        let text = masked.slice(&lines).to_owned();
        let (first_line, last_line, file_lines) = (lines.start + 1, lines.end, masked.count());
        Snippet { path, first_line, last_line, file_lines, why, tokens: text::tokens(&text), text }
    }

    fn masked(&mut self, file: FileId) -> &Lines {
        let mask = || self.masks.mask_file(self.board.path(file), &self.board.open[&file].lines.text).into_owned();
        self.masked.entry(file).or_insert_with(|| Lines::new(mask()))
    }
}
