//! Works out every file's new bytes in memory. Nothing is written until all of them are known.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::locate::{Miss, nearest};
use super::parse::Operation;
use super::splice::{SpliceError, splice};
use super::syntax::check_syntax;
use crate::secrets::Masks;
use crate::task::{Cause, Reason};
use crate::text;
use crate::tools::{Change, Project, ProjectPath};

/// In bytes. Each edit searches the whole of its file.
const MAX_SEARCHED: usize = 256 << 20;

/// The changes that `operations` make, each applied to the result of those before it.
pub fn plan(project: &Project, operations: &[Operation], masks: &Masks) -> Result<Vec<Change>, Reason> {
    let mut changes: BTreeMap<ProjectPath, Change> = BTreeMap::new();
    let (mut seen, mut steps) = (HashSet::new(), Vec::new());
    // Every file is masked as the model saw it before any is changed, so that each mask means what it meant then.
    for operation in operations.iter().filter(|operation| seen.insert(*operation)) {
        let (Operation::Replace { path: given, .. }
        | Operation::Create { path: given, .. }
        | Operation::Delete { path: given }) = operation;
        let path = project.resolve_writable(Path::new(given)).map_err(refused)?;
        if let Entry::Vacant(place) = changes.entry(path.clone()) {
            let change = place.insert(untouched(project, &path)?);
            masks.mask_file(path.as_str(), &text::decode(change.before.as_deref().unwrap_or_default()));
        }
        steps.push((operation, given, path));
    }
    let searched = steps.iter().filter_map(|(.., path)| changes.get(path)?.before.as_ref()).map(Vec::len);
    if searched.sum::<usize>() > MAX_SEARCHED {
        return Err(refused(format!("its edits, times the sizes of their files, pass {} MiB", MAX_SEARCHED >> 20)));
    }
    for (operation, given, path) in steps {
        let Some(change) = changes.get_mut(&path) else { continue };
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
                let shown = || masks.mask_file(path.as_str(), &text::decode(bytes)).into_owned();
                let edited = splice(bytes, &restore(old)?, &restore(new)?);
                Some(edited.map_err(|error| refused(explain(&path, &shown(), old, error)))?)
            }
        };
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
