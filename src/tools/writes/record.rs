//! The record of one command's writes, kept as the kernel announces them.
//!
//! Inotify reports every write to those files, whoever made it. One that comes when all that the command announced have
//! finished means that someone else wrote to the file too.

use std::collections::{BTreeMap, HashMap};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use ignore::{IncrementalIgnore, WalkBuilder};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::{Writes, completed, hold};
use crate::tools::project::is_tool_folder;
use crate::tools::{Change, Project, ProjectPath};

/// What a system call is about to do. The paths are absolute, with links resolved.
pub enum Intent {
    /// Writes, replaces or removes a file.
    Write(PathBuf),
    /// Makes a folder or a symbolic link.
    Make(PathBuf),
    Move(PathBuf, PathBuf),
    HardLink(PathBuf, PathBuf),
}

struct Touched {
    held: Change,
    /// Writes that were announced and have not been seen to finish.
    under_way: u32,
    is_shared: bool,
}

pub struct Record {
    project: Project,
    closed: Vec<PathBuf>,
    ignore: Vec<IncrementalIgnore>,
    files: BTreeMap<ProjectPath, Touched>,
    held_bytes: usize,
    made: Vec<ProjectPath>,
    inotify: Option<OwnedFd>,
    watched: HashMap<i32, ProjectPath>,
}

impl Record {
    pub fn new(project: &Project, closed: Vec<PathBuf>) -> Self {
        Self {
            project: project.clone(),
            closed,
            ignore: project.walk(&ProjectPath::default()).build_matchers(),
            files: BTreeMap::new(),
            held_bytes: 0,
            made: Vec::new(),
            inotify: None,
            watched: HashMap::new(),
        }
    }

    /// Saves what the call would destroy. Returns whether it may go ahead.
    pub fn admit(&mut self, intent: &Intent) -> bool {
        self.count_finished_writes();
        let is_closed = |path: &PathBuf| self.closed.iter().any(|closed| path.starts_with(closed));
        let holds_closed = |path: &PathBuf| self.closed.iter().any(|closed| closed.starts_with(path));
        match intent {
            // The call fails by itself, in the way that `mkdir -p` expects.
            Intent::Make(path) if path.exists() => {}
            Intent::Write(path) | Intent::Make(path) if is_closed(path) => return false,
            Intent::Move(from, to) | Intent::HardLink(from, to)
                if [from, to].into_iter().any(|path| is_closed(path) || holds_closed(path)) =>
            {
                return false;
            }
            Intent::Write(path) | Intent::HardLink(_, path) => self.touch(path),
            Intent::Make(path) => self.make(path),
            Intent::Move(from, to) => self.moved(from, to),
        }
        true
    }

    fn moved(&mut self, from: &Path, to: &Path) {
        if from.is_symlink() {
            return self.make(to);
        }
        if self.source(from).is_none() && self.source(to).is_none() {
            return;
        }
        for entry in WalkBuilder::new(from).standard_filters(false).build().flatten() {
            let target: PathBuf = to.iter().chain(entry.path().strip_prefix(from).unwrap_or(Path::new(""))).collect();
            if entry.file_type().is_some_and(|kind| kind.is_file()) {
                self.touch(entry.path());
                self.touch(&target);
            } else {
                self.make(&target);
            }
        }
    }

    fn make(&mut self, absolute: &Path) {
        let path = self.source(absolute).filter(|_| absolute.symlink_metadata().is_err());
        self.made.extend(path);
    }

    fn touch(&mut self, absolute: &Path) {
        let Some(path) = self.source(absolute).filter(|_| !absolute.is_symlink()) else { return };
        if !self.files.contains_key(&path) {
            let Some(held) = hold(&self.project, &path, &mut self.held_bytes) else { return };
            let is_shared = !self.watch_folder_of(&path) && absolute.parent().is_some_and(Path::exists);
            self.files.insert(path.clone(), Touched { held, under_way: 0, is_shared });
        }
        self.files.entry(path).and_modify(|file| file.under_way += 1);
    }

    /// The name of a path in the project, unless it is ignored or a tool's own. A `.git` counts as its folder does.
    fn source(&mut self, absolute: &Path) -> Option<ProjectPath> {
        let path = self.project.relative(absolute)?;
        let judged: PathBuf = Path::new(path.as_str()).iter().take_while(|part| *part != ".git").collect();
        let is_folder = self.project.root().join(&judged).is_dir();
        let is_ignored = self.ignore.iter_mut().any(|rules| rules.matched(&judged, is_folder).is_ignore());
        let mut folders = judged.ancestors().filter(|folder| !folder.as_os_str().is_empty());
        (!is_ignored && !folders.any(|folder| is_tool_folder(&self.project.root().join(folder)))).then_some(path)
    }

    fn watch_folder_of(&mut self, path: &ProjectPath) -> bool {
        // Closing an inotify descriptor takes milliseconds, so it is made only once it is needed.
        if self.inotify.is_none() {
            self.inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        }
        let Some((inotify, folder)) = self.inotify.as_ref().zip(path.folders().next()) else { return false };
        let writes = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::MOVE | WatchFlags::DELETE;
        let watch = inotify::add_watch(inotify, self.project.absolute(&folder), writes);
        watch.map(|watch| self.watched.insert(watch, folder)).is_ok()
    }

    /// Inotify merges equal events that have not been read, so this is called as soon as there is one.
    pub fn count_finished_writes(&mut self) {
        let Some(inotify) = &self.inotify else { return };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(inotify, &mut buffer);
        while let Ok(event) = events.next() {
            let Some((folder, name)) = self.watched.get(&event.wd()).zip(event.file_name()) else { continue };
            if let Some(file) = self.files.get_mut(&folder.join(&name.to_string_lossy())) {
                file.is_shared |= file.under_way == 0;
                file.under_way = file.under_way.saturating_sub((event.events() != ReadFlags::MODIFY).into());
            }
        }
    }

    pub fn events(&self) -> Option<&OwnedFd> {
        self.inotify.as_ref()
    }

    pub fn finish(mut self) -> Writes {
        self.count_finished_writes();
        // A tool marks its cache as ignored only after it has made it, so new paths are judged again.
        self.ignore = self.project.walk(&ProjectPath::default()).build_matchers();
        let (project, mut writes) = (self.project.clone(), Writes::default());
        let (made, files) = (std::mem::take(&mut self.made), std::mem::take(&mut self.files));
        let mut counts = |path: &ProjectPath| path.is_internal() || self.source(&project.absolute(path)).is_some();
        writes.made = made.into_iter().filter(&mut counts).collect();
        for file in files.into_values().filter(|file| file.held.before.is_some() || counts(&file.held.path)) {
            let list = if file.is_shared { &mut writes.doubtful } else { &mut writes.own };
            list.extend(completed(&project, file.held));
        }
        writes
    }
}
