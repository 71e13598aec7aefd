//! The verdict on an edit, from as few runs as it needs.
//!
//! Each suite runs on the whole edit. Then, only where the answer depends on it: on the old code again, to tell a
//! regression from a flaky test; on the new code with the old tests, so that the edit's own tests cannot help the
//! project's to pass; and on the old code with the new tests, to see that they show the bug.

mod proofs;

use std::collections::BTreeSet;
use std::sync::Arc;

use super::compare::{Comparison, describe};
use super::evidence::{Evidence, Proof, Rejection, TestChange, gist, listed};
use super::protect::{self, Edit};
use super::report::Status;
use super::run::{Run, Stage};
use super::{Baseline, Suite, Tester, pattern};
use crate::task::{Cause, Reason, Verdict};
use crate::tools::Change;
use proofs::project_proofs;

/// Makes the tree the old code plus exactly these changes.
pub type Put<'a> = dyn FnMut(&[Change]) -> Result<(), Reason> + Send + 'a;

/// The room for failures in a rejection.
const FAILURE_BYTES: usize = 12_000;

impl Tester {
    /// The tree starts as the old code. On `Ok` it holds all of `changes`; on `Err` it has to be rolled back.
    /// `proofs` are those that the caller has already, such as a rescan.
    pub async fn judge(
        &self,
        baseline: &Baseline,
        changes: &[Change],
        proofs: Vec<Proof>,
        lifted: &[String],
        put: &mut Put<'_>,
    ) -> Result<Evidence, Rejection> {
        protect::scripts(&self.project, baseline, changes, lifted)?;
        let edit = Edit::new(changes, lifted);
        let mut trial = Trial {
            tester: self,
            baseline,
            edit,
            put,
            placed: Vec::new(),
            evidence: Evidence::default(),
            output: String::new(),
        };
        trial.evidence.proofs = proofs;
        trial.evidence.commands = baseline.commands();
        match trial.verdict().await {
            Ok(verdict) => Ok(Evidence { verdict, ..trial.evidence.bounded() }),
            Err(reason) => {
                trial.evidence.proofs.clear();
                Err(Rejection { reason, evidence: Some(Box::new(trial.evidence.bounded())), output: trial.output })
            }
        }
    }
}

struct Trial<'a, 'p> {
    tester: &'a Tester,
    baseline: &'a Baseline,
    edit: Edit<'a>,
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
}

impl Trial<'_, '_> {
    async fn verdict(&mut self) -> Result<Verdict, Reason> {
        let mut outcomes = Vec::new();
        for (suite, before) in &self.baseline.runs {
            outcomes.push(self.suite(suite, before).await?);
        }
        let any = |fact: fn(&Outcome) -> bool| outcomes.iter().any(fact);
        let proven = !self.evidence.proofs.is_empty();
        if !proven && any(|outcome| outcome.was_red) && !any(|outcome| outcome.improved) {
            return Err(nothing_fixed(&self.evidence.still_red));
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
        if !any(|outcome| outcome.ran_tests) {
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
        self.evidence.changed.extend(whole.changes());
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
        if suite.required && failing {
            let what = if still_red.is_empty() { after.exit.to_string() } else { listed(&still_red) };
            return Err(Reason::new(Cause::TestsFailed, format!("`{suite}` does not pass after the edit: {what}")));
        }
        if after.failed_unexplained() && after.is_read() {
            self.note(format!("`{suite}` fails outside its tests ({}), as it did before", after.exit));
        }

        let mut proofs = project_proofs(suite, &whole, &flaky);
        let improved = !proofs.is_empty();
        let unattributed = whole.old_was_partial() && !still_red.is_empty();
        if self.edit.has_tests() && (improved || unattributed || self.edit.tests_may_meddle()) {
            proofs = self.without_new_tests(suite, &whole, &flaky, proofs).await?;
        }
        if proofs.is_empty() && self.edit.has_tests() {
            proofs = self.model_proofs(suite, &whole, &flaky).await?;
        }
        self.evidence.proofs.extend(proofs);
        Ok(Outcome {
            ran_tests: !after.is_empty(),
            was_red: before.is_red()
                && (failing || after.report.skipped() > before.report.skipped() && !self.edit.is_lifted()),
            improved: improved && self.edit.is_lifted(),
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

        let mut worse = runs.worse();
        worse.retain(|change| change.after.is_some_and(Status::is_failure) || !self.edit.may_drop(&change.test));
        let mut flaky = BTreeSet::new();
        // A test that the edit added cannot be run on the old code, so a rerun has nothing to say about it.
        let hides_passes = before.report.hides_passes();
        let existed = |change: &TestChange| match change.before {
            None => hides_passes,
            status => status == Some(Status::Passed),
        };
        if !worse.is_empty() && worse.iter().all(existed) {
            let again = self.run(suite, Stage::BeforeAgain, Vec::new()).await?;
            let repeat = Comparison::new(before, &again);
            if again.is_read() && again.obstacle().is_none() && repeat.newly_broken().is_empty() {
                flaky = repeat.changes().into_iter().map(|change| change.test).collect();
            }
            self.evidence.flaky.extend(flaky.iter().cloned());
            worse.retain(|change| !flaky.contains(&change.test));
        }
        if !worse.is_empty() {
            let mut reason = self.regression(after, describe(&worse), &worse);
            if worse.iter().all(|change| change.before.is_none() && !existed(change)) {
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

fn nothing_fixed(still_red: &[String]) -> Reason {
    if still_red.is_empty() {
        let reason = Reason::new(Cause::NothingFixed, "the test command failed before the edit and still fails");
        return reason.hint("if that failure is not what this task is about, give a narrower command with --test");
    }
    let lines: String =
        still_red.iter().take(50).map(|test| format!("    {},\n", toml::Value::from(test.as_str()))).collect();
    Reason::new(Cause::NothingFixed, format!("no failing test turned green; still red: {}", listed(still_red))).hint(
        format!(
            "if these fail for another reason, put this in .runner/config.toml:\n[test]\nknown_failing = [\n{lines}]"
        ),
    )
}
