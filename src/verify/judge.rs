//! The verdict on an edit, from as few runs as it needs.
//!
//! Each suite runs on the whole edit. Then, only where the answer depends on it: on the old code again, to tell a
//! regression from a flaky test; on the new code with the old tests, so that the edit's own tests cannot help the
//! project's to pass; and on the old code with the new tests, to see that they show the bug.

#[cfg(test)]
mod garbled;
mod gates;
mod own_tests;
mod proofs;
mod regressions;
mod shortcuts;
mod still_red;
mod tidy;

use std::collections::BTreeSet;
use std::sync::Arc;

use super::checks::join::is_layout;
use super::compare::Comparison;
use super::evidence::{Evidence, Proof, Rejection, TestChange, listed};
use super::protect::{self, Allowed, Edit, Written};
use super::run::{Run, Stage};
use super::{Baseline, Suite, Tester, pattern};
use crate::task::{Cause, Reason, TaskId, Verdict};
use crate::tools::{Change, ProjectPath};
pub use gates::finding;
use proofs::project_proofs;

/// Makes the tree the old code plus exactly these changes.
pub type Put<'a> = dyn FnMut(&[Change]) -> Result<(), Reason> + Send + 'a;

/// The room for failures in a rejection.
const FAILURE_BYTES: usize = 12_000;

/// An edit to judge, and the terms of its task.
pub struct Candidate<'a> {
    pub changes: &'a [Change],
    /// Proofs that the caller has already, such as a rescan.
    pub proofs: Vec<Proof>,
    pub allowed: Allowed<'a>,
    /// The task is to make the tests pass, so every failing test is part of it.
    pub asks_for_green: bool,
    /// Whether the commands may add to the changes. They may not once a person has reviewed those.
    pub may_grow: bool,
    pub task_id: TaskId,
    /// From `--accept-red`: tests that failed before the edit may go on failing.
    pub accepts_red: bool,
}

impl Tester {
    /// The tree starts as the old code. On `Ok` it holds the changes that are returned, which include what the `fix`
    /// commands added. On `Err` it has to be rolled back.
    pub async fn judge(
        &self,
        baseline: &Baseline,
        candidate: Candidate<'_>,
        put: &mut Put<'_>,
    ) -> Result<(Evidence, Vec<Change>), Rejection> {
        let Candidate { changes, proofs, allowed, asks_for_green, may_grow, task_id, accepts_red } = candidate;
        protect::scripts(&self.project, baseline, changes, allowed)?;
        let mut revisions = allowed.revisions.to_vec();
        revisions.retain(|revision| {
            changes.iter().any(|change| change.path.as_str() == revision.path && change.before.is_some())
        });
        let commands = baseline.runs.iter().map(|(suite, _)| suite.to_string()).collect();
        let mut evidence = Evidence { proofs, revisions, commands, ..Evidence::default() };
        let mut changes = changes.to_vec();
        if may_grow {
            changes = self.tidy(changes, baseline, allowed, &mut evidence, put).await?;
        }
        if changes.is_empty() {
            return Err(Reason::new(Cause::NoChange, "the `fix` commands undo all that the reply changes").into());
        }
        let edit = Edit::new(&changes, Allowed { revisions: &evidence.revisions, ..allowed });
        let mut trial = Trial {
            tester: self,
            baseline,
            written: edit.written_tests(),
            unrun: edit.written_tests(),
            edit,
            task: (!asks_for_green).then_some(&self.task),
            has_recorded_tests: evidence.revisions.iter().any(|revision| revision.reason.ends_with(tidy::UPDATED)),
            runs: Vec::new(),
            task_id,
            accepts_red,
            put,
            placed: Vec::new(),
            evidence,
            output: String::new(),
        };
        let verdict = trial.verdict().await;
        let Trial { mut evidence, output, runs, .. } = trial;
        let verdict = verdict.map_err(|reason| {
            let evidence = Evidence { proofs: Vec::new(), ..evidence.clone() };
            Rejection { reason, evidence: Some(Box::new(evidence.bounded())), output }
        })?;
        for (suite, before, after) in runs.iter().filter(|_| may_grow) {
            changes = self.with_test_writes(&changes, (suite, before, after), allowed, &mut evidence)?;
        }
        put(&changes)?;
        Ok((Evidence { verdict, ..evidence.bounded() }, changes))
    }
}

