//! OpenAI's Chat Completions API, and the servers that copy it.

use std::collections::BTreeMap;

use futures::future::BoxFuture;
use serde_json::{Value, json};

use super::events::Framing;
use super::http::Endpoint;
use super::price::{self, Tokens};
use super::settings::MaxTokensField;
use super::{Completion, Conversation, Fault, Message, ModelInfo, OnProgress, Progress, Provider, Reply, Stop};
use super::{ToolCall, ToolResult, ToolSpec};
use crate::text;

pub struct OpenAi {
    pub endpoint: Endpoint,
    pub max_tokens_field: MaxTokensField,
}

impl Provider for OpenAi {
    fn complete<'a>(
        &'a self,
        model: &'a ModelInfo,
        conversation: &'a Conversation,
        progress: OnProgress<'a>,
    ) -> BoxFuture<'a, Result<Completion, Fault>> {
        Box::pin(async move {
            let mut body = chat_body(model, conversation, tool_message);
            body["stream_options"] = json!({ "include_usage": true });
            body[<&str>::from(self.max_tokens_field)] = json!(model.max_output);
            if let Some(effort) = &model.effort {
                body["reasoning_effort"] = json!(effort);
            }
            let request = self.endpoint.post_as_bearer("/chat/completions", &body);
            let mut events = self.endpoint.stream(request, Framing::ServerSent).await?;
            let mut draft = Draft::default();
            while let Some(chunk) = events.next().await? {
                draft.take(&chunk);
                progress(Progress::Output { tokens: text::tokens_in(draft.bytes) });
            }
            draft.finish().ok_or_else(|| events.unfinished())
        })
    }
}

/// The part of a request that Ollama's own route shares.
pub fn chat_body(model: &ModelInfo, conversation: &Conversation, result: fn(&ToolResult) -> Value) -> Value {
    let mut messages = Vec::new();
    if !conversation.system.is_empty() {
        messages.push(json!({ "role": "system", "content": conversation.system }));
    }
    for message in &conversation.messages {
        match message {
            Message::User(text) => messages.push(json!({ "role": "user", "content": text })),
            Message::Assistant(reply) => messages.push(reply.raw.clone()),
            Message::Results(results) => messages.extend(results.iter().map(result)),
        }
    }
    let mut body = json!({ "model": model.name, "stream": true, "messages": messages });
    if !conversation.tools.is_empty() {
        body["tools"] = conversation.tools.iter().map(ToolSpec::as_function).collect();
    }
    body
}

fn tool_message(result: &ToolResult) -> Value {
    json!({ "role": "tool", "tool_call_id": result.call.id, "content": result.text })
}

/// The message so far.
#[derive(Default)]
struct Draft {
    text: String,
    refusal: String,
    /// Compatible servers that show their model's thinking want it back, in one of these two forms.
    reasoning_content: String,
    reasoning_details: Vec<Value>,
    calls: BTreeMap<u64, DraftCall>,
    bytes: usize,
    finish_reason: Option<String>,
    tokens: Option<Tokens>,
}

#[derive(Default)]
struct DraftCall {
    id: Option<String>,
    name: String,
    arguments: String,
}

impl Draft {
    fn take(&mut self, chunk: &Value) {
        self.tokens = tokens(&chunk["usage"]).or(self.tokens);
        let choice = &chunk["choices"][0];
        if let Some(reason) = filled(&choice["finish_reason"]) {
            self.finish_reason = Some(reason.to_owned());
        }
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        let mut append = |so_far: &mut String, more: &Value| {
            let more = more.as_str().unwrap_or_default();
            so_far.push_str(more);
            self.bytes += more.len();
        };
        append(&mut self.text, &delta["content"]);
        append(&mut self.refusal, &delta["refusal"]);
        append(&mut self.reasoning_content, &delta["reasoning_content"]);
        self.reasoning_details.extend(delta["reasoning_details"].as_array().into_iter().flatten().cloned());
        for part in delta["tool_calls"].as_array().into_iter().flatten() {
            // Servers that send no index send each call whole.
            let call = self.calls.entry(part["index"].as_u64().unwrap_or(self.calls.len() as u64)).or_default();
            call.id = call.id.take().or(filled(&part["id"]).map(str::to_owned));
            if let Some(name) = filled(&part["function"]["name"]) {
                name.clone_into(&mut call.name);
            }
            append(&mut call.arguments, &part["function"]["arguments"]);
        }
    }

    /// `None` if the stream never said that the message was over.
    fn finish(self) -> Option<Completion> {
        let stop = match self.finish_reason?.as_str() {
            _ if !self.refusal.is_empty() => Stop::Refused(self.refusal),
            "stop" | "tool_calls" => Stop::Finished,
            "length" => Stop::OutOfRoom,
            "content_filter" => Stop::Refused("its content filter stopped the reply".to_owned()),
            other => Stop::Other(other.to_owned()),
        };
        let tool_calls = Vec::from_iter(self.calls.into_iter().map(|(index, call)| ToolCall {
            id: call.id.unwrap_or_else(|| format!("call_{index}")),
            name: call.name,
            arguments: ToolCall::parse_arguments(&call.arguments),
        }));
        let sent_calls = tool_calls.iter().map(|call| {
            let function = json!({ "name": call.name, "arguments": call.arguments_to_send().to_string() });
            json!({ "id": call.id, "type": "function", "function": function })
        });
        let raw = assistant_message(
            &self.text,
            [
                ("tool_calls", sent_calls.collect()),
                ("reasoning_content", self.reasoning_content.into()),
                ("reasoning_details", self.reasoning_details.into()),
            ],
        );
        let reply = Reply { text: self.text, tool_calls, raw, ..Reply::default() };
        Some(Completion { reply, stop, tokens: self.tokens })
    }
}

/// Empty fields are left out, since servers reject an empty list of calls and fields that they do not know.
pub fn assistant_message(text: &str, fields: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    let filled = fields.into_iter().filter(|(_, value)| *value != json!("") && *value != json!([]));
    filled.chain([("role", json!("assistant")), ("content", json!(text))]).collect()
}

fn filled(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// Here the cached tokens are part of the prompt's count.
fn tokens(usage: &Value) -> Option<Tokens> {
    let cache_read = price::count(usage, "/prompt_tokens_details/cached_tokens").unwrap_or_default();
    let cache_write = price::count(usage, "/prompt_tokens_details/cache_write_tokens").unwrap_or_default();
    let input = price::count(usage, "/prompt_tokens")?.saturating_sub(cache_read + cache_write);
    Some(Tokens { input, cache_read, cache_write, output: price::count(usage, "/completion_tokens")? })
}
