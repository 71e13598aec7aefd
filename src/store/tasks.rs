//! The user's operations on tasks: add, look up, cancel, retry, prune.

use jiff::Timestamp;
use rusqlite::{Connection, Row, Transaction, params};

use super::columns::{At, Json, column, count, json, moment, rows};
use super::{Purpose, Rejected, Result, Store, earlier};
use crate::model::Reply;
use crate::task::{Cause, ProjectId, Reason, Request, State, TaskId, Usage, Verdict};
use crate::text;

#[derive(Debug, Clone)]
pub struct Task {
    pub id: TaskId,
    pub project: ProjectId,
    pub request: Request,
    pub state: State,
    pub priority: i32,
    pub not_before: Timestamp,
    /// The task that must succeed first.
    pub after: Option<TaskId>,
    /// The task that made this one.
    pub parent: Option<TaskId>,
    pub schedule: Option<i64>,
    pub replies_allowed: u32,
    pub attempt: u32,
    pub tries: u32,
    pub owner: Option<String>,
    pub cancel_requested: bool,
    /// A person has taken its failure out of the inbox.
    pub cleared: bool,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    pub verdict: Option<Verdict>,
    pub model: Option<String>,
    pub usage: Usage,
    pub summary: Option<String>,
    pub reason: Option<Reason>,
}

impl Task {
    pub(super) fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            project: row.get("project")?,
            request: row.get::<_, Json<_>>("request")?.0,
            state: row.get("state")?,
            priority: row.get("priority")?,
            not_before: row.get::<_, At>("not_before")?.0,
            after: row.get("after_id")?,
            parent: row.get("parent_id")?,
            schedule: row.get("schedule_id")?,
            replies_allowed: row.get("replies_allowed")?,
            attempt: row.get("attempt")?,
            tries: row.get("tries")?,
            owner: row.get("owner")?,
            cancel_requested: row.get("cancel_requested")?,
            cleared: row.get("cleared")?,
            created_at: row.get::<_, At>("created_at")?.0,
            started_at: moment(row, "started_at")?,
            finished_at: moment(row, "finished_at")?,
            verdict: row.get("verdict")?,
            model: row.get("model")?,
            usage: usage(row)?,
            summary: row.get("summary")?,
            reason: json(row, "reason")?,
        })
    }
}

fn usage(row: &Row<'_>) -> rusqlite::Result<Usage> {
    Ok(Usage {
        calls: row.get("calls")?,
        input_tokens: count(row, "input_tokens")?,
        output_tokens: count(row, "output_tokens")?,
        cost_usd: row.get("cost_usd")?,
    })
}

#[derive(Debug, Clone, Default)]
pub struct NewTask {
    pub project: ProjectId,
    pub request: Request,
    pub priority: i32,
    pub not_before: Option<Timestamp>,
    pub after: Option<TaskId>,
    pub parent: Option<TaskId>,
    /// Whether it may run alongside other such tasks in the same project.
    pub side_by_side: bool,
    pub replies_allowed: u32,
    /// A reply to use in place of a call.
    pub reply: Option<Reply>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Added {
    pub id: TaskId,
    /// False when an identical unfinished task was there already.
    pub new: bool,
}

pub(super) fn insert(
    tx: &Transaction<'_>,
    task: &NewTask,
    schedule: Option<i64>,
    now: Timestamp,
) -> rusqlite::Result<Added> {
    let project = &task.project;
    let asked = Request { environment: Default::default(), ..task.request.clone() };
    let identity = text::digest(serde_json::json!([project, asked, task.after, task.reply, schedule]).to_string());
    let same = "SELECT id FROM tasks WHERE identity = ? AND finished_at IS NULL AND NOT cancel_requested";
    if let Some(id) = column(tx, same, [&identity])?.pop() {
        return Ok(Added { id, new: false });
    }
    let sql =
        "INSERT INTO tasks (project, agent, description, request, identity, priority, not_before, after_id, parent_id,
                                  schedule_id, exclusive, replies_allowed, created_at)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    let id = TaskId(tx.prepare_cached(sql)?.insert(params![
        project,
        task.request.agent,
        text::headline(&task.request.description, 300),
        Json(&task.request),
        identity,
        task.priority,
        At(task.not_before.unwrap_or(Timestamp::UNIX_EPOCH)),
        task.after,
        task.parent,
        schedule,
        !task.side_by_side,
        task.replies_allowed,
        At(now),
    ])?);
    give_reply(tx, id, task)?;
    if let Some(after) = task.after {
        stop_dependants(tx, after, now)?;
    }
    Ok(Added { id, new: true })
}

