//! A worker's own clone of a remote. No files are checked out in it: each task works in a private copy.

use std::fs::{self, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::pushed;
use crate::task::{Cause, ProjectId, Reason};
use crate::text;
use crate::tools::remote::Remote;
use crate::tools::{Git, Project, Shared, ToolError};

#[derive(Clone)]
pub struct OwnClone {
    remote: Remote,
    /// Holds the repository and the settings. Workers of one machine share it, and lock it to change it.
    folder: PathBuf,
}

impl OwnClone {
    /// Nothing is cloned until it is needed, since the cache may be deleted at any time.
    pub fn new(cache: &Path, remote: Remote) -> Self {
        Self { folder: cache.join("clones").join(text::digest(remote.address.id())), remote }
    }

    pub fn id(&self) -> ProjectId {
        self.remote.project_id()
    }

    /// Private copies take their name from this folder, and tests may care what it is called.
    fn root(&self) -> PathBuf {
        let name = Path::new(self.remote.address.path()).file_name();
        self.folder.join("repository").join(name.unwrap_or("tree".as_ref()))
    }

    /// The project, with the settings that `revision` has. `HEAD` is the remote's default branch.
    pub fn at(&self, revision: &str) -> Result<Project, Reason> {
        let git = Git::at(self.root());
        let is_here =
            pushed::is_commit_id(revision) && self.root().join(".git").exists() && git.commit_of(revision).is_ok();
        if !is_here {
            self.update()?;
        }
        let project = Project::open(self.root())?;
        let commit = if is_here { revision.to_owned() } else { pushed::commit(&project, &self.remote, revision)? };
        let settings = self.settings_of(&git, &commit)?;
        Ok(project.shared_as(Shared { remote: self.remote.clone(), settings, person: None }))
    }

    /// Fails unless this worker can fetch from the remote and push to it.
    pub fn check(&self) -> Result<(), Reason> {
        self.update()?;
        Ok(self.remote.check_push(&Git::at(self.root()))?)
    }

    fn update(&self) -> Result<(), Reason> {
        let git = Git::at(self.root());
        let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(self.root());
        let locked = made.and_then(|()| File::open(&self.folder)).and_then(|folder| folder.lock().map(|()| folder));
        let _lock = locked.map_err(|error| ToolError::io(self.folder.display(), error))?;
        let branches = self.remote.branches(&git)?;
        let Some((usual, tip)) = branches.usual() else {
            let message = format!("{} has no branch", self.remote.address);
            return Err(Reason::new(Cause::Settings, message).hint("push your main branch"));
        };
        let format = if tip.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
        git.text(&["init", "-q", "--template=", format])?;
        git.text(&["config", "remote.origin.url", self.remote.address.url()])?;
        self.remote.fetch_all(&git)?;
        let head = format!("refs/heads/{usual}");
        git.text(&["update-ref", &head, &format!("refs/remotes/origin/{usual}")])?;
        git.text(&["symbolic-ref", "HEAD", &head])?;
        // Every task lists the references, which is slow while each is a file. Neither step is needed for a right result.
        let _ = git.text(&["pack-refs", "--all"]);
        let _ = git.for_checkout().text(&["-c", "gc.auto=6700", "-c", "gc.autoDetach=false", "gc", "--auto", "-q"]);
        Ok(())
    }

    /// A folder with the commit's `.runner`. It is named by its content and never changes, so tasks can share it.
    fn settings_of(&self, git: &Git, commit: &str) -> Result<PathBuf, ToolError> {
        let listed = git.text(&["ls-tree", "-r", "-z", commit, "--", ".runner/"])?;
        let (all, name) = (self.folder.join("settings"), text::digest(&listed));
        if all.join(&name).exists() {
            return Ok(all.join(name));
        }
        let io = |error| ToolError::io(all.display(), error);
        let unfinished = fs::create_dir_all(&all).and_then(|()| tempfile::tempdir_in(&all)).map_err(io)?;
        for (facts, path) in listed.split_terminator('\0').filter_map(|entry| entry.split_once("\t.runner/")) {
            // A link could lead to the worker's own files.
            let is_file = facts.starts_with("100") && path.split('/').all(|part| !matches!(part, "" | ".."));
            let Some(blob) = facts.rsplit(' ').next().filter(|_| is_file) else {
                return Err(ToolError::refused(format!(".runner/{path}"), "a worker reads only plain files there"));
            };
            let (file, bytes) = (unfinished.path().join(path), git.bytes(&["cat-file", "blob", blob], &[])?);
            file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&file, bytes)).map_err(io)?;
        }
        match fs::rename(unfinished.path(), all.join(&name)) {
            Err(error) if !all.join(&name).exists() => Err(io(error)),
            _ => Ok(all.join(name)),
        }
    }
}
