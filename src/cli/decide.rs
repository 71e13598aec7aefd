//! The commands that take task ids and nothing else.

use clap::Args;

use super::{Global, Status, output, signals};
use crate::error::Result;
use crate::report::Report;
use crate::task::TaskId;

#[derive(Args)]
pub struct Ids {
    /// One task or several
    #[arg(required = true, value_name = "ID")]
    pub(super) ids: Vec<TaskId>,
}

#[derive(Args)]
pub struct RejectArgs {
    #[command(flatten)]
    pub(super) ids: Ids,
    /// Drop the whole change, and not only this revision of it
    #[arg(long)]
    pub(super) all: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Approve,
    Reject,
    /// Reject the whole change.
    Drop,
    Undo,
    Cancel,
    Clear,
    Wait,
}

pub async fn decide(global: &Global, action: Action, Ids { ids }: Ids) -> Result<Status> {
    let queue = global.queue()?;
    ids.iter().try_for_each(|id| queue.task(*id).map(drop))?;
    let cancel =
        if matches!(action, Action::Approve | Action::Undo) { signals::cancellation()? } else { Default::default() };
    let (mut status, mut reports) = (Status::Done, Vec::new());
    for id in ids {
        let id = match action {
            Action::Approve => queue.changes().head(id)?.id,
            Action::Cancel => queue.changes().at_work(id)?,
            _ => id,
        };
        let later = queue.changes().built_on(id)?;
        let told = Report::full(&queue.store, queue.task(id)?)?.body.map(|body| body.notes).unwrap_or_default();
        match action {
            Action::Approve => queue.changes().approve(id, &cancel).await?,
            Action::Reject => queue.changes().reject(id)?,
            Action::Drop => queue.changes().reject(queue.task(id)?.first_of_series())?,
            Action::Undo => queue.changes().undo(id, &cancel).await?,
            Action::Cancel => queue.tasks().cancel(id).await?,
            Action::Clear => queue.tasks().clear(id)?,
            Action::Wait => status = status.max(Status::from(&queue.tasks().wait(id).await?)),
        }
        let report = Report::full(&queue.store, queue.task(id)?)?;
        if !global.json {
            output::styled(&(report.line() + "\n"))?;
            for was in later.iter().filter(|_| matches!(action, Action::Undo | Action::Reject)) {
                let now = queue.task(was.id)?;
                if now.state != was.state {
                    output::remark(&format!("task {}, which amended it, {} too", now.id, now.news()));
                }
            }
            let notes = report.body.iter().flat_map(|body| &body.notes);
            // Remind the user of any steps that remain, such as rotating a secret.
            let is_due = |note: &&String| matches!(action, Action::Approve | Action::Wait) || !told.contains(note);
            notes.filter(is_due).for_each(|note| output::remark(note));
            if let Some(head) = report.revisions.iter().find(|revision| revision.is_head && action == Action::Reject) {
                output::remark(&format!(
                    "the change is back at task {}; `runner reject {id} --all` drops that too",
                    head.id
                ));
            }
            if let Some(branch) = report.branch_to_merge() {
                output::remark(&format!("it is on the branch {}; `runner merge {id}` takes it in", branch.name));
            }
        }
        reports.push(report);
    }
    match &reports[..] {
        [report] if global.json => output::json(report)?,
        reports if global.json => output::json(&reports)?,
        _ => {}
    }
    Ok(status)
}
