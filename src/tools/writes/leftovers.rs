//! What the commands of one task leave in its tree.
//!
//! A file that was there before is put back as soon as the command ends. A new file stays until the task is over,
//! because the next command may need it.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Writes;
use crate::tools::{Change, Project, ProjectPath};

const MAX_NAMED: usize = 200;

/// Clones share their contents.
#[derive(Debug, Clone, Default)]
pub struct Leftovers(Arc<Mutex<Left>>);

#[derive(Debug, Default)]
struct Left {
    new_files: BTreeMap<ProjectPath, Change>,
    made: Vec<ProjectPath>,
    put_back: BTreeSet<ProjectPath>,
    /// Files that changed while a command ran, and may hold somebody's work.
    doubtful: BTreeSet<ProjectPath>,
}

impl Leftovers {
    /// Takes in what one command wrote, and returns the part of it that is certainly the command's.
    pub fn absorb(&self, project: &Project, writes: Writes) -> Vec<Change> {
        let left = &mut *self.lock();
        // A repository that a command leaves behind could hold hooks, so it does not stay even for a while.
        let mut now = Writes::default();
        for change in writes.own.iter().cloned() {
            let is_ours = left.new_files.get(&change.path).is_some_and(|known| known.after == change.before);
            if change.path.is_internal() || change.before.is_some() && !is_ours {
                now.own.push(change);
            } else {
                left.new_files.insert(change.path.clone(), Change { before: None, ..change });
            }
        }
        let later: Vec<_>;
        (now.made, later) = writes.made.into_iter().partition(ProjectPath::is_internal);
        left.made.extend(later);
        left.put_back.extend(now.own.iter().map(|change| change.path.clone()));
        left.doubtful.extend(now.take_back(project));
        left.doubtful.extend(writes.doubtful.into_iter().map(|change| change.path));
        writes.own
    }

    /// Removes the new files, and the folders that this leaves empty.
    pub fn remove(&self, project: &Project) {
        let left = &mut *self.lock();
        let (own, made) = (take(&mut left.new_files).into_values().collect(), take(&mut left.made));
        left.doubtful.extend(Writes { own, made, doubtful: Vec::new() }.take_back(project));
    }

    /// Tells the owner what became of the files. Whatever has not been removed by now stays.
    pub fn notes(&self) -> Vec<String> {
        let Left { new_files, put_back, doubtful, .. } = take(&mut *self.lock());
        let new_files = new_files.into_values().filter(|file| file.after.is_some()).map(|file| file.path);
        let groups: [(&str, Vec<ProjectPath>); 3] = [
            ("the tests wrote to these files, which were put back", put_back.difference(&doubtful).cloned().collect()),
            ("the tests made these files, which were left", new_files.collect()),
            (
                "these files changed while the tests ran, perhaps by your hand, and that change was left",
                doubtful.into_iter().collect(),
            ),
        ];
        let named = groups.into_iter().filter(|(_, paths)| !paths.is_empty());
        let more = |paths: &[_]| {
            if paths.len() > MAX_NAMED { format!(" and {} more", paths.len() - MAX_NAMED) } else { String::new() }
        };
        named
            .map(|(what, paths)| {
                format!("{what}: {}{}", ProjectPath::listed(paths.iter().take(MAX_NAMED)), more(&paths))
            })
            .collect()
    }

    fn lock(&self) -> MutexGuard<'_, Left> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
