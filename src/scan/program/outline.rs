//! Reads the shape of a Python file without parsing it, so that only the functions that matter need to be parsed.
//! Indentation alone says where a function or a class ends.

use tree_sitter::{Parser, Point, Range, Tree};

use crate::lang::Language;
use crate::scan::flow::base_names;

#[derive(Default)]
pub struct Outline<'t> {
    blocks: Vec<Block>,
    pub declarations: Vec<Declaration<'t>>,
}

/// An outermost function with its decorators, or the lines between two such functions.
struct Block {
    range: Range,
    is_function: bool,
    /// The index of the first block of the top-level class that this one lies in.
    class: Option<usize>,
}

/// A line that defines a class, a function, a variable or a field.
pub struct Declaration<'t> {
    pub owner: &'t str,
    pub name: &'t str,
    pub offset: usize,
    pub is_function: bool,
    pub bases: Vec<&'t str>,
}

/// The name that `text` starts with, and the rest.
fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(|&byte| is_name_byte(byte)).count())
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// The name that `text` ends with.
pub fn last_name(text: &str) -> &str {
    &text[text.len() - text.bytes().rev().take_while(|&byte| is_name_byte(byte)).count()..]
}

impl<'t> Outline<'t> {
    pub fn of(text: &'t str) -> Self {
        let mut outline = Self::default();
        // The indentation of the definition being read, and whether only its decorators have been seen.
        let mut open: Option<(usize, bool)> = None;
        let mut classes: Vec<(usize, &str)> = Vec::new();
        let (mut start, mut quote, mut class) = (0, None, None);
        for (row, line) in text.split_inclusive('\n').enumerate() {
            let code = line.trim_ascii_start();
            let indent = line.len() - code.len();
            let is_statement = quote.is_none() && !code.is_empty() && !code.starts_with(['#', ')']);
            let def = code.strip_prefix("async ").unwrap_or(code).strip_prefix("def ").filter(|_| is_statement);
            let is_decorator = is_statement && code.starts_with('@');
            let (end_byte, end_point) = (start + line.len(), Point::new(row + 1, 0));
            let range = Range { start_byte: start, end_byte, start_point: Point::new(row, 0), end_point };
            let is_in_function = matches!(open, Some((depth, false)) if indent > depth || !is_statement);
            let decorates = matches!(open, Some((_, true)));
            if is_statement && !is_in_function {
                classes.truncate(classes.partition_point(|(depth, _)| *depth < indent));
                let header = code.strip_prefix("class ").map(split_name);
                if indent == 0 {
                    class = header.map(|_| outline.blocks.len().saturating_sub(usize::from(decorates)));
                }
                outline.declare(classes.last().map_or("", |(_, name)| name), code, def, start + indent);
                classes.extend(header.map(|(name, _)| (indent, name)));
            } else if let Some((field, (_, owner))) = code.strip_prefix("self.").zip(classes.last()) {
                outline.declare_variable(owner, field, start + indent);
            }
            match (open, outline.blocks.last_mut()) {
                (Some((depth, _)), Some(block))
                    if indent > depth || !is_statement || decorates && (def.is_some() || is_decorator) =>
                {
                    (block.range.end_byte, block.range.end_point) = (end_byte, end_point);
                    block.is_function |= def.is_some() && indent == depth;
                    open = Some((depth, !block.is_function));
                }
                (_, Some(block))
                    if !block.is_function && !is_decorator && def.is_none() && (block.class == class || decorates) =>
                {
                    (block.range.end_byte, block.range.end_point, block.class) = (end_byte, end_point, class);
                    open = None;
                }
                _ => {
                    outline.blocks.push(Block { range, is_function: def.is_some(), class });
                    open = (def.is_some() || is_decorator).then_some((indent, is_decorator));
                }
            }
            quote = quote_after(line, quote);
            start = end_byte;
        }
        outline
    }

    fn declare(&mut self, owner: &'t str, code: &'t str, def: Option<&'t str>, offset: usize) {
        let (owner, name, bases) = match (def.map(split_name), code.strip_prefix("class ").map(split_name)) {
            // A class is called by its own name.
            (Some(("__init__", _)), _) => ("", owner, Vec::new()),
            (Some((name, _)), _) => (owner, name, Vec::new()),
            (_, Some((name, rest))) => ("", name, base_names(rest.split(':').next().unwrap_or_default())),
            _ => return self.declare_variable(owner, code, offset),
        };
        self.declarations.push(Declaration { owner, name, offset, is_function: true, bases });
    }

    fn declare_variable(&mut self, owner: &'t str, code: &'t str, offset: usize) {
        let (name, rest) = split_name(code);
        let changes = [" = ", ": ", " += ", ".append(", ".extend(", ".add("];
        if !name.is_empty() && changes.iter().any(|change| rest.starts_with(change)) {
            self.declarations.push(Declaration { owner, name, offset, is_function: false, bases: Vec::new() });
        }
    }

    /// The text without the classes that hold none of `places`, and without the functions that hold none of
    /// `in_functions`. Both are in order.
    pub fn around(&self, places: &[usize], in_functions: &[usize]) -> Vec<Range> {
        let holds = |block: &Block, places: &[usize]| {
            let next = places.get(places.partition_point(|&place| place < block.range.start_byte));
            next.is_some_and(|&place| place < block.range.end_byte)
        };
        let classes: Vec<_> =
            self.blocks.iter().filter(|block| holds(block, places)).filter_map(|block| block.class).collect();
        let mut kept: Vec<Range> = Vec::new();
        for block in &self.blocks {
            let is_kept = match block.class {
                _ if block.is_function => holds(block, in_functions),
                class => class.is_none_or(|class| classes.binary_search(&class).is_ok()),
            };
            match kept.last_mut() {
                _ if !is_kept => {}
                Some(last) if last.end_byte == block.range.start_byte => {
                    (last.end_byte, last.end_point) = (block.range.end_byte, block.range.end_point)
                }
                _ => kept.push(block.range),
            }
        }
        kept
    }
}

/// The triple quote that is open after `line`.
fn quote_after(line: &str, mut quote: Option<u8>) -> Option<u8> {
    let (bytes, mut next) = (line.as_bytes(), 0);
    for at in memchr::memchr2_iter(b'"', b'\'', bytes) {
        if at >= next && quote.is_none_or(|open| open == bytes[at]) && bytes[at..].starts_with(&[bytes[at]; 3]) {
            (quote, next) = (quote.xor(Some(bytes[at])), at + 3);
        }
    }
    quote
}

/// A tree of the `kept` parts of `text`. `None` if they do not parse cleanly.
pub fn parse(text: &str, kept: &[Range]) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&Language::Python.grammar()).ok()?;
    parser.set_included_ranges(kept).ok()?;
    parser.parse(text, None).filter(|tree| !tree.root_node().has_error())
}
