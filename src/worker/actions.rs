//! What people do with a change: approve, undo or reject it. Each returns once its effect has happened.

use std::pin::pin;
use std::time::Duration;

use futures::future::{Either, select};
use tokio_util::sync::CancellationToken;

use super::Changes;
use super::turn::conclude;
use crate::agent::Workplace;
use crate::agent::record;
use crate::agent::{self, Event, Job};
use crate::error::{Error, Result};
use crate::store::Task;
use crate::task::Reason;
use crate::task::{Cause, State, TaskId};
use crate::tools::end_leftovers;
use crate::workspace::Tree;
use crate::workspace::{self, OwnTree};

const POLL: Duration = Duration::from_millis(50);

pub(super) fn refuse(task: &Task, action: &str, needed: &str) -> Error {
    let now = match task.state {
        _ if task.is_rejected() => "was rejected".into(),
        State::Succeeded | State::Failed => format!("has {}", task.state),
        State::NeedsAnswer => "waits for an answer".into(),
        state => format!("is {state}"),
    };
    let message = format!("task {} {now}, and only {needed} task can be {action}", task.id);
    match task.reason.as_ref().filter(|reason| reason.cause == Cause::Amended) {
        Some(reason) => Error::usage(message).hint(&reason.message),
        None => Error::usage(message).hint(format!("`runner show {}` says what can be done with it", task.id)),
    }
}

fn overtaken(task: &Task) -> Error {
    Error::new(Cause::Conflict, format!("nothing was changed: task {} {} meanwhile", task.id, task.news()))
}

