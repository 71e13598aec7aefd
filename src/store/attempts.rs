//! The workers' operations on tasks: claim, finish, requeue. Every write is guarded by id, attempt and state.

use jiff::Timestamp;
use rusqlite::{Connection, Transaction, params};
use serde::Serialize;

use super::backups::{self, save_patch};
use super::columns::{At, Json, column, json, moment, rows};
use super::error::Trouble;
use super::tasks::{find, stop_dependants};
use super::{Result, Store, StoreError, Task};
use crate::task::{ProjectId, Reason, State, TaskId, Verdict};
use crate::tools::Change;

/// Which tasks a worker may claim.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    pub only: Option<TaskId>,
    pub except: Vec<TaskId>,
    /// Projects whose tree is locked by a process outside this queue.
    pub locked: Vec<ProjectId>,
}

/// The result of one attempt at a task.
#[derive(Debug, Clone)]
pub struct Ending {
    pub state: State,
    pub verdict: Option<Verdict>,
    pub summary: Option<String>,
    pub reason: Option<Reason>,
    /// The change, if there was one, whether it was kept or not.
    pub patch: Vec<Change>,
    /// The changes that stay in the project. The backups of those files are dropped in the same transaction.
    pub left_in_tree: Vec<Change>,
    /// The staged task whose change is now part of this one's.
    pub replaces: Option<TaskId>,
}

