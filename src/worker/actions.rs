//! What people do to a task. Each returns once its effect has happened.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::Queue;
use super::batches::Chore;
use super::turn::conclude;
use crate::agent::{self, Job};
use crate::error::{Error, Result};
use crate::scan::FindingId;
use crate::secrets;
use crate::store::Task;
use crate::task::{Cause, State, TaskId};
use crate::tools::end_leftovers;
use crate::workspace::{self, Tree};

const POLL: Duration = Duration::from_millis(50);

pub(super) fn refuse(task: &Task, action: &str, needed: &str) -> Error {
    let message = format!("task {} is {}, and only {needed} task can be {action}", task.id, task.state);
    match task.reason.as_ref().filter(|reason| reason.cause == Cause::Amended) {
        Some(reason) => Error::usage(message).hint(&reason.message),
        None => Error::usage(message).hint(format!("`runner show {}` says what can be done with it", task.id)),
    }
}

impl Queue {
    pub async fn approve(&self, id: TaskId, cancel: &CancellationToken) -> Result<()> {
        // Approving for the second time is no mistake.
        let was_staged = self.store.attempts(id)?.last().is_some_and(|last| last.state == Some(State::Staged));
        if let Some((_, tip)) = self.on_branch(&self.task(id)?)?.pop().filter(|_| !was_staged) {
            return Err(Error::usage(format!(
                "task {id} is on the branch {}, so there is nothing to approve",
                tip.name
            ))
            .hint(format!("`runner merge {id}` takes it in, and `runner reject {id}` drops it")));
        }
        let Some((job, mut tree)) = self.review(id, State::Staged, State::Succeeded, cancel).await? else {
            return Ok(());
        };
        end_leftovers(&job.brief.mark);
        let outcome = agent::approve(&job, &mut tree).await;
        Ok(conclude(&job, &mut tree, outcome).map(drop).map_err(|reason| job.brief.mask_reason(reason))?)
    }

    pub async fn undo(&self, id: TaskId, cancel: &CancellationToken) -> Result<()> {
        let Some((job, mut tree)) = self.review(id, State::Succeeded, State::Undone, cancel).await? else {
            return Ok(());
        };
        let outcome = agent::undo(&job, &mut tree);
        Ok(conclude(&job, &mut tree, outcome).map(drop)?)
    }

    /// The task and its locked tree, or `None` if it has gone from `from` to `to` already.
    async fn review(
        &self,
        id: TaskId,
        from: State,
        to: State,
        cancel: &CancellationToken,
    ) -> Result<Option<(Job, Tree)>> {
        let due = || match self.task(id)? {
            task if task.state == to => Ok(None),
            task if task.state == from => Ok(Some(task)),
            task => Err(refuse(&task, if to == State::Undone { "undone" } else { "approved" }, &format!("a {from}"))),
        };
        let Some(task) = due()? else { return Ok(None) };
        let mut tree =
            Tree::lock(&self.store, &workspace::project_at(&task.project)?.stopping_on(cancel), cancel).await?;
        tree.environment = task.request.environment.clone();
        // Whoever had the lock may have been doing the very same.
        let Some(task) = due()? else { return Ok(None) };
        Ok(Some((self.job(&task, cancel.clone(), Arc::default())?, tree)))
    }

    pub fn reject(&self, id: TaskId) -> Result<()> {
        self.drop_branch(&self.task(id)?)?;
        self.store.reject(id, Timestamp::now())?;
        let task = self.task(id)?;
        let is_replaced = task.reason.as_ref().is_some_and(|reason| reason.cause == Cause::Amended);
        if task.state == State::Cancelled && !is_replaced {
            Ok(())
        } else {
            Err(refuse(&task, "rejected", "a staged or branch"))
        }
    }

    /// A running task's tests are ended and its edit is rolled back before this returns.
    pub async fn cancel(&self, id: TaskId) -> Result<()> {
        loop {
            for ended in self.store.cancel(id, Timestamp::now())? {
                self.send_notice(&self.task(ended)?).await;
            }
            let task = self.task(id)?;
            match task.state {
                State::Cancelled => {
                    if self.store.has_batch_calls(Some(id))? {
                        self.tend_batches(Chore::Withdraw).await;
                    }
                    return Ok(());
                }
                State::Running if self.is_orphan(&task) => drop(self.recover(&[task], Timestamp::now())?),
                State::Running | State::Queued => tokio::time::sleep(POLL).await,
                _ => return Err(refuse(&task, "cancelled", "a queued or running")),
            }
        }
    }

    /// Dismisses a finding for a reason or, with none, opens it again.
    pub fn dismiss(&self, project: &Path, id: &FindingId, reason: Option<&str>) -> Result<()> {
        if self.store.finding(project, &id.0)?.is_none() {
            return Err(Error::usage(format!("{} has no finding {id}", project.display())));
        }
        let reason = reason.map(|reason| secrets::redact(reason.trim()));
        if reason.as_deref() == Some("") {
            return Err(Error::usage("the reason is empty").hint("say why it needs no fix"));
        }
        Ok(self.store.set_dismissal(project, id, reason.as_deref())?)
    }

    /// The task, once it is neither queued nor running.
    pub async fn wait(&self, id: TaskId) -> Result<Task> {
        loop {
            match self.task(id)? {
                task if self.is_orphan(&task) => drop(self.recover(&[task], Timestamp::now())?),
                task if task.state.is_unfinished() => tokio::time::sleep(POLL * 2).await,
                task => return Ok(task),
            }
        }
    }
}
