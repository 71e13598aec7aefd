//! A request with the settings and the agent that apply to it: every option, resolved once.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::config::{Definition, Kind, Limits, Places, Settings};
use crate::error::Result;
use crate::model::ModelInfo;
use crate::secrets::{self, Masks};
use crate::store::Store;
use crate::task::{Cause, Delivery, Mode, Reason, Request};
use crate::text;
use crate::tools::{Command, Git, Project, ProjectPath, Sandbox, Tools};
use crate::verify::{self, Suite, Tester};
use crate::workspace::{Copier, Source, Tree};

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
    /// What marks the processes that it starts.
    pub mark: String,
    /// Test runs that need not be repeated.
    pub results: Arc<verify::Results>,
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
        })
    }

    pub fn mode(&self) -> Mode {
        self.request.mode.unwrap_or(self.agent.mode)
    }

    pub fn delivery(&self) -> Delivery {
        self.request.deliver.or(self.settings.deliver).unwrap_or(Delivery::Apply)
    }

    pub fn max_calls(&self) -> u32 {
        self.request
            .max_calls
            .or(self.agent.limits.max_calls.or(self.settings.max_calls).map(NonZeroU32::get))
            .unwrap_or(1)
    }

    pub fn budget(&self) -> usize {
        self.request.budget.or(self.agent.limits.budget).or(self.settings.budget).unwrap_or(DEFAULT_BUDGET)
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
        self.settings.catalog().info(named.into_iter().find_map(Option::as_deref))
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
    pub fn environment() -> std::collections::BTreeMap<String, String> {
        KEPT_VARIABLES.iter().filter_map(|name| Some((name.to_string(), std::env::var(name).ok()?))).collect()
    }

    pub fn files(&self) -> Vec<ProjectPath> {
        self.request.files.iter().map(ProjectPath::trusted).collect()
    }

    pub fn tools(&self, tree: &Tree) -> Tools {
        Tools { project: tree.project.clone(), masks: self.masks.clone() }
    }

    /// The tree to work in: a private copy for a branch, a commit or a trial, and else the user's own.
    pub async fn tree(&self, store: &Store) -> Result<Tree, Reason> {
        let to_branch = self.agent.kind == Kind::Edit && self.delivery() == Delivery::Branch && !self.request.trial;
        if let Some(revision) = self.request.base.as_deref().or(to_branch.then_some("HEAD")) {
            return self.copy(&Source::Commit(self.commit(revision)?)).await;
        }
        let mut own = Tree::lock(store, &self.project, &self.cancel).await?;
        own.environment = self.request.environment.clone();
        if self.request.trial { self.copy(&Source::Files).await } else { Ok(own) }
    }

    pub fn commit(&self, revision: &str) -> Result<String, Reason> {
        Git::at(self.project.root()).commit_of(revision).map_err(|error| {
            Reason::new(Cause::Settings, format!("`{revision}` is not a commit of this project ({error})"))
                .hint("a branch or --base needs a git repository with a commit; --deliver stage needs neither")
        })
    }

    pub async fn copy(&self, source: &Source) -> Result<Tree, Reason> {
        // A scan runs nothing from the project, so its copy needs nothing but the files.
        self.copy_of(&self.project, &self.request.environment, source, self.agent.kind != Kind::Audit).await
    }

    /// A copy of `tree` that holds no files of credentials and no history.
    pub async fn copy_for_a_model(&self, tree: &Tree, runs_commands: bool) -> Result<Tree, Reason> {
        self.copy_of(&tree.project, &tree.environment, &Source::FilesWithoutSecrets, runs_commands).await
    }

    async fn copy_of(
        &self,
        project: &Project,
        environment: &BTreeMap<String, String>,
        source: &Source,
        runs_commands: bool,
    ) -> Result<Tree, Reason> {
        let copier = Copier {
            cache: &self.places.cache,
            project,
            settings: &self.settings.copy,
            environment,
            test: self.request.test.as_deref(),
            runs_commands,
            confine: &|command, tree| self.confine(command, tree),
        };
        copier.copy(source).await
    }

    pub fn sandbox(&self, tree: &Tree) -> Sandbox {
        Sandbox::for_tests(&self.settings.sandbox, tree.project.root(), &self.places.hidden())
    }

    /// `command` as the task runs any command of the project's: in its tree, its sandbox and its environment.
    pub fn confine(&self, command: Command, tree: &Tree) -> Command {
        let command = self.withheld().into_iter().fold(command, Command::without);
        let command = tree.environment.iter().fold(command, |command, (name, value)| command.env(name, value));
        command.dir(tree.project.root()).sandbox(self.sandbox(tree)).cancel(self.cancel.clone()).mark(&self.mark)
    }

    /// The worker's variables that the task's commands do not get: keys, and a virtual environment that is not the task's.
    fn withheld(&self) -> Vec<String> {
        let foreign = KEPT_VARIABLES[1..].iter().filter(|name| !self.request.environment.contains_key(**name));
        self.settings.catalog().key_variables().into_iter().chain(foreign.map(ToString::to_string)).collect()
    }

    /// The test suites that cover these paths, or with none, the project.
    pub fn suites(&self, tree: &Tree, about: &[ProjectPath]) -> Vec<Suite> {
        if self.request.no_test {
            return Vec::new();
        }
        verify::suites(&tree.project, &self.settings.test, self.request.test.as_deref(), about, &tree.environment)
    }

    pub fn tester(&self, tree: &Tree, observe: impl Fn(verify::Event) + Send + Sync + 'static) -> Tester {
        Tester {
            project: tree.project.clone(),
            settings: self.settings.test.clone(),
            timeout: self.request.test_timeout_seconds.map(Duration::from_secs),
            env: tree.environment.clone(),
            without: self.withheld(),
            sandbox: self.sandbox(tree),
            cancel: self.cancel.clone(),
            mark: self.mark.clone(),
            results: self.results.clone(),
            observe: Box::new(observe),
        }
    }

    pub fn mask_reason(&self, reason: Reason) -> Reason {
        let mask = |text: &str| self.masks.mask(text).into_owned();
        Reason { message: mask(&reason.message), hint: reason.hint.as_deref().map(mask), ..reason }
    }
}

/// Masks that know the provider keys and the values in the project's `.env` files, whatever shape those have.
pub fn known_secrets(project: &Project, settings: &Settings) -> Masks {
    let masks = Masks::default();
    settings.catalog().key_variables().iter().flat_map(std::env::var).for_each(|key| masks.learn(&key));
    let installed = ["node_modules", ".git", "target", ".venv", "venv"];
    let mut walk = ignore::WalkBuilder::new(project.root());
    walk.standard_filters(false)
        .max_depth(Some(3))
        .filter_entry(move |entry| !installed.iter().any(|name| entry.file_name() == *name));
    let named_env = walk.build().flatten().filter(|entry| entry.file_name().to_string_lossy().contains(".env"));
    for path in named_env
        .filter_map(|entry| project.relative(entry.path()))
        .filter(|path| secrets::is_secret_file(path.as_str()))
    {
        project.bytes(&path).into_iter().flatten().for_each(|bytes| masks.learn_secret_file(&text::decode(&bytes)));
    }
    masks
}
