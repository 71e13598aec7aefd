//! What a forge's refusal means: a mistake to correct, an outage, or a rate limit.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::Site;
use crate::task::{Cause, Reason};
use crate::time;

const USUAL_WAIT: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

/// Why a request gave no answer that can be used.
#[derive(Debug)]
pub struct Fault {
    /// `None` unless the forge turned down this very request.
    status: Option<StatusCode>,
    /// Its `retry_after` is set by a rate limit.
    pub reason: Box<Reason>,
}

impl Fault {
    pub(super) fn passing(message: impl ToString) -> Self {
        Reason::new(Cause::ForgeDown, message).hint("the next `runner run` tries again").into()
    }

    pub(super) fn refusal(site: &Site, variable: &str, status: StatusCode, request: &str, said: &str) -> Fault {
        let message = format!("{site} answered {status} to {request}{}{said}", if said.is_empty() { "" } else { ": " });
        let hint = match status.as_u16() {
            408 | 500.. => return Fault::passing(message),
            300..=399 => {
                "it redirects to another host, where the token is not sent: correct `url` in its [forges] table".into()
            }
            401 => format!("the token in {variable} is wrong or has expired"),
            403 => format!("the token in {variable} needs write access to contents, issues and pull requests"),
            404 => format!("check that it exists, that the token in {variable} may see it, and the [forges] table"),
            _ => "the next `runner run` tries again".into(),
        };
        Fault { status: Some(status), reason: Reason::new(Cause::Settings, message).hint(hint).into() }
    }

    pub(super) fn is(&self, status: StatusCode) -> bool {
        self.status == Some(status)
    }

    /// Whether the forge answered and said no, so that asking again will not help.
    pub fn is_refusal(&self) -> bool {
        self.status.is_some()
    }

    /// Whether the issue or pull request was deleted, or moved to another repository.
    pub fn is_gone(&self) -> bool {
        self.is(StatusCode::NOT_FOUND) || self.is(StatusCode::GONE)
    }
}

impl From<Reason> for Fault {
    fn from(reason: Reason) -> Self {
        Self { status: None, reason: reason.into() }
    }
}

impl From<Fault> for Reason {
    fn from(fault: Fault) -> Self {
        *fault.reason
    }
}

pub fn rate_limit(site: &Site, until: Timestamp) -> Reason {
    let message = format!("the rate limit of {} lasts until {}", site.origin(), time::local(until));
    Reason::new(Cause::ForgeDown, message).hint("a `runner run` after that goes on")
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}

/// The messages in an error's body.
pub(super) fn complaint(body: &[u8]) -> String {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let details = body["errors"].as_array().into_iter().flatten().map(|error| error.get("message").unwrap_or(error));
    Vec::from_iter([&body["message"]].into_iter().chain(details).filter_map(Value::as_str)).join(": ")
}

/// How long to send nothing, if this answer is a rate limit.
pub(super) fn wait(status: StatusCode, headers: &HeaderMap, said: &str) -> Option<Duration> {
    let from_now =
        |at: Timestamp| Duration::from_secs((at.as_second() - Timestamp::now().as_second()).max(1).unsigned_abs());
    let asked = header(headers, "retry-after").and_then(|asked| match asked.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(asked).ok().map(from_now),
    });
    let is_spent = header(headers, "x-ratelimit-remaining") == Some("0");
    let reset = header(headers, "x-ratelimit-reset").and_then(|at| Timestamp::from_second(at.parse().ok()?).ok());
    let is_limited = match status.as_u16() {
        429 => true,
        403 => asked.is_some() || is_spent || said.to_lowercase().contains("rate limit"),
        _ => false,
    };
    is_limited.then(|| asked.or(reset.filter(|_| is_spent).map(from_now)).unwrap_or(USUAL_WAIT).min(LONGEST_WAIT))
}
