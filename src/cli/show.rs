use clap::Args;

use super::{Global, Status, output};
use crate::edit;
use crate::error::Result;
use crate::report::Report;
use crate::task::TaskId;

/// Show a task's report
#[derive(Args)]
pub struct ShowArgs {
    id: TaskId,
    /// Print only the change, as a diff that `git apply` takes
    #[arg(long)]
    patch: bool,
}

pub fn show(global: &Global, args: ShowArgs) -> Result<Status> {
    let queue = global.queue()?;
    let report = Report::full(&queue.store, queue.task(args.id)?)?;
    if args.patch {
        output::raw(&edit::patch(&queue.store.patch(args.id)?))?;
    } else if global.json {
        output::json(&report)?;
    } else {
        output::styled(&report.text())?;
    }
    Ok(Status::Done)
}
