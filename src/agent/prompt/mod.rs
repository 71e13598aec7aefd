//! Puts a prompt together from the files in `contexts/`, within the model's window.

mod follow_up;
pub mod history;
mod instructions;

use serde_json::json;

use self::history::{Past, Printed, Setback};
use super::job::{Job, Site, record};
use super::plan::{Allowance, Plan, Used};
use super::start::{Groundwork, Section};
use crate::config::{Instructions, Kind};
use crate::context::{self, Focus, Pack, Query, Ranked};
use crate::model::{Conversation, ModelInfo};
use crate::task::Answer;
use crate::task::{Cause, Mode, Reason};
use crate::text;
use crate::verify;
use crate::workspace::Tree;
use std::time::Instant;

/// The tokens for the project's instructions: in a call that can write, and in a look.
const INSTRUCTION_TOKENS: usize = 1000;
const INSTRUCTION_TOKENS_IN_A_LOOK: usize = 250;
/// A look only has to choose code, so it gets fewer tokens of a log or of test output.
const ASIDE_TOKENS_IN_A_LOOK: usize = 600;
const MOST_PROTECTED_NAMED: usize = 12;
/// The most tokens for each kind of text beside the code. In a small window they get a tenth of it each.
const ASIDE_TOKENS: usize = 4000;
/// The tokens of code that a model may ask for in all, unless a person chose the budget. About 4,000 lines.
const READING_TOKENS: usize = 48_000;

#[derive(Debug, Clone, Default)]
pub struct Prompt {
    pub system: String,
    pub user: String,
    pub pack: Pack,
    /// The guides and extras, as far as they are shown.
    pub sections: Vec<Section>,
}

/// A prompt for a task, and what was decided in making it.
pub struct Gathered {
    pub prompt: Prompt,
    /// Whether the evidence for the code is strong, so that no look is needed.
    pub is_strong: bool,
    /// Whether it shows only the names of the code.
    pub is_map: bool,
}

impl From<Prompt> for Gathered {
    fn from(prompt: Prompt) -> Self {
        Self { prompt, is_strong: true, is_map: false }
    }
}

/// Which prompt is wanted.
#[derive(Debug, Clone, Copy)]
pub enum Wanted {
    /// One that shows code, so that it can be answered at once.
    Code,
    /// The look, even where the evidence is strong.
    Look,
    /// No prompt, but the ranking's signals as JSON.
    Signals,
    /// Whichever the task should send now.
    Next(Allowance),
}

impl Prompt {
    fn record(&self, job: &Job, started: Instant) -> Result<(), Reason> {
        let shown = match self.pack.snippets.len() {
            0 if !self.pack.unseen.is_empty() => "a map".to_owned(),
            pieces => text::count(pieces, "piece"),
        };
        job.record("gather", started.elapsed(), &format!("{shown}, about {} tokens", self.conversation().tokens()), "")
    }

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
    pub site: Site<'a>,
    pub mode: Mode,
    pub tree: &'a Tree,
    pub model: Option<&'a ModelInfo>,
    pub groundwork: &'a Groundwork,
    pub past: &'a Past,
}

