//! A task that builds on another's change: where it starts, and how the two become one change to review.
//!
//! An applied change is in the tree already, and one on a branch is in the commit that the copy is made from. A staged
//! one is put into the tree for as long as the amendment runs.

use serde::{Deserialize, Serialize};

use super::earlier::Earlier;
use super::{Brief, Job, record};
use crate::edit;
use crate::store::{Ending, Store, Task};
use crate::task::{Cause, Delivered, Delivery, Reason, Revision, State, TaskId, Verdict};
use crate::tools::{Change, Project, ProjectPath};
use crate::verify::Evidence;
use crate::workspace::{BranchState, Merge, Tip, Tree, branch_state, how_to_restore, pushed};

/// Where an amendment that is bound for a branch starts. It is fixed by the first attempt, so that a later one makes the
/// same commit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Start {
    base: String,
    /// The branch to continue. If `base` is not its tip, the amendment also merges the two.
    pub onto: Option<Tip>,
}

impl Start {
    pub(super) fn onto(tip: Tip) -> Self {
        Self { base: tip.commit.clone(), onto: Some(tip) }
    }

    fn merges(&self) -> Option<&Tip> {
        self.onto.as_ref().filter(|tip| tip.commit != self.base)
    }
}

/// The tasks that an amendment builds on, oldest first.
pub struct Series {
    tasks: Vec<Task>,
    latest: Task,
}

impl Series {
    /// `None` unless `task` is an amendment.
    pub fn before(store: &Store, task: &Task) -> Result<Option<Self>, Reason> {
        task.request.amends.map(|first| Self::of(store, first)).transpose()
    }

    pub fn of(store: &Store, first: TaskId) -> Result<Self, Reason> {
        let tasks = store.series(first)?;
        let latest = tasks.last().cloned().ok_or_else(|| {
            Reason::new(Cause::Dependency, format!("the change of task {first} is gone, so there is nothing to amend"))
                .hint("`runner add` starts afresh")
        })?;
        Ok(Self { tasks, latest })
    }

    /// Whether the latest change has been delivered nowhere yet.
    fn is_held(&self) -> bool {
        self.latest.state != State::Succeeded
    }

    /// The branch of the latest task that has one, as it was delivered.
    pub fn branch(&self, store: &Store) -> Result<Option<(TaskId, Tip)>, Reason> {
        for task in self.tasks.iter().rev() {
            if let Some(tip) = record::branch(store, task.id)? {
                return Ok(Some((task.id, tip)));
            }
        }
        Ok(None)
    }

    pub fn start(&self, store: &Store, project: &Project) -> Result<Start, Reason> {
        let latest = self.latest.id;
        if let Some(Delivered::Stage { checked_against: base }) = record::DELIVERED.get(store, latest)? {
            return Ok(record::START.get(store, latest)?.unwrap_or(Start { base, onto: None }));
        }
        let (git, branch) =
            (project.git(), self.branch(store)?.map(|(_, tip)| branch_state(project, tip)).transpose()?);
        let head = || match project.shared() {
            Some(shared) => pushed::head(project, &shared.remote, self.latest.request.into.as_deref()),
            None => Ok(git.commit_of("HEAD")?),
        };
        Ok(match branch {
            Some((BranchState::Waiting, tip)) if record::MERGE_REFUSED.get(store, latest)? == Some(true) => {
                let head = head()?;
                let holds_head = git.answer(&["merge-base", "--is-ancestor", &head, &tip.commit])?.0;
                Start { base: if holds_head { tip.commit.clone() } else { head }, onto: Some(tip) }
            }
            Some((BranchState::Waiting, tip)) => Start::onto(tip),
            Some((BranchState::Deleted, tip)) => {
                return Err(Reason::new(Cause::Dependency, format!("the branch {} has been deleted", tip.name))
                    .hint(how_to_restore(project, &tip)));
            }
            Some((BranchState::Merged, _)) | None => Start { base: head()?, onto: None },
        })
    }

