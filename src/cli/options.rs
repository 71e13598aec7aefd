//! The options of a task, which `add`, `retry`, `amend`, `context`, `schedule add` and `compare` share.

use std::path::PathBuf;

use clap::Args;

use super::Global;
use crate::error::{Error, Result};
use crate::task::{Delivery, Mode, Request, TaskId};
use crate::time::{self, Span};
use crate::tools::Project;
use crate::worker::Draft;

#[derive(Args, Clone)]
pub struct TaskOptions {
    /// The agent to do it; `runner agents` lists them [default: developer]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Files or folders that the model must see
    #[arg(long, num_args = 1.., value_name = "PATH")]
    file: Vec<PathBuf>,
    /// A file with the error message or stack trace
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// The test command, run exactly as given; it must pass afterwards
    #[arg(long, value_name = "CMD")]
    test: Option<String>,
    /// Run no tests; the change is then staged as unverified
    #[arg(long, conflicts_with = "test")]
    no_test: bool,
    /// How long one test run may take, such as 90s or 20m
    #[arg(long, value_name = "TIME")]
    test_timeout: Option<Span>,
    /// Let the reply change these tests; the change is then always staged
    #[arg(long, value_name = "GLOB")]
    allow_test_edits: Vec<String>,
    /// What becomes of a checked change [default: apply, or pr for an issue]
    #[arg(long, ignore_case = true, value_name = "HOW")]
    deliver: Option<Delivery>,
    /// The commit to start from; for a pull request, also the branch to merge into [default for a branch: HEAD]
    #[arg(long, visible_alias = "ref", value_name = "REV")]
    base: Option<String>,
    /// The most model calls, looks included; each is told why the last failed [default: up to three looks, one call that writes, and two repairs]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100))]
    max_calls: Option<u32>,
    #[command(flatten)]
    batch: BatchOptions,
    /// For a security scan: have a model read the code too, which costs money
    #[arg(long)]
    review: bool,
    /// The most tokens of code in the prompt [default: 20000]
    #[arg(long, value_name = "TOKENS", value_parser = tokens)]
    budget: Option<usize>,
    /// If `direct` fails, go on in this loop mode
    #[arg(long, ignore_case = true, value_name = "MODE")]
    escalate: Option<Mode>,
    /// The model to go on with
    #[arg(long, value_name = "MODEL")]
    escalate_model: Option<String>,
    /// The SQLite file for the analyst to query
    #[arg(long, visible_alias = "sqlite", value_name = "FILE")]
    database: Option<PathBuf>,
    /// Higher runs first [default: 0]
    #[arg(long, allow_negative_numbers = true, value_name = "N")]
    priority: Option<i32>,
}

#[derive(Args, Clone, Copy)]
pub struct BatchOptions {
    /// Use the provider's batch API: half the price, and up to a day for each reply
    #[arg(long, overrides_with = "no_batch")]
    batch: bool,
    /// Call the model at once, whatever the settings say
    #[arg(long)]
    no_batch: bool,
}

impl BatchOptions {
    pub fn choice(self) -> Option<bool> {
        (self.batch || self.no_batch).then_some(self.batch)
    }
}

// One mode and one model; `compare` takes several of each.
#[derive(Args, Clone, Default)]
pub struct ModelOptions {
    /// How the model works [default: the agent's]
    #[arg(long, ignore_case = true)]
    pub mode: Option<Mode>,
    /// PROVIDER/NAME, of anthropic, openai, gemini, openrouter, ollama, bedrock, foundry, azure or vertex; local; or one from your settings [env: RUNNER_MODEL]
    #[arg(long)]
    pub model: Option<String>,
}

#[derive(Args, Clone)]
pub struct WhenOptions {
    /// Wait until this task has succeeded, and fail if it fails
    #[arg(long, value_name = "ID")]
    after: Option<TaskId>,
    /// Not before this: 2h, 22:00, "tomorrow 9am", "2027-01-05 03:00"
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
}

pub fn tokens(typed: &str) -> Result<usize, &'static str> {
    let digits = typed.trim().to_lowercase().replace(['_', ','], "");
    let (digits, scale) = digits.strip_suffix('k').map_or((digits.as_str(), 1), |thousands| (thousands, 1000));
    let tokens = digits.parse::<usize>().ok().and_then(|number| number.checked_mul(scale));
    tokens
        .filter(|tokens| (1..=10_000_000).contains(tokens))
        .ok_or("write a number of tokens from 1 to 10000000, like 8000 or 8k")
}

impl TaskOptions {
    /// The task's text. In `--file a.py "fix it"` the option has taken it for one more path.
    pub fn text(&mut self, global: &Global, project: &Project, given: Option<String>) -> Result<String> {
        let several = self.file.len() > 1;
        let is_text = |last: &mut PathBuf| several && !project.root().join(global.path_in(project, last)).exists();
        global
            .text(given.or_else(|| Some(self.file.pop_if(is_text)?.to_string_lossy().into_owned())).unwrap_or_default())
    }

    /// A new task.
    pub fn draft(
        mut self,
        global: &Global,
        project: &Project,
        description: String,
        model: ModelOptions,
    ) -> Result<Draft> {
        self.agent.get_or_insert_with(|| if self.review { "security" } else { "developer" }.into());
        self.given(global, project, description, model)
    }

    /// The options that were given, with all others unset.
    pub fn given(self, global: &Global, project: &Project, description: String, model: ModelOptions) -> Result<Draft> {
        let database = self.database.map(|file| {
            let found =
                file.canonicalize().or_else(|_| project.root().join(global.path_in(project, &file)).canonicalize());
            found.map_err(|error| Error::usage(format!("{} cannot be read: {error}", file.display())))
        });
        let request = Request {
            agent: self.agent.unwrap_or_default(),
            description,
            files: self.file.iter().map(|file| global.path_in(project, file).to_string_lossy().into_owned()).collect(),
            log: self.log.map(|file| global.text_of(&file)).transpose()?,
            test: self.test,
            no_test: self.no_test,
            test_timeout_seconds: self.test_timeout.map(|span| span.0.as_secs_f64().ceil() as u64),
            allow_test_edits: self.allow_test_edits,
            deliver: self.deliver,
            base: self.base,
            mode: model.mode,
            model: model.model,
            max_calls: self.max_calls,
            batch: self.batch.choice(),
            budget: self.budget,
            escalate: self.escalate,
            escalate_model: self.escalate_model,
            database: database.transpose()?,
            scan: crate::task::ScanOptions { review: self.review.then_some(true), ..Default::default() },
            ..Request::default()
        };
        Ok(Draft { request, priority: self.priority, ..Draft::default() })
    }
}

impl WhenOptions {
    pub fn apply(self, draft: Draft) -> Result<Draft> {
        let at = self.at.map(|typed| time::parse_moment(&typed, &jiff::ZonedDateTime::now())).transpose();
        Ok(Draft { at: at.map_err(Error::usage)?, after: self.after, ..draft })
    }
}
