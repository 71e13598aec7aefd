//! The only way to a model: the worst case is reserved first, and the reply is stored before it is used.

use std::time::Duration;

use jiff::ZonedDateTime;

use super::{Event, Job};
use crate::model::{self, Billed, Conversation, ModelInfo, Reply, Retry};
use crate::store::{Purpose, Refusal, Shortfall};
use crate::task::{Cause, Reason};
use crate::text;
use crate::workspace::cancelled;

impl Job {
    /// Says before a long test run whether the call after it could be made at all.
    pub fn can_ask(&self, model: &ModelInfo) -> Result<(), Reason> {
        self.brief.settings.catalog().connect(model)?;
        let unsent =
            self.store.exchanges(self.task.id)?.pop().filter(|last| last.reply.is_none()).and_then(|last| last.prompt);
        let worst = model.worst_case(text::tokens(&unsent.unwrap_or_default()));
        let refusal = self.store.would_refuse(self.task.id, &worst, &self.brief.limits(), &ZonedDateTime::now())?;
        refusal.and_then(|refusal| self.explain(refusal)).map_or(Ok(()), Err)
    }

    /// One call, tried again after passing faults. `prompt` is what the report keeps of it. Returns the exchange too.
    pub async fn ask(
        &self,
        info: &ModelInfo,
        purpose: Purpose,
        conversation: &Conversation,
        prompt: &str,
    ) -> Result<(i64, Reply), Reason> {
        if self.brief.request.same_reply {
            return Err(Reason::new(Cause::Declined, "a further call is needed, and the task was told to make none"));
        }
        let model = self.brief.settings.catalog().connect(info)?;
        let exchange = self.store.open_exchange(&self.task, purpose, prompt)?;
        let worst = info.worst_case(conversation.tokens());
        let started = self.begin("ask", &info.id);
        let (task, observer) = (self.task.id, &self.observer);
        let progress = |progress| observer(Event::Model { task, progress });
        let mut retries = 0;
        loop {
            if self.brief.cancel.is_cancelled() {
                return Err(cancelled());
            }
            let reservation =
                match self.store.reserve(&self.task, &info.id, &worst, &self.brief.limits(), &ZonedDateTime::now())? {
                    Ok(reservation) => reservation,
                    Err(refusal) => {
                        self.explain(refusal).map_or(Ok(()), Err)?;
                        self.pause(Duration::from_millis(100)).await;
                        continue;
                    }
                };
            let fault = match self
                .brief
                .cancel
                .run_until_cancelled(model.call(conversation, &progress))
                .await
                .ok_or_else(cancelled)?
            {
                Ok(reply) => {
                    self.store.settle(&self.task, reservation, Billed::Known(reply.usage), Some((exchange, &reply)))?;
                    let detail = format!(
                        "{}: {} tokens in, {} out",
                        info.id, reply.usage.input_tokens, reply.usage.output_tokens
                    );
                    self.record("ask", started.elapsed(), &detail, "")?;
                    return Ok((exchange, reply));
                }
                Err(fault) => fault,
            };
            self.store.settle(&self.task, reservation, fault.billed, None)?;
            let Some(delay) = model::backoff(&fault, retries) else {
                self.record("ask", started.elapsed(), &fault.reason.message, "")?;
                let retry_after = if let Retry::Later(asked) = fault.retry { asked } else { None };
                return Err(Reason { retry_after, ..fault.reason });
            };
            self.begin("ask", &format!("again in {:.1}s: {}", delay.as_secs_f64(), fault.reason.message));
            self.pause(delay).await;
            retries += 1;
        }
    }

    async fn pause(&self, delay: Duration) {
        self.brief.cancel.run_until_cancelled(tokio::time::sleep(delay)).await;
    }

    /// `None` if a short wait may do.
    fn explain(&self, refusal: Refusal) -> Option<Reason> {
        let (cause, period, short) = match refusal {
            Refusal::Task(short) => (Cause::TaskLimit, "task", short),
            Refusal::Day(short) => (Cause::DailyLimit, "day", short),
            Refusal::Wait => return None,
        };
        let Shortfall { in_dollars, spent, wanted, limit } = short;
        let [spent, wanted, limit] = [spent, wanted, limit]
            .map(|amount| if in_dollars { text::dollars(Some(amount)) } else { format!("{amount} tokens") });
        let message = format!(
            "the spending limit for a {period} is {limit}: {spent} is spent, and the call could take {wanted} or more"
        );
        let (unit, file) = (if in_dollars { "usd" } else { "tokens" }, self.brief.places.config.join("config.toml"));
        let waits = if cause == Cause::DailyLimit && short.wanted <= short.limit {
            "it waits for tomorrow; to go on now, "
        } else {
            ""
        };
        Some(
            Reason::new(cause, message)
                .hint(format!("{waits}raise {period}_{unit} under [limits] in {}", file.display())),
        )
    }
}
