//! The batch APIs: many calls at half price, answered within a day. Nothing here remembers anything; the queue does.

mod anthropic;
mod openai;

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use super::http::Endpoint;
use super::settings::Format;
use super::{Billed, Catalog, Completion, Conversation, Fault, ModelInfo, Reply};
use crate::task::{Cause, Reason, TaskId};

/// Far below what either provider allows, so that a batch and its results fit in memory.
pub const MAX_CALLS: usize = 1000;
pub const MAX_BYTES: usize = 64 << 20;
const MAX_RESULTS_MIB: usize = 512;
/// A worker asks after its batches before it starts other work.
const POLL_TIMEOUT: Duration = Duration::from_secs(30);
/// How far the provider's clock may be behind ours.
const CLOCK_SLACK_SECONDS: i64 = 15 * 60;

/// One call of a batch.
pub struct Call {
    /// Unique among all calls of all queues. Its result comes back under this name.
    pub name: String,
    pub conversation: Conversation,
}

impl Call {
    pub fn new(task: TaskId, conversation: &Conversation) -> Result<Self, Reason> {
        let random = getrandom::u64().map_err(|error| Reason::new(Cause::Environment, error))?;
        Ok(Self { name: format!("task-{task}-{random:016x}"), conversation: conversation.clone() })
    }
}

/// A batch that has ended.
pub struct Ended {
    /// By the call's name.
    results: HashMap<String, Result<Completion, Fault>>,
    /// Why a call has no result.
    otherwise: Fault,
    /// The provider's files that hold the prompts and replies.
    files: Vec<String>,
}

/// What became of a batch whose sender never got an answer.
pub enum Search {
    Found(String),
    NotSent,
    /// A batch that may be the one is still running.
    Undecided,
}

/// One model's batch API.
pub struct Batches {
    info: ModelInfo,
    endpoint: Endpoint,
}

impl Batches {
    pub fn connect(catalog: &Catalog, model: &str) -> Result<Self, Reason> {
        let info = catalog.info(Some(model))?.in_batches();
        Ok(Self { endpoint: catalog.endpoint(&info)?, info })
    }

    /// Uploads the calls where the API takes them as a file, and returns its id. That is free, and starts nothing.
    pub async fn upload(&self, calls: &[Call]) -> Result<Option<String>, Fault> {
        if self.is_anthropic() { Ok(None) } else { openai::upload(self, calls).await.map(Some) }
    }

    /// Starts the batch, and returns its id. After a fault with [`Billed::Unknown`], it may have started all the same.
    pub async fn start(&self, calls: &[Call], file: Option<&str>) -> Result<String, Fault> {
        let body =
            file.map_or_else(|| anthropic::creation(&self.info, calls), |file| openai::creation(&self.info, file));
        let created =
            self.json(self.request(Method::POST, "").json(&body)).await.map_err(|fault| match fault.status {
                Some(500 | 502 | 504) => Fault { billed: Billed::Unknown, ..fault },
                _ => fault,
            })?;
        self.id_of(&created)
    }

    /// Looks among the provider's batches for the one that [`Self::start`] may have made at `sent`.
    pub async fn search(&self, calls: &[Call], file: Option<&str>, sent: Timestamp) -> Result<Search, Fault> {
        let recent = self.list_since(sent).await?;
        let Some(file) = file else { return anthropic::search(self, &recent, calls).await };
        let ours = recent.iter().find(|batch| batch["input_file_id"] == file);
        ours.map_or(Ok(Search::NotSent), |batch| self.id_of(batch).map(Search::Found))
    }

    /// `None` while the batch runs.
    pub async fn poll(&self, id: &str) -> Result<Option<Ended>, Fault> {
        let batch = self.json(self.request(Method::GET, &format!("/{id}")).timeout(POLL_TIMEOUT)).await?;
        if self.is_anthropic() { anthropic::ended(self, &batch).await } else { openai::ended(self, &batch).await }
    }

    /// The reply to one call of a batch that has ended, judged and priced as any other.
    pub fn take_reply(&self, ended: &mut Ended, call: &Call) -> Result<Reply, Fault> {
        let completion = ended.results.remove(&call.name).unwrap_or_else(|| Err(ended.otherwise.clone()))?;
        completion.judge(&self.info, &call.conversation)
    }

    /// Calls that have been answered by now are still billed.
    pub async fn cancel(&self, id: &str) -> Result<(), Fault> {
        self.endpoint.send(self.request(Method::POST, &format!("/{id}/cancel"))).await.map(drop)
    }

