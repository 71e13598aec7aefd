//! A request with the settings and the agent that apply to it: every option, resolved once.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use tokio_util::sync::CancellationToken;

use super::site::Site;
use super::templates::Templates;
use crate::config::{Definition, LOGIN, Limits, Places, Settings};
use crate::error::Result;
use crate::model::ModelInfo;
use crate::secrets::{self, Masks};
use crate::task::{Cause, Delivery, Mode, ProjectId, Reason, Request};
use crate::tools::remote::Remote;
use crate::tools::{Project, ProjectPath};
use crate::{text, verify};

const DEFAULT_BUDGET: usize = 20_000;

/// All that a task keeps of the environment that it was added in.
pub const KEPT_VARIABLES: [&str; 3] = ["PATH", "VIRTUAL_ENV", "CONDA_PREFIX"];

#[derive(Clone)]
pub struct Brief {
    pub places: Places,
    pub project: Project,
    pub request: Request,
    pub settings: Arc<Settings>,
    pub agent: Arc<Definition>,
    pub masks: Arc<Masks>,
    pub cancel: CancellationToken,
    /// A tag on every process that it starts, so that they can be found after a crash.
    pub mark: String,
    /// Test runs that need not be repeated.
    pub results: Arc<verify::Results>,
    /// The change that this task builds on.
    pub earlier: Option<super::earlier::Earlier>,
}

impl Brief {
    pub fn new(places: &Places, project: &Project, request: Request) -> Result<Self> {
        let settings = Settings::load(places, project)?;
        Ok(Self {
            agent: Definition::load(&places.layers(project), &request.agent)?.into(),
            masks: known_secrets(project, &settings).into(),
            places: places.clone(),
            project: project.clone(),
            request,
            settings: settings.into(),
            cancel: CancellationToken::new(),
            mark: format!("process-{}", std::process::id()),
            results: Arc::default(),
            earlier: None,
        })
    }

    pub fn mode(&self) -> Mode {
        match self.request.mode.unwrap_or(self.agent.mode) {
            Mode::Shell | Mode::Both if self.request.is_from_issue() => Mode::Tools,
            mode => mode,
        }
    }

    pub fn delivery(&self) -> Delivery {
        let usual = if self.request.is_from_issue() { Some(Delivery::Pr) } else { self.settings.deliver };
        let is_shared = self.project.shared().is_some();
        let usual = usual.filter(|usual| usual.makes_branch() || !is_shared);
        self.request.deliver.or(usual).unwrap_or(if is_shared { Delivery::Branch } else { Delivery::Apply })
    }

    /// The remote, if the task's branch is made there and not here. A pull request's branch is pushed later.
    pub fn pushes_branch_to(&self) -> Option<&Remote> {
        self.project.shared().map(|shared| &shared.remote).filter(|_| !self.opens_pull_request())
    }

    /// The limit on all calls, if anyone has set one. Without it a task makes one call that writes, after its looks.
    pub fn max_calls(&self) -> Option<u32> {
        let configured = self.agent.limits.max_calls.or(self.settings.max_calls).map(NonZeroU32::get);
        self.request.further_calls.or(self.request.max_calls).or(configured)
    }

    /// How many replies count against the task. Looks are free of this count unless [`Self::max_calls`] is set.
    pub fn replies_allowed(&self) -> u32 {
        self.max_calls().unwrap_or(1)
    }

    pub fn chosen_budget(&self) -> Option<usize> {
        self.request.budget.or(self.agent.limits.budget).or(self.settings.budget)
    }

    pub fn budget(&self) -> usize {
        self.chosen_budget().unwrap_or(DEFAULT_BUDGET)
    }

    /// The name that the queue knows the project by.
    pub fn project_id(&self) -> ProjectId {
        self.project.id()
    }

