//! The runs on the old code, which come before any call is paid for.

use std::collections::BTreeSet;
use std::fs;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use regex::Regex;

use super::checks::Check;
use super::report::Status;
use super::results::locked;
use super::run::{Run, Stage};
use super::suite::{MOST_PICKED, Selection};
use super::{Suite, Tester, pattern};
use crate::task::{Cause, Reason};
use crate::tools::{Exit, ProjectPath, Snapshot};
use crate::{lang, text};

const UNCHECKED_FAILURES_LIFE: Duration = Duration::from_secs(600);

#[derive(Debug, Default)]
pub struct Baseline {
    pub(super) runs: Vec<(Suite, Arc<Run>)>,
    /// The gates that fail and that the task is to mend.
    pub(super) gates: Vec<(Check, Arc<Run>)>,
    /// The files before those runs, and as those runs left them.
    start: Arc<Snapshot>,
    tree: Arc<Snapshot>,
    /// What the task's test runs have written. A change to any other file is somebody's work.
    litter: Mutex<BTreeSet<ProjectPath>>,
}

impl Baseline {
    pub(super) fn note_litter(&self, run: &Run) {
        locked(&self.litter).extend(run.altered.iter().chain(&run.added).cloned());
    }

    fn is_stale(&self, now: &Snapshot) -> bool {
        let litter = locked(&self.litter);
        self.tree.altered_in(now).iter().chain(&now.added_since(&self.tree)).any(|path| !litter.contains(path))
    }

    pub fn files(&self) -> &Snapshot {
        &self.start
    }

    /// A digest of all that a verdict against this baseline depends on, apart from the edit.
    pub fn fingerprint(&self, tester: &Tester) -> String {
        fingerprint(&self.start, self.runs.iter().map(|(suite, _)| suite), tester)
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
        let mut due = Vec::new();
        let now = self.results.snapshot(&self.project).await;
        if baseline.runs.is_empty() || baseline.is_stale(&now) {
            due.extend(baseline.runs.drain(..).map(|(suite, _)| suite));
            (baseline.start, baseline.tree) = (now.clone(), now);
            baseline.gates = self.gates_to_mend().await?;
        }
        for suite in due.iter().chain(suites) {
            if baseline.runs.iter().any(|(done, _)| done == suite) {
                continue;
            }
            let mut run = self.run(suite, Stage::Before, &[]).await?;
            // Someone may have saved a file meanwhile. If it changes again, the tests are what writes it.
            if run.altered_code().next().is_some() {
                run = self.run(suite, Stage::Before, &[]).await?;
            } else if !self.still_holds(suite, &run, &baseline.start).await? {
                run = self.run(suite, Stage::BeforeAgain, &[]).await?;
            }
            if let Some(obstacle) = self.obstacle(suite, &run) {
                let hint = if refused_path().is_match(&obstacle) && self.confinement.sandbox.status().is_enforced() {
                    "if the sandbox refused that path, add it to `write` or `read` under [sandbox] in your own config.toml"
                } else {
                    "make that command work, or give another with --test, or go without tests with --no-test"
                };
                return Err(Reason::new(Cause::TestsCannotStart, format!("`{suite}` {obstacle}")).hint(hint));
            }
            baseline.note_litter(&run);
            baseline.runs.push((suite.clone(), run));
            baseline.tree = self.results.snapshot(&self.project).await;
        }
        Ok(())
    }

    async fn gates_to_mend(&self) -> Result<Vec<(Check, Arc<Run>)>, Reason> {
        let mut red = Vec::new();
        for gate in self.checks.gates.iter().filter(|gate| gate.is_subject_of(&self.task)) {
            let run = self.run(&Suite::at_top(&gate.for_project()), Stage::GateBefore, &[]).await?;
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
        let picked = Selection::of_tests(&self.project, files, failed.iter().copied().take(MOST_PICKED));
        let Some(narrow) = suite.narrowed(&self.project, &picked) else {
            return Ok(age < UNCHECKED_FAILURES_LIFE);
        };
        let again = self.run(&narrow, Stage::BeforeAgain, &[]).await?;
        Ok(run.report.broken.is_empty()
            && failed.iter().all(|test| again.report.status(test).is_some_and(Status::is_failure)))
    }

    /// What [`Baseline::fingerprint`] would be if these suites were run now.
    pub async fn fingerprint(&self, suites: &[Suite]) -> String {
        fingerprint(&*self.results.snapshot(&self.project).await, suites.iter(), self)
    }

    pub(super) fn obstacle(&self, suite: &Suite, run: &Run) -> Option<String> {
        run.obstacle().or_else(|| self.missing_dependency(suite, run))
    }

    /// A module that cannot be found may be the bug, but not if the project lists it as something to install.
    fn missing_dependency(&self, suite: &Suite, run: &Run) -> Option<String> {
        let missing = pattern!(r"(?:No module named|Cannot find (?:module|package)) '([\w@/-]+)'");
        let name = missing.captures(&run.output).filter(|_| run.is_red() && run.report.passed() == 0)?.get(1)?.as_str();
        let manifests = ["package.json", "pyproject.toml", "requirements.txt", "requirements-dev.txt"];
        let manifests =
            manifests.map(|name| fs::read(self.project.absolute(&suite.folder).join(name)).unwrap_or_default());
        let requirement =
            pattern!(r#"(?m)(?:^\s*"?|dependencies = \["|, ")([\w@/.-]+)(?:": "|\[|\s*[<>=~]=|"?,?\]?\s*$|",)"#);
        let is_listed = |manifest: &Vec<u8>| {
            requirement
                .captures_iter(&text::decode(manifest))
                .any(|found| found[1].replace('-', "_").eq_ignore_ascii_case(&name.replace('-', "_")))
        };
        let is_own =
            ["", "src"].iter().any(|place| self.project.absolute(&suite.folder).join(place).join(name).exists());
        (!is_own && manifests.iter().any(is_listed))
            .then(|| format!("cannot start: the dependency `{name}` is not installed"))
    }
}

fn fingerprint<'a>(files: &Snapshot, suites: impl Iterator<Item = &'a Suite>, tester: &Tester) -> String {
    let commands: BTreeSet<String> = suites.map(Suite::to_string).collect();
    text::digest(format!("{} {commands:?} {:?} {:?}", files.fingerprint(), tester.settings, tester.checks))
}

/// A line about an absolute path that may not be used. Paths in the project are relative by now.
fn refused_path() -> &'static Regex {
    pattern!(
        r#"(?im)^.*((permission denied|read-only file system).*[ '"`]/\w|[ '"`]/\w.*(\s+Caused by:\s+)?(permission denied|read-only file system)).*"#
    )
}

impl Run {
    pub(super) fn altered_code(&self) -> impl Iterator<Item = &ProjectPath> {
        self.altered
            .iter()
            .filter(move |path| lang::is_code(path.as_str()) && !self.written.iter().any(|own| own.path == **path))
    }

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
              | Could\ not\ resolve\ (dependencies|all) | Plugin\ .*could\ not\ be\ resolved | Non-resolvable\ \w+\ POM
              | Could\ NOT\ find | Bundler::GemNotFound | Could\ not\ find\ gem | (open|opening\ required)\ .*vendor/autoload\.php
              | sh:.*\ (command\ )?not\ found$ | make.*Error\ 12[67]$ ).*"
        );
        let line = missing.find(&self.output).or_else(|| refused_path().find(&self.output)).map(|line| line.as_str());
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
