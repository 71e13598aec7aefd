//! From a proposed change to a verdict. Every change goes through here, whoever made it, and is always judged whole.
//!
//! Apart from logging its test runs as steps, this writes nothing to the task's record: the caller decides whether to.

mod checks;
mod names;
mod packages;
mod rescan;
mod syntax;

pub use rescan::finding_to_fix;

use super::candidate::Candidate;
use super::job::{Job, record};
use super::start::{Series, Workplace};
use crate::store::Rejected;
use crate::task::{Cause, Delivery, Reason, Verdict};
use crate::tools::{Change, Containment, ProjectPath};
use crate::verify::{self, Baseline, Evidence, Rejection};
use crate::{edit, lang};

/// How often a change is tested while the user keeps saving files.
const MOST_ROUNDS: u32 = 3;

/// What delivery has to know about a change that passed.
#[derive(Debug, Clone)]
pub struct Accepted {
    pub verdict: Verdict,
    /// What is to be delivered, with what the `fix` commands and the package manager added.
    pub patch: Vec<Change>,
    pub needs_a_person: bool,
    /// A digest of the files and the settings that the verdict holds for.
    pub fingerprint: String,
}

pub struct Evaluation {
    pub verdict: Result<Accepted, Rejected>,
    diff: String,
    evidence: Option<Evidence>,
    sandbox: Option<Containment>,
    notes: Vec<String>,
}

pub struct Judge<'a> {
    job: &'a Job,
    /// The tests on the code that the whole change started from.
    baseline: Baseline,
    /// For an amendment: the tests on the revision before it.
    previous: Option<Baseline>,
}

impl<'a> Judge<'a> {
    /// `tested` are the runs on the code with every earlier revision in it, if there have been any.
    pub fn new(job: &'a Job, place: &Workplace, tested: &Baseline) -> Self {
        match place.has_earlier_revisions() {
            true => Self { job, baseline: Baseline::default(), previous: Some(tested.clone()) },
            false => Self { job, baseline: tested.clone(), previous: None },
        }
    }

    /// Judges a candidate that was written for the code with every earlier revision in it.
    pub async fn evaluate(&mut self, place: &mut Workplace, candidate: &Candidate) -> Result<Evaluation, Reason> {
        let (job, mut candidate) = (self.job, candidate.clone());
        if candidate.changes.is_empty() {
            return Ok(Evaluation::refused(job, &candidate, Reason::new(Cause::NoChange, "the reply changes nothing")));
        }
        let series = Series::before(&job.store, &job.task)?;
        let rewritten =
            series.as_ref().map(|_| rewritten_tests(job, place, &candidate)).transpose()?.unwrap_or_default();
        candidate.revisions.extend(series.map(|series| series.test_edits(&job.store)).transpose()?.unwrap_or_default());
        candidate.changes = place.current().with_earlier_changes(&candidate.changes);
        let mut evaluation = self.evaluate_patch(place, candidate).await?;
        if let (Ok(accepted), false) = (&mut evaluation.verdict, rewritten.is_empty()) {
            accepted.needs_a_person = true;
            evaluation
                .notes
                .push(format!("it changes tests that the revision before had, in {}", ProjectPath::listed(&rewritten)));
        }
        Ok(evaluation)
    }

    /// Judges a patch to the user's files or to a commit. If it is to be applied and the user has saved meanwhile, it is
    /// merged with their work and judged again.
    pub async fn evaluate_patch(
        &mut self,
        place: &mut Workplace,
        mut candidate: Candidate,
    ) -> Result<Evaluation, Reason> {
        let mut round = 1;
        loop {
            let mut evaluation = self.evaluate_once(place, &candidate).await;
            let is_approved = self.job.task.state == crate::task::State::Staged;
            let accepted = evaluation.verdict.as_mut().ok().filter(|accepted| {
                place.own.is_some()
                    && (is_approved || self.job.plan.course.delivery == Delivery::Apply && !accepted.needs_a_person)
            });
            let Some(accepted) = accepted else { return Ok(evaluation) };
            let saved = place.bare.refresh()?;
            let is_edited = |path: &ProjectPath| accepted.patch.iter().any(|change| change.path == *path);
            if !saved.iter().any(|path| is_edited(path) || lang::is_code(path.as_str())) {
                return Ok(evaluation);
            }
            let why_it_waits = match place.carry_over(&candidate.changes) {
                Err(files) => {
                    format!("you changed the same lines of {} while it was tested", ProjectPath::listed(&files))
                }
                Ok(_) if round == MOST_ROUNDS => {
                    format!("{} kept changing while it was tested", ProjectPath::listed(&saved))
                }
                Ok(changes) => {
                    (candidate.changes, self.previous, round) = (changes, None, round + 1);
                    continue;
                }
            };
            if is_approved {
                return Err(Reason::new(Cause::Conflict, format!("nothing was applied: {why_it_waits}"))
                    .hint("approve it again"));
            }
            accepted.needs_a_person = true;
            evaluation.notes.push(format!("it was not applied, because {why_it_waits}"));
            return Ok(evaluation);
        }
    }

