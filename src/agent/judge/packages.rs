//! After an edit to a manifest: has the project's package manager lock and install, in a copy of its own.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use crate::agent::job::Job;
use crate::packages::{self, Dependency, Manager};
use crate::task::{Cause, Reason};
use crate::text::{self, pattern};
use crate::tools::{Change, Command, Exit, ProjectPath, Purpose};
use crate::verify::Installed;
use crate::workspace::{Tree, cancelled};

const TIMEOUT: Duration = Duration::from_secs(1800);
/// Poetry has no option against building, but it needs virtualenv for that, which knows no creator of this name.
const NO_BUILDS: &str = "no-builds";

#[derive(Default)]
pub struct Packages {
    /// The edit, with the lock files that the managers wrote.
    pub changes: Vec<Change>,
    pub dependencies: Vec<Dependency>,
    pub installed: Option<Installed>,
    pub notes: Vec<String>,
    /// Why the tests do not see the packages that the edit asks for.
    pub doubts: Vec<String>,
}

/// Unless `may_grow`, the edit has its lock files already.
pub async fn install(job: &Job, tree: &Tree, changes: &[Change], may_grow: bool) -> Result<Packages, Reason> {
    let mut done = Packages { changes: changes.to_vec(), ..Packages::default() };
    let (mut copy, mut manifests) = (None::<Tree>, Vec::new());
    for (change, mut wanted) in changes.iter().filter_map(|change| Some((change, packages::changed(change)?))) {
        let (manifest, fixes_a_finding) = (&change.path, job.plan.request.fixes.is_some());
        let manager =
            Manager::of(&tree.project, manifest).filter(|manager| manager.update.is_some() || fixes_a_finding);
        let is_for_python = manager.as_ref().is_some_and(Manager::is_for_python);
        let to_build = wanted.iter().find(|new| is_for_python && (new.source != "PyPI" || new.name.starts_with('-')));
        let to_build =
            to_build.map(|new| format!("`{}` is not from PyPI, and building it would run its code", new.name));
        let why_not = match manager {
            _ if job.plan.request.is_from_issue() => Some("the task comes from an issue".into()),
            _ if to_build.is_some() => to_build,
            _ if packages::changes_the_build(change) => {
                Some("the edit also changes how the project is built, and locking could run that".into())
            }
            None => Some(format!("runner has no package manager for {manifest}")),
            Some(manager) => {
                job.plan.refuse_without_sandbox()?;
                let copy = match &mut copy {
                    Some(copy) => copy,
                    none => none.insert(job.site().copy_for_packages(tree).await?),
                };
                let why_not = Installer { job, tree, manager: &manager, may_grow }
                    .run(copy, &mut done.changes, &mut wanted)
                    .await?;
                manifests.extend(why_not.is_none().then(|| manifest.clone()));
                let update = manager.update.filter(|_| why_not.is_none());
                done.notes.extend(update.map(|update| {
                    format!("your own environment is unchanged: once you have this change, run `{update}`")
                }));
                why_not
            }
        };
        // Python's new packages lie over the old environment, which loses nothing.
        if packages::removes_any(change) && (is_for_python || why_not.is_some()) {
            done.doubts.push(format!("the tests still saw what the edit removes from {manifest}"));
        }
        let why_not = why_not.filter(|_| !wanted.is_empty());
        done.doubts
            .extend(why_not.map(|why| format!("nothing was installed, so the tests saw the old packages: {why}")));
        done.dependencies.extend(wanted);
    }
    let is_unasked = |path: &&ProjectPath| {
        Manager::manifest_of(path.as_str()).is_some_and(|manifest| {
            changes.iter().all(|change| change.path.file_name() != ProjectPath::trusted(&manifest).file_name())
        })
    };
    if let Some(lock_file) = changes.iter().map(|change| &change.path).find(is_unasked).filter(|_| may_grow) {
        return Err(crate::edit::refused(format!(
            "{lock_file} is written by the package manager: change only the manifest"
        )));
    }
    done.notes.dedup();
    done.installed = copy.map(|tree| Installed { confinement: job.site().confinement(&tree), tree, manifests });
    Ok(done)
}

struct Installer<'a> {
    job: &'a Job,
    /// The copy that still has the old packages.
    tree: &'a Tree,
    manager: &'a Manager,
    may_grow: bool,
}

