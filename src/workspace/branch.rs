//! The branches that tasks deliver to. Nothing here touches the user's files, index or HEAD.

use std::collections::{HashMap, HashSet};

use super::index::{Index, commit_tree};
use super::pushed;
use crate::task::{Reason, TaskId, Tip, word_enum};
use crate::tools::{Change, Git, Project, ToolError};

word_enum!(BranchState { Waiting, Merged, Deleted });

/// A commit that is on no branch yet.
pub struct Made {
    pub commit: String,
    tree_and_parents: String,
}

impl Made {
    /// Commits `changes` to `base`. If the branch `onto` is elsewhere, the commit merges the two.
    pub fn new(
        project: &Project,
        base: &str,
        onto: Option<&Tip>,
        changes: &[Change],
        message: &str,
    ) -> Result<Self, ToolError> {
        let tree = tree_with(project, base, changes)?;
        let mut parents: Vec<&str> = onto.map(|tip| tip.commit.as_str()).into_iter().chain([base]).collect();
        parents.dedup();
        let commit = commit_tree(&project.git(), &tree, &parents, message)?;
        Ok(Self { commit, tree_and_parents: format!("{tree} {}", parents.join(" ")) })
    }

    pub(super) fn is_same_change(&self, git: &Git, other: &str) -> Result<bool, ToolError> {
        Ok(git.text(&["log", "-1", "--format=%T %P", other, "--"])? == self.tree_and_parents)
    }
}

/// The commit continues the branch `onto` if that is still where it was and is not checked out, and else starts the
/// branch runner/ID.
pub fn commit_to_branch(project: &Project, made: &Made, onto: Option<&Tip>, id: TaskId) -> Result<Tip, ToolError> {
    let (git, commit) = (project.git(), made.commit.clone());
    let continued = match onto {
        Some(tip) if !is_checked_out(project, &tip.name)? => Some((tip.name.clone(), Some(&tip.commit))),
        _ => None,
    };
    for (name, expected) in continued.into_iter().chain(branch_names(id).map(|name| (name, None))) {
        let reference = format!("refs/heads/{name}");
        match git.commit_of(&reference).ok() {
            there if there.as_ref() == expected => {
                git.text(&["update-ref", &reference, &commit, &there.unwrap_or_default()])?;
                return Ok(Tip { name, commit });
            }
            // An attempt that was killed just after its commit has left this very change.
            Some(there) if made.is_same_change(&git, &there)? => {
                return Ok(Tip { name, commit: there });
            }
            _ => {}
        }
    }
    unreachable!("a repository has finitely many branches")
}

/// The names that a task's branch may have, best first.
pub fn branch_names(id: TaskId) -> impl Iterator<Item = String> {
    (1..).map(move |number| if number == 1 { format!("runner/{id}") } else { format!("runner/{id}-{number}") })
}

/// Whether `commit` is `later` or in its history. A commit that the repository lacks is not.
pub fn is_ancestor(git: &Git, commit: &str, later: &str) -> Result<bool, ToolError> {
    let are_known = git.commit_of(commit).is_ok() && git.commit_of(later).is_ok();
    Ok(are_known && git.answer(&["merge-base", "--is-ancestor", commit, later])?.0)
}

/// Creates a task's branch at `tip`, or moves it forward to there. One that has other commits or is checked out stays.
pub fn catch_up(project: &Project, tip: &Tip) -> Result<(), ToolError> {
    let (git, reference) = (project.git(), format!("refs/heads/{}", tip.name));
    let there = git.commit_of(&reference).unwrap_or_default();
    if there.is_empty() || is_ancestor(&git, &there, &tip.commit)? && !is_checked_out(project, &tip.name)? {
        git.text(&["update-ref", &reference, &tip.commit, &there])?;
    }
    Ok(())
}

