//! The security agent: scan for free, triage what is new with one call, review if asked to, and queue the fixes.

mod fixes;
mod review;
mod subject;
mod triage;

pub use fixes::obsolete;

use self::subject::Subject;
use super::job::{Job, Site, record};
use super::prompt::Prompt;
use crate::scan::{Coverage, Finding, FindingState, Plan, SecretsOnly, Summary, Survey, Tracked, Triage};
use crate::store::{Ending, Store};
use crate::task::{Cause, Reason, State};
use crate::text;
use crate::tools::Purpose;
use crate::workspace::{self, Tree};

/// The text of a scan that was given none.
pub const USUAL_TEXT: &str = "Security scan";

pub async fn run(job: &Job, tree: &Tree) -> Result<Ending, Reason> {
    let started = job.begin("scan", "");
    let (survey, mut subject) = (survey(job.site(), tree).await?, Subject::read(&job.plan, tree, &job.store)?);
    let detail = format!(
        "{} in {}",
        text::count(survey.outcome.findings.len(), "finding"),
        text::count(survey.outcome.read.len(), "file")
    );
    job.record("scan", started.elapsed(), &detail, "")?;

    // Whatever becomes of the calls, the report has the findings.
    let untriaged = publish(job, &survey, &subject, Triage::Unfinished, None)?;
    let pending = Vec::from_iter(untriaged.untriaged().map(|tracked| tracked.finding.clone()));
    let (triage, in_batch) = match triage::run(job, tree, &pending).await {
        // The review's calls can go in the same batch.
        Err(reason) if reason.cause == Cause::Batch => (Triage::Unfinished, Some(reason)),
        triage => (triage?, None),
    };
    let mut summary = publish(job, &survey, &subject, triage, None)?;
    let mut stop = None;
    if job.plan.is_review() {
        let coverage;
        (coverage, stop) = review::run(job, &mut subject).await?;
        summary = publish(job, &survey, &subject, triage, Some(coverage))?;
    }
    if let Some(reason) = in_batch.or(stop.take_if(|reason| !reason.blames_reply())) {
        return Err(reason);
    }
    if !job.plan.request.scan.no_fix && !job.plan.request.trial {
        fixes::queue(job, &summary.findings)?;
        summary = publish(job, &survey, &subject, triage, summary.review)?;
    }
    stop.map_or(Ok(()), Err)?;
    if !summary.failures.is_empty() {
        let hint = "run the scanner by hand in the project; `[sandbox] write` opens a folder that it needs";
        return Err(Reason::new(Cause::ScannerFailed, summary.failures.join("; ")).hint(hint));
    }
    Ok(Ending {
        summary: Some(
            [summary.headline()]
                .into_iter()
                .chain(summary.unanalysed())
                .chain(summary.review.as_ref().map(|_| summary.reach()))
                .collect::<Vec<_>>()
                .join(" "),
        ),
        ..Ending::new(State::Succeeded)
    })
}

/// Stores the findings as they stand, and the summary that the report shows.
fn publish(
    job: &Job,
    survey: &Survey,
    subject: &Subject,
    triage: Triage,
    review: Option<Coverage>,
) -> Result<Summary, Reason> {
    let (findings, mut standing) = (job.store.findings(), subject.standing(&job.plan));
    mask(&job.plan, &mut standing.findings);
    let seen = [&survey.outcome.findings[..], &standing.findings].concat();
    let fixed =
        findings.record(&job.task, &seen, |finding| survey.covers(finding) || standing.fixed.contains(&finding.id))?;
    findings.record_judgements(&job.task, &standing.judgements)?;
    let is_old = |finding: &Finding| {
        job.plan.request.scan.since.is_some() && finding.reviewed.is_some() && subject.is_old(finding)
    };
    let summary = summarise(survey, findings.of_scan(&job.task)?, triage, is_old);
    let summary = Summary { fixed, fix_tasks: findings.fixes_of(job.task.id)?, review, ..summary };
    record::SCAN.set(job, &summary).map(|()| summary)
}

