//! Tasks for review. Unless they are searched for, a page of them takes the same time however many are stored.

use std::time::Duration;

use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use super::columns::{At, column, count};
use super::tasks::find;
use super::{Result, Store, Task};
use crate::task::{State, TaskId, Usage, Verdict};
use crate::text;

/// For this long a failure is put before a person. Then it is history.
const FAILURES_MATTER: Duration = Duration::from_secs(7 * 86_400);

/// A list holds only the start and the end of a longer description or summary.
const MAX_LISTED_BYTES: usize = 4 << 10;

/// Counting stops past this.
pub const MAX_COUNTED: usize = 200;

/// Each part that is given must match.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub project: Option<String>,
    pub states: Vec<State>,
    pub agent: Option<String>,
    /// Ended or, if it has not, added since then.
    pub since: Option<Timestamp>,
    /// Words of the description, summary or reason.
    pub text: Option<String>,
}

/// The parts of a list, in the order in which they need a person.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Group {
    Staged,
    NewlyFailed,
    Running,
    Queued,
    Past,
}

/// What statistics need of a task.
pub struct Effort {
    pub agent: String,
    pub model: Option<String>,
    pub state: State,
    pub verdict: Option<Verdict>,
    pub usage: Usage,
    pub at: Timestamp,
    pub ms: u64,
}

impl Filter {
    /// A condition and its values. It names only what is asked for, so that SQLite can choose an index by it.
    fn sql(&self, group: Option<Group>) -> (String, Vec<Value>) {
        let (mut sql, mut values) = (String::from("1"), Vec::new());
        let mut and = |condition: &str, value: Value| {
            values.push(value);
            sql += &format!(" AND {}", condition.replace('?', &format!("?{}", values.len())));
        };
        self.project.iter().for_each(|project| and("project = ?", project.clone().into()));
        self.agent.iter().for_each(|agent| and("agent = ? COLLATE NOCASE", agent.clone().into()));
        let is_unfinished = group.is_none_or(|group| matches!(group, Group::Running | Group::Queued));
        let since = if is_unfinished { "coalesce(finished_at, created_at) >= ?" } else { "finished_at >= ?" };
        self.since.iter().for_each(|moment| and(since, moment.as_millisecond().into()));
        for word in self.text.iter().flat_map(|text| text.split_whitespace()).take(50) {
            and(
                "concat_ws(' ', request ->> 'description', summary, reason ->> 'message') GLOB ?",
                any_case(word).into(),
            );
        }
        (sql, values)
    }

    /// Selects the `id` and `finished_at` of a group's tasks: a state at a time, so that each is one range of an index.
    fn members(&self, group: Group) -> (String, Vec<Value>) {
        let (condition, values) = self.sql(Some(group));
        let lately = Timestamp::now().checked_sub(FAILURES_MATTER).unwrap_or(Timestamp::MIN).as_millisecond();
        let states: &[State] = match group {
            Group::Staged => &[State::Staged],
            Group::NewlyFailed => &[State::Failed],
            Group::Running => &[State::Running],
            Group::Queued => &[State::Queued],
            Group::Past => &[State::Succeeded, State::Failed, State::Cancelled, State::Undone],
        };
        let select = |state: &State| {
            let also = match (state, group) {
                _ if !self.states.is_empty() && !self.states.contains(state) => "0".to_owned(),
                (State::Failed, Group::NewlyFailed) => format!("finished_at >= {lately}"),
                (State::Failed, _) => format!("finished_at < {lately}"),
                _ => "1".to_owned(),
            };
            format!("SELECT id, finished_at FROM tasks WHERE {condition} AND state = '{state}' AND {also}")
        };
        (states.iter().map(select).collect::<Vec<_>>().join(" UNION ALL "), values)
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
    /// What needs a person first, and the latest first within each group.
    pub fn list(&self, filter: &Filter, limit: usize) -> Result<Vec<Task>> {
        let groups = [Group::Staged, Group::NewlyFailed, Group::Running, Group::Queued, Group::Past];
        self.read(|connection| {
            // In one snapshot, or a task that moves on meanwhile would be listed twice or not at all.
            let snapshot = connection.unchecked_transaction()?;
            let mut ids = Vec::new();
            for group in groups {
                ids.extend(latest(&snapshot, filter, group, limit - ids.len())?);
            }
            abridged(&snapshot, ids)
        })
    }

    /// The latest of a group, and how many it has, up to one more than [`MAX_COUNTED`].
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

    /// What the calls since a moment cost as far as prices are known, and whether that is all of it.
    pub fn spent_since(&self, since: Timestamp) -> Result<(f64, bool)> {
        let sql = "SELECT total(usd), count(usd) = count(*) AND count(*) <= ?2
                   FROM (SELECT usd FROM spending WHERE at >= ?1 AND state = 'settled' LIMIT ?2 + 1)";
        self.read(|connection| {
            connection.prepare_cached(sql)?.query_row((At(since), MAX_COUNTED as u32), |row| row.try_into())
        })
    }

    /// Visits every task that has ended or has made a call.
    pub fn efforts(&self, filter: &Filter, mut visit: impl FnMut(Effort)) -> Result<()> {
        let (condition, values) = filter.sql(None);
        let sql = format!(
            "SELECT agent, model, state, verdict, calls, input_tokens, output_tokens, cost_usd,
                    coalesce(finished_at, started_at) AS at,
                    (SELECT coalesce(sum(finished_at - started_at), 0) FROM attempts WHERE task_id = tasks.id) AS ms
             FROM tasks WHERE {condition} AND (finished_at IS NOT NULL OR calls > 0)"
        );
        self.read(|connection| {
            let mut statement = connection.prepare(&sql)?;
            let mut rows = statement.query(params_from_iter(values))?;
            while let Some(row) = rows.next()? {
                visit(Effort {
                    agent: row.get("agent")?,
                    model: row.get("model")?,
                    state: row.get("state")?,
                    verdict: row.get("verdict")?,
                    usage: super::tasks::usage(row)?,
                    at: row.get::<_, At>("at")?.0,
                    ms: count(row, "ms")?,
                });
            }
            Ok(())
        })
    }
}

fn latest(connection: &Connection, filter: &Filter, group: Group, limit: usize) -> rusqlite::Result<Vec<TaskId>> {
    let (members, values) = filter.members(group);
    let sql = format!("{members} ORDER BY finished_at DESC, id DESC LIMIT {limit}");
    column(connection, &sql, params_from_iter(values))
}
