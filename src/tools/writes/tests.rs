use std::fs;
use std::io::Write;
use std::time::Duration;

use super::*;
use crate::tools::sandbox::tests::is_in_force;
use crate::tools::{Command, Sandbox};

struct Folder(Project, #[expect(dead_code)] tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        fs::create_dir(scratch.path().join("deep")).unwrap();
        for (name, text) in [("a", "a\n"), ("b", "b\n"), ("deep/c", "c\n"), (".gitignore", "*.log\n")] {
            fs::write(scratch.path().join(name), text).unwrap();
        }
        Self(Project::open(scratch.path()).unwrap(), scratch)
    }

    fn sandbox(&self) -> Sandbox {
        Sandbox::for_tests(&Default::default(), self.0.root(), &[])
    }

    async fn run(&self, line: &str, sandbox: Option<Sandbox>) -> Writes {
        let command = sandbox.into_iter().fold(Command::shell(line).dir(self.0.root()), Command::sandbox);
        let (output, writes) = command.run_watched(&self.0).await.unwrap();
        assert!(output.exit.success(), "{line}: {}", output.stderr);
        writes
    }

    fn contents(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let all = ignore::WalkBuilder::new(self.0.root()).standard_filters(false).build().flatten();
        all.map(|entry| (entry.path().to_owned(), fs::read(entry.path()).ok())).collect()
    }
}

fn names(changes: &[Change]) -> Vec<&str> {
    changes.iter().map(|change| change.path.as_str()).collect()
}

#[tokio::test]
async fn every_usual_way_of_writing_is_taken_back() {
    let lines = [
        "echo x > a; echo y >> a",
        "sed -i s/a/x/ a",
        "rm a; rm -r deep",
        "mv a b",
        "mv deep other; echo x > other/c",
        "cd deep; echo x > ../b",
        "mkdir -p new/er; cp a new/er/a; ln -s a link; echo x > link; ln b hard",
        "t=$(mktemp -d); echo x > $t/f; mv $t moved",
        "rm a; mkdir a; echo x > a/inner",
    ];
    for line in lines {
        let folder = Folder::new();
        if is_in_force(&folder.sandbox()) {
            let before = folder.contents();
            let writes = folder.run(line, Some(folder.sandbox())).await;
            assert_ne!(folder.contents(), before, "{line}");
            assert_eq!((writes.take_back(&folder.0), &writes.doubtful), (vec![], &vec![]), "{line}");
            assert_eq!(folder.contents(), before, "{line}");
        }
    }
}

#[tokio::test]
async fn ignored_files_and_the_caches_of_tools_are_left_alone() {
    let folder = Folder::new();
    let line = "echo > run.log; mkdir t h; echo > t/x; echo > t/CACHEDIR.TAG; echo > h/x; echo '*' > h/.gitignore";
    let writes = folder.run(line, Some(folder.sandbox())).await;
    assert_eq!((writes.own, writes.doubtful), (vec![], vec![]));
}

#[tokio::test]
async fn what_a_person_saves_meanwhile_is_never_the_commands() {
    let folder = Folder::new();
    if !is_in_force(&folder.sandbox()) {
        return;
    }
    let at = |name| folder.0.root().join(name);
    let mut held_open = fs::File::options().append(true).open(at("deep/c")).unwrap();
    let line = "echo x > a; echo x > b; echo x >> deep/c; : > gate.log; while [ -e gate.log ]; do sleep 0.01; done";
    let person = async {
        while !at("gate.log").exists() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        held_open.write_all(b"a server's\n").unwrap();
        ["b", "new"].into_iter().for_each(|name| fs::write(at(name), "mine\n").unwrap());
        fs::remove_file(at("gate.log")).unwrap();
    };
    let (writes, ()) = tokio::join!(folder.run(line, Some(folder.sandbox())), person);
    assert_eq!((names(&writes.own), names(&writes.doubtful)), (vec!["a"], vec!["b", "deep/c"]));
}

#[tokio::test]
async fn without_the_sandbox_every_change_is_seen_and_none_is_taken_for_the_commands() {
    let writes = Folder::new().run("echo x > a; rm b; echo > new; echo > run.log", None).await;
    assert_eq!((names(&writes.own), names(&writes.doubtful)), (vec![], vec!["a", "b", "new"]));
}
