//! Merging a task's branch. The result is worked out in git's object store, so that it can be tested before any file
//! of the user's changes.

use std::collections::BTreeMap;

use super::Tip;
use super::index::{Index, commit_tree};
use crate::edit;
use crate::tools::{Change, Git, Project, ProjectPath, ToolError};

pub struct Merge {
    head: String,
    tip: Tip,
    tree: String,
    /// What the merge does to the project's files. Files in conflict stay as `head` has them.
    pub changes: Vec<Change>,
    /// `None` if it is clean. Git cannot always name a file.
    pub conflicts: Option<Vec<ProjectPath>>,
}

/// A file's mode and object in the common ancestor, on our side and on theirs.
type Sides<'a> = [Option<(&'a str, &'a str)>; 3];

impl Merge {
    /// `tip` merged into the commit `head`.
    pub fn plan(project: &Project, head: &str, tip: &Tip) -> Result<Self, ToolError> {
        let place = project.git().text(&["rev-parse", "--show-cdup", "--show-prefix"])?;
        let (up, prefix) = place.split_once('\n').unwrap_or_default();
        let git = project.git().in_folder(project.root().join(up));
        let (is_clean, said) = git.answer(&["merge-tree", "--write-tree", "-z", "--no-messages", head, &tip.commit])?;
        let mut entries = said.split_terminator('\0');
        let mut index = Index::of(git.clone(), entries.next().unwrap_or_default())?;
        let mut files: BTreeMap<&str, Sides<'_>> = BTreeMap::new();
        for (entry, path) in entries.filter_map(|entry| entry.split_once('\t')) {
            if let [mode, object, stage] = entry.split(' ').collect::<Vec<_>>()[..]
                && let Some(side) = ["1", "2", "3"].iter().position(|known| *known == stage)
            {
                files.entry(path).or_default()[side] = Some((mode, object));
            }
        }
        let mut conflicts = Vec::new();
        for (path, sides) in &files {
            let settled = settle(&git, path, sides)?;
            conflicts
                .extend(settled.is_none().then(|| ProjectPath::trusted(path.strip_prefix(prefix).unwrap_or(path))));
            match sides[1] {
                Some((mode, ours)) => index.set(path, mode, settled.as_deref().unwrap_or(ours)),
                None => index.remove(path),
            }
        }
        let tree = index.write_tree()?;
        let is_conflicted = !conflicts.is_empty() || !is_clean && files.is_empty();
        let changes = changes(&git, prefix, head, &tree)?;
        Ok(Self { head: head.into(), tip: tip.clone(), tree, changes, conflicts: is_conflicted.then_some(conflicts) })
    }

    /// The files that it would write and in which the user has uncommitted work.
    pub fn in_the_way(&self, project: &Project) -> Vec<ProjectPath> {
        let status =
            project.git().text(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--", "."]);
        let prefix = project.git().text(&["rev-parse", "--show-prefix"]).unwrap_or_default();
        let status = status.unwrap_or_default();
        let dirty: Vec<&str> = status.split('\0').filter_map(|entry| entry.get(3..)?.strip_prefix(&prefix)).collect();
        self.changes.iter().map(|change| change.path.clone()).filter(|path| dirty.contains(&path.as_str())).collect()
    }

    /// Moves the current branch and the user's files to the result. Git refuses, with nothing changed, if the branch has
    /// moved on or if work would be overwritten.
    pub fn land(&self, project: &Project, message: &str) -> Result<(), ToolError> {
        // Once it has begun to write files, git must not be cancelled.
        let git = Git::at(project.root()).for_checkout();
        if git.commit_of("HEAD")? != self.head {
            return Err(ToolError::refused("the merge", "HEAD moved while it was being tested"));
        }
        let commit = match git.answer(&["merge-base", "--is-ancestor", &self.head, &self.tip.commit])?.0 {
            true => self.tip.commit.clone(),
            false => commit_tree(&git, &self.tree, &[&self.head, &self.tip.commit], message)?,
        };
        let exactly = ["--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore"];
        git.text(&[&["merge", "--quiet"], &exactly[..], &[&commit]].concat()).map(drop)
    }
}

/// The object that keeps what both sides added, where that is safe and git would not do it.
fn settle(git: &Git, path: &str, sides: &Sides<'_>) -> Result<Option<String>, ToolError> {
    if sides.iter().flatten().any(|(mode, _)| !mode.starts_with("100")) {
        return Ok(None);
    }
    let [base, ours, theirs] =
        sides.map(|side| side.map(|(_, blob)| git.bytes(&["cat-file", "blob", blob], &[])).transpose());
    let Some(merged) = edit::merge(&ProjectPath::trusted(path), &base?, &ours?, &theirs?) else { return Ok(None) };
    Ok(Some(String::from_utf8_lossy(&git.bytes(&["hash-object", "-w", "--stdin"], &merged)?).trim().to_owned()))
}

/// From `head` to `tree`, with the files as a checkout would write them.
fn changes(git: &Git, prefix: &str, head: &str, tree: &str) -> Result<Vec<Change>, ToolError> {
    let listed = git.text(&["diff-tree", "-r", "-z", "--no-renames", head, tree])?;
    let change = |[entry, path]: &[&str; 2]| {
        let refusal = || ToolError::refused(path, "it is no plain file of this project, so merge this branch with git");
        let [old_mode, new_mode, old, new, _] = entry[1..].split(' ').collect::<Vec<_>>()[..] else {
            return Err(refusal());
        };
        let content = |mode: &str, blob| match mode {
            "000000" => Ok(None),
            "100644" | "100755" => {
                git.bytes(&["cat-file", "--filters", &format!("--path={path}"), blob], &[]).map(Some)
            }
            _ => Err(refusal()),
        };
        Ok(Change {
            path: ProjectPath::trusted(path.strip_prefix(prefix).ok_or_else(refusal)?),
            before: content(old_mode, old)?,
            after: content(new_mode, new)?,
            mode: Some(if new_mode == "100755" { 0o755 } else { 0o644 }),
        })
    };
    listed.split('\0').collect::<Vec<_>>().as_chunks().0.iter().map(change).collect()
}
