//! Making git trees and commits in a scratch index, so that the user's own stays as it is.

use tempfile::TempDir;

use crate::tools::{Git, ToolError};

pub struct Index {
    /// Git with this index.
    pub git: Git,
    /// The id that stands for no object, in this repository's length.
    nothing: String,
    entries: String,
    _scratch: TempDir,
}

impl Index {
    /// Starts from the tree or commit with this full id.
    pub fn of(git: Git, id: &str) -> Result<Self, ToolError> {
        let scratch = tempfile::tempdir().map_err(|error| ToolError::io("a temporary folder", error))?;
        let git = git.with("GIT_INDEX_FILE", scratch.path().join("index"));
        git.text(&["-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "read-tree", id])?;
        Ok(Self { git, nothing: "0".repeat(id.len()), entries: String::new(), _scratch: scratch })
    }

    /// `path` is relative to the top of the repository.
    pub fn set(&mut self, path: &str, mode: &str, blob: &str) {
        self.entries += &format!("{mode} {blob}\t{path}\0");
    }

    pub fn remove(&mut self, path: &str) {
        self.set(path, "0", &self.nothing.clone());
    }

    pub fn write_tree(self) -> Result<String, ToolError> {
        self.git.bytes(&["update-index", "-z", "--index-info"], self.entries.as_bytes())?;
        self.git.text(&["write-tree"])
    }
}

/// A commit by the user or, where git knows nobody, by `runner`.
pub fn commit_tree(git: &Git, tree: &str, parents: &[&str], message: &str) -> Result<String, ToolError> {
    let nobody = git.text(&["var", "GIT_COMMITTER_IDENT"]).is_err();
    let identity: &[&str] = if nobody { &["-c", "user.name=runner", "-c", "user.email=runner@localhost"] } else { &[] };
    let parents: Vec<&str> = parents.iter().flat_map(|parent| ["-p", parent]).collect();
    git.text(&[identity, &["commit-tree", tree, "-m", message], &parents].concat())
}
