//! The agents: one short pipeline for each kind. Start with [`developer`].

mod ask;
mod brief;
mod check;
mod deliver;
mod developer;
mod extras;
mod job;
mod prompt;
mod review;

pub use brief::{Brief, known_secrets};
pub use job::{Event, Job, Observer};
pub use prompt::Prompt;
pub use review::{approve, undo};

use crate::config::Kind;
use crate::store::Ending;
use crate::task::{Cause, Reason};
use crate::workspace::Tree;

/// Works a claimed task in its tree. Whatever the ending does not leave in the tree, the caller rolls back.
pub async fn run(job: &Job, tree: &mut Tree) -> Result<Ending, Reason> {
    match job.brief.agent.kind {
        Kind::Edit => developer::run(job, tree).await,
        kind => Err(Reason::new(Cause::Settings, format!("no agent of the kind `{kind}` can run"))),
    }
}

/// What a task would send first. Nothing is sent, and nothing is stored.
pub async fn preview(brief: &Brief, tree: &Tree, observer: &Observer) -> Result<Prompt, Reason> {
    match brief.agent.kind {
        Kind::Edit => developer::preview(brief, tree, observer).await,
        kind => Err(Reason::new(Cause::Settings, format!("no agent of the kind `{kind}` can run"))),
    }
}
