//! Cuts a file into pieces that together hold every line: by syntax where the language is known, else by lines.

use std::ops::Range;

use rustc_hash::FxHashSet;
use tree_sitter::Node;

use crate::lang::{self, Definition, Form, Language, Shape};

/// A function of more bytes than this is cut into parts.
pub const LONGEST_PIECE: usize = 7000;
/// Text outside functions is cut into pieces of about this many bytes.
const PASSAGE: usize = 1200;
/// Definitions that are nested deeper than this get no pieces of their own.
const DEEPEST: usize = 12;
const LARGEST_PARSED: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Imports,
    /// The opening lines of a class, or of anything else whose inside is cut further.
    Heading,
    Function,
    /// A part of a docstring that is too long to go with its code.
    Prose,
    /// Any other lines.
    Passage,
}

#[derive(Debug, Clone)]
pub struct Piece {
    /// Counted from 0.
    pub lines: Range<usize>,
    pub role: Role,
    /// What it defines or is a part of. A test's title counts as a name.
    pub name: String,
    /// What else its lines define: constants, or a second name for a function.
    pub aliases: Vec<String>,
    /// The type of a method that is written outside it, as Go's are.
    pub receiver: Option<String>,
    /// The index of the heading that it stands under.
    pub heading: Option<usize>,
    /// The lines of the whole function that it is or is a part of, without the comments and attributes above it.
    pub function: Option<Range<usize>>,
    /// Whether it is marked as a test or stands in a module that is, as Rust's unit tests are.
    pub is_inline_test: bool,
}

impl Piece {
    pub fn defines(&self, name: &str) -> bool {
        self.name == name || self.aliases.iter().any(|alias| alias == name)
    }
}

/// A text whose lines can be sliced.
pub struct Lines {
    pub text: String,
    /// Where each line starts, and where the text ends.
    starts: Vec<usize>,
}

impl Lines {
    pub fn new(text: String) -> Self {
        let ends = text.split_inclusive('\n').scan(0, |end, line| {
            *end += line.len();
            Some(*end)
        });
        Self { starts: std::iter::once(0).chain(ends).collect(), text }
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn slice(&self, lines: &Range<usize>) -> &str {
        let start = |line: usize| self.starts[line.min(self.count())];
        &self.text[start(lines.start)..start(lines.end)]
    }

    fn line(&self, line: usize) -> &str {
        self.slice(&(line..line + 1))
    }
}

/// The pieces of a file, in order. Only a single line can make one much longer than `longest` bytes.
pub fn cut(path: &str, lines: &Lines, longest: usize) -> Vec<Piece> {
    let language = Language::detect(path, &lines.text);
    let parsed = language.filter(|_| lines.text.len() <= LARGEST_PARSED);
    let skeleton = parsed.and_then(|known| known.profile().skeleton?(&lines.text, longest));
    let source = skeleton.as_deref().unwrap_or(&lines.text);
    let mut cutter = Cutter { language, lines, source, longest, pieces: Vec::new(), done: 0, values: Vec::new() };
    if let Some(tree) = parsed.and_then(|known| known.parse(source)) {
        cutter.children(tree.root_node(), None, 0);
    }
    cutter.passages(lines.count(), None);
    cutter.pieces
}

struct Cutter<'a> {
    language: Option<Language>,
    lines: &'a Lines,
    /// The text that was parsed.
    source: &'a str,
    longest: usize,
    pieces: Vec<Piece>,
    /// The first line that is in no piece yet.
    done: usize,
    /// The constants and fields that are in no piece yet, each with its line.
    values: Vec<(usize, String)>,
}

