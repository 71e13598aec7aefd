//! Reading, writing and listing files.

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use serde::Serialize;

use super::{Project, ProjectPath, ToolError, Tools, atomic};
use crate::source::Form;
use crate::{secrets, source, text};

/// The largest file that is read whole or edited.
pub const MAX_FILE_BYTES: u64 = 32 << 20;

/// Lines of a file, with secrets masked.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Excerpt {
    pub path: ProjectPath,
    pub text: String,
    pub first_line: usize,
    pub last_line: usize,
    pub total_lines: usize,
}

/// Some of what matched, in path order, and how much there was.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Page<T> {
    pub results: Vec<T>,
    pub total_matched: usize,
    pub returned: usize,
    pub truncated: bool,
    /// What could not be looked into, each with the reason.
    pub skipped: Vec<String>,
}

impl<T> Page<T> {
    /// Shortens the page to its first `count` results.
    pub(crate) fn keep(&mut self, count: usize) {
        self.results.truncate(count);
        self.returned = self.results.len();
        self.truncated = self.returned < self.total_matched;
    }

    pub(super) fn new(results: Vec<T>, total_matched: usize, skipped: Vec<String>) -> Self {
        Self { returned: results.len(), truncated: results.len() < total_matched, results, total_matched, skipped }
    }
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Entry {
    pub path: ProjectPath,
    pub is_dir: bool,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Written {
    pub path: ProjectPath,
    pub bytes: usize,
    /// Where the old content is; `None` for a new file.
    pub backup: Option<PathBuf>,
}

impl Project {
    /// A file's real bytes, or `None` if nothing is there.
    pub(crate) fn bytes(&self, path: &ProjectPath) -> Result<Option<Vec<u8>>, ToolError> {
        let absolute = self.absolute(path);
        match fs::metadata(&absolute) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(ToolError::io(path, error)),
            Ok(found) if !found.is_file() => Err(ToolError::refused(path, "it is not a file")),
            Ok(found) if found.len() > MAX_FILE_BYTES => {
                Err(ToolError::refused(path, format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)))
            }
            Ok(_) => fs::read(absolute).map(Some).map_err(|error| ToolError::io(path, error)),
        }
    }

    /// Like [`Project::resolve`], for a file whose content may be shown or changed.
    pub(crate) fn resolve_open(&self, given: &Path) -> Result<ProjectPath, ToolError> {
        let path = self.resolve(given)?;
        if secrets::is_secret_file(path.as_str()) || secrets::is_secret_file(&given.to_string_lossy()) {
            return Err(ToolError::refused(path, "files of keys and credentials are never read or changed"));
        }
        if path.as_str().split('/').any(|part| part.eq_ignore_ascii_case(".git")) {
            return Err(ToolError::refused(path, "it belongs to git"));
        }
        Ok(path)
    }

    /// Like [`Project::resolve`], for a file that may be changed.
    pub(crate) fn resolve_writable(&self, given: &Path) -> Result<ProjectPath, ToolError> {
        let path = self.resolve_open(given)?;
        if path.is_internal() {
            return Err(ToolError::refused(path, "it holds the runner's settings"));
        }
        Ok(path)
    }
}

impl Tools {
    /// Reads a text file from line `first` to line `last` (counted from 1), or to its end. A notebook is read as its
    /// cells' code.
    pub fn read(&self, path: impl AsRef<Path>, first: usize, last: Option<usize>) -> Result<Excerpt, ToolError> {
        let path = self.project.resolve_open(path.as_ref())?;
        let bytes = self.project.bytes(&path)?.ok_or_else(|| ToolError::NotFound(path.to_string()))?;
        if text::is_binary(&bytes) {
            return Err(ToolError::refused(path, "it is not text"));
        }
        let content = source::view(path.as_str(), &bytes);
        let content = self.masks.mask_file(path.as_str(), &content);
        let total_lines = content.lines().count();
        if first == 0 || first > total_lines.max(1) || last.is_some_and(|last| last < first) {
            let has = text::count(total_lines, "line");
            return Err(ToolError::Argument(format!("{path} has no such range: it has {has}, counted from 1")));
        }
        let last_line = last.map_or(total_lines, |last| last.min(total_lines));
        let text = content.split_inclusive('\n').take(last_line).skip(first - 1).collect();
        Ok(Excerpt { path, text, first_line: first, last_line, total_lines })
    }

