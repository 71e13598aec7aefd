//! The verdict on an edit, from as few runs as it needs.
//!
//! Each suite runs on the whole edit, with probes that show which lines ran. Then, only where the answer depends on it:
//! again, to tell a regression from a flaky test; on the new code with the old tests, so that the edit's own tests cannot
//! help the project's to pass; and on the old code with the new tests, to see that they show the bug. Last, each proof is
//! run once more on both sides.

mod asked;
mod confirm;
mod flaky;
#[cfg(test)]
mod garbled;
mod gates;
mod hard_coded;
mod measure;
mod own_tests;
mod proofs;
mod regressions;
mod shortcuts;
mod still_red;
mod tidy;

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Author;
use super::checks::join::is_layout;
use super::compare::Comparison;
use super::evidence::{Evidence, Proof, Rejection, TestChange, listed};
use super::lines::Meter;
use super::protect::{self, Allowed, Edit, Written};
use super::run::{Run, Stage};
use super::{Baseline, Suite, Tester, pattern};
use crate::task::{Cause, Reason, TaskId, Verdict};
use crate::tools::{Change, ProjectPath};
pub use gates::finding;
use proofs::project_proofs;
use std::time::Duration;

/// The room for failures in a rejection.
const FAILURE_BYTES: usize = 12_000;
/// A run of an edit may take this many times as long as the old code's, and a little more. A build may start from nothing.
const SLOWDOWN: u64 = 5;
const TIME_TO_SPARE: Duration = Duration::from_secs(30);
const TIME_TO_COMPILE: Duration = Duration::from_secs(600);

/// An edit to judge, and the terms of its task.
pub struct EditToJudge<'a> {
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
    /// The changes that are returned include what the `fix` commands added.
    pub async fn judge(
        &self,
        baseline: &Baseline,
        candidate: EditToJudge<'_>,
    ) -> Result<(Evidence, Vec<Change>), Rejection> {
        let EditToJudge { changes, proofs, allowed, asks_for_green, may_grow, task_id, accepts_red } = candidate;
        self.tree.put(&[])?;
        protect::scripts(self.project(), baseline, changes, allowed)?;
        let mut revisions = allowed.revisions.to_vec();
        revisions.retain(|revision| {
            changes.iter().any(|change| change.path.as_str() == revision.path && change.before.is_some())
        });
        let commands = baseline.runs.iter().map(|(suite, _)| suite.to_string()).collect();
        let mut evidence = Evidence { proofs, revisions, commands, ..Evidence::default() };
        let mut changes = changes.to_vec();
        if may_grow {
            changes = self.tidy(changes, baseline, allowed, &mut evidence).await?;
        }
        if changes.is_empty() {
            return Err(Reason::new(Cause::NoChange, "the `fix` commands undo all that the reply changes").into());
        }
        let edit = Edit::new(&changes, Allowed { revisions: &evidence.revisions, ..allowed });
        let meter = Meter::new(&changes, &edit.without_tests(), &self.place_for(&changes).0.layout.cache);
        let mut trial = Trial {
            meter: meter.map_err(|error| {
                Reason::new(Cause::Environment, format!("no temporary folder could be made: {error}"))
            })?,
            unmeasured: None,
            likeliest: Vec::new(),
            repeated_on_old: None,
            tester: self,
            baseline,
            written: edit.written_tests(),
            unrun: edit.written_tests(),
            edit,
            wants_green: asks_for_green || asked::asks_for_green(&self.task),
            has_recorded_tests: evidence.revisions.iter().any(|revision| revision.reason.ends_with(tidy::UPDATED)),
            runs: Vec::new(),
            task_id,
            accepts_red,
            refusal: None,
            evidence,
            output: String::new(),
        };
        let verdict = trial.verdict().await;
        let Trial { mut evidence, output, runs, refusal, .. } = trial;
        let verdict = verdict.map_err(|mut reason| {
            if let Some((what, setting)) = refusal {
                reason.message += &format!(". The sandbox refused the tests {what}");
                reason.hint = Some(super::obstacles::opening(&setting));
            }
            let evidence = Evidence { proofs: Vec::new(), ..evidence.clone() };
            Rejection { reason, evidence: Some(Box::new(evidence.bounded())), output }
        })?;
        for (suite, before, after) in runs.iter().filter(|_| may_grow) {
            changes = self.with_test_writes(&changes, (suite, before, after), allowed, &mut evidence)?;
        }
        runs.iter().for_each(|(suite, _, after)| self.remember(suite, &changes, after));
        Ok((Evidence { verdict, ..evidence.bounded() }, changes))
    }
}

struct Trial<'a> {
    tester: &'a Tester,
    baseline: &'a Baseline,
    edit: Edit<'a>,
    /// Every failing test is part of the task.
    wants_green: bool,
    /// Whether tests were revised by a command alone. Such a test records whatever the new code does.
    has_recorded_tests: bool,
    /// Each suite's runs before and after the edit.
    runs: Vec<(Suite, Arc<Run>, Arc<Run>)>,
    task_id: TaskId,
    accepts_red: bool,
    /// The tests that the edit adds or revises, and those of them that no run has run yet.
    written: Vec<Written>,
    unrun: Vec<Written>,
    meter: Meter,
    /// A suite that fails with probes in the code.
    unmeasured: Option<Suite>,
    /// The early runs of a few tests on the new code.
    likeliest: Vec<Arc<Run>>,
    /// The latest second run on the old code, which need not be made a third time.
    repeated_on_old: Option<(Suite, Arc<Run>)>,
    /// What the sandbox kept from the last run of the edit, and the setting that opens it.
    refusal: Option<(String, String)>,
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
    /// What is still red fails as it did, and the task does not speak of it.
    is_unrelated: bool,
    /// One of its runs does not count.
    is_in_doubt: bool,
    /// The task's command has to pass, and fails only in tests that the task is not about.
    unrelated_failure: Option<Reason>,
}

