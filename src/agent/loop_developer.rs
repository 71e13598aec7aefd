//! The developer in a loop mode: test, gather, let the model work in a copy, then check and deliver what it changed.

use super::deliver::deliver;
use super::evaluate::{Candidate, Evaluation, evaluate};
use super::prompt::Material;
use super::tool_loop::{self, Loop};
use super::{Brief, Job, Stop, developer};
use crate::config::Kind;
use crate::store::Ending;
use crate::task::{Cause, Mode, Reason, Request};
use crate::workspace::Tree;

pub async fn run(job: &Job, tree: &mut Tree) -> Result<Ending, Stop> {
    let (brief, model) = (&job.brief, Loop::model(job)?);
    let (mut baseline, extras) = developer::prepare(brief, tree, &job.tester(tree)).await?;
    super::repeat::refuse_repeat(job, &baseline, &extras)?;
    let history = &tool_loop::history(job)?;
    let material = Material { brief, tree, model: Some(&model), baseline: &baseline, extras: &extras, history };
    let mut work = Loop::start(job, &material).await?;
    let mut tries_left = brief.replies_allowed();
    loop {
        let summary = Some(work.claim().await.map_err(|reason| work.fail(reason.into()))?.answer);
        let mut candidate = Candidate { summary, ..Candidate::default() };
        let evaluation = match work.changes(tree).map(|changes| candidate.changes = changes) {
            Ok(()) => evaluate(job, tree, &mut baseline, &candidate).await?,
            Err(reason) => Evaluation::refused(job, reason),
        };
        let rejected = match evaluation.record(job)? {
            Ok(accepted) => return Ok(deliver(job, tree, candidate, accepted)?),
            Err(rejected) => rejected,
        };
        tries_left -= 1;
        if tries_left == 0 || !rejected.reason.blames_reply() {
            return Err(Stop { reason: work.fail(rejected), last: candidate });
        }
        work.send_back(&rejected);
    }
}

/// Tries `direct`, and goes on in a loop only if that fails in a way that another try could mend.
pub async fn escalating(job: &Job, tree: &mut Tree, stronger: Brief) -> Result<Ending, Stop> {
    let going_on = Job { brief: stronger, ..job.clone() };
    if !tool_loop::is_under_way(job)? {
        let stop = match developer::run(job, tree).await {
            Err(stop) if could_do_better(&stop.reason) && !job.brief.request.same_reply => stop,
            outcome => return outcome,
        };
        job.note(&format!(
            "`direct` failed ({}), so the task went on in `{}`",
            stop.reason.message,
            going_on.brief.mode()
        ))?;
    }
    run(&going_on, tree).await
}

fn could_do_better(reason: &Reason) -> bool {
    reason.blames_reply() || matches!(reason.cause, Cause::CutOff | Cause::Declined)
}

/// Refuses a task whose loop could not run, before it is queued.
pub fn check_loop(brief: &Brief) -> Result<(), Reason> {
    match (brief.agent.kind, brief.mode()) {
        (Kind::Audit, _) => Ok(()),
        (Kind::Edit, Mode::Direct) => escalated(brief).as_ref().map_or(Ok(()), tool_loop::can_loop),
        _ => tool_loop::can_loop(brief),
    }
}

/// The same task in the loop mode, and with the model, that it goes on with when `direct` fails.
pub fn escalated(brief: &Brief) -> Option<Brief> {
    let (request, settings) = (&brief.request, &brief.settings);
    let mode = request.escalate.or(settings.escalate).filter(|mode| *mode != Mode::Direct)?;
    let model = [&request.escalate_model, &settings.escalate_model, &request.model].into_iter().flatten().next();
    Some(Brief { request: Request { mode: Some(mode), model: model.cloned(), ..request.clone() }, ..brief.clone() })
}
