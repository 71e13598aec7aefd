//! The project's files, and the one pass that reads them all.

use std::fs;
use std::io::Read;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use ignore::WalkState;
use rustc_hash::FxHashMap;

use super::definitions::{self, Definitions};
use super::kind::{self, Kind, Omission};
use super::terms::{Counts, Terms};
use crate::tools::{Project, ProjectPath, ToolError};
use crate::{lang, text};

const LARGEST_SEARCHED: u64 = 1 << 20;
const LARGEST_NAMED: u64 = 16 << 20;

/// An index into [`Catalog::files`].
pub type FileId = usize;

pub struct File {
    pub path: ProjectPath,
    pub kind: Kind,
    pub omission: Option<Omission>,
    /// Asked for, and so read even if it is of a sort that is left out.
    pub is_named: bool,
    /// In bytes, once the file has been surveyed.
    pub size: usize,
}

impl File {
    fn new(path: ProjectPath) -> Self {
        let (kind, omission) = (Kind::of(path.as_str()), kind::omission_by_path(path.as_str()));
        Self { path, kind, omission, is_named: false, size: 0 }
    }

    /// The path as an import spells it: no extension, and a folder for the file that stands for it.
    pub fn module(&self) -> &str {
        let path = self.path.as_str();
        let extension = self.path.file_name().rsplit_once('.').map_or(0, |(_, extension)| extension.len() + 1);
        let bare = &path[..path.len() - extension];
        ["/__init__", "/index", "/mod"].iter().find_map(|entry| bare.strip_suffix(entry)).unwrap_or(bare)
    }

    pub fn module_name(&self) -> &str {
        self.module().rsplit('/').next().unwrap_or_default()
    }

    pub fn folder(&self) -> &str {
        self.path.as_str().rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    pub fn is_under(&self, path: &ProjectPath) -> bool {
        let rest = self.path.as_str().strip_prefix(path.as_str());
        path.as_str().is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// Lifts the rules that only keep noise out of a prompt.
    pub fn name(&mut self) {
        self.is_named = true;
        self.omission.take_if(|omission| *omission != Omission::Secret);
    }
}

pub struct Catalog<'a> {
    project: &'a Project,
    /// In the order of their paths.
    pub files: Vec<File>,
    by_module_name: FxHashMap<String, Vec<FileId>>,
}

/// What the pass over the files found.
pub struct Survey {
    /// For each file. Empty for one that was not read.
    pub counts: Vec<Counts>,
    pub definitions: Definitions,
}

impl<'a> Catalog<'a> {
    /// Every file that is tracked or not ignored, and those in or under `given` even if they are. Links are not followed.
    pub fn list(project: &'a Project, given: &[ProjectPath]) -> Result<Self, ToolError> {
        fs::read_dir(project.root()).map_err(|error| ToolError::io(project.root().display(), error))?;
        let (sender, found) = mpsc::channel();
        // Resolved again, since a path may have become a link while its task was waiting.
        let given: Vec<_> = given.iter().filter_map(|path| project.resolve(path.as_str()).ok()).collect();
        for start in given.iter().chain([&ProjectPath::default()]) {
            project.walk(start).build_parallel().run(|| {
                Box::new(|entry| {
                    let file = entry.ok().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
                    let path = file.and_then(|file| project.relative(file.path())).filter(|path| !path.is_internal());
                    match path.map(|path| sender.send(File::new(path))) {
                        Some(Err(_)) => WalkState::Quit,
                        _ => WalkState::Continue,
                    }
                })
            });
        }
        let mut files: Vec<File> = found.try_iter().collect();
        files.extend(project.tracked_but_ignored().into_iter().filter(|path| !path.is_internal()).map(File::new));
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        files.dedup_by(|a, b| a.path == b.path);
        let mut by_module_name = FxHashMap::<_, Vec<_>>::default();
        for (id, file) in files.iter_mut().enumerate() {
            let is_in_named_vendor_folder =
                |path: &ProjectPath| lang::vendor_folder(&format!("{path}/")).is_some() && file.is_under(path);
            if given.iter().any(|path| *path == file.path || is_in_named_vendor_folder(path)) {
                file.name();
            }
            by_module_name.entry(file.module_name().to_owned()).or_default().push(id);
        }
        Ok(Self { project, files, by_module_name })
    }

