//! The developer: test, get a reply, evaluate it, deliver.

use super::deliver::deliver;
use super::evaluate::{Evaluation, evaluate};
use super::extras::Extras;
use super::prompt::{Allowance, Draft, Material, Wanted};
use super::replies::Replies;
use super::{Brief, Event, Job, Observer, Preview, Stop, proposal, record, repeat};
use crate::store::Ending;
use crate::task::{Mode, Reason};
use crate::text;
use crate::verify::{self, Baseline, Tester};
use crate::workspace::{Tree, obstacles};

pub async fn run(job: &Job, tree: &mut Tree) -> Result<Ending, Stop> {
    let mut replies = Replies::of(job)?;
    let (mut baseline, extras) = prepare(&job.brief, tree, &job.tester(tree)).await?;
    repeat::refuse_repeat(job, &baseline, &extras)?;
    let model = job.brief.model().ok();
    loop {
        let (brief, model) = (&job.brief, model.as_ref());
        let material = Material { brief, tree, model, baseline: &baseline, extras: &extras, history: &[] };
        let reply = replies.next_reply(material).await?;
        let (candidate, fault) = proposal::read(job, &reply.text, &material)?;
        let evaluation = match fault {
            None => evaluate(job, tree, &mut baseline, &candidate).await?,
            Some(reason) => Evaluation::refused(job, reason),
        };
        match evaluation.record(job)? {
            Ok(accepted) => return Ok(deliver(job, tree, candidate, accepted)?),
            Err(rejected) => replies.reject(reply, rejected).map_err(|reason| Stop { reason, last: candidate })?,
        }
    }
}

pub async fn preview(brief: &Brief, tree: &Tree, observer: &Observer, wanted: Wanted) -> Result<Preview, Reason> {
    let (observer, masks) = (observer.clone(), brief.masks.clone());
    let tester = brief.site().tester(tree, move |event| {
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
    // A baseline starts by reading every file, which a preview with nothing to run can spare itself.
    let has_commands = !brief.site().suites(tree, &brief.files()).is_empty() || !brief.settings.checks.gates.is_empty();
    let (baseline, extras) = match has_commands {
        true => prepare(brief, tree, &tester).await?,
        false => (Baseline::default(), Extras::gather(brief, tree).await),
    };
    let material = Material { brief, tree, model: model.as_ref(), baseline: &baseline, extras: &extras, history: &[] };
    let Draft { prompt, is_strong, .. } = material.prompt(wanted)?;
    let Allowance { replies, looks, .. } = Allowance::first(brief);
    let most_calls = replies + if is_strong { 0 } else { looks };
    Ok(Preview { starts_with_look: !is_strong && most_calls > 1 && brief.mode() == Mode::Direct, most_calls, prompt })
}

/// Runs the tests, whose failure is the best context there is, and meanwhile gathers what does not depend on them.
pub async fn prepare(brief: &Brief, tree: &Tree, tester: &Tester) -> Result<(Baseline, Extras), Reason> {
    let (mut baseline, suites) = (Baseline::default(), brief.site().suites(tree, &brief.files()));
    let (tested, extras) = futures::join!(tester.baseline(&mut baseline, &suites), Extras::gather(brief, tree));
    tested?;
    if tree.project != brief.project && baseline.passed() == 0 {
        obstacles::refuse_missing_ignored_file(&brief.project, tree, &baseline.failures(4000))?;
    }
    Ok((baseline, extras))
}

pub fn gather(job: &Job, material: &Material<'_>, wanted: Wanted) -> Result<Draft, Reason> {
    let started = job.begin("gather", "");
    let draft = material.prompt(wanted)?;
    let prompt = &draft.prompt;
    record::CONTEXT.set(job, &prompt.pack)?;
    let shown = match prompt.pack.snippets.len() {
        0 if !prompt.pack.unseen.is_empty() => "a map".to_owned(),
        pieces => text::count(pieces, "piece"),
    };
    let detail = format!("{shown}, about {} tokens", prompt.conversation().tokens());
    job.record("gather", started.elapsed(), &detail, "")?;
    Ok(draft)
}
