//! Whether an edit made any test worse.

use std::collections::BTreeSet;

use super::Trial;
use crate::task::{Cause, Reason};
use crate::verify::Suite;
use crate::verify::compare::{Comparison, describe};
use crate::verify::evidence::{TestChange, gist, listed};
use crate::verify::report::Status;
use crate::verify::run::{Run, Stage};

impl Trial<'_> {
    /// Refuses whatever got worse, apart from the `flaky` tests. Returns those, with any whose name varies.
    pub(super) async fn check(
        &mut self,
        suite: &Suite,
        runs: &Comparison<'_>,
        mut flaky: BTreeSet<String>,
    ) -> Result<BTreeSet<String>, Reason> {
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
        worse.retain(|change| !flaky.contains(&change.test));
        // A test may be missing because its name varies. It then goes missing in a second run of the old code too.
        let is_missing = |change: &TestChange| change.before == Some(Status::Passed) && change.after.is_none();
        let is_whole =
            |run: &Run| run.doubt().is_none() && run.report.has_totals && run.report.passed() >= before.report.passed();
        if !worse.is_empty() && worse.iter().all(is_missing) && is_whole(after) {
            let again = self.run(suite, Stage::BeforeAgain, Vec::new()).await?;
            let varying =
                worse.extract_if(.., |change| is_whole(&again) && again.report.status(&change.test).is_none());
            flaky.extend(varying.map(|change| change.test));
        }
        if !worse.is_empty() {
            let mut reason = self.regression(after, describe(&worse) + &first_error(after, &worse[0].test), &worse);
            if worse.iter().all(|change| change.before.is_none()) {
                reason = Reason::new(
                    Cause::TestsFailed,
                    format!(
                        "the edit's own tests fail: {}{}",
                        listed(worse.iter().map(|change| &change.test)),
                        first_error(after, &worse[0].test)
                    ),
                );
            }
            return Err(reason);
        }
        let parts = runs.newly_failing_parts();
        if !parts.is_empty() && !self.edit.is_revised() && !self.edit.has_permitted_test_edits() {
            return Err(self.regression(after, format!("passed before and now failing: {}", listed(&parts)), &[]));
        }
        if let Some(lost) = runs.lost_by_count(flaky.len()).filter(|_| !self.edit.has_permitted_test_edits()) {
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

/// The error with which `test` failed, to follow its name.
pub fn first_error(run: &Run, test: &str) -> String {
    let error = run.report.red().find(|(name, _)| *name == test).map(|(_, case)| gist(&case.output));
    error.filter(|error| !error.is_empty()).map(|error| format!(" ({error})")).unwrap_or_default()
}
