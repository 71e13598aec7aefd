//! What needs a person, what is under way, and what was done lately.

use std::time::Duration;

use axum::extract::State;
use jiff::Timestamp;
use maud::{Markup, html};

use super::page::{self, Page};
use super::{App, findings, tasks};
use crate::error::Result;
use crate::report::Report;
use crate::scan::FindingState;
use crate::store::{Filter, Group, MAX_COUNTED, Sightings};
use crate::text;
use crate::worker::Queue;

/// The latest tasks of a group, and how many it has.
struct Pile {
    reports: Vec<Report>,
    count: usize,
}

pub async fn inbox(State(app): State<App>) -> Page {
    app.page(render).await
}

fn render(queue: &Queue) -> Result<Page> {
    let pile = |group, shown| -> Result<Pile> {
        let (tasks, count) = queue.store.group(&Filter::default(), group, shown)?;
        Ok(Pile { reports: tasks.into_iter().map(Report::brief).collect(), count })
    };
    let (staged, failed) = (pile(Group::Staged, 15)?, pile(Group::NewlyFailed, 8)?);
    let (running, queued, past) = (pile(Group::Running, 8)?, pile(Group::Queued, 5)?, pile(Group::Past, 8)?);
    let mut found = queue.store.sightings(Sightings::New)?;
    found.retain(|sighting| sighting.tracked.state == FindingState::Open);
    let yesterday = Timestamp::now().checked_sub(Duration::from_secs(86_400)).unwrap_or(Timestamp::MIN);
    let (spent, is_all) = queue.store.spent_since(yesterday)?;
    let is_new = [&staged, &failed, &running, &queued, &past].iter().all(|pile| pile.count == 0);
    let content = html! {
        h1 { "Inbox" }
        @if is_new && found.is_empty() {
            (page::empty(
                "No tasks yet",
                "Describe a fault in your project. Its fix is tested, and then waits here for you.",
                "runner add \"mean() is off by one\" --deliver stage --run",
            ))
        } @else {
            .figures {
                (page::figure(&counted(staged.count), "to review"))
                (page::figure(&counted(failed.count), "failed in 7 days"))
                (page::figure(&counted(found.len()), "new findings"))
                (page::figure(&counted(running.count + queued.count), "running or queued"))
                (page::figure(&(text::dollars(Some(spent)) + if is_all { "" } else { "+" }), "spent in 24 hours"))
            }
            @if staged.count + failed.count + found.len() == 0 { p.calm { "Nothing waits for you." } }
            (staged.section("To review", "?state=staged", html! {}))
            (failed.section("Failed", "?state=failed", html! {}))
            @if !found.is_empty() {
                section {
                    header { (heading("New findings", found.len())) a href="/findings" { "See all" } }
                    (findings::rows(&found[..found.len().min(8)]))
                }
            }
            (running.section("Running", "?state=running", html! {}))
            (queued.section("Queued", "?state=queued", html! {
                @if running.count == 0 { "Nothing is running. " code { "runner run" } " works the queue." }
            }))
            (past.section("Done", "", html! {}))
        }
    };
    Ok(Page::new("Inbox", content).live(true))
}

fn counted(count: usize) -> String {
    if count > MAX_COUNTED { format!("{MAX_COUNTED}+") } else { count.to_string() }
}

fn heading(title: &str, count: usize) -> Markup {
    html! { h2 { (title) " " span.quiet { (counted(count)) } } }
}

impl Pile {
    fn section(&self, title: &str, query: &str, remark: Markup) -> Markup {
        html! {
            @if self.count > 0 {
                section {
                    header {
                        (heading(title, self.count))
                        span.quiet { (remark) }
                        @if self.count > self.reports.len() { a href={ "/tasks" (query) } { "See all" } }
                    }
                    (tasks::rows(&self.reports))
                }
            }
        }
    }
}
