//! Test code as a list of statements, so that additions can be told from changes whatever the layout.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use tree_sitter::Node;

use super::imports::{Binding, bindings};
use crate::lang::Language;
use crate::text;
use crate::verify::pattern;

/// Groups nested deeper than this are compared whole.
const DEPTH: usize = 24;

/// A statement, or the head of a group: a class, a module or a `describe` block.
pub struct Item {
    /// The tokens of the groups that it lies in.
    scope: String,
    /// With its attributes or decorators, and without comments and layout.
    tokens: String,
    /// The name that it defines.
    name: Option<String>,
    imports: Option<Vec<Binding>>,
    is_group: bool,
    line: String,
    pub range: Range<usize>,
}

#[derive(Default)]
pub struct Outline {
    pub items: Vec<Item>,
}

impl Outline {
    pub fn whole(language: Language, code: &str) -> Self {
        let mut outline = Self::default();
        if let Some(tree) = language.parse(code) {
            outline.read(tree.root_node(), code, "", 0, false);
        }
        outline
    }

    /// Only the test items of a Rust source file.
    pub fn inline(code: &str) -> Self {
        let mut outline = Self::default();
        if let Some(tree) = Language::Rust.parse(code) {
            outline.read(tree.root_node(), code, "", 0, true);
        }
        outline
    }

    /// Without the code that stands among the tests.
    pub fn only_named_as_tests(mut self) -> Self {
        let test = pattern!(r"^(@ .*)?(async )?(def test|class Test|class .*TestCase)|^(it|test|describe) [(.]");
        self.items.retain(|item| test.is_match(&item.tokens) || test.is_match(&item.scope));
        self
    }

    pub fn outermost(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(|item| item.scope.is_empty())
    }

    fn read(&mut self, block: Node, code: &str, scope: &str, depth: usize, only_tests: bool) {
        let mut attributes: Vec<Node> = Vec::new();
        for node in block.named_children(&mut block.walk()).filter(|node| !node.kind().ends_with("comment")) {
            if node.kind() == "attribute_item" {
                attributes.push(node);
                continue;
            }
            let parts: Vec<Node> = attributes.drain(..).chain([node]).collect();
            let range = parts[0].start_byte()..node.end_byte();
            let body = body_of(node, code).filter(|_| depth < DEPTH);
            let tokens: String = parts.iter().map(|part| tokens(*part, body, code)).collect();
            let inner = format!("{scope}{}\n", text::head_and_tail(&tokens, 400));
            let marks_a_test = pattern!(r"#\[(cfg\((all\()?test\b|(\w+::)*(rs)?test\b)");
            let is_test = marks_a_test.is_match(&code[range.start..node.start_byte()]);
            if is_test || !only_tests {
                let (name, imports) = (name_of(node, code), bindings(node, code));
                let line =
                    text::headline(&code[node.child_by_field_name("definition").unwrap_or(node).byte_range()], 80);
                self.items.push(Item {
                    scope: scope.to_owned(),
                    tokens,
                    name,
                    imports,
                    is_group: body.is_some(),
                    line,
                    range,
                });
            }
            if let Some(body) = body {
                self.read(body, code, &inner, depth + 1, only_tests && !is_test);
            }
        }
    }

    fn bindings(&self) -> HashSet<(&str, &Binding)> {
        self.items
            .iter()
            .flat_map(|item| item.imports.iter().flatten().map(|binding| (&*item.scope, binding)))
            .collect()
    }

    fn statements(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(|item| item.imports.is_none())
    }

    /// The names that the statements use by themselves, not as a member of something.
    fn words(&self) -> HashSet<&str> {
        let words = self
            .statements()
            .flat_map(|item| item.tokens.split(' ').zip([""].into_iter().chain(item.tokens.split(' '))));
        words.filter(|(_, previous)| !matches!(*previous, "." | "def" | "fn")).map(|(word, _)| word).collect()
    }

    /// Whether `new` differs from this only by importing names that the tests already use.
    pub fn only_lacked_imports(&self, new: &Self) -> bool {
        let (words, old) = (self.words(), self.bindings());
        self.statements().map(|item| &item.tokens).eq(new.statements().map(|item| &item.tokens))
            && new.bindings().difference(&old).all(|(_, binding)| words.contains(&*binding.name))
    }
}

/// How `new` does more than add tests, helpers and imports to `old`.
pub fn offence(old: &Outline, new: &Outline) -> Option<String> {
    let mut unmatched = HashMap::<(&str, &str), usize>::new();
    old.statements().for_each(|item| *unmatched.entry((&item.scope, &item.tokens)).or_default() += 1);
    let mut added = Vec::new();
    for item in new.statements() {
        match unmatched.get_mut(&(&*item.scope, &*item.tokens)) {
            Some(left @ 1..) => *left -= 1,
            _ => added.push(item),
        }
    }
    if let Some(lost) = old.statements().find(|item| unmatched[&(&*item.scope, &*item.tokens)] > 0) {
        return Some(format!("has existing test code changed or removed: `{}`", lost.line));
    }
    let old = Existing::new(old);
    let imported = new.bindings();
    if let Some((_, lost)) = old
        .bindings
        .difference(&imported)
        .find(|(_, lost)| old.words.contains(&*lost.name) || matches!(&*lost.name, "*" | ""))
    {
        return Some(format!("has the import of `{}` changed or removed", lost.origin.trim()));
    }
    if let Some((_, binding)) =
        imported.difference(&old.bindings).find(|(scope, binding)| old.is_rebound(scope, binding))
    {
        return Some(format!("gains an import that can replace what its tests use: `{}`", binding.origin.trim()));
    }
    added.into_iter().find_map(|item| old.objection(item))
}

