//! Which tasks send their calls through a batch API.

use super::Brief;
use crate::config::Kind;
use crate::model::ModelInfo;
use crate::task::{Cause, Mode, Reason};

impl Brief {
    /// `model` as this task calls it. The setting covers only edits, since somebody mostly waits for a scan.
    pub(super) fn batched_if_wanted(&self, model: ModelInfo) -> ModelInfo {
        let is_wanted = self.request.batch.unwrap_or(self.settings.batch && self.agent.kind == Kind::Edit);
        if is_wanted && self.obstacle_to_batches(&model).is_none() { model.in_batches() } else { model }
    }

    /// Refuses `--batch` where it cannot be honoured, so that nobody pays the full price by surprise.
    pub fn check_batch(&self) -> Result<(), Reason> {
        let model = self.model_if_any()?.filter(|_| self.request.batch == Some(true));
        let Some(obstacle) = model.and_then(|model| self.obstacle_to_batches(&model)) else { return Ok(()) };
        Err(Reason::new(Cause::Settings, format!("the task cannot use a batch: {obstacle}"))
            .hint("use --no-batch, or the mode `direct` with a model of Anthropic's or OpenAI's"))
    }

    fn obstacle_to_batches(&self, model: &ModelInfo) -> Option<String> {
        if self.request.trial {
            Some("a comparison waits for its replies".into())
        } else if self.agent.kind != Kind::Audit && (self.agent.kind == Kind::Answer || self.mode() != Mode::Direct) {
            Some("a tool loop makes many calls, and each could take a day".into())
        } else {
            (!model.can_batch).then(|| format!("{} has no batch API", model.id))
        }
    }
}