struct Trial<'a, 'p> {
    tester: &'a Tester,
    baseline: &'a Baseline,
    edit: Edit<'a>,
    task: Option<&'a str>,
    /// Whether tests were revised by a command alone. Such a test records whatever the new code does.
    has_recorded_tests: bool,
    /// Each suite's runs before and after the edit.
    runs: Vec<(Suite, Arc<Run>, Arc<Run>)>,
    task_id: TaskId,
    accepts_red: bool,
    /// The tests that the edit adds or revises, and those of them that no run has run yet.
    written: Vec<Written>,
    unrun: Vec<Written>,
    put: &'a mut Put<'p>,
    /// The changes that the tree holds now.
    placed: Vec<Change>,
    evidence: Evidence,
    output: String,
}

/// What one suite came to, short of a rejection.
#[derive(Default)]
struct Outcome {
    ran_tests: bool,
    was_red: bool,
    /// Something turned green, though perhaps only because its test was edited.
    improved: bool,
    trusts_status: bool,
    /// One of its runs does not count.
    is_in_doubt: bool,
    /// The task's command has to pass, and fails only in tests that the task is not about.
    unrelated_failure: Option<Reason>,
}

impl Trial<'_, '_> {
    async fn verdict(&mut self) -> Result<Verdict, Reason> {
        // The quickest ways to refuse an edit come first.
        let (mut likeliest, mut outcomes) = (Vec::new(), Vec::new());
        for (suite, before) in &self.baseline.runs {
            likeliest.push(self.likeliest_first(suite, before).await?);
        }
        let unmended_gate = self.gates().await?;
        for ((suite, before), likeliest) in self.baseline.runs.iter().zip(likeliest) {
            outcomes.push(self.suite(suite, before, likeliest).await?);
        }
        let ran_own_tests = self.run_left_out_tests().await?;
        let any = |fact: fn(&Outcome) -> bool| outcomes.iter().any(fact);
        let proven = !self.evidence.proofs.is_empty();
        if let Some(reason) = outcomes.iter().find_map(|outcome| outcome.unrelated_failure.clone()) {
            return Err(still_red::unrelated(reason, proven, self.task_id));
        }
        if let Some(reason) = unmended_gate.filter(|_| !proven) {
            return Err(reason);
        }
        if !proven && !self.accepts_red && any(|outcome| outcome.was_red) && !any(|outcome| outcome.improved) {
            return Err(still_red::nothing_fixed(&self.evidence.still_red));
        }
        if let Some(path) = self.edit.exits_early(any(|outcome| outcome.trusts_status)) {
            let doubt = format!("the edit adds an exit with status 0 to {path}, so a green run shows nothing");
            // Allow exit(0) in entry points. In library code it could fake a passing test run.
            if proven && !pattern!(r"main|cli|(^|/)(bin|cmd)/").is_match(path.as_str()) && !self.edit.is_lifted() {
                return Err(Reason::new(Cause::TestsProtected, doubt).hint(protect::HINT));
            }
            self.evidence.proofs.clear();
            self.note(doubt);
            return Ok(Verdict::Unverified);
        }
        if any(|outcome| outcome.is_in_doubt) {
            self.evidence.proofs.clear();
            return Ok(Verdict::Unverified);
        }
        if !ran_own_tests && !any(|outcome| outcome.ran_tests) {
            self.note(if outcomes.is_empty() {
                "there is no test command"
            } else {
                "no test ran, before the edit or after"
            });
            return Ok(Verdict::Unverified);
        }
        Ok(if proven { Verdict::Proven } else { Verdict::NoRegressions })
    }

