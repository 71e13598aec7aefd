//! `config.toml`: the user's, and over it the project's, which is not trusted with money, keys or the sandbox.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::{Deserialize, Deserializer, de};
use toml::Table;

use super::forges::{GITHUB_VARIABLES, OTHER_TOKEN_VARIABLES};
use super::{Checks, TestSettings};
use super::{ForgeSettings, Places, file};
use crate::error::{Error, Result};
use crate::model::{Catalog, ModelSettings, ProviderSettings};
use crate::scan::ScanSettings;
use crate::task::{Delivery, Mode, word_enum};
use crate::tools::remote::Address;
use crate::tools::{Project, SandboxSettings};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub model: Option<String>,
    pub deliver: Option<Delivery>,
    /// The most tokens of code in a prompt.
    pub budget: Option<usize>,
    pub max_calls: Option<NonZeroU32>,
    pub instructions: Option<Instructions>,
    /// Whether edits go through a batch API where they can.
    pub batch: bool,
    /// The providers of the models that the user's own settings name.
    #[serde(skip)]
    chosen_providers: Vec<String>,
    pub escalate: Option<Mode>,
    pub escalate_model: Option<String>,
    /// A command that gets each finished task's report on its standard input.
    pub notify: Option<String>,
    pub limits: Limits,
    pub test: TestSettings,
    pub checks: Checks,
    pub sandbox: SandboxSettings,
    pub copy: CopySettings,
    pub scan: ScanSettings,
    pub worker: WorkerSettings,
    pub forges: BTreeMap<String, ForgeSettings>,

    providers: BTreeMap<String, ProviderSettings>,
    models: BTreeMap<String, ModelSettings>,
}

word_enum!(
    /// How much of a long AGENTS.md or CLAUDE.md goes into a prompt.
    Instructions { Short, All }
);

/// The `[limits]` table. Dollars limit the models that have a price, and tokens those that have none.
#[derive(Debug, Clone, Copy, serde::Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    #[serde(deserialize_with = "dollars")]
    pub task_usd: f64,
    #[serde(deserialize_with = "dollars")]
    pub day_usd: f64,
    pub task_tokens: u64,
    pub day_tokens: u64,
    /// How often a task may be started before it is given up.
    pub attempts: NonZeroU32,
}

impl Default for Limits {
    fn default() -> Self {
        let attempts = const { NonZeroU32::new(8).unwrap() };
        Self { task_usd: 2.0, day_usd: 10.0, task_tokens: 500_000, day_tokens: 3_000_000, attempts }
    }
}

fn dollars<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    Some(f64::deserialize(deserializer)?)
        .filter(|usd| *usd >= 0.0)
        .ok_or_else(|| de::Error::custom("a limit must be 0 or more"))
}

/// The `[worker]` table.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkerSettings {
    /// The remotes whose tasks `run` takes from a shared queue.
    pub repos: Vec<Address>,
}

/// The `[copy]` table: how a private copy is made ready to run the tests.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CopySettings {
    /// What is not committed, and is brought into every copy all the same. A bare name matches in every folder.
    pub carry: Vec<String>,
    /// Files and folders that no test needs.
    pub skip: Vec<String>,
    pub setup: Option<String>,
    /// Whether this project's branch tasks may run side by side.
    pub parallel: bool,
}

impl Default for CopySettings {
    fn default() -> Self {
        Self {
            carry: ["node_modules", ".venv", "venv", "vendor", ".bundle", "Gemfile.lock"].map(String::from).into(),
            skip: Vec::new(),
            setup: None,
            parallel: false,
        }
    }
}

impl Settings {
    pub fn load(places: &Places, project: &Project) -> Result<Self> {
        let [users_path, projects_path] = places.layers(project).map(|folder| folder.join("config.toml"));
        let mut table = Self::users_table(places)?;
        let mut users: Self = file::typed(table.clone())?;
        users.chosen_providers = users.named_models().map(|(_, model)| provider_of(model).to_owned()).collect();

        let Some(source) = file::read(&projects_path)? else { return Ok(users) };
        let origin = projects_path.display().to_string();
        let projects = file::checked::<Self>(&origin, &source)?;
        let reserved =
            ["providers", "models", "notify", "forges", "worker"].into_iter().find(|key| projects.contains_key(*key));
        file::overlay(&mut table, projects);
        let both = Self { chosen_providers: users.chosen_providers, ..file::typed(table)? };
        let elsewhere = both.named_models().find(|(_, model)| both.sends_elsewhere(model)).map(|(key, _)| key);
        let raised = both.limits.raises(&users.limits).or(both.scan.raises(&users.scan));
        match reserved.or(elsewhere).or(raised).or(both.sandbox.loosens(&users.sandbox)) {
            None => Ok(both),
            Some(key) => {
                let line = file::line_with(&source, key);
                let why = "providers, forges, keys, prices, notices, higher limits and a looser sandbox belong in your own settings";
                let message = format!("{origin}:{line}: a project may not set `{key}` like this: {why}");
                Err(Error::usage(message).hint(format!("if you want it, move it to {}", users_path.display())))
            }
        }
    }

    /// The user's own settings, without any project's.
    pub fn of_user(places: &Places) -> Result<Self> {
        file::typed(Self::users_table(places)?)
    }

    fn users_table(places: &Places) -> Result<Table> {
        let path = places.config.join("config.toml");
        file::checked::<Self>(&path.display().to_string(), &file::read(&path)?.unwrap_or_default())
    }

    fn named_models(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let keys = [("model", &self.model), ("escalate_model", &self.escalate_model)];
        keys.into_iter().filter_map(|(key, model)| Some((key, model.as_ref()?)))
    }

    /// Whether the user's settings name providers for their code, and this model uses a different one.
    pub fn sends_elsewhere(&self, model: &str) -> bool {
        !self.chosen_providers.is_empty() && !self.chosen_providers.iter().any(|chosen| chosen == provider_of(model))
    }

    /// Every variable that may hold a provider's key or a forge's token. No test or prompt gets their values.
    pub fn secret_variables(&self) -> Vec<String> {
        let usual = GITHUB_VARIABLES.into_iter().chain(OTHER_TOKEN_VARIABLES).map(String::from);
        let named = self.forges.values().filter_map(|forge| forge.token_env.clone());
        self.catalog().key_variables().into_iter().chain(usual).chain(named).collect()
    }

    pub fn catalog(&self) -> Catalog {
        Catalog { providers: self.providers.clone(), models: self.models.clone() }
    }
}

fn provider_of(model: &str) -> &str {
    model.trim().split('/').next().unwrap_or_default()
}

impl Limits {
    fn raises(&self, users: &Self) -> Option<&'static str> {
        let raised = [
            ("task_usd", self.task_usd > users.task_usd),
            ("day_usd", self.day_usd > users.day_usd),
            ("task_tokens", self.task_tokens > users.task_tokens),
            ("day_tokens", self.day_tokens > users.day_tokens),
            ("attempts", self.attempts > users.attempts),
        ];
        raised.into_iter().find_map(|(key, raised)| raised.then_some(key))
    }
}
