//! Files, the environment and flags, resolved once into typed settings.

mod agents;
mod builtin;
mod file;
mod forges;
mod settings;
mod testing;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use etcetera::BaseStrategy;

pub use agents::{Definition, Kind, Tool};
pub use forges::{ForgeKind, ForgeSettings};
pub use settings::{CopySettings, Instructions, Limits, Settings};
pub use testing::{Check, Checks, TestSettings, covers};

use crate::error::{Error, Result};
use crate::tools::Forbidden;
use crate::tools::Project;

/// The login to a shared queue, which no command and no model may learn. It is set once, at the start.
pub static LOGIN: OnceLock<Login> = OnceLock::new();

pub struct Login {
    pub password: Option<String>,
    pub files: Vec<PathBuf>,
    pub ports: Vec<u16>,
}

/// Where the runner keeps things. None of it is inside a project.
#[derive(Debug, Clone)]
pub struct Places {
    /// The user's settings, agents, contexts and rules.
    pub config: PathBuf,
    /// The backups of `tool write`, and by default the queue.
    pub data: PathBuf,
    /// Private copies of projects. It can be deleted at any time.
    pub cache: PathBuf,
    /// The queue, or this machine's journal if the queue is shared.
    pub database: PathBuf,
}

impl Places {
    pub fn find(database: Option<&Path>) -> Result<Self> {
        let xdg = etcetera::base_strategy::Xdg::new().map_err(|error| Error::usage(error).hint("set HOME"))?;
        let [config, data, cache] = [xdg.config_dir(), xdg.data_dir(), xdg.cache_dir()].map(|dir| dir.join("runner"));
        let database = database.map_or_else(|| data.join("tasks.db"), Path::to_owned);
        // Every process must agree on the name, since workers find each other's locks beside it.
        let database = database.canonicalize().or_else(|_| std::path::absolute(&database)).map_err(Error::usage)?;
        Ok(Self { config, data, cache, database })
    }

    pub fn for_shared_queue() -> Result<Self> {
        Self::find(Some(&Self::find(None)?.data.join("journal.db")))
    }

    /// For the copies that must not lie below a hidden folder, as `~/.cache` is.
    pub fn visible_cache() -> PathBuf {
        format!("/var/tmp/runner-{}", rustix::process::geteuid().as_raw()).into()
    }

    /// What tests and shells may not read.
    pub fn hidden(&self) -> Vec<PathBuf> {
        let beside =
            ["", "-wal", "-shm", "-workers"].map(|suffix| format!("{}{suffix}", self.database.display()).into());
        let login = LOGIN.get().into_iter().flat_map(|login| login.files.clone());
        beside.into_iter().chain(login).chain([self.config.clone(), self.data.clone()]).collect()
    }

    pub fn forbidden(&self) -> Forbidden {
        let ports = LOGIN.get().map(|login| login.ports.clone()).unwrap_or_default();
        Forbidden {
            paths: self.hidden().into_iter().chain([self.cache.clone(), Self::visible_cache()]).collect(),
            ports,
        }
    }

    /// The user's folder and then the project's, which overrides it. Both have the same shape.
    pub fn layers(&self, project: &Project) -> [PathBuf; 2] {
        [self.config.clone(), project.settings_folder()]
    }
}