    /// The user's limits, narrowed by the agent's.
    pub fn limits(&self) -> Limits {
        let (users, own) = (self.settings.limits, &self.agent.limits);
        let task_usd = own.usd.map_or(users.task_usd, |usd| usd.min(users.task_usd));
        Limits {
            task_usd,
            task_tokens: own.tokens.map_or(users.task_tokens, |tokens| tokens.min(users.task_tokens)),
            ..users
        }
    }

    /// The flag, then `RUNNER_MODEL`, the agent, the settings, and last whichever key is set.
    pub fn model(&self) -> Result<ModelInfo, Reason> {
        let named = [&self.request.model, &Self::model_variable(), &self.agent.model, &self.settings.model];
        if let [None, None, Some(model), _] = named
            && self.agent.model_is_projects
            && self.settings.sends_elsewhere(model)
        {
            let message = format!(
                "the project's agent `{}` names {model}, and your settings choose another provider",
                self.agent.name
            );
            return Err(Reason::new(Cause::Settings, message).hint(format!("if you want it, give --model {model}")));
        }
        self.settings
            .catalog()
            .info(named.into_iter().find_map(Option::as_deref))
            .map(|model| self.batched_if_wanted(model))
    }

    /// The same, where having no model at all is no fault.
    pub fn model_if_any(&self) -> Result<Option<ModelInfo>, Reason> {
        match self.model() {
            Err(reason) if reason.cause == Cause::NoModel => Ok(None),
            model => model.map(Some),
        }
    }

    pub fn model_variable() -> Option<String> {
        std::env::var("RUNNER_MODEL").ok().filter(|name| !name.trim().is_empty())
    }

    /// What a task that is added now keeps of this process's environment.
    pub fn environment() -> BTreeMap<String, String> {
        KEPT_VARIABLES.iter().filter_map(|name| Some((name.to_string(), std::env::var(name).ok()?))).collect()
    }

    pub fn files(&self) -> Vec<ProjectPath> {
        self.request.files.iter().map(ProjectPath::trusted).collect()
    }

    /// The prompt files of the task's agent.
    pub fn templates(&self) -> Templates<'_> {
        Templates { agent: &self.agent, masks: &self.masks }
    }

    /// Where the task works, and how its commands run there.
    pub fn site(&self) -> Site<'_> {
        Site(self)
    }

    pub fn mask_reason(&self, reason: Reason) -> Reason {
        let mask = |text: &str| self.masks.mask(text).into_owned();
        Reason { message: mask(&reason.message), hint: reason.hint.as_deref().map(mask), ..reason }
    }
}

/// Masks that know the provider keys and the values in the project's `.env` files, whatever shape those have.
pub fn known_secrets(project: &Project, settings: &Settings) -> Masks {
    let masks = Masks::default();
    // Local servers take any key, and masking a stand-in such as `unused` would garble that word in the code.
    let is_word = |key: &String| key.len() <= 12 && key.bytes().all(|byte| byte.is_ascii_alphabetic());
    let keys = settings.secret_variables().into_iter().flat_map(std::env::var);
    let keys = keys.chain(LOGIN.get().and_then(|login| login.password.clone()));
    keys.filter(|key| !is_word(key)).for_each(|key| masks.learn(&key));
    let env_files = env_files(project.root(), 3);
    let paths = env_files.iter().filter_map(|path| project.relative(path));
    for path in paths.filter(|path| secrets::is_secret_file(path.as_str())) {
        project.bytes(&path).into_iter().flatten().for_each(|bytes| masks.learn_secret_file(&text::decode(&bytes)));
    }
    masks
}

/// Ignore files must not hide these, and every command waits for this, so it lists folders directly.
fn env_files(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let (mut found, mut folders) = (Vec::new(), Vec::new());
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.extend(name.to_string_lossy().contains(".env").then(|| entry.path()));
        } else if depth > 1
            && !["node_modules", ".git", "target", ".venv", "venv"].iter().any(|installed| name == *installed)
        {
            folders.push(entry.path());
        }
    }
    found.par_extend(folders.par_iter().flat_map_iter(|folder| env_files(folder, depth - 1)));
    found
}
