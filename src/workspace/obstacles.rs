//! What would make a right edit fail in the end, found before a call is paid for.

use std::collections::HashSet;

use super::Tree;
use crate::task::{Cause, Reason};
use crate::text;
use crate::tools::{Change, Project, ProjectPath};

/// Git keeps branches as files, so the branch `runner` leaves no room for `runner/1`.
pub fn refuse_branch_in_the_way(project: &Project) -> Result<(), Reason> {
    if project.git().commit_of("refs/heads/runner").is_err() {
        return Ok(());
    }
    Err(Reason::new(Cause::Settings, "git cannot make a branch runner/ID while there is a branch named `runner`")
        .hint("rename that one with `git branch -m runner NEW-NAME`, or use --deliver stage"))
}

/// The tracked files that a sparse checkout leaves out of the tree.
pub struct LeftOut(Vec<ProjectPath>);

impl LeftOut {
    pub fn of(project: &Project) -> Self {
        let git = project.git();
        let is_sparse =
            project.in_git() && git.text(&["config", "--bool", "core.sparseCheckout"]).is_ok_and(|on| on == "true");
        let listed = is_sparse.then(|| git.text(&["ls-files", "-t", "-z"]).ok()).flatten().unwrap_or_default();
        let skipped = listed.split('\0').filter_map(|entry| entry.strip_prefix("S ")).map(ProjectPath::trusted);
        Self(skipped.filter(|path| !project.absolute(path).exists()).collect())
    }

    /// Refuses a task whose text names such a file by its path.
    pub fn refuse_named(&self, text: &str) -> Result<(), Reason> {
        let words = text.split(|c: char| c.is_whitespace() || "`'\"():,;".contains(c));
        let words: HashSet<&str> = words.map(|word| word.trim_start_matches("./").trim_end_matches('.')).collect();
        self.refuse(|path| path.as_str().contains(['/', '.']) && words.contains(path.as_str()))
    }

    /// Refuses to create a file that git knows with other content.
    pub fn refuse_created(project: &Project, changes: &[Change]) -> Result<(), Reason> {
        let new: HashSet<_> = changes.iter().filter(|change| change.before.is_none()).map(|new| &new.path).collect();
        if new.is_empty() { Ok(()) } else { Self::of(project).refuse(|path| new.contains(path)) }
    }

    fn refuse(&self, is_needed: impl Fn(&ProjectPath) -> bool) -> Result<(), Reason> {
        let Some(path) = self.0.iter().find(|path| is_needed(path)) else { return Ok(()) };
        let folder = path.folders().next().unwrap_or_default();
        Err(Reason::new(Cause::Conflict, format!("{path} is outside your sparse checkout"))
            .hint(format!("bring it in with `git sparse-checkout add {folder}`, or use --deliver branch")))
    }
}

/// Refuses a copy whose tests printed `failures` for want of a file that only `original` has, because git ignores it.
pub fn refuse_missing_ignored_file(original: &Project, copy: &Tree, failures: &str) -> Result<(), Reason> {
    let signs = ["no module named", "cannot import name", "cannot find", "can't open", "cannot open", "cannot load"];
    let signs = [&signs[..], &["no such file", "not found", "couldn't read", "to resolve", "to load", "no matching"]];
    let is_about_absence = |line: &&str| signs.concat().iter().any(|sign| line.to_lowercase().contains(sign));
    let errors: Vec<&str> = failures.lines().filter(is_about_absence).collect();
    if errors.is_empty() {
        return Ok(());
    }
    let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    let ignored = original.git().text(&list).unwrap_or_default();
    let ignored = ignored.split_terminator('\0').map(|path| ProjectPath::trusted(path.trim_end_matches('/')));
    for path in ignored.filter(|path| !copy.project.absolute(path).exists()) {
        // Code names a module without its ending, as in `pkg._version` or `./generated`.
        let name = path.file_name().split('.').find(|part| !part.is_empty()).unwrap_or_default();
        let names_it =
            |line: &&&str| line.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).any(|word| word == name);
        if let Some(error) = errors.iter().find(names_it).filter(|_| !name.is_empty()) {
            let error = text::headline(error, 300);
            let message = format!("the tests cannot run in a private copy, which lacks the ignored {path}: {error}");
            return Err(Reason::new(Cause::CopyUnusable, message).hint(format!(
                "add \"{path}\" to `carry` under [copy] in .runner/config.toml, or have `setup` there make it"
            )));
        }
    }
    Ok(())
}
