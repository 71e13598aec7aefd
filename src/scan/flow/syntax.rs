//! A flat copy of a syntax tree. A function is walked many times, and the parser's own tree is slow to read and large.

use std::ops::Range;
use std::sync::OnceLock;

use crate::lang::Language;

/// A grammar's names for kinds of node and for fields, by their numbers.
struct Names {
    kinds: Vec<String>,
    fields: Vec<String>,
}

impl Names {
    fn of(language: Language) -> &'static Self {
        static ALL: [OnceLock<Names>; Language::ALL.len()] = [const { OnceLock::new() }; Language::ALL.len()];
        ALL[language as usize].get_or_init(|| {
            let grammar = language.grammar();
            let kind = |id| grammar.node_kind_for_id(id as u16).unwrap_or_default().to_owned();
            let field = |id| grammar.field_name_for_id(id as u16).unwrap_or_default().to_owned();
            Self {
                kinds: (0..grammar.node_kind_count()).map(kind).collect(),
                fields: (0..=grammar.field_count()).map(field).collect(),
            }
        })
    }
}

/// One node. Its descendants follow it. Offsets fit, since larger files are not parsed.
#[derive(Clone, Copy)]
struct Entry {
    start: u32,
    end: u32,
    /// How many entries it takes, with its descendants.
    size: u32,
    kind: u16,
    field: u16,
    is_named: bool,
    is_last: bool,
}

pub struct Syntax {
    entries: Vec<Entry>,
    names: &'static Names,
    pub has_error: bool,
}

impl Syntax {
    /// Comments are left out.
    pub fn new(tree: &tree_sitter::Tree, language: Language) -> Self {
        let (mut cursor, root) = (tree.walk(), tree.root_node());
        let mut entries = Vec::<Entry>::with_capacity(root.descendant_count());
        // The ancestors of the cursor's node, and the sibling before it.
        let (mut open, mut previous) = (Vec::new(), None::<usize>);
        loop {
            let node = cursor.node();
            if !node.is_extra() || node.is_error() {
                if let Some(sibling) = previous.replace(entries.len()) {
                    entries[sibling].is_last = false;
                }
                entries.push(Entry {
                    start: node.start_byte() as u32,
                    end: node.end_byte() as u32,
                    size: 1,
                    kind: node.kind_id(),
                    field: cursor.field_id().map_or(0, u16::from),
                    is_named: node.is_named(),
                    is_last: true,
                });
                if cursor.goto_first_child() {
                    open.extend(previous.take());
                    continue;
                }
            }
            while !cursor.goto_next_sibling() {
                previous = open.pop();
                let Some(parent) = previous.filter(|_| cursor.goto_parent()) else {
                    return Self { entries, names: Names::of(language), has_error: root.has_error() };
                };
                entries[parent].size = (entries.len() - parent) as u32;
            }
        }
    }

    pub fn root(&self) -> Node<'_> {
        Node { syntax: self, index: 0 }
    }
}

#[derive(Clone, Copy)]
pub struct Node<'t> {
    syntax: &'t Syntax,
    index: usize,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl<'t> Node<'t> {
    fn entry(self) -> Entry {
        self.syntax.entries[self.index]
    }

    pub fn kind(self) -> &'static str {
        self.syntax.names.kinds.get(usize::from(self.entry().kind)).map_or("ERROR", String::as_str)
    }

    /// Whether it is more than a keyword or punctuation.
    pub fn is_named(self) -> bool {
        self.entry().is_named
    }

    pub fn start_byte(self) -> usize {
        self.entry().start as usize
    }

    pub fn end_byte(self) -> usize {
        self.entry().end as usize
    }

    pub fn byte_range(self) -> Range<usize> {
        self.start_byte()..self.end_byte()
    }

    pub fn size(self) -> usize {
        self.entry().size as usize
    }

    fn next_sibling(self) -> Option<Self> {
        (!self.entry().is_last).then(|| Self { index: self.index + self.size(), ..self })
    }

    pub fn next_named_sibling(self) -> Option<Self> {
        std::iter::successors(self.next_sibling(), |node| node.next_sibling()).find(|node| node.is_named())
    }

    /// Its children, with keywords and punctuation.
    pub fn tokens(self) -> impl Iterator<Item = Self> {
        let first = (self.size() > 1).then_some(Self { index: self.index + 1, ..self });
        std::iter::successors(first, |node| node.next_sibling())
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.tokens().filter(|node| node.is_named())
    }

    pub fn first(self) -> Option<Self> {
        self.children().next()
    }

    pub fn last(self) -> Option<Self> {
        self.children().last()
    }

    pub fn fields(self, name: &str) -> impl Iterator<Item = Self> {
        self.tokens().filter(move |node| self.syntax.names.fields[usize::from(node.entry().field)] == name)
    }

    pub fn field(self, name: &str) -> Option<Self> {
        self.fields(name).next()
    }
}
