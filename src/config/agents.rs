//! Agents as data: built in, then the user's, then the project's, each laid over the one before.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{builtin, file};
use crate::error::{Error, Result};
use crate::task::{Mode, word_enum};
use crate::text;
use crate::time::Span;

word_enum!(
    /// What an agent gives back: a checked change, findings, or an answer with sources.
    Kind { Edit, Audit, Answer }
);

word_enum!(
    /// What a model may call in the loop modes, besides `finish`.
    Tool { Search, List, Read, Edit, Bash, Sql }
);

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Definition {
    #[serde(skip_deserializing)]
    pub name: String,
    pub description: String,
    pub kind: Kind,
    pub mode: Mode,
    /// The files of the system prompt. Unless set, `base.md` and the file named after the agent.
    pub contexts: Vec<String>,
    /// If set, these replace the mode's default tools.
    pub tools: Option<Vec<Tool>>,
    pub model: Option<String>,
    pub limits: AgentLimits,
    pub gather: Gather,
    /// The files that define this agent. Later ones override earlier ones.
    #[serde(skip_deserializing)]
    pub sources: Vec<String>,
    /// Whether it is the project's file that names the model.
    #[serde(skip)]
    pub model_is_projects: bool,
    #[serde(skip)]
    layers: [PathBuf; 2],
}

/// These can lower the user's `[limits]`, but never raise them.
#[derive(Debug, Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentLimits {
    pub max_calls: Option<NonZeroU32>,
    pub budget: Option<usize>,
    pub steps: Option<NonZeroU32>,
    pub tokens: Option<u64>,
    pub usd: Option<f64>,
    pub time: Option<Span>,
}

/// Extra context for every prompt.
#[derive(Debug, Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gather {
    pub globs: Vec<String>,
    pub searches: Vec<String>,
    pub commands: Vec<String>,
}

impl Default for Definition {
    fn default() -> Self {
        Self {
            name: String::new(),
            description: String::new(),
            kind: Kind::Edit,
            mode: Mode::Direct,
            contexts: Vec::new(),
            tools: None,
            model: None,
            limits: AgentLimits::default(),
            gather: Gather::default(),
            sources: Vec::new(),
            model_is_projects: false,
            layers: Default::default(),
        }
    }
}

impl Definition {
    pub fn load(layers: &[PathBuf; 2], name: &str) -> Result<Self> {
        let name = name.trim().to_lowercase();
        let files = versions(layers, "agents", &format!("{name}.toml"))?;
        if files.is_empty() {
            let known = Self::names(layers);
            let nearest = text::nearest(&name, known.iter().map(String::as_str));
            let hint =
                nearest.map_or("`runner agents` lists them".into(), |nearest| format!("did you mean `{nearest}`?"));
            return Err(Error::usage(format!("there is no agent `{name}`")).hint(hint));
        }
        let (mut table, mut model_is_projects) = (toml::Table::new(), false);
        for (origin, source) in &files {
            let layer = file::checked::<Self>(origin, source)?;
            model_is_projects = layer.contains_key("model") && Path::new(origin).starts_with(&layers[1]);
            file::overlay(&mut table, layer);
        }
        let sources = files.iter().map(|file| file.0.clone()).collect();
        let mut agent = Self { name, sources, model_is_projects, layers: layers.clone(), ..file::typed(table)? };
        let contexts = names_in(layers, "contexts", "md");
        if agent.contexts.is_empty() {
            let own = contexts.get(&agent.name).map(|name| format!("{name}.md"));
            agent.contexts = ["base.md".to_owned()].into_iter().chain(own).collect();
        }
        if let Some((word, problem, hint)) = agent.mistake(&contexts) {
            let (origin, source) = files.iter().rfind(|file| file.1.contains(&word)).unwrap_or(&files[0]);
            return Err(Error::usage(format!("{origin}:{}: {problem}", file::line_with(source, &word))).hint(hint));
        }
        Ok(agent)
    }

    pub fn names(layers: &[PathBuf; 2]) -> BTreeSet<String> {
        names_in(layers, "agents", "toml")
    }

    /// The text of a file in `contexts/`, from the highest layer that has it.
    pub fn context(&self, name: &str) -> Result<String> {
        let name = format!("{}.md", stem(name));
        let highest = versions(&self.layers, "contexts", &name)?.pop();
        highest.map(|file| file.1).ok_or_else(|| Error::usage(format!("there is no context `{name}`")))
    }

    /// Finds a mistake that parsing does not catch. Returns the word at fault, the problem, and a hint.
    fn mistake(&self, contexts: &BTreeSet<String>) -> Option<(String, String, String)> {
        if let Some(missing) = self.contexts.iter().find(|name| !contexts.contains(&stem(name))) {
            let nearest = text::nearest(&stem(missing), contexts.iter().map(String::as_str));
            let hint = nearest
                .map_or("add it to contexts/, beside agents/".into(), |name| format!("did you mean `{name}.md`?"));
            return Some((missing.clone(), format!("there is no context `{missing}`"), hint));
        }
        let globs =
            self.gather.globs.iter().filter_map(|glob| Some((glob, crate::tools::glob(glob).err()?.to_string())));
        let searches = self
            .gather
            .searches
            .iter()
            .filter_map(|search| Some((search, regex::Regex::new(search).err()?.to_string())));
        globs.chain(searches).next().map(|(word, problem)| (word.clone(), problem, "correct that pattern".into()))
    }
}

fn stem(context: &str) -> String {
    context.to_lowercase().trim_end_matches(".md").to_owned()
}

/// The files in `folder` of one layer, by lower-case name. A link that leaves a project's layer is not one of them:
/// its text would go into a prompt.
fn listing(layer: &Path, folder: &str) -> Vec<(String, PathBuf)> {
    let project = layer.parent().filter(|_| layer.ends_with(".runner"));
    let inside = |path: &PathBuf| {
        let stays = |real: PathBuf| {
            project.is_some_and(|project| real.starts_with(project))
                && !crate::secrets::is_secret_file(&real.to_string_lossy())
        };
        project.is_none() || path.canonicalize().is_ok_and(stays)
    };
    let paths = std::fs::read_dir(layer.join(folder)).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(inside).filter_map(|path| Some((path.file_name()?.to_str()?.to_lowercase(), path))).collect()
}

fn names_in(layers: &[PathBuf; 2], folder: &str, extension: &str) -> BTreeSet<String> {
    let built_in = builtin::files(folder).map(|file| file.0.to_owned());
    let names = built_in.chain(layers.iter().flat_map(|layer| listing(layer, folder)).map(|file| file.0));
    let stems = names.filter_map(|name| Some(name.strip_suffix(extension)?.strip_suffix('.')?.to_owned()));
    stems.filter(|stem| !stem.starts_with('.')).collect()
}

/// The origin and the text of the file `name` in each layer that has it, lowest first.
fn versions(layers: &[PathBuf; 2], folder: &str, name: &str) -> Result<Vec<(String, String)>> {
    let built_in = builtin::files(folder).filter(|file| file.0 == name);
    let mut found: Vec<_> = built_in.map(|file| ("built in".to_owned(), file.1.to_owned())).collect();
    for (_, path) in layers.iter().flat_map(|layer| listing(layer, folder)).filter(|file| file.0 == name) {
        found.extend(file::read(&path)?.map(|source| (path.display().to_string(), source)));
    }
    Ok(found)
}
