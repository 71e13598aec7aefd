//! What the HTTP providers share: one request and its errors.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Client, ClientBuilder, RequestBuilder, Response, Url, redirect};
use serde_json::Value;

use super::events::{Events, Framing};
use super::fault::{self, Billed, Fault, Retry};
use super::settings::ProviderSettings;
use crate::task::{Cause, Reason};
use crate::text;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SILENCE_SECONDS: u32 = 300;
/// Ends a stream that is kept alive by nothing but pings.
const CALL_TIMEOUT: Duration = Duration::from_secs(2 * 60 * 60);
const MAX_ERROR_BYTES: usize = 64 << 10;

pub fn client(url: &Url) -> ClientBuilder {
    // This fails only when it has been done before.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with only a C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = Client::builder().user_agent(concat!("runner/", env!("CARGO_PKG_VERSION")));
    let client = client.connect_timeout(CONNECT_TIMEOUT).read_timeout(Duration::from_secs(SILENCE_SECONDS.into()));
    match (is_loopback(url), url.scheme()) {
        // Loading the system's certificates takes longer than the rest of a local call.
        (true, "http") => client.no_proxy().tls_certs_only([]),
        (true, _) => client.no_proxy(),
        (false, _) => client,
    }
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified())
}

/// The innermost cause, which is the one that says something and does not quote the URL.
pub fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

/// Where one model is served, and the key for it.
pub struct Endpoint {
    client: Client,
    pub model: String,
    url: Url,
    pub key: Option<String>,
    key_variable: Option<String>,
}

impl Endpoint {
    pub fn new(model: &str, url: Url, key: Option<String>, settings: &ProviderSettings) -> Result<Self, Reason> {
        let key_variable = settings.key_env.clone();
        if key.as_ref().is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())) {
            let variable = key_variable.unwrap_or_default();
            return Err(Reason::new(Cause::BadKey, format!("{variable} holds characters that no key has"))
                .hint("copy the key again, without quotes or line breaks"));
        }
        let silence = Duration::from_secs(settings.timeout_seconds.map_or(SILENCE_SECONDS, u32::from).into());
        // A redirect would carry the prompt, and perhaps the key, to a place that the user did not name.
        let client = client(&url).read_timeout(silence).timeout(CALL_TIMEOUT).redirect(redirect::Policy::none());
        let client = client.build().map_err(|error| {
            Reason::new(Cause::Environment, format!("cannot set up HTTPS: {}", root_cause(error)))
                .hint("install your system's CA certificates, or set SSL_CERT_FILE")
        })?;
        Ok(Self { client, model: model.to_owned(), url, key, key_variable })
    }

    pub fn post(&self, route: &str, body: &Value) -> RequestBuilder {
        let mut url = self.url.clone();
        url.set_path(&format!("{}{route}", self.url.path().trim_end_matches('/')));
        self.client.post(url).json(body)
    }

    pub fn post_as_bearer(&self, route: &str, body: &Value) -> RequestBuilder {
        self.key.iter().fold(self.post(route, body), RequestBuilder::bearer_auth)
    }

    pub async fn stream(&self, request: RequestBuilder, framing: Framing) -> Result<Events<'_>, Fault> {
        let response = request.send().await.map_err(|error| {
            let billed = if error.is_timeout() && !error.is_connect() { Billed::Unknown } else { Billed::Nothing };
            let message = format!("cannot reach {} at {}: {}", self.model, self.origin(), root_cause(error));
            let reason = Reason::new(Cause::ProviderDown, message);
            Fault { billed, ..Fault::passing(reason.hint("check the address and that the server is running")) }
        })?;
        if !response.status().is_success() {
            return Err(self.rejection(response).await);
        }
        let is_json =
            header(response.headers(), "content-type").is_some_and(|kind| kind.starts_with("application/json"));
        let framing = if is_json && framing == Framing::ServerSent { Framing::Whole } else { framing };
        Ok(Events::new(self, response, framing))
    }

    fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    async fn rejection(&self, mut response: Response) -> Fault {
        let mut body = Vec::new();
        while let (true, Ok(Some(chunk))) = (body.len() < MAX_ERROR_BYTES, response.chunk().await) {
            body.extend_from_slice(&chunk);
        }
        let body = serde_json::from_slice(&body).unwrap_or_else(|_| Value::from(text::decode(&body)));
        let reason = self.explain(Some(response.status().as_u16()), body.get("error").unwrap_or(&body));
        let should_retry = header(response.headers(), "x-should-retry").and_then(|value| value.parse().ok());
        let passes = should_retry.unwrap_or(reason.cause == Cause::ProviderDown);
        let retry = if passes { Retry::Later(retry_after(response.headers())) } else { Retry::No };
        Fault { reason, retry, billed: Billed::Nothing }
    }

    /// An error from the provider in plain words, without the key.
    pub fn explain(&self, status: Option<u16>, error: &Value) -> Reason {
        let said = error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), str::to_owned);
        let cause = fault::classify(status, error, &said);
        let said = self.key.iter().fold(said, |said, key| said.replace(key, "[key]"));
        let place = status.map_or("error in the stream".to_owned(), |status| format!("HTTP {status}"));
        let detail = format!("{} ({place})", text::headline(&said, 300));
        let (model, detail) = (&self.model, detail.trim_start());
        let (what, hint) = match (cause, status) {
            (Cause::PromptTooLong, _) => return fault::too_long(model, detail),
            (Cause::BadKey, _) => {
                let variable = self.key_variable.as_deref().unwrap_or("the provider's key_env setting");
                ("did not accept the key", format!("check {variable}"))
            }
            (Cause::QuotaSpent, _) => {
                ("has no quota or credit left", "add credit, or raise the account's limit".into())
            }
            (Cause::Refusal, _) => ("refused the request", "reword the task, or choose another model".into()),
            (Cause::ProviderDown, _) => ("is unavailable for now", "try again later with `runner run`".into()),
            (_, Some(300..400)) => ("answered with a redirect", "set the base URL to the final address".into()),
            (_, Some(404)) => ("was not found", format!("check the name, and that {} has the model", self.origin())),
            _ => ("rejected the request", "check the settings of the provider and the model".into()),
        };
        Reason::new(cause, format!("{model} {what}: {detail}")).hint(hint)
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let number = |name, per_second: f64| Some(header(headers, name)?.parse::<f64>().ok()? / per_second);
    let date = || {
        let then = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header(headers, "retry-after")?).ok()?;
        Some(jiff::Timestamp::now().duration_until(then).as_secs_f64())
    };
    let seconds = number("retry-after-ms", 1000.0).or_else(|| number("retry-after", 1.0)).or_else(date)?;
    Duration::try_from_secs_f64(seconds).ok()
}
