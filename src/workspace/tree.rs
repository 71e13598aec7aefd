//! The files that a task reads and tests: as a rule a private copy, which goes back to one state after every command.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use super::copy::unusable;
use super::mirror::{Mirror, remove};
use super::origin::sources_in;
use super::slot::Slot;
use crate::edit;
use crate::task::{Cause, Reason};
use crate::tools::{Change, Command, Exit, Layout, Output, Project, ProjectPath, Snapshot, ToolError};

/// A clone shares its copy.
#[derive(Clone)]
pub struct Tree {
    pub project: Project,
    /// The variables that make commands use this tree's code and tools.
    pub environment: BTreeMap<String, String>,
    /// The commit that it was made from.
    pub base: Option<String>,
    pub layout: Layout,
    /// Files of Git LFS whose content this machine does not have.
    pub lacks: Vec<PathBuf>,
    /// Changes that count as part of the files, beneath any that are put.
    earlier_changes: Vec<Change>,
    /// `None` for the user's own files, in which nothing is written or run.
    copy: Option<Arc<Mutex<Copy>>>,
}

struct Copy {
    slot: Slot,
    mirror: Mirror,
    /// The project's place in the mirror.
    prefix: PathBuf,
    /// The sources, without any change.
    files: Arc<Snapshot>,
    /// A digest of all other files: settings, installed packages, data.
    others: u64,
    /// Each file that has been changed since the last sync. `after` is what it should hold now.
    placed: BTreeMap<ProjectPath, Change>,
    /// The commands whose work was adopted, each with the changes that it ran on.
    preparation: Vec<(Command, Vec<Change>)>,
    has_lost_prepared_files: bool,
    /// A command has run since the last reset.
    is_dirty: bool,
}

impl Tree {
    pub fn in_place(project: &Project) -> Self {
        let (environment, layout, lacks, earlier_changes) = Default::default();
        Self { project: project.clone(), environment, base: None, layout, lacks, earlier_changes, copy: None }
    }

    pub(super) fn of_copy(project: Project, base: Option<String>, slot: Slot, mirror: Mirror) -> Result<Self, Reason> {
        let origin = &mirror.origin;
        let layout = Layout {
            top: origin.copy.clone(),
            home: slot.folder.join("home"),
            cache: slot.folder.join("cache"),
            outside: BTreeSet::from_iter(origin.outside.lock().unwrap_or_else(PoisonError::into_inner).drain(..))
                .into_iter()
                .collect(),
            originals: origin.checkouts.clone(),
        };
        let prefix = project.root().strip_prefix(&origin.copy).unwrap_or(Path::new("")).to_owned();
        let (files, placed, preparation) = Default::default();
        let mut copy = Copy {
            slot,
            mirror,
            prefix,
            files,
            others: 0,
            placed,
            preparation,
            has_lost_prepared_files: false,
            is_dirty: false,
        };
        copy.take_stock(&project);
        fs::create_dir_all(&layout.cache).and_then(|()| empty(&layout.home)).map_err(failed)?;
        Ok(Self { base, layout, copy: Some(Arc::new(copy.into())), ..Self::in_place(&project) })
    }

    pub fn is_copy(&self) -> bool {
        self.copy.is_some()
    }