    /// Removes the prompts and replies from the provider's storage. If that fails, they expire after 30 days.
    pub async fn delete_files(&self, ended: &Ended) {
        for file in &ended.files {
            let _ = self.endpoint.send(self.endpoint.request(Method::DELETE, &format!("/files/{file}"))).await;
        }
    }

    fn is_anthropic(&self) -> bool {
        self.info.format == Format::Anthropic
    }

    /// `route` is added to that of the provider's batches.
    fn request(&self, method: Method, route: &str) -> RequestBuilder {
        let batches = if self.is_anthropic() { "/v1/messages/batches" } else { "/batches" };
        self.endpoint.request(method, &format!("{batches}{route}"))
    }

    /// Both APIs list the newest first, a page at a time.
    async fn list_since(&self, sent: Timestamp) -> Result<Vec<Value>, Fault> {
        let is_recent = |batch: &&Value| {
            let created = &batch["created_at"];
            let second = created.as_i64().or_else(|| Some(created.as_str()?.parse::<Timestamp>().ok()?.as_second()));
            second.is_none_or(|second| second >= sent.as_second() - CLOCK_SLACK_SECONDS)
        };
        let (mut recent, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = self.json(self.request(Method::GET, &format!("?limit=100{cursor}"))).await?;
            let batches = page["data"].as_array().ok_or_else(|| self.garbled("its list of batches has no `data`"))?;
            let last =
                batches.last().filter(is_recent).filter(|last| page["has_more"] == true && !recent.contains(*last));
            recent.extend(batches.iter().filter(is_recent).cloned());
            let Some(last) = last else { return Ok(recent) };
            cursor = format!("&{}={}", if self.is_anthropic() { "after_id" } else { "after" }, self.id_of(last)?);
        }
    }

    async fn json(&self, request: RequestBuilder) -> Result<Value, Fault> {
        serde_json::from_slice(&self.download(request).await?).map_err(|_| self.garbled("its answer is not JSON"))
    }

    /// Reads a JSON Lines file of results into `ended`.
    async fn read_results(
        &self,
        request: RequestBuilder,
        ended: &mut Ended,
        read: fn(&Self, &Value) -> Result<Completion, Fault>,
    ) -> Result<(), Fault> {
        for line in serde_json::Deserializer::from_slice(&self.download(request).await?).into_iter::<Value>() {
            let line = line.map_err(|_| self.garbled("its results are cut short, or are not JSON Lines"))?;
            ended.results.insert(line["custom_id"].as_str().unwrap_or_default().to_owned(), read(self, &line));
        }
        Ok(())
    }

    async fn download(&self, request: RequestBuilder) -> Result<Vec<u8>, Fault> {
        let (mut response, mut bytes) = (self.endpoint.send(request).await?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(|error| self.endpoint.unreachable(error))? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_RESULTS_MIB << 20 {
                return Err(self.garbled(&format!("its answer is larger than {MAX_RESULTS_MIB} MiB")));
            }
        }
        Ok(bytes)
    }

    /// An id goes into routes and messages, so it may hold only plain characters.
    fn id_of(&self, object: &Value) -> Result<String, Fault> {
        plain_id(&object["id"]).ok_or_else(|| self.garbled("its answer has no usable `id`"))
    }

    fn garbled(&self, why: &str) -> Fault {
        let reason = Reason::new(Cause::ProviderDown, format!("the batch API of {} failed: {why}", self.info.id))
            .hint("try again later with `runner run`; if it always happens, check the provider's base URL");
        Fault { billed: Billed::Unknown, ..Fault::passing(reason) }
    }

    /// A call that the provider did not answer, and does not bill.
    fn unanswered(&self, why: &str) -> Fault {
        let reason = Reason::new(Cause::BatchFailed, format!("the batch for {} brought no reply: {why}", self.info.id));
        Fault::passing(reason.hint("`runner run` sends it again"))
    }

    /// A call that failed with this error. It is tried again, unless the error says what a person must change.
    fn failed(&self, status: Option<u16>, error: &Value) -> Fault {
        match self.endpoint.explain(status, error) {
            Reason { cause: Cause::ProviderDown | Cause::ProviderError, message, .. } => {
                self.unanswered(message.split_once(": ").map_or(&message, |parts| parts.1))
            }
            reason => Fault::lasting(reason),
        }
    }

    /// A batch with no results read yet. A call that is missing from them may have been billed.
    fn ended(&self) -> Ended {
        let otherwise = Fault { billed: Billed::Unknown, ..self.unanswered("the call is missing from its results") };
        Ended { results: HashMap::new(), otherwise, files: Vec::new() }
    }
}

fn plain_id(id: &Value) -> Option<String> {
    let is_plain = |id: &&str| !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    id.as_str().filter(is_plain).map(str::to_owned)
}
