//! A retried task's last result is set aside, and comes back if the retry is cancelled before it has one of its own.

use rusqlite::Transaction;

use crate::task::TaskId;

const HAS_A_CHANGE: &str =
    "SELECT EXISTS (SELECT 1 FROM details WHERE task_id = ? AND name = 'diff' AND value != '\"\"')";
const HAS_AN_EARLIER: &str = "SELECT EXISTS (SELECT 1 FROM details WHERE task_id = ? AND name GLOB 'earlier *')";
const DROP_CURRENT: &str = "DELETE FROM details WHERE task_id = ? AND name NOT GLOB 'earlier *'";

fn holds(tx: &Transaction<'_>, sql: &str, id: TaskId) -> rusqlite::Result<bool> {
    tx.query_row(sql, [id], |row| row.get(0))
}

/// Empties the task's report. Call it while the task still has its verdict.
pub(super) fn set_aside(tx: &Transaction<'_>, id: TaskId) -> rusqlite::Result<()> {
    if !holds(tx, HAS_A_CHANGE, id)? {
        return tx.execute(DROP_CURRENT, [id]).map(drop);
    }
    tx.execute("DELETE FROM details WHERE task_id = ? AND name GLOB 'earlier *'", [id])?;
    tx.execute("REPLACE INTO details SELECT id, 'verdict', json_quote(verdict) FROM tasks WHERE id = ?", [id])?;
    tx.execute("UPDATE details SET name = 'earlier ' || name WHERE task_id = ?", [id]).map(drop)
}

/// For a task that has just been cancelled. Returns whether there was a result to bring back.
pub(super) fn bring_back(tx: &Transaction<'_>, id: TaskId) -> rusqlite::Result<bool> {
    if !holds(tx, HAS_AN_EARLIER, id)? {
        return Ok(false);
    }
    // A change that was still being tested is a result too, unless it is the earlier one again.
    let is_another = "SELECT count(DISTINCT value) > 1 FROM details
                      WHERE task_id = ? AND name IN ('diff', 'earlier diff') AND value != '\"\"'";
    if holds(tx, is_another, id)? {
        return Ok(false);
    }
    tx.execute(DROP_CURRENT, [id])?;
    tx.execute("UPDATE details SET name = substr(name, length('earlier ') + 1) WHERE task_id = ?", [id])?;
    let sql = "UPDATE tasks SET verdict = (SELECT value ->> '$' FROM details WHERE task_id = ?1 AND name = 'verdict') WHERE id = ?1";
    tx.execute(sql, [id]).map(|_| true)
}
