//! Commits a change to a new branch, without touching the user's files, index or HEAD.

use crate::task::{Delivered, TaskId};
use crate::tools::{Change, Project, ToolError};

pub fn commit_to_branch(
    project: &Project,
    base: &str,
    id: TaskId,
    changes: &[Change],
    message: &str,
) -> Result<Delivered, ToolError> {
    let scratch = tempfile::tempdir().map_err(|error| ToolError::io("a temporary folder", error))?;
    let git = project.git().with("GIT_INDEX_FILE", scratch.path().join("index"));
    let prefix = git.text(&["rev-parse", "--show-prefix"])?;
    git.text(&["-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "read-tree", base])?;
    let submodules = super::copy::submodules(&git)?;
    let mut entries = String::new();
    for change in changes {
        if let Some(submodule) = change.path.folders().find(|folder| submodules.contains(folder)) {
            return Err(ToolError::refused(
                &change.path,
                format!("it is in the submodule {submodule}, so add the task there"),
            ));
        }
        let entry = match &change.after {
            None => format!("0 {}", "0".repeat(base.len())),
            Some(bytes) => {
                let blob = git.bytes(&["hash-object", "-w", "--stdin", "--path", change.path.as_str()], bytes)?;
                let mode = if change.mode.is_some_and(|mode| mode & 0o100 != 0) { "100755" } else { "100644" };
                format!("{mode} {}", String::from_utf8_lossy(&blob).trim())
            }
        };
        entries += &format!("{entry}\t{prefix}{}\0", change.path);
    }
    git.bytes(&["update-index", "-z", "--index-info"], entries.as_bytes())?;
    let tree = git.text(&["write-tree"])?;
    let nobody = git.text(&["var", "GIT_COMMITTER_IDENT"]).is_err();
    let identity: &[&str] = if nobody { &["-c", "user.name=runner", "-c", "user.email=runner@localhost"] } else { &[] };
    let commit = git.text(&[identity, &["commit-tree", &tree, "-p", base, "-m", message]].concat())?;

    // An existing branch is never moved. It may be this very change, from an attempt that was killed after its commit.
    for number in 1.. {
        let name = if number == 1 { format!("runner/{id}") } else { format!("runner/{id}-{number}") };
        let reference = format!("refs/heads/{name}");
        match git.commit_of(&reference) {
            Ok(there) if git.text(&["log", "-1", "--format=%T %P", &there])? == format!("{tree} {base}") => {
                return Ok(Delivered::Branch { name, commit: there });
            }
            Ok(_) => {}
            Err(_) => {
                return git.text(&["update-ref", &reference, &commit, ""]).map(|_| Delivered::Branch { name, commit });
            }
        }
    }
    unreachable!("a repository has finitely many branches")
}
