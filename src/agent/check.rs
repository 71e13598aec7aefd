//! From planned changes to a verdict. Every change goes through here, whoever made it.

use super::{Job, remedy};
use crate::edit;
use crate::store::Rejected;
use crate::task::{Cause, Reason, Verdict};
use crate::tools::{Change, Git, ProjectPath};
use crate::verify::{self, Baseline, Evidence, Rejection};
use crate::workspace::Tree;

/// On `Ok` the tree holds the changes. On `Err` it may too, and the caller rolls back.
pub async fn check(
    job: &Job,
    tree: &mut Tree,
    baseline: &mut Baseline,
    planned: Result<Vec<Change>, Reason>,
) -> Result<Verdict, Rejected> {
    let changes = planned.as_deref().unwrap_or_default();
    job.attach("diff", &edit::diff(changes, &job.brief.masks))?;
    let judged = judge(job, tree, baseline, planned).await;
    job.attach("evidence", &judged.as_ref().map_or_else(|rejection| rejection.evidence.as_deref(), Some))?;
    judged.map(|evidence| evidence.verdict).map_err(|rejection| Rejected {
        reason: job.brief.mask_reason(rejection.reason),
        output: job.brief.masks.mask(&rejection.output).into_owned(),
    })
}

async fn judge(
    job: &Job,
    tree: &mut Tree,
    baseline: &mut Baseline,
    planned: Result<Vec<Change>, Reason>,
) -> Result<Evidence, Rejection> {
    let (brief, changes) = (&job.brief, planned?);
    if changes.is_empty() {
        return Err(Reason::new(Cause::NoChange, "the reply changes nothing").into());
    }
    verify::protect(&changes, &brief.settings.test, &brief.request.allow_test_edits)?;
    let proofs = remedy::rescan(job, &changes)?;
    // In a repository of several packages, the edit may reach one whose tests have not run yet.
    let paths: Vec<ProjectPath> = changes.iter().map(|change| change.path.clone()).collect();
    let tester = job.tester(tree);
    tester.baseline(baseline, &brief.suites(tree, &paths)).await?;
    if !baseline.commands().is_empty() {
        job.attach("sandbox", &tester.sandbox.status())?;
    }
    let (project, in_users_tree) = (tree.project.clone(), tree.base.is_none());
    let head = || (in_users_tree && project.in_git()).then(|| Git::at(project.root()).commit_of("HEAD").ok());
    let head_before = head();
    let judged = tester
        .judge(baseline, &changes, proofs, &brief.request.allow_test_edits, &mut |changes| tree.put(&job.task, changes))
        .await;
    if head() != head_before {
        job.note("HEAD moved while the edit was in your tree to be tested: a commit made then may hold the edit")?;
    }
    let mut evidence = judged?;
    if !brief.request.files.is_empty() {
        let others = brief.suites(tree, &[]).into_iter().map(|suite| suite.to_string());
        let left_out = others.filter(|suite| !evidence.commands.contains(suite));
        let notes = left_out.map(|suite| format!("`{suite}` was not run: --file chose the nearest tests"));
        evidence.notes.extend(notes.collect::<Vec<_>>());
    }
    match tree.journal.disturbed().first() {
        None => Ok(evidence),
        Some(path) => Err(Reason::new(
            Cause::Conflict,
            format!("{path} was changed by someone else while the tests ran, so they prove nothing"),
        )
        .hint(format!("`runner retry {} --same-reply` checks the same edit again, for free", job.task.id))
        .into()),
    }
}
