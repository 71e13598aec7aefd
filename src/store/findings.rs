//! What scans have found in each project, and what was decided about it.

use std::cmp::Reverse;
use std::collections::HashMap;

use clap::ValueEnum;
use jiff::Timestamp;
use rusqlite::{Connection, Row, params};

use super::columns::{At, Json, column, json, moment, rows};
use super::{NewTask, Result, Store, Task, finding_moves, tasks};
use crate::scan::{Finding, FindingId, FindingState, Judgement, Tracked};
use crate::task::{ProjectId, Severity, TaskId};

/// A finding among those of every project.
pub struct Sighting {
    pub project: ProjectId,
    pub tracked: Tracked,
    /// When the scan ran that found it, unless that has been pruned.
    pub found_at: Option<Timestamp>,
}

/// A rise or fall in the number of open findings.
pub struct OpenChange {
    pub at: Timestamp,
    pub severity: Severity,
    pub change: i32,
}

pub enum Sightings<'a> {
    All,
    /// First seen by the latest scan to see them, and still there.
    New,
    Of(&'a FindingId),
}

const FIX_STATE: &str = "(SELECT state FROM tasks WHERE tasks.id = fix_task) AS fix_state";

fn tracked(row: &Row<'_>) -> rusqlite::Result<Tracked> {
    let is_fixed = row.get::<_, Option<TaskId>>("fixed_by")?.is_some();
    Ok(Tracked {
        new: !is_fixed && row.get::<_, TaskId>("first_scan")? == row.get("last_scan")?,
        fix_task: row.get("fix_task")?,
        fix_state: row.get("fix_state")?,
        ..Tracked::new(row.get::<_, Json<_>>("finding")?.0, json(row, "judgement")?, row.get("dismissal")?, is_fixed)
    })
}

/// Brings the history of open findings up to date with a change that has just been made.
fn record_open(tx: &Connection, project: &str) -> rusqlite::Result<()> {
    let sql = "SELECT *, NULL AS fix_state FROM findings WHERE project = ? AND fixed_by IS NULL AND dismissal IS NULL";
    let mut open = rows(tx, sql, [project], tracked)?;
    open.retain(|tracked| tracked.state == FindingState::Open);
    let sql = "INSERT INTO finding_changes SELECT ?1, ?2, ?3, ?4 - coalesce(sum(change), 0) AS difference
               FROM finding_changes WHERE project = ?1 AND severity = ?3 HAVING difference != 0";
    Severity::value_variants().iter().try_for_each(|severity| {
        let count = open.iter().filter(|tracked| tracked.finding.severity == *severity).count() as u32;
        tx.execute(sql, params![project, At(Timestamp::now()), severity, count]).map(drop)
    })
}

fn likeness(finding: &Finding) -> (&str, &str, &str) {
    (&finding.rule, &finding.line_hash, &finding.message)
}

/// Gives each finding that version 0.1.0 stored the id that it has now. The source of a value is part of an id, and
/// that version knew fewer sources. Its findings are the ones without a flow.
fn keep_released_decisions(tx: &Connection, project: &str, seen: &[Finding]) -> rusqlite::Result<()> {
    let place =
        |finding: &Finding| (finding.path.clone(), finding.rule.clone(), finding.line_hash.clone(), finding.column);
    let old = "SELECT finding FROM findings WHERE project = ? AND finding -> 'flow' IS NULL AND fixed_by IS NULL";
    let old: HashMap<_, _> =
        column::<Json<Finding>>(tx, old, [project])?.into_iter().map(|old| (place(&old.0), old.0.id)).collect();
    let mut rename = tx.prepare_cached("UPDATE OR IGNORE findings SET id = ? WHERE project = ? AND id = ?")?;
    for (finding, old_id) in seen.iter().filter_map(|finding| Some((finding, old.get(&place(finding))?))) {
        rename.execute(params![finding.id.0, project, old_id.0])?;
    }
    Ok(())
}

impl Store {
    /// A project's findings in every state, ranked.
    pub fn findings(&self, project: &ProjectId) -> Result<Vec<Tracked>> {
        self.select_findings("project = ?", params![project])
    }

