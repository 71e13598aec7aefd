//! The buttons of a task, and what they do.

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::App;
use crate::error::{Error, Result};
use crate::report::Report;
use crate::task::{self, Delivered, TaskId};
use crate::worker::{Queue, Retry};

#[derive(Clone, Copy, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Action {
    Approve,
    Reject,
    Undo,
    Cancel,
    Retry,
    /// Retry with the same reply.
    Recheck,
}

#[derive(Deserialize)]
pub struct Seen {
    /// The attempt that the page showed.
    attempt: Option<u32>,
}

pub fn buttons(report: &Report, attempt: u32) -> Markup {
    use task::State::*;
    let (delivered, has_change) =
        report.body.as_ref().map_or((None, false), |body| (body.delivered.as_ref(), !body.diff.is_empty()));
    let retry = (Action::Retry, "Retry", "Queue it again, for a new model call");
    let offered = match (report.state, delivered) {
        (Staged, _) => vec![
            (Action::Approve, "Approve", "Apply the change, testing it again if the tree has moved on"),
            (Action::Reject, "Reject", "Drop the change"),
        ],
        (Succeeded, Some(Delivered::Tree { .. })) => vec![(Action::Undo, "Undo", "Take the change back")],
        (Succeeded, _) => Vec::new(),
        (Queued | Running, _) => vec![(Action::Cancel, "Cancel", "Stop it, and roll back its edit")],
        _ if has_change => {
            vec![retry, (Action::Recheck, "Check again", "Queue the same change again, with no model call")]
        }
        _ => vec![retry],
    };
    html! {
        @for (action, label, effect) in offered {
            form method="post" action={ "/tasks/" (report.id) "/" (action) "?attempt=" (attempt) } {
                button #(action) .primary[action == Action::Approve] title=(effect) { (label) }
            }
        }
    }
}

pub async fn act(
    State(app): State<App>,
    Path((id, action)): Path<(TaskId, Action)>,
    Query(seen): Query<Seen>,
) -> Response {
    let abort = app.abort.clone();
    match app.blocking(move |queue| Handle::current().block_on(perform(queue, id, action, seen, &abort))).await {
        Ok(()) => Redirect::to(&format!("/tasks/{id}")).into_response(),
        Err(error) => {
            let page = move |queue: &Queue| {
                Ok(super::task::render(queue, id)?.with_error(&error).status(StatusCode::CONFLICT))
            };
            app.page(page).await.into_response()
        }
    }
}

async fn perform(queue: &Queue, id: TaskId, action: Action, seen: Seen, abort: &CancellationToken) -> Result<()> {
    // With a connection of its own, it holds up no page.
    let queue = Queue { store: queue.store.for_task()?, ..queue.clone() };
    let attempt = queue.task(id)?.attempt;
    if action != Action::Cancel && seen.attempt.is_some_and(|seen| seen != attempt) {
        return Err(Error::usage("nothing was done: the task has run again since that page was loaded")
            .hint("read it anew below"));
    }
    match action {
        Action::Approve => queue.approve(id, abort).await,
        Action::Reject => queue.reject(id),
        Action::Undo => queue.undo(id, abort).await,
        Action::Cancel => queue.cancel(id).await,
        Action::Retry => queue.retry(id, Retry::default()),
        Action::Recheck => queue.retry(id, Retry { same_reply: true, ..Retry::default() }),
    }
}
