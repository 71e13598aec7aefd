//! Models: which there are and what they cost ([`Catalog`]), and one attempt at a call ([`Model::call`]).
//!
//! A provider only translates. What counts as a usable reply, and what it cost, is decided here for all of them.

mod anthropic;
mod catalog;
mod conversation;
mod events;
mod fault;
mod http;
#[cfg(feature = "local")]
mod local;
mod ollama;
mod openai;
mod price;
mod settings;
#[cfg(test)]
mod tests;

use futures::future::BoxFuture;

pub use catalog::{Catalog, ModelInfo};
pub use conversation::{Conversation, Message, Reply, ToolCall, ToolResult, ToolSpec};
pub use fault::{Billed, Fault, Retry, backoff};
use price::Tokens;
pub use settings::{ModelSettings, ProviderSettings};

use crate::task::{Cause, Reason};
use crate::text;

/// What a call is doing, for a person who waits.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(not(feature = "local"), expect(dead_code, reason = "only the embedded model downloads and loads"))]
pub enum Progress {
    Output { tokens: usize },
    Download { file: String, done: u64, total: u64 },
    Loading,
}

type OnProgress<'a> = &'a (dyn Fn(Progress) + Sync);

trait Provider: Send + Sync {
    fn complete<'a>(
        &'a self,
        model: &'a ModelInfo,
        conversation: &'a Conversation,
        progress: OnProgress<'a>,
    ) -> BoxFuture<'a, Result<Completion, Fault>>;
}

/// What a provider sent, before it is judged and priced.
struct Completion {
    reply: Reply,
    stop: Stop,
    /// `None` from a server that does not count.
    tokens: Option<Tokens>,
}

/// Why the model stopped writing.
enum Stop {
    Finished,
    OutOfRoom,
    Refused(String),
    Other(String),
}

/// A model that is ready to be called.
pub struct Model {
    info: ModelInfo,
    provider: Box<dyn Provider>,
}

impl Model {
    /// Makes one attempt. Dropping the future cancels it.
    pub async fn call(&self, conversation: &Conversation, progress: OnProgress<'_>) -> Result<Reply, Fault> {
        let ModelInfo { id, window, max_output, .. } = &self.info;
        let estimate = conversation.tokens();
        if estimate > *window {
            let detail = format!("it has about {estimate} tokens, and the window holds {window}");
            return Err(Fault::lasting(fault::too_long(id, &detail)));
        }
        let Completion { reply, stop, tokens } = self.provider.complete(&self.info, conversation, progress).await?;
        let tokens = tokens.unwrap_or_else(|| Tokens::plain(estimate as u64, reply.tokens() as u64));
        let usage = tokens.usage(self.info.price.as_ref());
        let reason = match stop {
            _ if was_cut_silently(usage.input_tokens, estimate as u64) => {
                fault::too_long(id, &format!("the server read only {} of about {estimate} tokens", usage.input_tokens))
            }
            Stop::Finished => return Ok(Reply { usage, model: id.clone(), ..reply }),
            Stop::OutOfRoom => Reason::new(Cause::CutOff, format!("the reply of {id} was cut off at its length limit"))
                .hint(format!("split the task, or set max_output above {max_output} under [models.\"{id}\"]")),
            Stop::Refused(why) => {
                Reason::new(Cause::Refusal, format!("{id} refused the request: {}", text::headline(&why, 300)))
                    .hint("reword the task, or choose another model with --model")
            }
            Stop::Other(why) => {
                Reason::new(Cause::ProviderError, format!("{id} stopped early: {}", text::headline(&why, 100)))
                    .hint("retry the task, or choose another model with --model")
            }
        };
        Err(Fault { billed: Billed::Known(usage), ..Fault::lasting(reason) })
    }
}

/// Some servers drop the start of a long prompt and answer as if nothing had happened. Tokenizers differ too much for a
/// low count alone to prove that, so the count must also sit at a window's size, which is a power of two.
fn was_cut_silently(counted: u64, estimate: u64) -> bool {
    counted < estimate * 2 / 3 && (11..=20).any(|power| counted.abs_diff(1 << power) <= 16)
}
