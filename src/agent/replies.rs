//! The replies that a task has had, in earlier attempts too, and whether it may have another. None is paid for twice.

use std::time::Duration;

use super::history::Earlier;
use super::prompt::{Allowance, Draft, Material, Wanted};
use super::{Job, developer, proposal};
use crate::context::Ask;
use crate::edit::{self, Status};
use crate::store::{Exchange, Purpose, Rejected};
use crate::task::{Cause, Fate, Reason};

/// A stored reply that has not been judged yet.
pub struct Unjudged {
    exchange: i64,
    purpose: Purpose,
    pub text: String,
}

pub struct Replies<'a> {
    job: &'a Job,
    /// Every reply that was not kept, looks included.
    rejected: Vec<Earlier>,
    /// How many of those count against the allowed replies, and how many free looks have come since the last that did.
    counted: u32,
    looks: u32,
    unjudged: Option<Unjudged>,
}

impl<'a> Replies<'a> {
    /// Fails at once, before any slow test run, if the task needs a call that it could not make.
    pub fn of(job: &'a Job) -> Result<Self, Reason> {
        let mut replies = Self { job, rejected: Vec::new(), counted: 0, looks: 0, unjudged: None };
        for Exchange { id, purpose, reply, rejection, .. } in job.store.exchanges(job.task.id)? {
            match (reply.filter(|_| matches!(purpose, Purpose::Edit | Purpose::Look)), rejection) {
                (Some(reply), Some(rejected)) => replies.remember(purpose, reply.text, rejected),
                (Some(reply), None) => replies.unjudged = Some(Unjudged { exchange: id, purpose, text: reply.text }),
                (None, _) => {}
            }
        }
        if replies.unjudged.is_none() {
            replies.check_allowance()?;
            job.can_ask(&job.brief.model()?)?;
        }
        Ok(replies)
    }

    /// The next reply that counts, stored or new. The looks on the way to it are answered here.
    pub async fn next_reply(&mut self, material: Material<'_>) -> Result<Unjudged, Reason> {
        loop {
            let reply = match self.unjudged.take() {
                Some(stored) => stored,
                None => self.ask(material).await?,
            };
            let need = edit::parse(&reply.text).ok().filter(|proposal| proposal.status == Status::Need);
            if let Some(need) = &need {
                let asks = Vec::from_iter(Ask::list(&need.summary).iter().map(Ask::to_string));
                self.job.record("look", Duration::ZERO, &format!("asked for {}", asks.join(", ")), "")?;
            }
            match (need, reply.purpose) {
                (Some(need), Purpose::Look) => {
                    self.reject(reply, self.job.brief.mask_reason(proposal::needs_more(&need)).into())?
                }
                (None, Purpose::Look) => {
                    self.job.store.count_as_edit(&self.job.task, reply.exchange)?;
                    return Ok(Unjudged { purpose: Purpose::Edit, ..reply });
                }
                _ => return Ok(reply),
            }
        }
    }

    async fn ask(&self, material: Material<'_>) -> Result<Unjudged, Reason> {
        let job = self.job;
        let allowance = Allowance::new(&job.brief, job.task.replies_allowed.saturating_sub(self.counted), self.looks);
        let Draft { prompt, is_free_look, .. } =
            developer::gather(job, &Material { history: &self.rejected, ..material }, Wanted::Next(allowance))?;
        let purpose = if is_free_look { Purpose::Look } else { Purpose::Edit };
        let (exchange, reply) = job.ask(&job.brief.model()?, purpose, &prompt.conversation(), &prompt.text()).await?;
        Ok(Unjudged { exchange, purpose, text: reply.text })
    }

    fn remember(&mut self, purpose: Purpose, reply: String, rejected: Rejected) {
        (self.counted, self.looks) =
            if purpose == Purpose::Look { (self.counted, self.looks + 1) } else { (self.counted + 1, 0) };
        self.rejected.push((reply, rejected));
    }

    /// Stores why a reply was not kept. `Ok` means that the task may ask for another.
    pub fn reject(&mut self, reply: Unjudged, rejected: Rejected) -> Result<(), Reason> {
        let cause = rejected.reason.cause;
        if cause.fate() != Fate::Rejected && cause != Cause::Declined {
            // It is not the reply's fault, so the reply stays unjudged and a retry is free.
            return Err(rejected.reason);
        }
        self.job.store.reject_reply(&self.job.task, reply.exchange, &rejected)?;
        if !rejected.reason.blames_reply() {
            return Err(rejected.reason);
        }
        self.remember(reply.purpose, reply.text, rejected);
        self.check_allowance()
    }

    /// Once the allowed replies are used up, the task ends with the reason of the last.
    fn check_allowance(&self) -> Result<(), Reason> {
        match self.rejected.last() {
            Some((_, last)) if self.counted >= self.job.task.replies_allowed => Err(last.reason.clone()),
            _ => Ok(()),
        }
    }
}
