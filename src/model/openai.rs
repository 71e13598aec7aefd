//! OpenAI's Chat Completions API, as the many servers that copy it speak it.

use futures::future::BoxFuture;
use serde_json::{Value, json};

use super::events::Framing;
use super::http::Endpoint;
use super::price::Tokens;
use super::{Completion, Conversation, Fault, Message, ModelInfo, OnProgress, Progress, Provider, Reply, Stop};
use super::{ToolCall, ToolResult, ToolSpec};
use crate::text;

pub const ROUTE: &str = "/chat/completions";

pub struct OpenAi(pub Endpoint);

impl Provider for OpenAi {
    fn complete<'a>(
        &'a self,
        model: &'a ModelInfo,
        conversation: &'a Conversation,
        progress: OnProgress<'a>,
    ) -> BoxFuture<'a, Result<Completion, Fault>> {
        Box::pin(async move {
            let mut body = body(model, conversation);
            (body["stream"], body["stream_options"]) = (json!(true), json!({ "include_usage": true }));
            let mut events = self.0.stream(ROUTE, &body, Framing::ServerSent).await?;
            let mut draft = PartialReply::default();
            while let Some(chunk) = events.next().await? {
                draft.take(&chunk);
                progress(Progress::Output { tokens: text::tokens_in(draft.bytes) });
            }
            let is_whole = draft.finish_reason.is_some() || events.is_closed && draft.bytes > 0;
            if is_whole { Ok(draft.finish()) } else { Err(events.unfinished()) }
        })
    }
}

pub fn body(model: &ModelInfo, conversation: &Conversation) -> Value {
    let mut body = chat_body(model, conversation, tool_message);
    body[<&str>::from(model.max_tokens_field)] = json!(model.max_output);
    if let Some(effort) = model.effort_for(conversation) {
        body["reasoning_effort"] = json!(effort);
    }
    // Other models cache unasked. Claude must be asked, also through OpenRouter.
    if model.id.starts_with("openrouter/anthropic/") && model.caches(conversation) {
        body["cache_control"] = json!({ "type": "ephemeral" });
    }
    body
}

/// Reads a completion that came whole.
pub fn read(completion: &Value) -> Completion {
    let mut draft = PartialReply::default();
    draft.take(completion);
    draft.finish()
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
            Message::Assistant(reply) => {
                messages.push(reply.raw_for(model).cloned().unwrap_or_else(|| assistant_message(&reply.text, [])))
            }
            Message::Results(results) => messages.extend(results.iter().map(result)),
        }
    }
    let mut body = json!({ "model": model.name, "messages": messages });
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
struct PartialReply {
    text: String,
    refusal: String,
    /// Servers that show their model's thinking want it back on the next turn, in one of these two forms.
    reasoning_content: String,
    reasoning_details: Vec<Value>,
    calls: Vec<PartialCall>,
    bytes: usize,
    finish_reason: Option<String>,
    tokens: Option<Tokens>,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: Option<String>,
    name: String,
    arguments: String,
    /// Gemini's signature of its thinking, without which it rejects the next turn.
    extra_content: Option<Value>,
}

impl PartialReply {
    fn take(&mut self, chunk: &Value) {
        let choice = &chunk["choices"][0];
        let usages = [&chunk["usage"], &choice["usage"], &chunk["x_groq"]["usage"]];
        self.tokens =
            usages.into_iter().find_map(|usage| Tokens::from_openai(usage, "prompt", "completion")).or(self.tokens);
        if let Some(reason) = filled(&choice["finish_reason"]) {
            self.finish_reason = Some(reason.to_lowercase());
        }
        let delta = choice.get("delta").filter(|delta| delta.is_object()).unwrap_or(&choice["message"]);
        self.bytes += append(&mut self.text, &delta["content"])
            + append(&mut self.refusal, &delta["refusal"])
            + append(&mut self.reasoning_content, &delta["reasoning_content"]);
        delta["reasoning_details"].as_array().into_iter().flatten().for_each(|part| self.take_reasoning(part));
        delta["tool_calls"].as_array().into_iter().flatten().for_each(|part| self.take_call(part));
    }

