//! What scans have found in every project, and dismissing it.

use std::path::PathBuf;

use axum::Form;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use clap::ValueEnum;
use maud::{Markup, html};
use serde::Deserialize;

use super::App;
use super::blocks::{badge, prose};
use super::page::{self, Page};
use crate::error::{Error, Result};
use crate::report::document::Block;
use crate::report::{self, listing};
use crate::scan::{FindingId, FindingState};
use crate::store::{Sighting, Sightings};
use crate::worker::Queue;

const PER_PAGE: usize = 50;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct View {
    state: Option<FindingState>,
    skip: usize,
}

#[derive(Deserialize)]
pub struct Decision {
    project: PathBuf,
    /// With none, the finding is opened again.
    reason: Option<String>,
}

pub async fn findings(State(app): State<App>, Query(view): Query<View>) -> Page {
    app.page(move |queue| render(queue, &view)).await
}

fn render(queue: &Queue, view: &View) -> Result<Page> {
    let (all, chosen) = (queue.store.sightings(Sightings::All)?, view.state.unwrap_or(FindingState::Open));
    let in_state = |state| all.iter().filter(move |sighting| sighting.tracked.state == state);
    let (count, next) = (in_state(chosen).count(), view.skip.saturating_add(PER_PAGE));
    let content = html! {
        h1 { "Findings" }
        @if all.is_empty() {
            (page::empty("No findings", "A scan looks for injections and secrets, for free.", "runner scan"))
        } @else {
            p.controls.filters {
                @for &state in FindingState::value_variants() {
                    a href={ "/findings?state=" (state) } aria-current=[(state == chosen).then_some("true")] {
                        (in_words(state)) " " span.quiet { (in_state(state).count()) }
                    }
                }
            }
            @if count == 0 { p.calm { "No finding is " (in_words(chosen)) "." } }
            @for sighting in in_state(chosen).skip(view.skip).take(PER_PAGE) { (card(sighting)) }
            @if count > next { a href={ "/findings?state=" (chosen) "&skip=" (next) } { "Next page" } }
        }
    };
    Ok(Page::new("Findings", content))
}

/// One finding, in each project that has it.
pub async fn finding(State(app): State<App>, Path(id): Path<FindingId>) -> Page {
    app.page(move |queue| {
        let sightings = queue.store.sightings(Sightings::Of(&id))?;
        if sightings.is_empty() {
            return Err(Error::usage(format!("there is no finding {id}")));
        }
        let content = html! { h1 { "Finding " (id) } @for sighting in &sightings { (card(sighting)) } };
        Ok(Page::new(format!("Finding {id}"), content))
    })
    .await
}

pub async fn decide(State(app): State<App>, Path(id): Path<FindingId>, Form(decision): Form<Decision>) -> Response {
    let done = app.blocking(move |queue| queue.dismiss(&decision.project, &id, decision.reason.as_deref())).await;
    let Err(error) = done else { return Redirect::to("/findings").into_response() };
    let page =
        move |queue: &Queue| Ok(render(queue, &View::default())?.with_error(&error).status(StatusCode::CONFLICT));
    app.page(page).await.into_response()
}

fn in_words(state: FindingState) -> String {
    state.to_string().replace('-', " ")
}

fn card(Sighting { project, tracked, found_at, .. }: &Sighting) -> Markup {
    let found = &tracked.finding;
    html! {
        section.card.finding tabindex="-1" {
            header {
                h2 { (badge(&found.severity.into())) " " (found.message) }
                @if tracked.new && tracked.state == FindingState::Open { span.badge.active { "new" } }
                code { (found.path) ":" (found.line) }
                span.quiet {
                    (listing::name_of(project)) @if let Some(at) = found_at { " · found " (page::when(*at)) }
                }
            }
            (Block::Facts(report::scan::facts(tracked)))
            @if !found.help.is_empty() {
                details { summary.quiet { "About this rule" } p { (prose(&found.help)) } }
            }
            // Only a change to the code opens a finding that is fixed, or dismissed by a comment.
            @if tracked.state != FindingState::Fixed && found.suppression.is_none() {
                form.controls method="post" action={ "/findings/" (found.id) } {
                    input type="hidden" name="project" value=(project.display());
                    @if tracked.state == FindingState::Open {
                        input name="reason" required aria-label="Reason" placeholder="Why it needs no fix";
                        button { "Dismiss" }
                    } @else {
                        button { "Reopen" }
                    }
                }
            }
        }
    }
}

pub fn rows(sightings: &[Sighting]) -> Markup {
    html! {
        ul.rows {
            @for Sighting { project, tracked, .. } in sightings {
                @let found = &tracked.finding;
                li {
                    a.row #{ "finding-" (found.id) } href={ "/findings/" (found.id) } {
                        span.id {}
                        span.what { strong { (found.title) } span.quiet { (found.path) ":" (found.line) } }
                        span.standing {
                            span { (badge(&found.severity.into())) }
                            span.quiet {
                                (listing::name_of(project)) " · "
                                @match tracked.fix_task {
                                    Some(task) => { "see task " (task) },
                                    None if tracked.is_confirmed() => "judged real",
                                    None => "unconfirmed",
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