impl Ending {
    pub fn new(state: State) -> Self {
        Self {
            state,
            verdict: None,
            summary: None,
            reason: None,
            patch: Vec::new(),
            left_in_tree: Vec::new(),
            replaces: None,
        }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Attempt {
    pub number: u32,
    pub started_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    pub state: Option<State>,
    pub reason: Option<Reason>,
}

/// Queued, in scope, due by `?1`, and not waiting for another task or for a batch.
const DUE: &str = "FROM tasks AS task INDEXED BY tasks_to_claim
    WHERE state = 'queued' AND not_before <= ?1 AND (?2 IS NULL OR id = ?2) AND id NOT IN (SELECT value FROM json_each(?3))
    AND (after_id IS NULL OR (SELECT state FROM tasks WHERE id = task.after_id) = 'succeeded')
    AND NOT EXISTS (SELECT 1 FROM batch_calls WHERE task_id = task.id AND exchange_id IS NOT NULL)";

fn next(connection: &Connection, scope: &Scope, now: Timestamp) -> rusqlite::Result<Option<(TaskId, ProjectId)>> {
    let sql = format!(
        "SELECT id, project {DUE} AND project NOT IN (SELECT value FROM json_each(?4))
         AND project NOT IN (SELECT project FROM tasks WHERE state = 'running' AND exclusive)
         AND NOT (exclusive AND project IN (SELECT project FROM tasks WHERE state = 'running'))
         ORDER BY priority DESC, id LIMIT 1"
    );
    Ok(rows(connection, &sql, params![At(now), scope.only, Json(&scope.except), Json(&scope.locked)], |row| {
        row.try_into()
    })?
    .pop())
}

impl Store {
    /// Takes the most urgent task that is due and whose project is free. The attempt counts from here.
    pub fn claim(
        &self,
        owner: &str,
        scope: &mut Scope,
        is_locked: impl Fn(&ProjectId) -> bool,
        now: Timestamp,
    ) -> Result<Option<Task>> {
        // Look before taking the write lock, so that an idle worker never blocks others.
        loop {
            match self.read(|connection| next(connection, scope, now))? {
                None => return Ok(None),
                Some((_, project)) if is_locked(&project) => scope.locked.push(project),
                Some(_) => break,
            }
        }
        self.write(|tx| {
            let Some((id, _)) = next(tx, scope, now)? else { return Ok(None) };
            let sql = "UPDATE tasks SET state = 'running', owner = ?, started_at = ?, attempt = attempt + 1, tries = tries + 1,
                       reason = NULL WHERE id = ?";
            tx.execute(sql, params![owner, At(now), id])?;
            tx.execute("INSERT INTO attempts (task_id, number, started_at) SELECT id, attempt, started_at FROM tasks WHERE id = ?", [id])?;
            find(tx, id)
        })
    }

    /// Whether a task in scope is due by `then`, in this project or in any, even if its project is busy.
    pub fn is_due(&self, scope: &Scope, project: Option<&ProjectId>, then: Timestamp) -> Result<bool> {
        let sql = format!("SELECT id {DUE} AND (?4 IS NULL OR project = ?4) LIMIT 1");
        self.read(|connection| {
            column::<TaskId>(connection, &sql, params![At(then), scope.only, Json(&scope.except), project])
        })
        .map(|due| !due.is_empty())
    }

    /// Makes a queued task due now.
    pub fn make_due(&self, id: TaskId) -> Result<()> {
        self.write(|tx| tx.execute("UPDATE tasks SET not_before = 0 WHERE id = ? AND state = 'queued'", [id]).map(drop))
    }

    /// The queued tasks that are waiting to be retried after a temporary error.
    pub fn put_off(&self) -> Result<Vec<Task>> {
        let sql = "SELECT * FROM tasks WHERE state = 'queued' AND reason IS NOT NULL";
        self.read(|connection| rows(connection, sql, [], Task::from_row))
    }

    pub fn running(&self) -> Result<Vec<Task>> {
        self.read(|connection| rows(connection, "SELECT * FROM tasks WHERE state = 'running'", [], Task::from_row))
    }

    /// Updates `task` if its state and attempt are unchanged. Returns it and the dependent tasks that this stops.
    pub fn finish(&self, task: &Task, ending: &Ending, now: Timestamp) -> Result<Vec<TaskId>> {
        self.guarded(task, |tx| {
            let sql = "UPDATE tasks SET state = ?, owner = NULL, verdict = ?, summary = ?, reason = ?,
                       finished_at = coalesce(finished_at, ?) WHERE id = ?";
            let reason = ending.reason.as_ref().map(Json);
            tx.execute(sql, params![ending.state, ending.verdict, ending.summary, reason, At(now), task.id])?;
            close_attempt(tx, task, ending.state, ending.reason.as_ref(), now)?;
            if !(ending.state == State::Cancelled && super::earlier::bring_back(tx, task.id)?) {
                save_patch(tx, task.id, &ending.patch)?;
            }
            ending.replaces.iter().try_for_each(|earlier| super::amendments::replace(tx, *earlier, task.id))?;
            backups::keep(tx, task, &ending.left_in_tree)?;
            Ok([vec![task.id], stop_dependants(tx, task.id, now)?].concat())
        })
    }

    /// Requeues a running task, due at `not_before`. The attempt is not counted if the task was not at fault.
    pub fn requeue(
        &self,
        task: &Task,
        reason: &Reason,
        counts: bool,
        not_before: Timestamp,
        now: Timestamp,
    ) -> Result<()> {
        self.guarded(task, |tx| {
            let sql = "UPDATE tasks SET state = 'queued', owner = NULL, reason = ?, not_before = ?, tries = tries - ? WHERE id = ?";
            tx.execute(sql, params![Json(reason), At(not_before), !counts, task.id])?;
            close_attempt(tx, task, State::Queued, Some(reason), now)?;
            // A task that waits all day for the same thing leaves one attempt, not hundreds.
            let sql = "DELETE FROM attempts WHERE task_id = ?1 AND number = ?2 - 1 AND reason = ?3 AND NOT ?4
                       AND number NOT IN (SELECT attempt FROM steps WHERE task_id = ?1)";
            tx.execute(sql, params![task.id, task.attempt, Json(reason), counts]).map(drop)
        })
    }

    pub fn attempts(&self, id: TaskId) -> Result<Vec<Attempt>> {
        self.read(|connection| {
            rows(connection, "SELECT * FROM attempts WHERE task_id = ? ORDER BY number", [id], |row| {
                Ok(Attempt {
                    number: row.get("number")?,
                    started_at: row.get::<_, At>("started_at")?.0,
                    finished_at: moment(row, "finished_at")?,
                    state: row.get("state")?,
                    reason: json(row, "reason")?,
                })
            })
        })
    }

    /// Writes only if the task is still in the state and attempt in which it was read.
    pub(super) fn guarded<T>(
        &self,
        task: &Task,
        change: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let done = self.write(|tx| {
            let sql = "SELECT id FROM tasks WHERE id = ? AND attempt = ? AND state = ?";
            column::<TaskId>(tx, sql, params![task.id, task.attempt, task.state])?.pop().map(|_| change(tx)).transpose()
        })?;
        done.ok_or_else(|| StoreError::new(&self.path, Trouble::Superseded))
    }
}

/// A call that was still under way may have been charged in full, so it counts as lost. One in a batch goes on.
fn close_attempt(
    tx: &Transaction<'_>,
    task: &Task,
    state: State,
    reason: Option<&Reason>,
    now: Timestamp,
) -> rusqlite::Result<()> {
    let sql = "UPDATE attempts SET finished_at = ?, state = ?, reason = ? WHERE task_id = ? AND number = ? AND finished_at IS NULL";
    tx.execute(sql, params![At(now), state, reason.map(Json), task.id, task.attempt])?;
    let sql = "UPDATE spending SET state = 'lost' WHERE task_id = ? AND state = 'reserved'
               AND id NOT IN (SELECT spending_id FROM batch_calls)";
    tx.execute(sql, [task.id]).map(drop)
}
