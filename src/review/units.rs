//! Cuts a file into units: functions, the openings of classes, and single statements such as a route.
//!
//! A unit's limits depend only on its own text, so an edit to one leaves the others as they were.

use std::collections::HashMap;
use std::ops::Range;

use crate::context::{Lines, Piece, Role, cut};
use crate::lang::{self, Language};
use crate::text::{self, pattern};

/// A longer unit is cut by its indentation.
const MOST_BYTES: usize = 12_000;

pub struct Unit {
    /// Counted from 0.
    pub lines: Range<usize>,
    /// What it defines. Empty for most statements.
    pub name: String,
    /// The class or type that it belongs to.
    pub owner: String,
    /// Tells it from the file's other units, wherever it moves: a digest of its name, or else of its first line.
    pub key: String,
    /// The index of the opening of its class.
    pub class: Option<usize>,
    /// A digest of its code, without comments and layout.
    pub code: String,
}

pub fn of(path: &str, lines: &Lines) -> Vec<Unit> {
    let (language, pieces) = (Language::detect(path, &lines.text), cut(path, lines, MOST_BYTES));
    let (mut units, mut of_piece, mut keys) = (Vec::new(), HashMap::new(), HashMap::new());
    let is_loose = |piece: &Piece| piece.role == Role::Passage && piece.function.is_none();
    let belong_together = |(_, a): &(usize, &Piece), (_, b): &(usize, &Piece)| {
        a.function.is_some() && a.function == b.function
            || is_loose(a) && is_loose(b) && (&a.name, a.heading) == (&b.name, b.heading)
    };
    for group in Vec::from_iter(pieces.iter().enumerate()).chunk_by(belong_together) {
        let ((index, first), (_, last)) = (group[0], group[group.len() - 1]);
        // PHP's opening tag counts as an import, but in a template it shares its line with code.
        let is_import = first.role == Role::Imports && !lines.slice(&first.lines).contains("?>");
        if is_import || first.role == Role::Prose || first.is_inline_test {
            continue;
        }
        let owner = first.receiver.as_deref().or(first.heading.map(|heading| pieces[heading].name.as_str()));
        let is_named = !first.name.is_empty() && owner != Some(&first.name);
        let (all, is_template) = (first.lines.start..last.lines.end, !lang::is_code(path));
        let ranges = if is_loose(first) && !is_named && !is_template { statements(lines, all) } else { vec![all] };
        of_piece.insert(index, units.len());
        for (number, range) in ranges.into_iter().flat_map(|range| within_limit(lines, range)).enumerate() {
            let marked = lang::with_comments_marked(language, lines.slice(&range));
            let code = Vec::from_iter(
                marked.filter(|(line, is_comment)| !is_comment && says_something(line)).map(|(line, _)| line),
            );
            let Some(opening) = code.first() else { continue };
            let name = if is_named { &first.name } else { lang::defined_by(language, opening).unwrap_or_default() };
            let label = if is_named && number == 0 { name } else { opening.trim() };
            let key = format!("{}.{}", owner.unwrap_or_default(), label);
            let twins = keys.entry(key.clone()).and_modify(|count| *count += 1).or_insert(0);
            units.push(Unit {
                name: name.to_owned(),
                owner: owner.unwrap_or_default().to_owned(),
                key: short_digest(format!("{key} {twins}")),
                class: first.heading.and_then(|heading| of_piece.get(&heading).copied()).filter(|at| *at < units.len()),
                code: short_digest(without_layout(path, code.iter().map(|line| without_remark(line)))),
                lines: range,
            });
        }
    }
    units
}

/// What stays the same when a formatter runs. Indentation stays where it has a meaning.
pub fn without_layout<'a>(path: &str, lines: impl Iterator<Item = &'a str>) -> String {
    let indents_count = pattern!(r"(?i)\.(py|ya?ml|haml|slim|pug|coffee)$").is_match(path);
    let squeezed = |line: &'a str| {
        let is_kept = indents_count && !line.trim().is_empty();
        [&line[..if is_kept { line.len() - line.trim_start().len() } else { 0 }]]
            .into_iter()
            .chain(line.split_whitespace())
    };
    lines.flat_map(squeezed).collect()
}

pub fn short_digest(text: String) -> String {
    text::digest(text)[..16].to_owned()
}

fn says_something(line: &str) -> bool {
    line.contains(char::is_alphanumeric)
}

/// A line without a comment at its end. One that holds a quote may be part of a string, and stays.
fn without_remark(line: &str) -> &str {
    text::pattern!(r#"\s(#|//)\s[^"'`]*$"#).find(line).map_or(line, |remark| &line[..remark.start()])
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Cuts before each of the least indented lines, unless it closes or continues what is above.
fn statements(lines: &Lines, range: Range<usize>) -> Vec<Range<usize>> {
    let line = |number: usize| lines.slice(&(number..number + 1));
    let goes_on = text::pattern!(r"^\s*([.)\]}{?:|&*]|</|(end|else|elif|elsif|except|finally|rescue|catch)\b)");
    let leads_in = text::pattern!(r"^\s*(@|#|//|/\*|\*)");
    let openings = Vec::from_iter(range.clone().filter(|&at| says_something(line(at)) && !goes_on.is_match(line(at))));
    let least = openings.iter().map(|&at| indentation(line(at))).min();
    let is_start = |&&at: &&usize| Some(indentation(line(at))) == least && !leads_in.is_match(line(at - 1));
    let cuts = Vec::from_iter(
        [range.start].iter().chain(openings.iter().skip(1).filter(is_start)).chain([&range.end]).copied(),
    );
    cuts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

/// Cuts what is too long into its opening line and the statements inside it.
fn within_limit(lines: &Lines, range: Range<usize>) -> Vec<Range<usize>> {
    let (mut done, mut waiting) = (Vec::new(), vec![(range, 0)]);
    while let Some((range, depth)) = waiting.pop() {
        if range.len() < 2 || lines.slice(&range).len() <= MOST_BYTES {
            done.push(range);
            continue;
        }
        let middle = range.start + range.len() / 2;
        let inner = match statements(lines, range.start + 1..range.end) {
            inner if depth < 8 => [Vec::from_iter(Some(range.start..range.start + 1)), inner].concat(),
            _ => vec![range.start..middle, middle..range.end],
        };
        waiting.extend(inner.into_iter().rev().map(|range| (range, depth + 1)));
    }
    done
}
