//! Calls that go through a batch API. Each keeps its reservation, and its task stays queued, until its result is stored.

use jiff::Timestamp;
use rusqlite::{Row, Transaction, params};

use super::columns::{At, Json, column, rows};
use super::spending::{self, Reservation};
use super::{Rejected, Result, Store, Task};
use crate::model::batch::{Call, MAX_BYTES, MAX_CALLS};
use crate::model::{Billed, Fault, Reply};
use crate::task::{Reason, TaskId};

/// The condition on a call that its task still waits for it.
const WANTED: &str = "exchange_id IS NOT NULL
    AND EXISTS (SELECT 1 FROM tasks WHERE id = batch_calls.task_id AND finished_at IS NULL)";

#[derive(Debug, Clone)]
pub struct Batch {
    pub id: i64,
    pub model: String,
    pub sent_at: Timestamp,
    /// The provider's id for the uploaded calls, where it takes them as a file.
    pub file: Option<String>,
    /// The provider's id for the batch. `None` until it has confirmed that the batch exists.
    pub remote: Option<String>,
    /// No task waits for it any more, and the provider has not been told yet.
    pub needs_cancelling: bool,
}

/// The tasks whose calls are in one place.
#[derive(Debug, Clone, Copy)]
pub enum Waiting<'a> {
    In(&'a Batch),
    /// Not yet sent to this model.
    ToSend(&'a str),
}

fn call(row: &Row<'_>) -> rusqlite::Result<Call> {
    Ok(Call { name: row.get("name")?, conversation: row.get::<_, Json<_>>("conversation")?.0 })
}

/// Records a call's cost and gives its task the reply, or the reason why there is none.
fn conclude(tx: &Transaction<'_>, name: &str, outcome: &std::result::Result<Reply, Fault>) -> rusqlite::Result<()> {
    let sql = "DELETE FROM batch_calls WHERE name = ? RETURNING task_id, exchange_id, spending_id";
    let Some((task, exchange, reservation)) =
        rows(tx, sql, [name], |row| <(TaskId, Option<i64>, i64)>::try_from(row))?.pop()
    else {
        return Ok(());
    };
    let (bill, reply) = match outcome {
        Ok(reply) => (Billed::Known(reply.usage), exchange.map(|exchange| (exchange, reply))),
        Err(fault) => {
            let sql = "UPDATE exchanges SET rejection = ?1 WHERE id = ?2
                       AND (SELECT finished_at FROM tasks WHERE id = exchanges.task_id) IS NULL";
            tx.execute(sql, params![Json(Rejected::from(fault.reason.clone())), exchange])?;
            (fault.billed, None)
        }
    };
    let sql = "UPDATE tasks SET reason = ?, not_before = 0 WHERE id = ? AND state = 'queued' AND ? IS NOT NULL";
    tx.execute(sql, params![outcome.as_ref().err().map(|fault| Json(&fault.reason)), task, exchange])?;
    spending::settle(tx, task, Reservation(reservation), bill, reply)
}

impl Store {
    /// Keeps a call for the next batch. Its reservation then outlasts the attempt.
    pub fn add_batch_call(
        &self,
        task: &Task,
        exchange: i64,
        reservation: Reservation,
        model: &str,
        call: &Call,
    ) -> Result<()> {
        let sql = "INSERT INTO batch_calls (name, task_id, exchange_id, spending_id, model, conversation) VALUES (?, ?, ?, ?, ?, ?)";
        let values = params![call.name, task.id, exchange, reservation.0, model, Json(&call.conversation)];
        self.guarded(task, |tx| tx.execute(sql, values).map(drop))
    }

    /// Why the task's last call came back from its batch without a reply. It is told only once.
    pub fn take_batch_failure(&self, task: &Task) -> Result<Option<Reason>> {
        let sql = "SELECT id, rejection FROM exchanges WHERE task_id = ? AND reply IS NULL AND rejection IS NOT NULL";
        let found =
            self.read(|connection| rows(connection, sql, [task.id], |row| <(i64, Json<Rejected>)>::try_from(row)))?;
        let Some((exchange, Json(failure))) = found.into_iter().next() else { return Ok(None) };
        self.guarded(task, |tx| tx.execute("UPDATE exchanges SET rejection = NULL WHERE id = ?", [exchange]))?;
        Ok(Some(failure.reason))
    }

    /// Lets a task go on without the reply that it waits for.
    pub fn abandon_batch_call(&self, id: TaskId) -> Result<()> {
        self.write(|tx| {
            tx.execute("UPDATE batch_calls SET exchange_id = NULL WHERE task_id = ?", [id])?;
            tx.execute("UPDATE exchanges SET rejection = NULL WHERE task_id = ? AND reply IS NULL", [id]).map(drop)
        })
    }

    /// Whether this task, or with `None` any task, has a call in or for a batch.
    pub fn has_batch_calls(&self, id: Option<TaskId>) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM batch_calls WHERE ?1 IS NULL OR task_id = ?1)";
        self.read(|connection| connection.query_row(sql, [id], |row| row.get(0)))
    }

    /// Drops the unsent calls that no task waits for, and frees their reservations.
    pub fn drop_unwanted_calls(&self) -> Result<()> {
        let unwanted = format!("FROM batch_calls WHERE batch_id IS NULL AND NOT ({WANTED})");
        let sql = format!("DELETE FROM spending WHERE id IN (SELECT spending_id {unwanted}); DELETE {unwanted}");
        self.write(|tx| tx.execute_batch(&sql))
    }

    /// The models that have unsent calls.
    pub fn models_to_batch(&self) -> Result<Vec<String>> {
        self.read(|connection| column(connection, "SELECT DISTINCT model FROM batch_calls WHERE batch_id IS NULL", []))
    }

    /// The oldest unsent calls to `model`, as many as one batch takes.
    pub fn unsent_calls(&self, model: &str) -> Result<Vec<Call>> {
        let sql = format!(
            "SELECT * FROM batch_calls WHERE name IN (
                 SELECT name FROM (
                     SELECT name, sum(octet_length(conversation)) OVER (ORDER BY spending_id) - octet_length(conversation) AS before
                     FROM batch_calls WHERE batch_id IS NULL AND model = ? AND {WANTED} ORDER BY spending_id LIMIT {MAX_CALLS})
                 WHERE before < {MAX_BYTES})
             ORDER BY spending_id"
        );
        self.read(|connection| rows(connection, &sql, [model], call))
    }

    /// Records that these calls are about to be sent, so that no crash can lead to their being sent again.
    pub fn open_batch(&self, model: &str, file: Option<String>, calls: &[Call], now: Timestamp) -> Result<Batch> {
        self.write(|tx| {
            let sql = "INSERT INTO batches (model, sent_at, file) VALUES (?, ?, ?)";
            let id = tx.prepare_cached(sql)?.insert(params![model, At(now), file])?;
            let names = Vec::from_iter(calls.iter().map(|call| &call.name));
            let sql = "UPDATE batch_calls SET batch_id = ? WHERE name IN (SELECT value FROM json_each(?))";
            tx.execute(sql, params![id, Json(names)])?;
            Ok(Batch { id, model: model.to_owned(), sent_at: now, file, remote: None, needs_cancelling: false })
        })
    }

    pub fn confirm_batch(&self, batch: &Batch, remote: &str) -> Result<()> {
        self.write(|tx| tx.execute("UPDATE batches SET remote = ? WHERE id = ?", params![remote, batch.id]).map(drop))
    }

    pub fn mark_batch_cancelled(&self, batch: &Batch) -> Result<()> {
        self.write(|tx| tx.execute("UPDATE batches SET cancelled = 1 WHERE id = ?", [batch.id]).map(drop))
    }

    /// Stores these outcomes, by the call's name, and forgets the batch. Any other call of it counts as unsent again.
    pub fn close_batch(
        &self,
        batch: Option<&Batch>,
        outcomes: &[(&str, std::result::Result<Reply, Fault>)],
    ) -> Result<()> {
        self.write(|tx| {
            outcomes.iter().try_for_each(|(name, outcome)| conclude(tx, name, outcome))?;
            tx.execute("DELETE FROM batches WHERE id = ?", [batch.map(|batch| batch.id)]).map(drop)
        })
    }

    pub fn batches(&self) -> Result<Vec<Batch>> {
        let sql = format!(
            "SELECT *, NOT cancelled AND NOT EXISTS (SELECT 1 FROM batch_calls WHERE batch_id = batches.id AND {WANTED})
             AS needs_cancelling FROM batches ORDER BY id"
        );
        self.read(|connection| {
            rows(connection, &sql, [], |row| {
                Ok(Batch {
                    id: row.get("id")?,
                    model: row.get("model")?,
                    sent_at: row.get::<_, At>("sent_at")?.0,
                    file: row.get("file")?,
                    remote: row.get("remote")?,
                    needs_cancelling: row.get("needs_cancelling")?,
                })
            })
        })
    }

    pub fn calls_of(&self, batch: &Batch) -> Result<Vec<Call>> {
        self.read(|connection| rows(connection, "SELECT * FROM batch_calls WHERE batch_id = ?", [batch.id], call))
    }

    /// Sets what `list` and the inbox say that these tasks wait for.
    pub fn describe_wait(&self, waiting: Waiting<'_>, reason: &Reason) -> Result<()> {
        let (batch, model) = match waiting {
            Waiting::In(batch) => (Some(batch.id), batch.model.as_str()),
            Waiting::ToSend(model) => (None, model),
        };
        let sql = "UPDATE tasks SET reason = ?1 WHERE +state = 'queued' AND reason IS NOT ?1 AND id IN
                   (SELECT task_id FROM batch_calls WHERE batch_id IS ?2 AND model = ?3 AND exchange_id IS NOT NULL)";
        self.write(|tx| tx.execute(sql, params![Json(reason), batch, model]).map(drop))
    }
}