fn tree_with(project: &Project, base: &str, changes: &[Change]) -> Result<String, ToolError> {
    let prefix = project.git().text(&["rev-parse", "--show-prefix"])?;
    let mut index = Index::of(project.git(), base)?;
    let submodules = super::copy::submodules(&index.git)?;
    for change in changes {
        if let Some(submodule) = change.path.folders().find(|folder| submodules.contains(folder)) {
            let why = format!("it is in the submodule {submodule}, so add the task there");
            return Err(ToolError::refused(&change.path, why));
        }
        let path = format!("{prefix}{}", change.path);
        match &change.after {
            None => index.remove(&path),
            Some(bytes) => {
                let blob = index.git.bytes(&["hash-object", "-w", "--stdin", "--path", change.path.as_str()], bytes)?;
                let mode = if change.mode.is_some_and(|mode| mode & 0o100 != 0) { "100755" } else { "100644" };
                index.set(&path, mode, String::from_utf8_lossy(&blob).trim());
            }
        }
    }
    index.write_tree()
}

/// The hint for a branch that has been deleted.
pub fn how_to_restore(project: &Project, Tip { name, commit }: &Tip) -> String {
    match project.shared() {
        Some(_) => format!("`git push origin {commit}:refs/heads/{name}` brings it back, from a clone that has it"),
        None => format!("`git branch {name} {commit}` brings it back"),
    }
}

/// In any work tree of the repository.
pub fn is_checked_out(project: &Project, name: &str) -> Result<bool, ToolError> {
    let place = project.git().text(&["for-each-ref", "--format=%(worktreepath)", &format!("refs/heads/{name}")])?;
    Ok(!place.is_empty())
}

/// What has become of each branch since it was `delivered`, and where it is now. It is merged once a branch of the user's
/// own holds its commits.
pub fn branch_states(project: &Project, delivered: &[Tip]) -> Result<Vec<(BranchState, Tip)>, Reason> {
    match project.shared() {
        Some(shared) => pushed::recent_states(project, &shared.remote, delivered),
        None => Ok(local_states(project, delivered)?),
    }
}

pub fn branch_state(project: &Project, delivered: Tip) -> Result<(BranchState, Tip), Reason> {
    let mut states = match project.shared() {
        Some(shared) => pushed::fetched_states(project, &shared.remote, &delivered)?,
        None => local_states(project, std::slice::from_ref(&delivered))?,
    };
    Ok(states.pop().unwrap_or((BranchState::Deleted, delivered)))
}

fn local_states(project: &Project, delivered: &[Tip]) -> Result<Vec<(BranchState, Tip)>, ToolError> {
    let git = project.git();
    let listed = git.text(&["for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads/runner/"])?;
    states_among(&git, &listed.lines().filter_map(|line| line.split_once(' ')).collect(), &[], delivered)
}

/// `tips` are the tasks' branches. What one of the commits `others` holds counts as merged too.
pub(super) fn states_among(
    git: &Git,
    tips: &HashMap<&str, &str>,
    others: &[&str],
    delivered: &[Tip],
) -> Result<Vec<(BranchState, Tip)>, ToolError> {
    let now = |tip: &Tip| tips.get(&*tip.name).map_or(tip.commit.clone(), ToString::to_string);
    let ask = |args: &[&str], lines: String| {
        git.bytes(args, lines.as_bytes()).map(|said| String::from_utf8_lossy(&said).into_owned())
    };

    // Git may have collected the commit of a deleted branch.
    let found =
        ask(&["cat-file", "--batch-check=%(objectname)"], delivered.iter().map(|tip| now(tip) + "\n").collect())?;
    let found: HashSet<&str> = found.lines().filter(|line| !line.contains(' ')).collect();
    let outside = ["rev-list", "--ignore-missing", "--stdin", "--not", "--exclude=runner/*", "--branches"];
    let wanted = found.iter().map(|commit| format!("{commit}\n"));
    let unmerged = ask(&outside, wanted.chain(others.iter().map(|commit| format!("^{commit}\n"))).collect())?;
    let unmerged: HashSet<&str> = unmerged.lines().collect();
    let state = |tip: &Tip| match now(tip) {
        commit if found.contains(&*commit) && !unmerged.contains(&*commit) => BranchState::Merged,
        _ if tips.contains_key(&*tip.name) => BranchState::Waiting,
        _ => BranchState::Deleted,
    };
    Ok(delivered.iter().map(|tip| (state(tip), Tip { commit: now(tip), ..tip.clone() })).collect())
}
