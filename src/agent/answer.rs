//! Agents that answer a question: gather, look around without changing anything, and cite what was seen.

use super::extras::Extras;
use super::prompt::{Material, Wanted};
use super::tool_loop::{self, Loop};
use super::{Brief, Job, Prompt};
use crate::store::Ending;
use crate::task::{Reason, State};
use crate::verify::Baseline;
use crate::workspace::Tree;

pub async fn run(job: &Job, tree: &Tree) -> Result<Ending, Reason> {
    let (brief, model) = (&job.brief, Loop::model(job)?);
    let (baseline, extras) = (&Baseline::default(), &Extras::gather(brief, tree).await);
    let history = &tool_loop::history(job)?;
    let mut work = Loop::start(job, &Material { brief, tree, model: Some(&model), baseline, extras, history }).await?;
    match work.claim().await {
        Ok(claim) => Ok(Ending { summary: Some(claim.answer), ..Ending::new(State::Succeeded) }),
        Err(reason) => Err(work.fail(reason.into())),
    }
}

pub async fn preview(brief: &Brief, tree: &Tree) -> Result<Prompt, Reason> {
    let (model, extras) = (brief.model_if_any()?, &Extras::gather(brief, tree).await);
    Material { brief, tree, model: model.as_ref(), baseline: &Baseline::default(), extras, history: &[] }
        .prompt(Wanted::Code)
        .map(|draft| draft.prompt)
}