/// What the tests that were there rely on.
struct Existing<'a> {
    words: HashSet<&'a str>,
    bindings: HashSet<(&'a str, &'a Binding)>,
    imported: HashSet<&'a str>,
    defined: HashSet<(&'a str, &'a str)>,
    /// Each scope with the first word of each of its statements.
    openings: HashSet<(&'a str, &'a str)>,
    scopes: HashSet<&'a str>,
    members: HashSet<&'a str>,
}

impl<'a> Existing<'a> {
    fn new(old: &'a Outline) -> Self {
        let bindings = old.bindings();
        Self {
            words: old.words(),
            imported: bindings.iter().map(|(_, binding)| &*binding.name).collect(),
            bindings,
            defined: old.statements().filter_map(|item| Some((&*item.scope, item.name.as_deref()?))).collect(),
            openings: old.statements().map(|item| (&*item.scope, opening(item))).collect(),
            scopes: old.items.iter().map(|item| &*item.scope).collect(),
            members: old
                .statements()
                .flat_map(|item| item.tokens.split("self . ").skip(1))
                .filter_map(|rest| rest.split(' ').next())
                .collect(),
        }
    }

    fn is_rebound(&self, scope: &str, new: &Binding) -> bool {
        let name = &*new.name;
        let same = self.bindings.iter().any(|(_, old)| *old == new);
        let in_use = self.words.contains(name) && self.imported.contains(name) || self.defined.contains(&(scope, name));
        // In Python the last import wins. In Rust a name beats a `*`, and is usually the very thing that it brought.
        let python = new.origin.contains(' ');
        let over_a_star =
            self.imported.contains("*") && self.words.contains(name) && (python || !new.origin.ends_with(name));
        self.scopes.contains(scope) && !same && (in_use || over_a_star || name == "*" && python)
    }

    fn objection(&self, item: &Item) -> Option<String> {
        if pattern!(r"^(\w+ \. only|fit|fdescribe) ").is_match(&item.tokens) {
            return Some(format!("gains `{}`, which turns the other tests off", item.line));
        }
        // What lies in a new group cannot reach the old tests by name.
        if !self.scopes.contains(&*item.scope) {
            return None;
        }
        let hook = pattern!(
            r"(?x) ^( (async)?([sS]etUp|[tT]earDown)\w* | (setup|teardown)_(method|class|module|function) | (before|after)(All|Each)?
              | pytestmark | pytest_\w+ | load_tests | __\w+__ | TestMain | init | skipTest | fail | failureException )$"
        );
        let harmless = match item.name.as_deref() {
            Some(name) => {
                let in_class = item.scope.lines().last().is_some_and(|group| group.contains("class "));
                let used = if in_class { self.members.contains(name) } else { self.words.contains(name) };
                let is_hook = hook.is_match(name) || in_class && (name == "run" || name.starts_with("_call"));
                !used
                    && !is_hook
                    && !self.defined.contains(&(&*item.scope, name))
                    && !item.tokens.contains("autouse = True")
            }
            None => {
                let a_test = pattern!(
                    r#"^(await )?(test|it|describe|suite|context|specify|assert\w*|expect|for|impl|extern|if __name__) |^\w+ (:: \w+ )*! |^(# \[ |")|\. (forEach|test) \("#
                );
                let like_its_neighbours = self.openings.contains(&(&*item.scope, opening(item)))
                    && item.tokens.split(' ').nth(1) == Some("(");
                item.is_group || (a_test.is_match(&item.tokens) || like_its_neighbours) && !hook.is_match(opening(item))
            }
        };
        (!harmless).then(|| format!("gains `{}`, which can change how its existing tests run", item.line))
    }
}

fn opening(item: &Item) -> &str {
    item.tokens.split(' ').next().unwrap_or_default()
}

/// The block of a statement that groups tests.
fn body_of<'t>(node: Node<'t>, code: &str) -> Option<Node<'t>> {
    let node = node.child_by_field_name("definition").unwrap_or(node);
    if matches!(node.kind(), "class_definition" | "mod_item") {
        return node.child_by_field_name("body");
    }
    let call =
        node.named_child(0).filter(|call| node.kind() == "expression_statement" && call.kind() == "call_expression")?;
    pattern!(r"^(\w+\.)?(describe|suite|context)\b").find(&code[call.byte_range()])?;
    let arguments = call.child_by_field_name("arguments")?;
    let function = arguments
        .named_children(&mut arguments.walk())
        .filter_map(|argument| argument.child_by_field_name("body"))
        .last();
    function.filter(|body| body.kind() == "statement_block")
}

fn name_of(node: Node, code: &str) -> Option<String> {
    let node = ["definition", "declaration"].iter().find_map(|field| node.child_by_field_name(field)).unwrap_or(node);
    let declared =
        || node.named_child(0).filter(|inner| pattern!("^assignment$|_declarator$|_spec$").is_match(inner.kind()));
    let name = node.child_by_field_name("name");
    let name = name.or_else(|| {
        declared().and_then(|inner| inner.child_by_field_name("name").or(inner.child_by_field_name("left")))
    })?;
    name.kind().ends_with("identifier").then(|| code[name.byte_range()].to_owned())
}

/// The tokens of `node` outside `except`, each followed by a space. The end of a block is one, since Python has none.
fn tokens(node: Node, except: Option<Node>, code: &str) -> String {
    let (mut tokens, mut pending) = (String::new(), vec![Some(node)]);
    while let Some(next) = pending.pop() {
        match next {
            None => tokens += "¶ ",
            Some(node) if Some(node) == except || node.kind().ends_with("comment") || node.kind() == ";" => {}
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
