//! Anthropic's and OpenAI's batch APIs. A batch runs until a test ends it.

use std::collections::{BTreeMap, VecDeque};

use serde_json::{Value, json};

use super::wire::{self, with};
use super::{Answer, Format, Request};

/// What goes wrong when the next batch is created.
#[derive(Clone)]
pub enum Mishap {
    /// The batch is made, and this is answered in place of its id.
    AfterCreating(Answer),
    /// No batch is made.
    Instead(Answer),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Running,
    Answered,
    Expired,
    Cancelled,
}

#[derive(Clone)]
pub struct Batch {
    pub stage: Stage,
    /// The name of each call, its format and its answer.
    pub calls: Vec<(String, Format, Answer)>,
    created: jiff::Timestamp,
    /// OpenAI's `input_file_id`, `endpoint` and `completion_window`.
    creation: Value,
}

#[derive(Default)]
pub struct Batches {
    pub all: Vec<Batch>,
    pub mishaps: VecDeque<Mishap>,
    /// The uploads that have not been deleted.
    pub files: BTreeMap<String, Vec<Value>>,
    /// Every request to these routes.
    pub requests: Vec<Request>,
}

fn ok(body: impl ToString) -> Answer {
    Answer::Http { status: 200, headers: vec![("content-type", "application/json".into())], body: body.to_string() }
}

impl Batches {
    /// `None` if the request is for another route. `ask` records and answers each call of a new batch.
    pub fn serve(&mut self, request: &Request, ask: &mut dyn FnMut(Request) -> Answer) -> Option<Answer> {
        let path = request.path.split('?').next()?.strip_prefix("/v1/")?;
        let route = Vec::from_iter(path.trim_start_matches("messages/").split('/'));
        let number = |id: &str| id.rsplit('_').next().unwrap().parse::<usize>().unwrap();
        let answer = match (request.method.as_str(), route.as_slice()) {
            ("POST", ["files"]) => {
                let id = format!("file-{}", self.requests.len());
                let form = request.body.as_str().unwrap();
                assert!(form.contains("name=\"purpose\"\r\n\r\nbatch\r\n") && form.contains(".jsonl\""), "{form}");
                let lines = form.lines().filter(|line| line.starts_with('{'));
                self.files.insert(id.clone(), lines.map(|line| serde_json::from_str(line).unwrap()).collect());
                let facts =
                    json!({ "bytes": form.len(), "created_at": 1, "filename": "a.jsonl", "status": "processed" });
                ok(with(facts, json!({ "id": id, "object": "file", "purpose": "batch" })))
            }
            ("DELETE", ["files", id]) => {
                self.files.remove(*id);
                ok(json!({ "id": id, "object": "file", "deleted": true }))
            }
            ("GET", ["files", id, "content"]) => ok(self.all[number(id)].results(Some(id.starts_with("out")))),
            ("POST", ["batches"]) => match self.mishaps.pop_front() {
                Some(Mishap::Instead(answer)) => answer,
                Some(Mishap::AfterCreating(answer)) => (self.create(request, ask), answer).1,
                None => self.create(request, ask),
            },
            // One batch a page, newest first.
            ("GET", ["batches"]) => {
                let after = request.path.split_once("=batch_").map_or(self.all.len(), |(_, id)| number(id));
                let data = Vec::from_iter(after.checked_sub(1).map(|next| self.describe(next, request)));
                let id = data.first().map(|batch| batch["id"].clone());
                ok(json!({ "data": data, "has_more": after > 1, "first_id": id, "last_id": id }))
            }
            ("GET", ["batches", id]) => ok(self.describe(number(id), request)),
            ("GET", ["batches", id, "results"]) => ok(self.all[number(id)].results(None)),
            ("POST", ["batches", id, "cancel"]) => {
                self.all[number(id)].stage = Stage::Cancelled;
                ok(self.describe(number(id), request))
            }
            _ => return None,
        };
        self.requests.push(request.clone());
        Some(answer)
    }