    /// Replaces or creates a file atomically, after copying its old content into a new folder below `backups`.
    pub fn write(&self, path: impl AsRef<Path>, bytes: &[u8], backups: &Path) -> Result<Written, ToolError> {
        let path = self.project.resolve_writable(path.as_ref())?;
        let save = |old: Vec<u8>| {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(backups)?;
            let backup = tempfile::Builder::new().prefix("write-").tempdir_in(backups)?.keep().join(path.file_name());
            atomic::replace(&backup, &old, Some(0o600), 0).map(|_| backup)
        };
        let old = self.project.bytes(&path)?;
        // Text that came from `read` has masks where the file has secrets.
        self.masks.mask_file(path.as_str(), &source::view(path.as_str(), old.as_deref().unwrap_or_default()));
        let restored = str::from_utf8(bytes).ok().map(|text| self.masks.restore(text)).transpose();
        let restored = restored.map_err(|unknown| ToolError::refused(&path, unknown))?;
        let bytes = restored.as_ref().map_or(bytes, |text| text.as_bytes());
        // It may also be in the form that `read` shows.
        let stored = old.as_deref().unwrap_or_default();
        let form = match Form::open(path.as_str(), stored).0 {
            Form::Cells if bytes.trim_ascii_start().starts_with(b"{") => Form::Stored,
            form => {
                if restored.is_some() {
                    form
                } else {
                    Form::Stored
                }
            }
        };
        let bytes = &form.close(path.as_str(), stored, bytes.into()).map_err(|why| ToolError::refused(&path, why))?;
        let backup = old.map(save).transpose();
        let backup = backup.map_err(|error| ToolError::io(backups.display(), error))?;
        atomic::replace(&self.project.absolute(&path), bytes, None, 0).map_err(|error| ToolError::io(&path, error))?;
        Ok(Written { path, bytes: bytes.len(), backup })
    }

    /// What is at this path, if anything.
    pub fn exists(&self, path: impl AsRef<Path>) -> Result<Option<Entry>, ToolError> {
        let path = self.project.resolve(path)?;
        match fs::metadata(self.project.absolute(&path)) {
            Ok(found) => Ok(Some(Entry { path, is_dir: found.is_dir() })),
            Err(error) if matches!(error.kind(), std::io::ErrorKind::NotFound | std::io::ErrorKind::NotADirectory) => {
                Ok(None)
            }
            Err(error) => Err(ToolError::io(path, error)),
        }
    }

    /// What a folder holds, honouring ignore files. `filter` is a glob.
    pub fn list(
        &self,
        folder: impl AsRef<Path>,
        filter: Option<&str>,
        recursive: bool,
        limit: usize,
    ) -> Result<Page<Entry>, ToolError> {
        let filter = filter.map(glob).transpose()?;
        let keep = |entry: &Entry| filter.as_ref().is_none_or(|filter| filter.is_match(entry.path.as_str()));
        self.entries(&self.existing(folder.as_ref())?, recursive, limit, keep)
    }

    /// The files that match a glob, honouring ignore files. A glob with no `/` matches names at any depth.
    pub fn glob(&self, pattern: &str, limit: usize) -> Result<Page<Entry>, ToolError> {
        let root = format!("{}/", self.project.root().display());
        let inside = pattern.strip_prefix(&root).map_or_else(|| pattern.to_owned(), |rest| format!("./{rest}"));
        if inside.starts_with('/') || inside.split('/').any(|part| part == "..") {
            return Err(ToolError::Outside(pattern.to_owned()));
        }
        let glob = glob(&inside)?;
        self.entries(&ProjectPath::default(), true, limit, |entry| !entry.is_dir && glob.is_match(entry.path.as_str()))
    }

    pub(super) fn existing(&self, path: &Path) -> Result<ProjectPath, ToolError> {
        self.project.resolve_open(path)?;
        self.exists(path)?.map(|entry| entry.path).ok_or_else(|| ToolError::NotFound(path.display().to_string()))
    }

    fn entries(
        &self,
        start: &ProjectPath,
        recursive: bool,
        limit: usize,
        keep: impl Fn(&Entry) -> bool,
    ) -> Result<Page<Entry>, ToolError> {
        let (mut entries, mut skipped) = (Vec::new(), Vec::new());
        for found in self.project.walk(start).max_depth((!recursive).then_some(1)).build() {
            match found {
                Ok(found) => {
                    let is_dir = found.file_type().is_some_and(|kind| kind.is_dir());
                    let path = self.project.relative(found.path()).filter(|_| found.depth() > 0 || !is_dir);
                    entries.extend(path.map(|path| Entry { path, is_dir }).filter(&keep));
                }
                Err(error) => skipped.push(error.to_string()),
            }
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        let total = entries.len();
        entries.truncate(limit);
        Ok(Page::new(entries, total, skipped))
    }
}

/// A glob over project paths, read as in an ignore file: with no `/` it matches names at any depth.
pub fn glob(pattern: &str) -> Result<GlobMatcher, ToolError> {
    let whole = match pattern.strip_prefix("./") {
        Some(anchored) => anchored.to_owned(),
        None if pattern.contains('/') => pattern.to_owned(),
        None => format!("**/{pattern}"),
    };
    let whole = if whole.ends_with('/') { whole + "**" } else { whole };
    let built = GlobBuilder::new(&whole).literal_separator(true).build();
    built.map(|glob| glob.compile_matcher()).map_err(|error| ToolError::Pattern(format!("{pattern}: {}", error.kind())))
}
