//! Money. A call's worst case is reserved before it is made and settled after, so that no number of workers can
//! pass a limit together.

use jiff::{Timestamp, ZonedDateTime};
use rusqlite::{Connection, ToSql, params};

use super::columns::{At, Json, column};
use super::{Result, Store, Task};
use crate::config::Limits;
use crate::model::{Billed, Reply};
use crate::task::{TaskId, Usage};

/// An amount in the unit that limits a model: dollars if it has a price, and else tokens.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Shortfall {
    pub in_dollars: bool,
    pub spent: f64,
    pub wanted: f64,
    pub limit: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Refusal {
    Task(Shortfall),
    Day(Shortfall),
    /// Only calls that are under way stand in the way, and they may well settle for less.
    Wait,
}

#[derive(Debug, Clone, Copy)]
pub struct Reservation(i64);

fn refusal(
    connection: &Connection,
    id: TaskId,
    worst: &Usage,
    limits: &Limits,
    now: &ZonedDateTime,
) -> rusqlite::Result<Option<Refusal>> {
    let (amount, wanted, task_limit, day_limit) = match worst.cost_usd {
        // A free model is never held up by what others have spent.
        Some(0.0) => return Ok(None),
        Some(usd) => ("usd", usd, limits.task_usd, limits.day_usd),
        None => {
            ("iif(usd IS NULL, tokens, 0)", worst.tokens() as f64, limits.task_tokens as f64, limits.day_tokens as f64)
        }
    };
    let short = |condition: &str, value: &dyn ToSql, limit: f64| {
        let spent = column(connection, &format!("SELECT total({amount}) FROM spending WHERE {condition}"), [value])?
            .pop()
            .unwrap_or(0.0);
        Ok::<_, rusqlite::Error>((spent + wanted > limit).then_some(Shortfall {
            in_dollars: worst.cost_usd.is_some(),
            spent,
            wanted,
            limit,
        }))
    };
    let today = At(now.start_of_day().map_or(Timestamp::UNIX_EPOCH, |start| start.timestamp()));
    Ok(if let Some(short) = short("task_id = ?", &id, task_limit)? {
        Some(Refusal::Task(short))
    } else if short("at >= ?", &today, day_limit)?.is_some() {
        Some(short("at >= ? AND state != 'reserved'", &today, day_limit)?.map_or(Refusal::Wait, Refusal::Day))
    } else {
        None
    })
}

impl Store {
    /// Why such a call could not be made now. It reserves nothing.
    pub fn would_refuse(
        &self,
        id: TaskId,
        worst: &Usage,
        limits: &Limits,
        now: &ZonedDateTime,
    ) -> Result<Option<Refusal>> {
        self.read(|connection| refusal(connection, id, worst, limits, now))
    }

    pub fn reserve(
        &self,
        task: &Task,
        model: &str,
        worst: &Usage,
        limits: &Limits,
        now: &ZonedDateTime,
    ) -> Result<std::result::Result<Reservation, Refusal>> {
        self.guarded(task, |tx| {
            if let Some(refusal) = refusal(tx, task.id, worst, limits, now)? {
                return Ok(Err(refusal));
            }
            tx.execute("UPDATE tasks SET model = ? WHERE id = ?", params![model, task.id])?;
            let sql =
                "INSERT INTO spending (task_id, at, model, state, tokens, usd) VALUES (?, ?, ?, 'reserved', ?, ?)";
            let values = params![task.id, At(now.timestamp()), model, worst.tokens().cast_signed(), worst.cost_usd];
            Ok(Ok(Reservation(tx.prepare_cached(sql)?.insert(values)?)))
        })
    }

    /// Records what a call cost and, in the same transaction, the reply that it bought for an exchange.
    pub fn settle(
        &self,
        task: &Task,
        reservation: Reservation,
        bill: Billed,
        reply: Option<(i64, &Reply)>,
    ) -> Result<()> {
        self.guarded(task, |tx| {
            match bill {
                Billed::Nothing => tx.execute("DELETE FROM spending WHERE id = ?", [reservation.0])?,
                Billed::Unknown => tx.execute("UPDATE spending SET state = 'lost' WHERE id = ?", [reservation.0])?,
                Billed::Known(usage) => {
                    let [input, output] = [usage.input_tokens, usage.output_tokens].map(u64::cast_signed);
                    let sql = "UPDATE spending SET state = 'settled', tokens = ?, usd = ? WHERE id = ?";
                    tx.execute(sql, params![input.saturating_add(output), usage.cost_usd, reservation.0])?;
                    let sql = "UPDATE tasks SET calls = calls + 1, input_tokens = input_tokens + ?,
                               output_tokens = output_tokens + ?, cost_usd = cost_usd + ? WHERE id = ?";
                    tx.execute(sql, params![input, output, usage.cost_usd, task.id])?
                }
            };
            let store = |(exchange, reply)| {
                tx.execute("UPDATE exchanges SET reply = ? WHERE id = ?", params![Json(reply), exchange])
            };
            reply.map(store).transpose().map(drop)
        })
    }

    /// The calls of a task that broke off, at their worst case. They count against the limits, but not in its usage.
    pub fn lost(&self, id: TaskId) -> Result<(u32, Option<f64>)> {
        let sql = "SELECT count(*), sum(usd) FROM spending WHERE task_id = ? AND state = 'lost'";
        self.read(|connection| connection.query_row(sql, [id], |row| row.try_into()))
    }
}
