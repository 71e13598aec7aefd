//! Any mix of direct tools at once.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, FutureExt, Shared, join_all};
use serde::Serialize;

use super::{Command, Entry, Excerpt, Git, Match, Output, Page, Search, ToolError, Tools, Written};
use crate::text;

/// The most of git's output that is returned.
const MAX_GIT_BYTES: usize = 1 << 20;

/// One use of a direct tool. Each is described at the method of [`Tools`] with its name.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Call {
    Read { path: PathBuf, first: usize, last: Option<usize> },
    Write { path: PathBuf, bytes: Vec<u8>, backups: PathBuf },
    Exists { path: PathBuf },
    List { folder: PathBuf, filter: Option<String>, recursive: bool, limit: usize },
    Glob { pattern: String, limit: usize },
    Search(Search),
    Run { command: String, timeout: Duration },
    Git(GitCall),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GitCall {
    Status,
    /// Changes to tracked files since a revision (by default, all that is not committed).
    Diff {
        since: Option<String>,
    },
    Log {
        count: usize,
    },
    /// Commits these paths or, with none, what is staged.
    Commit {
        message: String,
        paths: Vec<PathBuf>,
    },
}

#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Answer {
    Excerpt(Excerpt),
    Written(Written),
    Exists { exists: bool, is_dir: bool },
    Entries(Page<Entry>),
    Matches(Page<Match>),
    Ran(Output),
    Git { output: String, truncated: bool },
}

/// A failure is shared, because identical calls get one answer.
pub type Answered = Result<Answer, Arc<ToolError>>;

impl Tools {
    /// Makes all the calls at once and answers them in order. A failure stands in its own place and loses no other
    /// answer. Identical calls are made once, except for commands.
    pub async fn call_all(&self, calls: impl IntoIterator<Item = Call>) -> Vec<Answered> {
        let mut started: HashMap<Call, Shared<BoxFuture<'_, Answered>>> = HashMap::new();
        let start = |call: Call| self.call(call).map(|answer| answer.map_err(Arc::new)).boxed().shared();
        let answers = calls.into_iter().map(|call| match call {
            Call::Run { .. } => start(call),
            _ => started.entry(call.clone()).or_insert_with(|| start(call)).clone(),
        });
        join_all(answers.collect::<Vec<_>>()).await
    }

    /// Makes one call without blocking the runtime.
    pub async fn call(&self, call: Call) -> Result<Answer, ToolError> {
        match call {
            Call::Read { path, first, last } => {
                self.aside(move |tools| tools.read(path, first, last).map(Answer::Excerpt)).await
            }
            Call::Write { path, bytes, backups } => {
                self.aside(move |tools| tools.write(path, &bytes, &backups).map(Answer::Written)).await
            }
            Call::Exists { path } => {
                let found = self.exists(path)?;
                Ok(Answer::Exists { exists: found.is_some(), is_dir: found.is_some_and(|entry| entry.is_dir) })
            }
            Call::List { folder, filter, recursive, limit } => {
                self.aside(move |tools| tools.list(folder, filter.as_deref(), recursive, limit).map(Answer::Entries))
                    .await
            }
            Call::Glob { pattern, limit } => {
                self.aside(move |tools| tools.glob(&pattern, limit).map(Answer::Entries)).await
            }
            Call::Search(search) => self.aside(move |tools| tools.search(&search).map(Answer::Matches)).await,
            Call::Run { command, timeout } => self.run(Command::shell(command).timeout(timeout)).await.map(Answer::Ran),
            Call::Git(call) => {
                let whole = self.aside(move |tools| tools.git(&call)).await?;
                let truncated = whole.len() > MAX_GIT_BYTES;
                Ok(Answer::Git { output: text::head_and_tail(&whole, MAX_GIT_BYTES).into_owned(), truncated })
            }
        }
    }

    /// Runs a command in the project's folder, and masks what it printed.
    pub async fn run(&self, command: Command) -> Result<Output, ToolError> {
        let mut output = command.dir(self.project.root()).run().await?;
        output.stdout = self.masks.mask(&output.stdout).into_owned();
        output.stderr = self.masks.mask(&output.stderr).into_owned();
        Ok(output)
    }

    /// What git prints, with secrets masked and files of credentials left out. No hook runs.
    pub fn git(&self, call: &GitCall) -> Result<String, ToolError> {
        let git = self.project.git();
        let output = match call {
            GitCall::Status => git.status()?,
            GitCall::Log { count } => git.text(&["log", "-n", &count.to_string(), "--format=%h %as %s", "--", "."])?,
            GitCall::Diff { since } => diff(&git, since.as_deref())?,
            GitCall::Commit { message, paths } => {
                let paths = paths.iter().map(|path| self.project.resolve(path).map(|path| path.to_string()));
                let paths = paths.collect::<Result<Vec<_>, _>>()?;
                let paths: Vec<&str> = paths.iter().map(String::as_str).collect();
                if !paths.is_empty() {
                    git.text(&[&["add", "--"], &paths[..]].concat())?;
                }
                git.text(&[&["commit", "--message", message, "--"], &paths[..]].concat())?
            }
        };
        Ok(self.masks.mask(&output).into_owned())
    }

    /// Does blocking work on a thread of its own.
    pub(crate) async fn aside<T: Send + 'static>(&self, work: impl FnOnce(&Self) -> T + Send + 'static) -> T {
        let tools = self.clone();
        let done = tokio::task::spawn_blocking(move || work(&tools)).await;
        done.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()))
    }
}

fn diff(git: &Git, since: Option<&str>) -> Result<String, ToolError> {
    let base = match since {
        Some(revision) => git.commit_of(revision)?,
        // Before the first commit, everything is new.
        None => git.commit_of("HEAD").or_else(|_| git.text(&["hash-object", "-t", "tree", "/dev/null"]))?,
    };
    let options = ["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--no-renames", "--no-prefix", "--relative"];
    let whole = git.text(&[&options[..], &["--src-prefix=a/", "--dst-prefix=b/", &base, "--"]].concat())?;
    let (mut shown, mut hiding) = (String::new(), false);
    for line in whole.split_inclusive('\n') {
        if let Some(names) = line.strip_prefix("diff --git ") {
            hiding = crate::secrets::is_secret_file(names.trim_end().trim_end_matches('"'));
            shown.extend([line, if hiding { "(a file of credentials: its changes are not shown)\n" } else { "" }]);
        } else if !hiding {
            shown.push_str(line);
        }
    }
    Ok(shown)
}