    /// OpenRouter streams a block of reasoning in fragments that share an index. Its signature fits only the whole.
    fn take_reasoning(&mut self, fragment: &Value) {
        let same_block = |block: &&mut Value| ["index", "type"].iter().all(|key| block[key] == fragment[key]);
        // Encrypted blocks come whole, and several may have the same index.
        let comes_whole = filled(&fragment["data"]).is_some();
        let block = self.reasoning_details.iter_mut().rfind(same_block).filter(|_| !comes_whole);
        let (Some(Value::Object(block)), Some(fields)) = (block, fragment.as_object()) else {
            return self.reasoning_details.push(fragment.clone());
        };
        for (name, value) in fields.iter().filter(|(_, value)| !value.is_null() && *value != "") {
            match block.get_mut(name) {
                Some(Value::String(so_far)) if name == "text" || name == "summary" => _ = append(so_far, value),
                _ => _ = block.insert(name.clone(), value.clone()),
            }
        }
    }

    /// A fragment continues the last call with its index, unless it starts another. Gemini numbers no call, or all 0.
    fn take_call(&mut self, fragment: &Value) {
        let (index, id) = (fragment["index"].as_u64(), filled(&fragment["id"]));
        let name = filled(&fragment["function"]["name"]);
        let continues = |call: &PartialCall| match (id, &call.id) {
            (Some(id), Some(known)) if id != known => name.is_none(),
            (None, _) if index.is_none() => name.is_none(),
            _ => true,
        };
        let last = self.calls.iter().rposition(|call| index.is_none() || call.index == index);
        let at = last.filter(|at| continues(&self.calls[*at])).unwrap_or_else(|| {
            self.calls.push(PartialCall { index, ..PartialCall::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        call.id = call.id.take().or(id.map(str::to_owned));
        name.into_iter().for_each(|name| name.clone_into(&mut call.name));
        if fragment["extra_content"].is_object() {
            call.extra_content = Some(fragment["extra_content"].clone());
        }
        self.bytes += match &fragment["function"]["arguments"] {
            whole @ Value::Object(_) => append(&mut call.arguments, &whole.to_string().into()),
            more => append(&mut call.arguments, more),
        };
    }

    fn finish(self) -> Completion {
        let stop = match self.finish_reason.as_deref().unwrap_or_default() {
            _ if !self.refusal.is_empty() => Stop::Refused(self.refusal),
            "stop" | "tool_calls" | "tool_use" | "function_call" | "end_turn" | "stop_sequence" | "eos"
            | "eos_token" => Stop::Finished,
            "" | "null" | "unknown" => Stop::Unsaid,
            "length" | "max_tokens" | "model_length" => Stop::OutOfRoom,
            "content_filter" | "safety" => Stop::filtered(),
            other => Stop::Other(other.to_owned()),
        };
        let calls = self.calls.into_iter().enumerate().map(|(number, draft)| {
            let id = draft.id.unwrap_or_else(|| format!("call_{number}"));
            let call = ToolCall { id, name: draft.name, arguments: ToolCall::parse_arguments(&draft.arguments) };
            let function = json!({ "name": call.name, "arguments": call.arguments_to_send().to_string() });
            let mut sent = json!({ "id": call.id, "type": "function", "function": function });
            if let Some(extra) = draft.extra_content {
                sent["extra_content"] = extra;
            }
            (call, sent)
        });
        let (tool_calls, sent_calls): (Vec<_>, Vec<_>) = calls.unzip();
        let raw = assistant_message(
            &self.text,
            [
                ("tool_calls", sent_calls.into()),
                ("reasoning_content", self.reasoning_content.into()),
                ("reasoning_details", self.reasoning_details.into()),
            ],
        );
        let reply = Reply { text: self.text, tool_calls, raw, ..Reply::default() };
        Completion { reply, stop, tokens: self.tokens }
    }
}

/// Empty fields are left out, since servers reject an empty list of calls and fields that they do not know.
pub fn assistant_message(text: &str, fields: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    let filled = fields.into_iter().filter(|(_, value)| *value != json!("") && *value != json!([]));
    filled.chain([("role", json!("assistant")), ("content", json!(text))]).collect()
}

/// Returns how many bytes were added.
fn append(so_far: &mut String, more: &Value) -> usize {
    // Mistral sends content as a list of parts.
    if let Some(parts) = more.as_array() {
        return parts.iter().map(|part| append(so_far, &part["text"])).sum();
    }
    let more = more.as_str().unwrap_or_default();
    so_far.push_str(more);
    more.len()
}

fn filled(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}
