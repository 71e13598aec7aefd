//! Git, called so that it runs nothing that a project, or its tests, could have planted in `.git`.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::ToolError;

const SWITCHED_OFF: [(&str, &str); 7] = [
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("core.quotePath", "false"),
    ("commit.gpgSign", "false"),
    ("log.showSignature", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
];

/// Git gets these and no others: no provider key, and no `GIT_DIR` of a hook that started us.
const PASSED_ON: [&str; 9] =
    ["PATH", "HOME", "XDG_CONFIG_HOME", "TMPDIR", "TZ", "EMAIL", "GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_"];

/// Git in one folder.
#[derive(Debug, Clone)]
pub struct Git {
    dir: PathBuf,
    variables: Vec<(&'static str, PathBuf)>,
}

impl Git {
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), variables: Vec::new() }
    }

    /// With a variable such as `GIT_INDEX_FILE` set.
    pub fn with(mut self, variable: &'static str, value: impl AsRef<Path>) -> Self {
        self.variables.push((variable, value.as_ref().to_owned()));
        self
    }

    /// What the command printed, without its last line break.
    pub fn text(&self, args: &[&str]) -> Result<String, ToolError> {
        Ok(String::from_utf8_lossy(&self.bytes(args, &[])?).trim_end_matches('\n').to_owned())
    }

    pub fn bytes(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>, ToolError> {
        let name = args.iter().copied().find(|arg| *arg != "-c" && !arg.contains('=')).unwrap_or_default();
        let failed = |message: String| ToolError::Git { command: name.to_owned(), message };
        let mut git = self.command();
        if !matches!(name, "rev-parse" | "log" | "merge-base" | "ls-tree" | "commit-tree" | "update-ref") {
            self.switch_off_filters(&mut git, matches!(name, "add" | "hash-object"));
        }
        if !input.is_empty() {
            let spooled = tempfile::tempfile().and_then(|mut file| {
                file.write_all(input)?;
                file.rewind().map(|()| file)
            });
            git.stdin(spooled.map_err(|error| ToolError::io("a temporary file", error))?);
        }
        let output = git.args(args).output().map_err(|error| failed(format!("git could not be started ({error})")))?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = if output.stderr.is_empty() { &output.stdout } else { &output.stderr };
        let said = String::from_utf8_lossy(said);
        let why = if said.contains("clean filter") {
            " (runner runs no filter from .git/config: commit this file yourself)"
        } else {
            ""
        };
        Err(failed(format!("{}{why}", said.trim())))
    }

    /// The full name of the commit that `revision` means now.
    pub fn commit_of(&self, revision: &str) -> Result<String, ToolError> {
        self.text(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])
    }

    /// Changed and untracked files below the folder, one a line.
    pub fn status(&self) -> Result<String, ToolError> {
        self.text(&["status", "--short", "--ignore-submodules=dirty", "--", "."])
    }

    fn command(&self) -> Command {
        let passed_on = |name: &OsStr| {
            let name = name.to_string_lossy();
            PASSED_ON.iter().any(|kept| if kept.ends_with('_') { name.starts_with(kept) } else { name == *kept })
        };
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::vars_os().filter(|(name, _)| passed_on(name)));
        git.envs([("LC_ALL", "C"), ("GIT_OPTIONAL_LOCKS", "0"), ("GIT_TERMINAL_PROMPT", "0")]);
        git.envs([("GIT_LITERAL_PATHSPECS", "1"), ("GIT_NO_LAZY_FETCH", "1")]);
        git.envs(self.variables.iter().cloned()).current_dir(&self.dir).stdin(Stdio::null());
        for (key, value) in SWITCHED_OFF {
            git.args(["-c", &format!("{key}={value}")]);
        }
        // Its own group, so that a first Ctrl-C does not end it halfway through a task.
        std::os::unix::process::CommandExt::process_group(&mut git, 0);
        git
    }

    /// Filters in the repository's own settings are commands. Those of the user's settings (LFS) stay on.
    /// A command that `stores` a file fails if the file needs one: it might be what encrypts it.
    fn switch_off_filters(&self, git: &mut Command, stores: bool) {
        let pattern = r"^filter\..*\.(clean|smudge|process)$";
        let listed = self.command().args(["config", "--show-scope", "--name-only", "--get-regexp", pattern]).output();
        let listed = listed.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
        for (scope, key) in listed.lines().filter_map(|line| line.split_once('\t')) {
            if matches!(scope, "local" | "worktree") {
                git.env("RUNNER_NOTHING", "").arg(format!("--config-env={key}=RUNNER_NOTHING"));
                let filter = key.rsplit_once('.').map_or(key, |parts| parts.0);
                git.env("RUNNER_STORES", stores.to_string())
                    .arg(format!("--config-env={filter}.required=RUNNER_STORES"));
            }
        }
    }
}
