//! The developer: test, gather, ask once, edit, test again, deliver.

use super::check::check;
use super::deliver::deliver;
use super::extras::Extras;
use super::prompt::Material;
use super::{Brief, Event, Job, Observer, Prompt};
use crate::edit::{self, Proposal, Status};
use crate::store::{Ending, Exchange, Purpose, Rejected};
use crate::task::{Cause, Fate, Reason, State};
use crate::text;
use crate::tools::Change;
use crate::verify::{self, Baseline, Tester};
use crate::workspace::Tree;

pub async fn run(job: &Job, tree: &mut Tree) -> Result<Ending, Reason> {
    let brief = &job.brief;
    let mut replies = Replies::of(job)?;
    if replies.unjudged.is_none() && !replies.are_used_up(job) {
        job.can_ask(&brief.model()?)?;
    }
    let model = brief.model().ok();
    let (mut baseline, extras) = prepare(brief, tree, &job.tester(tree)).await?;
    super::repeat::refuse_repeat(job, tree, &baseline, &extras)?;
    let mut failed = Ending::new(State::Failed);
    loop {
        let material = Material {
            brief,
            tree,
            model: model.as_ref(),
            baseline: &baseline,
            extras: &extras,
            history: &replies.rejected,
        };
        let (exchange, reply) = match replies.unjudged.take() {
            Some(stored) => stored,
            None if replies.are_used_up(job) => {
                return Ok(Ending { reason: replies.rejected.pop().map(|last| last.1.reason), ..failed });
            }
            None => ask(job, &material).await?,
        };
        let started = job.begin("edit", "");
        let proposal = read(&reply, &material);
        failed.summary = proposal.as_ref().ok().map(|proposal| proposal.summary.clone());
        let planned = proposal.and_then(|proposal| plan(brief, tree, &proposal));
        failed.patch = planned.clone().unwrap_or_default();
        job.record("edit", started.elapsed(), &text::count(failed.patch.len(), "file"), "")?;

        let rejected = match check(job, tree, &mut baseline, planned).await {
            Ok(verdict) => return deliver(job, tree, failed.patch, verdict, failed.summary),
            Err(rejected)
                if rejected.reason.cause.fate() == Fate::Rejected || rejected.reason.cause == Cause::Declined =>
            {
                rejected
            }
            // Not the reply's fault, so it stays stored and unjudged.
            Err(rejected) => return Err(rejected.reason),
        };
        tree.roll_back(job.task.id)?;
        job.store.reject_reply(&job.task, exchange, &rejected)?;
        if rejected.reason.cause == Cause::Declined {
            return Ok(Ending { reason: Some(rejected.reason), ..failed });
        }
        replies.rejected.push((reply, rejected));
    }
}

pub async fn preview(brief: &Brief, tree: &Tree, observer: &Observer) -> Result<Prompt, Reason> {
    let (observer, masks) = (observer.clone(), brief.masks.clone());
    let tester = brief.tester(tree, move |event| {
        observer(match event {
            verify::Event::Started { stage, command } => {
                Event::Started { task: None, step: stage.to_string(), detail: masks.mask(&command).into() }
            }
            verify::Event::Finished { stage, command, ms, .. } => {
                Event::Finished { task: None, step: stage.to_string(), detail: masks.mask(&command).into(), ms }
            }
        });
    });
    let model = brief.model_if_any()?;
    let (baseline, extras) = prepare(brief, tree, &tester).await?;
    Material { brief, tree, model: model.as_ref(), baseline: &baseline, extras: &extras, history: &[] }.prompt()
}

/// Runs the tests, whose failure is the best context there is, and meanwhile gathers what does not depend on them.
pub async fn prepare(brief: &Brief, tree: &Tree, tester: &Tester) -> Result<(Baseline, Extras), Reason> {
    let (mut baseline, suites) = (Baseline::default(), brief.suites(tree, &brief.files()));
    let (tested, extras) = futures::join!(tester.baseline(&mut baseline, &suites), Extras::gather(brief, tree));
    tested.map(|()| (baseline, extras))
}

pub fn gather(job: &Job, material: &Material<'_>) -> Result<Prompt, Reason> {
    let started = job.begin("gather", "");
    let prompt = material.prompt()?;
    job.attach("context", &prompt.pack)?;
    let detail = format!(
        "{}, about {} tokens",
        text::count(prompt.pack.snippets.len(), "piece"),
        prompt.conversation().tokens()
    );
    job.record("gather", started.elapsed(), &detail, "")?;
    Ok(prompt)
}

async fn ask(job: &Job, material: &Material<'_>) -> Result<(i64, String), Reason> {
    let prompt = gather(job, material)?;
    let (exchange, reply) = job.ask(&job.brief.model()?, Purpose::Edit, &prompt.conversation(), &prompt.text()).await?;
    Ok((exchange, reply.text))
}

fn read(reply: &str, material: &Material<'_>) -> Result<Proposal, Reason> {
    let malformed = |why: &dyn std::fmt::Display| {
        Reason::new(Cause::Malformed, format!("the reply changed nothing, because {why}"))
    };
    match edit::parse(reply) {
        Ok(proposal) => Ok(proposal),
        Err(_) if material.model.is_some_and(|model| model.small) => {
            let function = material.focus()?.function;
            edit::parse_fenced(reply, function.path.as_str(), &function.text)
                .ok_or_else(|| malformed(&"it does not hold the function in a code block"))
        }
        Err(error) => Err(malformed(&error)),
    }
}

fn plan(brief: &Brief, tree: &Tree, proposal: &Proposal) -> Result<Vec<Change>, Reason> {
    let said = &proposal.summary;
    match proposal.status {
        Status::Done => edit::plan(&tree.project, &proposal.operations, &brief.masks),
        Status::Need => Err(Reason::new(Cause::NeedsMore, format!("the model needs more code: {said}"))),
        Status::Cannot => Err(Reason::new(Cause::Declined, format!("the model says that it cannot do this: {said}"))),
    }
}

/// The replies that the task has had, from earlier attempts too: none is ever paid for twice.
struct Replies {
    rejected: Vec<(String, Rejected)>,
    unjudged: Option<(i64, String)>,
}

impl Replies {
    fn of(job: &Job) -> Result<Self, Reason> {
        let mut replies = Self { rejected: Vec::new(), unjudged: None };
        for Exchange { id, purpose, reply, rejection, .. } in job.store.exchanges(job.task.id)? {
            match (reply.filter(|_| purpose == Purpose::Edit), rejection) {
                (Some(reply), Some(rejected)) => replies.rejected.push((reply.text, rejected)),
                (Some(reply), None) => replies.unjudged = Some((id, reply.text)),
                (None, _) => {}
            }
        }
        Ok(replies)
    }

    fn are_used_up(&self, job: &Job) -> bool {
        self.rejected.len() >= job.task.replies_allowed as usize
    }
}
