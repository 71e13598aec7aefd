//! Requests to a forge: paging, rate limits, and keeping the token on its own host.

use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::HeaderMap;
use reqwest::{Client, Method, StatusCode, Url, redirect};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::fault::{Fault, complaint, header, rate_limit, wait};
use super::{Result, Site};
use crate::config::ForgeKind;
use crate::model::http::{client, root_cause};
use crate::task::{Cause, Reason};
use crate::{secrets, text, time};

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_BODY_BYTES: usize = 32 << 20;
const MAX_PAGES: usize = 200;
/// A rate limit that ends this soon is waited out.
const SHORT_WAIT: Duration = Duration::from_secs(10);
/// GitHub asks for this pause between writes.
const BETWEEN_WRITES: Duration = Duration::from_secs(1);
/// The version that every GitHub Enterprise Server knows.
const GITHUB_VERSION: &str = "2022-11-28";

static LAST_WRITE: tokio::sync::Mutex<Option<Instant>> = tokio::sync::Mutex::const_new(None);

pub(super) fn encoded(part: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(part, RESERVED).to_string()
}

pub(super) struct Http {
    client: Client,
    site: Site,
    variable: String,
    token: String,
    cancel: CancellationToken,
}

impl Http {
    pub fn new(site: &Site, cancel: &CancellationToken) -> std::result::Result<Self, Reason> {
        let (variable, token) = site.token()?;
        let client = client(&site.rest()).timeout(TIMEOUT).redirect(redirect::Policy::none()).build();
        let client = client.map_err(|error| {
            Reason::new(Cause::Settings, format!("cannot set up HTTPS: {}", root_cause(error)))
                .hint("install your system's CA certificates, or set SSL_CERT_FILE")
        })?;
        Ok(Self { client, site: site.clone(), variable, token, cancel: cancel.clone() })
    }

    /// `route` is below the repository, and may have a query.
    fn url(&self, route: &str) -> Url {
        let ((path, query), mut url) = (route.split_once('?').unzip(), self.site.rest());
        url.set_path(&format!("{}{}", url.path(), path.unwrap_or(route)));
        url.set_query(query);
        url
    }

