use std::path::PathBuf;

use clap::Args;
use jiff::Timestamp;

use super::options::{ModelOptions, TaskOptions, WhenOptions};
use super::{Global, Status, jsonl, output, run};
use crate::error::Result;
use crate::report::Report;
use crate::store::Added;
use crate::tools::Project;
use crate::worker::{Draft, Intake};

const EXAMPLES: &str = "\
Examples:
  runner add \"mean() is off by one\" --run
  runner add \"fix this crash\" --log crash.txt --deliver branch --at 22:00
  runner add --from errors.jsonl
  runner context \"fix mean()\" --prompt | any-model | runner add \"fix mean()\" --reply - --run";

/// Queue a task, and print its id
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct AddArgs {
    /// What is wrong, or what should change; - reads standard input
    #[arg(required_unless_present_any = ["from", "file", "agent"])]
    text: Option<String>,
    /// Run it now, and print its report
    #[arg(long, conflicts_with = "at")]
    run: bool,
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    task: TaskOptions,
    #[command(flatten)]
    when: WhenOptions,
    /// Add a task for each line of a JSON Lines file, all or none
    #[arg(long, conflicts_with_all = ["text", "reply"], value_name = "FILE")]
    from: Option<PathBuf>,
    /// Use this reply, and call no model; - reads standard input
    #[arg(long, value_name = "FILE")]
    reply: Option<PathBuf>,
}

pub async fn add(global: &Global, mut args: AddArgs) -> Result<Status> {
    let project = global.project()?;
    let text = if args.from.is_some() { String::new() } else { args.task.text(global, &project, args.text)? };
    let mut draft = args.when.apply(args.task.draft(global, &project, text, args.model)?)?;
    draft.reply = args.reply.map(|file| global.text_of(&file)).transpose()?;
    let queue = global.queue()?;
    let mut intake = Intake::new(&queue);
    let mut take = |project: &Project, draft: Draft| Ok(intake.take(project, Draft { runs_now: args.run, ..draft })?.0);
    let tasks = match &args.from {
        Some(file) => jsonl::read(global, file, &draft, take)?,
        None => vec![take(&project, draft)?],
    };
    let added = queue.store.add(&tasks, Timestamp::now())?;
    added.iter().filter_map(Added::remark).for_each(|remark| output::remark(&remark));
    let ids: Vec<_> = added.iter().map(|added| added.id).collect();
    if args.run {
        return run::now(global, &queue, &ids, args.from.is_some()).await;
    }
    let reports = || ids.iter().map(|id| Report::full(&queue.store, queue.task(*id)?)).collect::<Result<Vec<_>>>();
    match (global.json, args.from) {
        (true, Some(_)) => output::json(&reports()?)?,
        (true, None) => output::json(&reports()?.first())?,
        (false, _) => output::styled(&ids.iter().map(|id| format!("{id}\n")).collect::<String>())?,
    }
    Ok(Status::Done)
}