impl Changes<'_> {
    /// The task whose report `id` stands for. A change's own id means its head.
    pub fn shown_for(&self, id: TaskId) -> Result<Task> {
        let task = self.queue.task(id)?;
        let head = task.request.amends.is_none().then(|| self.store.revisions().series(id)).transpose()?;
        Ok(head.and_then(|mut series| series.pop()).unwrap_or(task))
    }

    /// The revision that `id` means. A change's own id means its head, and any other must still be the head.
    pub fn head(&self, id: TaskId) -> Result<Task> {
        let task = self.shown_for(id)?;
        self.refuse_amended(task.id).map(|()| task)
    }

    /// Refuses a revision that another has taken the place of.
    pub fn refuse_amended(&self, id: TaskId) -> Result<()> {
        let series = self.store.revisions().series(self.queue.task(id)?.first_of_series())?;
        match series.last().filter(|head| head.id != id && series.iter().any(|kept| kept.id == id)) {
            Some(head) => Err(Error::usage(format!("nothing was done: task {} has amended task {id} since", head.id))
                .hint(format!("`runner show {}` shows the change as it stands", head.id))),
            None => Ok(()),
        }
    }

    /// Approves exactly this revision.
    pub async fn approve(&self, id: TaskId, cancel: &CancellationToken) -> Result<()> {
        self.refuse_published(&self.queue.task(id)?, "merge")?;
        // Approving for the second time is no mistake.
        let was_staged = self.store.attempts().of(id)?.last().is_some_and(|last| last.state == Some(State::Staged));
        if let Some((_, tip)) = self.on_branch(&self.queue.task(id)?)?.pop().filter(|_| !was_staged) {
            return Err(Error::usage(format!(
                "task {id} is on the branch {}, so there is nothing to approve",
                tip.name
            ))
            .hint(format!("`runner merge {id}` takes it in, and `runner reject {id}` drops it")));
        }
        let Some((job, mut place)) = self.review(id, State::Staged, State::Succeeded, cancel).await? else {
            return Ok(());
        };
        end_leftovers(&job.control.mark);
        let outcome = agent::approve(&job, &mut place).await;
        let Err(reason) = conclude(&job, &mut place, outcome) else { return Ok(()) };
        // It may have been rejected while its tests ran, and then the hints for a staged task are wrong.
        let task = self.queue.task(id)?;
        Err(if task.state == State::Staged { job.plan.mask_reason(reason) } else { overtaken(&task) })
    }

    /// The task that `cancel` and `answer` mean. A change's own id means its amendment, while one is unfinished.
    pub fn at_work(&self, id: TaskId) -> Result<TaskId> {
        let is_open = |task: &&Task| task.state.is_unfinished() || task.state == State::NeedsAnswer;
        Ok(self.store.revisions().all(id)?.iter().find(is_open).map_or(id, |task| task.id))
    }

    /// The kept revisions that came after this one, oldest first.
    pub fn built_on(&self, id: TaskId) -> Result<Vec<Task>> {
        let series = self.store.revisions().series(self.queue.task(id)?.first_of_series())?;
        Ok(series.into_iter().skip_while(|kept| kept.id != id).skip(1).collect())
    }

    /// Takes back this revision and those applied on top of it, whose verdicts would not hold without it.
    pub async fn undo(&self, id: TaskId, cancel: &CancellationToken) -> Result<()> {
        if self.queue.task(id)?.state == State::Succeeded && record::branch(self.store, id)?.is_none() {
            for later in self.built_on(id)?.iter().rev().filter(|later| later.state == State::Succeeded) {
                if !self.store.records().patch(later.id)?.is_empty() {
                    self.undo_revision(later.id, cancel).await?;
                }
            }
        }
        self.undo_revision(id, cancel).await
    }

    async fn undo_revision(&self, id: TaskId, cancel: &CancellationToken) -> Result<()> {
        let Some((job, mut place)) = self.review(id, State::Succeeded, State::Undone, cancel).await? else {
            return Ok(());
        };
        let outcome = agent::undo(&job, place.own.as_mut().ok_or_else(workspace::cancelled)?);
        conclude(&job, &mut place, outcome).map(drop)
    }

    /// The task and its locked tree, or `None` if it has gone from `from` to `to` already.
    async fn review(
        &self,
        id: TaskId,
        from: State,
        to: State,
        cancel: &CancellationToken,
    ) -> Result<Option<(Job, Workplace)>> {
        let due = || match self.queue.task(id)? {
            task if task.state == to => Ok(None),
            task if task.state == from => Ok(Some(task)),
            task => Err(refuse(&task, if to == State::Undone { "undone" } else { "approved" }, &format!("a {from}"))),
        };
        let Some(task) = due()? else { return Ok(None) };
        let project = self.queue.projects().find(&task.project)?.stopping_on(cancel);
        if workspace::is_locked(&task.project) {
            let holder = self.holder_of(&task)?.map_or("another command".into(), |holder| format!("task {holder}"));
            (self.queue.observer)(Event::Warning(format!("waiting for {holder}, which is using the project")));
        }
        let lock = pin!(OwnTree::lock(self.store, &project, cancel));
        let moved_on = pin!(async {
            while self.queue.task(id).is_ok_and(|task| task.state == from) {
                tokio::time::sleep(POLL * 4).await;
            }
        });
        let Either::Left((tree, _)) = select(lock, moved_on).await else {
            return due().map(|_| None).or_else(|_| Err(overtaken(&self.queue.task(id)?)));
        };
        let place = Workplace::new(Tree::in_place(&project), Some(tree?));
        // Whoever had the lock may have approved or undone this very task.
        let Some(task) = due().or_else(|_| Err(overtaken(&self.queue.task(id)?)))? else { return Ok(None) };
        Ok(Some((self.queue.job(&task, cancel.clone())?, place)))
    }

    /// The running task that may be holding this one's project.
    pub fn holder_of(&self, task: &Task) -> Result<Option<TaskId>> {
        Ok(self.store.attempts().running()?.iter().find(|other| other.project == task.project).map(|other| other.id))
    }

    /// Drops this revision and any that build on it. The one before it, if there is one, is the change's head again.
    pub fn reject(&self, id: TaskId) -> Result<()> {
        let _decision = workspace::lock_decisions(&self.queue.places)?;
        let task = self.queue.task(id)?;
        self.refuse_published(&task, "close")?;
        let series = self.store.revisions().series(task.first_of_series())?;
        let (kept, dropped) = series.split_at(series.iter().position(|kept| kept.id == id).unwrap_or(series.len()));
        let is_applied = |task: &&Task| {
            task.state == State::Succeeded && record::branch(self.store, task.id).is_ok_and(|tip| tip.is_none())
        };
        match dropped.iter().find(is_applied) {
            Some(applied) => return Err(refuse(applied, "rejected", "a staged or branch")),
            None if dropped.is_empty() && task.state == State::Cancelled => return Ok(()),
            None if dropped.is_empty() => return Err(refuse(&task, "rejected", "a staged or branch")),
            None => {}
        }
        let reason =
            self.take_off_branches(dropped)?.unwrap_or_else(|| Reason::new(Cause::Rejected, "it was rejected"));
        if !self.store.revisions().reject(dropped, kept.last(), &reason, self.store.now())? {
            return Err(overtaken(&self.queue.task(id)?));
        }
        // With the whole change gone, a follow-up that has yet to run has nothing to build on.
        let waiting = self.store.revisions().all(task.first_of_series())?.into_iter().filter(|_| kept.is_empty());
        waiting
            .filter(|other| matches!(other.state, State::Queued | State::NeedsAnswer))
            .try_for_each(|other| self.store.tasks().cancel(other.id, self.store.now()).map(drop))?;
        Ok(())
    }
}
