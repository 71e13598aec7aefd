//! The agents: one short pipeline for each kind. Start with [`developer`].

mod amend;
mod answer;
mod ask;
mod batch;
mod brief;
mod deliver;
mod developer;
mod earlier;
mod evaluate;
mod extras;
mod forges;
mod history;
mod instructions;
mod job;
mod loop_developer;
mod merge;
mod prompt;
mod proposal;
pub mod record;
mod remedy;
mod repeat;
mod replies;
mod rescan;
mod review;
mod security;
mod site;
mod syntax;
mod target;
mod templates;
mod tool_loop;
mod triage;

pub use amend::Series;
pub use brief::{Brief, known_secrets};
pub use deliver::commit_again;
pub use job::{Event, Job, Observer};
pub use loop_developer::check_loop;
pub use merge::merge;
pub use prompt::{Prompt, Wanted};
pub use review::{approve, undo};
pub use target::{Disclosure, Target};
pub use tool_loop::{Claim, Queried};

use self::evaluate::Candidate;
use crate::config::Kind;
use crate::store::{Ending, Store};
use crate::task::{Cause, Mode, Reason};
use crate::workspace::Tree;

/// Why a task has no result. The reason's cause decides whether it fails or waits.
#[derive(Debug)]
pub struct Stop {
    pub reason: Reason,
    /// The last change that was tried, for the report. Empty if there was none.
    pub last: Candidate,
}

impl From<Reason> for Stop {
    fn from(reason: Reason) -> Self {
        Self { reason, last: Candidate::default() }
    }
}

/// The tree that a claimed task works in, and the task as it is told of those that it builds on.
pub async fn open(job: &Job) -> Result<(Job, Tree), Reason> {
    let job = &target::aim(job).await?;
    if let Some(series) = Series::before(&job.store, &job.task)? {
        return series.open(job).await;
    }
    let brief = job.brief.clone().following(&job.store, job.task.after)?;
    let tree = brief.site().tree(&job.store).await?;
    Ok((Job { brief, ..job.clone() }, tree))
}

/// Works a claimed task in its tree. Whatever the ending does not leave in the tree, the caller rolls back.
pub async fn run(job: &Job, tree: &mut Tree) -> Result<Ending, Stop> {
    if let Some(ending) = remedy::obsolete(job, tree)? {
        return Ok(ending);
    }
    match job.brief.agent.kind {
        Kind::Edit => match (job.brief.mode(), loop_developer::escalated(&job.brief)) {
            (Mode::Direct, None) => developer::run(job, tree).await,
            (Mode::Direct, Some(stronger)) => loop_developer::escalating(job, tree, stronger).await,
            _ => loop_developer::run(job, tree).await,
        },
        Kind::Answer => Ok(answer::run(job, tree).await?),
        Kind::Audit => Ok(security::run(job, tree).await?),
    }
}

/// A prompt that was not sent.
pub struct Preview {
    pub prompt: Prompt,
    /// Whether the task would send a look first, and how many calls it could make in the mode `direct`.
    pub starts_with_look: bool,
    pub most_calls: u32,
}

/// What a task would send. Nothing is sent, and nothing is stored.
pub async fn preview(
    brief: &Brief,
    tree: &Tree,
    store: &Store,
    observer: &Observer,
    wanted: Wanted,
) -> Result<Preview, Reason> {
    if !matches!(wanted, Wanted::Code) && (brief.agent.kind != Kind::Edit || brief.mode() != Mode::Direct) {
        return Err(Reason::new(Cause::Settings, "only an agent that edits, in the mode `direct`, makes a look")
            .hint("leave out --look"));
    }
    let prompt = match brief.agent.kind {
        Kind::Edit => return developer::preview(brief, tree, observer, wanted).await,
        Kind::Answer => answer::preview(brief, tree).await?,
        Kind::Audit => security::preview(brief, tree, store).await?,
    };
    Ok(Preview { prompt, starts_with_look: false, most_calls: 1 })
}
