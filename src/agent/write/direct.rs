//! Direct replies: looks, one call that writes, and repairs. No reply is paid for twice.

use std::time::Duration;

use super::replay::{Outcome, Replay};
use crate::agent::candidate::Proposed;
use crate::agent::job::{Job, Outgoing};
use crate::agent::plan::{Allowance, Used};
use crate::agent::prompt::history::Past;
use crate::agent::prompt::{Gathered, Material, Prompt, Wanted};
use crate::agent::start::Groundwork;
use crate::context::Ask;
use crate::model::{Conversation, Message};
use crate::store::{Purpose, Rejected, Sent, Turn};
use crate::task::{Cause, Fate, Mode, Reason};
use crate::text;
use crate::workspace::Tree;

pub struct Direct<'a> {
    job: &'a Job,
}

impl<'a> Direct<'a> {
    /// Fails at once, before any slow test run, if the task needs a call that it could not make.
    pub fn resume(job: &'a Job) -> Result<Self, Reason> {
        let direct = Self { job };
        if direct.turns()?.last().is_none_or(|last| last.rejection.is_some()) {
            direct.allowance()?;
            job.can_ask(&job.plan.way.model()?)?;
        }
        Ok(direct)
    }

    /// The next edit to judge, from a stored reply or a new one. The looks on the way to it are answered here.
    pub async fn propose(&self, tree: &Tree, groundwork: &Groundwork) -> Result<Proposed, Reason> {
        let (job, model) = (self.job, self.job.plan.way.model().ok());
        loop {
            let (turns, started) = (self.turns()?, std::time::Instant::now());
            let past = &Past::default();
            let material =
                Material { site: job.site(), mode: Mode::Direct, tree, model: model.as_ref(), groundwork, past };
            let mut replay = Replay::of(job, &turns, &material);
            let is_unjudged = turns.last().is_some_and(|last| last.rejection.is_none());
            match replay.outcome.take().filter(|_| is_unjudged) {
                None => self.ask(replay, tree, groundwork).await?,
                Some(Outcome::Edit(proposed)) => {
                    job.record("edit", started.elapsed(), &text::count(proposed.candidate.changes.len(), "file"), "")?;
                    return Ok(proposed);
                }
                Some(Outcome::NoEdit(rejected)) => {
                    if let Some(asks) = replay.past.asked.last().filter(|_| rejected.reason.cause == Cause::NeedsMore) {
                        let asks = Vec::from_iter(asks.iter().map(Ask::to_string));
                        job.record("look", Duration::ZERO, &format!("asked for {}", asks.join(", ")), "")?;
                    } else if rejected.reason.is_final {
                        job.note("a repair changed nothing, so no further call was made")?;
                    }
                    self.reject(Rejected { reason: job.plan.mask_reason(rejected.reason), ..rejected })?;
                }
            }
        }
    }

    async fn ask(&self, mut replay: Replay<'_>, tree: &Tree, groundwork: &Groundwork) -> Result<(), Reason> {
        let (job, model, allowance) = (self.job, self.job.plan.way.model()?, self.allowance()?);
        if model.small {
            (replay.past, replay.conversation) = Default::default();
            replay.pending.restart();
        }
        // The prompt shows the code as the failed edit left it.
        tree.put(&replay.pending.changes().unwrap_or_default())?;
        let (site, past) = (job.site(), &replay.past);
        let material = Material { site, mode: Mode::Direct, tree, model: Some(&model), groundwork, past };
        let (purpose, mut conversation, prompt) = self.next_message(&replay, &material, allowance)?;
        let is_part_of_one = purpose == Purpose::Edit && !model.small;
        let sent = Sent::last_of(&conversation, prompt.pack.shown(&tree.project)).filter(|_| is_part_of_one);
        tree.put(&[])?;

        // Most first edits are the last call, so caching them would cost more than it saves.
        conversation.will_continue = is_part_of_one && allowance.calls > 1 && conversation.messages.len() > 1;
        conversation.low_effort = purpose == Purpose::Look;
        let asked =
            job.ask(&model, Outgoing { purpose, conversation: &conversation, prompt: &prompt.text(), sent }).await;
        asked.map(drop).map_err(|reason| match past.setbacks.last() {
            Some(last) if reason.cause == Cause::TaskLimit => {
                Reason { message: format!("{}. It was not repaired: {reason}", last.rejected.reason), ..reason }
            }
            _ => reason,
        })
    }

    /// Goes on with the conversation if there is one with room left, and else opens one.
    fn next_message(
        &self,
        replay: &Replay<'_>,
        material: &Material<'_>,
        allowance: Allowance,
    ) -> Result<(Purpose, Conversation, Prompt), Reason> {
        if let Some(mut conversation) = replay.conversation.clone() {
            // After a request for code, the failure before it has been told already.
            let has_failed = self.turns()?.pop().is_some_and(|last| !is_look(&last));
            let past = &if has_failed {
                replay.past.clone()
            } else {
                Past { asked: replay.past.asked.clone(), ..Past::default() }
            };
            let in_sight = replay.pending.in_sight();
            if let Some(prompt) =
                (Material { past, ..*material }).follow_up(self.job, &conversation, &in_sight, allowance)?
            {
                conversation.messages.push(Message::User(prompt.user.clone()));
                return Ok((Purpose::Edit, conversation, prompt));
            }
        }
        let Gathered { prompt, is_map, .. } = material.gather(self.job, Wanted::Next(allowance))?;
        Ok((if is_map { Purpose::Look } else { Purpose::Edit }, prompt.conversation(), prompt))
    }

    /// Stores why the last reply was not kept. `Ok` means that the task may ask for another.
    pub fn reject(&self, rejected: Rejected) -> Result<(), Reason> {
        let cause = rejected.reason.cause;
        let is_about_reply = matches!(cause.fate(), Fate::Rejected | Fate::Ask) || cause == Cause::Declined;
        // If the fault is not the reply's, the reply stays unjudged, and a retry is free.
        let Some(last) = self.turns()?.pop().filter(|_| is_about_reply) else { return Err(rejected.reason) };
        self.job.store.turns().reject(&self.job.task, last.id, &rejected)?;
        self.allowance().map(drop)
    }

    /// The turns that have a reply, in earlier attempts too.
    fn turns(&self) -> Result<Vec<Turn>, Reason> {
        let mut turns = self.job.store.turns().of(self.job.task.id)?;
        turns.retain(|turn| turn.reply.is_some() && matches!(turn.purpose, Purpose::Edit | Purpose::Look));
        Ok(turns)
    }

    /// The calls that are left. With none, the task ends with the reason of its last reply.
    fn allowance(&self) -> Result<Allowance, Reason> {
        let (turns, Job { plan, task, .. }) = (self.turns()?, self.job);
        let since_queued = &turns[turns.partition_point(|turn| turn.id <= task.retried_after)..];
        let looks = since_queued.iter().filter(|turn| is_look(turn)).count() as u32;
        let has_given_reply = since_queued.iter().any(|turn| turn.prompt.is_none());
        let left = plan.calls.left(Used { looks, edits: since_queued.len() as u32 - looks, has_given_reply });
        let last = if plan.request.same_reply { turns.last() } else { since_queued.last() };
        match last.and_then(|last| last.rejection.clone()) {
            Some(Rejected { reason, .. }) if plan.request.same_reply || left.calls == 0 || !reason.blames_reply() => {
                Err(reason)
            }
            _ => Ok(left),
        }
    }
}

fn is_look(turn: &Turn) -> bool {
    turn.rejection.as_ref().is_some_and(|rejected| rejected.reason.cause == Cause::NeedsMore)
}
