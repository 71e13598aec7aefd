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
use super::{Suite, TestRunCache, pattern, read};
use crate::config::{Checks, TestSettings};
use crate::task::{Cause, Reason};
use crate::text;
use crate::tools::{Change, Command, Confinement, Containment, Exit, Output, Project, ProjectPath, Refused};
use crate::workspace::Tree;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// The output that is read, and the part of it that is kept.
const READ_LIMIT: usize = 16 << 20;
const KEPT_LIMIT: usize = 256 << 10;
/// More failures than this would each get too little room to be understood.
const FAILURES_SHOWN: usize = 8;

/// These move, without a flag, pytest's cache out of the project and nyc's shims out of the home folder.
const SCRATCH_VARIABLES: [&str; 2] = ["TOX_ENV_DIR", "SPAWN_WRAP_SHIM_ROOT"];

/// The variable that gives a test command a folder to build in. It is kept, so that the next run builds only what changed.
pub(super) const BUILD_VARIABLE: &str = "RUNNER_BUILD";

/// Runs the suites of one task.
pub struct Tester {
    pub tree: Tree,
    pub settings: TestSettings,
    pub checks: Checks,
    /// The task's text, which tells what it is to mend.
    pub task: String,
    pub timeout: Option<Duration>,
    pub confinement: Confinement,
    /// For downloading the packages that the tests lack. `None` where the code may not reach the network at all.
    pub downloads: Option<Confinement>,
    pub installed: Option<Installed>,
    pub run_cache: Option<TestRunCache>,
    pub observe: Box<dyn Fn(Event) + Send + Sync>,
}

/// A second copy, with the packages that an edit asks for. Every run that has the edit's manifests happens there.
pub struct Installed {
    pub tree: Tree,
    pub confinement: Confinement,
    pub manifests: Vec<ProjectPath>,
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
    #[strum(to_string = "tests after, again")]
    AfterAgain,
    #[strum(to_string = "lines run")]
    Lines,
    #[strum(to_string = "download")]
    Download,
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
    /// What the run itself did to the project's files. It has been taken back.
    #[serde(skip)]
    pub written: Vec<Change>,
    pub refused: Vec<Refused>,
}

impl Tester {
    pub fn project(&self) -> &Project {
        &self.tree.project
    }

    /// Where a run on `changes` happens.
    pub(super) fn place_for(&self, changes: &[Change]) -> (&Tree, &Confinement) {
        let has_manifest =
            |installed: &&Installed| changes.iter().any(|change| installed.manifests.contains(&change.path));
        self.installed
            .as_ref()
            .filter(has_manifest)
            .map_or((&self.tree, &self.confinement), |other| (&other.tree, &other.confinement))
    }

    /// Runs `suite` on `changes`, from a clean state. Only a run that ended by itself is an `Ok`.
    /// `expected` is how long that should take at most, which counts unless the user has set a timeout.
    pub(super) async fn run(
        &self,
        suite: &Suite,
        stage: Stage,
        changes: &[Change],
        expected: Option<Duration>,
    ) -> Result<Arc<Run>, Reason> {
        let (command, (tree, _)) = (suite.to_string(), self.place_for(changes));
        (self.observe)(Event::Started { stage, command: command.clone() });
        let finished = |ms, output: &str, reused| {
            (self.observe)(Event::Finished { stage, command: command.clone(), ms, output: output.to_owned(), reused })
        };
        if let Some(run) = (stage == Stage::Before).then(|| self.remembered(suite)).flatten() {
            finished(0, &run.output, true);
            return Ok(run.into());
        }

        let cannot_start =
            |error: io::Error| Reason::new(Cause::TestsCannotStart, format!("`{suite}` cannot start: {error}"));
        // A wrapper's container sees the usual temporary folder. Under Landlock, that may be closed.
        let is_wrapped = matches!(self.confinement.sandbox.status(), Containment::Wrapper { .. });
        let scratch = tempfile::tempdir_in(if is_wrapped { std::env::temp_dir() } else { tree.layout.cache.clone() })
            .map_err(cannot_start)?;
        let results_folder = scratch.path().join("test-results");
        fs::create_dir(&results_folder).map_err(cannot_start)?;
        // A runner may write its results into the copy, which is reset as soon as the command ends.
        tree.put(changes)?;
        let (files, expected_files) = self.result_files(tree, suite, &results_folder).unzip();
        let process = self.command(changes, suite, files.flatten()).map_err(cannot_start)?;
        let process = SCRATCH_VARIABLES.iter().fold(process, |process, name| process.env(name, scratch.path()));
        let timeout = self.timeout(expected);
        let ended = tree.run(process.env(FOLDER_VARIABLE, &results_folder).timeout(timeout), changes).await?;

        let output = plain(tree, &anstream::adapter::strip_str(&(ended.stdout + &ended.stderr)).to_string());
        // The runner's note of where it put its results would make each prompt differ from the last.
        let output = pattern!(r"(?mi)^.*(generated xml file|written to).*/test-results/.*\n").replace_all(&output, "");
        let folder = format!("{}/", tree.project.absolute(&suite.folder).display()).replace("//", "/");
        let from_files =
            expected_files.and_then(|files| files.read(&output, |text| plain(tree, &text.replace(&folder, ""))));
        let written = tree.reset(false)?;
        let kept = text::head_and_tail(&output, KEPT_LIMIT).into_owned();
        finished(ended.ms, &kept, false);
        refuse_unfinished(&command, ended.exit, timeout, changes.is_empty())?;

        let (is_cut, mut report) = (ended.truncated && from_files.is_none(), read::output(&output));
        if let Some(from_files) = from_files {
            let printed = std::mem::replace(&mut report, from_files);
            // The names in a project's own JUnit files differ from the printed ones.
            if self.settings.junit.is_none() {
                report.add_printed(printed, !ended.exit.success());
            }
        }
        report.leave_out(self.settings.known_failing());
        let Output { exit, ms, refused, .. } = ended;
        Ok(Arc::new(Run { exit, ms, age: None, output: kept, report, is_cut, written, refused }))
    }

