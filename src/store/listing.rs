//! Tasks for review.

use rusqlite::params;

use super::columns::rows;
use super::{Result, Store, Task};

impl Store {
    pub fn list(&self, project: Option<&str>, limit: u32) -> Result<Vec<Task>> {
        let sql = "SELECT * FROM tasks WHERE ?1 IS NULL OR project = ?1 ORDER BY id DESC LIMIT ?2";
        self.read(|connection| rows(connection, sql, params![project, limit], Task::from_row))
    }
}
