//! What is sent to a model and what comes back, in no provider's form.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::task::Usage;
use crate::text;

#[derive(Debug, Clone, Default)]
pub struct Conversation {
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<ToolSpec>,
}

impl Conversation {
    pub fn single(system: impl Into<String>, user: impl Into<String>) -> Self {
        Self { system: system.into(), messages: vec![Message::User(user.into())], tools: Vec::new() }
    }

    /// An estimate of the size of the prompt.
    pub fn tokens(&self) -> usize {
        let tools = self.tools.iter().map(|tool| text::tokens(&tool.as_function().to_string()));
        let messages = self.messages.iter().map(|message| match message {
            Message::User(text) => text::tokens(text),
            Message::Assistant(reply) => reply.tokens(),
            Message::Results(results) => results.iter().map(|result| text::tokens(&result.text)).sum(),
        });
        text::tokens(&self.system) + tools.chain(messages).sum::<usize>()
    }
}

#[derive(Debug, Clone)]
pub enum Message {
    User(String),
    /// An earlier reply of the same model.
    Assistant(Reply),
    /// One result for each tool call of the reply before it.
    Results(Vec<ToolResult>),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub text: String,
    pub tool_calls: Vec<ToolCall>,
    pub usage: Usage,
    /// The id of the model that wrote it.
    pub model: String,
    /// The message in its provider's form, so that thinking and its signature go back as they came.
    pub raw: Value,
}

impl Reply {
    pub(super) fn tokens(&self) -> usize {
        text::tokens(&self.raw.to_string()).max(text::tokens(&self.text))
    }
}

#[derive(Debug, Clone)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON schema.
    pub parameters: Value,
}

impl ToolSpec {
    /// The form that OpenAI and Ollama share.
    pub(super) fn as_function(&self) -> Value {
        let function = json!({ "name": self.name, "description": self.description, "parameters": self.parameters });
        json!({ "type": "function", "function": function })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// Unchecked. Arguments that were not JSON are kept as a string, for the caller to refuse.
    pub arguments: Value,
}

impl ToolCall {
    pub(super) fn parse_arguments(text: &str) -> Value {
        if text.trim().is_empty() { json!({}) } else { serde_json::from_str(text).unwrap_or_else(|_| text.into()) }
    }

    /// Servers reject a history in which arguments are anything but an object.
    pub(super) fn arguments_to_send(&self) -> Value {
        if self.arguments.is_object() { self.arguments.clone() } else { json!({}) }
    }
}

#[derive(Debug, Clone)]
pub struct ToolResult {
    pub call: ToolCall,
    pub text: String,
    pub is_error: bool,
}
