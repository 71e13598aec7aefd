//! What a task leaves for its report: steps, prompts and replies, and named details.

use jiff::Timestamp;
use rusqlite::params;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::columns::{At, Json, column, count, json, rows};
use super::{Result, Store, Task};
use crate::model::Reply;
use crate::task::{Reason, TaskId, word_enum};

#[derive(Debug, Clone, Serialize)]
pub struct Step {
    pub name: String,
    pub ms: u64,
    pub attempt: u32,
    pub started_at: Timestamp,
    /// One line, such as the command that ran.
    pub detail: String,
    /// The step's output, with secrets masked.
    #[serde(skip)]
    pub output: String,
}

word_enum!(
    /// The purpose of a model call. A `Look` does not count against a task's allowed replies.
    Purpose { Edit, Look, Triage, Loop }
);

#[derive(Debug, Clone)]
pub struct Exchange {
    pub id: i64,
    pub purpose: Purpose,
    /// `None` where the reply was given with the task.
    pub prompt: Option<String>,
    /// `None` where the call failed.
    pub reply: Option<Reply>,
    /// `None` if the reply has not been judged yet, or was accepted.
    pub rejection: Option<Rejected>,
}

/// Why a reply was rejected. The next call is told this.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rejected {
    pub reason: Reason,
    /// The failures of the tests.
    pub output: String,
}

impl From<Reason> for Rejected {
    fn from(reason: Reason) -> Self {
        Self { reason, output: String::new() }
    }
}

impl Store {
    pub fn add_step(&self, task: &Task, step: &Step) -> Result<()> {
        let sql =
            "INSERT INTO steps (task_id, attempt, name, started_at, ms, detail, output) VALUES (?, ?, ?, ?, ?, ?, ?)";
        let values = params![
            task.id,
            step.attempt,
            step.name,
            At(step.started_at),
            step.ms.cast_signed(),
            step.detail,
            step.output
        ];
        self.guarded(task, |tx| tx.execute(sql, values).map(drop))
    }

    pub fn steps(&self, id: TaskId) -> Result<Vec<Step>> {
        self.read(|connection| {
            rows(connection, "SELECT * FROM steps WHERE task_id = ? ORDER BY id", [id], |row| {
                Ok(Step {
                    name: row.get("name")?,
                    ms: count(row, "ms")?,
                    attempt: row.get("attempt")?,
                    started_at: row.get::<_, At>("started_at")?.0,
                    detail: row.get("detail")?,
                    output: row.get("output")?,
                })
            })
        })
    }

    /// Stores a prompt that is about to be sent, in place of one that got no reply.
    pub fn open_exchange(&self, task: &Task, purpose: Purpose, prompt: &str) -> Result<i64> {
        self.guarded(task, |tx| {
            tx.execute("DELETE FROM exchanges WHERE task_id = ? AND reply IS NULL", [task.id])?;
            let sql = "INSERT INTO exchanges (task_id, purpose, prompt) VALUES (?, ?, ?)";
            tx.prepare_cached(sql)?.insert(params![task.id, purpose, prompt])
        })
    }

    /// For a look whose reply did not ask for code after all.
    pub fn count_as_edit(&self, task: &Task, exchange: i64) -> Result<()> {
        let sql = "UPDATE exchanges SET purpose = ? WHERE id = ?";
        self.guarded(task, |tx| tx.execute(sql, params![Purpose::Edit, exchange]).map(drop))
    }

    pub fn reject_reply(&self, task: &Task, exchange: i64, rejection: &Rejected) -> Result<()> {
        let sql = "UPDATE exchanges SET rejection = ? WHERE id = ?";
        self.guarded(task, |tx| tx.execute(sql, params![Json(rejection), exchange]).map(drop))
    }

    /// Oldest first.
    pub fn exchanges(&self, id: TaskId) -> Result<Vec<Exchange>> {
        self.read(|connection| {
            rows(connection, "SELECT * FROM exchanges WHERE task_id = ? ORDER BY id", [id], |row| {
                Ok(Exchange {
                    id: row.get("id")?,
                    purpose: row.get("purpose")?,
                    prompt: row.get("prompt")?,
                    reply: json(row, "reply")?,
                    rejection: json(row, "rejection")?,
                })
            })
        })
    }

    /// Sets a part of the task's report. Later releases read it, so fields may be added but never removed.
    pub fn set_detail(&self, task: &Task, name: &str, value: &impl Serialize) -> Result<()> {
        self.guarded(task, |tx| {
            tx.execute("REPLACE INTO details VALUES (?, ?, ?)", params![task.id, name, Json(value)]).map(drop)
        })
    }

    pub fn detail<T: DeserializeOwned>(&self, id: TaskId, name: &str) -> Result<Option<T>> {
        let sql = "SELECT value FROM details WHERE task_id = ? AND name = ?";
        Ok(self
            .read(|connection| column::<Json<Option<T>>>(connection, sql, params![id, name]))?
            .pop()
            .and_then(|json| json.0))
    }

    /// Adds a note for the user to the task's report, unless it is there already.
    pub fn add_note(&self, id: TaskId, note: &str) -> Result<()> {
        let sql = "INSERT INTO details VALUES (?1, 'notes', json_array(?2))
                   ON CONFLICT DO UPDATE SET value = json_insert(value, '$[#]', ?2)
                   WHERE ?2 NOT IN (SELECT note.value FROM json_each(details.value) AS note)";
        self.write(|tx| tx.execute(sql, params![id, note]).map(drop))
    }
}
