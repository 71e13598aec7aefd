//! Where a task works (the user's tree or a private copy), and how its commands run there.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Brief;
use super::brief::KEPT_VARIABLES;
use crate::config::Kind;
use crate::store::Store;
use crate::task::{Cause, Reason};
use crate::tools::{Confinement, Project, ProjectPath, Sandbox, SandboxSettings, Tools};
use crate::verify::{self, Suite, Tester};
use crate::workspace::obstacles::{self, LeftOut};
use crate::workspace::{Copier, Source, Tree, pushed};

#[derive(Clone, Copy)]
pub struct Site<'a>(pub(super) &'a Brief);

impl Site<'_> {
    /// The tree to work in: a private copy for a branch, a commit or a trial, and else the user's own.
    pub async fn tree(self, store: &Store) -> Result<Tree, Reason> {
        let Brief { request, agent, project, cancel, .. } = self.0;
        let to_branch = agent.kind == Kind::Edit && self.0.delivery().makes_branch() && !request.trial;
        if let Some(shared) = project.shared() {
            // Only a commit of the remote's will do. One of this clone's would be pushed along with the change.
            let commit = pushed::commit(project, &shared.remote, request.base.as_deref().unwrap_or("HEAD"))?;
            return self.copy(&Source::Commit(commit)).await;
        }
        if to_branch {
            obstacles::refuse_branch_in_the_way(project)?;
        }
        if let Some(revision) = request.base.as_deref().or(to_branch.then_some("HEAD")) {
            return self.copy(&Source::Commit(self.commit(revision)?)).await;
        }
        if agent.kind == Kind::Edit {
            LeftOut::of(project).refuse_named(&request.description)?;
        }
        let mut own = Tree::lock(store, project, cancel).await?;
        own.environment = request.environment.clone();
        if request.trial { self.copy(&Source::Files).await } else { Ok(own) }
    }

    pub fn commit(self, revision: &str) -> Result<String, Reason> {
        self.0.project.git().commit_of(revision).map_err(|error| {
            Reason::new(Cause::Settings, format!("`{revision}` is not a commit of this project ({error})"))
                .hint("a branch or --base needs a git repository with a commit; --deliver stage needs neither")
        })
    }

    pub async fn copy(self, source: &Source) -> Result<Tree, Reason> {
        // A scan runs nothing from the project, so its copy needs nothing but the files.
        self.copy_of(&self.0.project, &self.0.request.environment, source, self.0.agent.kind != Kind::Audit).await
    }

    /// A copy of `tree` that holds no files of credentials and no history.
    pub async fn copy_for_a_model(self, tree: &Tree, runs_commands: bool) -> Result<Tree, Reason> {
        self.copy_of(&tree.project, &tree.environment, &Source::FilesWithoutSecrets, runs_commands).await
    }

    /// A copy of `tree` for commands whose writes are to be thrown away. It has no installed packages.
    pub async fn scratch_copy(self, tree: &Tree) -> Result<Tree, Reason> {
        self.copy_of(&tree.project, &tree.environment, &Source::Files, false).await
    }

    async fn copy_of(
        self,
        project: &Project,
        environment: &BTreeMap<String, String>,
        source: &Source,
        runs_commands: bool,
    ) -> Result<Tree, Reason> {
        // `[copy] setup` may need the network. Only an amendment's copy holds code that an issue has had a say in.
        let sandbox =
            if self.0.request.amends.is_some() { self.0.sandbox_settings() } else { self.0.settings.sandbox.clone() };
        let copier = Copier {
            cache: &self.0.places.cache,
            project,
            settings: &self.0.settings.copy,
            environment,
            test: self.0.request.test.as_deref(),
            runs_commands,
            confine: &|command, tree| self.confinement_under(&sandbox, tree).apply(command),
        };
        copier.copy(source).await
    }

    pub fn tools(self, tree: &Tree) -> Tools {
        Tools { project: tree.project.clone(), masks: self.0.masks.clone() }
    }

    /// How every command of the task runs in `tree`.
    pub fn confinement(self, tree: &Tree) -> Confinement {
        self.confinement_under(&self.0.sandbox_settings(), tree)
    }

    fn confinement_under(self, sandbox: &SandboxSettings, tree: &Tree) -> Confinement {
        let Brief { request, settings, places, cancel, mark, .. } = self.0;
        // The worker may have been started in another project's virtual environment.
        let foreign = KEPT_VARIABLES[1..].iter().filter(|name| !request.environment.contains_key(**name));
        Confinement {
            dir: tree.project.root().to_owned(),
            env: tree.environment.clone(),
            without: settings.secret_variables().into_iter().chain(foreign.map(ToString::to_string)).collect(),
            sandbox: Sandbox::for_tests(sandbox, tree.project.root(), &places.hidden()).on_behalf_of(&self.0.project),
            cancel: cancel.clone(),
            mark: mark.clone(),
            leftovers: tree.leftovers.clone(),
        }
    }

    /// The test suites that cover these paths, or with none, the project.
    pub fn suites(self, tree: &Tree, about: &[ProjectPath]) -> Vec<Suite> {
        let Brief { request, settings, .. } = self.0;
        if request.no_test {
            return Vec::new();
        }
        verify::suites(&tree.project, &settings.test, request.test.as_deref(), about, &tree.environment)
    }

    pub fn tester(self, tree: &Tree, observe: impl Fn(verify::Event) + Send + Sync + 'static) -> Tester {
        Tester {
            project: tree.project.clone(),
            settings: self.0.settings.test.clone(),
            checks: if self.0.request.no_test { Default::default() } else { self.0.settings.checks.clone() },
            task: self.0.request.description.clone(),
            shelf: Some(verify::Shelf { folder: self.0.places.data.join("test-runs"), masks: self.0.masks.clone() }),
            timeout: self.0.request.test_timeout_seconds.map(Duration::from_secs),
            confinement: self.confinement(tree),
            results: self.0.results.clone(),
            observe: Box::new(observe),
        }
    }
}