impl Trial<'_> {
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
        self.check_what_was_asked()?;
        let any = |fact: fn(&Outcome) -> bool| outcomes.iter().any(fact);
        let proven = !self.evidence.proofs.is_empty();
        if let Some(reason) = outcomes.iter().find_map(|outcome| outcome.unrelated_failure.clone()) {
            return Err(still_red::unrelated(reason, proven, self.task_id));
        }
        if let Some(reason) = unmended_gate.filter(|_| !proven) {
            return Err(reason);
        }
        let is_other_work = self.evidence.adds_new_names || still_red::is_not_a_fix(&self.tester.task);
        let may_stay_red = is_other_work && !any(|outcome| outcome.was_red && !outcome.is_unrelated);
        if !proven
            && !self.accepts_red
            && !may_stay_red
            && any(|outcome| outcome.was_red)
            && !any(|outcome| outcome.improved)
        {
            return Err(still_red::nothing_fixed(&self.evidence.still_red));
        }
        if let Some(path) = self.edit.exits_early(any(|outcome| outcome.trusts_status)) {
            let doubt = format!("the edit adds an exit with status 0 to {path}, so a green run shows nothing");
            // Allow exit(0) in entry points. In library code it could fake a passing test run.
            if proven
                && !pattern!(r"main|cli|(^|/)(bin|cmd)/").is_match(path.as_str())
                && !self.edit.has_permitted_test_edits()
            {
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
        if self.record_lines() && self.evidence.proofs.iter().all(|proof| proof.author != Author::Gate) {
            self.evidence.proofs.retain(|proof| proof.author == Author::Scan);
            self.note("the tests ran none of the changed code");
            return Ok(Verdict::Unverified);
        }
        self.note_hard_coded_answers();
        Ok(if proven { Verdict::Proven } else { Verdict::NoRegressions })
    }

    async fn suite(
        &mut self,
        suite: &Suite,
        before: &Arc<Run>,
        likeliest: Option<Arc<Run>>,
    ) -> Result<Outcome, Reason> {
        let probed = self.run_with_probes(suite, Stage::After).await?;
        let (after, excused) = match probed {
            Some(probed) if self.can_stand(before, &probed) => (probed, BTreeSet::new()),
            probed => {
                let (after, excused) = self.run_after(suite, before, probed.as_ref()).await?;
                if let Some(probed) = probed {
                    self.finish_measuring(suite, &probed, &after).await?;
                }
                (after, excused)
            }
        };
        self.refusal = after.is_red().then(|| self.tester.sandbox_refusal(&after)).flatten();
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
        protect::during_run(&after.altered(), &tidied.chain(before.altered()).collect::<Vec<_>>())?;

        let flaky = self.check(suite, &whole, excused).await?;
        let counts = |name: &&String| !flaky.contains(*name);
        let still_red: Vec<String> = after.report.red().map(|(name, _)| name).filter(counts).cloned().collect();
        let failing = !still_red.is_empty() || after.failed_unexplained();
        self.evidence.still_red.extend(still_red.iter().cloned());
        self.output +=
            &if failing { after.failures(FAILURE_BYTES, |name| !flaky.contains(name)) } else { String::new() };
        self.tick_off(&before.report, &after.report);
        let is_unrelated = !self.wants_green && still_red::are_unrelated(&still_red, &whole, &self.tester.task);
        let mut unrelated_failure = None;
        if suite.required && failing && !self.accepts_red {
            let what = if still_red.is_empty() { after.exit.to_string() } else { listed(&still_red) };
            let reason = Reason::new(Cause::TestsFailed, format!("`{suite}` does not pass after the edit: {what}"));
            if !is_unrelated {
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
        self.recheck_old_failures(suite, &after).await?;
        Ok(Outcome {
            ran_tests: !after.is_empty(),
            was_red: before.is_red()
                && (failing
                    || after.report.skipped() > before.report.skipped() && !self.edit.has_permitted_test_edits()),
            improved: improved && (self.edit.has_permitted_test_edits() || self.edit.is_revised()),
            unrelated_failure,
            is_unrelated,
            is_in_doubt: doubt.is_some(),
            trusts_status: !after.is_read() || after.report.trusts_status,
        })
    }

    /// An edit that makes a suite take far longer than the old code did has most likely made it loop.
    async fn run(&self, suite: &Suite, stage: Stage, changes: Vec<Change>) -> Result<Arc<Run>, Reason> {
        let usual = self
            .baseline
            .runs
            .iter()
            .map(|(_, run)| run.ms)
            .max()
            .filter(|_| !matches!(stage, Stage::GateAfter | Stage::GateBefore));
        let compiles =
            pattern!(r"\b(cargo|go|mvnw?|gradlew?|cmake|make|dotnet|swift|sbt|tsc|build)\b").is_match(&suite.command);
        let spare = if compiles || self.tester.installed.is_some() { TIME_TO_COMPILE } else { TIME_TO_SPARE };
        self.tester.run(suite, stage, &changes, usual.map(|ms| Duration::from_secs(ms * SLOWDOWN / 1000) + spare)).await
    }

    fn doubt(&mut self, doubt: String) {
        self.evidence.doubts.push(doubt);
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
