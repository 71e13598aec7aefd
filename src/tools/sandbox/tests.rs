use std::fs;

use super::*;
use crate::tools::Command;

/// A machine with no sandbox skips the tests of it, unless `RUNNER_NEEDS_SANDBOX` is set, as it is in CI.
pub fn is_in_force(sandbox: &Sandbox) -> bool {
    let status = sandbox.status();
    assert!(status.is_enforced() || std::env::var_os("RUNNER_NEEDS_SANDBOX").is_none(), "{status}");
    status.is_enforced()
}

/// A home that holds a key, a queue and a project, all in the temporary folder.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        for file in [".ssh/id", ".profile", "data/tasks.db", "project/code", ".cache/runner/copy", ".cache/tool/x"] {
            fs::create_dir_all(home.path(file).parent().unwrap()).unwrap();
            fs::write(home.path(file), "text").unwrap();
        }
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn sandbox(&self, settings: &str) -> Sandbox {
        Sandbox::for_tests(&toml::from_str(settings).unwrap(), &self.path("project"), &[self.path("data/tasks.db")])
    }

    async fn check(&self, sandbox: Sandbox, allowed: &[&str], refused: &[&str]) {
        if !is_in_force(&sandbox) {
            return;
        }
        for line in allowed.iter().chain(refused) {
            let command = Command::shell(line).dir(self.path("project")).env("HOME", self.0.path());
            let command = command.env("PATH", "/usr/bin:/bin").without("XDG_CACHE_HOME").without("CARGO_HOME");
            let output = command.sandbox(sandbox.clone()).run().await.unwrap();
            assert_eq!(output.exit.success(), allowed.contains(line), "{line}: {}", output.stderr);
        }
    }
}

#[tokio::test]
async fn tests_write_only_to_the_project_temporary_folders_and_caches() {
    let home = Home::new();
    let allowed = ["mkdir a && echo > a/b && mv a/b c", "rm $(mktemp)", "echo > ~/.cache/tool/y", "cat ~/.profile"];
    let refused = ["echo > ~/new", "echo > ../new", "echo >> ~/.profile", "echo > ~/.cache/runner/copy"];
    home.check(home.sandbox(""), &allowed, &refused).await;
}

#[tokio::test]
async fn credentials_and_the_queue_stay_closed_even_in_a_temporary_folder() {
    let home = Home::new();
    std::os::unix::fs::symlink(home.path(".ssh"), home.path("link")).unwrap();
    let refused = ["cat ~/.ssh/id", "cat ~/link/id", "cat ~/data/tasks.db", "rm ~/data/tasks.db", "ln ~/.ssh/id id"];
    home.check(home.sandbox(""), &["cat code"], &refused).await;
}

#[tokio::test]
async fn npm_settings_are_closed_once_they_hold_a_login() {
    let home = Home::new();
    fs::write(home.path(".npmrc"), "fund=false\n").unwrap();
    home.check(home.sandbox(""), &["cat ~/.npmrc"], &[]).await;
    fs::write(home.path(".npmrc"), "fund=false\n_authToken=x\n").unwrap();
    home.check(home.sandbox(""), &[], &["cat ~/.npmrc"]).await;
}

#[tokio::test]
async fn the_user_can_open_more() {
    let home = Home::new();
    let sandbox = home.sandbox("read = ['~/.ssh']\nwrite = ['~/.profile']");
    home.check(sandbox, &["cat ~/.ssh/id", "echo >> ~/.profile"], &["echo > ~/.ssh/id"]).await;
}

#[tokio::test]
async fn a_read_only_shell_writes_only_to_its_own_temporary_folder() {
    let home = Home::new();
    fs::write(home.path("project/.env"), "text").unwrap();
    let sandbox = Sandbox::for_shell(&Default::default(), &home.path("project"), false, &[home.path("project/.env")]);
    home.check(sandbox, &["cat code", "mktemp"], &["echo > code", "echo > new", "cat .env"]).await;
}

#[tokio::test]
async fn tcp_is_open_unless_it_is_turned_off() {
    let (home, server) = (Home::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let connect = format!("bash -c ': </dev/tcp/127.0.0.1/{}'", server.local_addr().unwrap().port());
    home.check(home.sandbox(""), &[&connect], &[]).await;
    let closed = home.sandbox("tcp = false");
    if closed.status() == (Containment::Landlock { tcp: false }) || std::env::var_os("RUNNER_NEEDS_SANDBOX").is_some() {
        home.check(closed, &[], &[&connect]).await;
    }
}

#[tokio::test]
async fn a_wrapper_is_given_the_command() {
    let home = Home::new();
    home.check(home.sandbox("wrapper = ['env', 'ROOT={project}']"), &["test -f $ROOT/code"], &[]).await;
}

#[test]
fn a_project_may_tighten_the_sandbox_but_not_loosen_it() {
    let table = |text| toml::from_str::<SandboxSettings>(text).unwrap();
    assert_eq!(table("tcp = false").loosens(&table("")), None);
    assert_eq!(table("").loosens(&table("tcp = false")), None);
    assert_eq!(table("tcp = true").loosens(&table("tcp = false")), Some("tcp"));
    assert_eq!(table("write = ['/']").loosens(&table("write = ['/srv']")), Some("write"));
    assert_eq!(table("wrapper = ['env']").loosens(&table("")), Some("wrapper"));
}
