//! What one review has to read, the prompts for it, and their price.

use std::collections::HashSet;

use serde_json::json;

use super::triage;
use crate::agent::plan::Plan;
use crate::agent::prompt::Prompt;
use crate::context::{Pack, RankedFile, Snippet};
use crate::model::ModelInfo;
use crate::review::{Codebase, Memory, Part, Standing, UnitId};
use crate::scan::{self, Finding, FindingState, Tracked};
use crate::store::Store;
use crate::task::Reason;
use crate::tools::Project;
use crate::workspace::Tree;

/// The tokens of reviewed code in a part, which is about 600 lines.
const PART_TOKENS: usize = 8000;
/// For the estimate of a price: what looks add to the input, and a reply's tokens with its thinking.
const WITH_LOOKS: f64 = 1.3;
const REPLY_TOKENS: u64 = 1500;

pub struct Subject {
    pub code: Codebase,
    pub memory: Memory,
    /// The units below the paths that were named. With `--since`, only those that are new since then.
    pub in_scope: Vec<UnitId>,
    /// The project's findings from earlier reviews.
    earlier: Vec<Tracked>,
    project: Project,
}

impl Subject {
    /// Without a review, only the files that have findings from one are read, to keep those at their lines.
    pub fn read(plan: &Plan, tree: &Tree, store: &Store) -> Result<Self, Reason> {
        let (project, is_review) = (tree.project.clone(), plan.is_review());
        let mut earlier = store.findings().all(&plan.project.id())?;
        earlier.retain(|tracked| {
            tracked.finding.reviewed.is_some() && (is_review || tracked.state != FindingState::Fixed)
        });
        if !is_review && earlier.is_empty() {
            return Ok(Self {
                code: Codebase::of(Vec::new()),
                memory: Memory::new(),
                in_scope: Vec::new(),
                earlier,
                project,
            });
        }
        let withheld = triage::withheld(plan, store)?;
        let has_findings = |path: &str| earlier.iter().any(|tracked| tracked.finding.path == path);
        let texts = Codebase::texts(&project, |path| !withheld.contains(path) && (is_review || has_findings(path)));
        let base = plan.request.scan.since.as_ref().map(|revision| scan::merge_base(&project, revision)).transpose()?;
        let old = base.map(|base| scan::texts_at(&project, &base, texts.clone())).transpose()?.map(Codebase::of);
        let (code, old) = (Codebase::of(texts), old.as_ref().map(Codebase::digests).unwrap_or_default());
        let in_scope =
            code.ids().filter(|&id| is_named(plan, code.path(id)) && !old.contains(code.digest(id))).collect();
        let memory = if is_review { store.reviews().memory(&plan.project.id())? } else { Memory::new() };
        Ok(Self { code, memory, in_scope, earlier, project })
    }

    /// The findings of all reviews so far, below the paths that were named.
    pub fn standing(&self, plan: &Plan) -> Standing {
        let is_gone = |path: &str| self.project.root().join(path).symlink_metadata().is_err();
        let mut standing = self.code.standing(&self.memory, &self.earlier, is_gone);
        standing.findings.retain(|finding| is_named(plan, &finding.path));
        standing
    }

    /// Whether a finding is in code that `--since` knew already.
    pub fn is_old(&self, finding: &Finding) -> bool {
        self.code.unit_of(finding).is_none_or(|id| self.in_scope.binary_search(&id).is_err())
    }

    /// What is left to review, apart from the units whose digests are in `under_way`.
    pub fn parts(&self, model: Option<&ModelInfo>, under_way: &HashSet<String>) -> Vec<Part> {
        let is_pending = |&id: &UnitId| {
            let asks_another = |refuser: &String| model.is_none_or(|model| model.id != *refuser);
            !under_way.contains(self.code.digest(id))
                && self
                    .memory
                    .get(self.code.digest(id))
                    .is_none_or(|row| row.refused_by.as_ref().is_some_and(asks_another))
        };
        self.code.parts(&Vec::from_iter(self.in_scope.iter().copied().filter(is_pending)), room(model))
    }

    /// A part's prompt. One with nothing to review answers a look.
    pub fn prompt(&self, plan: &Plan, part: &Part, remarks: &[String], looks_left: u32) -> Result<Prompt, Reason> {
        let reviewed = self.code.snippets(&part.reviewed, "reviewed", &plan.masks);
        let context = self.code.snippets(&part.context, "context", &plan.masks);
        let is_here = |finding: &Finding| self.code.unit_of(finding).is_some_and(|id| part.reviewed.contains(&id));
        let open = self.earlier.iter().filter(|old| old.state != FindingState::Fixed).map(|old| &old.finding);
        let description =
            Some(&plan.request.description).filter(|text| !reviewed.is_empty() && *text != super::USUAL_TEXT);
        let fields = json!({
            "description": description.map(|text| plan.masks.mask(text)),
            "reviewed": listing(&reviewed),
            "context": listing(&context),
            "remarks": Vec::from_iter(remarks.iter().map(|remark| plan.masks.mask(remark))),
            "earlier": Vec::from_iter(open.filter(|finding| is_here(finding))),
            "looks_left": looks_left,
        });
        let snippets = [reviewed, context].concat();
        let mut files =
            Vec::from_iter(snippets.iter().map(|code| RankedFile { path: code.path.clone(), why: code.why.clone() }));
        files.dedup();
        Ok(Prompt {
            system: plan.templates().joined(["reviewer.md"])?,
            user: plan.templates().render("review.md", &fields)?,
            pack: Pack { files, snippets, ..Pack::default() },
            sections: Vec::new(),
        })
    }
}

/// The most tokens of reviewed code in a part, and of code in the answer to a look.
pub fn room(model: Option<&ModelInfo>) -> usize {
    model.map_or(PART_TOKENS, |model| PART_TOKENS.min(model.window.saturating_sub(model.max_output) / 4))
}

/// What these prompts are likely to cost.
pub fn likely_price(model: &ModelInfo, prompts: &[Prompt]) -> Option<f64> {
    let of_part =
        |prompt: &Prompt| model.cost((prompt.conversation().tokens() as f64 * WITH_LOOKS) as u64, REPLY_TOKENS);
    // `sum` would give -0.0 for no parts.
    prompts.iter().try_fold(0.0, |sum, prompt| Some(sum + of_part(prompt)?))
}

fn is_named(plan: &Plan, path: &str) -> bool {
    let named = &plan.request.files;
    named.is_empty() || named.iter().any(|start| std::path::Path::new(path).starts_with(start))
}

fn listing(snippets: &[Snippet]) -> String {
    let of_file = |snippets: &[Snippet]| {
        let code = Vec::from_iter(snippets.iter().map(|snippet| snippet.text.as_str())).join("…\n");
        format!("<file path=\"{}\">\n{code}</file>\n", snippets[0].path.as_str().replace(char::is_control, " "))
    };
    snippets.chunk_by(|a, b| a.path == b.path).map(of_file).collect()
}
