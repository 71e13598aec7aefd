//! `retry`, `amend` and `answer`, which all go on with an earlier task.

use std::path::PathBuf;

use clap::Args;

use super::options::{ModelOptions, TaskOptions, WhenOptions};
use super::{Global, Status, output, run};
use crate::error::Result;
use crate::report::Report;
use crate::task::TaskId;
use crate::worker::{Draft, Queue, Retry};

#[derive(Args)]
pub struct RetryArgs {
    id: TaskId,
    /// A remark for the model, added to the task's text; - reads standard input
    remark: Option<String>,
    /// Check the stored reply again, and call no model
    #[arg(long, conflicts_with_all = ["max_calls", "model", "remark", "reply"])]
    same_reply: bool,
    /// Let tests that failed before the edit go on failing, even under --test
    #[arg(long)]
    accept_red: bool,
    #[command(flatten)]
    changes: Changes,
}

#[derive(Args)]
#[command(mut_arg("deliver", |arg| arg.hide(true)), mut_arg("base", |arg| arg.hide(true)))]
pub struct AmendArgs {
    id: TaskId,
    /// What else should change; - reads standard input [default: what a partial change has left]
    text: Option<String>,
    #[command(flatten)]
    changes: Changes,
}

#[derive(Args)]
pub struct AnswerArgs {
    id: TaskId,
    /// The answer; - reads standard input
    text: String,
    /// Run it now, and print its report
    #[arg(long)]
    run: bool,
    /// Use this reply, and call no model; - reads standard input
    #[arg(long, value_name = "FILE")]
    reply: Option<PathBuf>,
}

#[derive(Args)]
struct Changes {
    /// Run it now, and print its report
    #[arg(long, conflicts_with = "at")]
    run: bool,
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    task: TaskOptions,
    #[command(flatten)]
    when: WhenOptions,
    /// Use this reply, and call no model; - reads standard input
    #[arg(long, value_name = "FILE")]
    reply: Option<PathBuf>,
}

impl Changes {
    /// Just what was given.
    fn draft(mut self, global: &Global, queue: &Queue, id: TaskId, text: Option<String>) -> Result<Draft> {
        let project = queue.projects().find(&queue.task(id)?.project)?;
        let text = self.task.text(global, &project, text)?;
        let draft = self.when.apply(self.task.given(global, &project, text, self.model)?)?;
        Ok(Draft { reply: self.reply.map(|file| global.text_of(&file)).transpose()?, ..draft })
    }
}

pub async fn retry(global: &Global, args: RetryArgs) -> Result<Status> {
    let RetryArgs { id, remark, same_reply, accept_red, changes } = args;
    let (queue, run) = (global.queue()?, changes.run);
    queue.retries().retry(id, Retry { same_reply, accept_red, changes: changes.draft(global, &queue, id, remark)? })?;
    queued(global, &queue, id, run).await
}

pub async fn amend(global: &Global, AmendArgs { id, text, changes }: AmendArgs) -> Result<Status> {
    let (queue, run) = (global.queue()?, changes.run);
    let amendment = queue.retries().amend(id, Draft { runs_now: run, ..changes.draft(global, &queue, id, text)? })?;
    queued(global, &queue, amendment, run).await
}

pub async fn answer(global: &Global, AnswerArgs { id, text, run, reply }: AnswerArgs) -> Result<Status> {
    let text = if text == "-" { global.text_of("-".as_ref())? } else { text };
    let queue = global.queue()?;
    let id = queue.changes().at_work(id)?;
    queue.retries().answer(id, &text, reply.map(|file| global.text_of(&file)).transpose()?)?;
    queued(global, &queue, id, run).await
}

async fn queued(global: &Global, queue: &Queue, id: TaskId, run: bool) -> Result<Status> {
    if run {
        return run::now(global, queue, &[id], false).await;
    }
    if global.json {
        output::json(&Report::full(&queue.store, queue.task(id)?)?)?;
    } else {
        output::styled(&format!("{id}\n"))?;
    }
    Ok(Status::Done)
}