    /// The findings that `scan` saw, ranked.
    pub fn findings_of(&self, scan: &Task) -> Result<Vec<Tracked>> {
        let seen = self.select_findings("project = ? AND last_scan = ?", params![scan.project, scan.id])?;
        // What is fixed in the working tree is still open in the commit that this scan read.
        let as_seen = |old: Tracked| {
            let state = Tracked::new(old.finding.clone(), old.judgement.clone(), old.dismissal.clone(), false).state;
            Tracked { state, ..old }
        };
        let mut seen = Vec::from_iter(seen.into_iter().map(as_seen));
        Tracked::rank(&mut seen);
        Ok(seen)
    }

    pub fn finding(&self, project: &ProjectId, id: &str) -> Result<Option<Tracked>> {
        Ok(self.select_findings("project = ? AND id = ?", params![project, id])?.pop())
    }

    /// Ranked as a project's findings are.
    pub fn sightings(&self, wanted: Sightings<'_>) -> Result<Vec<Sighting>> {
        let (condition, id) = match wanted {
            Sightings::All => ("1", None),
            Sightings::New => ("first_scan = last_scan AND fixed_by IS NULL", None),
            Sightings::Of(id) => ("id = ?", Some(&id.0)),
        };
        let sql = format!(
            "SELECT *, {FIX_STATE}, (SELECT started_at FROM tasks WHERE id = first_scan) AS found_at
             FROM findings WHERE {condition}"
        );
        let mut sightings = self.read(|connection| {
            rows(connection, &sql, rusqlite::params_from_iter(id), |row| {
                Ok(Sighting {
                    project: row.get("project")?,
                    tracked: tracked(row)?,
                    found_at: moment(row, "found_at")?,
                })
            })
        })?;
        sightings.sort_by_cached_key(|Sighting { project, tracked: Tracked { state, finding, .. }, .. }| {
            (*state, Reverse(finding.severity), project.clone(), finding.path.clone(), finding.line)
        });
        Ok(sightings)
    }

    fn select_findings(&self, condition: &str, values: impl rusqlite::Params) -> Result<Vec<Tracked>> {
        let sql = format!("SELECT *, {FIX_STATE} FROM findings WHERE {condition}");
        let mut findings = self.read(|connection| rows(connection, &sql, values, tracked))?;
        Tracked::rank(&mut findings);
        Ok(findings)
    }

    /// Stores what `scan` saw. What it `covers` and did not see is fixed. Returns how many it has found fixed.
    pub fn record_findings(&self, scan: &Task, seen: &[Finding], covers: impl Fn(&Finding) -> bool) -> Result<usize> {
        let project = scan.project.as_str();
        self.guarded(scan, |tx| {
            // An earlier attempt of this scan may have seen what this one does not.
            tx.execute(
                "UPDATE findings SET last_scan = 0 WHERE project = ? AND last_scan = ?",
                params![project, scan.id],
            )?;
            // The bit of `gone_from` for the code that this scan read.
            let place = if scan.request.base.is_some() { 2 } else { 1 };
            // A fixed finding is new again only where it had gone. A commit that lacks a delivered fix does not undo it.
            let mut see = tx.prepare_cached(
                "INSERT INTO findings (project, id, finding, first_scan, last_scan) VALUES (?1, ?2, ?3, ?4, ?4)
                 ON CONFLICT DO UPDATE
                 SET finding = ?3, last_scan = ?4, first_scan = iif(fixed_by NOT NULL AND gone_from & ?5, ?4, first_scan),
                     fixed_by = iif(?5 = 2 AND gone_from = 1
                                    AND (SELECT state FROM tasks WHERE tasks.id = fix_task) = 'succeeded', fixed_by, NULL)",
            )?;
            // A model that judged a helper had not seen the request that reaches it now.
            let mut judge_again = tx.prepare_cached(
                "UPDATE findings SET judgement = NULL
                 WHERE project = ? AND id = ? AND finding ->> 'severity' IN ('low', 'medium')
                 AND judgement ->> 'overruled' IS NULL",
            )?;
            finding_moves::follow_renamed_project(tx, project, seen)?;
            keep_released_decisions(tx, project, seen)?;
            finding_moves::follow_identical_lines(tx, project, seen)?;
            for finding in seen {
                let Finding { id, severity, .. } = finding;
                if *severity >= Severity::High {
                    judge_again.execute(params![project, id.0])?;
                }
                see.execute(params![project, finding.id.0, Json(finding), scan.id, place])?;
            }
            let unseen = "SELECT finding FROM findings WHERE project = ? AND last_scan != ? AND fixed_by IS NULL";
            let mut fix = tx.prepare_cached("UPDATE findings SET fixed_by = ?, gone_from = ? WHERE project = ? AND id = ?")?;
            let mut alike = HashMap::<_, Vec<_>>::new();
            seen.iter().for_each(|finding| alike.entry(likeness(finding)).or_default().push(finding));
            let unseen = column::<Json<Finding>>(tx, unseen, params![project, scan.id])?;
            for gone in unseen.iter().map(|gone| &gone.0).filter(|gone| covers(gone)) {
                // The very same code, new in another file, is a file that was renamed.
                let mut twins = alike.get(&likeness(gone)).into_iter().flatten().filter(|twin| twin.path != gone.path);
                let follow = |twin: &&Finding| finding_moves::follow_renamed_file(tx, project, scan.id.0, gone, twin);
                if !twins.try_fold(false, |moved, twin| if moved { Ok(true) } else { follow(twin) })? {
                    fix.execute(params![scan.id, place, project, gone.id.0])?;
                }
            }
            if scan.request.files.is_empty() && scan.request.scan.import.is_none() {
                let sql = "UPDATE findings SET gone_from = gone_from | ? WHERE project = ? AND last_scan != ? AND fixed_by NOT NULL";
                tx.execute(sql, params![place, project, scan.id])?;
            }
            record_open(tx, project)?;
            let fixed = "SELECT id FROM findings WHERE project = ? AND fixed_by = ?";
            Ok(column::<String>(tx, fixed, params![project, scan.id])?.len())
        })
    }

