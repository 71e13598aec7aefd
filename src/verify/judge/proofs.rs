//! Which tests show that an edit did something, and who wrote them.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{FAILURE_BYTES, Trial};
use crate::task::{Cause, Reason};
use crate::verify::compare::{Comparison, describe};
use crate::verify::evidence::{Author, Proof, gist, listed};
use crate::verify::report::{Report, Status};
use crate::verify::run::{Run, Stage};
use crate::verify::{Suite, protect};

/// What was red on the old code and is green on the new.
pub fn project_proofs(suite: &Suite, runs: &Comparison, flaky: &BTreeSet<String>) -> Vec<Proof> {
    let mut green: Vec<_> =
        runs.turned_green().into_iter().map(|(test, output)| (test.clone(), gist(output))).collect();
    if green.is_empty() {
        green = runs.now_load();
    }
    if !runs.old.report.recognised && !runs.new.is_read() && !runs.old.exit.success() && runs.new.exit.success() {
        green.push((
            suite.to_string(),
            format!("{}: {}", runs.old.exit, gist(&runs.old.output)).trim_end_matches([':', ' ']).to_owned(),
        ));
    }
    let counted = green.into_iter().filter(|(test, _)| !flaky.contains(test));
    counted.map(|(test, failure)| Proof { test, author: Author::Project, failure }).collect()
}

