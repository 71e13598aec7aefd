//! A team: PostgreSQL, a bare remote, a person with a clone of the calculator, and machines with homes of their own.

use std::path::PathBuf;

use super::World;
use super::postgres::Postgres;
use super::provider::{Format, Provider};
use super::site::Daemon;

pub struct Team {
    pub database: Postgres,
    pub provider: Provider,
    /// Has no key for a model.
    pub person: World,
    pub remote: PathBuf,
}

impl Team {
    pub fn with(provider: Provider) -> Self {
        let database = Postgres::start();
        let person = World::calc().env("RUNNER_DB", database.url());
        let remote = person.outside("remotes").join("calc.git");
        person.commit().git(&["config", "user.email", "ada@example.com"]);
        person.git(&["clone", "-q", "--bare", "-c", "core.logAllRefUpdates=true", ".", remote.to_str().unwrap()]);
        person.git(&["remote", "add", "origin", remote.to_str().unwrap()]);
        person.git(&["push", "-qu", "origin", "main"]);
        Self { database, provider, person, remote }
    }

    /// A machine that has a key, and no clone. Its settings name the remote in another spelling than the person's.
    pub fn host(&self) -> World {
        let host = World::empty().env("RUNNER_DB", self.database.url());
        host.user_settings(&format!("[worker]\nrepos = ['file://{}/']\n", self.remote.display()));
        host.using(&self.provider, Format::Anthropic)
    }

    /// A second person, with a fresh clone.
    pub fn colleague(&self) -> World {
        let colleague = World::empty().env("RUNNER_DB", self.database.url());
        std::fs::remove_dir(colleague.project.join(".runner")).unwrap();
        colleague.git(&["clone", "-q", self.remote.to_str().unwrap(), "."]);
        colleague
    }

    /// Runs git in the remote.
    pub fn git(&self, args: &[&str]) -> String {
        self.person.git(&[&["-C", self.remote.to_str().unwrap()], args].concat())
    }

    pub fn task_branches(&self) -> Vec<String> {
        self.git(&["for-each-ref", "--format=%(refname:short)", "refs/heads/runner/"]).lines().map(Into::into).collect()
    }
}

impl World {
    /// Starts `run --forever`. Nobody reads its output, which would fill a pipe.
    pub fn lasting_worker(&self) -> Daemon {
        let log = std::fs::File::create(self.home.join("worker.log")).unwrap();
        Daemon(self.command(&["run", "--forever"]).stderr(log).spawn().unwrap())
    }
}
