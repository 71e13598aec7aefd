use clap::Args;

use super::list::Among;
use super::{Global, Status, output};
use crate::error::Result;
use crate::report::{Stats, terminal};

#[derive(Args)]
pub struct StatsArgs {
    #[command(flatten)]
    among: Among,
}

pub fn stats(global: &Global, args: StatsArgs) -> Result<Status> {
    let queue = global.queue()?;
    let stats = Stats::of(&queue.store, &args.among.filter(global, &queue)?)?;
    if global.json {
        output::json(&stats)?;
    } else if stats.by_day.is_empty() {
        output::remark("no such task has ended yet; `runner stats --all` counts those of every project");
    } else {
        let sections: Vec<_> = [stats.overview()].into_iter().chain(stats.tables()).collect();
        output::styled(&terminal::render(&sections, output::width()))?;
    }
    Ok(Status::Done)
}
