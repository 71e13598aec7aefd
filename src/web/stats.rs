//! The figures of `runner stats`, with charts.

use axum::extract::{Query, State};
use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::App;
use super::chart::{self, Series};
use super::page::{self, Page};
use super::scope::{Choice, Scope};
use crate::report::{Stats, Tally, figures};
use crate::scan::FindingState;
use crate::store::{Sighting, Sightings};
use crate::task::Severity;
use crate::text;

const DAYS_CHARTED: usize = 28;

pub async fn stats(State(app): State<App>, Query(choice): Query<Choice>) -> Page {
    app.page(|queue| {
        let scope = Scope::new(queue, choice)?;
        let stats = Stats::of(&queue.store, &scope.filter())?;
        let (total, mut sightings) = (&stats.total, queue.store.sightings(Sightings::All)?);
        sightings.retain(|sighting| scope.includes(&sighting.project));
        let content = html! {
            (scope.heading("Stats", &[]))
            @if let Some(last) = stats.by_day.keys().next_back() {
                .figures {
                    (page::figure(&figures::grouped(total.tasks), "tasks ended"))
                    (page::figure(&total.rate(), "succeeded"))
                    (page::figure(&figures::grouped(total.proven), "proven"))
                    (page::figure(&total.cost(), "spent in all"))
                    (page::figure(&total.cost_per_proven(), "per proven fix"))
                }
                .cards.charts { (charts(&stats, &sightings, *last)) }
                @for table in stats.tables() { (table) }
            } @else {
                (page::empty("Nothing to count yet", "Charts appear once a task has ended.", "runner run"))
            }
        };
        Ok(Page::new("Stats", content).within(&scope))
    })
    .await
}

/// They end on the last day of work, so that a queue which has been idle still shows something.
fn charts(stats: &Stats, sightings: &[Sighting], last: Date) -> Markup {
    let mut days: Vec<Date> = last.series(-1.day()).take(DAYS_CHARTED).collect();
    days.reverse();
    let series = |name: &str, class: &str, value: fn(&Tally) -> f64| Series {
        name: name.into(),
        class: class.into(),
        values: days.iter().map(|day| stats.by_day.get(day).map_or(0.0, value)).collect(),
    };
    let outcomes = [
        series("proven", "good", |tally| tally.proven as f64),
        series("other success", "active", |tally| (tally.succeeded - tally.proven) as f64),
        series("failed", "bad", |tally| tally.failed as f64),
        series("dropped", "quiet", |tally| tally.dropped as f64),
    ];
    let counted = |count: f64| figures::rounded(count as u64);
    let spending = [series("spent", "active", |tally| tally.known_cost_usd)];
    html! {
        (chart::bars("Outcomes", &days, &outcomes, counted))
        (chart::bars("Spending", &days, &spending, |usd| text::dollars(Some(usd))))
        @if !sightings.is_empty() {
            (chart::bars("Open findings", &days, &open_findings(sightings, &days), counted))
        }
    }
}

/// At the end of each day. What was dismissed or judged false never counts, and a pruned scan is taken for long past.
fn open_findings(sightings: &[Sighting], days: &[Date]) -> Vec<Series> {
    let zone = TimeZone::system();
    let place = |at: Option<_>| at.map_or(0, |at| days.partition_point(|day| *day < zone.to_datetime(at).date()));
    let series = |severity: Severity| {
        let mut values = vec![0.0; days.len()];
        for sighting in sightings.iter().filter(|sighting| sighting.tracked.finding.severity == severity) {
            let end = match sighting.tracked.state {
                FindingState::Open => days.len(),
                FindingState::Fixed if sighting.tracked.dismissal.is_none() => place(sighting.fixed_at),
                _ => 0,
            };
            (place(sighting.found_at)..end).for_each(|day| values[day] += 1.0);
        }
        Series { name: severity.to_string(), class: severity.to_string(), values }
    };
    [Severity::Critical, Severity::High, Severity::Medium, Severity::Low].map(series).into()
}
