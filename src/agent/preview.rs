//! What a task would send. Nothing is sent, and nothing is stored.

use super::job::{Control, Event, Observer, Site};
use super::plan::Plan;
use super::plan::Used;
use super::prompt::history::Past;
use super::prompt::{Gathered, Material, Prompt, Wanted};
use super::security;
use super::start::{self, Groundwork};
use crate::config::Kind;
use crate::store::{Store, Task};
use crate::task::{Cause, Mode, Reason};
use crate::verify::{self, Tester};
use crate::workspace::Source;
use crate::workspace::Tree;

pub struct Preview {
    pub prompt: Prompt,
    /// Whether the task would send a look first, and how many calls it could make in the mode `direct`.
    pub starts_with_look: bool,
    pub most_calls: u32,
    /// The tokens that a later prompt may grow to.
    pub longest_prompt: usize,
    /// For a security review: the first prompt of each part, and what all are likely to cost.
    pub review: Option<(Vec<Prompt>, Option<f64>)>,
}

pub async fn preview(
    plan: &Plan,
    control: &Control,
    store: &Store,
    after: Option<&Task>,
    observer: &Observer,
    wanted: Wanted,
) -> Result<Preview, Reason> {
    let (kind, mode) = (plan.agent.kind, plan.way.mode);
    if !matches!(wanted, Wanted::Code) && (kind != Kind::Edit || mode != Mode::Direct) {
        return Err(Reason::new(Cause::Settings, "only an agent that edits, in the mode `direct`, makes a look")
            .hint("leave out --look"));
    }
    plan.learn_reported_secrets(&plan.project, store)?;
    let course = start::following(plan, plan.course.clone(), store, after.map(|after| after.id))?;
    let site = Site { plan: &Plan { course, ..plan.clone() }, control };
    // A copy takes time, which a preview with nothing to run can spare itself.
    let source = site.source()?;
    let has_commands =
        |tree: &Tree| !site.suites(tree, &plan.files()).is_empty() || !plan.settings.checks.gates.is_empty();
    let needs_a_copy = kind == Kind::Edit && source == Source::Files && has_commands(&Tree::in_place(&plan.project));
    let tree = &start::tree_after(site, store, after, needs_a_copy).await?;
    if kind == Kind::Audit {
        return Ok(Preview {
            prompt: security::preview(site, tree, store).await?,
            starts_with_look: false,
            most_calls: 1,
            longest_prompt: 0,
            review: plan.is_review().then(|| security::preview_review(plan, tree, store)).transpose()?,
        });
    }
    let model = plan.way.model_if_any()?;
    let groundwork = &match kind == Kind::Edit && tree.is_copy() && has_commands(tree) {
        true => Groundwork::tested(site, &tester(site, tree, observer.clone())).await?,
        false => Groundwork::untested(site, tree).await,
    };
    let material = Material { site, mode, tree, model: model.as_ref(), groundwork, past: &Past::default() };
    let Gathered { prompt, is_strong, .. } = material.prompt(wanted)?;
    let most_calls = if kind == Kind::Edit { plan.calls.left(Used::default()).calls } else { 1 };
    Ok(Preview {
        starts_with_look: !is_strong && most_calls > 1 && mode == Mode::Direct,
        most_calls,
        longest_prompt: material.longest_conversation(),
        review: None,
        prompt,
    })
}

/// A tester whose runs are shown, but belong to no task.
fn tester(site: Site<'_>, tree: &Tree, observer: Observer) -> Tester {
    let masks = site.plan.masks.clone();
    site.tester(tree, move |event| {
        observer(match event {
            verify::Event::Started { stage, command } => {
                Event::Started { task: None, step: stage.to_string(), detail: masks.mask(&command).into() }
            }
            verify::Event::Finished { stage, command, ms, .. } => {
                Event::Finished { task: None, step: stage.to_string(), detail: masks.mask(&command).into(), ms }
            }
        });
    })
}