    async fn evaluate_once(&mut self, place: &Workplace, patch: &Candidate) -> Evaluation {
        let (job, start, mut notes) = (self.job, place.start(), Vec::new());
        let (plan, mut whole) = (&job.plan, Candidate { changes: place.whole(&patch.changes), ..patch.clone() });
        // An amendment to a merged fix has no finding left to prove anything by.
        let starts_with_flaw = plan.request.amends.is_none() || place.has_earlier_revisions();
        let judged = checks::all(job, &start, &mut self.baseline, &whole, starts_with_flaw, &mut notes).await;
        let step_back = judged.as_ref().ok().and_then(|(evidence, _)| self.step_back(evidence));
        let (verdict, evidence) = match step_back.map_or(judged, Err) {
            Ok((evidence, changes)) => {
                let needs_a_person =
                    evidence.needs_a_person() || patch.left.is_some() || !plan.request.allow_test_edits.is_empty();
                let (patch, fingerprint) = (start.with_earlier_changes(&changes), job.tester(&start).fingerprint());
                whole.changes = changes;
                (Ok(Accepted { verdict: evidence.verdict, patch, needs_a_person, fingerprint }), Some(evidence))
            }
            Err(Rejection { reason, evidence, output }) => {
                let rejected =
                    Rejected { reason: plan.mask_reason(reason), output: plan.masks.mask(&output).into_owned() };
                (Err(rejected), evidence.map(|evidence| *evidence))
            }
        };
        let ran_tests =
            evidence.as_ref().is_some_and(|evidence| !evidence.commands.is_empty() || !evidence.gates.is_empty());
        let sandbox = ran_tests.then(|| job.site().confinement(&start).sandbox.status());
        Evaluation { verdict, diff: edit::diff(&whole.changes, &plan.masks), evidence, sandbox, notes }
    }

    /// A test that an earlier revision turned green has to stay so, though it was red before the whole change.
    fn step_back(&self, evidence: &Evidence) -> Option<Rejection> {
        let passed_before = |test: &&String| self.previous.as_ref().is_some_and(|previous| previous.has_passed(test));
        let test = evidence.still_red.iter().find(passed_before)?;
        let reason = Reason::new(Cause::Regression, format!("passed in the revision before and now failing: {test}"));
        Some(Rejection { reason, output: format!("FAILED {test}"), evidence: Some(evidence.clone().into()) })
    }
}

/// The files in which an amendment changes tests that an earlier revision wrote. That is natural, and a person reviews it.
fn rewritten_tests(job: &Job, place: &Workplace, candidate: &Candidate) -> Result<Vec<ProjectPath>, Reason> {
    let tree = place.current();
    tree.put(&[])?;
    let is_protected = |change: &&Change| {
        verify::protect(&tree.project, std::slice::from_ref(change), &job.plan.settings.test, Default::default())
            .is_err()
    };
    Ok(candidate.changes.iter().filter(is_protected).map(|change| change.path.clone()).collect())
}

impl Evaluation {
    /// For a reply that gave no change to test.
    pub fn refused(job: &Job, candidate: &Candidate, reason: Reason) -> Self {
        let verdict = Err(job.plan.mask_reason(reason).into());
        Self {
            verdict,
            diff: edit::diff(&candidate.changes, &job.plan.masks),
            evidence: None,
            sandbox: None,
            notes: Vec::new(),
        }
    }

    /// Makes this the evaluation that the task's report shows.
    pub fn record(self, job: &Job) -> Result<Result<Accepted, Rejected>, Reason> {
        record::DIFF.set(job, &self.diff)?;
        record::EVIDENCE.set(job, self.evidence.as_ref())?;
        record::SANDBOX.set(job, self.sandbox.as_ref())?;
        self.notes.iter().try_for_each(|note| job.note(note))?;
        Ok(self.verdict)
    }
}
