//! Confirmed findings become developer tasks. `rescan` checks their fixes.

use std::collections::HashSet;

use serde_json::json;

use super::triage;
use crate::agent::job::Job;
use crate::agent::judge::finding_to_fix;
use crate::agent::plan::Plan;
use crate::scan::{self, Finding, Tracked};
use crate::store::{Ending, NewTask, Task};
use crate::task::{Cause, Delivery, Reason, Request, State};
use crate::tools::ProjectPath;
use crate::workspace::Tree;
use crate::{secrets, text};

/// Behind whatever a person has queued.
const PRIORITY: i32 = -1000;

/// Adds a task for the worst of `findings` that are confirmed and have had none.
pub fn queue(job: &Job, findings: &[Tracked]) -> Result<(), Reason> {
    let (settings, withheld) = (&job.plan.settings.scan, triage::withheld(&job.plan, &job.store)?);
    let wanted = findings.iter().filter(|tracked| {
        let finding = &tracked.finding;
        // No model may read a file of secrets, or a value that another scanner alone knows to be one.
        let is_withheld = secrets::is_secret_file(&finding.path) || withheld.contains(&finding.path);
        tracked.is_confirmed() && tracked.fix_task.is_none() && finding.severity >= settings.fix_from && !is_withheld
    });
    let room = settings.max_fixes.saturating_sub(job.store.findings().fixes_of(job.task.id)?.len());
    let fixes =
        wanted.clone().take(room).map(|tracked| Ok((tracked.finding.id.clone(), task_for(job, tracked, &withheld)?)));
    job.store.findings().add_fixes(&job.task, &fixes.collect::<Result<Vec<_>, Reason>>()?, job.store.now())?;
    for (finding, fix) in findings
        .iter()
        .filter(|tracked| tracked.is_confirmed())
        .filter_map(|tracked| Some((&tracked.finding.id, tracked.fix_task?)))
    {
        if let Some(Task { state: state @ (State::Failed | State::Undone), .. }) = job.store.tasks().get(fix)? {
            job.note(&format!("{finding} has had its task, which is {state}: `runner retry {fix}` tries again"))?;
        }
    }
    match wanted.count().saturating_sub(room) {
        0 => Ok(()),
        left => job.note(&format!(
            "{} will get a task from a later scan: max_fixes is {}",
            text::count(left, "more finding"),
            settings.max_fixes
        )),
    }
}

fn task_for(
    job: &Job,
    Tracked { finding, judgement, .. }: &Tracked,
    withheld: &HashSet<String>,
) -> Result<NewTask, Reason> {
    let (plan, scan) = (&job.plan, &job.plan.request);
    let manifest = finding.manifest();
    let fields =
        json!({ "finding": finding, "judgement": judgement, "is_secret": finding.is_secret(), "manifest": manifest });
    let files = manifest.as_deref().map_or_else(|| finding.paths(), |manifest| vec![manifest]);
    // What was found in a commit is fixed on top of that commit.
    let chosen = scan.deliver.unwrap_or(plan.settings.scan.deliver);
    let is_of_a_commit = scan.base.is_some() || plan.project.shared().is_some();
    let deliver = if is_of_a_commit && !chosen.makes_branch() { Delivery::Branch } else { chosen };
    let request = Request {
        agent: "developer".into(),
        description: plan.masks.mask(plan.templates().render("remedy.md", &fields)?.trim()).into_owned(),
        files: files.into_iter().filter(|path| !withheld.contains(*path)).map(str::to_owned).collect(),
        fixes: Some(finding.id.0.clone()),
        deliver: Some(deliver),
        base: scan.base.clone(),
        into: scan.into.clone(),
        model: scan.model.clone(),
        batch: scan.batch,
        test: scan.test.clone(),
        no_test: scan.no_test,
        test_timeout_seconds: scan.test_timeout_seconds,
        environment: scan.environment.clone(),
        ..Request::default()
    };
    let task = Plan::new(&plan.places, &plan.project, request)?.new_task();
    Ok(NewTask { parent: Some(job.task.id), priority: PRIORITY, added_by: job.task.added_by.clone(), ..task })
}

/// Ends a fix for free if its finding has gone, or has been dismissed, since it was queued.
pub fn obsolete(job: &Job, tree: &Tree) -> Result<Option<Ending>, Reason> {
    let Some((tracked, rules)) = finding_to_fix(job)?.filter(|_| job.plan.request.amends.is_none()) else {
        return Ok(None);
    };
    let Finding { id, path, tool, reviewed, .. } = &tracked.finding;
    let text = text::decode(&tree.project.bytes(&ProjectPath::trusted(path))?.unwrap_or_default()).into_owned();
    let now = scan::scan_texts(Some(&tree.project), &[(path.clone(), text)], &rules)?.findings;
    let is_there = tool.is_some()
        || reviewed.is_some() && tracked.state != scan::FindingState::Fixed
        || now.iter().any(|found| found.id.content() == id.content() && found.suppression.is_none());
    let reason =
        Reason::new(Cause::NoChange, format!("the finding {id} has been changed or dismissed since this was queued"));
    Ok((!is_there || tracked.dismissal.is_some())
        .then(|| Ending { reason: Some(reason), ..Ending::new(State::Cancelled) }))
}
