//! Every test that an edit adds or revises has to run, even if the test command names other files.

use std::collections::BTreeSet;

use super::regressions::first_error;
use super::{FAILURE_BYTES, Trial};
use crate::config::TestSettings;
use crate::task::{Cause, Reason};
use crate::verify::evidence::{gist, listed};
use crate::verify::protect::Written;
use crate::verify::report::{Report, Status};
use crate::verify::run::{Run, Stage};
use crate::verify::suite::Selection;
use crate::verify::{Suite, pattern, suites};

impl Trial<'_> {
    /// Takes the edit's tests that `after` ran off the list of those that still have to run.
    pub(super) fn tick_off(&mut self, before: &Report, after: &Report) {
        let waiting = self.unrun.len();
        self.tick_off_named(before, after);
        // A test without a name to look for has run if the total grew by enough.
        let total = |report: &Report| report.passed() + report.failed().count();
        let unexplained = total(after).saturating_sub(total(before) + waiting - self.unrun.len());
        let is_nameless = |test: &Written| test.is_new && (test.title.is_none() || after.hides_passes());
        if !before.is_partial() && self.unrun.iter().filter(|test| is_nameless(test)).count() <= unexplained {
            self.unrun.retain(|test| !is_nameless(test));
        }
    }

    fn tick_off_named(&mut self, before: &Report, after: &Report) {
        let ran = |report: &Report, test: &Written| {
            report.tests.iter().filter(|(name, case)| case.status != Status::Skipped && test.is_listed_as(name)).count()
        };
        self.unrun.retain(|test| ran(after, test) <= if test.is_new { ran(before, test) } else { 0 });
    }

    /// Runs those that the suites left out. Returns whether any ran.
    pub(super) async fn run_left_out_tests(&mut self) -> Result<bool, Reason> {
        if self.unrun.is_empty() || self.baseline.runs.is_empty() {
            return Ok(false);
        }
        self.tester.tree.put(self.edit.all)?;
        let (waiting, mut tried) = (self.unrun.len(), BTreeSet::from_iter(self.baseline.commands()));
        for whole in self.suites_that_may_run_them() {
            self.tester.tree.put(self.edit.all)?;
            let suite = whole.narrowed(self.tester.project(), &selection(&self.unrun)).unwrap_or(whole);
            if self.unrun.is_empty() || !tried.insert(suite.to_string()) {
                continue;
            }
            let run = self.run_patiently(&suite, Stage::OwnTests, self.edit.all.to_vec(), |_| true).await?;
            self.refuse_failures(&suite, &run)?;
            let before = self.unrun.len();
            self.tick_off_named(&Report::default(), &run.report);
            if self.unrun.len() < before {
                self.evidence.commands.push(suite.to_string());
                if let Some(probed) = self.run_with_probes(&suite, Stage::Lines).await? {
                    self.finish_measuring(&suite, &probed, &run).await?;
                }
                self.evidence.passed += before - self.unrun.len();
                if self.evidence.proofs.is_empty() {
                    let proofs = self.model_proofs(&suite, &Report::default(), &run, &BTreeSet::new()).await?;
                    self.evidence.proofs = proofs.into_iter().filter(|proof| self.is_written(&proof.test)).collect();
                }
            }
        }
        self.evidence.unrun = self.unrun.iter().map(Written::to_string).collect();
        Ok(self.unrun.len() < waiting)
    }

    /// Whether the test that a runner lists under this name is one that the edit adds or revises.
    pub(super) fn is_written(&self, name: &str) -> bool {
        self.written.iter().any(|test| test.is_listed_as(name))
    }

    /// The task's own suites, then those of the settings, then those that the project's files suggest.
    fn suites_that_may_run_them(&self) -> Vec<Suite> {
        let (tester, files) = (self.tester, Vec::from_iter(selection(&self.unrun).files));
        let found = [&tester.settings, &TestSettings::default()]
            .map(|settings| suites(tester.project(), settings, None, &files, &tester.confinement.env));
        self.baseline.runs.iter().map(|(suite, _)| suite.clone()).chain(found.into_iter().flatten()).collect()
    }

    /// A test that fails is the edit's fault. One that lacks a package or a service has only not been run.
    pub(super) fn refuse_failures(&mut self, suite: &Suite, run: &Run) -> Result<(), Reason> {
        let lacks_a_package = pattern!(r"No module named|Cannot find (module|package)|Failed to resolve import");
        let is_own = |name: &str, output: &str| {
            let is_broken = |test: &Written| {
                run.report.broken.contains_key(name) && [name, output].concat().contains(test.file_stem())
            };
            self.unrun.iter().any(|test| test.is_listed_as(name) || is_broken(test))
        };
        let failed: Vec<_> = run.report.red().filter(|(name, case)| is_own(name, &case.output)).collect();
        let not_installed = failed
            .iter()
            .find(|(name, case)| run.report.broken.contains_key(*name) && lacks_a_package.is_match(&case.output));
        let obstacle = self.tester.obstacle(suite, run);
        if let Some(why) = obstacle.or(not_installed.map(|(_, case)| format!("cannot start: {}", gist(&case.output)))) {
            self.note(format!("`{suite}` {why}"));
        } else if !failed.is_empty() {
            self.output = run.failures(FAILURE_BYTES, |name| failed.iter().any(|(failed, _)| *failed == name));
            let names = listed(failed.iter().map(|(name, _)| *name));
            self.refusal = self.tester.sandbox_refusal(run);
            return Err(Reason::new(
                Cause::TestsFailed,
                format!("the edit's own tests fail: {names}{}", first_error(run, failed[0].0)),
            ));
        }
        Ok(())
    }
}

pub fn selection(tests: &[Written]) -> Selection {
    let titles: Option<BTreeSet<String>> = tests.iter().map(|test| test.title.clone()).collect();
    Selection { files: tests.iter().map(|test| test.path.clone()).collect(), titles: titles.unwrap_or_default() }
}
