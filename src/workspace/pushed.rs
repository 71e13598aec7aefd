//! Commits and branches of a shared queue, which live on the remote. No reference of the local clone is moved.

use std::collections::{HashMap, HashSet};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::branch::{Made, states_among};
use super::{BranchState, Tip, branch_names};
use crate::task::{Cause, Reason, TaskId};
use crate::tools::Project;
use crate::tools::remote::{Branches, Remote, RemoteError};

/// How long a report may go by an earlier look at the remote. A live page asks every few seconds.
const RECENT: Duration = Duration::from_secs(20);

pub fn is_commit_id(revision: &str) -> bool {
    matches!(revision.len(), 40 | 64) && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Fetches the commit that `revision` means: a full id, a branch of the remote, or with `HEAD`, its default branch.
pub fn commit(project: &Project, remote: &Remote, revision: &str) -> Result<String, Reason> {
    let git = project.git();
    let commit = if is_commit_id(revision) {
        revision.to_owned()
    } else {
        let branches = remote.branches(&git)?;
        let found = if revision == "HEAD" { branches.usual() } else { branches.named(revision) };
        let gone = || Reason::new(Cause::Conflict, format!("{} has no branch {revision}", remote.address));
        found.ok_or_else(gone)?.1.to_owned()
    };
    match remote.fetch(&git, &[&commit]) {
        Ok(()) => Ok(commit),
        // The remote answers, so the commit has gone from it. Waiting would not bring it back.
        Err(error) if error.to_string().contains("not our ref") => {
            Err(Reason::new(Cause::Conflict, format!("{} no longer has the commit {commit}", remote.address))
                .hint("push it again, or retry the task with --base"))
        }
        Err(error) => Err(error.into()),
    }
}

/// Fetches the tip of the branch that a change is meant for or, if there is none, of the default branch.
pub fn head(project: &Project, remote: &Remote, into: Option<&str>) -> Result<String, Reason> {
    match commit(project, remote, into.unwrap_or("HEAD")) {
        Err(gone) if gone.cause == Cause::Conflict => commit(project, remote, "HEAD"),
        commit => commit,
    }
}

/// Like [`super::commit_to_branch`], on the remote. `may_push` is asked just before each push.
pub fn push_to_branch(
    project: &Project,
    remote: &Remote,
    made: &Made,
    onto: Option<&Tip>,
    id: TaskId,
    may_push: impl Fn() -> Result<(), Reason>,
) -> Result<Tip, Reason> {
    let git = project.git();
    let continued = onto.map(|tip| (tip.name.clone(), Some(&*tip.commit)));
    for (name, expected) in continued.into_iter().chain(branch_names(id).map(|name| (name, None))) {
        may_push()?;
        match remote.push(&git, &made.commit, &name, expected) {
            Err(RemoteError::Moved { .. }) => {}
            pushed => return Ok(pushed.map(|()| Tip { name, commit: made.commit.clone() })?),
        }
        // A worker that died just after its push has left this very change.
        if let Some(there) = remote.branches(&git)?.tips.remove(&name) {
            remote.fetch(&git, &[&there])?;
            if made.is_same_change(&git, &there)? {
                return Ok(Tip { name, commit: there });
            }
        }
    }
    unreachable!("a repository has finitely many branches")
}

/// What has become of a branch by now, with its commit fetched.
pub(super) fn fetched_states(
    project: &Project,
    remote: &Remote,
    delivered: &Tip,
) -> Result<Vec<(BranchState, Tip)>, Reason> {
    let branches = look(project, remote)?;
    remote.fetch(&project.git(), &Vec::from_iter(branches.tips.get(&delivered.name).map(String::as_str)))?;
    states_on(project, &branches, std::slice::from_ref(delivered))
}

/// The same for a report, which asks the remote again only after a while, or for a delivery that is new to it.
pub(super) fn recent_states(
    project: &Project,
    remote: &Remote,
    delivered: &[Tip],
) -> Result<Vec<(BranchState, Tip)>, Reason> {
    struct Look {
        at: Instant,
        for_commits: HashSet<String>,
        branches: Branches,
    }
    static LOOKS: LazyLock<Mutex<HashMap<String, Look>>> = LazyLock::new(Mutex::default);

    let (mut looks, id) = (LOOKS.lock().unwrap_or_else(PoisonError::into_inner), remote.address.id());
    let last = looks.remove(&id).filter(|last| last.at.elapsed() < RECENT);
    let recent = match last {
        Some(last) if delivered.iter().all(|tip| last.for_commits.contains(&tip.commit)) => last,
        last => {
            let mut for_commits = last.map(|last| last.for_commits).unwrap_or_default();
            for_commits.extend(delivered.iter().map(|tip| tip.commit.clone()));
            Look { branches: look(project, remote)?, at: Instant::now(), for_commits }
        }
    };
    states_on(project, &looks.entry(id).or_insert(recent).branches, delivered)
}

/// The remote's branches. The default one is fetched, since that is where others merge.
fn look(project: &Project, remote: &Remote) -> Result<Branches, Reason> {
    let branches = remote.branches(&project.git())?;
    remote.fetch(&project.git(), &Vec::from_iter(branches.usual().map(|(_, tip)| tip)))?;
    Ok(branches)
}

fn states_on(project: &Project, branches: &Branches, delivered: &[Tip]) -> Result<Vec<(BranchState, Tip)>, Reason> {
    let all = branches.tips.iter().map(|(name, tip)| (name.as_str(), tip.as_str()));
    let (of_tasks, others): (HashMap<_, _>, HashMap<_, _>) = all.partition(|(name, _)| name.starts_with("runner/"));
    Ok(states_among(&project.git(), &of_tasks, &Vec::from_iter(others.into_values()), delivered)?)
}
