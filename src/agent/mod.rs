//! The agents: one short pipeline for each kind. Start with [`developer`].

mod answer;
mod ask;
mod brief;
mod check;
mod deliver;
mod developer;
mod explorer;
mod extras;
mod job;
mod prompt;
mod remedy;
mod repeat;
mod review;
mod security;
mod tool_loop;
mod triage;

pub use brief::{Brief, known_secrets};
pub use job::{Event, Job, Observer};
pub use prompt::Prompt;
pub use review::{approve, undo};
pub use tool_loop::{Claim, Queried};

use crate::config::Kind;
use crate::store::{Ending, Store};
use crate::task::{Mode, Reason};
use crate::workspace::Tree;

/// Works a claimed task in its tree. Whatever the ending does not leave in the tree, the caller rolls back.
pub async fn run(job: &Job, tree: &mut Tree) -> Result<Ending, Reason> {
    if let Some(ending) = remedy::obsolete(job, tree)? {
        return Ok(ending);
    }
    match job.brief.agent.kind {
        Kind::Edit => match (job.brief.mode(), job.brief.escalated()) {
            (Mode::Direct, None) => developer::run(job, tree).await,
            (Mode::Direct, Some(stronger)) => explorer::escalating(job, tree, stronger).await,
            _ => explorer::run(job, tree).await,
        },
        Kind::Answer => answer::run(job, tree).await,
        Kind::Audit => security::run(job, tree).await,
    }
}

/// What a task would send first. Nothing is sent, and nothing is stored.
pub async fn preview(brief: &Brief, tree: &Tree, store: &Store, observer: &Observer) -> Result<Prompt, Reason> {
    match brief.agent.kind {
        Kind::Edit => developer::preview(brief, tree, observer).await,
        Kind::Answer => answer::preview(brief, tree).await,
        Kind::Audit => security::preview(brief, tree, store),
    }
}
