//! The replies that a task has had, in earlier attempts too, and whether it may have another. None is paid for twice.

use super::prompt::Material;
use super::{Job, developer};
use crate::store::{Exchange, Purpose, Rejected};
use crate::task::{Cause, Fate, Reason};

/// A stored reply that has not been judged yet.
pub struct Unjudged {
    exchange: i64,
    pub text: String,
}

pub struct Replies<'a> {
    job: &'a Job,
    rejected: Vec<(String, Rejected)>,
    unjudged: Option<Unjudged>,
}

impl<'a> Replies<'a> {
    /// Fails at once, before any slow test run, if the task needs a call that it could not make.
    pub fn of(job: &'a Job) -> Result<Self, Reason> {
        let mut replies = Self { job, rejected: Vec::new(), unjudged: None };
        for Exchange { id, purpose, reply, rejection, .. } in job.store.exchanges(job.task.id)? {
            match (reply.filter(|_| purpose == Purpose::Edit), rejection) {
                (Some(reply), Some(rejected)) => replies.rejected.push((reply.text, rejected)),
                (Some(reply), None) => replies.unjudged = Some(Unjudged { exchange: id, text: reply.text }),
                (None, _) => {}
            }
        }
        if replies.unjudged.is_none() {
            replies.check_allowance()?;
            job.can_ask(&job.brief.model()?)?;
        }
        Ok(replies)
    }

    /// The stored reply if there is one, and else a new one from the model.
    pub async fn next_reply(&mut self, material: Material<'_>) -> Result<Unjudged, Reason> {
        if let Some(stored) = self.unjudged.take() {
            return Ok(stored);
        }
        let job = self.job;
        let prompt = developer::gather(job, &Material { history: &self.rejected, ..material })?;
        let (exchange, reply) =
            job.ask(&job.brief.model()?, Purpose::Edit, &prompt.conversation(), &prompt.text()).await?;
        Ok(Unjudged { exchange, text: reply.text })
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
        self.rejected.push((reply.text, rejected));
        self.check_allowance()
    }

    /// Once the allowed replies are used up, the task ends with the reason of the last.
    fn check_allowance(&self) -> Result<(), Reason> {
        match self.rejected.last() {
            Some((_, last)) if self.rejected.len() >= self.job.task.replies_allowed as usize => {
                Err(last.reason.clone())
            }
            _ => Ok(()),
        }
    }
}
