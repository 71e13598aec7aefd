//! Adds, stops and waits for tasks, for whoever asks: a command, a page or another agent.

use std::time::Duration;

use super::actions::refuse;
use super::batches::Chore;
use super::{Draft, Intake, Tasks};
use crate::error::{Error, Result};
use crate::store::{Added, Task};
use crate::task::{State, TaskId};
use crate::tools::Project;

const POLL: Duration = Duration::from_millis(50);

impl Tasks<'_> {
    /// Checks `draft` and queues it. For several tasks that are added all or none, use [`Intake`].
    pub fn add(&self, project: &Project, draft: Draft) -> Result<Added> {
        let (task, _) = Intake::new(self.queue).take(project, draft)?;
        self.store
            .tasks()
            .add(&[task], self.store.now())?
            .pop()
            .ok_or_else(|| Error::unfinished("the task was not queued"))
    }

    /// Takes a failed task out of the inbox. It stays failed.
    pub fn clear(&self, id: TaskId) -> Result<()> {
        if self.store.listing().clear(id)? { Ok(()) } else { Err(refuse(&self.queue.task(id)?, "cleared", "a failed")) }
    }

    /// A running task's tests are ended before this returns. A retry goes back to the failure that it was to mend.
    pub async fn cancel(&self, id: TaskId) -> Result<()> {
        let had_failed = self.queue.task(id)?.state == State::Failed;
        loop {
            for ended in self.store.tasks().cancel(id, self.store.now())? {
                self.queue.notices().send(&self.queue.task(ended)?).await;
            }
            let task = self.queue.task(id)?;
            match task.state {
                State::Cancelled | State::Failed if task.state == State::Cancelled || !had_failed => {
                    if self.store.batches().has_calls(Some(id))? {
                        self.queue.batching().tend(Chore::Withdraw).await;
                    }
                    return Ok(());
                }
                State::Running if self.queue.workers().is_orphan(&task) => {
                    drop(self.queue.workers().recover(&[task], self.store.now())?)
                }
                State::Running | State::Queued => tokio::time::sleep(POLL).await,
                _ => return Err(refuse(&task, "cancelled", "a queued, running or needs-answer")),
            }
        }
    }

    /// The task, once it is neither queued nor running.
    pub async fn wait(&self, id: TaskId) -> Result<Task> {
        loop {
            match self.queue.task(id)? {
                task if self.queue.workers().is_orphan(&task) => {
                    drop(self.queue.workers().recover(&[task], self.store.now())?)
                }
                task if task.state.is_unfinished() => tokio::time::sleep(POLL * 2).await,
                task => return self.queue.publisher().wait_for_errand(&task).await.map(|()| task),
            }
        }
    }
}

impl Added {
    /// What to tell someone whose task was in the queue already.
    pub fn remark(&self) -> Option<String> {
        let id = self.id;
        (!self.new).then(|| {
            format!(
                "task {id} asks for the same and is unfinished, so nothing was added. It keeps its own time and \
                 priority; to change them, `runner cancel {id}` first"
            )
        })
    }
}
