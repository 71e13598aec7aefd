//! Refuses a change that gives its file a syntax error that it did not have.

use tree_sitter::Node;

use super::plan::refused;
use crate::lang::Language;
use crate::task::Reason;
use crate::text;
use crate::tools::{Change, ProjectPath};

pub fn check_syntax(change: &Change) -> Result<(), Reason> {
    let errors = |bytes: &Option<Vec<u8>>| bytes.as_ref().map(|bytes| error_lines(&change.path, &text::decode(bytes)));
    let after = errors(&change.after).unwrap_or_default();
    let Some(line) = after.first() else { return Ok(()) };
    match errors(&change.before) {
        Some(before) if before.len() >= after.len() => Ok(()),
        // A new data file may be a dialect with comments, or broken on purpose for a test.
        None if Language::of(change.path.as_str()).is_none() => Ok(()),
        _ => Err(refused(format!("it gives {} a syntax error, near line {line}", change.path))),
    }
}

fn error_lines(path: &ProjectPath, source: &str) -> Vec<usize> {
    if path.as_str().ends_with(".json") {
        return Vec::from_iter(serde_json::from_str::<serde::de::IgnoredAny>(source).err().map(|error| error.line()));
    }
    if path.as_str().ends_with(".toml") {
        let line = |error: toml::de::Error| text::line_of(source, error.span().unwrap_or_default().start);
        return Vec::from_iter(source.parse::<toml::Table>().err().map(line));
    }
    let language = Language::detect(path.as_str(), source).filter(|language| !language.profile().has_text_macros);
    let Some(tree) = language.and_then(|language| language.parse(source)) else { return Vec::new() };
    let is_python = language == Some(Language::Python);
    let (mut faults, mut pending) = (Vec::new(), vec![tree.root_node()]);
    while let Some(node) = pending.pop() {
        let children: Vec<Node<'_>> = node.children(&mut node.walk()).collect();
        if node.is_error() || (node.has_error() && !children.iter().any(Node::has_error)) {
            faults.push(node);
        }
        if is_python && matches!(node.kind(), "module" | "block") {
            faults.extend(badly_indented(node, &children, source));
        }
        pending.extend(children.into_iter().filter(|child| is_python || child.has_error()));
    }
    let mut lines: Vec<usize> = faults.iter().map(|fault| fault.start_position().row + 1).collect();
    lines.sort_unstable();
    lines.dedup();
    lines
}

/// Python's grammar lets an empty block pass, and statements of one block that are not in line.
fn badly_indented<'a>(block: Node<'a>, children: &[Node<'a>], source: &str) -> Option<Node<'a>> {
    let mut statements = children.iter().filter(|child| child.is_named() && !child.is_extra()).peekable();
    if statements.peek().is_none() {
        return Some(block).filter(|block| block.kind() == "block");
    }
    let margin = |statement: &Node<'_>| {
        source.get(statement.start_byte() - statement.start_position().column..statement.start_byte())
    };
    let mut margins = statements
        .filter_map(|statement| Some((*statement, margin(statement).filter(|margin| margin.trim().is_empty())?)));
    let usual = if block.kind() == "module" { "" } else { margins.next()?.1 };
    margins.find(|(_, margin)| margin.trim_start_matches('\x0c') != usual).map(|(statement, _)| statement)
}
