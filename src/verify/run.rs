//! Running one suite once.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io, thread};

use serde::{Deserialize, Serialize};

use super::read::Format;
use super::report::{Case, Report};
use super::result_files::{Expected, FOLDER_VARIABLE, ResultFiles};
use super::results::Results;
use super::{Checks, Shelf, Suite, TestSettings, build_folder, pattern, read};
use crate::lang::Language;
use crate::task::{Cause, Reason};
use crate::text;
use crate::tools::{Change, Command, Confinement, Exit, Output, Project, ProjectPath, Writes};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// The output that is read, and the part of it that is kept.
const READ_LIMIT: usize = 16 << 20;
const KEPT_LIMIT: usize = 256 << 10;
/// More failures than this would each get too little room to be understood.
const FAILURES_SHOWN: usize = 8;

/// These move, without a flag, pytest's cache out of the project and nyc's shims out of the home folder.
const SCRATCH_VARIABLES: [&str; 2] = ["TOX_ENV_DIR", "SPAWN_WRAP_SHIM_ROOT"];

/// Runs the suites of one task.
pub struct Tester {
    pub project: Project,
    pub settings: TestSettings,
    pub checks: Checks,
    /// The task's text, which tells what it is to mend.
    pub task: String,
    pub timeout: Option<Duration>,
    pub confinement: Confinement,
    pub results: Arc<Results>,
    pub shelf: Option<Shelf>,
    pub observe: Box<dyn Fn(Event) + Send + Sync>,
}

/// Which code a suite is run on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Stage {
    #[strum(to_string = "tests before")]
    Before,
    #[strum(to_string = "tests after")]
    After,
    #[strum(to_string = "new tests")]
    OwnTests,
    #[strum(to_string = "new tests on old code")]
    NewTestsOnOldCode,
    #[strum(to_string = "old tests on new code")]
    OldTestsOnNewCode,
    #[strum(to_string = "tests before, again")]
    BeforeAgain,
    #[strum(to_string = "likeliest tests")]
    Likeliest,
    #[strum(to_string = "fix")]
    Fix,
    #[strum(to_string = "fix on old code")]
    FixOnOldCode,
    #[strum(to_string = "gate before")]
    GateBefore,
    #[strum(to_string = "gate after")]
    GateAfter,
    #[strum(to_string = "try")]
    Try,
}

#[derive(Debug, Clone)]
pub enum Event {
    Started { stage: Stage, command: String },
    Finished { stage: Stage, command: String, ms: u64, output: String, reused: bool },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    pub exit: Exit,
    pub ms: u64,
    /// For a run that an earlier command made: how long ago.
    #[serde(skip)]
    pub age: Option<Duration>,
    pub output: String,
    pub report: Report,
    /// The report was read from output whose middle was left out.
    pub is_cut: bool,
    /// Files that the run itself changed or removed, and files that it made.
    pub altered: Vec<ProjectPath>,
    #[serde(skip)]
    pub added: Vec<ProjectPath>,
    /// What is known to be the run's own writing. Files that were there before have been put back.
    #[serde(skip)]
    pub written: Vec<Change>,
}