    fn copy(&self) -> Result<MutexGuard<'_, Copy>, Reason> {
        let copy =
            self.copy.as_ref().ok_or_else(|| Reason::new(Cause::Other, "this needs a private copy of the project"))?;
        Ok(copy.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The same copy, as it was made.
    pub fn bare(&self) -> Self {
        Self { earlier_changes: Vec::new(), ..self.clone() }
    }

    /// The same copy, with `changes` counted as part of its files.
    pub fn on(&self, changes: &[Change]) -> Self {
        Self { earlier_changes: self.with_earlier_changes(changes), ..self.clone() }
    }

    /// `changes` as changes to what the copy was made from.
    pub fn with_earlier_changes(&self, changes: &[Change]) -> Vec<Change> {
        edit::joined(&self.earlier_changes, changes)
    }

    /// The files that are not ignored.
    pub fn files(&self) -> Arc<Snapshot> {
        let files = self.copy().map(|copy| copy.files.clone()).unwrap_or_default();
        if self.earlier_changes.is_empty() { files } else { files.with(&self.earlier_changes).into() }
    }

    /// A digest of every file that a command would see after `changes`.
    pub fn fingerprint(&self, changes: &[Change]) -> String {
        format!("{} {}", self.files().with(changes).fingerprint(), self.copy().map_or(0, |copy| copy.others))
    }

    /// The same path in this copy, for one in the user's checkout.
    pub fn moved(&self, path: &Path) -> Option<PathBuf> {
        self.copy().ok()?.mirror.origin.moved(path)
    }

    /// Makes the copy its files plus exactly `changes`.
    pub fn put(&self, changes: &[Change]) -> Result<(), Reason> {
        edit::refuse_too_large(changes)?;
        if self.copy()?.is_dirty {
            self.reset(false)?;
        }
        self.copy()?.place(&self.with_earlier_changes(changes)).map_err(failed)
    }

    /// Runs a command on `changes`. What it writes stays until [`Self::reset`], or until the copy is next used.
    pub async fn run(&self, command: Command, changes: &[Change]) -> Result<Output, Reason> {
        self.put(changes)?;
        let lost = {
            let mut copy = self.copy()?;
            if std::mem::take(&mut copy.has_lost_prepared_files) {
                std::mem::take(&mut copy.preparation)
            } else {
                Vec::new()
            }
        };
        for (command, changes) in lost {
            match self.bare().prepare(command, &changes).await?.exit {
                Exit::Cancelled => return Err(super::cancelled()),
                exit if exit.success() => {}
                exit => {
                    let message =
                        format!("setting the copy up again, after a test run had changed it, ended with {exit}");
                    return Err(Reason::new(Cause::Environment, message).hint("`runner run` tries again"));
                }
            }
        }
        self.put(changes)?;
        self.copy()?.is_dirty = true;
        Ok(command.run().await?)
    }

    /// Takes back all that the last command wrote, and returns what it did to the files that are not ignored. New ones are
    /// looked for only if `wants_new_files`.
    pub fn reset(&self, wants_new_files: bool) -> Result<Vec<Change>, Reason> {
        empty(&self.layout.home).map_err(failed)?;
        self.copy()?.reset(&self.project, wants_new_files).map_err(failed)
    }

    /// Runs a command on `changes`. If it succeeds, what it wrote is there for every later run.
    pub async fn prepare(&self, command: Command, changes: &[Change]) -> Result<Output, Reason> {
        self.put(changes)?;
        let output = command.clone().run().await?;
        let mut copy = self.copy()?;
        if output.exit.success() {
            copy.preparation.push((command, self.with_earlier_changes(changes)));
            copy.adopt().map_err(failed)?;
        } else {
            copy.reset(&self.project, false).map_err(failed)?;
        }
        Ok(output)
    }

    /// Brings in what the user has saved since the copy was made. Returns the sources that this has changed.
    pub fn refresh(&self) -> Result<Vec<ProjectPath>, Reason> {
        let mut copy = self.copy()?;
        let before = copy.files.clone();
        copy.placed.clear();
        copy.mirror.origin.sources.take();
        copy.mirror.sync().map_err(failed)?;
        copy.has_lost_prepared_files |= !copy.preparation.is_empty();
        let made = BTreeSet::from_iter(copy.made_by_preparation(&self.project));
        copy.take_stock(&self.project);
        Ok(copy.files.changed_since(&before).filter(|path| !made.contains(path)).cloned().collect())
    }
}

impl Copy {
    fn inner(&self, path: &ProjectPath) -> PathBuf {
        self.prefix.join(path.as_str())
    }

