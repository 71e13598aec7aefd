//! The package managers, and the commands with which each locks and installs. Scripts are off wherever a manager allows.

use std::path::Path;

use crate::text::{self, pattern};
use crate::tools::{Project, ProjectPath};

#[derive(Debug, Clone, Copy)]
struct Kind {
    manifest: &'static str,
    /// Empty for a manager that is chosen when there is no lock file.
    lock_file: &'static str,
    command: &'static str,
    /// What brings the user's own environment up to date. Empty if `command` only locks.
    update: &'static str,
}

const fn kind(manifest: &'static str, lock_file: &'static str, command: &'static str, update: &'static str) -> Kind {
    Kind { manifest, lock_file, command, update }
}

const KINDS: [Kind; 14] = [
    kind(
        "package.json",
        "pnpm-lock.yaml",
        "pnpm install --ignore-scripts --no-frozen-lockfile --package-import-method=copy",
        "pnpm install",
    ),
    kind(
        "package.json",
        "yarn.lock",
        "if grep -q '^__metadata' yarn.lock; then yarn install --mode skip-build --no-immutable; else yarn install --ignore-scripts; fi",
        "yarn install",
    ),
    kind("package.json", "package-lock.json", "npm install --ignore-scripts --no-audit --no-fund", "npm install"),
    kind("package.json", "", "npm install --ignore-scripts --no-audit --no-fund --no-package-lock", "npm install"),
    kind("Cargo.toml", "Cargo.lock", "cargo fetch", "cargo fetch"),
    kind("Cargo.toml", "", "cargo fetch", "cargo fetch"),
    kind("pyproject.toml", "uv.lock", "uv lock", "uv sync"),
    kind("pyproject.toml", "poetry.lock", "poetry lock", "poetry install"),
    kind("pyproject.toml", "", "", "pip install -e ."),
    kind("go.mod", "go.sum", "go mod tidy", "go mod download"),
    kind("go.mod", "", "go mod tidy", "go mod download"),
    kind("Pipfile", "Pipfile.lock", "pipenv lock", ""),
    kind("Gemfile", "Gemfile.lock", "bundle lock", ""),
    kind(
        "composer.json",
        "composer.lock",
        "composer update --minimal-changes --no-install --no-scripts --no-plugins",
        "",
    ),
];

/// The manager of one manifest.
#[derive(Debug, Clone, PartialEq)]
pub struct Manager {
    /// Where its commands run. For a member of a workspace, that is the workspace's top.
    pub folder: ProjectPath,
    pub manifest: ProjectPath,
    pub lock_file: Option<ProjectPath>,
    /// Writes the lock file and, except for Python, installs. Empty where there is nothing to lock.
    pub command: &'static str,
    /// For the user to run. `None` if `runner` installs nothing with this manager.
    pub update: Option<String>,
}

impl Manager {
    pub fn of(project: &Project, manifest: &ProjectPath) -> Option<Self> {
        let (name, own) = (manifest.file_name(), manifest.folders().next()?);
        if name.ends_with(".txt") {
            let update = Some(format!("pip install -r {manifest}"));
            return Some(Self {
                folder: ProjectPath::default(),
                manifest: manifest.clone(),
                lock_file: None,
                command: "",
                update,
            });
        }
        let has = |folder: &ProjectPath, name: &str| project.absolute(&folder.join(name)).is_file();
        let kinds = || KINDS.iter().filter(|kind| kind.manifest == name);
        let locked_in = |folder: ProjectPath| {
            Some((kinds().find(|kind| !kind.lock_file.is_empty() && has(&folder, kind.lock_file))?, folder))
        };
        let is_unknown = ["bun.lock", "bun.lockb", "deno.lock", "pdm.lock"].iter().any(|lock| has(&own, lock));
        let unlocked = || Some((kinds().find(|kind| kind.lock_file.is_empty() && !is_unknown)?, own.clone()));
        // Each Go module has its own sums.
        let (kind, folder) = manifest
            .folders()
            .take(if name == "go.mod" { 1 } else { usize::MAX })
            .find_map(locked_in)
            .or_else(unlocked)?;
        let lock_file = if name == "go.mod" { "go.sum" } else { kind.lock_file };
        let place = if folder.as_str().is_empty() { String::new() } else { format!("cd {folder} && ") };
        Some(Self {
            manifest: manifest.clone(),
            lock_file: (!lock_file.is_empty()).then(|| folder.join(lock_file)),
            command: kind.command,
            update: (!kind.update.is_empty()).then(|| place + kind.update),
            folder,
        })
    }

