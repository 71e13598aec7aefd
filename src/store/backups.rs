//! Unmasked file contents: backups of files that are being changed, and the patches of finished tasks.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rusqlite::{Row, Transaction, params};

use super::columns::{column, path, rows};
use super::{Result, Store, Task};
use crate::task::{ProjectId, TaskId};
use crate::text;
use crate::tools::{Backup, Change, ProjectPath};

/// The unfinished changes that a crashed process left in a tree.
pub struct Abandoned {
    pub task: TaskId,
    pub attempt: u32,
    pub backups: Vec<Backup>,
}

fn change(row: &Row<'_>) -> rusqlite::Result<Change> {
    Ok(Change {
        path: path(row, "path")?,
        before: row.get("before")?,
        after: row.get("after")?,
        mode: row.get("mode")?,
    })
}

pub(super) fn save_patch(tx: &Transaction<'_>, id: TaskId, changes: &[Change]) -> rusqlite::Result<()> {
    tx.execute("DELETE FROM patches WHERE task_id = ?", [id])?;
    let mut insert =
        tx.prepare_cached("INSERT INTO patches (task_id, path, mode, before, after) VALUES (?, ?, ?, ?, ?)")?;
    let save = |change: &Change| {
        insert.execute(params![id, change.path.as_str(), change.mode, change.before, change.after]).map(drop)
    };
    changes.iter().try_for_each(save)
}

/// Records that `changes` stay in the task's project.
pub(super) fn keep(tx: &Transaction<'_>, task: &Task, changes: &[Change]) -> rusqlite::Result<()> {
    let project = &task.project;
    for change in changes {
        tx.execute("DELETE FROM backups WHERE tree = ? AND path = ?", params![project, change.path.as_str()])?;
        let digest = change.after.as_ref().map(text::digest);
        tx.execute("REPLACE INTO own_writes VALUES (?, ?, ?)", params![project, change.path.as_str(), digest])?;
    }
    Ok(())
}

impl Store {
    pub fn has_patch(&self, id: TaskId) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM patches WHERE task_id = ?)";
        self.read(|connection| connection.query_row(sql, [id], |row| row.get(0)))
    }

    /// Once this returns, the backups survive a crash.
    pub fn save_backups(&self, task: &Task, tree: &Path, backups: &[Backup]) -> Result<()> {
        self.guarded(task, |tx| {
            let sql = "REPLACE INTO backups (tree, path, task_id, attempt, mode, new_folders, before, previous, after)
                       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
            for Backup { change, previous, new_folders } in backups {
                let (tree, path, folders) = (tree.to_string_lossy(), change.path.as_str(), *new_folders as i64);
                tx.execute(
                    sql,
                    params![
                        tree,
                        path,
                        task.id,
                        task.attempt,
                        change.mode,
                        folders,
                        change.before,
                        previous,
                        change.after
                    ],
                )?;
            }
            Ok(())
        })
    }

    /// Call this once the tree has been restored.
    pub fn drop_backups(&self, tree: &Path) -> Result<()> {
        self.write(|tx| tx.execute("DELETE FROM backups WHERE tree = ?", [tree.to_string_lossy()]).map(drop))
    }

    pub fn trees_with_backups(&self) -> Result<Vec<PathBuf>> {
        let trees: Vec<String> = self.read(|connection| column(connection, "SELECT DISTINCT tree FROM backups", []))?;
        Ok(trees.into_iter().map(PathBuf::from).collect())
    }

    /// The backups of a tree. If the caller holds the tree's lock, any that exist were left by a crashed process.
    pub fn abandoned(&self, tree: &Path) -> Result<Option<Abandoned>> {
        let found = self.read(|connection| {
            rows(connection, "SELECT * FROM backups WHERE tree = ?", [tree.to_string_lossy()], |row| {
                let new_folders = row.get::<_, u32>("new_folders")? as usize;
                Ok((
                    row.get("task_id")?,
                    row.get("attempt")?,
                    Backup { change: change(row)?, previous: row.get("previous")?, new_folders },
                ))
            })
        })?;
        let owner = found.first().map(|first| (first.0, first.1));
        Ok(owner.map(|(task, attempt)| Abandoned {
            task,
            attempt,
            backups: found.into_iter().map(|row| row.2).collect(),
        }))
    }

    pub fn patch(&self, id: TaskId) -> Result<Vec<Change>> {
        self.read(|connection| rows(connection, "SELECT * FROM patches WHERE task_id = ? ORDER BY path", [id], change))
    }

    /// The digest of what the runner last left in each file of a project; `None` where it deleted the file.
    pub fn own_writes(&self, project: &ProjectId) -> Result<HashMap<ProjectPath, Option<String>>> {
        let read = |row: &Row<'_>| Ok((path(row, "path")?, row.get("digest")?));
        let sql = "SELECT path, digest FROM own_writes WHERE project = ?";
        Ok(self.read(|connection| rows(connection, sql, [project], read))?.into_iter().collect())
    }
}
