//! One task: its report, what can be done with it, and its raw parts.

use axum::extract::{Path, State};
use maud::html;

use super::blocks::badge;
use super::page::{self, Page};
use super::{App, actions};
use crate::error::Result;
use crate::report::{Part, Report, listing};
use crate::store::{Filter, Group};
use crate::task::State::Staged;
use crate::task::TaskId;
use crate::worker::Queue;

const PARTS: [Part; 3] = [Part::Prompt, Part::Reply, Part::Log];

pub async fn task(State(app): State<App>, Path(id): Path<TaskId>) -> Page {
    app.page(move |queue| render(queue, id)).await
}

pub fn render(queue: &Queue, id: TaskId) -> Result<Page> {
    let task = queue.task(id)?;
    let attempt = task.attempt;
    let report = Report::full(&queue.store, task)?;
    let sections = report.sections();
    let (staged, _) = queue.store.group(&Filter::default(), Group::Staged, 1)?;
    let content = html! {
        header.task {
            div {
                p {
                    span.quiet { "Task " (id) } " " (badge(&report.state.into())) " "
                    @if let Some(verdict) = report.verdict_cell() { (badge(&verdict)) " " }
                    span.quiet { (listing::name_of(&report.project)) " · " (page::when(report.moment())) }
                }
                h1 { (report.title()) }
            }
            .controls {
                @if let Some(next) = staged.first().filter(|_| report.state != Staged) {
                    a href={ "/tasks/" (next.id) } { "Next to review" }
                }
                (actions::buttons(&report, attempt))
            }
        }
        .report {
            article { @for section in sections.iter().filter(|section| !section.aside) { (section) } }
            aside {
                @for section in sections.iter().filter(|section| section.aside) { (section) }
                section {
                    h2 { "Raw parts" }
                    p.controls { @for part in PARTS { a href={ "/tasks/" (id) "/raw/" (part) } { (part) } } }
                }
            }
        }
    };
    Ok(Page::new(format!("Task {id}"), content).live(report.state.is_unfinished()))
}

pub async fn raw(State(app): State<App>, Path((id, part)): Path<(TaskId, Part)>) -> Page {
    app.page(move |queue| {
        let text = queue.transcript(&queue.task(id)?, part)?;
        let content = html! {
            h1 { "The " (part) " of " a href={ "/tasks/" (id) } { "task " (id) } }
            @if text.is_empty() { p.calm { "This task has no " (part) "." } } @else { pre { code { (text) } } }
        };
        Ok(Page::new(format!("Task {id}: {part}"), content))
    })
    .await
}