impl Tester {
    /// Runs `suite` on the tree, which holds `changes`. Only a run that ended by itself is an `Ok`.
    pub(super) async fn run(&self, suite: &Suite, stage: Stage, changes: &[Change]) -> Result<Arc<Run>, Reason> {
        let command = suite.to_string();
        (self.observe)(Event::Started { stage, command: command.clone() });
        let finished = |ms, output: &str, reused| {
            (self.observe)(Event::Finished { stage, command: command.clone(), ms, output: output.to_owned(), reused })
        };
        let setting = (
            self.project.root(),
            &command,
            &self.confinement.env,
            &self.settings.known_failing,
            &self.settings.junit,
            &self.settings.env,
        );
        changes.iter().for_each(|change| self.results.watch(self.project.absolute(&change.path)));
        let tree = self.results.snapshot(&self.project).await;
        // That an ignored file was deleted cannot be seen.
        let may_reuse = stage != Stage::BeforeAgain && changes.iter().all(|change| change.after.is_some());
        if let Some(run) = self.results.get((&setting, tree.fingerprint())).filter(|_| may_reuse) {
            finished(0, &run.output, true);
            return Ok(run);
        }
        let surroundings = self.surroundings(&self.project.absolute(&suite.folder));
        let shelf_key = text::digest(format!("{setting:?} {} {surroundings}", tree.fingerprint()));
        let shelf = self.shelf.as_ref().filter(|_| matches!(stage, Stage::Before | Stage::BeforeAgain | Stage::After));
        if let Some((run, age)) = shelf.filter(|_| stage == Stage::Before).and_then(|shelf| shelf.get(&shelf_key)) {
            finished(0, &run.output, true);
            return Ok(Arc::new(Run { age: Some(age), ..run }));
        }

        let cannot_start =
            |error: String| Reason::new(Cause::TestsCannotStart, format!("`{suite}` cannot start: {error}"));
        let scratch = tempfile::tempdir().map_err(|error| cannot_start(error.to_string()))?;
        let results_folder = scratch.path().join("test-results");
        fs::create_dir(&results_folder).map_err(|error| cannot_start(error.to_string()))?;
        let (files, expected) = self.result_files(suite, &results_folder).unzip();
        let process = SCRATCH_VARIABLES.iter().fold(
            self.command(suite, files.flatten()).map_err(|error| cannot_start(error.to_string()))?,
            |process, name| process.env(name, scratch.path()),
        );
        let process = process.env(FOLDER_VARIABLE, &results_folder).timeout(self.timeout());
        let (ended, writes) =
            process.run_watched(&self.project).await.map_err(|error| cannot_start(error.to_string()))?;
        let later = self.results.snapshot(&self.project).await;
        let written = self.confinement.leftovers.absorb(&self.project, writes);
        let output = self.plain(&anstream::adapter::strip_str(&(ended.stdout + &ended.stderr)).to_string());
        // The runner's note of where it put its results would make each prompt differ from the last.
        let output = pattern!(r"(?mi)^.*(generated xml file|written to).*/test-results/.*\n").replace_all(&output, "");
        let kept = text::head_and_tail(&output, KEPT_LIMIT).into_owned();
        finished(ended.ms, &kept, false);
        self.refuse_unfinished(&command, ended.exit, changes.is_empty())?;

        let folder = format!("{}/", self.project.absolute(&suite.folder).display()).replace("//", "/");
        let from_files =
            expected.and_then(|expected| expected.read(&output, |text| self.plain(&text.replace(&folder, ""))));
        let (is_cut, mut report) = (ended.truncated && from_files.is_none(), read::output(&output));
        if let Some(from_files) = from_files {
            let printed = std::mem::replace(&mut report, from_files);
            // The names in a project's own JUnit files differ from the printed ones.
            if self.settings.junit.is_none() {
                report.add_printed(printed, !ended.exit.success());
            }
        }
        report.leave_out(self.settings.known_failing());
        let (altered, added) = (tree.altered_in(&later), later.added_since(&tree));
        let run = Arc::new(Run {
            exit: ended.exit,
            ms: ended.ms,
            age: None,
            output: kept,
            report,
            is_cut,
            altered,
            added,
            written,
        });
        if self.obstacle(suite, &run).is_none() {
            self.results.keep((&setting, tree.fingerprint()), &run);
            shelf.inspect(|shelf| shelf.keep(&shelf_key, &run));
            // What a run leaves behind, such as a lock file or a log, does not make it another tree.
            let is_log =
                |path: &ProjectPath| pattern!(r"^\.?[^.]*$|\.(log|lock|out|txt|xml)$").is_match(path.file_name());
            if run.altered.iter().all(is_log) && run.added.iter().all(|path| Language::of(path.as_str()).is_none()) {
                self.results.keep((&setting, later.fingerprint()), &run);
            }
        }
        Ok(run)
    }

    /// Runs a command whose result is never reused. What it wrote is still in the tree.
    pub(super) async fn run_once(&self, command: &str, stage: Stage) -> Result<(Output, Writes), Reason> {
        let cannot_start =
            |error: String| Reason::new(Cause::TestsCannotStart, format!("`{command}` cannot start: {error}"));
        (self.observe)(Event::Started { stage, command: command.to_owned() });
        let process = self.command(&Suite::at_top(command), None).map_err(|error| cannot_start(error.to_string()))?;
        let ended = process.timeout(self.timeout()).run_watched(&self.project).await;
        let (mut ended, writes) = ended.map_err(|error| cannot_start(error.to_string()))?;
        ended.stdout =
            self.plain(&anstream::adapter::strip_str(&text::head_and_tail(&ended.stdout, KEPT_LIMIT)).to_string());
        let (command, output) = (command.to_owned(), ended.stdout.clone());
        (self.observe)(Event::Finished { stage, command, ms: ended.ms, output, reused: false });
        Ok((ended, writes))
    }

    /// Why this command fails on the code as it is, if it does.
    pub async fn try_out(&self, command: &str) -> Result<Option<String>, Reason> {
        let run = self.run(&Suite::at_top(command), Stage::Try, &[]).await?;
        Ok((!run.exit.success()).then(|| super::judge::finding(&run)))
    }

    pub(super) fn refuse_unfinished(&self, command: &str, exit: Exit, on_old_code: bool) -> Result<(), Reason> {
        match exit {
            Exit::Cancelled => Err(Reason::new(Cause::Cancelled, "cancelled while the tests ran")),
            Exit::TimedOut => {
                let code = if on_old_code { ", on the code as it was before any edit" } else { "" };
                let reason = Reason::new(
                    Cause::TestsTimedOut,
                    format!("`{command}` timed out after {:?}{code}", self.timeout()),
                );
                let reason = Reason { is_final: on_old_code, ..reason };
                Err(reason.hint("if the tests are only slow, raise --test-timeout or `timeout` under [test]"))
            }
            _ => Ok(()),
        }
    }

    fn timeout(&self) -> Duration {
        self.timeout.or(self.settings.timeout.as_ref().map(|span| span.0)).unwrap_or(DEFAULT_TIMEOUT)
    }

