//! The verdict on an edit, from as few runs as it needs.
//!
//! Each suite runs on the whole edit. Then, only where the answer depends on it: on the old code again, to tell a
//! regression from a flaky test; on the new code with the old tests, so that the edit's own tests cannot help the
//! project's to pass; and on the old code with the new tests, to see that they show the bug.

#[cfg(test)]
mod garbled;
mod own_tests;
mod proofs;
mod still_red;

use std::collections::BTreeSet;
use std::sync::Arc;

use super::compare::{Comparison, describe};
use super::evidence::{Evidence, Proof, Rejection, TestChange, gist, listed};
use super::protect::{self, Allowed, Edit, Written};
use super::report::Status;
use super::run::{Run, Stage};
use super::{Baseline, Suite, Tester, pattern};
use crate::task::{Cause, Reason, TaskId, Verdict};
use crate::tools::Change;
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
    /// The task's text, which tells whether a failing test is part of the task. `None` means that all are.
    pub task: Option<&'a str>,
    pub task_id: TaskId,
    /// From `--accept-red`: tests that failed before the edit may go on failing.
    pub accepts_red: bool,
}

impl Tester {
    /// The tree starts as the old code. On `Ok` it holds all of the changes; on `Err` it has to be rolled back.
    pub async fn judge(
        &self,
        baseline: &Baseline,
        candidate: Candidate<'_>,
        put: &mut Put<'_>,
    ) -> Result<Evidence, Rejection> {
        let Candidate { changes, proofs, allowed, task, task_id, accepts_red } = candidate;
        protect::scripts(&self.project, baseline, changes, allowed)?;
        let edit = Edit::new(changes, allowed);
        let mut revisions = allowed.revisions.to_vec();
        revisions.retain(|revision| {
            changes.iter().any(|change| change.path.as_str() == revision.path && change.before.is_some())
        });
        let mut trial = Trial {
            tester: self,
            baseline,
            written: edit.written_tests(),
            unrun: edit.written_tests(),
            edit,
            task,
            task_id,
            accepts_red,
            put,
            placed: Vec::new(),
            evidence: Evidence { proofs, revisions, commands: baseline.commands(), ..Evidence::default() },
            output: String::new(),
        };
        match trial.verdict().await {
            Ok(verdict) => Ok(Evidence { verdict, ..trial.evidence.bounded() }),
            Err(reason) => {
                let Trial { mut evidence, output, .. } = trial;
                evidence.proofs.clear();
                Err(Rejection { reason, evidence: Some(Box::new(evidence.bounded())), output })
            }
        }
    }
}

struct Trial<'a, 'p> {
    tester: &'a Tester,
    baseline: &'a Baseline,
    edit: Edit<'a>,
    task: Option<&'a str>,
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
    /// The task's command has to pass, and fails only in tests that the task is not about.
    unrelated_failure: Option<Reason>,
}

