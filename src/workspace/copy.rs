//! A pool of private copies of each project. They are reused, because resetting one is far quicker than making one
//! and keeps its build caches.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::mirror::{Mirror, remove};
use super::{Tree, lock_folder, repository};
use crate::config::CopySettings;
use crate::task::{Cause, Reason};
use crate::tools::{Command, Git, Project, ProjectPath, ToolError};
use crate::{secrets, text};

/// What a copy holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    /// A commit, by its full name.
    Commit(String),
    /// The files as they are now, committed or not, with or without git.
    Files,
    /// The same without files of credentials and without git's history, for a model to move about in.
    FilesWithoutSecrets,
}

pub struct Copier<'a> {
    pub cache: &'a Path,
    pub project: &'a Project,
    pub settings: &'a CopySettings,
    /// The task's variables, as they are for the original.
    pub environment: &'a BTreeMap<String, String>,
    /// The test command, if the user gave one: it may name an interpreter.
    pub test: Option<&'a str>,
    /// Whether anything will be run there, so that it needs more than the files.
    pub runs_commands: bool,
    /// Gives a command the sandbox, the variables and the cancellation of the task, for this tree.
    pub confine: &'a (dyn Fn(Command, &Tree) -> Command + Sync),
}

impl Copier<'_> {
    /// A free copy that holds `source` and is ready to run the tests.
    pub async fn copy(&self, source: &Source) -> Result<Tree, Reason> {
        let (slot, lock) = self.free_slot(source).map_err(unusable)?;
        let root = self.fill(&slot, source).map_err(unusable)?;
        let mut tree = Tree::new(self.project.open_other(root).map_err(unusable)?, vec![lock]);
        if let Source::Commit(commit) = source {
            tree.base = Some(commit.clone());
        }
        if self.runs_commands {
            self.make_ready(&mut tree, source).await?;
        }
        Ok(tree)
    }

    /// Each kind of source has its own slots, so that one made for a model has never held a secret.
    fn free_slot(&self, source: &Source) -> Result<(PathBuf, File), ToolError> {
        let kind = match source {
            Source::Commit(_) => "commit",
            Source::Files => "files",
            Source::FilesWithoutSecrets => "open",
        };
        let pool = self.cache.join("copies").join(text::digest(self.project.root().as_os_str().as_encoded_bytes()));
        let mut number = 0;
        loop {
            let slot = pool.join(format!("{kind}-{number}"));
            fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&slot)
                .map_err(|error| ToolError::io(slot.display(), error))?;
            if let Some(lock) = lock_folder(&slot, File::try_lock)? {
                return Ok((slot, lock));
            }
            number += 1;
        }
    }

    /// Returns the project's place in the slot. The copy's `.git` is made anew each time, since tests can write to it.
    fn fill(&self, slot: &Path, source: &Source) -> Result<PathBuf, ToolError> {
        let io = |error| ToolError::Io { subject: slot.display().to_string(), source: error };
        let original = self.project.git();
        let prefix = original.text(&["rev-parse", "--show-prefix"]).unwrap_or_default();
        // Tests may care what the folder is called.
        let top = slot.join(self.project.root().file_name().filter(|_| prefix.is_empty()).unwrap_or("tree".as_ref()));
        fs::create_dir_all(&top).and_then(|()| remove(&top.join(".git"))).map_err(io)?;
        let Source::Commit(commit) = source else {
            let has_history = *source == Source::Files && prefix.is_empty();
            match has_history.then(|| original.commit_of("HEAD").ok()).flatten() {
                Some(head) => repository::make_like(self.project, &top, &head, None)?,
                None => repository::make_empty(self.project, &top),
            }
            self.mirror_sources(&top, &ProjectPath::default(), source).map_err(io)?;
            return Ok(top);
        };

        // The user's repository does the checkout, with an index of the slot's own, so that its settings apply.
        let index = slot.join("index");
        remove(&slot.join("index.lock")).map_err(io)?;
        let git_dir = original.text(&["rev-parse", "--absolute-git-dir"])?;
        let with_index = |git: Git| git.with("GIT_INDEX_FILE", &index);
        let git =
            with_index(original.in_folder(&top).for_checkout()).with("GIT_DIR", git_dir).with("GIT_WORK_TREE", &top);
        let whole = ["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"];
        git.text(&[&whole[..], &["read-tree", "-u", "--reset", "--no-recurse-submodules", commit]].concat())?;
        let spared = self.settings.carry.iter().flat_map(|carried| ["-e", carried]);
        git.text(&["clean", "-dffq"].into_iter().chain(spared).collect::<Vec<_>>())?;
        repository::make_like(self.project, &top, commit, Some(&index))?;
        let root = top.join(prefix);
        for submodule in submodules(&with_index(original))?.iter().filter(|path| self.project.absolute(path).is_dir()) {
            self.mirror_sources(&root, submodule, source).map_err(io)?;
        }
        Ok(root)
    }

    fn mirror_sources(&self, root: &Path, start: &ProjectPath, source: &Source) -> std::io::Result<()> {
        let (carry, open) = (self.settings.carry.clone(), *source == Source::FilesWithoutSecrets);
        let cache = self.cache.canonicalize()?;
        let is_source = move |entry: &ignore::DirEntry| {
            entry.path() != cache
                && !carry.iter().any(|carried| entry.path().ends_with(carried))
                && !(open
                    && entry.file_type().is_some_and(|kind| !kind.is_dir())
                    && secrets::is_secret_file(&entry.path().to_string_lossy()))
        };
        let copy = Project::open(root).map_err(std::io::Error::other)?;
        let walk = |project: &Project| project.walk_where(start, is_source.clone()).build();
        Mirror { original: self.project.root(), copy: copy.root() }.sources(walk(self.project), walk(&copy))
    }
}

/// The submodules in the index, below the folder that `git` is in.
pub(super) fn submodules(git: &Git) -> Result<Vec<ProjectPath>, ToolError> {
    let listed = git.text(&["ls-files", "--stage", "-z"])?;
    let links = listed.split('\0').filter(|entry| entry.starts_with("160000 "));
    Ok(links.filter_map(|entry| entry.split_once('\t')).map(|(_, path)| ProjectPath::trusted(path)).collect())
}

pub(super) fn unusable(error: ToolError) -> Reason {
    let cause = match &error {
        full if full.is_for_lack_of_room() => Cause::NoRoom,
        passing if passing.retryable() => Cause::Environment,
        _ => Cause::CopyUnusable,
    };
    Reason::new(cause, format!("a private copy of the project could not be made: {error}"))
        .hint("check the free space, or delete runner/copies in your cache folder")
}