/// The first prompt of each part that a review would send now, and their likely price.
pub fn preview_review(plan: &super::Plan, tree: &Tree, store: &Store) -> Result<(Vec<Prompt>, Option<f64>), Reason> {
    let (subject, model) = (Subject::read(plan, tree, store)?, plan.way.model_if_any()?.map(review::model));
    let parts = subject.parts(model.as_ref(), &Default::default());
    let prompts =
        parts.iter().map(|part| subject.prompt(plan, part, &[], review::LOOKS)).collect::<Result<Vec<_>, _>>()?;
    let price = model.and_then(|model| subject::likely_price(&model, &prompts));
    Ok((prompts, price))
}

pub async fn preview(site: Site<'_>, tree: &Tree, store: &Store) -> Result<Prompt, Reason> {
    let plan = site.plan;
    let survey = survey(site, tree).await?;
    let mut findings = Vec::new();
    for finding in &survey.outcome.findings {
        let known = store.findings().get(&plan.project.id(), &finding.id.0)?;
        let (judgement, dismissal) = known
            .map(|known| (known.judgement, known.dismissal.filter(|_| known.finding.suppression.is_none())))
            .unwrap_or_default();
        findings.push(Tracked::new(finding.clone(), judgement, dismissal, false));
    }
    Tracked::rank(&mut findings);
    let summary = summarise(&survey, findings, Triage::Unfinished, |_| false);
    let pending: Vec<_> = summary.untriaged().map(|tracked| tracked.finding.clone()).collect();
    triage::prompt(plan, tree, store, plan.way.model_if_any()?.as_ref(), &pending)
}

async fn survey(site: Site<'_>, tree: &Tree) -> Result<Survey, Reason> {
    let plan = site.plan;
    let scan = Plan::new(&tree.project, &plan.request, &plan.places.layers(&plan.project))?;
    let mut others = Vec::new();
    for tool in plan.settings.scan.tools.iter().filter(|_| plan.request.scan.import.is_none()) {
        let copy = site.scratch_copy(tree)?;
        others.push(tool.run(&copy.project, &site.confinement_for(Purpose::UsersCommand, &copy)).await);
        copy.reset(false)?;
        if site.control.cancel.is_cancelled() {
            return Err(workspace::cancelled());
        }
    }
    let mut survey = scan.run(&tree.project, &plan.request, others)?;
    survey.failures.iter_mut().for_each(|failure| *failure = plan.masks.mask(failure).into_owned());
    mask(plan, &mut survey.outcome.findings);
    Ok(survey)
}

/// The scan hides what looks secret. The task also knows the values in `.env`, whatever they look like.
fn mask(plan: &super::Plan, findings: &mut [Finding]) {
    for Finding { excerpt, call, message, suppression, .. } in findings {
        [excerpt, message]
            .into_iter()
            .chain(suppression)
            .chain(call)
            .for_each(|text| *text = plan.masks.mask(text).into_owned());
    }
}

fn summarise(
    survey: &Survey,
    mut findings: Vec<Tracked>,
    triage: Triage,
    is_old: impl Fn(&Finding) -> bool,
) -> Summary {
    let seen = findings.len();
    findings
        .retain(|tracked| tracked.state != FindingState::Dismissed && !survey.dismissed.contains(&tracked.finding.id));
    let dismissed = seen - findings.len();
    // A revision or a baseline says what is new in place of the queue's memory.
    let mut inherited = Vec::new();
    if let Some(known) = &survey.inherited {
        findings
            .iter_mut()
            .for_each(|tracked| tracked.new = !known.contains(&tracked.finding.id) && !is_old(&tracked.finding));
        (findings, inherited) = findings.into_iter().partition(|tracked| tracked.new);
    }
    let (skipped, files) = (survey.outcome.skipped.clone(), survey.outcome.read.len());
    let secrets_only = survey
        .outcome
        .secrets_only
        .iter()
        .map(|(language, files)| SecretsOnly { language: language.clone(), files: *files })
        .collect();
    Summary {
        findings,
        inherited,
        skipped,
        secrets_only,
        failures: survey.failures.clone(),
        files,
        dismissed,
        fixed: 0,
        triage,
        review: None,
        fix_tasks: Vec::new(),
    }
}
