//! The embedded model: a Llama-architecture chat model that runs inside this process, on the CPU.

mod download;
mod generate;
mod llama;

use std::path::PathBuf;

use futures::future::BoxFuture;
use tokio::sync::{Mutex, mpsc};

use super::{Completion, Conversation, Fault, ModelInfo, OnProgress, Progress, Provider};
use crate::task::{Cause, Reason};

/// One call already fills every core, and holds gigabytes.
static TURN: Mutex<()> = Mutex::const_new(());

pub struct Local;

impl Provider for Local {
    fn complete<'a>(
        &'a self,
        model: &'a ModelInfo,
        conversation: &'a Conversation,
        progress: OnProgress<'a>,
    ) -> BoxFuture<'a, Result<Completion, Fault>> {
        Box::pin(async move {
            if !conversation.tools.is_empty() {
                let reason = Reason::new(Cause::Settings, "the embedded model cannot call tools");
                return Err(Fault::lasting(reason.hint("use --mode direct, or choose another model with --model")));
            }
            let turn = TURN.lock().await;
            let folder = match PathBuf::from(&model.name) {
                folder if folder.is_absolute() => folder,
                _ => download::fetch(&model.name, progress).await?,
            };
            let (sender, mut updates) = mpsc::unbounded_channel::<Progress>();
            let (info, conversation) = (model.clone(), conversation.clone());
            let work = tokio::task::spawn_blocking(move || {
                let _turn = turn;
                // Dropping this future closes the channel, which ends the work at its next report.
                generate::reply(&folder, &info, &conversation, &|update| Ok(sender.send(update)?))
            });
            while let Some(update) = updates.recv().await {
                progress(update);
            }
            work.await.unwrap_or_else(|panic| Err(panic.into())).map_err(|error| {
                let reason = Reason::new(Cause::ProviderError, format!("cannot run {}: {error}", model.id));
                Fault::lasting(reason.hint(format!("it must be built like SmolLM2, with {}", FILES.join(", "))))
            })?
        })
    }
}

const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.safetensors";
const FILES: [&str; 3] = [CONFIG, TOKENIZER, WEIGHTS];

/// Whatever goes wrong in reading or running a model is reported in one way.
type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;
