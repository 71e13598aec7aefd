//! The vocabulary of the product.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::secrets::Masks;

/// An enum that is written as one kebab-case word in JSON, SQL, settings and on the command line, and read in any case.
macro_rules! word_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident),* $(,)? }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, clap::ValueEnum, strum::Display, strum::EnumString, strum::VariantNames)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
        pub enum $name { $($(#[$variant_meta])* $variant),* }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                let word = String::deserialize(deserializer)?;
                word.parse().map_err(|_| serde::de::Error::unknown_variant(&word, <Self as strum::VariantNames>::VARIANTS))
            }
        }
    };
}
pub(crate) use word_enum;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TaskId(pub i64);

impl std::fmt::Display for TaskId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::str::FromStr for TaskId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim_start_matches('#').parse().map(Self).map_err(|_| "a task id is a number from `runner list`")
    }
}

/// Names a project in the queue: the absolute path of its folder, or the address of its remote.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ProjectId(String);

impl ProjectId {
    pub fn folder(root: &Path) -> Self {
        Self(root.to_string_lossy().into_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// `None` for a remote.
    pub fn path(&self) -> Option<&Path> {
        Some(Path::new(&self.0)).filter(|path| path.is_absolute())
    }

    /// Whether it is a folder that has been moved or deleted.
    pub fn is_gone(&self) -> bool {
        self.path().is_some_and(|path| path.try_exists().is_ok_and(|exists| !exists))
    }
}

/// An id as it was stored or shown, or a remote's address. A remote on this machine must be written as `file://`.
impl From<&str> for ProjectId {
    fn from(id: &str) -> Self {
        Self(id.to_owned())
    }
}

impl std::fmt::Display for ProjectId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

word_enum!(State { Queued, Running, NeedsAnswer, Staged, Succeeded, Failed, Cancelled, Undone });

impl State {
    pub fn is_unfinished(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

word_enum!(
    /// How much the tests say about a change that was kept.
    Verdict { Proven, NoRegressions, Unverified }
);

word_enum!(Delivery {
    /// Keep the edit in the working tree
    Apply,
    /// Hold the checked edit until `approve`
    Stage,
    /// Commit the edit to the branch runner/ID
    Branch,
    /// The same, then push the branch and open a pull request
    Pr,
});

impl Delivery {
    /// Whether the task commits its change.
    pub fn makes_branch(self) -> bool {
        matches!(self, Self::Branch | Self::Pr)
    }
}

word_enum!(Mode {
    /// Gather context with code, look if needed, then make one call that writes
    Direct,
    /// A tool loop with search, list, read and edit
    Tools,
    /// A tool loop with one sandboxed shell
    Shell,
    /// A tool loop with all of these
    Both,
});

word_enum!(Severity { Low, Medium, High, Critical });

word_enum!(
    /// Why a task ended without a result, or is waiting.
    Cause {
        // The reply
        Malformed, NeedsMore, Question, Declined, NoChange, EditRefused, TestsProtected,
        // The tests
        TestsCannotStart, TestsTimedOut, TestsFailed, Regression, NothingFixed, FindingRemains, ScannerFailed,
        // The model
        NoModel, BadKey, QuotaSpent, Refusal, CutOff, PromptTooLong, ProviderDown, ProviderError, Batch, BatchFailed,
        // Limits
        TaskLimit, DailyLimit, AttemptLimit, LoopLimit,
        // The surroundings
        Settings, Environment, NoRoom, ProjectMissing, CopyUnusable, Conflict, Dependency, Interrupted, Cancelled, Rejected, Amended, NothingNew,
        ForgeDown, OtherWorker, Other,
    }
);

/// What happens to a task that cannot go on: it fails, or it is queued again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// It fails because of the reply, so another reply may succeed.
    Rejected,
    Failed,
    /// It is queued again after a growing delay, a limited number of times.
    BackOff,
    /// It stays queued until the budget allows a call, or until it is run again.
    Wait,
    /// It stays queued until the user has fixed the settings.
    Misconfigured,
    /// It waits for a person's answer.
    Ask,
    Cancelled,
}

impl Cause {
    pub fn fate(self) -> Fate {
        use Cause::*;
        match self {
            Malformed | NeedsMore | NoChange | EditRefused | TestsProtected | TestsTimedOut | TestsFailed
            | Regression | NothingFixed | FindingRemains => Fate::Rejected,
            Declined | TestsCannotStart | Refusal | CutOff | PromptTooLong | ProviderError | TaskLimit
            | AttemptLimit | LoopLimit | Conflict | Dependency | CopyUnusable | ScannerFailed | Other => Fate::Failed,
            ProviderDown | BatchFailed | Environment => Fate::BackOff,
            Batch | QuotaSpent | DailyLimit | Interrupted | NoRoom | ProjectMissing | ForgeDown | OtherWorker => {
                Fate::Wait
            }
            Question => Fate::Ask,
            NoModel | BadKey | Settings => Fate::Misconfigured,
            Cancelled | Rejected | Amended | NothingNew => Fate::Cancelled,
        }
    }
}

/// What went wrong, for a person: its kind, what happened, and what to try.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Reason {
    pub cause: Cause,
    pub message: String,
    pub hint: Option<String>,
    /// How long the provider asked us to wait before the next request.
    #[serde(skip)]
    pub retry_after: Option<std::time::Duration>,
    /// The provider whose calls are paused while the task waits for this reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paused: Option<String>,
    /// Another reply would end the same way, so none is asked for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_final: bool,
}

impl Reason {
    pub fn new(cause: Cause, message: impl ToString) -> Self {
        Self { cause, message: message.to_string(), hint: None, retry_after: None, paused: None, is_final: false }
    }

    /// Whether the reply is at fault, so that another may do better.
    pub fn blames_reply(&self) -> bool {
        self.cause.fate() == Fate::Rejected && !self.is_final
    }

    pub fn masked(self, masks: &Masks) -> Self {
        let mask = |text: &str| masks.mask(text).into_owned();
        Self { message: mask(&self.message), hint: self.hint.as_deref().map(mask), ..self }
    }

    pub fn hint(self, hint: impl ToString) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }
}

/// What model calls used.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub calls: u32,
    pub input_tokens: u64,
    /// The part of the input that was read from the provider's cache.
    #[serde(default)]
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// The part of the output that was thinking.
    #[serde(default)]
    pub reasoning_tokens: u64,
    /// `None` when a model's price is unknown.
    pub cost_usd: Option<f64>,
}