    async fn suite(
        &mut self,
        suite: &Suite,
        before: &Arc<Run>,
        likeliest: Option<Arc<Run>>,
    ) -> Result<Outcome, Reason> {
        let after = self.run(suite, Stage::After, self.edit.all.to_vec()).await?;
        self.runs.push((suite.clone(), before.clone(), after.clone()));
        let whole = Comparison::new(before, &after);
        let changed: Vec<_> =
            whole.changes().into_iter().map(|change| self.with_unnamed_pass(before, change)).collect();
        self.evidence.changed.extend(changed);
        self.evidence.passed += after.report.passed();
        self.evidence.by_exit_status |= !before.report.recognised && !after.report.recognised;
        // A formatter in the test command may tidy the edit's own tests.
        let is_edited = |path: &ProjectPath| self.edit.all.iter().any(|change| change.path == *path);
        let tidied = after
            .written
            .iter()
            .filter(|change| is_edited(&change.path) && is_layout(change))
            .map(|change| change.path.clone());
        protect::during_run(&after.altered, &tidied.chain(before.altered.clone()).collect::<Vec<_>>())?;
        if let Some(path) = after.altered_code().find(|path| !before.altered.contains(path)) {
            self.note(format!("{path} changed while the tests ran, so they may not have seen it as it is now"));
        }
        let flaky = self.check(suite, &whole).await?;

        let counts = |name: &&String| !flaky.contains(*name);
        let still_red: Vec<String> = after.report.red().map(|(name, _)| name).filter(counts).cloned().collect();
        let failing = !still_red.is_empty() || after.failed_unexplained();
        self.evidence.still_red.extend(still_red.iter().cloned());
        self.output +=
            &if failing { after.failures(FAILURE_BYTES, |name| !flaky.contains(name)) } else { String::new() };
        self.tick_off(&before.report, &after.report);
        let mut unrelated_failure = None;
        if suite.required && failing && !self.accepts_red {
            let what = if still_red.is_empty() { after.exit.to_string() } else { listed(&still_red) };
            let reason = Reason::new(Cause::TestsFailed, format!("`{suite}` does not pass after the edit: {what}"));
            if !still_red::are_unrelated(&still_red, &whole, self.task) {
                return Err(reason);
            }
            unrelated_failure = Some(reason);
        }
        let doubt = whole.doubt(suite);
        self.evidence.doubts.extend(doubt.clone());

        let claimed = project_proofs(suite, &whole, &flaky);
        let improved = !claimed.is_empty();
        let proofs = self.proofs(suite, &whole, likeliest, &flaky, claimed).await?;
        self.evidence.proofs.extend(proofs);
        Ok(Outcome {
            ran_tests: !after.is_empty(),
            was_red: before.is_red()
                && (failing || after.report.skipped() > before.report.skipped() && !self.edit.is_lifted()),
            improved: improved && (self.edit.is_lifted() || self.edit.is_revised()),
            unrelated_failure,
            is_in_doubt: doubt.is_some(),
            trusts_status: !after.is_read() || after.report.trusts_status,
        })
    }

    async fn run(&mut self, suite: &Suite, stage: Stage, changes: Vec<Change>) -> Result<Arc<Run>, Reason> {
        self.place(changes)?;
        self.tester.run(suite, stage, &self.placed).await.inspect(|run| self.baseline.note_litter(run))
    }

    fn place(&mut self, changes: Vec<Change>) -> Result<(), Reason> {
        if changes != self.placed {
            (self.put)(&changes)?;
            self.placed = changes;
        }
        Ok(())
    }

    fn regression(&mut self, run: &Run, message: String, tests: &[TestChange]) -> Reason {
        let named: BTreeSet<&str> = tests.iter().map(|change| change.test.as_str()).collect();
        self.output = run.failures(FAILURE_BYTES, |test| named.is_empty() || named.contains(test));
        Reason::new(Cause::Regression, message)
    }

    fn note(&mut self, note: impl ToString) {
        self.evidence.notes.push(note.to_string());
    }
}
