//! The runs on the old code, which come before any call is paid for.

use std::sync::Arc;

use super::report::Status;
use super::run::{Run, Stage};
use super::{Suite, Tester, pattern};
use crate::task::{Cause, Reason};
use crate::text;
use crate::tools::Exit;

#[derive(Debug, Clone, Default)]
pub struct Baseline {
    pub(super) runs: Vec<(Suite, Arc<Run>)>,
}

impl Baseline {
    pub fn commands(&self) -> Vec<String> {
        self.runs.iter().map(|(suite, _)| suite.to_string()).collect()
    }

    /// The tests that fail, and the files that do not load.
    pub fn failing(&self) -> Vec<String> {
        self.runs.iter().flat_map(|(_, run)| run.report.red()).map(|(name, _)| name.clone()).collect()
    }

    /// What the failures printed, within a budget. Empty if there are none.
    pub fn failures(&self, tokens: usize) -> String {
        let runs = self.runs.iter().map(|(_, run)| run);
        let red: Vec<_> = runs.filter(|run| run.report.red().next().is_some() || run.failed_unexplained()).collect();
        red.iter().map(|run| run.failures(text::bytes_in(tokens) / red.len(), |_| true)).collect::<Vec<_>>().join("\n")
    }
}

impl Tester {
    /// Runs those of `suites` that `baseline` lacks. Code that does not build or import is a task, not an error.
    pub async fn baseline(&self, baseline: &mut Baseline, suites: &[Suite]) -> Result<(), Reason> {
        for suite in suites {
            if baseline.runs.iter().any(|(done, _)| done == suite) {
                continue;
            }
            let run = self.run(suite, Stage::Before).await?;
            if let Some(obstacle) = run.obstacle() {
                let hint = "make that command work, or give another with --test, or go without tests with --no-test";
                return Err(Reason::new(Cause::TestsCannotStart, format!("`{suite}` {obstacle}")).hint(hint));
            }
            baseline.runs.push((suite.clone(), run));
        }
        Ok(())
    }
}

impl Run {
    /// What, outside the code, keeps these tests from saying anything.
    pub(super) fn obstacle(&self) -> Option<String> {
        let report = &self.report;
        if self.exit.success() || report.passed() > 0 {
            return None;
        }
        let missing = pattern!(
            r"(?mx) ^.*(
                No\ module\ named\ '?pytest | can't\ open\ file | Start\ directory\ is\ not\ importable
              | ERROR:\ file\ or\ directory\ not\ found | ERROR:\ not\ found | error:\ unrecognized\ arguments
              | Missing\ script | npm\ (error|ERR!)\ (code\ )?(ENOENT|enoent) | No\ rule\ to\ make\ target\ .(test|check)
              | could\ not\ find\ `Cargo.toml` | error:\ failed\ to\ (download|get|load\ source) | no\ matching\ package
              | no\ such\ command: | no\ test\ target\ named | rustup\ could\ not\ choose | go:\ cannot\ find\ main\ module
              | sh:.*\ (command\ )?not\ found$ | make.*Error\ 12[67]$ ).*"
        );
        let line = missing.find(&self.output).map(|line| line.as_str());
        let line =
            line.or(matches!(self.exit, Exit::Code(126 | 127)).then(|| self.output.lines().last().unwrap_or_default()));
        if let Some(line) = line.filter(|_| report.red().next().is_none()) {
            return Some(format!("cannot start: {}", text::headline(line, 200)));
        }
        let unreachable = pattern!(r"(?i)connection ?refused|ECONNREFUSED|could not connect to|can't connect to");
        let (_, first) = report.red().next()?;
        let in_setup =
            report.red().all(|(_, case)| case.status == Status::FailedInSetup || unreachable.is_match(&case.output));
        in_setup.then(|| format!("fails in set-up for every test: {}", super::evidence::gist(&first.output)))
    }
}