fn give_reply(tx: &Transaction<'_>, id: TaskId, task: &NewTask) -> rusqlite::Result<()> {
    let sql = "INSERT INTO exchanges (task_id, purpose, reply) VALUES (?, ?, ?)";
    task.reply.iter().try_for_each(|reply| tx.execute(sql, params![id, Purpose::Edit, Json(reply)]).map(drop))
}

pub(super) fn find(connection: &Connection, id: TaskId) -> rusqlite::Result<Option<Task>> {
    Ok(rows(connection, "SELECT * FROM tasks WHERE id = ?", [id], Task::from_row)?.pop())
}

/// If task `id` ended without a result, fails the tasks that depend on it and returns them.
pub(super) fn stop_dependants(tx: &Transaction<'_>, id: TaskId, now: Timestamp) -> rusqlite::Result<Vec<TaskId>> {
    let (mut stopped, mut ended) = (Vec::new(), vec![id]);
    while let Some(id) = ended.pop() {
        let Some(task) =
            find(tx, id)?.filter(|task| matches!(task.state, State::Failed | State::Cancelled | State::Undone))
        else {
            continue;
        };
        let how = if task.state == State::Failed { "failed".into() } else { format!("was {}", task.state) };
        let reason = Reason::new(Cause::Dependency, format!("it comes after task {id}, which {how}"))
            .hint(format!("`runner retry {id}` queues them both again"));
        let sql = "UPDATE tasks SET state = 'failed', reason = ?, finished_at = ?
                   WHERE after_id = ? AND +state = 'queued' RETURNING id";
        let dependants: Vec<TaskId> = column(tx, sql, params![Json(reason), At(now), id])?;
        ended.extend(&dependants);
        stopped.extend(dependants);
    }
    Ok(stopped)
}

impl Store {
    /// Adds all of the tasks or none.
    pub fn add(&self, tasks: &[NewTask], now: Timestamp) -> Result<Vec<Added>> {
        self.write(|tx| tasks.iter().map(|task| insert(tx, task, None, now)).collect())
    }

    pub fn task(&self, id: TaskId) -> Result<Option<Task>> {
        self.read(|connection| find(connection, id))
    }

    /// Ends a queued task now, and asks a running one to stop. Returns the tasks that this has ended.
    pub fn cancel(&self, id: TaskId, now: Timestamp) -> Result<Vec<TaskId>> {
        self.write(|tx| {
            tx.execute("UPDATE tasks SET cancel_requested = 1 WHERE id = ? AND state = 'running'", [id])?;
            close(tx, id, State::Queued, Reason::new(Cause::Cancelled, "it was cancelled"), now)
        })
    }

    /// Drops a staged change. Returns the tasks that this has ended.
    pub fn reject(&self, id: TaskId, now: Timestamp) -> Result<Vec<TaskId>> {
        self.write(|tx| close(tx, id, State::Staged, Reason::new(Cause::Rejected, "it was rejected"), now))
    }

