//! The runs on the old code, which come before any call is paid for.

use std::sync::Arc;
use std::time::Duration;

use super::report::Status;
use super::run::{Run, Stage};
use super::suite::{MOST_PICKED, Selection};
use super::{Suite, Tester};
use crate::config::Check;
use crate::task::{Cause, Reason};
use crate::text;
use crate::tools::{Exit, Snapshot};

const UNCHECKED_FAILURES_LIFE: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Default)]
pub struct Baseline {
    pub(super) runs: Vec<(Suite, Arc<Run>)>,
    /// The gates that fail and that the task is to mend.
    pub(super) gates: Vec<(Check, Arc<Run>)>,
    /// The files that they ran on.
    start: Arc<Snapshot>,
}

impl Baseline {
    pub fn files(&self) -> &Snapshot {
        &self.start
    }

    pub fn commands(&self) -> Vec<String> {
        let gates = self.gates.iter().map(|(gate, _)| gate.for_project());
        gates.chain(self.runs.iter().map(|(suite, _)| suite.to_string())).collect()
    }

    /// Whether tests ran, and none failed.
    pub fn is_green(&self) -> bool {
        self.gates.is_empty()
            && !self.runs.is_empty()
            && self.runs.iter().all(|(_, run)| !run.is_red() && !run.is_empty())
    }

    pub fn has_passed(&self, test: &str) -> bool {
        self.runs.iter().any(|(_, run)| {
            run.report
                .status(test)
                .map_or(run.report.hides_passes() && !run.report.is_partial(), |status| status == Status::Passed)
        })
    }

    pub fn passed(&self) -> usize {
        self.runs.iter().map(|(_, run)| run.report.passed()).sum()
    }

    /// The tests that fail, and the files that do not load.
    pub fn failing(&self) -> Vec<String> {
        self.runs.iter().flat_map(|(_, run)| run.report.red()).map(|(name, _)| name.clone()).collect()
    }

    /// What the failures printed, within a budget. Empty if there are none.
    pub fn failures(&self, tokens: usize) -> String {
        let suites = self.runs.iter().map(|(_, run)| run).filter(|run| run.is_red());
        let red: Vec<_> = self.gates.iter().map(|(_, run)| run).chain(suites).collect();
        red.iter().map(|run| run.failures(text::bytes_in(tokens) / red.len(), |_| true)).collect::<Vec<_>>().join("\n")
    }
}

impl Tester {
    /// Runs those of `suites` that `baseline` lacks, and its own again if the files have changed since.
    /// Code that does not build or import is a task, not an error.
    pub async fn baseline(&self, baseline: &mut Baseline, suites: &[Suite]) -> Result<(), Reason> {
        let (mut due, now) = (Vec::new(), self.tree.files());
        if baseline.runs.is_empty() || baseline.start != now {
            due.extend(baseline.runs.drain(..).map(|(suite, _)| suite));
            baseline.start = now;
            baseline.gates = self.gates_to_mend().await?;
        }
        for suite in due.iter().chain(suites) {
            if baseline.runs.iter().any(|(done, _)| done == suite) {
                continue;
            }
            let mut run = self.run(suite, Stage::Before, &[], None).await?;
            if !self.still_holds(suite, &run, &baseline.start).await? || self.download_for(suite, &run).await? {
                run = self.run(suite, Stage::BeforeAgain, &[], None).await?;
            }
            self.refuse_obstacles(suite, &run)?;
            self.remember(suite, &[], &run);
            baseline.runs.push((suite.clone(), run));
        }
        Ok(())
    }

    async fn gates_to_mend(&self) -> Result<Vec<(Check, Arc<Run>)>, Reason> {
        let mut red = Vec::new();
        for gate in self.checks.gates.iter().filter(|gate| gate.is_subject_of(&self.task)) {
            let run = self.run(&Suite::at_top(&gate.for_project()), Stage::GateBefore, &[], None).await?;
            if matches!(run.exit, Exit::Code(126 | 127)) {
                let message = format!("`{}` cannot start: {}", gate.0, text::headline(&run.output, 200));
                return Err(
                    Reason::new(Cause::TestsCannotStart, message).hint("install it, or mend `gates` under [checks]")
                );
            }
            red.extend((!run.exit.success()).then(|| (gate.clone(), run)));
        }
        Ok(red)
    }

    /// Whether a run that an earlier command made can stand. Its failures may have had a cause outside the files, and
    /// would then become false proofs, so they are run again. If they cannot be picked out, the run has to be recent.
    async fn still_holds(&self, suite: &Suite, run: &Run, files: &Snapshot) -> Result<bool, Reason> {
        let Some(age) = run.age.filter(|_| run.is_red()) else { return Ok(true) };
        let failed: Vec<&String> = run.report.failed().map(|(test, _)| test).collect();
        let picked = Selection::of_tests(self.project(), files, failed.iter().copied().take(MOST_PICKED));
        let Some(narrow) = suite.narrowed(self.project(), &picked) else {
            return Ok(age < UNCHECKED_FAILURES_LIFE);
        };
        let again = self.run(&narrow, Stage::BeforeAgain, &[], None).await?;
        Ok(run.report.broken.is_empty()
            && failed.iter().all(|test| again.report.status(test).is_some_and(Status::is_failure)))
    }

    /// A digest of the sources and the settings, which tells later whether a verdict still holds.
    pub fn fingerprint(&self) -> String {
        text::digest(format!("{} {:?} {:?}", self.tree.bare().files().fingerprint(), self.settings, self.checks))
    }
}
