//! What a task would send, and its price. Nothing is sent or stored.

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Draft, Queue};
use crate::agent::{self, Brief, Event, Preview, Wanted};
use crate::context::Pack;
use crate::error::Result;
use crate::model::ModelInfo;
use crate::task::State;
use crate::tools::Project;

pub struct Previewed {
    pub preview: Preview,
    pub tokens: usize,
    pub model: Option<ModelInfo>,
}

impl Queue {
    pub async fn preview(
        &self,
        project: &Project,
        draft: Draft,
        wanted: Wanted,
        cancel: CancellationToken,
    ) -> Result<Previewed> {
        let brief = Brief { cancel, ..Brief::taken_in(&self.places, project, draft.request)? };
        let after = draft.after.map(|id| self.task(id)).transpose()?;
        if let Some(after) = after.as_ref().filter(|after| !matches!(after.state, State::Staged | State::Succeeded)) {
            let warning = format!("task {} is {}, so this does not show its change", after.id, after.state);
            (self.observer)(Event::Warning(warning));
        }
        let brief = brief.following(&self.store, draft.after)?;
        let preview = async {
            let tree = brief.tree_after(&self.store, after.as_ref()).await?;
            agent::preview(&brief, &tree, &self.store, &self.observer, wanted).await
        };
        let preview = preview.await.map_err(|reason| brief.mask_reason(reason))?;
        Ok(Previewed { tokens: preview.prompt.conversation().tokens(), model: brief.model_if_any()?, preview })
    }
}

impl Previewed {
    pub fn json(&self) -> Value {
        let Self { preview: Preview { prompt, starts_with_look, most_calls }, tokens, model } = self;
        let Pack { files, snippets, left_out, .. } = &prompt.pack;
        json!({
            "prompt": prompt.text(),
            "tokens": tokens,
            "files": files,
            "snippets": snippets,
            "left_out": left_out,
            "starts_with_look": starts_with_look,
            "most_calls": most_calls,
            "model": model.as_ref().map(|model| &model.id),
            "worst_case": model.as_ref().map(|model| model.worst_case(*tokens)),
        })
    }
}
