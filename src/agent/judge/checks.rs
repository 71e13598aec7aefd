//! Every check of a change, the quickest first.

use super::{names, packages, rescan, syntax};
use crate::agent::candidate::Candidate;
use crate::agent::job::Job;
use crate::agent::plan::refuse_ci_edits;
use crate::context;
use crate::task::{Cause, Reason, State, TestEdit, Verdict};
use crate::tools::Change;
use crate::verify::{self, Allowed, Baseline, Evidence, Rejection, Tester};
use crate::workspace::Tree;
use crate::workspace::obstacles::LeftOut;

/// Returns the evidence, and the changes with what the `fix` commands and the package manager added.
pub async fn all(
    job: &Job,
    tree: &Tree,
    baseline: &mut Baseline,
    Candidate { changes, revisions, left, .. }: &Candidate,
    starts_with_flaw: bool,
    notes: &mut Vec<String>,
) -> Result<(Evidence, Vec<Change>), Rejection> {
    let (plan, site) = (&job.plan, job.site());
    if changes.is_empty() {
        return Err(Reason::new(Cause::NoChange, "the code is like this already, so the reply changes nothing").into());
    }
    tree.put(&[])?;
    LeftOut::refuse_created(&plan.project, if tree.base.is_none() { changes } else { &[] })?;
    let limit_strangers =
        |changes: &[Change]| if plan.request.is_from_issue() { refuse_ci_edits(changes) } else { Ok(()) };
    limit_strangers(changes)?;
    let mut remarks = syntax::check(&site.confinement(tree), changes).await?;
    // An amendment may go on with a test that an earlier revision changed.
    let earlier =
        plan.course.earlier.iter().filter(|_| plan.request.amends.is_some()).flat_map(|earlier| &earlier.files);
    let is_protected = |change: &&Change| {
        verify::protect(
            &tree.project,
            std::slice::from_ref(change),
            &plan.settings.test,
            Allowed { globs: &plan.request.allow_test_edits, revisions },
        )
        .is_err()
    };
    let continued =
        changes.iter().filter(|change| earlier.clone().any(|path| *path == change.path)).filter(is_protected);
    let continued = continued
        .map(|change| TestEdit { path: change.path.to_string(), reason: "it amends the earlier change".into() });
    let mut revisions = Vec::from_iter(revisions.iter().cloned().chain(continued));
    revisions.sort_by(|a, b| (&a.path, &a.reason).cmp(&(&b.path, &b.reason)));
    revisions.dedup();
    let allowed = Allowed { globs: &plan.request.allow_test_edits, revisions: &revisions };
    verify::protect(&tree.project, changes, &plan.settings.test, allowed)?;
    if plan.settings.checks.gates.is_empty() && !plan.request.no_test {
        remarks.doubts.extend(names::check(&site.confinement(tree), tree, changes).await?);
    }

    // A change that is approved or merged has been reviewed as it is.
    let may_grow = job.task.state == State::Running;
    let packages = packages::install(job, tree, changes, may_grow).await?;
    let changes = &packages.changes;
    let mut proofs = rescan::rescan(job, tree, changes, notes).await?;
    proofs.retain(|_| starts_with_flaw);

    // In a repository of several packages, the edit may reach one whose tests have not run yet.
    let paths = Vec::from_iter(changes.iter().map(|change| change.path.clone()));
    let tester = Tester { installed: packages.installed, ..job.tester(tree) };
    tree.put(&[])?;
    let suites = [site.suites(tree, &plan.files()), site.suites(tree, &paths)];
    let (for_task, for_edit) = (&suites[0][..], &suites[1][..]);
    let wants_both = baseline.commands().is_empty() && (plan.request.amends.is_some() || !may_grow);
    tester.baseline(baseline, &[if wants_both { for_task } else { &[] }, for_edit].concat()).await?;

    let asks_for_green = context::asks_only_for_green(&plan.request.description);
    let accepts_red = plan.request.accept_red || left.is_some();
    let candidate =
        verify::EditToJudge { changes, proofs, allowed, asks_for_green, may_grow, task_id: job.task.id, accepts_red };
    let (mut evidence, changes) = tester.judge(baseline, candidate).await?;
    // The `fix` commands may have added to them.
    limit_strangers(&changes)?;
    evidence.notes.extend(remarks.notes);
    notes.extend(packages.notes);
    if !packages.doubts.is_empty() {
        evidence.verdict = Verdict::Unverified;
        evidence.proofs.clear();
    }
    evidence.doubts.extend(remarks.doubts.into_iter().chain(packages.doubts));
    evidence.dependencies = packages.dependencies;
    if !plan.request.files.is_empty() {
        let others = site.suites(tree, &[]).into_iter().map(|suite| suite.to_string());
        let left_out = Vec::from_iter(others.filter(|suite| !evidence.commands.contains(suite)));
        evidence
            .notes
            .extend(left_out.iter().map(|suite| format!("`{suite}` was not run: --file chose the nearest tests")));
    }
    Ok((evidence, changes))
}
