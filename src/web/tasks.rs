//! Every task, with the filters of `runner list`.

use axum::extract::{Query, State};
use clap::ValueEnum;
use maud::{Markup, html};
use serde::Deserialize;

use super::App;
use super::blocks::{badge, prose};
use super::page::{self, Page};
use crate::report::{Report, figures, listing};
use crate::store::Filter;
use crate::{task, text};

const AT_FIRST: usize = 50;
const AT_MOST: usize = 2000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    words: String,
    state: String,
    limit: usize,
}

pub async fn tasks(State(app): State<App>, Query(search): Query<Search>) -> Page {
    app.page(move |queue| {
        let (limit, chosen) = (search.limit.clamp(AT_FIRST, AT_MOST), search.state.parse().ok());
        let filter = Filter { states: Vec::from_iter(chosen), text: Some(search.words.clone()), ..Filter::default() };
        let tasks = queue.store.list(&filter, limit + 1)?;
        let has_more = tasks.len() > limit;
        let reports: Vec<Report> = tasks.into_iter().take(limit).map(Report::brief).collect();
        let content = html! {
            h1 { "Tasks" }
            form #search .controls role="search" {
                input type="search" name="words" value=(search.words) aria-label="Words"
                    placeholder="Words in a description, summary or reason";
                select name="state" aria-label="State" {
                    option value="" { "any state" }
                    @for state in task::State::value_variants() { option selected[chosen == Some(*state)] { (state) } }
                }
                button { "Search" }
            }
            @if !reports.is_empty() {
                (rows(&reports))
            } @else if chosen.is_some() || !search.words.is_empty() {
                p.calm { "No task matches. " a href="/tasks" { "Show them all" } }
            } @else {
                (page::empty("No tasks yet", "Add one in your project.", "runner add \"mean() is off by one\" --run"))
            }
            @if has_more && limit < AT_MOST {
                p { button form="search" name="limit" value=(limit * 4) { "Show more" } }
            } @else if has_more {
                p.quiet { "There are more. Narrow the search, or use " code { "runner list --limit" } "." }
            }
        };
        Ok(Page::new("Tasks", content))
    })
    .await
}

pub fn rows(reports: &[Report]) -> Markup {
    html! { ul.rows { @for report in reports { li { (row(report)) } } } }
}

/// The verdict says more than the state does, where there is one that stands.
pub fn standing(report: &Report) -> Markup {
    let verdict =
        report.verdict_cell().filter(|_| matches!(report.state, task::State::Staged | task::State::Succeeded));
    html! { (badge(&report.state.into())) @if let Some(verdict) = verdict { " " (badge(&verdict)) } }
}

fn row(report: &Report) -> Markup {
    let summary = report.summary.as_ref().filter(|_| !report.state.is_unfinished());
    let remark = report.trouble().or(summary.map(|summary| text::headline(summary, 200)));
    html! {
        a.row #{ "task-" (report.id) } href={ "/tasks/" (report.id) } {
            span.id { (report.id) }
            span.what { strong { (report.title()) } span.quiet { (prose(&remark.unwrap_or_default())) } }
            span.standing {
                span { (standing(report)) }
                span.quiet {
                    (listing::name_of(&report.project)) " · " (text::headline(&report.agent, 16)) " · "
                    @if report.usage.calls > 0 { (figures::cost(&report.usage)) " · " }
                    (page::when(report.moment()))
                }
            }
        }
    }
}
