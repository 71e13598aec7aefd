use clap::Args;
use serde_json::json;

use super::options::{ModelOptions, TaskOptions, WhenOptions};
use super::{Global, Status, output, signals};
use crate::agent::{self, Brief};
use crate::error::Result;

/// Show what `add` would send, why, and the price; nothing is sent
#[derive(Args)]
pub struct ContextArgs {
    /// What is wrong, or what should change; - reads standard input
    text: Option<String>,
    /// Print just the prompt
    #[arg(long)]
    prompt: bool,
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    task: TaskOptions,
    #[command(flatten)]
    when: WhenOptions,
}

pub async fn context(global: &Global, mut args: ContextArgs) -> Result<Status> {
    let project = global.project()?;
    let text = args.task.text(global, &project, args.text)?;
    let draft = args.when.apply(args.task.draft(global, &project, text, args.model)?)?;
    let queue = global.queue()?;
    let brief = Brief { cancel: signals::cancellation()?, ..Brief::taken_in(&queue.places, &project, draft.request)? };
    let preview =
        async { agent::preview(&brief, &brief.tree(&queue.store).await?, &queue.store, &queue.observer).await };
    let prompt = preview.await.map_err(|reason| brief.mask_reason(reason))?;
    let tokens = prompt.conversation().tokens();
    let model = brief.model_if_any()?;
    let worst_case = model.as_ref().map(|model| model.worst_case(tokens));
    if args.prompt {
        output::raw(format!("{}\n", prompt.text()).as_bytes())?;
    } else {
        let crate::context::Pack { files, snippets, left_out } = &prompt.pack;
        output::json(&json!({
            "prompt": prompt.text(), "tokens": tokens, "files": files, "snippets": snippets, "left_out": left_out,
            "model": model.map(|model| model.id), "worst_case": worst_case,
        }))?;
    }
    Ok(Status::Done)
}
