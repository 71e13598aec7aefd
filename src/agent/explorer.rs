//! The developer in a loop mode: test, gather, let the model work in a copy, then check and deliver what it changed.

use super::check::check;
use super::deliver::deliver;
use super::prompt::Material;
use super::tool_loop::{self, Loop};
use super::{Brief, Job, developer};
use crate::config::Kind;
use crate::store::Ending;
use crate::task::{Cause, Fate, Mode, Reason, Request, State};
use crate::workspace::Tree;

pub async fn run(job: &Job, tree: &mut Tree) -> Result<Ending, Reason> {
    let (brief, model) = (&job.brief, Loop::model(job)?);
    let (mut baseline, extras) = developer::prepare(brief, tree, &job.tester(tree)).await?;
    super::repeat::refuse_repeat(job, tree, &baseline, &extras)?;
    let history = &tool_loop::history(job)?;
    let material = Material { brief, tree, model: Some(&model), baseline: &baseline, extras: &extras, history };
    let mut work = Loop::start(job, &material).await?;
    let mut tries_left = brief.max_calls();
    loop {
        let summary = Some(work.claim().await.map_err(|reason| work.fail(reason.into()))?.answer);
        let planned = work.changes(tree);
        let patch = planned.clone().unwrap_or_default();
        let rejected = match check(job, tree, &mut baseline, planned).await {
            Ok(verdict) => return deliver(job, tree, patch, verdict, summary),
            Err(rejected) if rejected.reason.cause.fate() == Fate::Rejected => rejected,
            Err(rejected) => return Err(rejected.reason),
        };
        tree.roll_back(job.task.id)?;
        tries_left -= 1;
        if tries_left == 0 {
            return Ok(Ending { reason: Some(work.fail(rejected)), summary, patch, ..Ending::new(State::Failed) });
        }
        work.send_back(&rejected);
    }
}

/// Tries `direct`, and goes on in a loop only if that fails in a way that another try could mend.
pub async fn escalating(job: &Job, tree: &mut Tree, stronger: Brief) -> Result<Ending, Reason> {
    let going_on = Job { brief: stronger, ..job.clone() };
    if tool_loop::is_under_way(job)? {
        return run(&going_on, tree).await;
    }
    let outcome = developer::run(job, tree).await;
    let reason = match &outcome {
        Ok(ending) => ending.reason.as_ref(),
        Err(reason) => Some(reason).filter(|reason| matches!(reason.cause, Cause::CutOff | Cause::Declined)),
    };
    let Some(reason) = reason.filter(|_| !job.brief.request.same_reply) else { return outcome };
    job.note(&format!("`direct` failed ({}), so the task went on in `{}`", reason.message, going_on.brief.mode()))?;
    run(&going_on, tree).await
}

impl Brief {
    /// Refuses a task whose loop could not run, before it is queued.
    pub fn check_loop(&self) -> Result<(), Reason> {
        match (self.agent.kind, self.mode()) {
            (Kind::Audit, _) => Ok(()),
            (Kind::Edit, Mode::Direct) => self.escalated().as_ref().map_or(Ok(()), tool_loop::can_loop),
            _ => tool_loop::can_loop(self),
        }
    }

    /// The same task in the loop mode, and with the model, that it goes on with when `direct` fails.
    pub fn escalated(&self) -> Option<Self> {
        let (request, settings) = (&self.request, &self.settings);
        let mode = request.escalate.or(settings.escalate).filter(|mode| *mode != Mode::Direct)?;
        let model = [&request.escalate_model, &settings.escalate_model, &request.model].into_iter().flatten().next();
        Some(Self { request: Request { mode: Some(mode), model: model.cloned(), ..request.clone() }, ..self.clone() })
    }
}
