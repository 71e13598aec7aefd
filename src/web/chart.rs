//! Stacked bars by day, as SVG. Places are percentages, so that the bars stretch with the page and the labels do not.

use jiff::civil::Date;
use maud::{Markup, html};

pub struct Series {
    pub name: String,
    /// The style that gives its colour.
    pub class: String,
    /// One for each day.
    pub values: Vec<f64>,
}

fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

/// The least of 2, 4, 6, 8, 10, 20 and so on that holds `most`, so that its half is a round number too.
fn ceiling(most: f64) -> f64 {
    if most <= 0.0 {
        return 2.0;
    }
    let unit = 2.0 * 10f64.powf(most.log10().floor());
    (most / unit).ceil() * unit
}

pub fn bars(title: &str, days: &[Date], series: &[Series], written: impl Fn(f64) -> String) -> Markup {
    let below = |layer: usize, day: usize| series[..layer].iter().map(|series| series.values[day]).sum::<f64>();
    let top = ceiling((0..days.len()).map(|day| below(series.len(), day)).fold(0.0, f64::max));
    let across = |place: f64| percent(place / days.len() as f64);
    let date = |day: usize| days[day].strftime("%b %-d").to_string();
    let told = |day: usize| {
        let parts = series.iter().filter(|series| series.values[day] > 0.0);
        let parts: Vec<String> =
            parts.map(|series| format!("{} {}", written(series.values[day]), series.name)).collect();
        format!("{}: {}", date(day), if parts.is_empty() { "nothing".into() } else { parts.join(", ") })
    };
    html! {
        figure.card.chart {
            figcaption {
                h2 { (title) }
                @for one in series { span.key.(one.class) { span { (one.name) } } }
            }
            svg role="img" aria-label={ (title) ". " (told(days.len() - 1)) } {
                @for share in [0.0, 0.5, 1.0] {
                    line x2="100%" y1=(percent(1.0 - share)) y2=(percent(1.0 - share)) {}
                    text x="-8" y=(percent(1.0 - share)) dy="4" text-anchor="end" { (written(top * share)) }
                }
                @for day in 0..days.len() {
                    g {
                        title { (told(day)) }
                        rect.day x=(across(day as f64)) width=(across(1.0)) height="100%" {}
                        @for (layer, one) in series.iter().enumerate().filter(|(_, one)| one.values[day] > 0.0) {
                            rect class=(one.class) x=(across(day as f64 + 0.14)) width=(across(0.72))
                                y=(percent(1.0 - below(layer + 1, day) / top))
                                height=(percent(one.values[day] / top)) {}
                        }
                    }
                }
                @for day in (0..days.len()).rev().step_by(7) {
                    text x=(across(day as f64 + 0.5)) y="100%" dy="18" text-anchor="middle" { (date(day)) }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_scale_ends_on_a_round_number_above_the_highest_bar() {
        assert_eq!([0.0, 1.0, 2.0, 7.0, 10.0, 130.0].map(super::ceiling), [2.0, 2.0, 2.0, 8.0, 20.0, 200.0]);
    }
}