impl Default for Usage {
    fn default() -> Self {
        Self { calls: 0, input_tokens: 0, cached_tokens: 0, output_tokens: 0, reasoning_tokens: 0, cost_usd: Some(0.0) }
    }
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input_tokens + self.output_tokens
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.input_tokens += other.input_tokens;
        self.cached_tokens += other.cached_tokens;
        self.output_tokens += other.output_tokens;
        self.reasoning_tokens += other.reasoning_tokens;
        self.cost_usd = self.cost_usd.zip(other.cost_usd).map(|(a, b)| a + b);
    }
}

/// A reply's statement that it changes an existing test in this file, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestEdit {
    pub path: String,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub question: String,
    pub answer: String,
}

/// A branch, and the commit that it was at.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tip {
    pub name: String,
    pub commit: String,
}

/// The issue that a task was made for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IssueLink {
    pub number: u64,
    pub url: String,
}

/// Where a checked change went.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "to", rename_all = "kebab-case")]
pub enum Delivered {
    /// Applied to the working tree. Lists the folders that were created for it, deepest first.
    Tree {
        new_folders: Vec<String>,
    },
    /// With a digest of the tree that it was checked against, or the commit if it is bound for a branch.
    Stage {
        checked_against: String,
    },
    Branch {
        name: String,
        commit: String,
    },
}

/// What was asked for. It is stored as JSON, so every field added later needs a default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub agent: String,
    pub description: String,
    /// Relative to the project.
    pub files: Vec<String>,
    /// An error message or a stack trace.
    pub log: Option<String>,
    pub test: Option<String>,
    pub no_test: bool,
    pub test_timeout_seconds: Option<u64>,
    pub allow_test_edits: Vec<String>,
    pub deliver: Option<Delivery>,
    /// The commit that the work starts from, in place of the user's files.
    pub base: Option<String>,
    pub mode: Option<Mode>,
    pub model: Option<String>,
    pub max_calls: Option<u32>,
    /// Set by `retry --max-calls`, in place of `max_calls` until the next retry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub further_calls: Option<u32>,
    /// Whether the calls go through a batch API. `None` leaves it to the settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<bool>,
    /// Tokens of code in the prompt.
    pub budget: Option<usize>,
    /// The loop mode to go on in when `direct` fails, and the model for it.
    pub escalate: Option<Mode>,
    pub escalate_model: Option<String>,
    /// What the model has asked, and what `runner answer` told it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<Answer>,
    /// Set by `retry --same-reply`: a loop plays its stored replies, and asks for no more.
    pub same_reply: bool,
    /// Set by `retry --accept-red`: tests that failed before the edit may go on failing.
    pub accept_red: bool,
    /// The SQLite file that the `sql` tool reads.
    pub database: Option<PathBuf>,
    pub scan: ScanOptions,
    /// The id of the finding that this task is to remove.
    pub fixes: Option<String>,
    /// The first task of the series whose change this one builds on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amends: Option<TaskId>,
    /// The branch that the user was on. If the remote has it, the change is meant for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub into: Option<String>,
    /// Amendments inherit it, and with it the limits on a stranger's text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issue: Option<IssueLink>,
    /// The label that a schedule polls for. The rest is then the options of each issue's task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issues: Option<String>,
    /// The last of the reviews that this amendment answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<u64>,
    /// A trial for `compare`: it delivers nothing.
    pub trial: bool,
    /// The few variables that find the project's tools, as they were when the task was added.
    pub environment: BTreeMap<String, String>,
}

impl Request {
    pub fn makes_branch(&self) -> bool {
        self.deliver.is_some_and(Delivery::makes_branch)
    }

    /// Whether a stranger may have written its text.
    pub fn is_from_issue(&self) -> bool {
        self.issue.is_some() || self.issues.is_some()
    }
}

/// What a scan is asked for beyond its paths, which are the request's `files`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ScanOptions {
    pub no_triage: bool,
    pub no_fix: bool,
    /// Whether a model reviews the code. `None` leaves it to the settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<bool>,
    pub since: Option<String>,
    pub baseline: Option<PathBuf>,
    /// Another scanner's SARIF, in place of the built-in scan.
    pub import: Option<PathBuf>,
}
