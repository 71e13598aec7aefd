//! Test runs kept on disk, so that `add` can use the run that `context` or the last task made on the same files.

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::Suite;
use super::run::Run;
use super::{Tester, pattern};
use crate::secrets::Masks;
use crate::text;
use crate::tools::atomic;
use crate::tools::{Change, Confinement};
use std::collections::BTreeSet;

/// A database or a service changes unseen, so a result is not trusted for ever.
const LIFETIME: Duration = Duration::from_secs(3600);

/// The folder is closed to tests, which could otherwise forge a result. Deleting it is always safe.
#[derive(Clone)]
pub struct TestRunCache {
    pub folder: PathBuf,
    pub masks: Arc<Masks>,
}

impl TestRunCache {
    /// The run and its age.
    fn get(&self, key: &str) -> Option<(Run, Duration)> {
        let file = self.folder.join(key);
        let age = age(&file).filter(|age| *age < LIFETIME)?;
        Some((serde_json::from_slice(&fs::read(file).ok()?).ok()?, age))
    }

    /// Keeps the run, unless it printed a secret or rewrote a file. A failure to write only costs a later run.
    fn keep(&self, key: &str, run: &Run) {
        let printed = run.report.red().map(|(_, case)| &case.output).chain([&run.output]);
        if !run.written.is_empty() || { printed }.any(|text| self.masks.mask(text) != **text) {
            return;
        }
        let _ = fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        files.filter(|file| age(file).is_some_and(|age| age > LIFETIME)).for_each(|file| drop(fs::remove_file(file)));
        let _ = atomic::replace(&self.folder.join(key), &serde_json::to_vec(run).unwrap_or_default(), Some(0o600), 0);
    }
}

/// A file's time may be set up to a second ahead.
fn age(file: &Path) -> Option<Duration> {
    (SystemTime::now() + Duration::from_secs(2)).duration_since(file.metadata().ok()?.modified().ok()?).ok()
}

impl Tester {
    /// An earlier command's run of `suite` on the code as it is.
    pub(super) fn remembered(&self, suite: &Suite) -> Option<Run> {
        let (run, age) = self.run_cache.as_ref()?.get(&self.key(suite, &[]))?;
        Some(Run { age: Some(age), ..run })
    }

    pub(super) fn remember(&self, suite: &Suite, changes: &[Change], run: &Run) {
        if let Some(run_cache) = self.run_cache.as_ref().filter(|_| run.age.is_none() && self.installed.is_none()) {
            run_cache.keep(&self.key(suite, changes), run);
        }
    }

    /// A digest of all that a run depends on.
    fn key(&self, suite: &Suite, changes: &[Change]) -> String {
        let changes_nothing =
            pattern!(r"^(_|(OLD)?PWD|SHLVL|COLUMNS|LINES|(RUNNER|ANTHROPIC|OPENAI|OLLAMA|SSH|TMUX|TERM)\w*)$");
        let mut variables =
            Vec::from_iter(std::env::vars_os().filter(|(name, _)| !changes_nothing.is_match(&name.to_string_lossy())));
        variables.sort();
        // An environment outside the project is known by when a package was last installed in it.
        let Confinement { env, sandbox, .. } = &self.confinement;
        let environments = ["VIRTUAL_ENV", "CONDA_PREFIX"].iter().filter_map(|name| env.get(*name)).map(PathBuf::from);
        let outside =
            environments.chain(sandbox.layout.outside.clone()).filter(|place| !place.starts_with(&sandbox.layout.top));
        let versions = outside.flat_map(|place| fs::read_dir(place.join("lib")).into_iter().flatten().flatten());
        let installed = BTreeSet::from_iter(
            versions.filter_map(|python| python.path().join("site-packages").metadata().ok()?.modified().ok()),
        );
        let terms = (self.project().root(), suite.to_string(), env, &self.settings, &sandbox.settings, sandbox.purpose);
        text::digest(format!(
            "{} {terms:?} {variables:?} {installed:?} {}",
            env!("CARGO_PKG_VERSION"),
            self.tree.fingerprint(changes)
        ))
    }
}
