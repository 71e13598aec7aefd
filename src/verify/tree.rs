//! Knowing when a project's files are the same as they were, so that a suite need not run again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::run::Run;
use crate::tools::{Project, ProjectPath, is_tool_folder};

/// Ignored files and databases change unseen, so a result is not trusted for ever.
const SHELF_LIFE: Duration = Duration::from_secs(3600);
const RUNS_KEPT: usize = 64;
/// A larger file is data, and is known by its size and time.
const READ_LIMIT: u64 = 8 << 20;

/// A digest of each file that is not ignored, or that an edit has touched.
#[derive(Debug, Default, PartialEq, Hash)]
pub struct Tree(BTreeMap<ProjectPath, u64>);

impl Tree {
    pub async fn of(project: &Project, results: &Results) -> Self {
        let (project, edited) = (project.clone(), locked(&results.edited).clone());
        let read = move || {
            let files =
                project.walk_where(&ProjectPath::default(), |entry| !is_tool_folder(entry.path())).build().flatten();
            let files = files.map(ignore::DirEntry::into_path).chain(edited);
            let files: Vec<_> = files.filter(|file| file.starts_with(project.root()) && file.is_file()).collect();
            Self(files.par_iter().filter_map(|file| project.relative(file).zip(digest(file))).collect())
        };
        tokio::task::spawn_blocking(read).await.unwrap_or_default()
    }

    /// The files that are here and were not in `earlier`.
    pub fn added_since(&self, earlier: &Self) -> Vec<ProjectPath> {
        self.0.keys().filter(|path| !earlier.0.contains_key(path)).cloned().collect()
    }

    /// The files that were here and are different or gone in `later`.
    pub fn altered_in(&self, later: &Self) -> Vec<ProjectPath> {
        self.0.iter().filter(|(path, digest)| later.0.get(path) != Some(digest)).map(|(path, _)| path.clone()).collect()
    }
}

fn digest(path: &Path) -> Option<u64> {
    let (file, mut hasher) = (File::open(path).ok()?, DefaultHasher::new());
    let facts = file.metadata().ok()?;
    (facts.len(), facts.mode()).hash(&mut hasher);
    if facts.len() > READ_LIMIT {
        (facts.mtime(), facts.mtime_nsec()).hash(&mut hasher);
        return Some(hasher.finish());
    }
    let mut reader = BufReader::new(file);
    while let chunk @ [_, ..] = reader.fill_buf().ok()? {
        hasher.write(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    Some(hasher.finish())
}

/// The runs that this process has made lately.
#[derive(Default)]
pub struct Results {
    runs: Mutex<HashMap<u64, (Instant, Arc<Run>)>>,
    edited: Mutex<BTreeSet<PathBuf>>,
}

impl Results {
    /// From now on this file is part of its tree, even if it is ignored.
    pub(super) fn watch(&self, file: PathBuf) {
        locked(&self.edited).insert(file);
    }

    pub(super) fn get(&self, key: impl Hash) -> Option<Arc<Run>> {
        let runs = locked(&self.runs);
        runs.get(&hashed(key)).filter(|(made, _)| made.elapsed() < SHELF_LIFE).map(|(_, run)| run.clone())
    }

    pub(super) fn keep(&self, key: impl Hash, run: &Arc<Run>) {
        let mut runs = locked(&self.runs);
        runs.insert(hashed(key), (Instant::now(), run.clone()));
        if let Some(oldest) = runs.values().map(|(made, _)| *made).min().filter(|_| runs.len() > RUNS_KEPT) {
            runs.retain(|_, (made, _)| *made != oldest);
        }
    }
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn hashed(key: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    hasher.finish()
}