impl Trial<'_> {
    /// The proofs that one suite gives. `claimed` are the project's tests that turned green with the whole edit.
    pub(super) async fn proofs(
        &mut self,
        suite: &Suite,
        whole: &Comparison<'_>,
        likeliest: Option<Arc<Run>>,
        flaky: &BTreeSet<String>,
        claimed: Vec<Proof>,
    ) -> Result<Vec<Proof>, Reason> {
        let mut proofs = claimed;
        let has_unexplained_failures =
            whole.old_was_partial() && whole.new.report.red().any(|(test, _)| !flaky.contains(test));
        let needs_whole_suite = has_unexplained_failures || self.edit.tests_may_meddle();
        if self.edit.without_added_tests() != self.edit.all && (needs_whole_suite || !proofs.is_empty()) {
            let hold = !needs_whole_suite && likeliest.is_some() && self.pass_alone(suite, &proofs).await?;
            if !hold {
                proofs = self.without_new_tests(suite, whole, flaky, proofs).await?;
            }
        }
        let is_revised = self.edit.is_revised();
        let runs_none = !self.written.is_empty() && self.unrun == self.written && whole.new.is_read() && !is_revised;
        // A revision may be all that turned a test green, so each proof has to fail on the old code as it now stands.
        if self.edit.has_tests() && !runs_none && (proofs.is_empty() || is_revised) {
            let alone = likeliest.as_deref().and_then(|run| Some((self.own_tests_alone(suite, whole, run)?, run)));
            let (suite, after) = alone.as_ref().map_or((suite, whole.new), |(suite, run)| (suite, run));
            proofs = self.model_proofs(suite, &whole.old.report, after, flaky).await?;
        } else {
            proofs = self.confirmed(suite, whole, &[], proofs).await?;
        }
        proofs.retain(|proof| !self.has_recorded_tests || self.is_written(&proof.test));
        Ok(proofs)
    }

    /// Checks the new code against the project's tests as they were, and returns the proofs that hold there too.
    async fn without_new_tests(
        &mut self,
        suite: &Suite,
        whole: &Comparison<'_>,
        flaky: &BTreeSet<String>,
        claimed: Vec<Proof>,
    ) -> Result<Vec<Proof>, Reason> {
        let alone = match self.edit.without_added_tests() {
            source if source.is_empty() => None,
            source => {
                let should_pass = |test: &str| whole.after(test) == Some(Status::Passed);
                Some(self.run_patiently(suite, Stage::OldTestsOnNewCode, source, should_pass).await?)
            }
        };
        let own = Comparison::new(whole.old, alone.as_deref().unwrap_or(whole.old));
        let mut proofs = project_proofs(suite, &own, flaky);
        proofs.retain(|proof| !matches!(whole.after(&proof.test), Some(status) if status != Status::Passed));
        if self.edit.has_permitted_test_edits() {
            return Ok(proofs);
        }
        let mut helped: Vec<String> = self.worse(&own).into_iter().map(|change| change.test).collect();
        helped.extend(own.newly_broken().into_iter().cloned());
        helped.extend(own.new.report.red().map(|(name, _)| name.clone()).filter(|name| {
            !whole.new.report.broken.contains_key(name)
                && !whole.new.report.status(name).is_some_and(Status::is_failure)
        }));
        helped.retain(|test| !flaky.contains(test));
        helped.dedup();
        if helped.is_empty()
            && (own.new.failed_unexplained() && !whole.new.failed_unexplained()
                || own.lost_by_count(flaky.len()).is_some())
        {
            helped.extend(claimed.into_iter().map(|proof| proof.test).chain([suite.to_string()]).take(1));
        }
        if !helped.is_empty() {
            self.output = own.new.failures(FAILURE_BYTES, |_| true);
            let message = format!("only the edit's changes to the tests make this pass: {}", listed(&helped));
            return Err(Reason::new(Cause::TestsProtected, message).hint(protect::HINT));
        }
        let added = Comparison::new(own.new, whole.new).worse();
        if added.iter().any(|change| !flaky.contains(&change.test)) {
            return Err(Reason::new(Cause::TestsFailed, format!("with the edit's own tests, {}", describe(&added))));
        }
        Ok(proofs)
    }

    /// The edit's own tests that fail on the old code for a reason other than that they cannot load there.
    pub(super) async fn model_proofs(
        &mut self,
        suite: &Suite,
        before: &Report,
        after: &Run,
        flaky: &BTreeSet<String>,
    ) -> Result<Vec<Proof>, Reason> {
        let tests = self.edit.only_tests();
        if tests.is_empty() || tests == self.edit.all {
            return Ok(Vec::new());
        }
        let on_old = match self.run(suite, Stage::NewTestsOnOldCode, tests.clone()).await {
            Err(reason) if reason.cause == Cause::TestsTimedOut => {
                self.note("the edit's tests timed out on the old code, which proves nothing");
                return Ok(Vec::new());
            }
            run => run?,
        };
        let runs = Comparison::new(&on_old, after);
        if let Some(lost) = runs.lost_by_count(flaky.len()).filter(|_| !self.edit.has_permitted_test_edits()) {
            return Err(self.regression(after, lost, &[]));
        }
        let mut failed = runs.turned_green();
        // A file that is a plain script has no tests to name: it fails as a whole.
        let scripts = on_old.report.broken.iter().filter(|(file, _)| after.report.status(file) == Some(Status::Passed));
        failed.extend(scripts.map(|(file, case)| (file, case.output.as_str())));
        let command = suite.to_string();
        if !on_old.is_read() && !after.is_read() && !on_old.exit.success() && after.exit.success() {
            failed.push((&command, &on_old.output));
        }
        let changes_tests = self.edit.has_permitted_test_edits() || self.edit.is_revised();
        failed.retain(|(test, _)| !flaky.contains(*test) && (changes_tests || before.status(test).is_none()));
        if !after.is_read() && !failed.is_empty() {
            // No test is named, but the edit's tests made the command fail, so it does run them.
            self.unrun.clear();
        }
        let unloadable = failed.extract_if(.., |(_, output)| self.edit.only_lacks_new_code(output)).count();
        let does_not_build = !on_old.exit.success() && runs.old_was_partial();
        self.evidence.adds_new_names |= failed.is_empty() && (unloadable > 0 || does_not_build);
        if failed.is_empty() {
            self.note(if unloadable > 0 {
                "on the old code the edit's tests fail only for lack of what it adds, which proves nothing"
            } else if does_not_build {
                "the edit's tests do not build or import on the old code, which proves nothing"
            } else if after.report.recognised && after.report.passed() <= before.passed() && !changes_tests {
                "the edit adds no test that this command runs"
            } else {
                "the edit's tests pass on the old code too"
            });
        }
        let proof = |(test, output): (&String, &str)| {
            let is_untouched = !self.written.is_empty() && !self.is_written(test);
            let is_projects = before.status(test).is_some_and(Status::is_failure)
                && is_untouched
                && !self.edit.has_permitted_test_edits();
            Proof {
                test: test.clone(),
                author: if is_projects { Author::Project } else { Author::Model },
                failure: gist(output),
            }
        };
        let proofs = failed.into_iter().map(proof).collect();
        self.confirmed(suite, &runs, &tests, proofs).await
    }
}
