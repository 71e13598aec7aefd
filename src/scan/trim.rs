//! Parses only the Python functions that hold a possible sink. Indentation alone says where a function ends, and
//! nothing that it does is seen outside it.

use tree_sitter::{Parser, Point, Range, Tree};

use crate::lang::Language;

/// A tree of `text` without the functions that hold none of `places`, which are in order. `None` if what is left
/// does not parse cleanly.
pub fn parse_around(text: &str, places: &[usize]) -> Option<Tree> {
    let mut kept: Vec<Range> = Vec::new();
    for (range, is_function) in blocks(text) {
        let next_place = places.get(places.partition_point(|&place| place < range.start_byte));
        match kept.last_mut() {
            _ if is_function && next_place.is_none_or(|&place| place >= range.end_byte) => {}
            Some(last) if last.end_byte == range.start_byte => {
                (last.end_byte, last.end_point) = (range.end_byte, range.end_point)
            }
            _ => kept.push(range),
        }
    }
    let mut parser = Parser::new();
    parser.set_language(&Language::Python.grammar()).ok()?;
    parser.set_included_ranges(&kept).ok()?;
    parser.parse(text, None).filter(|tree| !tree.root_node().has_error())
}

/// The text in pieces: each outermost function with its decorators, and each other line.
fn blocks(text: &str) -> Vec<(Range, bool)> {
    let mut blocks: Vec<(Range, bool)> = Vec::new();
    // The indentation of the definition being read, and whether only its decorators have been seen.
    let mut open: Option<(usize, bool)> = None;
    let (mut start, mut quote) = (0, None);
    for (row, line) in text.split_inclusive('\n').enumerate() {
        let code = line.trim_start();
        let indent = line.len() - code.len();
        let is_def = quote.is_none() && (code.starts_with("def ") || code.starts_with("async def "));
        let is_decorator = quote.is_none() && code.starts_with('@');
        let is_inside = |depth| quote.is_some() || indent > depth || code.is_empty() || code.starts_with(['#', ')']);
        let (end_byte, end_point) = (start + line.len(), Point::new(row + 1, 0));
        match (open, blocks.last_mut()) {
            (Some((depth, decorating)), Some((block, is_function)))
                if is_inside(depth) || decorating && (is_def || is_decorator) =>
            {
                (block.end_byte, block.end_point) = (end_byte, end_point);
                *is_function |= is_def && indent == depth;
                open = Some((depth, !*is_function));
            }
            _ => {
                blocks
                    .push((Range { start_byte: start, end_byte, start_point: Point::new(row, 0), end_point }, is_def));
                open = (is_def || is_decorator).then_some((indent, is_decorator));
            }
        }
        for mark in ["\"\"\"", "'''"] {
            if quote.is_none_or(|open| open == mark) && line.matches(mark).count() % 2 == 1 {
                quote = quote.xor(Some(mark));
            }
        }
        start = end_byte;
    }
    blocks
}
