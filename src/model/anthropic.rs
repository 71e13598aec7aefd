//! Anthropic's Messages API.

use std::collections::BTreeMap;

use futures::future::BoxFuture;
use serde_json::{Map, Value, json};

use super::events::Framing;
use super::http::Endpoint;
use super::price::{self, Tokens};
use super::settings::Format;
use super::{
    Completion, Conversation, Fault, Message, ModelInfo, OnProgress, Progress, Provider, Reply, Stop, ToolCall,
};
use crate::text;

pub struct Anthropic(pub Endpoint);

impl Provider for Anthropic {
    fn complete<'a>(
        &'a self,
        model: &'a ModelInfo,
        conversation: &'a Conversation,
        progress: OnProgress<'a>,
    ) -> BoxFuture<'a, Result<Completion, Fault>> {
        Box::pin(async move {
            let mut body = body(model, conversation);
            body["stream"] = json!(true);
            let mut route = "/v1/messages".to_owned();
            if let (Format::Vertex, Some(fields)) = (model.format, body.as_object_mut()) {
                fields.remove("model");
                fields.insert("anthropic_version".into(), json!(self.0.api_version));
                route = format!("/publishers/anthropic/models/{}:streamRawPredict", model.name);
            }
            let mut events = self.0.stream(&route, &body, Framing::ServerSent).await?;
            let mut draft = PartialReply::default();
            while let Some(event) = events.next().await? {
                draft.take(&event);
                if event["type"] == "message_stop" || event["type"] == "message" {
                    return Ok(draft.finish());
                }
                progress(Progress::Output { tokens: text::tokens_in(draft.bytes) });
            }
            Err(events.unfinished())
        })
    }
}

/// Current models reject sampling settings, a forced tool and a started reply, so none is ever sent.
pub fn body(model: &ModelInfo, conversation: &Conversation) -> Value {
    let marks = model.cache_marks(conversation);
    let messages = conversation.messages.iter().enumerate();
    let messages = Vec::from_iter(messages.filter_map(|(index, each)| message(model, each, marks.contains(&index))));
    let mut body = json!({ "model": model.name, "max_tokens": model.max_output, "messages": messages });
    if !conversation.system.is_empty() {
        body["system"] = json!(conversation.system);
    }
    if let Some(effort) = model.effort_for(conversation) {
        body["output_config"] = json!({ "effort": effort });
    }
    if !conversation.tools.is_empty() {
        let tools = conversation.tools.iter();
        body["tools"] = tools
            .map(|tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters }))
            .collect();
    }
    body
}

/// Reads a message that came whole.
pub fn read(message: &Value) -> Completion {
    let mut draft = PartialReply::default();
    draft.take(message);
    draft.finish()
}

/// `None` for an empty reply, which the API would reject.
fn message(model: &ModelInfo, message: &Message, is_cached: bool) -> Option<Value> {
    let (role, mut content) = match message {
        Message::User(text) => ("user", json!(text)),
        Message::Assistant(reply) => ("assistant", reply.raw_for(model).cloned().unwrap_or_else(|| json!(reply.text))),
        Message::Results(results) => {
            let blocks = results.iter().map(|result| {
                let (id, text, is_error) = (&result.call.id, &result.text, result.is_error);
                json!({ "type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error })
            });
            ("user", blocks.collect())
        }
    };
    if content == json!([]) || content == "" {
        return None;
    }
    if is_cached {
        mark_for_cache(&mut content);
    }
    Some(json!({ "role": role, "content": content }))
}

/// Has the prompt cached up to the end of this content. Only a block can carry the mark, so a string becomes one.
fn mark_for_cache(content: &mut Value) {
    if content.is_string() {
        *content = json!([{ "type": "text", "text": content.take() }]);
    }
    if let Some(last) = content.as_array_mut().and_then(|blocks| blocks.last_mut()) {
        last["cache_control"] = json!({ "type": "ephemeral" });
    }
}

/// The message so far.
#[derive(Default)]
struct PartialReply {
    blocks: BTreeMap<u64, Map<String, Value>>,
    bytes: usize,
    /// Why the message ended.
    ending: Value,
    tokens: Option<Tokens>,
}

impl PartialReply {
    fn take(&mut self, event: &Value) {
        let index = event["index"].as_u64().unwrap_or_default();
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => self.count(&event["message"]["usage"]),
            "content_block_start" => {
                self.blocks.insert(index, event["content_block"].as_object().cloned().unwrap_or_default());
            }
            // A whole message, from a batch or from a proxy that does not stream.
            "message" => {
                let blocks = event["content"].as_array().into_iter().flatten().filter_map(Value::as_object);
                (self.blocks, self.ending) = ((0..).zip(blocks.cloned()).collect(), event.clone());
                self.count(&event["usage"]);
            }
            "content_block_delta" => self.extend(index, &event["delta"]),
            "message_delta" => {
                self.ending = event["delta"].clone();
                self.count(&event["usage"]);
            }
            _ => {}
        }
    }

    fn extend(&mut self, index: u64, delta: &Value) {
        let block = self.blocks.entry(index).or_default();
        for field in ["text", "thinking", "signature", "partial_json"] {
            if let Some(more) = delta[field].as_str()
                && let Value::String(so_far) = block.entry(field).or_insert(json!(""))
            {
                so_far.push_str(more);
                self.bytes += more.len();
            }
        }
    }

    /// Counts are totals so far, so a later one replaces an earlier one.
    fn count(&mut self, usage: &Value) {
        if usage.is_object() {
            let earlier = self.tokens.unwrap_or_default();
            self.tokens = Some(Tokens {
                input: price::count(usage, "/input_tokens").unwrap_or(earlier.input),
                cache_read: price::count(usage, "/cache_read_input_tokens").unwrap_or(earlier.cache_read),
                cache_write: price::count(usage, "/cache_creation_input_tokens").unwrap_or(earlier.cache_write),
                output: price::count(usage, "/output_tokens").unwrap_or(earlier.output),
                reasoning: price::count(usage, "/output_tokens_details/thinking_tokens").unwrap_or(earlier.reasoning),
            });
        }
    }

    fn finish(self) -> Completion {
        let mut reply = Reply::default();
        let mut blocks = Vec::new();
        for mut block in self.blocks.into_values() {
            let streamed = block.remove("partial_json");
            let mut block = Value::Object(block);
            let field = |name: &str| block[name].as_str().unwrap_or_default().to_owned();
            match field("type").as_str() {
                "text" if field("text").is_empty() => continue,
                "text" => reply.text += &field("text"),
                "tool_use" => {
                    let streamed = streamed.as_ref().and_then(Value::as_str);
                    let arguments = streamed.map_or_else(|| block["input"].clone(), ToolCall::parse_arguments);
                    let call = ToolCall { id: field("id"), name: field("name"), arguments };
                    block["input"] = call.arguments_to_send();
                    reply.tool_calls.push(call);
                }
                _ => {}
            }
            blocks.push(block);
        }
        let details = &self.ending["stop_details"];
        let stop = match self.ending["stop_reason"].as_str().unwrap_or("no reason given") {
            "end_turn" | "tool_use" => Stop::Finished,
            "max_tokens" | "model_context_window_exceeded" => Stop::OutOfRoom,
            "refusal" => {
                let why = details["explanation"].as_str().or(details["category"].as_str());
                Stop::Refused(why.unwrap_or("no reason given").to_owned())
            }
            other => Stop::Other(other.to_owned()),
        };
        Completion { reply: Reply { raw: blocks.into(), ..reply }, stop, tokens: self.tokens }
    }
}