impl Installer<'_> {
    /// Returns why nothing was installed, if nothing was.
    async fn run(
        &self,
        copy: &mut Tree,
        changes: &mut Vec<Change>,
        wanted: &mut [Dependency],
    ) -> Result<Option<String>, Reason> {
        let Manager { manifest, lock_file, command, folder, update } = self.manager;
        changes.retain(|change| !self.may_grow || Some(&change.path) != lock_file.as_ref());
        // The network is open here, so the model's code is left out wherever a manager might run some.
        let reads_code = ["Cargo.toml", "go.mod"].contains(&manifest.file_name());
        let is_needed = |change: &&Change| {
            reads_code || change.path.file_name() == manifest.file_name() || Some(&change.path) == lock_file.as_ref()
        };
        let placed = Vec::from_iter(changes.iter().filter(is_needed).cloned());
        let unshare =
            if manifest.file_name() == "package.json" { "[ -L node_modules ] && rm node_modules\n" } else { "" };
        let has_environment = copy.project.absolute(folder).join(".venv").exists();
        let uses_uv_run =
            self.job.site().suites(self.tree, &[]).iter().any(|suite| suite.to_string().contains("uv run"));
        let command = if *command == "uv lock" && uses_uv_run && !has_environment { "uv sync" } else { command };
        let mut script = format!("{unshare}{command}");
        self.tree.put(&[])?;
        if command.starts_with("uv ") {
            // Building a package runs its code, so only those that the project built already may be built.
            let old_lock = lock_file.iter().flat_map(|path| fs::read_to_string(self.tree.project.absolute(path)));
            script += " --no-build";
            for name in packages::built_from_source(&String::from_iter(old_lock)) {
                script += &format!(" --no-binary-package={}", shlex::try_quote(&name).unwrap_or_default());
            }
        } else if command.starts_with("poetry ") {
            script = format!("POETRY_VIRTUALENVS_CREATE=false VIRTUALENV_CREATOR={NO_BUILDS} {script}");
        }
        if !command.is_empty() && !self.command(copy, &placed, command, &script).await? {
            return Ok(Some(format!(
                "`{}` is not installed",
                command.rsplit("else ").next().unwrap_or(command).split(' ').next().unwrap_or(command)
            )));
        }

        let is_kept = |path: &&ProjectPath| {
            self.tree.files().digest(path).is_some() || path.file_name() == "go.sum" || *path == manifest
        };
        for path in
            [manifest].into_iter().chain(lock_file).filter(|_| self.may_grow && !command.is_empty()).filter(is_kept)
        {
            let written =
                Change { after: copy.project.bytes(path)?, ..crate::edit::untouched(&self.tree.project, path)? };
            changes.retain(|change| change.path != *path);
            changes.extend((written.before != written.after).then_some(written));
        }
        let read = |path: &ProjectPath| fs::read_to_string(copy.project.absolute(path)).unwrap_or_default();
        let lock = lock_file.as_ref().map(read).unwrap_or_default();
        wanted.iter_mut().for_each(|dependency| dependency.note_locked(&lock));
        match update {
            None => Ok(Some(format!("runner only has {} written", lock_file.as_ref().unwrap_or(manifest)))),
            Some(_) if self.manager.is_for_python() && !wanted.is_empty() => {
                self.python_packages(copy, &placed, wanted, &lock).await
            }
            Some(_) => Ok(None),
        }
    }

    /// An environment may lie outside the project, so new packages go into a folder that is searched before it.
    async fn python_packages(
        &self,
        copy: &mut Tree,
        placed: &[Change],
        wanted: &[Dependency],
        lock: &str,
    ) -> Result<Option<String>, Reason> {
        let manifest = placed
            .iter()
            .find(|change| change.path == self.manager.manifest)
            .and_then(|change| change.after.as_deref());
        let declared = packages::declared(self.manager.manifest.as_str(), &text::decode(manifest.unwrap_or_default()));
        let mut locked = BTreeMap::<String, Vec<String>>::new();
        let exact = declared.iter().filter(|(_, version)| lock.is_empty() && pattern!(r"^==[\w.]+$").is_match(version));
        for pin in packages::locked_python_packages(lock)
            .into_iter()
            .chain(exact.map(|(name, version)| format!("{name}{version}")))
        {
            locked.entry(pin.split('=').next().unwrap_or_default().into()).or_default().push(pin);
        }
        let pins = locked.into_values().filter(|versions| versions.len() == 1).flatten();
        // Poetry's way of writing versions is not pip's, and its lock file has chosen one already.
        let asked = |Dependency { name, version, .. }: &Dependency| {
            format!(
                "{name}{}",
                if pattern!(r"^([\[<>=!;]|~=)").is_match(version) && !version.contains(" and ") { version } else { "" }
            )
        };
        let indexes = declared
            .iter()
            .filter(|(name, _)| name.contains("-index-url"))
            .map(|(name, address)| format!("{name} {}", address.trim_start_matches('=')));
        let requirements =
            Vec::from_iter(indexes.chain(wanted.iter().filter(|dependency| dependency.name != "python").map(asked)));

        let folder = copy.layout.cache.join("packages").join(text::digest(self.manager.manifest.as_str()));
        let _ = fs::remove_dir_all(&folder);
        let written = fs::create_dir_all(&folder)
            .and_then(|()| fs::write(folder.join("wanted"), requirements.join("\n")))
            .and_then(|()| fs::write(folder.join("pins"), Vec::from_iter(pins).join("\n")));
        written.map_err(|error| Reason::new(Cause::Environment, format!("{}: {error}", folder.display())))?;
        let suites = String::from_iter(self.job.site().suites(self.tree, &[]).iter().map(|suite| format!("{suite} ")));
        let named = pattern!(r"(?:^| )(/\S*bin/python[\d.]*) ").captures(&suites).map(|found| found[1].to_owned());
        let script = format!(
            r#"for python in {} .venv/bin/python venv/bin/python "$VIRTUAL_ENV/bin/python" "$(command -v python3)"; do [ -x "$python" ] && break; done
            target={}
            set -- --target "$target" --only-binary :all: -r "$target/wanted" -c "$target/pins"
            if [ ! -f uv.lock ] && "$python" -m pip --version >/dev/null; then "$python" -m pip install --retries 1 --disable-pip-version-check "$@"
            else uv pip install --link-mode copy --python "$python" "$@"; fi"#,
            named.unwrap_or_default(),
            shlex::try_quote(&folder.to_string_lossy()).unwrap_or_default(),
        );
        if !self.command(copy, placed, &format!("pip install {}", requirements.join(" ")), &script).await? {
            return Ok(Some("neither pip nor uv is installed".into()));
        }
        let own = copy.environment.remove("PYTHONPATH").into_iter();
        copy.environment
            .insert("PYTHONPATH".into(), Vec::from_iter(own.chain([folder.display().to_string()])).join(":"));
        Ok(None)
    }

    /// Runs `script`, which the report calls `name`. False if its program is not installed.
    async fn command(&self, copy: &Tree, placed: &[Change], name: &str, script: &str) -> Result<bool, Reason> {
        let (job, started) = (self.job, self.job.begin("install", name));
        let command =
            job.site().confinement_for(Purpose::Packages, copy).apply(Command::shell(format!("exec 2>&1\n{script}")));
        // The queue tries again by itself, and has more patience.
        let command = command.env("npm_config_fetch_retries", "0").env("CARGO_NET_RETRY", "1").timeout(TIMEOUT);
        let ended = copy.prepare(command.dir(copy.project.absolute(&self.manager.folder)), placed).await?;
        job.record("install", started.elapsed(), name, &ended.stdout)?;
        let said = packages::complaint(&ended.stdout);
        match ended.exit {
            Exit::Code(0) => Ok(true),
            Exit::Code(127) => Ok(false),
            Exit::Cancelled => Err(cancelled()),
            _ if ended.stdout.contains(NO_BUILDS) => Err(Reason::new(
                Cause::EditRefused,
                "a package that the edit needs has no wheel, and building it would run its code",
            )
            .hint("if you trust it, add it yourself with `poetry add`, and retry")),
            exit if exit == Exit::TimedOut || packages::is_outage(&ended.stdout) => {
                Err(Reason::new(Cause::Environment, format!("`{name}` could not reach its registry:\n{said}"))
                    .hint("the reply is kept, and `runner run` tries again with no further call"))
            }
            _ => Err(Reason::new(
                Cause::EditRefused,
                format!("the packages that the edit asks for cannot be installed. `{name}` says:\n{said}"),
            )),
        }
    }
}