impl Cutter<'_> {
    fn children(&mut self, parent: Node, heading: Option<usize>, depth: usize) {
        let Some(language) = self.language.filter(|_| depth <= DEEPEST) else { return };
        let in_function = heading.is_some_and(|heading| self.pieces[heading].function.is_some());
        // Where the comments and attributes directly above the next node start and end.
        let mut preface = comments_before(parent).filter(|above| above.start >= self.done);
        for node in parent.named_children(&mut parent.walk()) {
            let lines = lines_of(node);
            let start =
                preface.take().filter(|above| above.end >= lines.start).map_or(lines.start, |above| above.start);
            if lines.end <= self.done {
                continue;
            }
            match language.shape(node, self.source) {
                Shape::Section(inner) if !in_function => self.children(inner, heading, depth + 1),
                Shape::Branch if !in_function => self.children(node, heading, depth + 1),
                _ if lines.start < self.done => {}
                Shape::Preface => preface = Some(start..lines.end),
                Shape::Import if heading.is_none() => {
                    self.passages(start, heading);
                    self.imports(lines.end);
                }
                Shape::Definition(definition) => {
                    self.passages(start, heading);
                    self.definition(&definition, lines.end.max(lines_of(definition.body).end), heading, depth);
                }
                Shape::Value(name) if !in_function && lines.len() > 2 => self.table(name, start..lines.end, heading),
                Shape::Value(name) if !in_function => self.values.push((lines.start, name.to_owned())),
                Shape::Other
                    if heading.is_none()
                        && lines.len() > 2
                        && let Some(name) = lang::defined_by(self.language, self.lines.line(lines.start)) =>
                {
                    self.table(name, start..lines.end, heading);
                }
                Shape::Docstring if self.lines.slice(&lines).len() > PASSAGE => {
                    self.passages(start, heading);
                    for piece in self.new_passages(lines.end, heading) {
                        (piece.role, piece.aliases) = (Role::Prose, Vec::new());
                    }
                }
                _ => {}
            }
        }
    }

    /// Gives a value of several lines its own pieces, under its name.
    fn table(&mut self, name: &str, lines: Range<usize>, heading: Option<usize>) {
        self.passages(lines.start, heading);
        for piece in self.new_passages(lines.end, heading) {
            name.clone_into(&mut piece.name);
        }
    }

    fn imports(&mut self, end: usize) {
        match self.pieces.last_mut() {
            Some(last) if last.role == Role::Imports && self.lines.slice(&last.lines).len() < PASSAGE => {
                (last.lines.end, self.done) = (end, end);
            }
            _ => self.push(end, Role::Imports, "", None),
        }
    }

    fn definition(&mut self, definition: &Definition, end: usize, heading: Option<usize>, depth: usize) {
        let (own, is_function) = (lines_of(definition.node).start..end, definition.form == Form::Function);
        let size = self.lines.slice(&(self.done..end)).len();
        let above = self.lines.slice(&(self.done..own.start));
        let inline_test = self.language.and_then(|language| language.profile().tests.inline);
        let is_marked = inline_test.is_some_and(|attribute| attribute().is_match(above));
        let is_whole = size <= if is_function { self.longest } else { 0 } || own.len() == 1;
        let body = definition.body;
        let first_inside = comments_before(body).or(body.named_child(0).map(lines_of));
        let first_inside = first_inside.map_or(end, |first| first.start).max(own.start + 1);
        let role = if is_function { Role::Function } else { Role::Passage };
        let index = self.pieces.len();
        match is_whole {
            true => self.push(end, role, definition.name, heading),
            false => self.push(first_inside.min(end), Role::Heading, definition.name, heading),
        }
        let Some(piece) = self.pieces.get_mut(index) else { return };
        piece.is_inline_test |= is_marked;
        piece.receiver = definition.receiver.map(str::to_owned);
        if is_function {
            piece.function = Some(own);
        }
        if !is_whole {
            self.children(body, Some(index), depth + 1);
            self.passages(end, Some(index));
        }
    }

    fn new_passages(&mut self, end: usize, heading: Option<usize>) -> &mut [Piece] {
        let first = self.pieces.len();
        self.passages(end, heading);
        &mut self.pieces[first..]
    }

    /// Cuts the lines before `end` by size, at a blank line where there is one.
    fn passages(&mut self, end: usize, heading: Option<usize>) {
        let size = PASSAGE.min(self.longest / 2);
        while self.done < end {
            let rest = self.lines.slice(&(self.done..end));
            // Blank lines and closing brackets are no piece of their own.
            if let Some(last) =
                self.pieces.last_mut().filter(|_| rest.len() < size && !rest.contains(char::is_alphanumeric))
            {
                (last.lines.end, self.done) = (end, end);
                return;
            }
            let is_break = |&line: &usize| {
                let length = self.lines.slice(&(self.done..line)).len();
                length > 2 * size || length > size && self.lines.line(line - 1).trim().is_empty()
            };
            let stop = (self.done + 1..end).find(is_break).unwrap_or(end);
            let name = heading.map(|heading| self.pieces[heading].name.clone()).unwrap_or_default();
            self.push(stop, Role::Passage, &name, heading);
        }
    }

    fn push(&mut self, end: usize, role: Role, name: &str, heading: Option<usize>) {
        let end = end.min(self.lines.count());
        if end <= self.done {
            return;
        }
        let outer = heading.map(|heading| &self.pieces[heading]);
        let function = outer.and_then(|outer| outer.function.clone());
        let is_inline_test = outer.is_some_and(|outer| outer.is_inline_test);
        let marked = lang::with_comments_marked(self.language, self.lines.slice(&(self.done..end)));
        let code = marked.filter(|(_, is_comment)| !is_comment && role != Role::Imports);
        let by_lines = code.filter_map(|(line, _)| lang::defined_by(self.language, line)).map(str::to_owned);
        let values = self.values.drain(..self.values.partition_point(|(line, _)| *line < end)).map(|(_, name)| name);
        let mut seen = FxHashSet::from_iter([String::new(), name.to_owned()]);
        let aliases = by_lines.chain(values).filter(|alias| seen.insert(alias.clone())).collect();
        self.pieces.push(Piece {
            lines: self.done..end,
            role,
            aliases,
            name: name.to_owned(),
            receiver: None,
            heading,
            function,
            is_inline_test,
        });
        self.done = end;
    }
}

/// The lines of the comments that open a block. Grammars without braces put them before the block's node.
fn comments_before(block: Node) -> Option<Range<usize>> {
    let before = std::iter::successors(block.prev_sibling(), Node::prev_sibling);
    let mut comments = before.take_while(|node| node.kind() == "comment").map(lines_of);
    let last = comments.next()?;
    Some(comments.last().map_or(last.start, |first| first.start)..last.end)
}

fn lines_of(node: Node) -> Range<usize> {
    let (start, end) = (node.start_position(), node.end_position());
    start.row..(end.row + usize::from(end.column > 0)).max(start.row + 1)
}
