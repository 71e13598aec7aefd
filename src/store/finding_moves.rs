//! A finding's id changes when its code moves. These keep its stored row, and so what was decided about it, with the code.

use std::collections::{HashMap, HashSet};

use serde_json::json;

use super::columns::{Json, List};
use super::sql::{self, Db, params};
use crate::scan::Finding;
use crate::task::ProjectId;

/// Gives a row a new id, and tells its fix task.
fn rename(db: Db, project: &str, from: &str, to: &str) -> sql::Result<()> {
    let sql = "UPDATE findings SET id = ?, finding = json_patch(finding, ?) WHERE project = ? AND id = ?";
    db.run(sql, params![to, Json(json!({ "id": to })), project, from])?;
    tell_fix_task(db, project, to, json!({ "fixes": to }))
}

fn tell_fix_task(db: Db, project: &str, id: &str, news: serde_json::Value) -> sql::Result<()> {
    let sql = "UPDATE tasks SET request = json_patch(request, ?)
               WHERE id = (SELECT fix_task FROM findings WHERE project = ? AND id = ?)";
    db.run(sql, params![Json(news), project, id])
}

/// A project with no findings yet takes over those of a folder that is gone, if most of them are seen here.
pub(super) fn follow_renamed_project(db: Db, project: &str, seen: &[Finding]) -> sql::Result<()> {
    let sql =
        "SELECT project FROM findings WHERE fixed_by IS NULL AND NOT EXISTS (SELECT 1 FROM findings WHERE project = ?1)
               GROUP BY project HAVING 2 * count(*) FILTER (WHERE id IN (?2)) >= count(*) ORDER BY max(last_scan) DESC";
    let ids = Vec::from_iter(seen.iter().map(|found| found.id.0.as_str()));
    let alike: Vec<ProjectId> = db.column(sql, params![project, List(&ids)])?;
    let Some(old) = alike.iter().find(|old| old.is_gone()) else { return Ok(()) };
    // A fix that was not delivered cannot go on in the old folder.
    let sql =
        "UPDATE findings SET project = ?, fix_task = (SELECT id FROM tasks WHERE id = fix_task AND state = 'succeeded')
               WHERE project = ?";
    db.run(sql, params![project, old])?;
    db.run("UPDATE finding_changes SET project = ? WHERE project = ?", params![project, old])
}

/// The row of `gone` replaces that of `twin`, the very same code that `scan` has newly found in another file.
/// False if `twin` is not new.
pub(super) fn follow_renamed_file(
    db: Db,
    project: &str,
    scan: i64,
    gone: &Finding,
    twin: &Finding,
) -> sql::Result<bool> {
    let sql = "DELETE FROM findings WHERE project = ? AND id = ? AND first_scan = ? AND judgement IS NULL AND dismissal IS NULL";
    if db.execute(sql, params![project, twin.id.0, scan])? == 0 {
        return Ok(false);
    }
    rename(db, project, &gone.id.0, &twin.id.0)?;
    let sql = "UPDATE findings SET finding = ?, last_scan = ? WHERE project = ? AND id = ?";
    db.execute(sql, params![Json(twin), scan, project, twin.id.0])?;
    tell_fix_task(db, project, &twin.id.0, json!({ "files": twin.paths() })).map(|()| true)
}

struct Row {
    finding: Finding,
    is_dismissed: bool,
    is_fixed: bool,
}

/// Identical lines are numbered in order, so their ids shift when one is added or deleted.
pub(super) fn follow_identical_lines(db: Db, project: &str, seen: &[Finding]) -> sql::Result<()> {
    let mut groups = HashMap::<&str, (Vec<&Finding>, Vec<Row>)>::new();
    seen.iter().for_each(|found| groups.entry(found.id.content()).or_default().0.push(found));
    let sql = "SELECT finding, dismissal IS NOT NULL, fixed_by IS NOT NULL FROM findings WHERE project = ?";
    db.each(sql, params![project], |row| {
        let finding: Finding = row.json("finding")?;
        if let Some((_, stored)) = groups.get_mut(finding.id.content()) {
            stored.push(Row { finding, is_dismissed: row.get(1)?, is_fixed: row.get(2)? });
        }
        Ok(())
    })?;
    for (content, (now, stored)) in groups {
        let open = stored.iter().filter(|row| !row.is_fixed).count();
        if open == 0 || open == now.len() {
            continue;
        }
        let in_use: HashSet<&String> = now.iter().map(|found| &found.id.0).collect();
        let mut spare = (2..).map(|number| format!("{content}-{number}")).filter(|id| !in_use.contains(id));
        let moves =
            Vec::from_iter(paired(&now, stored).into_iter().map(|(from, to)| (from, to.or_else(|| spare.next()))));
        // By way of ids that no finding has, since two may swap.
        moves.iter().try_for_each(|(from, _)| rename(db, project, from, &format!("moving {from}")))?;
        for (from, to) in moves.iter().filter_map(|(from, to)| Some((from, to.as_ref()?))) {
            rename(db, project, &format!("moving {from}"), to)?;
        }
    }
    Ok(())
}

/// Each stored id, with the id of the line that it is now. In doubt, a dismissal is what gets left over.
fn paired(now: &[&Finding], mut stored: Vec<Row>) -> Vec<(String, Option<String>)> {
    // A line's hash covers the text after it too, and ends in a count that shifts.
    let keys: [fn(&Finding) -> String; 3] = [
        |found| found.line_hash.split(':').next().unwrap_or_default().to_owned(),
        |found| found.line.to_string(),
        |_| String::new(),
    ];
    stored.sort_by_key(|row| (row.is_dismissed, row.finding.line));
    let (mut pairs, mut taken) = (HashMap::new(), HashSet::new());
    // Deleting either of two adjacent lines gives the same file, so nothing shows that the dismissed one is what stays.
    let undismissed = stored.iter().filter(|row| !row.is_dismissed && !row.is_fixed);
    let beside_open: HashSet<_> =
        undismissed.flat_map(|row| [row.finding.line.saturating_sub(1), row.finding.end_line + 1]).collect();
    let is_doubtful = |row: &Row| {
        row.is_dismissed && [row.finding.line, row.finding.end_line].iter().any(|line| beside_open.contains(line))
    };
    for (key, is_last) in keys.into_iter().zip([false, false, true]) {
        let mut free = HashMap::<_, Vec<_>>::new();
        for found in now.iter().rev().filter(|found| !taken.contains(&found.id)) {
            free.entry(key(found)).or_default().push(&found.id);
        }
        for old in stored.iter().filter(|row| !row.is_fixed && (is_last || !is_doubtful(row))).map(|row| &row.finding) {
            if !pairs.contains_key(&old.id)
                && let Some(id) = free.get_mut(&key(old)).and_then(Vec::pop)
            {
                pairs.insert(old.id.clone(), id.0.clone());
                taken.insert(id.clone());
            }
        }
    }
    stored.into_iter().map(|row| (row.finding.id.0.clone(), pairs.remove(&row.finding.id))).collect()
}
