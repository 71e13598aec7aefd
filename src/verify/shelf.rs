//! Test runs kept on disk, so that `add` can use the run that `context` or the last task made on the same files.

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::results::SHELF_LIFE;
use super::run::Run;
use super::{Tester, pattern};
use crate::secrets::Masks;
use crate::text;
use crate::tools::atomic;

/// The folder is closed to tests, which could otherwise forge a result. Deleting it is always safe.
#[derive(Clone)]
pub struct Shelf {
    pub folder: PathBuf,
    pub masks: Arc<Masks>,
}

impl Shelf {
    /// The run and its age.
    pub(super) fn get(&self, key: &str) -> Option<(Run, Duration)> {
        let file = self.folder.join(key);
        let age = age(&file).filter(|age| *age < SHELF_LIFE)?;
        Some((serde_json::from_slice(&fs::read(file).ok()?).ok()?, age))
    }

    /// Keeps the run, unless it printed a secret or rewrote a file. A failure to write only costs a later run.
    pub(super) fn keep(&self, key: &str, run: &Run) {
        let printed = run.report.red().map(|(_, case)| &case.output).chain([&run.output]);
        if !run.altered.is_empty() || { printed }.any(|text| self.masks.mask(text) != **text) {
            return;
        }
        let _ = fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        files.filter(|file| age(file).is_some_and(|age| age > SHELF_LIFE)).for_each(|file| drop(fs::remove_file(file)));
        let _ = atomic::replace(&self.folder.join(key), &serde_json::to_vec(run).unwrap_or_default(), Some(0o600), 0);
    }
}

/// A file's time may be set up to a second ahead.
fn age(file: &Path) -> Option<Duration> {
    (SystemTime::now() + Duration::from_secs(2)).duration_since(file.metadata().ok()?.modified().ok()?).ok()
}

impl Tester {
    /// A digest of what a run depends on besides the project's files: variables, `.env` files and installed packages.
    pub(super) fn surroundings(&self, folder: &Path) -> String {
        let changes_nothing =
            pattern!(r"^(_|(OLD)?PWD|SHLVL|COLUMNS|LINES|(RUNNER|ANTHROPIC|OPENAI|OLLAMA|SSH|TMUX|TERM)\w*)$");
        let mut variables: Vec<_> =
            std::env::vars_os().filter(|(name, _)| !changes_nothing.is_match(&name.to_string_lossy())).collect();
        variables.sort();
        let inside = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let own = ["VIRTUAL_ENV", "CONDA_PREFIX"]
            .iter()
            .filter_map(|name| self.confinement.env.get(*name))
            .map(PathBuf::from);
        let environments = own.chain([".venv", "venv"].map(|name| folder.join(name)));
        let packages =
            environments.flat_map(|place| inside(place.join("lib"))).map(|python| python.join("site-packages"));
        let installed = [".package-lock.json", ".modules.yaml", ".yarn-state.yml", ".yarn-integrity"];
        let dotenv = inside(folder.to_owned())
            .filter(|file| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".env")));
        let files = packages.chain(installed.map(|name| folder.join("node_modules").join(name))).chain(dotenv);
        let mut times: Vec<_> = files.filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file))).collect();
        times.sort();
        text::digest(format!("{} {variables:?} {times:?}", env!("CARGO_PKG_VERSION")))
    }
}
