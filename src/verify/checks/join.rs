//! Which of a command's changes join an edit's patch. What it would have changed without the edit does not.

use std::collections::BTreeSet;
use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::tools::Change;

/// `edit` with what a command has `written` on top of it. `anyway` is what the command writes on the old code.
pub fn join(edit: &[Change], written: &[Change], anyway: &[Change]) -> Vec<Change> {
    let mut joined = edit.to_vec();
    for new in written {
        let unrelated = anyway.iter().find(|old| old.path == new.path);
        match joined.iter_mut().find(|change| change.path == new.path) {
            Some(change) => change.after = unrelated.and_then(|old| without(change, new, old)).or(new.after.clone()),
            None if unrelated.is_some_and(|old| old.after == new.after) => {}
            None => joined.push(new.clone()),
        }
    }
    joined.retain(|change| change.before != change.after);
    joined
}

/// Whether the command changed anything but the lines that the edit wrote.
pub fn reaches_further(edit: &[Change], written: &[Change]) -> bool {
    written.iter().any(|new| {
        let Some(change) = edit.iter().find(|change| change.path == new.path) else { return true };
        let (old, edited) = (lines(&change.before), lines(&change.after));
        let own = written_lines(&old, &edited);
        change.before.is_some() && pieces(&edited, &lines(&new.after)).iter().any(|piece| !piece.touches(&own))
    })
}

/// Whether only spaces, line breaks and punctuation differ.
pub fn is_layout(change: &Change) -> bool {
    change.before.is_some() && letters(&lines(&change.before)) == letters(&lines(&change.after))
}

/// The command's version of the edited file, without the parts that it also changes in the old file.
fn without(edit: &Change, written: &Change, anyway: &Change) -> Option<Vec<u8>> {
    written.after.as_ref()?;
    let (old, edited, result) = (lines(&edit.before), lines(&edit.after), lines(&written.after));
    let (own, unrelated) = (written_lines(&old, &edited), pieces(&old, &lines(&anyway.after)));
    let mut pieces = pieces(&edited, &result);
    let is_known = |piece: &Piece| unrelated.iter().any(|known| known.text() == piece.text());
    // Moving a line, as in sorting imports, is two pieces, and one without the other would lose or double it.
    let moves_are_apart = unrelated
        .iter()
        .filter(|known| !known.is_layout())
        .all(|known| pieces.iter().any(|piece| piece.text() == known.text() && !piece.touches(&own)));
    let is_wanted = |piece: &Piece| (piece.touches(&own) || !is_known(piece)) && (piece.is_layout() || moves_are_apart);
    // A block that is indented in two ways may not parse, so the edit keeps the file's way if the rest does.
    let keeps_indentation = pieces.iter().any(|piece| !is_wanted(piece) && piece.indents());
    pieces.retain(|piece| is_wanted(piece) && !(keeps_indentation && piece.indents()));
    let (mut text, mut done) = (Vec::new(), 0);
    for piece in pieces {
        text.extend([edited[done..piece.at.start].concat(), piece.new.concat()].concat());
        done = piece.at.end;
    }
    Some([text, edited[done..].concat()].concat())
}

type Line<'t> = &'t [u8];

/// Some lines, and what a command made of them.
struct Piece<'t> {
    at: Range<usize>,
    old: Vec<Line<'t>>,
    new: Vec<Line<'t>>,
    /// For blank lines, which look alike: the letters of the line that follows.
    before: Vec<u8>,
}

impl Piece<'_> {
    fn text(&self) -> (&[Line<'_>], &[Line<'_>], &[u8]) {
        (&self.old, &self.new, &self.before)
    }

    fn touches(&self, lines: &BTreeSet<usize>) -> bool {
        lines.range(self.at.clone()).next().is_some() || self.at.is_empty() && lines.contains(&self.at.start)
    }

    fn is_layout(&self) -> bool {
        letters(&self.old) == letters(&self.new)
    }

    fn indents(&self) -> bool {
        let indentation = |lines: &[Line]| {
            let line = lines.iter().find(|line| !line.trim_ascii().is_empty())?;
            Some(line[..line.len() - line.trim_ascii_start().len()].to_vec())
        };
        self.is_layout() && indentation(&self.old).zip(indentation(&self.new)).is_some_and(|(old, new)| old != new)
    }
}

/// The differences, cut wherever both sides have spelled the same letters, so that each statement is a piece.
fn pieces<'t>(old: &[Line<'t>], new: &[Line<'t>]) -> Vec<Piece<'t>> {
    let mut pieces = Vec::new();
    let (mut from, mut to) = (0, 0);
    // Lines are paired by their letters, so that a line whose spacing changed is still the same line.
    let [old_keys, new_keys] = [old, new].map(|lines| lines.iter().map(|line| key(line)).collect::<Vec<_>>());
    let operations = capture_diff_slices(Algorithm::Patience, &old_keys, &new_keys);
    let paired = operations.iter().filter(|operation| operation.tag() == DiffTag::Equal);
    let paired = paired.flat_map(|operation| operation.old_range().zip(operation.new_range()));
    let mut add = |old_lines: Range<usize>, new_lines: Range<usize>| {
        let (was, is) = (old[old_lines.clone()].to_vec(), new[new_lines].to_vec());
        let next = || old[old_lines.end..].iter().map(|line| letters(&[line])).find(|letters| !letters.is_empty());
        let before =
            if letters(&was).is_empty() && letters(&is).is_empty() { next().unwrap_or_default() } else { Vec::new() };
        pieces.extend((was != is).then_some(Piece { at: old_lines, old: was, new: is, before }));
    };
    for (i, j) in paired.filter(|(i, _)| old_keys[*i].iter().any(u8::is_ascii_alphanumeric)) {
        add(from..i, to..j);
        add(i..i + 1, j..j + 1);
        (from, to) = (i + 1, j + 1);
    }
    add(from..old.len(), to..new.len());
    pieces
}

/// A line without what formatters change inside a line. Brackets stay, so that a wrapped call is not cut in two.
fn key(line: Line) -> Vec<u8> {
    line.iter().copied().filter(|byte| !byte.is_ascii_whitespace() && !b"'\";".contains(byte)).collect()
}

/// The numbers of the lines of `new` that `old` lacks.
fn written_lines(old: &[Line], new: &[Line]) -> BTreeSet<usize> {
    let operations = capture_diff_slices(Algorithm::Patience, old, new);
    operations
        .iter()
        .filter(|operation| operation.tag() != DiffTag::Equal)
        .flat_map(|operation| operation.new_range())
        .collect()
}

fn lines(content: &Option<Vec<u8>>) -> Vec<Line<'_>> {
    content.as_deref().unwrap_or_default().split_inclusive(|byte| *byte == b'\n').collect()
}

fn letters(lines: &[Line]) -> Vec<u8> {
    lines.iter().copied().flatten().copied().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii()).collect()
}
