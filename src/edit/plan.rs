//! Works out every file's new bytes in memory. Nothing is written until all of them are known.

use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::locate::{Miss, nearest};
use super::parse::Operation;
use super::splice::{SpliceError, splice};
use crate::secrets::Masks;
use crate::syntax::Language;
use crate::task::{Cause, Reason};
use crate::text;
use crate::tools::{Change, Project, ProjectPath};

/// The changes that `operations` make, each applied to the result of those before it.
pub fn plan(project: &Project, operations: &[Operation], masks: &Masks) -> Result<Vec<Change>, Reason> {
    let mut changes: BTreeMap<ProjectPath, Change> = BTreeMap::new();
    let mut seen = HashSet::new();
    for operation in operations.iter().filter(|operation| seen.insert(*operation)) {
        let (Operation::Replace { path: given, .. }
        | Operation::Create { path: given, .. }
        | Operation::Delete { path: given }) = operation;
        let path = project.resolve_writable(Path::new(given)).map_err(refused)?;
        let mut change = changes.remove(&path).map_or_else(|| untouched(project, &path), Ok)?;
        let restore = |text| masks.restore(text).map_err(|error| refused(format!("{path}: {error}")));
        change.after = match (operation, &change.after) {
            (Operation::Create { content, .. }, None) if change.before.is_none() => {
                Some(restore(content)?.as_bytes().into())
            }
            (Operation::Create { .. }, _) => {
                return Err(refused(format!("{path} exists already: it can only be edited")));
            }
            (_, None) => return Err(refused(format!("{path} does not exist"))),
            (Operation::Delete { .. }, _) if project.root().join(given).is_symlink() => {
                return Err(refused(format!("{given} is a link")));
            }
            (Operation::Delete { .. }, _) => None,
            (Operation::Replace { old, new, .. }, Some(bytes)) => {
                let content = text::decode(bytes);
                let shown = masks.mask_file(path.as_str(), &content);
                let edited = splice(bytes, &restore(old)?, &restore(new)?);
                Some(edited.map_err(|error| refused(explain(&path, &shown, old, error)))?)
            }
        };
        changes.insert(path, change);
    }
    let changes: Vec<Change> = changes.into_values().filter(|change| change.before != change.after).collect();
    changes.iter().try_for_each(check_syntax)?;
    Ok(changes)
}

/// A change that changes nothing yet: the file as it is now.
pub fn untouched(project: &Project, path: &ProjectPath) -> Result<Change, Reason> {
    let before = project.bytes(path).map_err(refused)?;
    let mode = std::fs::metadata(project.absolute(path)).ok().map(|found| found.permissions().mode() & 0o7777);
    Ok(Change { path: path.clone(), after: before.clone(), before, mode })
}

pub fn refused(why: impl std::fmt::Display) -> Reason {
    Reason::new(Cause::EditRefused, format!("the edit was refused, and nothing was written: {why}"))
}

fn explain(path: &ProjectPath, file: &str, old: &str, error: SpliceError) -> String {
    match error {
        SpliceError::Miss(Miss::Nowhere) => {
            let nearest = nearest(&file.lines().collect::<Vec<_>>(), &old.lines().collect::<Vec<_>>());
            format!("the old text is not in {path}. The nearest lines are:{nearest}")
        }
        SpliceError::Miss(Miss::Several(lines)) => {
            let lines: Vec<String> = lines.iter().map(usize::to_string).collect();
            format!(
                "the old text is in {path} more than once, at lines {}: it needs more lines around it",
                lines.join(", ")
            )
        }
        SpliceError::EmptyOld => format!("the old text for {path} is empty: it must quote a line beside the new ones"),
        SpliceError::Placeholder(comment) => format!("it replaces real code in {path} with the comment `{comment}`"),
        SpliceError::UnknownEncoding => format!("{path} is not UTF-8, so only ASCII can be added to it safely"),
    }
}

/// Refuses a change that gives its file a syntax error that it did not have.
pub fn check_syntax(change: &Change) -> Result<(), Reason> {
    let errors =
        |bytes: &Option<Vec<u8>>| bytes.as_ref().map(|bytes| syntax_errors(&change.path, &text::decode(bytes)));
    let after = errors(&change.after).unwrap_or_default();
    let Some(line) = after.first() else { return Ok(()) };
    match errors(&change.before) {
        Some(before) if before.len() >= after.len() => Ok(()),
        // A new data file may be a dialect with comments, or broken on purpose for a test.
        None if Language::of(change.path.as_str()).is_none() => Ok(()),
        _ => Err(refused(format!("it gives {} a syntax error, near line {line}", change.path))),
    }
}

/// The line of each error.
fn syntax_errors(path: &ProjectPath, source: &str) -> Vec<usize> {
    if path.as_str().ends_with(".json") {
        return serde_json::from_str::<serde::de::IgnoredAny>(source)
            .err()
            .map(|error| error.line())
            .into_iter()
            .collect();
    }
    if path.as_str().ends_with(".toml") {
        let line = |error: toml::de::Error| text::line_of(source, error.span().unwrap_or_default().start);
        return source.parse::<toml::Table>().err().map(line).into_iter().collect();
    }
    let Some(tree) = Language::of(path.as_str()).and_then(|language| language.parse(source)) else { return Vec::new() };
    let (mut lines, mut pending) = (Vec::new(), vec![tree.root_node()]);
    while let Some(node) = pending.pop() {
        let before = pending.len();
        pending.extend(node.children(&mut node.walk()).filter(|child| child.has_error()));
        if node.is_error() || (node.has_error() && pending.len() == before) {
            lines.push(node.start_position().row + 1);
        }
    }
    lines.sort_unstable();
    lines.dedup();
    lines
}
