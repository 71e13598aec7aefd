//! Makes a task's private copies, and says how its commands run in them.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::agent::plan::{KEPT_VARIABLES, Plan};
use crate::config::{Kind, Settings};
use crate::task::{Cause, Reason};
use crate::tools::{Change, Command, Confinement, Containment, Exit, ProjectPath, Purpose, Sandbox, Tools};
use crate::verify::{self, Suite, Tester};
use crate::workspace::obstacles::{self, LeftOut};
use crate::workspace::{Copier, Source, Tree, cancelled, commit_named, pushed, redirect_imports};
use crate::{edit, lang, text};
use std::path::{Path, PathBuf};

const SETUP_TIMEOUT: Duration = Duration::from_secs(1800);
/// What ties together the commands of one attempt, or of one preview.
#[derive(Clone)]
pub struct Control {
    pub cancel: CancellationToken,
    /// A tag on every process that it starts, so that they can be found after a crash.
    pub mark: String,
}

impl Control {
    /// For a command that works on no task.
    pub fn new(cancel: CancellationToken) -> Self {
        Self { cancel, mark: format!("process-{}", std::process::id()) }
    }
}

#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub plan: &'a Plan,
    pub control: &'a Control,
}

impl Site<'_> {
    /// What the task starts from.
    pub fn source(self) -> Result<Source, Reason> {
        let Plan { request, agent, project, course, .. } = self.plan;
        let to_branch = agent.kind == Kind::Edit && course.delivery.makes_branch() && !request.trial;
        // A scan runs nothing from the project, so its copy needs nothing but the files.
        let commit = if agent.kind == Kind::Audit { Source::BareCommit } else { Source::Commit };
        if let Some(shared) = project.shared() {
            // Only a commit of the remote's will do. One of this clone's would be pushed along with the change.
            return Ok(commit(pushed::commit(project, &shared.remote, course.base.as_deref().unwrap_or("HEAD"))?));
        }
        if to_branch {
            obstacles::refuse_branch_in_the_way(project)?;
        }
        if let Some(revision) = course.base.as_deref().or(to_branch.then_some("HEAD")) {
            return commit_named(project, revision).map(commit);
        }
        if agent.kind == Kind::Edit {
            LeftOut::of(project).refuse_named(&request.description)?;
        }
        Ok(Source::Files)
    }

    /// The tree to work in. Only work that writes nothing and runs nothing reads the user's own files.
    pub async fn tree(self, source: &Source, needs_a_copy: bool) -> Result<Tree, Reason> {
        if *source == Source::Files && !needs_a_copy && self.plan.agent.gather.commands.is_empty() {
            return Ok(Tree::in_place(&self.plan.project));
        }
        self.copy(source).await
    }

    pub async fn copy(self, source: &Source) -> Result<Tree, Reason> {
        let tree = self.copy_with(self.copier(), source, &self.plan.request.environment)?;
        if matches!(source, Source::BareCommit(_)) { Ok(tree) } else { self.set_up(tree).await }
    }

    /// A copy of what `tree` holds now, with no files of credentials and no history.
    pub async fn copy_for_a_model(self, tree: &Tree, runs_commands: bool) -> Result<Tree, Reason> {
        let copier = Copier { project: &tree.project, ..self.copier() };
        let environment = if tree.is_copy() { &tree.environment } else { &self.plan.request.environment };
        let copy = self.copy_with(copier, &Source::FilesWithoutSecrets, environment)?;
        if runs_commands { self.set_up(copy).await } else { Ok(copy) }
    }

    /// Another copy like `tree`, in which other packages can be installed.
    pub async fn copy_for_packages(self, tree: &Tree) -> Result<Tree, Reason> {
        let (copier, source) = (
            Copier { is_for_new_packages: true, ..self.copier() },
            tree.base.clone().map_or(Source::Files, Source::Commit),
        );
        let copy = self.set_up(self.copy_with(copier, &source, &self.plan.request.environment)?).await?;
        // What the user has saved since `tree` was made stays out, or it would count as the edit's doing.
        let bare = tree.bare();
        bare.put(&[])?;
        let as_tested = |path: &ProjectPath| {
            Some(Change { after: bare.project.bytes(path).ok()?, ..edit::untouched(&copy.project, path).ok()? })
        };
        let unsaved = Vec::from_iter(copy.files().changed_since(&bare.files()).filter_map(as_tested));
        Ok(copy.on(&unsaved).on(&tree.with_earlier_changes(&[])))
    }

    /// A clean copy for one command, to be reset after it: `tree` itself, if that is one.
    pub fn scratch_copy(self, tree: &Tree) -> Result<Tree, Reason> {
        if tree.is_copy() {
            Ok(tree.clone())
        } else {
            self.copy_with(self.copier(), &Source::Files, &self.plan.request.environment)
        }
    }

    fn copier(&self) -> Copier<'_> {
        let Plan { places, project, settings, .. } = self.plan;
        let may_link = matches!(settings.sandbox.status(Purpose::Tests), Containment::Landlock { .. });
        Copier { places, owner: project, project, settings: &settings.copy, is_for_new_packages: false, may_link }
    }

    fn copy_with(
        self,
        copier: Copier<'_>,
        source: &Source,
        environment: &BTreeMap<String, String>,
    ) -> Result<Tree, Reason> {
        let mut tree = tokio::task::block_in_place(|| copier.copy(source))?;
        let moved = |path: &str| {
            tree.moved(Path::new(path))
                .filter(|moved| moved.exists())
                .map_or(path.into(), |moved| moved.display().to_string())
        };
        let moved =
            |(name, value): (&String, &String)| (name.clone(), Vec::from_iter(value.split(':').map(moved)).join(":"));
        tree.environment = environment.iter().map(moved).collect();
        tree.layout
            .outside
            .extend(KEPT_VARIABLES[1..].iter().filter_map(|name| tree.environment.get(*name)).map(PathBuf::from));
        // Whoever types a test command means the files that it names to be read.
        let named =
            self.plan.request.test.iter().flat_map(|line| shlex::split(line).unwrap_or_default()).map(PathBuf::from);
        let is_script = |file: &PathBuf| {
            file.is_absolute() && file.is_file() && lang::is_code(&file.to_string_lossy()) && tree.moved(file).is_none()
        };
        tree.layout.outside.extend(Vec::from_iter(named.filter(is_script)));
        redirect_imports(&mut tree, copier.project, &self.commands());
        Ok(tree)
    }

    async fn set_up(self, tree: Tree) -> Result<Tree, Reason> {
        let Some(setup) = &self.plan.settings.copy.setup else { return Ok(tree) };
        self.plan.refuse_without_sandbox()?;
        let confinement = self.online(Purpose::UsersCommand, &tree).unwrap_or_else(|| self.confinement(&tree));
        let output = tree.prepare(confinement.apply(Command::shell(setup).timeout(SETUP_TIMEOUT)), &[]).await?;
        let said = text::head_and_tail(&[output.stdout, output.stderr].concat(), 2000).into_owned();
        let cause =
            if said.to_lowercase().contains("no space left on device") { Cause::NoRoom } else { Cause::CopyUnusable };
        match output.exit {
            Exit::Code(0) => Ok(tree),
            Exit::Cancelled => Err(cancelled()),
            exit => Err(Reason::new(cause, format!("the set-up command `{setup}` ended with {exit}:\n{said}"))
                .hint("mend `setup` under [copy] in .runner/config.toml, and retry")),
        }
    }

    /// The command lines that the user has given or set.
    fn commands(self) -> Vec<String> {
        let Settings { test, checks, copy, scan, .. } = &*self.plan.settings;
        let tests = self.plan.request.test.iter().chain(&test.command).chain(test.paths.values()).chain(&copy.setup);
        let others = checks
            .gates
            .iter()
            .chain(&checks.fix)
            .map(|check| &check.0)
            .chain(scan.tools.iter().map(|tool| &tool.command));
        tests.chain(others).cloned().collect()
    }

    pub fn tools(self, tree: &Tree) -> Tools {
        Tools { project: tree.project.clone(), masks: self.plan.masks.clone() }
    }

    /// How the project's own commands run in `tree`.
    pub fn confinement(self, tree: &Tree) -> Confinement {
        self.confinement_for(
            if self.plan.request.is_from_issue() { Purpose::StrangersTests } else { Purpose::Tests },
            tree,
        )
    }

    /// With the network open. `None` if the tree may hold code that a stranger has had a say in.
    fn online(self, purpose: Purpose, tree: &Tree) -> Option<Confinement> {
        let request = &self.plan.request;
        (!request.is_from_issue() || request.amends.is_none()).then(|| self.confinement_for(purpose, tree))
    }

    pub fn confinement_for(self, purpose: Purpose, tree: &Tree) -> Confinement {
        let (Plan { settings, places, .. }, Control { cancel, mark }) = (self.plan, self.control);
        // The worker may have been started in another project's virtual environment.
        let foreign = KEPT_VARIABLES[1..].iter().filter(|name| !tree.environment.contains_key(**name));
        let root = tree.project.root().to_owned();
        Confinement {
            dir: root.clone(),
            env: tree.environment.clone(),
            without: settings.secret_variables().into_iter().chain(foreign.map(ToString::to_string)).collect(),
            sandbox: Sandbox {
                settings: settings.sandbox.clone(),
                purpose,
                root,
                layout: tree.layout.clone(),
                forbidden: places.forbidden(),
                commands: self.commands(),
            },
            cancel: cancel.clone(),
            mark: mark.clone(),
        }
    }

    /// The test suites that cover these paths, or with none, the project.
    pub fn suites(self, tree: &Tree, about: &[ProjectPath]) -> Vec<Suite> {
        let Plan { request, settings, .. } = self.plan;
        if request.no_test {
            return Vec::new();
        }
        verify::suites(&tree.project, &settings.test, request.test.as_deref(), about, &tree.environment)
    }

    pub fn tester(self, tree: &Tree, observe: impl Fn(verify::Event) + Send + Sync + 'static) -> Tester {
        Tester {
            tree: tree.clone(),
            settings: self.plan.settings.test.clone(),
            checks: if self.plan.request.no_test { Default::default() } else { self.plan.settings.checks.clone() },
            task: self.plan.request.description.clone(),
            run_cache: Some(verify::TestRunCache {
                folder: self.plan.places.data.join("test-runs"),
                masks: self.plan.masks.clone(),
            }),
            timeout: self.plan.request.test_timeout_seconds.map(Duration::from_secs),
            confinement: self.confinement(tree),
            downloads: self.online(Purpose::Packages, tree),
            installed: None,
            observe: Box::new(observe),
        }
    }
}
