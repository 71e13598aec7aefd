//! The trees of a task: the private copy that it works in, and the user's own, which it writes to once.

mod branch;

mod clone;
mod copy;
mod imports;
mod index;
mod merge;
mod mirror;
pub mod obstacles;
mod origin;
mod own;
pub mod pushed;
mod repository;
mod slot;
mod tree;

pub use branch::{
    BranchState, Made, branch_names, branch_state, branch_states, catch_up, commit_to_branch, how_to_restore,
    is_ancestor, is_checked_out,
};
pub use clone::OwnClone;
pub use copy::{Copier, Source};
pub use imports::redirect_imports;
pub use merge::Merge;
pub use own::{OwnTree, is_locked, lock_decisions};
pub use slot::sweep;
pub use tree::Tree;

use crate::store::Store;
pub use crate::task::Tip;
use crate::task::{Cause, ProjectId, Reason, TaskId};
use crate::tools::Project;

/// What marks the processes of one attempt, so that they can be found after a crash.
pub fn mark(store: &Store, task: TaskId, attempt: u32) -> String {
    crate::text::digest(format!("{} {task} {attempt}", store.name()))
}

/// The commit that a user means by `revision`.
pub fn commit_named(project: &Project, revision: &str) -> Result<String, Reason> {
    project.git().commit_of(revision).map_err(|error| {
        Reason::new(Cause::Settings, format!("`{revision}` is not a commit of this project ({error})"))
            .hint("a branch or --base needs a git repository with a commit; --deliver stage needs neither")
    })
}

pub fn cancelled() -> Reason {
    Reason::new(Cause::Cancelled, "it was cancelled")
}

/// The project of a task, which may have been moved since.
pub fn project_at(id: &ProjectId) -> Result<Project, Reason> {
    id.path().and_then(|root| Project::open(root).ok()).ok_or_else(|| {
        Reason::new(Cause::ProjectMissing, format!("the project {id} does not exist: it was moved or deleted")).hint(
            "nothing was lost: move it back and run again. In the new place, `runner show ID --patch | git apply` takes a staged change, git merges a branch, and other tasks can be added again",
        )
    })
}

/// The same or, on a shared queue, the clone that this command is run in.
pub fn project_here(store: &Store, id: &ProjectId) -> Result<Project, Reason> {
    match &store.here {
        Some(clone) if clone.id() == *id => Ok(clone.clone()),
        _ if store.is_shared() => Err(Reason::new(Cause::Settings, format!("this needs a clone of {id}"))
            .hint("run it in one, or name one with -C; `runner serve` acts in the clone that it was started in")),
        _ => project_at(id),
    }
}
