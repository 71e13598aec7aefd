//! Test code as a list of statements, so that additions can be told from changes whatever the layout.

use std::collections::HashSet;
use std::ops::Range;

use tree_sitter::Node;

pub use super::additions::offence;
use crate::lang::{Binding, Definition, Form, Language, Shape, TestCode};
use crate::text;

/// Groups nested deeper than this are compared whole.
const DEEPEST: usize = 24;

/// A statement, or the head of a group: a class, a module or a `describe` block.
pub struct Item {
    pub(super) place: Place,
    /// With its attributes or decorators, and without comments and layout.
    pub(super) tokens: String,
    /// The name that it defines.
    pub(super) name: Option<String>,
    imports: Option<Vec<Binding>>,
    pub(super) is_group: bool,
    /// Its first line, to quote in a message.
    pub(super) line: String,
    pub range: Range<usize>,
}

/// Where a statement stands.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Place {
    /// The tokens of the groups that it lies in, one group to a line.
    pub scope: String,
    /// The tokens of the `#if` lines that it stands under.
    conditions: String,
    /// Whether it is an entry in a list of tests to run, where order matters.
    pub in_list: bool,
    depth: usize,
}

pub struct Outline {
    language: Language,
    pub items: Vec<Item>,
}

impl Outline {
    pub fn whole(language: Language, code: &str) -> Self {
        Self::new(language, code, false)
    }

    /// Only the tests that stand inside a source file, as Rust's do.
    pub fn inline(language: Language, code: &str) -> Self {
        Self::new(language, code, true)
    }

    fn new(language: Language, code: &str, only_tests: bool) -> Self {
        let mut outline = Self { language, items: Vec::new() };
        if let Some(tree) = language.parse(code) {
            outline.read(tree.root_node(), code, &Place::default(), only_tests);
        }
        outline
    }

    /// Without the code that stands among the tests.
    pub fn only_named_as_tests(mut self) -> Self {
        let test = (self.rules().test)();
        self.items.retain(|item| test.is_match(&item.tokens) || test.is_match(&item.place.scope));
        self
    }

    pub fn outermost(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(|item| item.place.scope.is_empty())
    }

    /// Whether `new` differs from this only by importing names that the tests already use.
    pub fn only_lacked_imports(&self, new: &Self) -> bool {
        let (words, old) = (self.words(), self.bindings());
        let is_needed = |name: &str| name == Binding::WHOLE_FILE || words.contains(name);
        self.statements().map(|item| &item.tokens).eq(new.statements().map(|item| &item.tokens))
            && new.bindings().difference(&old).all(|(_, binding)| is_needed(&binding.name))
    }