    pub fn find(&self, path: &str) -> Option<FileId> {
        self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()
    }

    pub fn with_module_name(&self, name: &str) -> impl Iterator<Item = FileId> + Clone + use<'_> {
        self.by_module_name.get(name).into_iter().flatten().copied()
    }

    /// A file's text, with Unix line endings.
    pub fn read(&self, id: FileId) -> Result<String, Omission> {
        let mut bytes = Vec::new();
        self.read_into(id, &mut bytes, usize::MAX)?;
        Ok(crate::source::view(self.files[id].path.as_str(), &bytes).replace("\r\n", "\n"))
    }

    /// Reads about the first `extent` bytes, or a whole notebook, and returns the size of the file.
    fn read_into(&self, id: FileId, bytes: &mut Vec<u8>, extent: usize) -> Result<usize, Omission> {
        let file = &self.files[id];
        file.omission.map_or(Ok(()), Err)?;
        let is_notebook = crate::source::notebook::is_named(file.path.as_str());
        let limit = if file.is_named || is_notebook { LARGEST_NAMED } else { LARGEST_SEARCHED };
        let wanted = if is_notebook { limit + 1 } else { (extent as u64).min(limit + 1) };
        bytes.clear();
        let size = fs::File::open(self.project.absolute(&file.path)).and_then(|opened| {
            let read = (&opened).take(wanted).read_to_end(bytes)? as u64;
            if read < wanted { Ok(read) } else { Ok(opened.metadata()?.len()) }
        });
        match size.map_err(|_| Omission::Unreadable)? {
            _ if text::is_binary(bytes) => Err(Omission::Binary),
            size if size > limit => Err(Omission::TooLarge),
            size => Ok(size as usize),
        }
    }

    /// Counts `terms` and notes definitions in the first `extent` bytes of each file, and marks the files that turn out
    /// to be unfit for a prompt.
    pub fn survey(&mut self, terms: &Terms, extent: impl Fn(&File) -> usize + Sync) -> Survey {
        let next = AtomicUsize::new(0);
        // Not a parallel iterator, which would start a counter afresh for each of its many splits.
        let shares = rayon::broadcast(|_| {
            let (mut counter, mut bytes, mut defined) = (terms.counter(), Vec::new(), Vec::new());
            let ids = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let mut examine = |id: FileId| {
                let file = &self.files[id];
                let stored = self.read_into(id, &mut bytes, extent(file))?;
                let text = crate::source::view(file.path.as_str(), &bytes);
                kind::omission_by_text(&text).filter(|_| !file.is_named).map_or(Ok(()), Err)?;
                let size = text.len() + stored.saturating_sub(bytes.len());
                let text = &text[..text.floor_char_boundary(extent(file))];
                let language = lang::Language::detect(file.path.as_str(), text);
                // Only its `#!` line shows that a file such as `bin/deploy` is code.
                let kind = if file.kind == Kind::Other && language.is_some() { Kind::Source } else { file.kind };
                if matches!(kind, Kind::Source | Kind::Test) {
                    defined.extend(definitions::all_in(language, text).map(|name| (name, id)));
                }
                Ok((counter.count(text), size, kind))
            };
            let ids = ids.take_while(|&id| id < self.files.len()).filter(|&id| extent(&self.files[id]) > 0);
            let examined: Vec<_> = ids.map(|id| (id, examine(id))).collect();
            (examined, defined)
        });
        let (mut counts, mut definitions) = (vec![Counts::default(); self.files.len()], Vec::new());
        for (examined, defined) in shares {
            definitions.extend(defined);
            for (id, result) in examined {
                match result {
                    Ok(found) => (counts[id], self.files[id].size, self.files[id].kind) = found,
                    Err(omission) => self.files[id].omission = Some(omission),
                }
            }
        }
        Survey { counts, definitions: Definitions::new(definitions) }
    }
}
