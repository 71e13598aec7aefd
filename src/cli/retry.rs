use clap::Args;

use super::options::BatchOptions;
use super::{Global, Status, output, run};
use crate::error::Result;
use crate::report::Report;
use crate::task::TaskId;
use crate::worker::Retry;

/// Queue a failed, cancelled or undone task again; the model is told what happened
#[derive(Args)]
pub struct RetryArgs {
    id: TaskId,
    /// Check the stored reply again, and call no model
    #[arg(long, conflicts_with_all = ["max_calls", "model"])]
    same_reply: bool,
    /// Let tests that failed before the edit go on failing, even under --test
    #[arg(long)]
    accept_red: bool,
    /// The most further calls [default: as when it was added]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100))]
    max_calls: Option<u32>,
    /// Use this model from now on
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    batch: BatchOptions,
    /// Run it now, and print its report
    #[arg(long)]
    run: bool,
}

pub async fn retry(
    global: &Global,
    RetryArgs { id, same_reply, accept_red, max_calls, model, batch, run }: RetryArgs,
) -> Result<Status> {
    let queue = global.queue()?;
    queue.retry(id, Retry { same_reply, accept_red, max_calls, model, batch: batch.choice() })?;
    if run {
        return run::now(global, &queue, &[id], false).await;
    }
    if global.json {
        output::json(&Report::full(&queue.store, queue.task(id)?)?)?;
    } else {
        output::styled(&format!("{id}\n"))?;
    }
    Ok(Status::Done)
}
