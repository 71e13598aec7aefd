//! Checks what was asked for and turns it into a task, so that a mistake shows now and not at night.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::Queue;
use super::bases::Bases;
use crate::agent::{self, Brief, Event};
use crate::config::{Kind, Places};
use crate::error::{Error, Result};
use crate::model::Reply;
use crate::store::NewTask;
use crate::task::{Cause, Delivery, Mode, Reason, Request, TaskId};
use crate::tools::{self, Project};
use crate::workspace::obstacles::LeftOut;
use crate::{edit, text};

const MAX_DESCRIPTION_BYTES: usize = 256 << 10;
/// The middle of a longer log is dropped, with a line that says so.
const MAX_LOG_BYTES: usize = 1 << 20;

/// A task as it was asked for.
#[derive(Debug, Clone, Default)]
pub struct Draft {
    pub request: Request,
    pub priority: Option<i32>,
    pub at: Option<Timestamp>,
    pub after: Option<TaskId>,
    pub reply: Option<String>,
    /// Whether it is to run at once, and so needs a model now.
    pub runs_now: bool,
}

/// Reads the settings once, however many tasks it takes in.
pub struct Intake<'a> {
    queue: &'a Queue,
    briefs: HashMap<(PathBuf, String), Brief>,
    bases: Bases,
}

impl Brief {
    /// `request` as this process would store it: with its model and its tools' places, and with no secret.
    pub fn taken_in(places: &Places, project: &Project, request: Request) -> Result<Self> {
        Self::new(places, project, request.clone())?.with(request)
    }

    fn with(&self, mut request: Request) -> Result<Self> {
        request.agent = self.agent.name.clone();
        request.description = request.description.replace("\r\n", "\n").trim().to_owned();
        if request.description.len() > MAX_DESCRIPTION_BYTES {
            let message = format!("the task's text is longer than {} KiB", MAX_DESCRIPTION_BYTES >> 10);
            return Err(Error::usage(message).hint("give long output with --log"));
        }
        if request.issues.as_ref().is_some_and(|label| label.trim().is_empty()) {
            return Err(Error::usage("the label is empty").hint("name the label that marks the issues to take"));
        } else if request.description.is_empty() && self.agent.kind == Kind::Audit {
            request.description = "Security scan".into();
        } else if request.description.is_empty() && request.issues.is_none() {
            return Err(Error::usage("the task's text is empty").hint("say what is wrong, or what should change"));
        }
        if request.test.as_ref().is_some_and(|test| test.trim().is_empty()) {
            return Err(
                Error::usage("the test command is empty").hint("leave it out to have it found, or use --no-test")
            );
        }
        let masks = self.masks.afresh();
        request.description = masks.mask(&request.description).into_owned();
        let stored =
            |log: String| text::head_and_tail(&masks.mask(&log.replace("\r\n", "\n")), MAX_LOG_BYTES).into_owned();
        request.log = request.log.map(stored);
        request.model = request.model.or_else(Self::model_variable);
        request.environment = Self::environment();
        for file in &mut request.files {
            let path = self.project.resolve(&*file)?;
            // A branch task works on a commit, which may hold what the tree does not.
            let to_branch = request.deliver.or(self.settings.deliver).is_some_and(Delivery::makes_branch)
                || self.project.shared().is_some();
            let is_committed = || self.project.git().text(&["cat-file", "-e", &format!("HEAD:./{path}")]).is_ok();
            if !self.project.absolute(&path).exists() && request.base.is_none() && !(to_branch && is_committed()) {
                let left_out = LeftOut::of(&self.project).refuse_named(path.as_str());
                left_out.map_err(|reason| Reason { cause: Cause::Settings, ..reason })?;
                return Err(Error::usage(format!("{file} does not exist"))
                    .hint("name files that exist, relative to the project"));
            }
            *file = path.as_str().to_owned();
        }
        request.allow_test_edits.iter().try_for_each(|glob| tools::glob(glob).map(drop))?;
        let mut brief = Self { request, ..self.clone() };
        if brief.project.shared().is_some() {
            brief.make_portable()?;
        }
        brief.model_if_any()?;
        brief.check_issue_options()?;
        agent::check_loop(&brief)?;
        brief.check_batch()?;
        if brief.agent.kind == Kind::Edit {
            brief.request.deliver = Some(brief.delivery());
            if brief.request.base.is_some() && !brief.delivery().makes_branch() && !brief.request.trial {
                return Err(Error::usage("--base is for work in a private copy").hint("add --deliver branch"));
            }
        }
        // A scan hands its delivery on to its fixes. The first of an issue's tasks has checked this for them all.
        if brief.request.deliver == Some(Delivery::Pr) && !brief.request.trial && brief.request.issue.is_none() {
            brief.forge_site()?;
        }
        Ok(brief)
    }

