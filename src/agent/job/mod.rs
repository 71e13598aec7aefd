//! A task at work: its progress, steps and notes, all masked here. The rest of its report is in [`record`].

mod ask;
mod facts;
pub mod record;
mod site;

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

pub use ask::Outgoing;
pub use site::{Control, Site};

use super::plan::Plan;
use crate::forge::Forge;
use crate::model::Progress;
use crate::store::{Step, Store, Task};
use crate::task::{Cause, Reason, TaskId};
use crate::text;
use crate::tools::remote::Remote;
use crate::verify::{self, Tester};
use crate::workspace::Tree;

/// The most of a step's output that is stored.
const MAX_OUTPUT_BYTES: usize = 256 << 10;

/// What is happening, for a person who watches. A step has no task when it is part of a preview.
#[derive(Debug, Clone)]
pub enum Event {
    Started {
        task: Option<TaskId>,
        step: String,
        detail: String,
    },
    Finished {
        task: Option<TaskId>,
        step: String,
        detail: String,
        ms: u64,
    },
    Model {
        task: TaskId,
        progress: Progress,
    },
    /// The task has ended, or has gone back to the queue.
    Left(Box<Task>),
    Warning(String),
}

pub type Observer = Arc<dyn Fn(Event) + Send + Sync>;

#[derive(Clone)]
pub struct Job {
    pub plan: Plan,
    pub control: Control,
    pub store: Store,
    pub task: Task,
    pub observer: Observer,
}

impl Job {
    pub fn site(&self) -> Site<'_> {
        Site { plan: &self.plan, control: &self.control }
    }

    pub async fn with_forge<T>(
        &self,
        work: impl AsyncFnOnce(&Forge, &Remote) -> Result<T, Reason>,
    ) -> Result<T, Reason> {
        self.plan.forge().talk(&self.store, &self.control.cancel, work).await
    }

    /// Announces a step. Hand what it returns to [`Job::record`].
    pub fn begin(&self, step: &str, detail: &str) -> Instant {
        let detail = self.plan.masks.mask(detail).into_owned();
        (self.observer)(Event::Started { task: Some(self.task.id), step: step.into(), detail });
        Instant::now()
    }

    pub fn record(&self, step: &str, took: Duration, detail: &str, output: &str) -> Result<(), Reason> {
        let step = Step {
            name: step.into(),
            ms: took.as_millis() as u64,
            attempt: self.task.attempt,
            started_at: Timestamp::now().checked_sub(took).unwrap_or(Timestamp::MIN),
            detail: text::headline(&self.plan.masks.mask(detail), 300),
            output: text::head_and_tail(&self.plan.masks.mask(output), MAX_OUTPUT_BYTES).into_owned(),
        };
        self.store.records().add_step(&self.task, &step)?;
        (self.observer)(Event::Finished {
            task: Some(self.task.id),
            step: step.name,
            detail: step.detail,
            ms: step.ms,
        });
        Ok(())
    }

    /// On a shared queue, a fault of this machine's does not fail the task, since another worker may not have it.
    pub fn leave_to_others(&self, reason: Reason) -> Reason {
        if !self.store.is_shared() {
            return reason;
        }
        let message = format!("it waits for another worker, because on this one {}", reason.message);
        Reason { cause: Cause::OtherWorker, message, ..reason }
    }

    /// Tells the owner something, in the report.
    pub fn note(&self, note: &str) -> Result<(), Reason> {
        Ok(self.store.records().add_own_note(&self.task, &self.plan.masks.mask(note))?)
    }

    /// A tester whose runs become steps.
    pub fn tester(&self, tree: &Tree) -> Tester {
        let job = self.clone();
        let tester = self.site().tester(tree, move |event| match event {
            verify::Event::Started { stage, command } => drop(job.begin(&stage.to_string(), &command)),
            verify::Event::Finished { stage, command, ms, output, reused } => {
                let detail = if reused { format!("{command} (result reused)") } else { command };
                // A queue that cannot be written to stops the task at its next write.
                let _ = job.record(&stage.to_string(), Duration::from_millis(ms), &detail, &output);
            }
        });
        // A retry often follows a change outside the files, such as starting a database.
        Tester { run_cache: tester.run_cache.filter(|_| self.task.attempt <= 1), ..tester }
    }
}
