//! What has become of the branches that tasks were delivered to. Git is asked each time, since people also merge and
//! delete branches by hand.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Report;
use super::document::{Cell, Tone};
use super::pulls::PullRequest;
use crate::agent::record;
use crate::error::Result;
use crate::store::{Store, Task};
use crate::task::State;
use crate::workspace::{BranchState, branch_states, project_here};

#[derive(Debug, Clone, Serialize)]
pub struct Branch {
    pub name: String,
    pub state: BranchState,
}

impl Report {
    pub fn branch_cell(&self) -> Option<Cell> {
        let tone = |state| if state == BranchState::Waiting { Tone::Doubt } else { Tone::Quiet };
        let branch = self.branch.as_ref().filter(|_| self.pull_request.is_none());
        branch.map(|branch| Cell::new(branch.state).tone(tone(branch.state)))
    }

    /// A branch that waits for `runner merge`. One with a pull request is merged on its forge.
    pub fn branch_to_merge(&self) -> Option<&Branch> {
        self.branch.as_ref().filter(|branch| branch.state == BranchState::Waiting && self.pull_request.is_none())
    }

    /// Brief reports that also have their `branch`. It takes three calls of git for each project with a branch among them.
    pub fn listed(store: &Store, tasks: Vec<Task>) -> Result<Vec<Self>> {
        let mut by_project = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        let pulls = tasks.iter().map(|task| PullRequest::of(store, task)).collect::<Result<Vec<_>>>()?;
        for (place, task) in tasks.iter().enumerate() {
            if task.state == State::Succeeded
                && task.request.makes_branch()
                && pulls[place].as_ref().is_none_or(|pull| pull.branch.is_none())
                && let Some(tip) = record::branch(store, task.id)?
            {
                let (places, tips) = by_project.entry(task.project.clone()).or_default();
                places.push(place);
                tips.push(tip);
            }
        }
        let mut reports: Vec<Self> = tasks
            .into_iter()
            .zip(pulls)
            .map(|(task, pull_request)| Self {
                branch: pull_request.as_ref().and_then(PullRequest::pushed),
                pull_request,
                ..Self::brief(task)
            })
            .collect();
        for (id, (places, tips)) in by_project {
            // Nothing is said about a project that has been moved, or whose remote cannot be asked from here.
            let states = project_here(store, &id)
                .ok()
                .and_then(|project| branch_states(&project, &tips).ok())
                .unwrap_or_default();
            for (place, (state, tip)) in places.into_iter().zip(states) {
                reports[place].branch = Some(Branch { name: tip.name, state });
            }
        }
        Ok(reports)
    }
}