    fn take_stock(&mut self, project: &Project) {
        let sources = sources_in(project.root());
        self.files =
            Snapshot::of_files(project, sources.iter().map(|path| project.root().join(path)).collect(), &self.files)
                .into();
        self.others =
            self.mirror.digest(&|path| !path.strip_prefix(&self.prefix).is_ok_and(|own| sources.contains(own)));
        // The next task takes longer without its record, and is just as right.
        let _ = postcard::to_stdvec(&self.mirror.record).map(|bytes| fs::write(self.slot.folder.join("record"), bytes));
    }

    /// The files that are in the copy and not in the original.
    fn made_by_preparation(&self, project: &Project) -> Vec<ProjectPath> {
        if self.preparation.is_empty() {
            return Vec::new();
        }
        let is_made = |path: &PathBuf| {
            self.mirror.origin.find(&self.prefix.join(path)).is_none() && project.root().join(path).is_file()
        };
        sources_in(project.root())
            .into_iter()
            .filter(is_made)
            .map(|path| ProjectPath::trusted(path.to_string_lossy()))
            .collect()
    }

    fn place(&mut self, changes: &[Change]) -> io::Result<()> {
        let taken_back =
            self.placed.values().map(|old| (old.path.clone(), Change { after: old.before.clone(), ..old.clone() }));
        let mut wanted = BTreeMap::from_iter(taken_back);
        wanted.extend(changes.iter().map(|change| (change.path.clone(), change.clone())));
        let mut due = Vec::from_iter(
            wanted.values().filter(|new| self.placed.get(&new.path).is_none_or(|old| old.after != new.after)),
        );
        // A file may be taking the place of a folder, or the other way round.
        due.sort_by_key(|change| change.after.is_some());
        for change in due {
            self.mirror.write(&self.inner(&change.path), change.after.as_deref(), change.mode)?;
        }
        self.placed = wanted;
        Ok(())
    }

    fn adopt(&mut self) -> io::Result<()> {
        self.mirror.touched()?.iter().try_for_each(|path| self.mirror.adopt(path))?;
        let record = postcard::to_stdvec(&self.mirror.record).map_err(io::Error::other)?;
        fs::write(self.slot.folder.join("record"), record)
    }

    fn reset(&mut self, project: &Project, wants_new_files: bool) -> io::Result<Vec<Change>> {
        let touched = self.mirror.touched()?;
        self.is_dirty = false;
        let own = HashSet::<&Path>::from_iter(touched.iter().filter_map(|path| path.strip_prefix(&self.prefix).ok()));
        let is_touched =
            |path: &&ProjectPath| !own.is_empty() && Path::new(path.as_str()).ancestors().any(|up| own.contains(up));
        let new = if wants_new_files && !own.is_empty() { sources_in(project.root()) } else { Default::default() };
        let new = Vec::from_iter(
            new.iter()
                .filter(|path| project.root().join(path).is_file())
                .map(|path| ProjectPath::trusted(path.to_string_lossy())),
        );
        let paths =
            BTreeSet::from_iter(self.files.0.keys().chain(self.placed.keys()).chain(&new).filter(is_touched).cloned());
        let read = |path: &ProjectPath| {
            edit::untouched(project, path)
                .ok()
                .filter(|_| project.resolve(path.as_str()).is_ok_and(|real| real == *path))
        };
        let left = Vec::from_iter(paths.iter().map(read));

        for path in &touched {
            self.has_lost_prepared_files |= self.mirror.restore(path)?;
        }
        for change in self.placed.values().filter(|change| paths.contains(&change.path)) {
            self.mirror.write(&self.prefix.join(change.path.as_str()), change.after.as_deref(), change.mode)?;
        }
        let change = |(path, left): (&ProjectPath, Option<Change>)| {
            let (restored, (after, mode)) = (read(path)?, left.map_or((None, None), |left| (left.after, left.mode)));
            (restored.before != after).then(|| Change { after, mode: restored.mode.or(mode), ..restored })
        };
        Ok(paths.iter().zip(left).filter_map(change).collect())
    }
}

fn empty(folder: &Path) -> io::Result<()> {
    remove(folder).and_then(|()| fs::create_dir(folder))
}

fn failed(error: io::Error) -> Reason {
    unusable(ToolError::io("the copy", error))
}