    pub async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        self.get_at(self.url(route)).await
    }

    pub async fn get_at<T: DeserializeOwned>(&self, url: Url) -> Result<T> {
        Ok(self.request(Method::GET, url, None).await?.0)
    }

    pub async fn send<T: DeserializeOwned>(&self, method: Method, route: &str, body: &Value) -> Result<T> {
        if self.site.kind == ForgeKind::Github {
            let mut last = LAST_WRITE.lock().await;
            tokio::time::sleep(last.map_or(Duration::ZERO, |last| BETWEEN_WRITES.saturating_sub(last.elapsed()))).await;
            let answer = self.request(method, self.url(route), Some(body)).await;
            *last = Some(Instant::now());
            return Ok(answer?.0);
        }
        Ok(self.request(method, self.url(route), Some(body)).await?.0)
    }

    /// The `data` of GitHub's answer, which is null where the query failed.
    pub async fn graphql(&self, query: &str, variables: Value) -> Result<Value> {
        let body = json!({ "query": query, "variables": variables });
        Ok(self.request::<Value>(Method::POST, self.site.graphql(), Some(&body)).await?.0["data"].clone())
    }

    pub async fn all<T: DeserializeOwned>(&self, route: &str) -> Result<Vec<T>> {
        self.all_until(route, |_| false).await
    }

    /// The same without a page size. Gitea then gives its timeline whole; with one, it does not say that more follows.
    pub async fn whole<T: DeserializeOwned>(&self, route: &str) -> Result<Vec<T>> {
        self.pages(self.url(route), |_| false).await
    }

    /// The items of every page, up to the page that holds one that `is_last`.
    pub async fn all_until<T: DeserializeOwned>(&self, route: &str, is_last: impl Fn(&T) -> bool) -> Result<Vec<T>> {
        let (size, most) = if self.site.kind == ForgeKind::Github { ("per_page", "100") } else { ("limit", "50") };
        let mut url = self.url(route);
        url.query_pairs_mut().append_pair(size, most);
        self.pages(url, is_last).await
    }

    async fn pages<T: DeserializeOwned>(&self, first: Url, is_last: impl Fn(&T) -> bool) -> Result<Vec<T>> {
        let (mut url, mut items) = (first.clone(), Vec::new());
        for number in 1..=MAX_PAGES {
            let (page, headers) = self.request::<Option<Vec<T>>>(Method::GET, url.clone(), None).await?;
            let page = page.unwrap_or_default();
            let is_done = page.is_empty() || page.iter().any(&is_last);
            items.extend(page);
            // Some of Gitea's lists have a total but no link.
            let total = header(&headers, "x-total-count").and_then(|total| total.parse::<usize>().ok());
            let counted = total.filter(|total| items.len() < *total).map(|_| {
                let mut next = first.clone();
                next.query_pairs_mut().append_pair("page", &(number + 1).to_string());
                next
            });
            match next_link(&headers, &url).or(counted) {
                Some(next) if !is_done => url = next,
                _ => return Ok(items),
            }
        }
        Err(Fault::passing(format!("{} has more than {MAX_PAGES} pages of {}", self.site, first.path())))
    }

    async fn request<T: DeserializeOwned>(
        &self,
        method: Method,
        mut url: Url,
        body: Option<&Value>,
    ) -> Result<(T, HeaderMap)> {
        let stopped = || Fault::passing(format!("a request to {} was interrupted", self.site));
        let mut rounds_left = 4;
        loop {
            rounds_left -= 1;
            let sent = self.cancel.run_until_cancelled(self.exchange(&method, &url, body)).await;
            let (status, headers, bytes) = sent.ok_or_else(stopped)??;
            if status.is_success() {
                let strange = |error: serde_json::Error| {
                    let (path, error) = (url.path(), self.quote(&error.to_string()));
                    Reason::new(Cause::ForgeDown, format!("{} gave a strange answer for {path}: {error}", self.site))
                        .hint("check `kind` and `url` in its [forges] table")
                };
                return Ok((serde_json::from_slice(&bytes).map_err(strange)?, headers));
            }
            // A renamed repository redirects. The token follows only within its own host.
            let moved = header(&headers, "location").and_then(|to| url.join(to).ok());
            let said = self.quote(&complaint(&bytes));
            match (
                moved.filter(|to| status.is_redirection() && to.origin() == url.origin()),
                wait(status, &headers, &said),
            ) {
                (Some(to), _) if rounds_left > 0 => url = to,
                (_, Some(wait)) if wait <= SHORT_WAIT && rounds_left > 0 => {
                    self.cancel.run_until_cancelled(tokio::time::sleep(wait)).await.ok_or_else(stopped)?;
                }
                (_, Some(wait)) => {
                    let reason = rate_limit(&self.site, time::later(jiff::Timestamp::now(), wait));
                    return Err(Reason { retry_after: Some(wait), ..reason }.into());
                }
                _ => {
                    return Err(Fault::refusal(
                        &self.site,
                        &self.variable,
                        status,
                        &format!("{method} {}", url.path()),
                        &said,
                    ));
                }
            }
        }
    }

    async fn exchange(
        &self,
        method: &Method,
        url: &Url,
        body: Option<&Value>,
    ) -> Result<(StatusCode, HeaderMap, Vec<u8>)> {
        let unreachable = |error| Fault::passing(format!("{} cannot be reached: {}", self.site, root_cause(error)));
        let mut request = self.client.request(method.clone(), url.clone()).bearer_auth(&self.token);
        if self.site.kind == ForgeKind::Github {
            request =
                request.header("accept", "application/vnd.github+json").header("x-github-api-version", GITHUB_VERSION);
        }
        let mut response =
            body.into_iter().fold(request, |request, body| request.json(body)).send().await.map_err(unreachable)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            bytes.extend(chunk);
            if bytes.len() > MAX_BODY_BYTES {
                return Err(Fault::passing(format!("{} sent more than {} MiB", self.site, MAX_BODY_BYTES >> 20)));
            }
        }
        Ok((response.status(), response.headers().clone(), bytes))
    }

    /// A server may repeat the token in its complaint.
    fn quote(&self, said: &str) -> String {
        text::headline(&text::printable(&secrets::redact(&said.replace(&self.token, "[SECRET]"))), 300)
    }
}

/// A forge behind a proxy may link to another name for itself. Then only the link's query is used.
fn next_link(headers: &HeaderMap, url: &Url) -> Option<Url> {
    let mut links = headers.get_all("link").iter().filter_map(|links| links.to_str().ok());
    let next = links.find_map(|links| text::pattern!(r#"<([^>]*)>[^<]*rel="?next\b"#).captures(links))?;
    let (next, mut here) = (url.join(&next[1]).ok()?, url.clone());
    here.set_query(next.query());
    Some(if next.origin() == url.origin() { next } else { here })
}
