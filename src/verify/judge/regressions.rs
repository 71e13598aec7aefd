//! Whether an edit made any test worse.

use std::collections::BTreeSet;

use super::Trial;
use crate::task::{Cause, Reason};
use crate::verify::Suite;
use crate::verify::compare::{Comparison, describe};
use crate::verify::evidence::{TestChange, gist, listed};
use crate::verify::report::Status;
use crate::verify::run::{Run, Stage};

impl Trial<'_, '_> {
    /// Refuses whatever got worse, and returns the tests that turned out to be flaky.
    pub(super) async fn check(&mut self, suite: &Suite, runs: &Comparison<'_>) -> Result<BTreeSet<String>, Reason> {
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
    pub(super) fn with_unnamed_pass(&self, before: &Run, change: TestChange) -> TestChange {
        let is_added = self.written.iter().any(|test| test.is_new && test.is_listed_as(&change.test));
        let had_passed = before.report.hides_passes() && !before.report.is_partial() && !is_added;
        TestChange { before: change.before.or(had_passed.then_some(Status::Passed)), ..change }
    }

    /// The tests that got worse, but for those that the edit may drop, and those that a revision renamed.
    pub(super) fn worse(&self, runs: &Comparison<'_>) -> Vec<TestChange> {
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
}