    /// Runs a command that rewrites files, and returns what it wrote.
    pub(super) async fn rewrite(
        &self,
        command: &str,
        stage: Stage,
        changes: &[Change],
    ) -> Result<(Output, Vec<Change>), Reason> {
        (self.observe)(Event::Started { stage, command: command.to_owned() });
        let process = self.command(changes, &Suite::at_top(command), None);
        let process = process
            .map_err(|error| Reason::new(Cause::TestsCannotStart, format!("`{command}` cannot start: {error}")))?;
        let (tree, timeout) = (self.place_for(changes).0, self.timeout(None));
        let mut ended = tree.run(process.timeout(timeout), changes).await?;
        let written = tree.reset(true)?;
        ended.stdout =
            plain(tree, &anstream::adapter::strip_str(&text::head_and_tail(&ended.stdout, KEPT_LIMIT)).to_string());
        (self.observe)(Event::Finished {
            stage,
            command: command.to_owned(),
            ms: ended.ms,
            output: ended.stdout.clone(),
            reused: false,
        });
        refuse_unfinished(command, ended.exit, timeout, changes.is_empty()).map(|()| (ended, written))
    }

    /// Why this command fails on the code as it is, if it does.
    pub async fn try_out(&self, command: &str) -> Result<Option<String>, Reason> {
        let run = self.run(&Suite::at_top(command), Stage::Try, &[], None).await?;
        Ok((!run.exit.success()).then(|| super::judge::finding(&run)))
    }

    pub(super) fn timeout(&self, expected: Option<Duration>) -> Duration {
        let chosen = self.timeout.or(self.settings.timeout.as_ref().map(|span| span.0));
        chosen.unwrap_or(expected.unwrap_or(Duration::MAX).min(DEFAULT_TIMEOUT))
    }

    fn command(&self, changes: &[Change], suite: &Suite, files: Option<ResultFiles>) -> io::Result<Command> {
        let ((tree, confinement), mut line) = (self.place_for(changes), Cow::from(&suite.command));
        let (setup, arguments) = files.map_or(("", ""), |files| (files.setup, files.arguments));
        let folder = tree.project.absolute(&suite.folder);
        // The copy's own code and packages must stay on a search path that the command sets.
        if confinement.env.contains_key("PYTHONPATH") && !line.contains("$PYTHONPATH") {
            line = pattern!(r"\bPYTHONPATH=[^\s;&|]+").replace_all(&suite.command, r#"$0:"$$PYTHONPATH""#);
        }
        // One stream, because cargo names a test binary on one and its tests on the other.
        let script = format!("exec 2>&1\n{setup}\n{line} {arguments}");
        let mut command = confinement.apply(Command::shell(script)).env("PYTHONDONTWRITEBYTECODE", "1");
        // pnpm 11 and uv would install the packages again whenever they find them in another folder.
        command = command.env("pnpm_config_verify_deps_before_run", "false");
        if folder.ancestors().any(|up| up.starts_with(&tree.layout.top) && up.join(".venv").exists()) {
            command = command.env("UV_NO_SYNC", "1");
        }
        if suite.command.contains(BUILD_VARIABLE) {
            let build = tree.layout.cache.join("builds").join(text::digest(suite.folder.as_str()));
            fs::create_dir_all(&build)?;
            command = command.env(BUILD_VARIABLE, build);
            command = command.env("CMAKE_BUILD_PARALLEL_LEVEL", thread::available_parallelism()?.to_string());
        }
        Ok(self.settings.with_variables(command).dir(folder).output_limit(READ_LIMIT))
    }

    /// What makes the suite write result files, and where those will be. The settings come first.
    fn result_files(&self, tree: &Tree, suite: &Suite, own_folder: &Path) -> Option<(Option<ResultFiles>, Expected)> {
        let folder = tree.project.absolute(&suite.folder);
        if let Some(glob) = &self.settings.junit {
            return Some((None, Expected::new(&folder, Some(glob.clone()), Format::Junit)));
        }
        let files = suite.result_files?;
        let glob = files.written_to.and_then(|glob| globset::Glob::new(glob).ok());
        Some((Some(files), Expected::new(if glob.is_some() { &folder } else { own_folder }, glob, files.format)))
    }
}

fn refuse_unfinished(command: &str, exit: Exit, timeout: Duration, on_old_code: bool) -> Result<(), Reason> {
    match exit {
        Exit::Cancelled => Err(Reason::new(Cause::Cancelled, "cancelled while the tests ran")),
        Exit::TimedOut => {
            let code = if on_old_code { ", on the code as it was before any edit" } else { "" };
            let reason = Reason::new(Cause::TestsTimedOut, format!("`{command}` timed out after {timeout:?}{code}"));
            let reason = Reason { is_final: on_old_code, ..reason };
            Err(reason.hint("if the tests are only slow, raise --test-timeout or `timeout` under [test]"))
        }
        _ => Ok(()),
    }
}

/// With paths relative to the project, so that every copy gives the same names.
fn plain(tree: &Tree, output: &str) -> String {
    let (output, root) = (output.replace("\r\n", "\n"), tree.project.root().display());
    let output = output.replace(&format!("file://{root}/"), "").replace(&format!("{root}/"), "");
    output.replace(&format!("{}/", tree.layout.home.display()), "~/")
}

impl Run {
    pub fn altered(&self) -> Vec<ProjectPath> {
        self.written.iter().map(|change| change.path.clone()).collect()
    }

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