    fn create(&mut self, request: &Request, ask: &mut dyn FnMut(Request) -> Answer) -> Answer {
        let file = request.body["input_file_id"].as_str().map(|file| &self.files[file]);
        let call = |line: &Value| {
            let path = line["url"].as_str().unwrap_or("/v1/messages").to_owned();
            assert!(file.is_none() || (request.body["endpoint"] == path && line["method"] == "POST"), "{line}");
            let call = Request { path, body: line.get("params").unwrap_or(&line["body"]).clone(), ..request.clone() };
            (line["custom_id"].as_str().unwrap().to_owned(), call.format(), ask(call))
        };
        let calls = file.or(request.body["requests"].as_array()).unwrap().iter().map(call).collect();
        let (created, creation) = (jiff::Timestamp::now(), request.body.clone());
        self.all.push(Batch { stage: Stage::Running, calls, created, creation });
        ok(self.describe(self.all.len() - 1, request))
    }

    fn describe(&self, number: usize, request: &Request) -> Value {
        let (batch, id) = (&self.all[number], format!("batch_{number}"));
        let (is_over, size) = (batch.stage != Stage::Running, batch.calls.len());
        if request.path.starts_with("/v1/messages") {
            let mut counts = json!({ "processing": 0, "succeeded": 0, "errored": 0, "canceled": 0, "expired": 0 });
            counts[["processing", "succeeded", "expired", "canceled"][batch.stage as usize]] = json!(size);
            let results = format!("http://{}/v1/messages/batches/{id}/results", request.headers["host"]);
            return json!({
                "id": id, "type": "message_batch", "created_at": batch.created, "expires_at": batch.created, "request_counts": counts,
                "processing_status": if is_over { "ended" } else { "in_progress" }, "results_url": is_over.then_some(results),
            });
        }
        let file = |name, succeeded| {
            (is_over && !batch.results(Some(succeeded)).is_empty()).then(|| format!("{name}_{number}"))
        };
        let status = ["in_progress", "completed", "expired", "cancelled"][batch.stage as usize];
        let state = json!({
            "id": id, "object": "batch", "created_at": batch.created.as_second(), "status": status,
            "output_file_id": file("out", true), "error_file_id": file("errors", false),
        });
        with(batch.creation.clone(), state)
    }
}

impl Batch {
    /// JSON Lines, last call first. OpenAI keeps the calls that `succeeded` and the others in separate files.
    fn results(&self, succeeded: Option<bool>) -> String {
        let line = |(name, format, answer): &(String, Format, Answer)| {
            let (status, body) = match answer {
                _ if self.stage != Stage::Answered => (None, Value::Null),
                Answer::Http { status, body, .. } => (Some(*status), serde_json::from_str(body).unwrap()),
                answer => (Some(200), wire::whole(*format, answer)),
            };
            let result = match (format, status, self.stage) {
                (Format::Anthropic, Some(200), _) => json!({ "result": { "type": "succeeded", "message": body } }),
                (Format::Anthropic, Some(_), _) => json!({ "result": { "type": "errored", "error": body } }),
                (Format::Anthropic, None, Stage::Expired) => json!({ "result": { "type": "expired" } }),
                (Format::Anthropic, None, _) => json!({ "result": { "type": "canceled" } }),
                (_, Some(status), _) => json!({ "response": { "status_code": status, "body": body }, "error": null }),
                (_, None, Stage::Expired) => {
                    json!({ "response": null, "error": { "code": "batch_expired", "message": "It expired." } })
                }
                (_, None, _) => return None,
            };
            let is_wanted = succeeded.is_none_or(|succeeded| succeeded == (status == Some(200)));
            is_wanted.then(|| format!("{}\n", with(result, json!({ "custom_id": name }))))
        };
        self.calls.iter().rev().filter_map(line).collect()
    }
}
