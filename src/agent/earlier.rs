//! What a task is told about the tasks that it builds on, be it as an amendment or through `--after`.

use serde::Serialize;

use super::{Brief, record};
use crate::store::{Store, Task};
use crate::task::{Delivered, Reason, State, TaskId};
use crate::text;
use crate::tools::ProjectPath;
use crate::workspace::{Source, Tree};

const MAX_REQUEST_BYTES: usize = 2000;
const MAX_DIFF_BYTES: usize = 10_000;

/// All of it is masked already.
#[derive(Debug, Clone, Serialize)]
pub struct Earlier {
    /// What was asked, oldest first.
    requests: Vec<String>,
    summary: String,
    pub diff: String,
    /// The files that were changed.
    pub files: Vec<ProjectPath>,
    /// Those of them whose change is not in the code, because it no longer fits.
    missing: Vec<ProjectPath>,
}

impl Earlier {
    /// The report of the last of `tasks` has the diff of them all.
    pub fn of(store: &Store, tasks: &[Task], missing: Vec<ProjectPath>) -> Result<Self, Reason> {
        let cut = |text: &str, bytes| text::head_and_tail(text.trim_end(), bytes).into_owned();
        let (mut files, last) = (Vec::new(), tasks.last());
        for task in tasks {
            files.extend(store.patch(task.id)?.into_iter().map(|change| change.path));
        }
        files.sort();
        files.dedup();
        let diff = last.map(|last| record::DIFF.get(store, last.id)).transpose()?.flatten();
        Ok(Self {
            requests: tasks.iter().map(|task| cut(&task.request.description, MAX_REQUEST_BYTES)).collect(),
            summary: cut(last.and_then(|last| last.summary.as_deref()).unwrap_or_default(), MAX_REQUEST_BYTES),
            diff: cut(&diff.unwrap_or_default(), MAX_DIFF_BYTES),
            files,
            missing,
        })
    }
}

impl Brief {
    /// This task as it starts once the task `after` has succeeded: told of it, and on its branch if both have one.
    pub fn following(mut self, store: &Store, after: Option<TaskId>) -> Result<Self, Reason> {
        let task = after.map(|after| store.task(after)).transpose()?.flatten();
        let Some(task) = task.filter(|task| task.project == self.project_id()) else { return Ok(self) };
        let mut tasks = store.series(task.first_of_series())?;
        // An amendment that still waits for approval is not there to build on.
        tasks.truncate(
            tasks
                .iter()
                .rposition(|other| other.id == task.id || other.state == State::Succeeded)
                .map_or(0, |last| last + 1),
        );
        let Some(last) = tasks.last() else { return Ok(self) };
        let to_branch = self.request.makes_branch();
        if to_branch && self.request.base.is_none() {
            self.request.base = record::branch(store, last.id)?.map(|tip| tip.commit);
        }
        let earlier = Earlier::of(store, &tasks, Vec::new())?;
        let is_seen = to_branch == last.request.makes_branch();
        let missing = if is_seen { Vec::new() } else { earlier.files.clone() };
        Ok(Self { earlier: Some(Earlier { missing, ..earlier }), ..self })
    }

    /// For a preview: the tree that this task would start from. If `after` is staged, that is a copy with its change.
    pub async fn tree_after(&self, store: &Store, after: Option<&Task>) -> Result<Tree, Reason> {
        let is_bound_alike = |task: &&Task| task.request.makes_branch() == self.delivery().makes_branch();
        let is_held = |task: &&Task| task.state == State::Staged && task.project == self.project_id();
        let Some(held) = after.filter(is_held).filter(is_bound_alike) else { return self.site().tree(store).await };
        let mut copy = match record::DELIVERED.get(store, held.id)? {
            Some(Delivered::Stage { checked_against }) if self.delivery().makes_branch() => {
                self.site().copy(&Source::Commit(checked_against)).await?
            }
            _ => {
                let _lock = self.site().tree(store).await?;
                self.site().copy(&Source::Files).await?
            }
        };
        copy.put(held, &crate::edit::rebase_what_fits(&copy.project, &store.patch(held.id)?).0)?;
        Ok(copy)
    }
}
