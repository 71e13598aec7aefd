//! Schedules, with their next and last runs.

use axum::extract::State;
use jiff::Timestamp;
use maud::{Markup, html};

use super::page::{self, Page};
use super::{App, tasks};
use crate::report::Report;
use crate::store::Schedule;
use crate::{text, time};

pub async fn schedules(State(app): State<App>) -> Page {
    app.page(|queue| {
        let mut cards = Vec::new();
        for schedule in queue.store.schedules(None)? {
            cards.push(card(&schedule, queue.store.last_run(schedule.id)?.map(Report::brief)));
        }
        let content = html! {
            h1 { "Schedules" }
            @if cards.is_empty() {
                (page::empty(
                    "No schedules",
                    "A schedule adds a task by the clock, or when files change. This one scans every night:",
                    "runner schedule add nightly --cron \"0 2 * * *\" --agent security",
                ))
            } @else {
                p.quiet { "A schedule fires when " code { "runner run" } " finds it due." }
                .cards { @for card in cards { (card) } }
            }
        };
        Ok(Page::new("Schedules", content).live(true))
    })
    .await
}

fn card(schedule: &Schedule, last: Option<Report>) -> Markup {
    html! {
        section.card {
            h2 { (schedule.name) }
            @if !schedule.request.description.is_empty() { p { (text::headline(&schedule.request.description, 200)) } }
            dl.facts {
                dt { "When" } dd { (schedule.trigger) }
                dt { "Next run" }
                dd {
                    @match schedule.next_at {
                        _ if schedule.paused => span.doubt { "paused" },
                        None => "on a change",
                        Some(at) if at <= Timestamp::now() => span.doubt { "due since " (time::local(at)) },
                        Some(at) => { (time::local(at)) span.quiet { ", " (page::when(at)) } },
                    }
                }
                dt { "Last run" }
                dd {
                    @if let Some(last) = last {
                        a href={ "/tasks/" (last.id) } { "task " (last.id) } " " (tasks::standing(&last)) " "
                        span.quiet { (page::when(last.moment())) }
                    } @else {
                        span.quiet { "never" }
                    }
                }
                dt { "Agent" } dd { (schedule.request.agent) }
                dt { "Project" } dd { code { (schedule.project.display()) } }
            }
        }
    }
}
