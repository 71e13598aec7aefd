//! The figures of `runner stats`, with charts.

use axum::extract::State;
use jiff::ToSpan;
use jiff::civil::Date;
use maud::{Markup, html};

use super::App;
use super::chart::{self, Series};
use super::page::{self, Page};
use crate::report::{Stats, Tally, figures};
use crate::store::Filter;
use crate::text;

const DAYS_CHARTED: usize = 28;

pub async fn stats(State(app): State<App>) -> Page {
    app.page(|queue| {
        let stats = Stats::of(&queue.store, &Filter::default())?;
        let total = &stats.total;
        let content = html! {
            h1 { "Stats" }
            @if let Some(last) = stats.by_day.keys().next_back() {
                .figures {
                    (page::figure(&figures::grouped(total.tasks), "tasks ended"))
                    (page::figure(&total.rate(), "succeeded"))
                    (page::figure(&figures::grouped(total.proven), "proven"))
                    (page::figure(&total.cost(), "spent in all"))
                    (page::figure(&total.cost_per_proven(), "per proven fix"))
                }
                .cards { (charts(&stats, *last)) }
                @for table in stats.tables() { (table) }
            } @else {
                (page::empty("Nothing to count yet", "Outcomes and spending appear here once a task has ended.", "runner run"))
            }
        };
        Ok(Page::new("Stats", content))
    })
    .await
}

/// They end on the last day of work, so that a queue which has been idle still shows something.
fn charts(stats: &Stats, last: Date) -> Markup {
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
    let spending = [series("spent", "active", |tally| tally.known_cost_usd)];
    html! {
        (chart::bars("Outcomes", &days, &outcomes, |count| figures::rounded(count as u64)))
        (chart::bars("Spending", &days, &spending, |usd| text::dollars(Some(usd))))
    }
}
