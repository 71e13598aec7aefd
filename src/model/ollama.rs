//! Ollama's own chat route, which unlike its OpenAI-compatible one can set the window and forbid cutting the prompt.

use futures::future::BoxFuture;
use serde_json::{Value, json};

use super::events::Framing;
use super::http::Endpoint;
use super::price::{self, Tokens};
use super::{Completion, Conversation, Fault, ModelInfo, OnProgress, Progress, Provider, Reply, Stop};
use super::{ToolCall, ToolResult, openai};
use crate::text;

pub struct Ollama(pub Endpoint);

impl Provider for Ollama {
    fn complete<'a>(
        &'a self,
        model: &'a ModelInfo,
        conversation: &'a Conversation,
        progress: OnProgress<'a>,
    ) -> BoxFuture<'a, Result<Completion, Fault>> {
        Box::pin(async move {
            let mut events = self.0.stream("/api/chat", &body(model, conversation), Framing::Lines).await?;
            let mut draft = PartialReply::default();
            while let Some(line) = events.next().await? {
                draft.take(&line["message"]);
                progress(Progress::Output { tokens: text::tokens_in(draft.text.len() + draft.thinking.len()) });
                if line["done"] == true {
                    return Ok(draft.finish(&line));
                }
            }
            Err(events.unfinished())
        })
    }
}

fn body(model: &ModelInfo, conversation: &Conversation) -> Value {
    let mut body = openai::chat_body(model, conversation, tool_message);
    body["options"] = json!({ "num_ctx": model.window, "num_predict": model.max_output });
    body["stream"] = json!(true);
    body["truncate"] = json!(false);
    body["shift"] = json!(false);
    if let Some(effort) = model.effort_for(conversation) {
        body["think"] = if effort == "none" { json!(false) } else { json!(effort) };
    }
    body
}

fn tool_message(result: &ToolResult) -> Value {
    json!({ "role": "tool", "tool_call_id": result.call.id, "tool_name": result.call.name, "content": result.text })
}

/// The message so far.
#[derive(Default)]
struct PartialReply {
    text: String,
    thinking: String,
    calls: Vec<ToolCall>,
}

impl PartialReply {
    fn take(&mut self, message: &Value) {
        self.text += message["content"].as_str().unwrap_or_default();
        self.thinking += message["thinking"].as_str().unwrap_or_default();
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            self.calls.push(ToolCall {
                id: call["id"].as_str().map_or_else(|| format!("call_{}", self.calls.len()), str::to_owned),
                name: call["function"]["name"].as_str().unwrap_or_default().to_owned(),
                arguments: call["function"]["arguments"].clone(),
            });
        }
    }

    fn finish(self, last: &Value) -> Completion {
        let stop = match last["done_reason"].as_str() {
            Some("stop") | None => Stop::Finished,
            Some("length") => Stop::OutOfRoom,
            Some(other) => Stop::Other(other.to_owned()),
        };
        let counts = price::count(last, "/prompt_eval_count").zip(price::count(last, "/eval_count"));
        let sent_calls = self.calls.iter().map(
            |call| json!({ "id": call.id, "function": { "name": call.name, "arguments": call.arguments_to_send() } }),
        );
        let fields = [("tool_calls", sent_calls.collect()), ("thinking", self.thinking.into())];
        let raw = openai::assistant_message(&self.text, fields);
        let reply = Reply { text: self.text, tool_calls: self.calls, raw, ..Reply::default() };
        Completion { reply, stop, tokens: counts.map(|(input, output)| Tokens::plain(input, output)) }
    }
}