    /// The manifest to edit for a package that `path` pins. Go pins its versions in the manifest itself.
    pub fn manifest_of(path: &str) -> Option<String> {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let kind = KINDS
            .iter()
            .find(|kind| kind.lock_file == name && !name.is_empty() || name == "go.mod" && kind.manifest == name)?;
        Some([folder, kind.manifest].concat())
    }

    pub fn is_for_python(&self) -> bool {
        self.manifest.file_name() == "pyproject.toml" || self.manifest.as_str().ends_with(".txt")
    }
}

/// The command that downloads what a test command lacked, judged by what that printed in `folder`.
pub fn download(folder: &Path, test: &str, output: &str) -> Option<String> {
    let (has, says) = (|name: &str| folder.join(name).exists(), |sign: &regex::Regex| sign.is_match(output));
    let lacks_modules = !has("node_modules")
        && says(pattern!(r"Cannot find (module|package)|not found|ERR_MODULE_NOT_FOUND|node_modules missing"));
    Some(
        match () {
            _ if has("Cargo.toml")
                && says(pattern!(r"--offline|offline mode|failed to (download|unpack)|no matching package")) =>
            {
                "cargo fetch"
            }
            _ if says(pattern!(r"GOPROXY=off")) => "go mod download",
            _ if has("pyproject.toml") && says(pattern!(r"(?i)network (connectivity is|was) disabled")) => "uv sync",
            _ if lacks_modules && has("pnpm-lock.yaml") => {
                "pnpm install --frozen-lockfile --ignore-scripts --package-import-method=copy"
            }
            _ if lacks_modules && has("yarn.lock") && !has(".yarnrc.yml") => {
                "yarn install --frozen-lockfile --ignore-scripts"
            }
            _ if lacks_modules && has("package-lock.json") => "npm ci --ignore-scripts --no-audit --no-fund",
            // These find out what they need only as they run, so the command itself runs once, on the code as it was found.
            _ if pattern!(r"\b(mvnw?|gradlew?)\b").is_match(test)
                && says(pattern!(
                    r"Could not (transfer|resolve)|could not be resolved|UnknownHost|Failed to fetch"
                )) =>
            {
                test
            }
            _ => return None,
        }
        .to_owned(),
    )
}

/// Whether a manager failed because its registry could not be reached, which no other edit would mend.
pub fn is_outage(output: &str) -> bool {
    pattern!(
        r"(?i)ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|ECONNRESET|connection (refused|reset|broken)|(could not|couldn.t|failed to) (connect|resolve host|fetch)|dns error|name resolution|no such host|error sending request|timed out|(status|error|code|E|got|HTTP/\S+) ?\(?(429|50[234])\b|Service Unavailable|All attempts to connect"
    )
    .is_match(output)
}

/// What a manager said about its failure.
pub fn complaint(output: &str) -> String {
    let plain = anstream::adapter::strip_str(output).to_string();
    let is_chatter = pattern!(
        r"(?i)^\W*(warn|notice|\[notice|progress|updating|downloading|collecting|using |looking in|npm (warn|notice)|npm error (A complete log|Log files)|at )"
    );
    let lines = plain.lines().map(str::trim).filter(|line| !line.is_empty() && !is_chatter.is_match(line));
    text::head_and_tail(&Vec::from_iter(lines).join("\n"), 1200).into_owned()
}
