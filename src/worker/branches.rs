//! What people do with a task's branch: merge it, or drop it.

use std::collections::BTreeSet;

use tokio_util::sync::CancellationToken;

use super::Changes;
use crate::agent::{self, record};
use crate::error::{Error, Result};
use crate::store::{PullState, Task};
use crate::task::{Cause, Reason, State, TaskId};
use crate::tools::{Project, end_leftovers};
use crate::workspace::{self, BranchState, OwnTree, Tip};

impl Changes<'_> {
    /// Tests exactly this revision's branch on today's code, and merges it. Returns a sentence on what came of it.
    pub async fn merge(&self, id: TaskId, squash: bool, cancel: &CancellationToken) -> Result<String> {
        let task = self.queue.task(id)?;
        self.refuse_published(&task, "merge")?;
        self.refuse_amended(id)?;
        let project = self.queue.projects().find(&task.project)?.stopping_on(cancel);
        let tasks = self.on_branch(&task)?;
        let Some((latest, delivered)) = tasks.iter().find(|(other, _)| other.id == id) else {
            let hint = match task.state {
                State::Staged if task.request.makes_branch() => {
                    format!("`runner approve {id}` makes its branch")
                }
                _ => format!("`runner show {id}` says what can be done with it"),
            };
            return Err(Error::usage(format!("task {id} is {}, and has no branch to merge", task.state)).hint(hint));
        };
        let mut own = OwnTree::lock(self.store, &project, cancel).await?;
        let (state, tip) = workspace::branch_state(&project, delivered.clone())?;
        if state == BranchState::Deleted {
            return Err(Error::usage(format!("the branch {} has been deleted", tip.name))
                .hint(workspace::how_to_restore(&project, &tip)));
        }
        let beneath = self.beneath(&task, &project, &tip)?;
        if let Some(rejected) = beneath.iter().find(|earlier| earlier.is_rejected()) {
            let message =
                format!("{} was not merged: it holds the change of task {}, which was rejected", tip.name, rejected.id);
            return Err(Error::failed(message).hint(format!(
                "`git cherry-pick` takes single commits of it, and `runner reject {id} --all` drops it"
            )));
        }
        let job = self.queue.job(latest, cancel.clone())?;
        end_leftovers(&job.control.mark);
        let (into, is_new) =
            agent::merge(&job, &mut own, &tip, squash).await.map_err(|reason| job.plan.mask_reason(reason))?;
        let (first, verb) = (task.first_of_series(), if is_new { "is" } else { "was already" });
        let others = beneath.iter().chain(tasks.iter().map(|(other, _)| other)).filter(|other| other.id != first);
        let others = others.map(|other| format!(", with task {}", other.id));
        Ok(format!("task {first} {verb} merged into {into}{}", String::from_iter(others)))
    }

    /// The tasks that this one came `--after`, whose commits would land along with `tip`.
    fn beneath(&self, task: &Task, project: &Project, tip: &Tip) -> Result<Vec<Task>> {
        let (git, mut found, mut above) = (project.git(), Vec::new(), task.first_of_series());
        let mut seen = BTreeSet::from([above]);
        let holds = |later: &str, commit: &str| workspace::is_ancestor(&git, commit, later).unwrap_or(false);
        while let Some(earlier) = self.store.tasks().get(above)?.and_then(|above| above.after) {
            let Some(first) = self.store.tasks().get(earlier)?.map(|earlier| earlier.first_of_series()) else { break };
            // `retry --after` can lead back to a change's own later revision.
            if !seen.insert(first) {
                break;
            }
            for revision in self.store.revisions().all(first)? {
                let lands = |own: Tip| holds(&tip.commit, &own.commit) && !holds("HEAD", &own.commit);
                found.extend(record::branch(self.store, revision.id)?.is_some_and(lands).then_some(revision));
            }
            above = first;
        }
        Ok(found)
    }

    /// Moves each branch back to before these revisions, or deletes it, unless that would lose somebody's work. Returns the
    /// reason to store with them, if any was on a branch.
    pub(super) fn take_off_branches(&self, dropped: &[Task]) -> Result<Option<Reason>> {
        let mut on_branches = Vec::new();
        for task in dropped.iter().filter(|task| task.state == State::Succeeded) {
            on_branches.extend(record::branch(self.store, task.id)?.map(|tip| (task, tip)));
        }
        let (mut moves, mut reason) = (Vec::new(), None);
        for same in on_branches.chunk_by(|a, b| a.1.name == b.1.name) {
            let ((oldest, _), (_, delivered)) = (&same[0], &same[same.len() - 1]);
            let project = self.queue.projects().find(&oldest.project)?;
            let (state, tip) = workspace::branch_state(&project, delivered.clone())?;
            let name = &tip.name;
            let kept =
                |why: &str, hint: String| Err(Error::failed(format!("{name} was not dropped: {why}")).hint(hint));
            match state {
                BranchState::Merged => return kept("it has been merged", "`git revert` takes the change back".into()),
                BranchState::Waiting if tip.commit != delivered.commit => {
                    let delete = if project.shared().is_some() { "git push origin --delete" } else { "git branch -D" };
                    return kept("it has commits that no task made", format!("`{delete} {name}` drops those too"));
                }
                BranchState::Waiting if project.shared().is_none() && workspace::is_checked_out(&project, name)? => {
                    return kept("it is checked out", "`git switch` to another branch first".into());
                }
                BranchState::Waiting | BranchState::Deleted => {}
            }
            let before = record::START
                .get(self.store, oldest.id)?
                .and_then(|start| start.onto)
                .filter(|onto| onto.name == *name);
            reason = Some(match &before {
                Some(_) => {
                    Reason::new(Cause::Rejected, format!("it was rejected, and {name} is back at the revision before"))
                }
                None => Reason::new(Cause::Rejected, "it was rejected, and its branch was dropped")
                    .hint(workspace::how_to_restore(&project, &tip)),
            });
            moves.extend((state == BranchState::Waiting).then_some((project, tip, before)));
        }
        for (project, Tip { name, commit }, before) in moves {
            let (git, reference, before) = (project.git(), format!("refs/heads/{name}"), before.map(|tip| tip.commit));
            match (project.shared(), before) {
                (Some(shared), Some(before)) => shared.remote.move_back(&git, &name, &commit, &before)?,
                (Some(shared), None) => shared.remote.delete(&git, &name, &commit)?,
                (None, Some(before)) => drop(git.text(&["update-ref", &reference, &before, &commit])?),
                (None, None) => drop(git.text(&["update-ref", "-d", &reference, &commit])?),
            }
        }
        Ok(reason)
    }

    /// What becomes of a pull request is decided on its forge, where others can see it.
    pub(super) fn refuse_published(&self, task: &Task, verb: &str) -> Result<()> {
        let pull = self.store.forges().pull(task.first_of_series())?.filter(|pull| pull.tasks.contains(&task.id));
        let hint = format!("{verb} it there; the next `runner run` sees that");
        match pull.map(|pull| (pull.state, pull.url)) {
            Some((PullState::Open, url)) => {
                Err(Error::usage(format!("task {} is the pull request {url}", task.id)).hint(hint))
            }
            Some((PullState::Merged, url)) => Err(Error::usage(format!("{url} has been merged"))),
            _ => Ok(()),
        }
    }

    /// `task` and those of its series that share its branch, oldest first, each with its commit.
    pub(super) fn on_branch(&self, task: &Task) -> Result<Vec<(Task, Tip)>> {
        let mut tasks = Vec::new();
        for other in self.store.revisions().series(task.first_of_series())? {
            let tip = record::branch(self.store, other.id)?.filter(|_| other.state == State::Succeeded);
            tasks.extend(tip.map(|tip| (other, tip)));
        }
        let name = tasks.iter().find(|(other, _)| other.id == task.id).map(|(_, tip)| tip.name.clone());
        tasks.retain(|(_, tip)| Some(&tip.name) == name.as_ref());
        Ok(tasks)
    }
}
