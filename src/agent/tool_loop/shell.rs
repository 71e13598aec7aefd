//! The `bash` tool: contained, without TCP, and unable to read the project that its copy was made from.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::agent::Brief;
use crate::agent::brief::KEPT_VARIABLES;
use crate::config::Kind;
use crate::task::{Cause, Reason};
use crate::tools::{Command, Sandbox};
use crate::workspace::Tree;

const TIMEOUT: Duration = Duration::from_secs(300);

pub fn is_allowed(brief: &Brief) -> Result<(), Reason> {
    let status = sandbox(brief, brief.project.root(), &[]).status();
    if status.is_enforced() || brief.settings.sandbox.uncontained_shell {
        return Ok(());
    }
    let file = brief.places.config.join("config.toml");
    Err(Reason::new(Cause::Settings, format!("a model gets no shell here, because there is {status}")).hint(format!(
        "use --mode tools, or accept the risk with `uncontained_shell = true` under [sandbox] in {}",
        file.display()
    )))
}

pub fn sandbox(brief: &Brief, root: &Path, hidden: &[PathBuf]) -> Sandbox {
    Sandbox::for_shell(&brief.settings.sandbox, root, brief.agent.kind == Kind::Edit, hidden)
}

pub fn command(brief: &Brief, copy: &Tree, line: &str) -> Command {
    let has_bash = |path: &String| std::env::split_paths(path).any(|folder| folder.join("bash").exists());
    let shell = if copy.environment.get("PATH").is_some_and(has_bash) { "bash" } else { "/bin/sh" };
    let sandbox = sandbox(brief, copy.project.root(), &hidden(brief, copy));
    brief.site().confinement(copy).apply(Command::program([shell, "-c", line]).timeout(TIMEOUT)).sandbox(sandbox)
}

/// Where the secret files that the copy lacks can be found: the original, its history, and other copies.
fn hidden(brief: &Brief, copy: &Tree) -> Vec<PathBuf> {
    let original = brief.project.root();
    let environments = KEPT_VARIABLES[1..].iter().filter_map(|name| copy.environment.get(*name)).map(Path::new);
    let needed = Vec::from_iter(environments.filter(|path| *path != original).chain([copy.project.root()]));
    let mut hidden = brief.places.hidden();
    hidden.extend(original.ancestors().map(|folder| folder.join(".git")));
    let mut pending = Vec::from_iter(brief.places.cache.join("copies").canonicalize());
    pending.push(original.to_owned());
    while let Some(path) = pending.pop() {
        if !needed.iter().any(|needed| needed.starts_with(&path)) {
            hidden.push(path);
        } else if !needed.contains(&path.as_path()) {
            let entries = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            pending.extend(entries.filter(|entry| !entry.is_symlink()));
        }
    }
    hidden
}
