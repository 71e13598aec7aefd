//! Puts a prompt together from the files in `contexts/`, within the model's window. What changes least comes first,
//! for the providers' caches.

use serde_json::json;

use super::Brief;
use super::extras::{self, Extras, Section};
use crate::context::{self, Focus, Pack, Query};
use crate::model::{Conversation, ModelInfo};
use crate::store::Rejected;
use crate::task::{Cause, Mode, Reason};
use crate::text;
use crate::verify::Baseline;
use crate::workspace::Tree;

/// The most tokens for each kind of text beside the code. In a small window they get a tenth of it each.
const ASIDE_TOKENS: usize = 4000;

#[derive(Debug, Clone, Default)]
pub struct Prompt {
    pub system: String,
    pub user: String,
    pub pack: Pack,
    /// The guides and extras, as far as they are shown.
    pub sections: Vec<Section>,
}

impl Prompt {
    pub fn conversation(&self) -> Conversation {
        Conversation::single(&self.system, &self.user)
    }

    /// The whole prompt as one text, for people and for models that take only that.
    pub fn text(&self) -> String {
        format!("{}\n\n{}", self.system, self.user).trim_start().to_owned()
    }
}

/// All that is known before a call.
#[derive(Clone, Copy)]
pub struct Material<'a> {
    pub brief: &'a Brief,
    pub tree: &'a Tree,
    pub model: Option<&'a ModelInfo>,
    pub baseline: &'a Baseline,
    pub extras: &'a Extras,
    /// Earlier replies, and what became of them.
    pub history: &'a [(String, Rejected)],
}

impl Material<'_> {
    pub fn prompt(&self) -> Result<Prompt, Reason> {
        if self.model.is_some_and(|model| model.small) {
            return self.small_prompt();
        }
        let Self { brief, extras, baseline, .. } = self;
        let is_one_reply = brief.mode() == Mode::Direct && brief.agent.kind == crate::config::Kind::Edit;
        let system = brief.templates().system(Some(if is_one_reply { "reply.md" } else { "loop.md" }))?;
        let aside = text::bytes_in(self.aside_tokens());
        let cut = |text: &str, bytes: usize| text::head_and_tail(brief.masks.mask(text).trim_end(), bytes).into_owned();
        let latest = &self.history[self.history.len().saturating_sub(2)..];
        let earlier = |(reply, rejected): &(String, Rejected)| {
            let share = aside / latest.len() / 2;
            json!({ "reply": cut(reply, share), "reason": cut(&rejected.reason.message, share), "output": cut(&rejected.output, share) })
        };
        let mut sections = shared(&extras.sections, aside * 2);
        let mut fields = json!({
            "description": brief.masks.mask(&brief.request.description),
            "before": brief.earlier,
            "allow_test_edits": brief.request.allow_test_edits,
            "log": cut(brief.request.log.as_deref().unwrap_or_default(), aside),
            "commands": baseline.commands().iter().map(|command| format!("`{}`", cut(command, 300))).collect::<Vec<_>>(),
            "failures": cut(&baseline.failures(self.aside_tokens()), aside * 2),
            "git": cut(&extras.git, aside / 12),
            "extras": sections,
            "history": latest.iter().map(earlier).collect::<Vec<_>>(),
            "guides": [],
            "code": "",
        });
        let taken =
            text::tokens(&system) + text::tokens(&brief.templates().render("task.md", &fields)?) + self.aside_tokens();
        let budget = brief.budget().min(self.room().saturating_sub(taken));
        let pack = self.with_query(budget, |query| context::gather(&self.tree.project, query, &brief.masks))?;
        let guides = shared(&extras::guides(&brief.site().tools(self.tree), &pack), aside * 9 / 10);
        fields["guides"] = json!(guides);
        sections.extend(guides);
        fields["code"] = pack.render().trim_end().into();
        Ok(Prompt { system, user: brief.templates().render("task.md", &fields)?, pack, sections })
    }

    /// The function that a small model is shown.
    pub fn focus(&self) -> Result<Focus, Reason> {
        // It must write the function out again, within its limit on a reply.
        let budget = self.brief.budget().min(self.model.map_or(usize::MAX, |model| model.max_output));
        self.with_query(budget, |query| context::focus(&self.tree.project, query, &self.brief.masks))?.ok_or_else(
            || {
                Reason::new(
                    Cause::Declined,
                    "a small model mends one short function, and none was found that fits the task",
                )
                .hint("name the file with --file, or use a larger model")
            },
        )
    }

    fn small_prompt(&self) -> Result<Prompt, Reason> {
        let Focus { function, test } = self.focus()?;
        let fields = json!({
            "description": self.brief.masks.mask(&self.brief.request.description),
            "language": crate::lang::Language::of(function.path.as_str()).map_or(json!(""), |language| json!(language)),
            "function": function.text.trim_end(),
            "test": test.as_ref().map(|test| test.text.trim_end()),
        });
        let files = vec![context::RankedFile { path: function.path.clone(), why: function.why.clone() }];
        let pack = Pack { files, snippets: [function].into_iter().chain(test).collect(), ..Pack::default() };
        let system = self.brief.templates().render("small-system.md", &fields)?;
        Ok(Prompt { system, user: self.brief.templates().render("small.md", &fields)?, pack, sections: Vec::new() })
    }

    fn with_query<T>(&self, budget: usize, find: impl FnOnce(&Query<'_>) -> T) -> T {
        let request = &self.brief.request;
        let needs =
            self.history.iter().map(|earlier| &earlier.1.reason).filter(|reason| reason.cause == Cause::NeedsMore);
        let later_failures = self.history.last().map_or("", |earlier| &earlier.1.output);
        find(&Query {
            description: &request.description,
            log: request.log.as_deref().unwrap_or_default(),
            test_output: &(self.baseline.failures(ASIDE_TOKENS * 4) + later_failures),
            failing_tests: &self.baseline.failing(),
            files: &self.brief.files(),
            wanted: &needs.filter_map(|need| Some(need.message.split_once(':')?.1)).collect::<Vec<_>>().join("\n"),
            budget,
        })
    }

    fn room(&self) -> usize {
        self.model.map_or(usize::MAX, |model| model.window.saturating_sub(model.max_output))
    }

    fn aside_tokens(&self) -> usize {
        ASIDE_TOKENS.min(self.room() / 10)
    }
}

/// The sections within `bytes` in all. What the short ones leave over goes to the long ones.
fn shared(sections: &[Section], mut bytes: usize) -> Vec<Section> {
    let mut sections = sections.to_vec();
    let mut by_length: Vec<&mut Section> = sections.iter_mut().collect();
    by_length.sort_by_key(|section| std::cmp::Reverse(section.text.len()));
    while let Some(shortest) = by_length.pop() {
        shortest.text = text::head_and_tail(shortest.text.trim_end(), bytes / (by_length.len() + 1)).into_owned();
        bytes = bytes.saturating_sub(shortest.text.len());
    }
    sections
}
