use clap::Args;

use super::{Global, Status, output};
use crate::error::Result;
use crate::report::Report;

/// List this project's tasks
#[derive(Args)]
pub struct ListArgs {
    /// Of every project
    #[arg(long)]
    all: bool,
    /// The most tasks to list
    #[arg(long, default_value_t = 50, value_name = "N")]
    limit: u32,
}

pub fn list(global: &Global, args: ListArgs) -> Result<Status> {
    let project = global.project()?;
    let tasks = global.queue()?.store.list(project.root().to_str().filter(|_| !args.all), args.limit)?;
    let reports: Vec<Report> = tasks.into_iter().map(Report::brief).collect();
    if global.json {
        output::json(&reports)?;
    } else {
        output::styled(&reports.iter().map(|report| report.line() + "\n").collect::<String>())?;
    }
    Ok(Status::Done)
}