    /// The tree that `job` works in, with the earlier change in it, and the job as it is told of that change.
    pub async fn open(&self, job: &Job) -> Result<(Job, Tree), Reason> {
        let (store, mut brief) = (&job.store, job.brief.clone());
        let start = match record::START.get(store, job.task.id)? {
            None if brief.delivery() == Delivery::Branch => Some(self.start(store, &brief.project)?),
            start => start,
        };
        record::START.set(job, start.as_ref())?;
        brief.request.base = start.as_ref().map(|start| start.base.clone());
        if self.is_held() {
            brief.request.deliver = Some(Delivery::Stage);
        }
        let mut tree = brief.site().tree(store).await?;
        let (floor, missing) = match start.as_ref().and_then(|start| Some((&start.base, start.merges()?))) {
            _ if self.is_held() => edit::rebase_what_fits(&tree.project, &store.patch(self.latest.id)?),
            Some((head, tip)) => {
                if let Some(shared) = brief.project.shared() {
                    pushed::commit(&brief.project, &shared.remote, &tip.commit)?;
                }
                let merge = Merge::plan(&brief.project, head, tip)?;
                (merge.changes, merge.conflicts.unwrap_or_default())
            }
            None => Default::default(),
        };
        tree.build_on(&job.task, floor)?;
        if !missing.is_empty() {
            job.note(&format!(
                "the earlier change to {} no longer fitted: check that it was made again",
                ProjectPath::listed(&missing)
            ))?;
        }
        let earlier = Some(Earlier::of(store, &self.tasks, missing)?);
        Ok((Job { brief: Brief { earlier, ..brief }, ..job.clone() }, tree))
    }

    /// Makes the record and `ending`, whose patch includes a staged earlier change, speak of the whole change.
    pub fn conclude(&self, job: &Job, mut ending: Ending) -> Result<Ending, Reason> {
        let (store, id, mut delivered) = (&job.store, job.task.id, Vec::new());
        let merges = |id| Ok::<_, Reason>(record::START.get(store, id)?.is_some_and(|start| start.merges().is_some()));
        for task in self.tasks.iter().filter(|task| task.state == State::Succeeded) {
            // The patch of a task that merged holds all that came before it.
            delivered = edit::joined(if merges(task.id)? { &[] } else { &delivered }, &store.patch(task.id)?);
        }
        if !delivered.is_empty() && !merges(id)? {
            let others = if job.task.request.makes_branch() { "`--patch` does" } else { "`--patch` and `undo` do" };
            job.note(&format!("the diff includes what task {} delivered; {others} not", self.latest.id))?;
        } else {
            delivered.clear();
        }
        record::DIFF.set(job, &edit::diff(&edit::joined(&delivered, &ending.patch), &job.brief.masks))?;
        if self.is_held() {
            let [earlier, own] = [self.latest.id, id].map(|id| record::EVIDENCE.get(store, id));
            let whole = whole_evidence(earlier?.unwrap_or_default(), own?.unwrap_or_default());
            record::EVIDENCE.set(job, &whole)?;
            ending = Ending { verdict: Some(whole.verdict), replaces: Some(self.latest.id), ..ending };
        }
        Ok(ending)
    }
}

/// `declared` and, for an amendment, one for each test that the earlier change wrote and `is_refused` without one.
/// Changing those is natural, and a person then reviews it.
pub fn revisions(
    job: &Job,
    declared: &[Revision],
    changes: &[Change],
    is_refused: impl Fn(&Change) -> bool,
) -> Vec<Revision> {
    let earlier = job.brief.earlier.as_ref().filter(|_| job.task.request.amends.is_some());
    let own = changes
        .iter()
        .filter(|change| earlier.is_some_and(|earlier| earlier.files.contains(&change.path)) && is_refused(change));
    let own =
        own.map(|change| Revision { path: change.path.to_string(), reason: "it amends the earlier change".into() });
    declared.iter().cloned().chain(own).collect()
}

/// `own` compares the amendment with the earlier change, and `earlier` compares that with the code before it.
fn whole_evidence(mut earlier: Evidence, mut own: Evidence) -> Evidence {
    // A proof no longer holds if its test is red now, or may have been rewritten.
    earlier.proofs.retain(|proof| own.revisions.is_empty() && !own.still_red.contains(&proof.test));
    own.proofs.splice(..0, earlier.proofs);
    own.revisions.splice(..0, earlier.revisions);
    own.unrun.extend(earlier.unrun);
    own.doubts.extend(earlier.doubts);
    own.verdict = match (earlier.verdict, own.verdict) {
        (Verdict::Unverified, _) | (_, Verdict::Unverified) => Verdict::Unverified,
        _ if own.proofs.is_empty() => Verdict::NoRegressions,
        _ => Verdict::Proven,
    };
    own
}
