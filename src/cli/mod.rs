//! The command line: one file a command. With `web`, the only code that prints.

mod add;
mod agents;
mod compare;
mod context;
mod database;
mod decide;
mod doctor;
mod findings;
mod help;
mod init;
mod input;
mod jsonl;
mod keys;
mod limits;
mod list;
mod mcp;
mod merge;
mod options;
mod output;
mod progress;
mod prune;
mod retry;
mod review;
mod run;
mod scan;
mod schedule;
mod serve;
mod show;
mod signals;
mod stats;
mod tool;
mod workers;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::config::Places;
use crate::error::{Error, Result};
use crate::task::ProjectId;
use crate::tools::Project;
use crate::worker::Queue;

const EXAMPLES: &str = "\
Examples:
  runner add \"mean() is off by one\" --run     Fix it now, and print the report
  runner add \"retry uploads\" --deliver stage  Queue it, to be approved later
  runner run -j 4                             Work the queue
  runner review                               Decide on what waits for you
  runner scan                                 Look for security faults

Exit status: 0 done or staged; 1 a task failed or asks a question, or findings reach --fail-on;
2 wrong usage or settings; 3 could not finish, and the work is still queued.";

/// A queue of coding tasks: context gathered for free, one call that writes, an edit checked by your tests.
#[derive(Parser)]
#[command(name = "runner", bin_name = "runner", version, after_help = EXAMPLES, max_term_width = 100)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// Work as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// The queue's file instead of runner/tasks.db in your data folder, or a shared queue's postgres:// address
    #[arg(long, global = true, env = "RUNNER_DB", hide_env_values = true, value_name = "FILE|URL")]
    db: Option<std::ffi::OsString>,
    #[arg(skip)]
    shared: Option<Result<std::sync::Arc<crate::store::Address>>>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    /// Also show a report's context, steps and timings
    #[arg(long, short, global = true)]
    verbose: bool,
}

// Only the chosen command's options are built, so that it starts sooner. A doc comment on a struct of options would
// replace the text here.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Queue a task, and print its id
    Add(Box<add::AddArgs>),
    /// Work the queue until nothing is due
    ///
    /// It first recovers interrupted tasks and fires due schedules. Any number of these can share one queue. The first Ctrl-C or SIGTERM finishes what is running; the second stops
    /// it and queues it again.
    Run(run::RunArgs),
    /// Go through all that waits for you, one key for each decision
    Review(review::ReviewArgs),
    /// List the workers that are alive, and what each is doing
    Workers,
    /// Show the spending limits, or set those of a shared queue
    Limits(limits::Args),
    /// List this project's tasks, first those that need you
    ///
    /// The order is: questions, staged changes, branches to merge, failures of the last 7 days, running, queued, and then
    /// the rest, the latest first. A change with several revisions has one row.
    List(list::ListArgs),
    /// Show a task's report
    Show(show::ShowArgs),
    /// Show success rate, calls, tokens, cost and time, by agent, model and day
    ///
    /// A task succeeded if it was delivered or is staged, and was not rejected or undone. The cost per proven fix is
    /// all that was spent, on failures too, over the proven fixes. Each call counts on its own day and for its own
    /// model.
    Stats(stats::StatsArgs),
    /// Review every project's tasks in a browser
    ///
    /// It listens on this machine only, and the address that it prints holds the token without which nothing is shown.
    Serve(serve::ServeArgs),
    /// Show what `add` would send, why, and the price; nothing is sent
    Context(Box<context::ContextArgs>),
    /// Apply a staged change, testing it again if the tree has moved on
    Approve(decide::Ids),
    /// Test a task's branch on today's code, and merge it into the current branch
    ///
    /// A conflict or a failing test changes nothing, and `amend` can then bring the branch up to date.
    Merge(merge::MergeArgs),
    /// Build on a change that is applied, staged or on a branch; the result is one change to review
    ///
    /// This adds a task, which has the earlier one's options unless others are given, and delivers to the same place.
    Amend(Box<retry::AmendArgs>),
    /// Answer a task's question, and queue it to go on
    Answer(retry::AnswerArgs),
    /// Drop a staged change or a task's branch; for an amendment, go back to the revision before
    Reject(decide::RejectArgs),
    /// Take a failed task out of the inbox; it stays failed
    Clear(decide::Ids),
    /// Take an applied change back, with its later revisions, keeping what you have changed since
    Undo(decide::Ids),
    /// Queue a failed, cancelled or undone task again; the model is told what happened
    ///
    /// Options that are not given stay as they were, and --file adds to the earlier files. --max-calls counts the
    /// further calls.
    Retry(Box<retry::RetryArgs>),
    /// Stop a task that is queued, running or waiting for an answer
    Cancel(decide::Ids),
    /// Wait until a task has ended, and exit as it did
    Wait(decide::Ids),
    /// Delete old tasks with their reports and backups, so that they can no longer be undone
    ///
    /// What is staged, unfinished or depended on is spared, and so is the last run of each schedule. `stats` still
    /// counts what is deleted.
    Prune(prune::PruneArgs),
    /// Look for vulnerabilities and secrets, and have what is new triaged in one call
    Scan(Box<scan::ScanArgs>),
    /// List what scans have found in this project, dismiss a finding, or export a baseline
    Findings(findings::FindingsArgs),
    /// Run an agent by the clock, or when files change
    #[command(subcommand)]
    Schedule(schedule::ScheduleCommand),
    /// Run the same tasks in several modes and models, and set the results side by side
    ///
    /// Every call is paid for, within the usual limits. None of your files is changed.
    Compare(Box<compare::CompareArgs>),
    /// Find the tests, formatters and linters, try them, and write .runner/config.toml
    Init,
    /// Serve this project to another agent, as an MCP server on standard input and output
    ///
    /// Its tools are add, list, show, context and scan. None of them calls a model or approves a change.
    Mcp,
    /// List the agents, and where each comes from
    Agents,
    /// Check the queue, settings, model, tests, sandbox, forge and git
    Doctor(doctor::DoctorArgs),
    /// Use a direct tool, as the agents do
    #[command(subcommand)]
    Tool(tool::ToolCommand),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