    fn command(&self, suite: &Suite, files: Option<ResultFiles>) -> io::Result<Command> {
        let (setup, arguments) = files.map_or(("", ""), |files| (files.setup, files.arguments));
        let folder = self.project.absolute(&suite.folder);
        // One stream, because cargo names a test binary on one and its tests on the other.
        let script = format!("exec 2>&1\n{setup}\n{} {arguments}", suite.command);
        let mut command = self.confinement.apply(Command::shell(script)).env("PYTHONDONTWRITEBYTECODE", "1");
        // pnpm 11 would install the packages again whenever it finds them in another folder, as in a private copy.
        command = command.env("pnpm_config_verify_deps_before_run", "false");
        if suite.command.contains(build_folder::VARIABLE) {
            command = command.env(build_folder::VARIABLE, build_folder::prepare(&folder)?);
            command = command.env("CMAKE_BUILD_PARALLEL_LEVEL", thread::available_parallelism()?.to_string());
        }
        Ok(self.settings.with_variables(command).dir(folder).output_limit(READ_LIMIT))
    }

    /// With paths relative to the project, so that a private copy gives the same names.
    fn plain(&self, output: &str) -> String {
        let output = output.replace("\r\n", "\n");
        let root = self.project.root().display();
        output.replace(&format!("file://{root}/"), "").replace(&format!("{root}/"), "")
    }

    /// What makes the suite write result files, and where those will be. The settings come first.
    fn result_files(&self, suite: &Suite, own_folder: &Path) -> Option<(Option<ResultFiles>, Expected)> {
        let folder = self.project.absolute(&suite.folder);
        if let Some(glob) = &self.settings.junit {
            return Some((None, Expected::new(&folder, Some(glob.clone()), Format::Junit)));
        }
        let files = suite.result_files?;
        let glob = files.written_to.and_then(|glob| globset::Glob::new(glob).ok());
        Some((Some(files), Expected::new(if glob.is_some() { &folder } else { own_folder }, glob, files.format)))
    }
}

impl Run {
    /// Whether the output says anything about tests, or only the exit status does.
    pub fn is_read(&self) -> bool {
        self.report.recognised || !self.report.broken.is_empty()
    }

    /// Whether it failed with no test or load error to account for that.
    pub fn failed_unexplained(&self) -> bool {
        !self.exit.success()
            && self.report.red().next().is_none()
            && self.report.known_failures == 0
            && !self.is_empty()
    }

    /// Whether anything failed that counts.
    pub fn is_red(&self) -> bool {
        self.report.red().next().is_some() || self.failed_unexplained()
    }

    /// Whether a runner looked for tests and found none to run.
    pub fn is_empty(&self) -> bool {
        let report = &self.report;
        report.recognised && report.passed() == 0 && !report.uncounted && report.red().next().is_none()
    }

    /// The output of the failures that `wanted` picks, in about `bytes` bytes. With none, the run's own output.
    pub fn failures(&self, bytes: usize, wanted: impl Fn(&str) -> bool) -> String {
        let red: Vec<(&String, &Case)> = self.report.red().filter(|(name, _)| wanted(name)).collect();
        if red.iter().all(|(_, case)| case.output.is_empty()) {
            return text::head_and_tail(&without_noise(self.output.trim()), bytes).into_owned();
        }
        let (mut text, shown) = (String::new(), red.len().min(FAILURES_SHOWN).min(bytes / 400 + 1));
        for (index, (name, case)) in red[..shown].iter().enumerate() {
            let name = text::headline(name, 200);
            let share = (bytes.saturating_sub(text.len()) / (shown - index)).saturating_sub(name.len() + 60);
            text += &format!("FAILED {name}\n{}\n", text::head_and_tail(&without_noise(&case.output), share));
        }
        if red.len() > shown {
            text += &format!("[… {} more failed …]\n", red.len() - shown);
        }
        text
    }
}

/// Keeps only the first of each run of a JavaScript library's frames, or of TAP's passing assertions. Long runs of
/// Java's own frames go whole.
fn without_noise(output: &str) -> Cow<'_, str> {
    let runs = pattern!(
        r"(?mx) ^(\ +at\ .*(?:node_modules/|\(node:).*\n) (?:\ +at\ .*(?:node_modules/|\(node:).*\n)+
              | ^(\ *ok\ .*\n) (?:\ *ok\ .*\n)+
              | (?:^\tat\ (?:\S*/)?(?:java|jdk|sun|org\.junit|org\.gradle|org\.apache\.maven\.surefire)\..*\n){3,}"
    );
    runs.replace_all(output, "$1$2")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_failure_keeps_the_frames_of_the_project() {
        let (library, own) = ("  at run (node_modules/a/b.js:1:2)\n", "  at parse (lib/parse.js:3:4)\n");
        let output =
            format!("ok 1\nok 2\nnot ok 3\n{library}{library}{own}{library}  at tick (node:internal/timers:1:2)\n");
        assert_eq!(super::without_noise(&output), format!("ok 1\nnot ok 3\n{library}{own}{library}"));
    }
}
