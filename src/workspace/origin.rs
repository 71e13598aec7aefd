//! What a private copy should hold: for each of its paths, where the content comes from, and how it must be changed so
//! that nothing in the copy leads back to the original.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::tools::{Project, ProjectPath, is_tool_folder, submodule_folders};

/// A larger file, such as a data set or a model, is linked and can only be read.
const LARGEST_COPIED: u64 = 256 << 20;
const DEPENDENCY_FOLDERS: [&str; 4] = ["node_modules", ".venv", "venv", "vendor"];

pub struct Origin {
    /// The top of the user's checkout, and that of the copy.
    pub original: PathBuf,
    pub copy: PathBuf,
    /// Where most files come from: `original`, or a checkout of a commit.
    pub main: PathBuf,
    /// Paths whose content comes from elsewhere, by their folder.
    pub grafts: BTreeMap<PathBuf, BTreeMap<OsString, PathBuf>>,
    /// If set, all that is taken from `main`.
    pub only: Option<HashSet<PathBuf>>,
    /// Whether a link may stand for a very large file.
    pub may_link: bool,
    /// Whole paths that are left out.
    pub skipped: Vec<PathBuf>,
    /// Every work tree of the repository. An environment may have been made for any of them.
    pub checkouts: Vec<PathBuf>,
    pub sources: OnceLock<HashSet<PathBuf>>,
    /// What the copy's links lead to, outside it.
    pub outside: Mutex<Vec<PathBuf>>,
}

/// One path of the copy, as it should be.
pub struct Entry {
    pub from: PathBuf,
    pub kind: Kind,
    /// For what lies in a graft: the graft's own folder, and its place in the copy.
    graft: Option<std::sync::Arc<(PathBuf, PathBuf)>>,
}

pub enum Kind {
    Folder,
    File(Metadata),
    Link(PathBuf),
}

impl Origin {
    pub fn graft(&mut self, path: &Path, from: PathBuf) {
        if let Some((folder, name)) = path.parent().zip(path.file_name()) {
            self.grafts.entry(folder.into()).or_default().insert(name.into(), from);
        }
    }

    pub fn top(&self) -> Entry {
        Entry { from: self.main.clone(), kind: Kind::Folder, graft: None }
    }

    /// What the folder at `path` holds. What cannot be read is left out, as it is for the tests in place.
    pub fn list(&self, path: &Path, folder: &Entry) -> BTreeMap<OsString, Entry> {
        let found = fs::read_dir(&folder.from).into_iter().flatten().flatten();
        let found = found.map(|found| (found.file_name(), found.metadata().ok()));
        let grafted = self.grafts.get(path).into_iter().flatten().map(|(name, _)| (name.clone(), None));
        found
            .chain(grafted)
            .filter_map(|(name, facts)| Some((name.clone(), self.entry(&path.join(name), folder, facts)?)))
            .collect()
    }

    pub fn find(&self, path: &Path) -> Option<Entry> {
        let Some(above) = path.parent() else { return Some(self.top()) };
        self.entry(path, &self.find(above).filter(|folder| matches!(folder.kind, Kind::Folder))?, None)
    }

    fn entry(&self, path: &Path, folder: &Entry, facts: Option<Metadata>) -> Option<Entry> {
        let (name, graft_of) = (path.file_name()?, |from: &Path| Some((from.to_owned(), self.copy.join(path)).into()));
        let (from, facts, graft) = match self.grafts.get(path.parent()?).and_then(|grafts| grafts.get(name)) {
            Some(from) => (from.clone(), None, graft_of(from)),
            // An empty `.git` keeps a clone inside the project from being taken for the project's own code.
            None if name == ".git" => {
                let empty = Entry { from: PathBuf::new(), kind: Kind::Folder, graft: None };
                return crate::tools::is_another_checkout(&folder.from, &self.original).then_some(empty);
            }
            None if folder.graft.is_none() && self.only.as_ref().is_some_and(|only| !only.contains(path)) => {
                return None;
            }
            None => (folder.from.join(name), facts, folder.graft.clone()),
        };
        let facts = facts.or_else(|| from.symlink_metadata().ok()).filter(|_| !self.skipped.contains(&from))?;
        let kind = if facts.is_dir() {
            self.is_own_folder(&from).then_some(Kind::Folder)?
        } else if facts.is_symlink() {
            if let Some(real) = self.shared_dependencies(&from) {
                return Some(Entry { graft: graft_of(&real), from: real, kind: Kind::Folder });
            }
            Kind::Link(self.link(path, &from, graft.as_deref())?)
        } else if self.may_link && facts.len() > LARGEST_COPIED {
            Kind::Link(self.note_outside(from.clone()))
        } else {
            facts.is_file().then_some(Kind::File(facts))?
        };
        Some(Entry { from, kind, graft })
    }