/// The outcome of a command that finished without an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Done,
    Failed,
    Unfinished,
    Usage,
}

impl Global {
    fn start(&self) -> PathBuf {
        self.dir.clone().unwrap_or_else(|| ".".into())
    }

    fn project(&self) -> Result<Project> {
        Ok(Project::find(self.start())?)
    }

    fn project_id(&self, queue: &Queue) -> Result<ProjectId> {
        Ok(queue.projects().enter(&self.project()?)?.id())
    }

    fn database(&self) -> Option<&std::path::Path> {
        self.db.as_ref().filter(|db| !db.is_empty()).map(AsRef::as_ref)
    }

    fn places(&self) -> Result<Places> {
        if self.shared.is_some() { Places::for_shared_queue() } else { Places::find(self.database()) }
    }

    fn queue(&self) -> Result<Queue> {
        match self.shared.clone() {
            Some(address) => {
                let mut queue = Queue::connect(address?, progress::observer())?;
                queue.store.here = self.project().and_then(|project| queue.projects().enter(&project)).ok();
                Ok(queue)
            }
            None => Queue::open(self.database(), progress::observer()),
        }
    }
}

async fn dispatch(global: &Global, command: Command) -> Result<Status> {
    match command {
        Command::Add(args) => add::add(global, *args).await,
        Command::Run(args) => run::run(global, args).await,
        Command::Workers => workers::workers(global),
        Command::Limits(args) => limits::limits(global, args),
        Command::List(args) => list::list(global, args),
        Command::Show(args) => show::show(global, args),
        Command::Stats(args) => stats::stats(global, args),
        Command::Serve(args) => serve::serve(global, args).await,
        Command::Context(args) => context::context(global, *args).await,
        Command::Approve(ids) => decide::decide(global, decide::Action::Approve, ids).await,
        Command::Clear(ids) => decide::decide(global, decide::Action::Clear, ids).await,
        Command::Reject(args) => {
            decide::decide(global, if args.all { decide::Action::Drop } else { decide::Action::Reject }, args.ids).await
        }
        Command::Review(args) => review::review(global, args).await,
        Command::Undo(ids) => decide::decide(global, decide::Action::Undo, ids).await,
        Command::Cancel(ids) => decide::decide(global, decide::Action::Cancel, ids).await,
        Command::Wait(ids) => decide::decide(global, decide::Action::Wait, ids).await,
        Command::Retry(args) => retry::retry(global, *args).await,
        Command::Answer(args) => retry::answer(global, args).await,
        Command::Amend(args) => retry::amend(global, *args).await,
        Command::Merge(ids) => merge::merge(global, ids).await,
        Command::Prune(args) => prune::prune(global, args),
        Command::Scan(args) => scan::scan(global, *args).await,
        Command::Findings(args) => findings::findings(global, args),
        Command::Schedule(command) => schedule::schedule(global, command).await,
        Command::Compare(args) => compare::compare(global, *args).await,
        Command::Init => init::init(global).await,
        Command::Mcp => mcp::mcp(global).await,
        Command::Agents => agents::agents(global),
        Command::Doctor(args) => doctor::doctor(global, args).await,
        Command::Tool(command) => tool::tool(global, command).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "runner", &mut script);
            output::raw(&script).map(|()| Status::Done)
        }
    }
}

/// Runs the command line of this process.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let typed = help::grouped(Cli::command()).get_matches();
    let Cli { mut global, command } = Cli::from_arg_matches(&typed).unwrap_or_else(|error| error.exit());
    global.shared = database::take_address(global.db.as_deref());
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let outcome = runtime.map_err(Error::unfinished).and_then(|runtime| {
        let outcome = runtime.block_on(dispatch(&global, command));
        // An embedded model may still be computing a reply that nobody waits for.
        runtime.shutdown_background();
        outcome
    });
    let status = outcome.unwrap_or_else(|error| {
        output::error(&error, global.json);
        error.kind().into()
    });
    ExitCode::from(match status {
        Status::Done => 0,
        Status::Failed => 1,
        Status::Usage => 2,
        Status::Unfinished => 3,
    })
}

impl From<crate::error::ErrorKind> for Status {
    fn from(kind: crate::error::ErrorKind) -> Self {
        use crate::error::ErrorKind;
        match kind {
            ErrorKind::Failed => Self::Failed,
            ErrorKind::Usage => Self::Usage,
            ErrorKind::Unfinished => Self::Unfinished,
        }
    }
}

impl From<&crate::store::Task> for Status {
    fn from(task: &crate::store::Task) -> Self {
        use crate::task::{Fate, State};
        match task.state {
            State::Succeeded | State::Staged | State::Undone => Self::Done,
            State::Failed | State::Cancelled | State::NeedsAnswer => Self::Failed,
            _ if task.reason.as_ref().is_some_and(|reason| reason.cause.fate() == Fate::Misconfigured) => Self::Usage,
            State::Queued | State::Running => Self::Unfinished,
        }
    }
}