impl Material<'_> {
    /// [`Self::prompt`] as a step of `job`.
    pub fn gather(&self, job: &Job, wanted: Wanted) -> Result<Gathered, Reason> {
        let started = job.begin("gather", "");
        let draft = self.prompt(wanted)?;
        record::CONTEXT.set(job, &draft.prompt.pack)?;
        draft.prompt.record(job, started)?;
        Ok(draft)
    }

    pub fn prompt(&self, wanted: Wanted) -> Result<Gathered, Reason> {
        if self.model.is_some_and(|model| model.small) {
            return self.small_prompt().map(Gathered::from);
        }
        let Self { site: Site { plan, .. }, past, .. } = *self;
        let (tools, templates) = (self.site.tools(self.tree), plan.templates());
        let is_one_reply = self.mode == Mode::Direct && plan.agent.kind == Kind::Edit;
        let system = templates.system(Some(if is_one_reply { "reply.md" } else { "loop.md" }))?;
        let taken = text::tokens(&system) + text::tokens(&templates.render("task.md", &self.fields(false, false))?);
        let allowance = if let Wanted::Next(allowance) = wanted { allowance } else { plan.calls.left(Used::default()) };

        self.with_query(self.room().saturating_sub(taken + self.aside_tokens()), |query| {
            let ranked = Ranked::new(&tools, query)?;
            let is_map = match wanted {
                Wanted::Signals => {
                    let user = plan.masks.mask(&ranked.signals().to_string()).into_owned();
                    return Ok(Prompt { user, ..Prompt::default() }.into());
                }
                Wanted::Code => false,
                Wanted::Look => true,
                Wanted::Next(_) => {
                    !ranked.is_strong && allowance.looks > 0 && !ranked.has_answers() && past.setbacks.is_empty()
                }
            };
            // A loop goes on from its map to write, so it needs all that a writer is told.
            let is_look = is_map && is_one_reply;
            let (mut fields, is_strong) = (self.fields(is_look, ranked.has_unrelated_failures), ranked.is_strong);
            // With strong evidence, or code that nobody will answer from, names to ask for are rarely worth their tokens.
            let is_last_call =
                allowance.looks == 0 || matches!(wanted, Wanted::Code) || is_strong && past.asked.is_empty();
            let query = Query { is_last_call, ..*query };
            let pack = if is_map { ranked.map(&query) } else { ranked.code(&query) };
            let guides = instructions::gather(&tools, &pack, query.description, self.instruction_bytes(is_look));
            fields["guides"] = json!(guides);
            fields["is_look"] = is_map.into();
            fields["code"] = pack.render().trim_end().into();
            fields["calls_left"] = json!(is_one_reply.then_some(allowance.calls.saturating_sub(1)));
            fields["looks_left"] = allowance.looks.into();
            fields["protected"] = json!(if is_one_reply && !is_map { self.protected(&pack) } else { Vec::new() });
            let prompt = Prompt {
                system: if is_look { self.look_system()? } else { system },
                user: templates.render("task.md", &fields)?,
                sections: self.extras().into_iter().chain(guides).collect(),
                pack,
            };
            Ok(Gathered { prompt, is_strong, is_map })
        })
    }

    /// The fields of `task.md` that do not depend on the code.
    fn fields(&self, is_look: bool, has_unrelated_failures: bool) -> serde_json::Value {
        let Self { site: Site { plan, .. }, groundwork: Groundwork { extras, baseline }, .. } = self;
        let tokens = self.aside_tokens().min(if is_look { ASIDE_TOKENS_IN_A_LOOK } else { usize::MAX });
        let aside = text::bytes_in(tokens);
        let cut = |text: &str, bytes: usize| self.cut(text, bytes);
        let mut printed = Printed::default();
        let failures = cut(&baseline.failures(tokens), aside * 2);
        printed.only_new(&failures);
        let latest = &self.past.setbacks[self.past.setbacks.len().saturating_sub(2)..];
        let earlier = |Setback { edit, is_in_code, rejected }: &Setback| {
            let share = aside / latest.len() / 2;
            let output = cut(&printed.only_new(&plan.masks.mask(&rejected.output)), share);
            let reason = cut(&rejected.reason.message, share);
            json!({ "reply": cut(edit, share), "is_in_code": is_in_code, "reason": reason, "output": output })
        };
        let answer = |Answer { question, answer }: &Answer| json!({ "question": cut(question, aside), "answer": cut(answer, aside) });
        json!({
            "description": plan.masks.mask(&plan.request.description),
            "is_from_issue": plan.request.is_from_issue(),
            "before": plan.course.earlier,
            "allow_test_edits": plan.request.allow_test_edits,
            "log": cut(plan.request.log.as_deref().unwrap_or_default(), aside),
            "commands": baseline.commands().iter().map(|command| format!("`{}`", cut(command, 300))).collect::<Vec<_>>(),
            "history": latest.iter().map(earlier).collect::<Vec<_>>(),
            "failures": if has_unrelated_failures { "" } else { &failures },
            "unrelated": if has_unrelated_failures { cut(&baseline.failing().join(", "), 300) } else { String::new() },
            "git": if is_look || !self.past.asked.is_empty() { String::new() } else { cut(&extras.git, aside / 12) },
            "extras": if is_look { Vec::new() } else { self.extras() },
            "is_look": is_look,
            "answers": plan.request.answers.iter().map(answer).collect::<Vec<_>>(),
            "notes": plan.masks.mask(&self.past.notes),
            "guides": [], "code": "", "calls_left": null, "looks_left": 0, "protected": [],
        })
    }

    fn cut(&self, text: &str, bytes: usize) -> String {
        text::head_and_tail(self.site.plan.masks.mask(text).trim_end(), bytes).into_owned()
    }

    fn extras(&self) -> Vec<Section> {
        shared(&self.groundwork.extras.sections, text::bytes_in(self.aside_tokens()) * 2)
    }

    /// A look needs none of the built-in advice on writing, but it does get the agent's own contexts.
    fn look_system(&self) -> Result<String, Reason> {
        let contexts = self.site.plan.agent.contexts.iter().map(String::as_str);
        let own = contexts.filter(|name| !["base", "developer", "reply"].contains(&name.trim_end_matches(".md")));
        self.site.plan.templates().joined(own.chain(["look.md"]))
    }

    fn instruction_bytes(&self, is_look: bool) -> usize {
        text::bytes_in(match self.site.plan.settings.instructions {
            Some(Instructions::All) => self.room() / 4,
            _ if is_look => INSTRUCTION_TOKENS_IN_A_LOOK.min(self.aside_tokens()),
            _ => INSTRUCTION_TOKENS.min(self.aside_tokens() * 9 / 10),
        })
    }

    /// The files near the code shown that no edit may touch.
    fn protected(&self, pack: &Pack) -> Vec<String> {
        let shown = Vec::from_iter(pack.snippets.iter().map(|snippet| snippet.path.clone()));
        let Plan { settings, request, .. } = self.site.plan;
        let mut files = verify::off_limits(&self.tree.project, &settings.test, &request.allow_test_edits, &shown);
        // No model would edit what an installer wrote.
        files.retain(|file| !file.contains(".egg-info/") && !file.contains(".dist-info/"));
        files.truncate(MOST_PROTECTED_NAMED);
        files
    }

    /// The function that a small model is shown.
    pub fn focus(&self) -> Result<Focus, Reason> {
        // It must write the function out again, within its limit on a reply.
        let room = self.model.map_or(usize::MAX, |model| model.max_output);
        self.with_query(room, |query| context::focus(&self.site.tools(self.tree), query))?.ok_or_else(|| {
            Reason::new(
                Cause::Declined,
                "a small model mends one short function, and none was found that fits the task",
            )
            .hint("name the file with --file, or use a larger model")
        })
    }

    fn small_prompt(&self) -> Result<Prompt, Reason> {
        let Focus { function, test } = self.focus()?;
        let fields = json!({
            "description": self.site.plan.masks.mask(&self.site.plan.request.description),
            "language": crate::lang::Language::of(function.path.as_str()).map_or(json!(""), |language| json!(language)),
            "function": function.text.trim_end(),
            "test": test.as_ref().map(|test| test.text.trim_end()),
        });
        let files = vec![context::RankedFile { path: function.path.clone(), why: function.why.clone() }];
        let pack = Pack { files, snippets: [function].into_iter().chain(test).collect(), ..Pack::default() };
        let system = self.site.plan.templates().render("small-system.md", &fields)?;
        Ok(Prompt { system, user: self.site.plan.templates().render("small.md", &fields)?, pack, sections: Vec::new() })
    }

    /// `room` is the tokens that the model's window has left for code.
    fn with_query<T>(&self, room: usize, find: impl FnOnce(&Query<'_>) -> T) -> T {
        let (Plan { request, budget, course, .. }, baseline) = (self.site.plan, &self.groundwork.baseline);
        let failures = baseline.failures(ASIDE_TOKENS * 4);
        let later_failures = self.past.setbacks.last().map_or("", |last| &last.rejected.output);
        let failing =
            Some(self.past.failing_tests()).filter(|now| !now.is_empty()).unwrap_or_else(|| baseline.failing());
        let answers = request.answers.iter().map(|given| &*given.answer);
        find(&Query {
            description: &Vec::from_iter([&*request.description].into_iter().chain(answers)).join("\n"),
            log: request.log.as_deref().unwrap_or_default(),
            is_red: !failures.is_empty(),
            test_output: &(failures + later_failures),
            failing_tests: &failing,
            test_commands: &baseline.commands(),
            files: &self.site.plan.files(),
            builds_on: &history::changed_places(course.earlier.as_ref().map_or("", |earlier| &earlier.diff)),
            asked: &self.past.asked,
            failure: &self.past.failure(),
            edited: &self.past.edited,
            in_sight: None,
            is_last_call: true,
            is_budget_chosen: budget.is_chosen,
            budget: budget.tokens.min(room),
            reading_budget: self.reading_tokens().min(room).saturating_sub(budget.tokens),
        })
    }

    fn reading_tokens(&self) -> usize {
        let budget = self.site.plan.budget;
        if budget.is_chosen { budget.tokens } else { READING_TOKENS }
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
