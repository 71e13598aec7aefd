//! Lists tasks for review. Except for text searches, a page takes the same time however many tasks are stored.

use std::time::Duration;

use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use super::columns::column;
use super::tasks::find;
use super::{Result, Store, Task};
use crate::task::{Cause, ProjectId, State, TaskId, word_enum};
use crate::text;

/// A failure stays in the inbox for this long, unless it is cleared.
const FAILURES_MATTER: Duration = Duration::from_secs(7 * 86_400);

/// A list holds only the start and the end of a longer description or summary.
const MAX_LISTED_BYTES: usize = 4 << 10;

/// Tasks are counted only up to this number, so that a long queue lists quickly.
pub const MAX_COUNTED: usize = 200;

word_enum!(
    /// A state to list. The rejected tasks are a part of the cancelled ones.
    Standing { Queued, Running, Staged, Succeeded, Failed, Cancelled, Undone, Rejected }
);

/// A task must match every field that is set.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub project: Option<String>,
    pub states: Vec<Standing>,
    pub agent: Option<String>,
    /// Tasks that ended after this time, and unfinished tasks that were added after it.
    pub since: Option<Timestamp>,
    /// Words of the description, summary or reason. A number also finds the task that has it, and `#12` only that.
    pub text: Option<String>,
}

/// The groups of a task list, with those that most need attention first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Group {
    Staged,
    NewlyFailed,
    Running,
    Queued,
    Past,
}

fn lately() -> Timestamp {
    Timestamp::now().checked_sub(FAILURES_MATTER).unwrap_or(Timestamp::MIN)
}

impl Task {
    /// Whether it is among the failures in the inbox.
    pub fn is_newly_failed(&self) -> bool {
        self.state == State::Failed && !self.cleared && self.finished_at >= Some(lately())
    }

    pub fn is_rejected(&self) -> bool {
        self.state == State::Cancelled && self.reason.as_ref().is_some_and(|reason| reason.cause == Cause::Rejected)
    }

    /// Completes "the task …" with what last became of it.
    pub fn news(&self) -> String {
        match self.state {
            _ if self.is_rejected() => "was rejected".into(),
            State::Cancelled if self.reason.as_ref().is_some_and(|reason| reason.cause == Cause::Amended) => {
                "was amended".into()
            }
            State::Cancelled | State::Undone | State::Staged => format!("was {}", self.state),
            State::Succeeded => "was delivered".into(),
            State::Failed => "has failed".into(),
            State::Queued | State::Running => "was queued again".into(),
        }
    }
}

impl Filter {
    /// A condition and its values. It names only what is asked for, so that SQLite can choose an index by it.
    fn sql(&self, group: Group) -> (String, Vec<Value>) {
        let (mut sql, mut values) = (String::from("1"), Vec::new());
        let mut and = |condition: &str, value: Value| {
            values.push(value);
            sql += &format!(" AND {}", condition.replace('?', &format!("?{}", values.len())));
        };
        self.project.iter().for_each(|project| and("project = ?", project.clone().into()));
        self.agent.iter().for_each(|agent| and("agent = ? COLLATE NOCASE", agent.clone().into()));
        let is_unfinished = matches!(group, Group::Running | Group::Queued);
        let since = if is_unfinished { "coalesce(finished_at, created_at) >= ?" } else { "finished_at >= ?" };
        self.since.iter().for_each(|moment| and(since, moment.as_millisecond().into()));
        for word in self.text.iter().flat_map(|text| text.split_whitespace()).take(50) {
            let has_word = "concat_ws(' ', request ->> 'description', summary, reason ->> 'message') GLOB ?";
            match word.parse::<TaskId>() {
                Ok(id) if word.starts_with('#') => and("id = ?", id.0.into()),
                Ok(id) => and(&format!("(id = {id} OR {has_word})"), any_case(word).into()),
                Err(_) => and(has_word, any_case(word).into()),
            }
        }
        (sql, values)
    }

    /// Selects the `id` and `finished_at` of a group's tasks: a state at a time, so that each is one range of an index.
    fn members(&self, group: Group) -> (String, Vec<Value>) {
        let (condition, values) = self.sql(group);
        let lately = lately().as_millisecond();
        let all = |state| (state, "tasks", "1".to_owned());
        let parts = match group {
            Group::Staged => vec![all(State::Staged)],
            Group::NewlyFailed => vec![(State::Failed, "tasks", format!("finished_at >= {lately} AND NOT cleared"))],
            Group::Running => vec![all(State::Running)],
            Group::Queued => vec![all(State::Queued)],
            Group::Past => vec![
                all(State::Succeeded),
                (State::Failed, "tasks", format!("finished_at < {lately}")),
                (State::Failed, "tasks INDEXED BY tasks_cleared", format!("finished_at >= {lately} AND cleared")),
                all(State::Cancelled),
                all(State::Undone),
            ],
        };
        let select = |(state, table, also): (State, &str, String)| {
            let is_named = self.states.iter().any(|wanted| wanted.to_string() == state.to_string());
            let wanted = match state {
                _ if is_named || self.states.is_empty() => "1",
                State::Cancelled if self.states.contains(&Standing::Rejected) => "reason ->> 'cause' = 'rejected'",
                _ => return None,
            };
            Some(format!(
                "SELECT id, finished_at FROM {table} WHERE {condition} AND state = '{state}' AND {also} AND {wanted}"
            ))
        };
        let nothing = format!("SELECT id, finished_at FROM tasks WHERE {condition} AND 0");
        let selects = Vec::from_iter(parts.into_iter().filter_map(select));
        (if selects.is_empty() { nothing } else { selects.join(" UNION ALL ") }, values)
    }
}

