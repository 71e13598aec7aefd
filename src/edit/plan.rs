//! Works out every file's new bytes in memory. Nothing is written until all of them are known.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::locate::{Miss, nearest};
use super::parse::Operation;
use super::rename::Rename;
use super::splice::{SpliceError, append, splice};
use super::syntax::check_syntax;
use crate::secrets::Masks;
use crate::source::{self, Form};
use crate::task::{Cause, Reason};
use crate::text;
use crate::tools::{Change, Project, ProjectPath};

/// In bytes. Each edit searches the whole of its file.
const MAX_SEARCHED: usize = 256 << 20;

/// The changes that `operations` make, each applied to the result of those before it.
pub fn plan(project: &Project, operations: &[Operation], masks: &Masks) -> Result<Vec<Change>, Reason> {
    let mut changes: BTreeMap<ProjectPath, Change> = BTreeMap::new();
    let (mut seen, mut steps, mut searched) = (HashSet::new(), Vec::new(), 0);
    // Every file is masked as the model saw it before any is changed, so that each mask means what it meant then.
    for operation in operations.iter().filter(|operation| seen.insert(*operation)) {
        let paths = match operation {
            Operation::Replace { path, .. }
            | Operation::Create { path, .. }
            | Operation::Append { path, .. }
            | Operation::Delete { path } => vec![project.resolve_writable(Path::new(path)).map_err(refused)?],
            Operation::Rename(rename) => rename.renamer()?.files(project)?,
        };
        for path in &paths {
            if let Entry::Vacant(place) = changes.entry(path.clone()) {
                let change = place.insert(untouched(project, path)?);
                let stored = change.before.as_deref().unwrap_or_default();
                masks.mask_file(path.as_str(), &source::view(path.as_str(), stored));
            }
            searched += changes[path].before.as_ref().map_or(0, Vec::len);
        }
        if searched > MAX_SEARCHED {
            return Err(refused(format!("its edits, times the sizes of their files, pass {} MiB", MAX_SEARCHED >> 20)));
        }
        steps.push((operation, paths));
    }
    let mut opened = Vec::new();
    for change in changes.values_mut() {
        let (form, content) = open(change, operations);
        change.after = change.before.as_ref().map(|_| content);
        opened.push((form, change.after.clone()));
    }
    for (operation, paths) in steps {
        if let Operation::Rename(rename) = operation {
            rename_in(changes.values_mut(), rename, masks)?;
        } else if let Some(change) = paths.first().and_then(|path| changes.get_mut(path)) {
            change.after = edited(project, change, operation, masks)?;
        }
    }
    let mut planned = Vec::new();
    for (mut change, (form, _)) in changes.into_values().zip(opened).filter(|(change, opened)| change.after != opened.1)
    {
        let (path, stored) = (&change.path, change.before.as_deref().unwrap_or_default());
        let closed = change.after.map(|edited| form.close(path.as_str(), stored, edited)).transpose();
        change.after = closed.map_err(|why| refused(format!("{path}: {why}")))?;
        check_syntax(&change)?;
        planned.extend((change.before != change.after).then_some(change));
    }
    Ok(planned)
}

/// The file in the form that was shown. A reply that quotes a notebook's JSON instead edits that.
fn open(change: &Change, operations: &[Operation]) -> (Form, Vec<u8>) {
    let stored = change.before.as_deref().unwrap_or_default();
    let (form, content) = Form::open(change.path.as_str(), stored);
    let holds = |bytes, old: &str| memchr::memmem::find(bytes, old.trim().as_bytes()).is_some();
    let quotes_json = |operation: &Operation| {
        matches!(operation, Operation::Replace { path, old, .. }
            if path.ends_with(change.path.file_name()) && holds(stored, old) && !holds(&content, old))
    };
    if form == Form::Cells && operations.iter().any(quotes_json) {
        (Form::Stored, stored.into())
    } else {
        (form, content)
    }
}

/// What one file holds after an operation on it.
fn edited(project: &Project, change: &Change, operation: &Operation, masks: &Masks) -> Result<Option<Vec<u8>>, Reason> {
    let path = &change.path;
    let restore = |text| masks.restore(text).map_err(|error| refused(format!("{path}: {error}")));
    Ok(match (operation, &change.after) {
        (Operation::Create { content, .. } | Operation::Append { content, .. }, None) if change.before.is_none() => {
            Some(restore(content)?.as_bytes().into())
        }
        (Operation::Create { .. }, _) => return Err(refused(format!("{path} exists already: it can only be edited"))),
        (_, None) => return Err(refused(format!("{path} does not exist"))),
        (Operation::Delete { path: given }, _) if project.root().join(given).is_symlink() => {
            return Err(refused(format!("{given} is a link")));
        }
        (Operation::Delete { .. }, _) => None,
        (Operation::Append { content, .. }, Some(bytes)) => {
            Some(append(bytes, &restore(content)?).map_err(|error| refused(explain(path, "", "", error)))?)
        }
        (Operation::Replace { old, new, .. }, Some(bytes)) => {
            let shown = || masks.mask_file(path.as_str(), &text::decode(bytes)).into_owned();
            let edited = splice(bytes, &restore(old)?, &restore(new)?);
            Some(edited.map_err(|error| refused(explain(path, &shown(), old, error)))?)
        }
        (Operation::Rename(_), Some(bytes)) => Some(bytes.clone()),
    })
}

/// Renames in the files as earlier operations have left them, so new files are covered too.
fn rename_in<'a>(changes: impl Iterator<Item = &'a mut Change>, rename: &Rename, masks: &Masks) -> Result<(), Reason> {
    if masks.restore(&rename.to).ok().is_none_or(|restored| restored != rename.to) {
        return Err(refused("a rename cannot write a hidden value"));
    }
    let (renamer, mut is_found) = (rename.renamer()?, false);
    for Change { path, after, .. } in changes {
        if let Some(bytes) = after.as_mut().filter(|bytes| renamer.applies_to(path, bytes)) {
            *bytes = renamer.apply(bytes).map_err(|error| refused(explain(path, "", "", error)))?;
            is_found = true;
        }
    }
    let place = if rename.glob.is_empty() { "the project" } else { &rename.glob };
    if is_found { Ok(()) } else { Err(refused(format!("the word `{}` is nowhere in {place}", rename.from))) }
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
