//! What a command wrote in a project, told apart from what a person saved meanwhile.
//!
//! In the Landlock sandbox the kernel announces each write of the command before it happens. Elsewhere the files are
//! compared before and after, which shows what changed but not who changed it.

mod leftovers;
#[cfg(target_os = "linux")]
mod record;
#[cfg(all(test, target_os = "linux"))]
mod tests;
#[cfg(target_os = "linux")]
mod trap;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

pub use leftovers::Leftovers;

use super::project::is_tool_folder;
use super::{Change, Project, ProjectPath, atomic};

/// The most old content that is held for one command. Files past it cannot be put back.
const MAX_HELD_BYTES: usize = 256 << 20;

/// The changes to files that are not ignored, while one command ran.
#[derive(Debug, Default)]
pub struct Writes {
    /// Made by the command, and by nobody else.
    pub own: Vec<Change>,
    /// Someone else may have made these, or part of them.
    pub doubtful: Vec<Change>,
    /// The folders and links that the command made.
    made: Vec<ProjectPath>,
}

impl Writes {
    /// Puts back what the command itself wrote. Returns the files that could not be put back.
    pub fn take_back(&self, project: &Project) -> Vec<ProjectPath> {
        // New files go first, since one may stand where a folder was.
        let (new, old): (Vec<_>, Vec<_>) = self.own.iter().partition(|change| change.before.is_none());
        let mut left: Vec<_> = new.into_iter().filter(|change| !restore(project, change)).collect();
        let mut made: Vec<PathBuf> = self.made.iter().map(|path| project.absolute(path)).collect();
        made.sort();
        for path in made.iter().rev() {
            // A folder that holds anything else stays.
            let _ = if path.is_symlink() { fs::remove_file(path) } else { fs::remove_dir(path) };
        }
        left.extend(old.into_iter().filter(|change| !restore(project, change)));
        left.into_iter().map(|change| change.path.clone()).collect()
    }
}

/// Whether the file is as it was again. Nothing is written over a later change, or through a link.
fn restore(project: &Project, Change { path, before, after, mode }: &Change) -> bool {
    let is_itself = project.resolve(path.as_str()).is_ok_and(|real| real == *path);
    match (project.bytes(path), before) {
        (Ok(now), _) if now == *before => true,
        (Ok(now), Some(bytes)) if is_itself && now == *after => {
            atomic::replace(&project.absolute(path), bytes, *mode, 0).is_ok()
        }
        (Ok(now), None) if is_itself && now == *after => fs::remove_file(project.absolute(path)).is_ok(),
        _ => false,
    }
}

/// The file as it is now, as a change whose `after` is still to be filled in. `None` if it cannot be held.
fn hold(project: &Project, path: &ProjectPath, held_bytes: &mut usize) -> Option<Change> {
    let before = project.bytes(path).ok()?;
    *held_bytes += before.as_ref().map_or(0, Vec::len);
    let fits = before.is_none() || *held_bytes <= MAX_HELD_BYTES;
    fits.then(|| Change { path: path.clone(), before, after: None, mode: mode_of(project, path) })
}

/// `held` with what the file holds now, if that is different.
fn completed(project: &Project, held: Change) -> Option<Change> {
    let after = if project.absolute(&held.path).is_file() { project.bytes(&held.path).ok()? } else { None };
    (after != held.before).then(|| Change { after, mode: held.mode.or(mode_of(project, &held.path)), ..held })
}

fn mode_of(project: &Project, path: &ProjectPath) -> Option<u32> {
    project.absolute(path).metadata().ok().map(|found| found.permissions().mode() & 0o7777)
}

/// Watches one command, from before it is spawned until all that it started has ended.
pub(super) enum Watch {
    #[cfg(target_os = "linux")]
    Kernel(trap::Trap),
    /// The files as they were; `None` for one that is too large to hold.
    Compare(Project, BTreeMap<ProjectPath, Option<Change>>),
}

impl Watch {
    /// `closed` is given if `command` runs under Landlock. Writes to those places are then refused.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub fn start(command: &mut std::process::Command, project: &Project, closed: Option<Vec<PathBuf>>) -> Self {
        #[cfg(target_os = "linux")]
        if let Some(trap) = closed.and_then(|closed| trap::Trap::set(command, record::Record::new(project, closed))) {
            return Self::Kernel(trap);
        }
        let mut held_bytes = 0;
        let held = files(project).map(|path| (path.clone(), hold(project, &path, &mut held_bytes))).collect();
        Self::Compare(project.clone(), held)
    }

    pub fn finish(self) -> Writes {
        match self {
            #[cfg(target_os = "linux")]
            Self::Kernel(trap) => trap.finish(),
            Self::Compare(project, mut held) => {
                for path in files(&project) {
                    held.entry(path.clone()).or_insert(Some(Change { path, before: None, after: None, mode: None }));
                }
                let doubtful = held.into_values().filter_map(|held| completed(&project, held?)).collect();
                Writes { doubtful, ..Writes::default() }
            }
        }
    }
}

fn files(project: &Project) -> impl Iterator<Item = ProjectPath> {
    let walk = project.walk_where(&ProjectPath::default(), |entry| !is_tool_folder(entry.path())).build();
    let files = walk.flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    files.filter_map(|entry| project.relative(entry.path()))
}