    pub(super) fn rules(&self) -> &'static TestCode {
        &self.language.profile().tests
    }

    /// Each imported name, with its scope.
    pub(super) fn bindings(&self) -> HashSet<(&str, &Binding)> {
        let items = self.items.iter();
        items.flat_map(|item| item.imports.iter().flatten().map(|binding| (&*item.place.scope, binding))).collect()
    }

    /// The items other than imports.
    pub(super) fn statements(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(|item| item.imports.is_none())
    }

    /// The names that the statements use by themselves, not as a member of something.
    pub(super) fn words(&self) -> HashSet<&str> {
        let words = self
            .statements()
            .flat_map(|item| item.tokens.split(' ').zip([""].into_iter().chain(item.tokens.split(' '))));
        words.filter(|(_, previous)| !matches!(*previous, "." | "->" | "def" | "fn")).map(|(word, _)| word).collect()
    }

    fn read(&mut self, block: Node, code: &str, place: &Place, only_tests: bool) {
        let (language, rules, may_descend) = (self.language, self.rules(), place.depth < DEEPEST);
        let (mut parts, mut read_up_to) = (Vec::<Node>::new(), condition_of(block).map_or(0, |node| node.end_byte()));
        for node in block.named_children(&mut block.walk()) {
            let shape = language.shape(node, code);
            let (name, group, last) = match shape {
                _ if node.start_byte() < read_up_to => continue,
                Shape::Preface => {
                    parts.extend(Some(node).filter(|node| !self.tokens(*node, None, code).is_empty()));
                    continue;
                }
                Shape::Section(inner) if may_descend => {
                    let keyword = inner.child(0).filter(|first| !first.is_named());
                    let heading = keyword.into_iter().chain(condition_of(inner));
                    let added: String = heading.map(|part| self.tokens(part, None, code)).collect();
                    let conditions = place.conditions.clone() + &added;
                    self.read(inner, code, &Place { conditions, depth: place.depth + 1, ..place.clone() }, only_tests);
                    continue;
                }
                Shape::Value(name) => (Some(name), None, node),
                Shape::Definition(Definition { name, form, is_declaration, body, node: whole, .. }) => {
                    let last = if body.start_byte() >= node.end_byte() { body } else { node };
                    let is_group = form == Form::Group || !is_declaration && self.has_subtests(body, code);
                    (is_declaration.then_some(name), Some(body).filter(|_| is_group && body != whole), last)
                }
                _ => (None, None, node),
            };
            parts.extend([node].into_iter().chain(Some(last).filter(|last| *last != node)));
            read_up_to = last.end_byte();
            let (range, list) = (parts[0].start_byte()..read_up_to, (rules.list)(node, code));
            let body = list.or(group).filter(|_| may_descend);
            let tokens: String = parts.drain(..).map(|part| self.tokens(part, body, code)).collect();
            let scope = format!("{}{}\n", place.scope, text::head_and_tail(&tokens, 400));
            let is_test = rules.inline.is_some_and(|mark| mark().is_match(&code[range.start..node.start_byte()]));
            if is_test || !only_tests {
                let mut lines = code[node.byte_range()].lines();
                let is_attribute = |line: &str| line.trim_start().starts_with(['@', '#']) && !line.contains('{');
                let line = lines.clone().find(|line| !is_attribute(line)).or(lines.next()).unwrap_or_default();
                self.items.push(Item {
                    place: place.clone(),
                    tokens,
                    name: name.map(str::to_owned),
                    imports: (language.profile().imports)(node, code),
                    is_group: body.is_some(),
                    line: text::headline(line, 80),
                    range,
                });
            }
            if let Some(body) = body {
                let inside = Place { scope, in_list: list.is_some(), depth: place.depth + 1, ..place.clone() };
                self.read(body, code, &inside, only_tests && !is_test);
            }
        }
    }

    fn has_subtests(&self, body: Node, code: &str) -> bool {
        let subtest = (self.rules().subtest)();
        body.named_children(&mut body.walk()).any(|statement| subtest.is_match(&self.tokens(statement, None, code)))
    }

    /// The tokens of `node` outside `except`, each followed by a space. Python has no token for the end of a block, so
    /// one is made up.
    fn tokens(&self, node: Node, except: Option<Node>, code: &str) -> String {
        let (mut tokens, mut pending) = (String::new(), vec![Some(node)]);
        while let Some(next) = pending.pop() {
            match next {
                None => tokens += "¶ ",
                Some(node) if Some(node) == except || node.kind() == ";" => {}
                Some(node) if node.kind().ends_with("comment") => {
                    let directives = (self.rules().directive)().find_iter(&code[node.byte_range()]);
                    tokens.extend(directives.flat_map(|found| [found.as_str().trim(), " "]));
                }
                Some(node) if node.child_count() == 0 || node.kind() == "string_content" => {
                    tokens.extend([&code[node.byte_range()], " "]);
                }
                Some(node) => {
                    pending.extend((node.kind() == "block").then_some(None));
                    let children: Vec<_> = node.children(&mut node.walk()).map(Some).collect();
                    pending.extend(children.into_iter().rev());
                }
            }
        }
        tokens
    }
}

/// What an `#if` or `#ifdef` tests.
fn condition_of(section: Node) -> Option<Node> {
    section.child_by_field_name("condition").or(section.child_by_field_name("name"))
}