    pub fn record_judgements(&self, scan: &Task, judgements: &[(FindingId, Judgement)]) -> Result<()> {
        self.guarded(scan, |tx| {
            let mut judge = tx.prepare_cached("UPDATE findings SET judgement = ? WHERE project = ? AND id = ?")?;
            let project = scan.project.as_str();
            judgements
                .iter()
                .try_for_each(|(id, judgement)| judge.execute(params![Json(judgement), project, id.0]).map(drop))?;
            record_open(tx, project)
        })
    }

    /// Dismisses a finding for `reason`. With `None` it is open again, whatever a model has said of it.
    pub fn set_dismissal(&self, project: &ProjectId, id: &FindingId, reason: Option<&str>) -> Result<()> {
        let sql = "UPDATE findings
                   SET dismissal = ?1, judgement = iif(?1 IS NULL AND NOT judgement ->> 'real',
                                                       json_set(judgement, '$.overruled', json('true')), judgement)
                   WHERE project = ?2 AND id = ?3";
        let project = project.as_str();
        self.write(|tx| tx.execute(sql, params![reason, project, id.0]).and_then(|_| record_open(tx, project)))
    }

    /// In one project, or in all. Oldest first.
    pub fn open_changes(&self, project: Option<&str>) -> Result<Vec<OpenChange>> {
        let sql = "SELECT at, severity, change FROM finding_changes WHERE ?1 IS NULL OR project = ?1 ORDER BY at";
        let change =
            |row: &Row<'_>| Ok(OpenChange { at: row.get::<_, At>(0)?.0, severity: row.get(1)?, change: row.get(2)? });
        self.read(|connection| rows(connection, sql, [project], change))
    }

    /// Adds each finding's task and links it in one step, so that no finding ever gets two.
    pub fn add_fixes(&self, scan: &Task, fixes: &[(FindingId, NewTask)], now: Timestamp) -> Result<()> {
        let project = scan.project.as_str();
        self.guarded(scan, |tx| {
            for (id, fix) in fixes {
                let unfixed = "SELECT id FROM findings WHERE project = ? AND id = ? AND fix_task IS NULL";
                if !column::<String>(tx, unfixed, params![project, id.0])?.is_empty() {
                    let added = tasks::insert(tx, fix, None, now)?;
                    tx.execute(
                        "UPDATE findings SET fix_task = ? WHERE project = ? AND id = ?",
                        params![added.id, project, id.0],
                    )?;
                }
            }
            Ok(())
        })
    }

    /// The tasks that `scan` has added.
    pub fn fixes_of(&self, scan: TaskId) -> Result<Vec<TaskId>> {
        self.read(|connection| column(connection, "SELECT id FROM tasks WHERE parent_id = ? ORDER BY id", [scan]))
    }
}