    /// False for another work tree that lies inside this one.
    fn is_own_folder(&self, folder: &Path) -> bool {
        !self.checkouts.iter().any(|other| other == folder)
            || submodule_folders(&self.original).iter().any(|own| own == folder)
    }

    /// The folder behind a link such as `node_modules`, if it leads into a checkout. Only a copy of it can be redirected.
    fn shared_dependencies(&self, link: &Path) -> Option<PathBuf> {
        let real = DEPENDENCY_FOLDERS.iter().any(|name| link.ends_with(name)).then(|| link.canonicalize().ok())??;
        let in_checkout = |path: &Path| self.checkouts.iter().any(|checkout| path.starts_with(checkout));
        let packages = ignore::WalkBuilder::new(&real).standard_filters(false).max_depth(Some(2)).build().flatten();
        let mut linked =
            packages.filter(ignore::DirEntry::path_is_symlink).filter_map(|package| package.path().canonicalize().ok());
        let leads_back = in_checkout(&real) || linked.any(|package| in_checkout(&package));
        (leads_back && real.is_dir() && !real.starts_with(&self.original) && !self.original.starts_with(&real))
            .then_some(real)
    }

    /// Where the link at `path` should point in the copy.
    fn link(&self, path: &Path, from: &Path, graft: Option<&(PathBuf, PathBuf)>) -> Option<PathBuf> {
        let written = fs::read_link(from).ok()?;
        let here = if graft.is_some() { from.to_owned() } else { self.original.join(path) };
        let target = normalised(&here.parent()?.join(&written));
        let in_graft = graft
            .filter(|(own, _)| own != from)
            .and_then(|(own, place)| Some(place.join(target.strip_prefix(own).ok()?)));
        let Some(moved) = in_graft.or_else(|| self.moved(&target)) else { return Some(self.note_outside(target)) };
        let still_fits = normalised(&self.copy.join(path).parent()?.join(&written)) == moved;
        Some(if still_fits { written } else { moved })
    }

    pub fn note_outside(&self, path: PathBuf) -> PathBuf {
        self.outside.lock().unwrap_or_else(PoisonError::into_inner).push(path.clone());
        path
    }

    /// The same path in the copy, for one in any checkout.
    pub fn moved(&self, path: &Path) -> Option<PathBuf> {
        let inside = self.checkouts.iter().filter_map(|checkout| path.strip_prefix(checkout).ok());
        inside.min_by_key(|rest| rest.as_os_str().len()).map(|rest| self.copy.join(rest).components().collect())
    }

    /// `text` with each path in a checkout turned into the same path in the copy, if it has any.
    pub fn repoint(&self, text: &str) -> Option<String> {
        let mut names =
            Vec::from_iter(self.checkouts.iter().filter_map(|top| top.to_str()).filter(|top| text.contains(top)));
        names.sort_by_key(|name| std::cmp::Reverse(name.len()));
        let is_in_name = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        let (mut moved, mut done) = (String::new(), 0);
        for (start, _) in text.match_indices('/').filter(|_| !names.is_empty()) {
            let is_here =
                |name: &&&str| text[start..].strip_prefix(**name).is_some_and(|rest| !rest.starts_with(is_in_name));
            // A compiler's option, as in `-I/home/me`, is no part of the path.
            let before = crate::text::pattern!(r"(^|\s)-[A-Za-z]$")
                .is_match(&text[text.floor_char_boundary(start.saturating_sub(3))..start]);
            if let Some(name) =
                names.iter().find(is_here).filter(|_| start >= done && (before || !text[..start].ends_with(is_in_name)))
            {
                moved.extend([&text[done..start], self.copy.to_str()?]);
                done = start + name.len();
            }
        }
        (done > 0).then(|| moved + &text[done..])
    }

    /// Whether a file is the project's own work, which is copied to the byte, and not something installed or built.
    pub fn is_source(&self, path: &Path, entry: &Entry) -> bool {
        let is_whole_checkout = self.main != self.original || self.only.is_some();
        path.starts_with(".git")
            || entry.graft.is_none()
                && (is_whole_checkout || self.sources.get_or_init(|| sources_in(&self.main)).contains(path))
    }
}

/// The files and folders that ignore files let through and no tool has made, relative to `top`.
pub fn sources_in(top: &Path) -> HashSet<PathBuf> {
    let Ok(project) = Project::open(top) else { return HashSet::new() };
    let is_made =
        |entry: &ignore::DirEntry| entry.file_type().is_some_and(|kind| kind.is_dir()) && is_tool_folder(entry.path());
    let walk = project.walk_where(&ProjectPath::default(), move |entry| !is_made(entry)).build().flatten();
    walk.filter_map(|entry| Some(entry.path().strip_prefix(project.root()).ok()?.to_owned())).collect()
}

/// Without `.` and `..`. No link is followed.
pub fn normalised(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain
}
