//! Merging a task's branch. The result is worked out in git's object store, so that it can be tested before any file
//! of the user's changes.

use std::collections::BTreeMap;

use super::OwnTree;
use super::Tip;
use super::index::{Index, commit_tree};
use crate::edit;
use crate::store::Task;
use crate::task::{Cause, Reason};
use crate::tools::{Change, Git, Project, ProjectPath, ToolError};

pub struct Merge {
    head: String,
    tip: Tip,
    tree: String,
    /// What the merge does to the project's files. Files in conflict stay as `head` has them.
    pub changes: Vec<Change>,
    /// What the branch does to the files in conflict. `None` if there is no conflict. Git cannot always name a file.
    pub conflicts: Option<Vec<Change>>,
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
            let are_files = sides.iter().flatten().all(|(mode, _)| mode.starts_with("100"));
            let content = |side: Option<(&str, &str)>| {
                side.filter(|_| are_files).map(|(_, blob)| git.bytes(&["cat-file", "blob", blob], &[])).transpose()
            };
            let (before, ours, after) = (content(sides[0])?, content(sides[1])?, content(sides[2])?);
            let inner = ProjectPath::trusted(path.strip_prefix(prefix).unwrap_or(path));
            // Where both sides only added something, we keep both, which git would not do.
            let settled = edit::merge(&inner, &before, &ours, &after)
                .map(|merged| git.bytes(&["hash-object", "-w", "--stdin"], &merged));
            let settled = settled.transpose()?.map(|blob| String::from_utf8_lossy(&blob).trim().to_owned());
            conflicts.extend(settled.is_none().then_some(Change { path: inner, before, after, mode: None }));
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

    /// The commit that the current branch is to move to. With `squash`, it has none of the branch's own commits.
    pub fn commit(&self, project: &Project, message: &str, squash: bool) -> Result<String, ToolError> {
        let git = project.git();
        // A branch that only merged `head` in is not fast-forwarded to: `HEAD~1` would then leave the user's own history.
        let own_line = git.text(&["rev-list", "--first-parent", "--parents", &self.tip.commit, "--not", &self.head])?;
        let start = own_line.lines().last().and_then(|oldest| oldest.split(' ').nth(1));
        match start == Some(&self.head) {
            _ if squash => commit_tree(&git, &self.tree, &[&self.head], message),
            true => Ok(self.tip.commit.clone()),
            false => commit_tree(&git, &self.tree, &[&self.head, &self.tip.commit], message),
        }
    }

    /// Moves the user's files, and then their index and current branch, to `commit`. If any step fails, nothing changes.
    pub fn land(&self, own: &mut OwnTree, task: &Task, commit: &str) -> Result<(), Reason> {
        // Once files have been written, git must not be cancelled.
        let git = Git::at(own.project.root()).for_checkout();
        if git.commit_of("HEAD")? != self.head {
            return Err(Reason::new(Cause::Conflict, "HEAD moved while the merge was being tested"));
        }
        own.write(task, &self.changes)?;
        // A crash from here on leaves the whole change in the files.
        own.keep()?;
        let move_index = |from: &str, to: &str| git.text(&["read-tree", "-i", "-m", from, to]);
        let moved = move_index(&self.head, commit).and_then(|_| {
            let moved =
                git.text(&["update-ref", "-m", &format!("merge {}", self.tip.name), "HEAD", commit, &self.head]);
            moved.inspect_err(|_| drop(move_index(commit, &self.head)))
        });
        match moved {
            // This only spares git reading the files again.
            Ok(_) => git.text(&["update-index", "-q", "--refresh"]).map(drop).or(Ok(())),
            Err(error) => own.roll_back(task.id).and(Err(error.into())),
        }
    }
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
