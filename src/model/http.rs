//! What the HTTP providers share: where requests go, the headers they carry, and how a refusal becomes a fault.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, ClientBuilder, Method, RequestBuilder, Response, Url, redirect};
use serde_json::Value;

use super::events::{Events, Framing};
use super::fault::{self, Billed, Fault, Retry};
use super::settings::{Format, ProviderSettings};
use crate::task::{Cause, Reason};
use crate::text;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A model may reason for this long without sending a byte.
const SILENCE_SECONDS: u32 = 600;
/// Ends a stream that is kept alive by nothing but pings.
const CALL_TIMEOUT: Duration = Duration::from_secs(2 * 60 * 60);
const MAX_ERROR_BYTES: usize = 64 << 10;
const ANTHROPIC_VERSION: &str = "2026-10-21";
/// Hiding a shorter value in an error would garble ordinary words.
const SHORTEST_SECRET: usize = 4;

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

/// The innermost cause of an error, which is the specific one and does not quote the URL.
pub fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

/// Where one model is served, with a client that sends its key and headers.
pub struct Endpoint {
    client: Client,
    pub model: String,
    url: Url,
    /// The key and the user's header values, which an error message must not repeat.
    secrets: Vec<String>,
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
        let client = client.default_headers(headers(key.as_deref(), settings)?).build().map_err(|error| {
            Reason::new(Cause::Environment, format!("cannot set up HTTPS: {}", root_cause(error)))
                .hint("install your system's CA certificates, or set SSL_CERT_FILE")
        })?;
        // In `Bearer TOKEN`, a server may quote just the token.
        let values = settings.headers.iter().flatten().filter_map(|(_, value)| value.split_whitespace().last());
        let secrets = values.map(str::to_owned).chain(key).filter(|secret| secret.len() >= SHORTEST_SECRET).collect();
        Ok(Self { client, model: model.to_owned(), url, secrets, key_variable })
    }

    /// `route` is added to the base URL, with its query if it has one.
    pub fn request(&self, method: Method, route: &str) -> RequestBuilder {
        let (path, query) = route.split_once('?').unwrap_or((route, ""));
        let mut url = self.url.clone();
        url.set_path(&format!("{}{path}", self.url.path().trim_end_matches('/')));
        for (name, value) in query.split('&').filter_map(|pair| pair.split_once('=')) {
            url.query_pairs_mut().append_pair(name, value);
        }
        self.client.request(method, url)
    }

    /// The response, if its status is a success.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Fault> {
        let response = request.send().await.map_err(|error| self.unreachable(error))?;
        if response.status().is_success() { Ok(response) } else { Err(self.rejection(response).await) }
    }

    pub async fn stream(&self, route: &str, body: &Value, framing: Framing) -> Result<Events<'_>, Fault> {
        let response = self.send(self.request(Method::POST, route).json(body)).await?;
        let is_json =
            header(response.headers(), "content-type").is_some_and(|kind| kind.starts_with("application/json"));
        let framing = if is_json && framing == Framing::ServerSent { Framing::Whole } else { framing };
        Ok(Events::new(self, response, framing))
    }

    /// The address without its path, which may hold a secret.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub fn unreachable(&self, error: reqwest::Error) -> Fault {
        // Once it is connected, the provider may have got the request and be working on it.
        let billed = if error.is_connect() { Billed::Nothing } else { Billed::Unknown };
        let message = format!("cannot reach {} at {}: {}", self.model, self.origin(), root_cause(error));
        let reason = Reason::new(Cause::ProviderDown, message);
        Fault { billed, ..Fault::passing(reason.hint("check the address and that the server is running")) }
    }

    async fn rejection(&self, mut response: Response) -> Fault {
        let mut body = Vec::new();
        while let (true, Ok(Some(chunk))) = (body.len() < MAX_ERROR_BYTES, response.chunk().await) {
            body.extend_from_slice(&chunk);
        }
        let body = serde_json::from_slice(&body).unwrap_or_else(|_| Value::from(text::decode(&body)));
        let status = Some(response.status().as_u16());
        let reason = self.explain(status, &body);
        let should_retry = header(response.headers(), "x-should-retry").and_then(|value| value.parse().ok());
        let passes = should_retry.unwrap_or(reason.cause == Cause::ProviderDown);
        let retry = if passes { Retry::Later(retry_after(response.headers())) } else { Retry::No };
        Fault { reason, retry, billed: Billed::Nothing, status }
    }

    /// A provider's error in plain words, without secrets. `status` is `None` if it did not come as an HTTP status.
    pub fn explain(&self, status: Option<u16>, body: &Value) -> Reason {
        let (error, said) = fault::unwrap_error(body);
        let cause = fault::classify(status, error, &said);
        let said = self.secrets.iter().fold(said, |said, secret| said.replace(secret, "[hidden]"));
        let said = Vec::from_iter(said.split_whitespace()).join(" ");
        let place = status.map_or("error in the stream".to_owned(), |status| format!("HTTP {status}"));
        let detail = format!("{} ({place})", text::headline(&said, 300));
        let (model, detail) = (&self.model, detail.trim_start());
        let provider = model.split('/').next().unwrap_or_default();
        let (what, hint) = match (cause, status) {
            (Cause::PromptTooLong, _) => return fault::too_long(model, detail),
            _ if said.contains("anthropic-workspace-id") => (
                "needs to be told a workspace",
                format!("set headers = {{ anthropic-workspace-id = \"ID\" }} under [providers.{provider}]"),
            ),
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
            (_, Some(404)) if said.to_lowercase().contains("model") => {
                ("was not found", format!("check the name, and that {} has the model", self.origin()))
            }
            (_, Some(404 | 405)) => (
                "was not found",
                "check the model's name and the base URL: OpenAI's format mostly ends in /v1, the others do not".into(),
            ),
            _ => ("rejected the request", "check the settings of the provider and the model".into()),
        };
        Reason::new(cause, format!("{model} {what}: {detail}")).hint(hint)
    }
}

/// The headers of every request. The user's come last, so that they can replace ours.
fn headers(key: Option<&str>, settings: &ProviderSettings) -> Result<HeaderMap, Reason> {
    let bearer = key.map(|key| format!("Bearer {key}"));
    let ours = match settings.format {
        Some(Format::Anthropic) => {
            vec![("x-api-key", key), ("anthropic-version", settings.api_version.as_deref().or(Some(ANTHROPIC_VERSION)))]
        }
        _ => vec![("authorization", bearer.as_deref())],
    };
    let users = settings.headers.iter().flatten().map(|(name, value)| (name.as_str(), value.trim()));
    let mut headers = HeaderMap::new();
    for (name, value) in ours.into_iter().filter_map(|(name, value)| Some((name, value?))).chain(users) {
        let (Ok(header), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            return Err(Reason::new(Cause::Settings, format!("the header `{name}` has a character that HTTP forbids"))
                .hint("mend it in the provider's `headers`: a name has no spaces, and a value no line breaks"));
        };
        value.set_sensitive(true);
        headers.insert(header, value);
    }
    Ok(headers)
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
