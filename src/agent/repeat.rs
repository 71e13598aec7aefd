//! A schedule never pays for the same question twice.

use super::Job;
use super::extras::Extras;
use crate::task::{Cause, Reason};
use crate::text;
use crate::verify::Baseline;
use crate::workspace::{Snapshot, Tree};

const DETAIL: &str = "asked_about";

/// Stops a scheduled task if the files, the failing tests and all else that it gathers are as they were when its
/// schedule last had a reply. A person's `retry` is a later attempt, and goes ahead.
pub fn refuse_repeat(job: &Job, tree: &Tree, baseline: &Baseline, extras: &Extras) -> Result<(), Reason> {
    let Some(schedule) = job.task.schedule else { return Ok(()) };
    let facts = serde_json::json!([Snapshot::digest_of(&tree.project), baseline.failing(), extras.sections]);
    let question = text::digest(facts.to_string());
    job.attach(DETAIL, &question)?;
    match job.store.last_answered(schedule)?.filter(|_| job.task.attempt == 1) {
        Some(last) if job.store.detail(last, DETAIL)? == Some(question) => {
            Err(Reason::new(Cause::NothingNew, format!("nothing has changed since task {last}, so no call was made"))
                .hint(format!("`runner retry {}` asks all the same", job.task.id)))
        }
        _ => Ok(()),
    }
}