    /// Queues a task that ended without a result, and the tasks that it stopped, with `calls` further replies allowed.
    /// With none, its last reply is judged again, or the one that `again` brings.
    /// False if it is running or has a result.
    pub fn retry(&self, id: TaskId, again: &NewTask, calls: u32) -> Result<bool> {
        const AFRESH: &str = "state = 'queued', tries = 0, not_before = 0, cancel_requested = 0, finished_at = NULL,
                              verdict = NULL, reason = NULL, cleared = 0";
        self.write(|tx| {
            let is_superseded =
                |task: Task| task.verdict.is_some() || task.request.description != again.request.description;
            let wants_another = again.reply.is_some() || find(tx, id)?.is_some_and(is_superseded);
            let can_go_again =
                "SELECT id FROM tasks WHERE id = ? AND state IN ('queued', 'failed', 'cancelled', 'undone')";
            if column::<TaskId>(tx, can_go_again, [id])?.is_empty() {
                return Ok(false);
            }
            earlier::set_aside(tx, id)?;
            let sql = format!(
                "UPDATE tasks SET {AFRESH}, request = ?2, replies_allowed = ?3 +
                     (SELECT count(*) FROM exchanges WHERE task_id = ?1 AND purpose = 'edit' AND reply IS NOT NULL)
                 WHERE id = ?1"
            );
            tx.execute(&sql, params![id, Json(&again.request), calls + u32::from(again.reply.is_some())])?;
            if calls == 0 && again.reply.is_none() {
                let sql = "UPDATE exchanges SET rejection = NULL
                           WHERE id = (SELECT max(id) FROM exchanges WHERE task_id = ? AND reply IS NOT NULL)";
                tx.execute(sql, [id])?;
            } else if wants_another {
                let rejection = Rejected::from(Reason::new(Cause::Rejected, "the owner did not keep it"));
                let sql =
                    "UPDATE exchanges SET rejection = ? WHERE task_id = ? AND reply IS NOT NULL AND rejection IS NULL";
                tx.execute(sql, params![Json(rejection), id])?;
            }
            let sql = format!(
                "WITH RECURSIVE stopped(id) AS (
                     SELECT ? UNION SELECT tasks.id FROM tasks JOIN stopped ON after_id = stopped.id
                     WHERE +state = 'failed' AND reason ->> 'cause' = 'dependency')
                 UPDATE tasks SET {AFRESH} WHERE id IN stopped"
            );
            tx.execute(&sql, [id])?;
            give_reply(tx, id, again)?;
            let due = At(again.not_before.unwrap_or(Timestamp::UNIX_EPOCH));
            let sql =
                "UPDATE tasks SET agent = ?, priority = ?, not_before = ?, after_id = ?, exclusive = ? WHERE id = ?";
            tx.execute(sql, params![again.request.agent, again.priority, due, again.after, !again.side_by_side, id])
                .map(|_| true)
        })
    }

    /// Deletes the tasks that ended before `cutoff`, in one project or all. Their figures stay.
    /// It spares what is staged or depended on, and the last run of each schedule.
    pub fn prune(&self, project: Option<&ProjectId>, cutoff: Timestamp, dry_run: bool) -> Result<Vec<TaskId>> {
        const OLD: &str = "finished_at <= ?1 AND state != 'staged' AND (?2 IS NULL OR project = ?2)
            AND id NOT IN (SELECT task_id FROM backups)
            AND id NOT IN (SELECT task_id FROM errands WHERE state != 'cancelled')
            AND NOT EXISTS (SELECT 1 FROM pulls WHERE pulls.state = 'open' AND task_id IN (id, parent_id))
            AND id NOT IN (SELECT max(id) FROM tasks WHERE schedule_id IS NOT NULL GROUP BY schedule_id)
            AND id NOT IN (SELECT link.value FROM tasks AS live, json_each(json_array(live.after_id, live.parent_id)) AS link
                           WHERE live.state IN ('queued', 'running', 'staged') AND link.value IS NOT NULL)";
        self.write(|tx| {
            let ids =
                column(tx, &format!("SELECT id FROM tasks WHERE {OLD} ORDER BY id"), params![At(cutoff), project])?;
            // Backups hold secrets, so what is deleted is overwritten.
            tx.execute_batch("PRAGMA secure_delete = ON")?;
            let steps = [
                "INSERT INTO pruned SELECT * FROM task_figures WHERE id",
                "UPDATE findings SET fix_task = NULL WHERE fix_task",
                "DELETE FROM tasks WHERE id",
            ];
            for step in steps.iter().filter(|_| !dry_run) {
                tx.execute(&format!("{step} IN (SELECT value FROM json_each(?))"), [Json(&ids)])?;
            }
            Ok(ids)
        })
    }
}

fn close(
    tx: &Transaction<'_>,
    id: TaskId,
    from: State,
    reason: Reason,
    now: Timestamp,
) -> rusqlite::Result<Vec<TaskId>> {
    let sql = "UPDATE tasks SET state = 'cancelled', reason = ?, finished_at = ? WHERE id = ? AND state = ?";
    if tx.execute(sql, params![Json(reason), At(now), id, from])? == 0 {
        return Ok(Vec::new());
    }
    if from == State::Queued {
        earlier::bring_back(tx, id)?;
    }
    Ok([vec![id], stop_dependants(tx, id, now)?].concat())
}