    /// The row for this request.
    pub fn new_task(&self) -> NewTask {
        let in_a_copy = self.request.trial || self.request.makes_branch();
        let mut request = self.request.clone();
        if self.project.shared().is_some() {
            request.environment.clear();
        }
        NewTask {
            project: self.project_id(),
            request,
            added_by: self.project.person(),
            side_by_side: in_a_copy && self.settings.copy.parallel,
            replies_allowed: self.replies_allowed(),
            ..NewTask::default()
        }
    }
}

impl<'a> Intake<'a> {
    pub fn new(queue: &'a Queue) -> Self {
        Self { queue, briefs: HashMap::new(), bases: Bases::default() }
    }

    /// The task to add, and the options that apply to it.
    pub fn take(&mut self, project: &Project, draft: Draft) -> Result<(NewTask, Brief)> {
        refuse_unnameable(project.root())?;
        let key = (project.root().to_owned(), draft.request.agent.clone());
        let mut brief = match self.briefs.get(&key) {
            Some(earlier) => earlier.with(draft.request)?,
            None => Brief::taken_in(&self.queue.places, &self.queue.enter(project)?, draft.request)?,
        };
        self.briefs.entry(key).or_insert_with(|| brief.clone());
        let after = draft.after.map(|id| self.queue.task(id)).transpose()?;
        let to_branch = brief.request.makes_branch() && !brief.request.trial;
        let after = after.filter(|after| after.project == brief.project_id() && after.request.deliver.is_some());
        // A dependant's base is its parent's result, which is known only once that has run.
        let follows = after.as_ref().is_some_and(|after| after.request.makes_branch());
        if let Some(after) = after.filter(|_| follows != to_branch) {
            let warning = format!(
                "only one of this task and task {} is delivered to a branch, so this one will not see the other's change",
                after.id
            );
            (self.queue.observer)(Event::Warning(warning));
        }
        if let Some(warning) = self.bases.choose(&mut brief, follows && to_branch)? {
            (self.queue.observer)(Event::Warning(warning.into()));
        }
        let mut task = NewTask {
            priority: draft.priority.unwrap_or_default(),
            not_before: draft.at,
            after: draft.after,
            ..brief.new_task()
        };
        if let Some(text) = draft.reply {
            if brief.agent.kind != Kind::Edit || brief.mode() != Mode::Direct {
                return Err(Error::usage("a reply can be given only to an agent that edits, in the mode `direct`"));
            }
            if text.len() > edit::MAX_REPLY_BYTES {
                return Err(Error::usage(format!("the reply is larger than {} MiB", edit::MAX_REPLY_BYTES >> 20))
                    .hint("split the task"));
            }
            task = NewTask { reply: Some(Reply { text, ..Reply::default() }), replies_allowed: 1, ..task };
            task.request.same_reply = true;
        }
        // Refuse to queue without a model: the task would run unexpectedly once one is set. A scan needs none.
        if draft.runs_now && task.reply.is_none() && brief.agent.kind != Kind::Audit {
            brief.settings.catalog().connect(&brief.model()?)?;
        }
        if draft.runs_now && brief.opens_pull_request() {
            brief.forge_site()?.token()?;
        }
        Ok((task, brief))
    }
}

fn refuse_unnameable(root: &Path) -> Result<()> {
    let unnameable =
        || Error::usage(format!("the project's path {} is not UTF-8", root.display())).hint("rename that folder");
    root.to_str().map(drop).ok_or_else(unnameable)
}
