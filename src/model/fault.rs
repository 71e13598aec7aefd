//! Why a call failed, whether it was paid for, and when to try again.

use std::time::Duration;

use serde_json::Value;

use crate::task::{Cause, Reason, Usage};

const MAX_RETRIES: u32 = 4;
const FIRST_DELAY: Duration = Duration::from_millis(500);
/// Asked to wait longer than this, a worker does better to leave the task queued.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// Types and codes, from all providers, of errors that waiting will not mend.
const QUOTA_CODES: &[&str] = &[
    "billing_error",
    "billing_not_active",
    "credit_balance_exhausted",
    "insufficient_quota",
    "organization_usage_limit_exceeded",
];
/// For errors that have no code of their own.
const QUOTA_PHRASES: &[&str] = &["credit balance", "usage limit", "spend limit"];
const OVERFLOW_CODES: &[&str] = &["context_length_exceeded", "exceed_context_size_error", "request_too_large"];
const OVERFLOW_PHRASES: &[&str] = &["prompt is too long", "context length", "context size", "context window"];

#[derive(Debug, Clone)]
pub struct Fault {
    pub reason: Reason,
    pub retry: Retry,
    pub billed: Billed,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Retry {
    No,
    /// With the delay that the provider asked for.
    Later(Option<Duration>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Billed {
    Nothing,
    Known(Usage),
    /// The model had started, and its count never arrived.
    Unknown,
}

impl Fault {
    pub(super) fn lasting(reason: Reason) -> Self {
        Self { reason, retry: Retry::No, billed: Billed::Nothing }
    }

    pub(super) fn passing(reason: Reason) -> Self {
        Self { retry: Retry::Later(None), ..Self::lasting(reason) }
    }
}

/// How long to wait before the next attempt. `None` is to give up for now.
pub fn backoff(fault: &Fault, retries_so_far: u32) -> Option<Duration> {
    match fault.retry {
        Retry::Later(_) if retries_so_far >= MAX_RETRIES => None,
        Retry::Later(Some(asked)) => (asked <= LONGEST_WAIT).then_some(asked),
        Retry::Later(None) => {
            let jitter = f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX);
            Some((FIRST_DELAY * (1 << retries_so_far)).mul_f64(1.0 - jitter / 4.0))
        }
        Retry::No => None,
    }
}

pub(super) fn too_long(model: &str, detail: &str) -> Reason {
    Reason::new(Cause::PromptTooLong, format!("the prompt is too long for {model}: {detail}"))
        .hint(format!("lower --budget or name fewer files, or set the true window under [models.\"{model}\"]"))
}

/// The cause of an error that a provider reported with an HTTP `status`, or with none from inside a stream.
pub(super) fn classify(status: Option<u16>, error: &Value, message: &str) -> Cause {
    let codes = ["/details/error_code", "/code", "/type"].map(|at| error.pointer(at).and_then(Value::as_str));
    let has_code = |wanted: &dyn Fn(&str) -> bool| codes.into_iter().flatten().any(wanted);
    let message = message.to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let numeric_code = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
    let status = status.or(numeric_code).or_else(|| codes.into_iter().flatten().find_map(status_of));

    if has_code(&|code| QUOTA_CODES.contains(&code) || code.contains("spend_limit")) {
        return Cause::QuotaSpent;
    }
    if has_code(&|code| OVERFLOW_CODES.contains(&code)) {
        return Cause::PromptTooLong;
    }
    match status {
        Some(403) if mentions(&["moderation", "flagged"]) => Cause::Refusal,
        Some(401 | 403) => Cause::BadKey,
        Some(402) => Cause::QuotaSpent,
        Some(408 | 409 | 429) => Cause::ProviderDown,
        Some(413) => Cause::PromptTooLong,
        Some(400) if mentions(QUOTA_PHRASES) => Cause::QuotaSpent,
        _ if mentions(OVERFLOW_PHRASES) => Cause::PromptTooLong,
        Some(500..) | None => Cause::ProviderDown,
        Some(_) => Cause::ProviderError,
    }
}

/// The status that an error of this type has when it does not come inside a stream.
fn status_of(code: &str) -> Option<u16> {
    match code {
        "invalid_request_error" => Some(400),
        "authentication_error" | "invalid_api_key" => Some(401),
        "permission_error" => Some(403),
        "not_found_error" | "model_not_found" => Some(404),
        _ => code.parse().ok(),
    }
}
