//! Containment for commands that run model-written code: Landlock on Linux, or a wrapper that the user names.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod places;
#[cfg(all(test, target_os = "linux"))]
pub(super) mod tests;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fmt, io, process};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::process::Environment;
use super::{Git, Project};

/// The `[sandbox]` table.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    /// On unless set.
    enabled: Option<bool>,
    /// Whether tests may use TCP. They may unless set.
    tcp: Option<bool>,
    /// More places that commands may write to.
    write: Vec<PathBuf>,
    /// Credential files or folders that commands may read after all.
    read: Vec<PathBuf>,
    /// A command that takes the place of Landlock. What is to be run follows it as arguments.
    wrapper: Vec<String>,
    /// Whether a model may have a shell where nothing contains it.
    pub uncontained_shell: bool,
}

impl SandboxSettings {
    /// Whether TCP is open by choice, and not only by default.
    pub fn opens_tcp(&self) -> bool {
        self.tcp == Some(true) || self.enabled == Some(false)
    }

    pub fn without_tcp(self) -> Self {
        Self { tcp: Some(false), ..self }
    }

    /// The key with which this table, a project's, asks for more than the user's allows.
    pub fn loosens(&self, users: &Self) -> Option<&'static str> {
        let adds = |ours: &[PathBuf], theirs: &[PathBuf]| ours.iter().any(|path| !theirs.contains(path));
        let asks = [
            ("enabled", self.enabled == Some(false) && users.enabled != Some(false)),
            ("tcp", self.tcp == Some(true) && users.tcp == Some(false)),
            ("write", adds(&self.write, &users.write)),
            ("read", adds(&self.read, &users.read)),
            ("wrapper", !self.wrapper.is_empty() && self.wrapper != users.wrapper),
            ("uncontained_shell", self.uncontained_shell && !users.uncontained_shell),
        ];
        asks.into_iter().find_map(|(key, asked)| asked.then_some(key))
    }
}

/// What holds a command in, for the report.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Containment {
    Landlock { tcp: bool },
    Wrapper { program: String },
    None { why: String },
}

impl Containment {
    pub fn is_enforced(&self) -> bool {
        !matches!(self, Self::None { .. })
    }
}

impl fmt::Display for Containment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Landlock { tcp: true } => f.write_str("Landlock"),
            Self::Landlock { tcp: false } => f.write_str("Landlock, without TCP"),
            Self::Wrapper { program } => write!(f, "the wrapper `{program}`"),
            Self::None { why } => write!(f, "no sandbox: {why}"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Tests,
    Shell,
    ReadOnlyShell,
}

#[derive(Debug, Clone)]
pub struct Sandbox {
    settings: SandboxSettings,
    purpose: Purpose,
    root: PathBuf,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    hidden: Vec<PathBuf>,
    /// The repositories that commands may read but not change.
    repositories: Vec<Git>,
    git_places: Arc<OnceLock<Vec<PathBuf>>>,
}

impl Sandbox {
    /// Writes go only to `root`, temporary folders and tool caches, and never to where git finds commands.
    /// Credentials and `hidden` cannot be read.
    pub fn for_tests(settings: &SandboxSettings, root: &Path, hidden: &[PathBuf]) -> Self {
        Self {
            settings: settings.clone(),
            purpose: Purpose::Tests,
            root: root.to_owned(),
            hidden: hidden.to_vec(),
            repositories: vec![Git::at(root)],
            git_places: Arc::default(),
        }
    }

    /// For work on `original`, in place or in a copy. Its repository may lie in a temporary folder, which is open.
    pub fn on_behalf_of(mut self, original: &Project) -> Self {
        self.repositories = vec![original.git()];
        self.repositories.extend((original.root() != self.root).then(|| original.git().in_folder(&self.root)));
        self
    }

    pub(super) fn with_git_open(self) -> Self {
        Self { repositories: Vec::new(), git_places: Arc::default(), ..self }
    }

    /// Where git finds commands, less what the user's `write` opens. `None` unless Landlock is in force.
    pub(super) fn closed_for_git(&self) -> Option<Vec<PathBuf>> {
        let find = || {
            let opened: Vec<_> = self.settings.write.iter().map(|path| real(&self.root.join(path))).collect();
            let places = self.repositories.iter().flat_map(Git::control_places).map(|place| real(&place));
            let is_open = |place: &PathBuf| opened.iter().any(|open| open.ends_with(".git") && place.starts_with(open));
            let places: Vec<_> = places.filter(|place| !is_open(place) && !self.root.starts_with(place)).collect();
            let is_outermost =
                |place: &&PathBuf| !places.iter().any(|other| other != *place && place.starts_with(other));
            Vec::from_iter(BTreeSet::from_iter(places.iter().filter(is_outermost).cloned()))
        };
        matches!(self.status(), Containment::Landlock { .. }).then(|| self.git_places.get_or_init(find).clone())
    }

    /// The same without TCP, and with one temporary folder of its own. If not `writable`, that is all it can write.
    pub fn for_shell(settings: &SandboxSettings, root: &Path, writable: bool, hidden: &[PathBuf]) -> Self {
        let purpose = if writable { Purpose::Shell } else { Purpose::ReadOnlyShell };
        // A shell works in a copy, whose repository is made anew for each task.
        Self { purpose, ..Self::for_tests(settings, root, hidden).with_git_open() }
    }

    pub fn status(&self) -> Containment {
        if self.settings.enabled == Some(false) {
            return Containment::None { why: "the settings turn it off".into() };
        }
        // Nothing says that a wrapper keeps the project read-only.
        if let Some(program) = self.settings.wrapper.first().filter(|_| self.purpose != Purpose::ReadOnlyShell) {
            return Containment::Wrapper { program: program.clone() };
        }
        #[cfg(target_os = "linux")]
        return linux::status(self.purpose, self.settings.tcp != Some(false));
        #[cfg(not(target_os = "linux"))]
        Containment::None { why: "only Linux has Landlock; `sandbox.wrapper` can name a container".into() }
    }

    /// The words to put before a command that runs in `dir`.
    pub(super) fn wrapper(&self, dir: &Path) -> Vec<OsString> {
        if !matches!(self.status(), Containment::Wrapper { .. }) {
            return Vec::new();
        }
        let (root, dir) = (self.root.to_string_lossy(), dir.to_string_lossy());
        self.settings
            .wrapper
            .iter()
            .map(|word| word.replace("{project}", &root).replace("{dir}", &dir).into())
            .collect()
    }

    /// Has `command` confine itself as it starts. The folder is its `TMPDIR`, to be kept until it has ended.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub(super) fn confine(&self, command: &mut process::Command, env: &Environment) -> io::Result<Option<TempDir>> {
        #[cfg(target_os = "linux")]
        if let Containment::Landlock { tcp } = self.status() {
            return linux::confine(command, places::Places::new(self, env), tcp);
        }
        Ok(None)
    }
}

/// `path` with no links in it, even if its last parts do not exist yet.
fn real(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent().zip(path.file_name())) {
        (Ok(real), _) => real,
        (_, Some((folder, name))) => real(folder).join(name),
        _ => path.to_owned(),
    }
}