impl Trial<'_, '_> {
    async fn verdict(&mut self) -> Result<Verdict, Reason> {
        let mut outcomes = Vec::new();
        for (suite, before) in &self.baseline.runs {
            outcomes.push(self.suite(suite, before).await?);
        }
        let ran_own_tests = self.run_left_out_tests().await?;
        let any = |fact: fn(&Outcome) -> bool| outcomes.iter().any(fact);
        let proven = !self.evidence.proofs.is_empty();
        if let Some(reason) = outcomes.iter().find_map(|outcome| outcome.unrelated_failure.clone()) {
            return Err(still_red::unrelated(reason, proven, self.task_id));
        }
        if !proven && !self.accepts_red && any(|outcome| outcome.was_red) && !any(|outcome| outcome.improved) {
            return Err(still_red::nothing_fixed(&self.evidence.still_red));
        }
        self.place(self.edit.all.to_vec())?;
        if let Some(path) = self.edit.exits_early(any(|outcome| outcome.trusts_status)) {
            let doubt = format!("the edit adds an exit with status 0 to {path}, so a green run shows nothing");
            // Exiting is a program's business, and a library has no such excuse.
            if proven && !pattern!(r"main|cli|(^|/)(bin|cmd)/").is_match(path.as_str()) && !self.edit.is_lifted() {
                return Err(Reason::new(Cause::TestsProtected, doubt).hint(protect::HINT));
            }
            self.evidence.proofs.clear();
            self.note(doubt);
            return Ok(Verdict::Unverified);
        }
        if !self.evidence.doubts.is_empty() {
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

    async fn suite(&mut self, suite: &Suite, before: &Arc<Run>) -> Result<Outcome, Reason> {
        let after = self.run(suite, Stage::After, self.edit.all.to_vec()).await?;
        let whole = Comparison::new(before, &after);
        let changed: Vec<_> =
            whole.changes().into_iter().map(|change| self.with_unnamed_pass(before, change)).collect();
        self.evidence.changed.extend(changed);
        self.evidence.passed += after.report.passed();
        self.evidence.by_exit_status |= !before.report.recognised && !after.report.recognised;
        protect::during_run(&after.altered, &before.altered)?;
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
        self.evidence.doubts.extend(whole.doubt(suite));

        let mut proofs = project_proofs(suite, &whole, &flaky);
        let improved = !proofs.is_empty();
        let unattributed = whole.old_was_partial() && !still_red.is_empty();
        if self.edit.without_added_tests() != self.edit.all
            && (improved || unattributed || self.edit.tests_may_meddle())
        {
            proofs = self.without_new_tests(suite, &whole, &flaky, proofs).await?;
        }
        // A revision may be all that turned a test green, so each proof has to fail on the old code as it now stands.
        let written = self.written.len();
        let runs_none = written > 0 && self.unrun.len() == written && after.is_read() && !self.edit.is_revised();
        if self.edit.has_tests() && !runs_none && (proofs.is_empty() || self.edit.is_revised()) {
            proofs = self.model_proofs(suite, &before.report, &after, &flaky).await?;
        }
        self.evidence.proofs.extend(proofs);
        Ok(Outcome {
            ran_tests: !after.is_empty(),
            was_red: before.is_red()
                && (failing || after.report.skipped() > before.report.skipped() && !self.edit.is_lifted()),
            improved: improved && (self.edit.is_lifted() || self.edit.is_revised()),
            unrelated_failure,
            trusts_status: !after.is_read() || after.report.trusts_status,
        })
    }

    /// Refuses whatever got worse, and returns the tests that turned out to be flaky.
    async fn check(&mut self, suite: &Suite, runs: &Comparison<'_>) -> Result<BTreeSet<String>, Reason> {
        let (before, after) = (runs.old, runs.new);
        let broken = runs.newly_broken();
        let mute = before.is_read() && !after.is_read() && (before.report.recognised || !after.exit.success());
        if let Some(first) = broken.first() {
            let error = gist(&after.report.broken[*first].output);
            return Err(self.regression(after, format!("after the edit, {} failed: {error}", listed(broken)), &[]));
        } else if mute {
            return Err(self.regression(after, format!("after the edit, `{suite}` ran no test ({})", after.exit), &[]));
        }

        let mut worse: Vec<_> =
            self.worse(runs).into_iter().map(|change| self.with_unnamed_pass(before, change)).collect();
        let mut flaky = BTreeSet::new();
        // A test that the edit added cannot be run on the old code, so a rerun has nothing to say about it.
        let existed = |change: &TestChange| change.before == Some(Status::Passed);
        if !worse.is_empty() && worse.iter().all(existed) {
            let again = self.run(suite, Stage::BeforeAgain, Vec::new()).await?;
            let repeat = Comparison::new(before, &again);
            if again.is_read() && again.obstacle().is_none() && repeat.newly_broken().is_empty() {
                let is_whole =
                    |run: &Run| run.gap().is_none() && run.report.unnamed_failures() == 0 && run.report.has_totals;
                // A line that was lost must not excuse a failure. A test may be missing twice because its name varies.
                let is_seen =
                    |test: &str| again.report.status(test).is_some() || runs.after(test).is_none() && is_whole(after);
                let differs = |change: &TestChange| {
                    is_seen(&change.test) && (change.before.is_some() || is_whole(before)) && again.gap().is_none()
                };
                flaky = repeat.changes().into_iter().filter(differs).map(|change| change.test).collect();
            }
            self.evidence.flaky.extend(flaky.iter().cloned());
            worse.retain(|change| !flaky.contains(&change.test));
        }
        if !worse.is_empty() {
            let mut reason = self.regression(after, describe(&worse), &worse);
            if worse.iter().all(|change| change.before.is_none()) {
                reason = Reason::new(
                    Cause::TestsFailed,
                    format!("the edit's own tests fail: {}", listed(worse.iter().map(|change| &change.test))),
                );
            }
            return Err(reason);
        }
        if let Some(lost) = runs.lost_by_count(flaky.len()).filter(|_| !self.edit.is_lifted()) {
            return Err(self.regression(after, lost, &[]));
        }
        if after.failed_unexplained() && (before.exit.success() || before.is_empty()) {
            return Err(self.regression(
                after,
                format!("`{suite}` passed before the edit and now fails ({})", after.exit),
                &[],
            ));
        }
        Ok(flaky)
    }

    /// A quiet runner does not name the tests that pass. One that it left out had passed, unless the edit adds it.
    fn with_unnamed_pass(&self, before: &Run, change: TestChange) -> TestChange {
        let is_added = self.written.iter().any(|test| test.is_new && test.is_listed_as(&change.test));
        let had_passed = before.report.hides_passes() && !before.report.is_partial() && !is_added;
        TestChange { before: change.before.or(had_passed.then_some(Status::Passed)), ..change }
    }

    /// The tests that got worse, but for those that the edit may drop, and those that a revision renamed.
    fn worse(&self, runs: &Comparison<'_>) -> Vec<TestChange> {
        let (mut worse, renames) = (runs.worse(), self.edit.renames());
        let mut new_names: Vec<&String> =
            runs.new.report.tests.keys().filter(|name| runs.old.report.status(name).is_none()).collect();
        worse.retain(|change| change.after.is_some_and(Status::is_failure) || !self.edit.may_drop(&change.test));
        worse.retain(|change| {
            let successor = new_names.iter().position(|name| {
                change.after.is_none() && runs.after(name) != Some(Status::Skipped) && renames(&change.test, name)
            });
            successor.map(|at| new_names.remove(at)).is_none()
        });
        worse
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
