//! When a schedule fires.

use std::fmt;
use std::time::Duration;

use croner::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::time::{Span, later};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Trigger {
    /// With no zone, the machine's own.
    Cron {
        expression: String,
        zone: Option<String>,
    },
    Every {
        interval: Span,
    },
    OnChange {
        globs: Vec<String>,
    },
}

impl Trigger {
    /// The first time strictly after `now`, so that missed runs are made up only once. An interval is counted from
    /// `last`. `None` for a trigger that watches files.
    pub fn next(&self, last: Option<Timestamp>, now: Timestamp) -> Result<Option<Timestamp>, String> {
        match self {
            Self::OnChange { .. } => Ok(None),
            Self::Every { interval } if interval.0 < Duration::from_secs(1) => {
                Err("an interval must be 1s or more".into())
            }
            Self::Every { interval } => {
                let late = now.duration_since(last.unwrap_or(now)).as_millis().max(0).unsigned_abs();
                Ok(Some(later(now, interval.0 - Duration::from_millis((late % interval.0.as_millis()) as u64))))
            }
            Self::Cron { expression, zone } => {
                let unknown = |_| {
                    format!(
                        "`{}` is not a time zone: write it like Europe/Berlin or UTC",
                        zone.as_deref().unwrap_or_default()
                    )
                };
                let zone = zone.as_deref().map_or_else(|| Ok(TimeZone::system()), TimeZone::get).map_err(unknown)?;
                let wrong = |error| {
                    format!(
                        "`{expression}` is not a cron expression that ever fires ({error}): write it like \"0 2 * * *\""
                    )
                };
                let cron: Cron = expression.parse().map_err(wrong)?;
                let second = Timestamp::from_second(now.as_second()).unwrap_or(now).to_zoned_datetime(zone);
                let next = cron.find_next_occurrence(&second, false).map_err(wrong)?;
                let mut upcoming =
                    std::iter::successors(Some(next), |last| cron.find_next_occurrence(last, false).ok());
                Ok(upcoming.find(|next| next.timestamp() > now).map(|next| next.timestamp()))
            }
        }
    }
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cron { expression, zone: Some(zone) } => write!(f, "{expression} ({zone})"),
            Self::Cron { expression, zone: None } => f.write_str(expression),
            Self::Every { interval } => write!(f, "every {interval}"),
            Self::OnChange { globs } => write!(f, "on change of {}", globs.join(", ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn firings(trigger: &Trigger, from: &str, count: usize) -> Vec<String> {
        let next = |now: &Timestamp| trigger.next(Some(*now), *now).unwrap();
        std::iter::successors(Some(from.parse().unwrap()), next).skip(1).take(count).map(|at| at.to_string()).collect()
    }

    fn nightly(expression: &str) -> Trigger {
        Trigger::Cron { expression: expression.into(), zone: Some("Europe/Berlin".into()) }
    }

    #[test]
    fn a_job_at_two_runs_once_on_the_day_that_has_no_two() {
        let expected = ["2027-03-27T01:00:00Z", "2027-03-28T01:00:00Z", "2027-03-29T00:00:00Z"];
        assert_eq!(firings(&nightly("0 2 * * *"), "2027-03-26T12:00:00Z", 3), expected);
    }

    #[test]
    fn a_job_at_two_runs_once_on_the_day_that_has_two_of_them() {
        let expected = ["2027-10-31T00:00:00Z", "2027-11-01T01:00:00Z"];
        assert_eq!(firings(&nightly("0 2 * * *"), "2027-10-30T12:00:00Z", 2), expected);
        // When the clocks go back, the hour from 02:00 repeats. During the repeat, the first 02:30 is already past.
        assert_eq!(firings(&nightly("30 2 * * *"), "2027-10-31T01:10:00Z", 1), ["2027-11-01T01:30:00Z"]);
    }

    #[test]
    fn an_interval_keeps_its_beat_after_missed_runs() {
        let trigger = Trigger::Every { interval: "6h".parse().unwrap() };
        let next = trigger.next("2027-01-01T00:00:00Z".parse().ok(), "2027-01-09T07:15:00Z".parse().unwrap());
        assert_eq!(next.unwrap().unwrap().to_string(), "2027-01-09T12:00:00Z");
    }

    #[test]
    fn an_expression_that_never_fires_is_refused() {
        assert!(nightly("0 0 30 2 *").next(None, Timestamp::UNIX_EPOCH).is_err());
    }
}