/// A glob that finds `word` in either case. SQLite's own LIKE knows the cases only of ASCII.
fn any_case(word: &str) -> String {
    let letter = |c: char| match c {
        '^' | ']' => c.to_string(),
        _ => format!("[{c}{}{}]", c.to_lowercase(), c.to_uppercase()),
    };
    format!("*{}*", word.chars().take(200).map(letter).collect::<String>())
}

fn abridged(connection: &Connection, ids: Vec<TaskId>) -> rusqlite::Result<Vec<Task>> {
    let abridge = |mut task: Task| {
        for prose in [&mut task.request.description].into_iter().chain(&mut task.summary) {
            *prose = text::head_and_tail(prose, MAX_LISTED_BYTES).into_owned();
        }
        task.request.log = None;
        task
    };
    ids.into_iter().filter_map(|id| find(connection, id).map(|task| task.map(abridge)).transpose()).collect()
}

impl Store {
    /// Lists the tasks that need attention first, and the newest first within each group.
    pub fn list(&self, filter: &Filter, limit: usize) -> Result<Vec<Task>> {
        let groups = [Group::Staged, Group::NewlyFailed, Group::Running, Group::Queued, Group::Past];
        self.read(|connection| {
            // Use one transaction. Otherwise a task that changes state meanwhile could be listed twice or missed.
            let snapshot = connection.unchecked_transaction()?;
            let mut ids = Vec::new();
            for group in groups {
                ids.extend(latest(&snapshot, filter, group, limit - ids.len())?);
            }
            abridged(&snapshot, ids)
        })
    }

    /// The newest tasks of a group, and the group's size, counted up to one more than [`MAX_COUNTED`].
    pub fn group(&self, filter: &Filter, group: Group, limit: usize) -> Result<(Vec<Task>, usize)> {
        let (members, values) = filter.members(group);
        let sql = format!("SELECT count(*) FROM ({members} LIMIT {MAX_COUNTED} + 1)");
        self.read(|connection| {
            let counted: u32 = column(connection, &sql, params_from_iter(values))?.pop().unwrap_or(0);
            Ok((abridged(connection, latest(connection, filter, group, limit)?)?, counted as usize))
        })
    }

    pub fn linked(&self, task: &Task, limit: usize) -> Result<Vec<Task>> {
        let sql = "SELECT id FROM tasks WHERE parent_id = ?1 UNION SELECT id FROM tasks WHERE after_id = ?1
                   ORDER BY id LIMIT ?2";
        self.read(|connection| {
            let mut ids: Vec<TaskId> = task.parent.into_iter().chain(task.after).collect();
            ids.dedup();
            ids.extend(column::<TaskId>(connection, sql, (task.id, limit as u32))?);
            abridged(connection, ids)
        })
    }

    /// The latest tasks that were delivered to a branch.
    pub fn on_branches(&self, project: Option<&str>, limit: usize) -> Result<Vec<Task>> {
        let sql = "SELECT id FROM tasks INDEXED BY tasks_on_branches WHERE state = 'succeeded' AND json_extract(request, '$.deliver') = 'branch'
                   AND (?1 IS NULL OR project = ?1) ORDER BY finished_at DESC LIMIT ?2";
        self.read(|connection| abridged(connection, column(connection, sql, (project, limit as u32))?))
    }

    /// Every project that has a task, a schedule or a finding. It steps through the indexes a project at a time.
    pub fn projects(&self) -> Result<Vec<ProjectId>> {
        let of = |table| {
            format!("of_{table}(project) AS (SELECT min(project) FROM {table} UNION ALL
                     SELECT (SELECT min(project) FROM {table} WHERE project > of_{table}.project) FROM of_{table} WHERE project NOT NULL)")
        };
        let sql = format!(
            "WITH RECURSIVE {}, {} SELECT project FROM (SELECT * FROM of_tasks UNION SELECT * FROM of_findings
             UNION SELECT project FROM schedules) WHERE project NOT NULL ORDER BY project",
            of("tasks"),
            of("findings")
        );
        self.read(|connection| column(connection, &sql, []))
    }

    /// Takes a failed task out of the inbox. False if it is not failed.
    pub fn clear(&self, id: TaskId) -> Result<bool> {
        self.write(|tx| Ok(tx.execute("UPDATE tasks SET cleared = 1 WHERE id = ? AND state = 'failed'", [id])? > 0))
    }
}

fn latest(connection: &Connection, filter: &Filter, group: Group, limit: usize) -> rusqlite::Result<Vec<TaskId>> {
    let (members, values) = filter.members(group);
    let sql = format!("{members} ORDER BY finished_at DESC, id DESC LIMIT {limit}");
    column(connection, &sql, params_from_iter(values))
}
