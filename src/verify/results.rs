//! Knowing when a project's files are the same as they were, so that a suite need not run again.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::run::Run;
use crate::tools::{Project, ProjectPath, Snapshot, is_tool_folder};

/// Ignored files and databases change unseen, so a result is not trusted for ever.
pub const SHELF_LIFE: Duration = Duration::from_secs(3600);
const RUNS_KEPT: usize = 64;

/// The runs that this process has made lately.
#[derive(Default)]
pub struct Results {
    runs: Mutex<HashMap<u64, (Instant, Arc<Run>)>>,
    edited: Mutex<BTreeSet<PathBuf>>,
    /// The latest snapshot, so that the next reads only the files that have changed.
    latest: Mutex<Option<(PathBuf, Arc<Snapshot>)>>,
}

impl Results {
    /// Each file and link that is not ignored, or that an edit has touched.
    pub(super) async fn snapshot(&self, project: &Project) -> Arc<Snapshot> {
        let (root, project, edited) = (project.root().to_owned(), project.clone(), locked(&self.edited).clone());
        let earlier = locked(&self.latest).clone().filter(|latest| latest.0 == root).unwrap_or_default().1;
        let take = move || {
            let files =
                project.walk_where(&ProjectPath::default(), |entry| !is_tool_folder(entry.path())).build().flatten();
            Snapshot::of_files(&project, files.map(ignore::DirEntry::into_path).chain(edited).collect(), &earlier)
        };
        let taken = tokio::task::spawn_blocking(take).await;
        // An empty snapshot in place of a failed one would make any two trees seem the same.
        let snapshot = Arc::new(taken.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())));
        *locked(&self.latest) = Some((root, snapshot.clone()));
        snapshot
    }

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
