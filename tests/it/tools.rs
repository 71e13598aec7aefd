//! The direct tools, from the command line and from the library.

use std::os::unix::fs::symlink;
use std::time::Duration;

use runner::tools::{Answer, Call, GitCall, Project, Search, ToolError, Tools};
use serde_json::json;

use crate::support::World;

fn world() -> World {
    let world = World::empty();
    world
        .write("b.txt", "one\nneedle\nthree\n")
        .write("a/z.py", "needle\r\nneedle again\r\n")
        .write("a/.hidden", "needle\n");
    world.write(".gitignore", "built/\n").write("built/out.txt", "needle\n").write("blob.bin", b"\0needle");
    world
}

#[test]
fn search_is_in_path_order_and_honours_ignore_files() {
    let found = world().run(&["tool", "search", "needle$"]).exits(0).stdout;
    assert_eq!(found, "a/.hidden:1:needle\na/z.py:1:needle\nb.txt:2:needle\n");
}

#[test]
fn nothing_some_and_a_wrong_pattern_are_three_answers() {
    let world = world();
    world.run(&["tool", "search", "haystack"]).exits(0).says("nothing matched");
    world.run(&["tool", "search", "needle", "--limit", "2"]).exits(0).says("2 of 4 shown");
    let page = world.run(&["tool", "search", "needle", "--limit", "2", "--json"]).json();
    assert_eq!([&page["total_matched"], &page["returned"], &page["truncated"]], [&json!(4), &json!(2), &json!(true)]);
    assert_eq!(page["results"][1], json!({ "path": "a/z.py", "line": 1, "text": "needle" }));
    let error = world.run(&["tool", "search", "(", "--json"]).exits(2).says("the pattern is wrong").json();
    assert_eq!(error["error"]["retryable"], false);
}

#[test]
fn a_limited_search_returns_the_first_matches_whatever_the_threads_do() {
    let world = World::empty();
    (0..300).for_each(|number| _ = world.write(format!("{}/{number:03}.txt", number / 30), "x\nx\n"));
    let all = world.run(&["tool", "search", "x", "--limit", "0"]).stdout;
    let some = world.run(&["tool", "search", "x", "--limit", "75"]).says("75 of 600").stdout;
    assert_eq!(some.lines().collect::<Vec<_>>(), all.lines().take(75).collect::<Vec<_>>());
}

#[test]
fn search_takes_a_glob_a_path_context_and_files_only() {
    let world = world();
    assert_eq!(world.run(&["tool", "search", "NEEDLE", "-i", "-l", "--glob", "*.py"]).stdout, "a/z.py\n");
    assert_eq!(
        world.run(&["tool", "search", "needle", "b.txt", "--context", "1"]).stdout,
        "b.txt-1-one\nb.txt:2:needle\nb.txt-3-three\n"
    );
    world.run(&["tool", "search", "needle", "blob.bin"]).says("binary");
}

#[test]
fn read_gives_a_range_and_refuses_one_that_is_not_there() {
    let world = world();
    let absolute = world.project.join("b.txt");
    assert_eq!(
        world.run(&["tool", "read", absolute.to_str().unwrap(), "--lines", "2-"]).says("lines 2-3 of 3").stdout,
        "needle\nthree\n"
    );
    world.run(&["tool", "read", "b.txt", "--lines", "9"]).exits(2).says("it has 3 lines");
    std::fs::File::create(world.project.join("huge.txt")).unwrap().set_len(33 << 20).unwrap();
    world.run(&["tool", "read", "huge.txt"]).exits(2).says("larger than 32 MiB");
}

#[test]
fn list_glob_and_exists_see_the_project() {
    let world = world();
    assert_eq!(world.run(&["tool", "list", "a"]).stdout, "a/.hidden\na/z.py\n");
    assert_eq!(world.run(&["tool", "list", "-r", "--filter", "*.txt"]).stdout, "b.txt\n");
    assert_eq!(world.run(&["tool", "glob", "**/*.py"]).stdout, "a/z.py\n");
    assert_eq!(world.run(&["tool", "exists", "a", "--json"]).json(), json!({ "exists": true, "is_dir": true }));
    assert_eq!(world.run(&["tool", "exists", "c"]).stdout, "false\n");
}

#[test]
fn write_keeps_a_backup_outside_the_project() {
    let world = world();
    let files = world.tree().len();
    let written = world.pipe(&["tool", "write", "b.txt", "--json"], "new\n").exits(0).json();
    assert_eq!((world.read("b.txt").as_str(), world.tree().len()), ("new\n", files));
    assert_eq!(world.read(written["backup"].as_str().unwrap()), "one\nneedle\nthree\n");
}

#[test]
fn a_write_that_fails_midway_leaves_the_old_file_whole() {
    let world = world();
    let before = world.tree();
    let limited = "trap '' XFSZ; ulimit -f 8; head -c 100000 /dev/zero | \"$0\" tool write b.txt";
    let ran =
        crate::support::Ran::of(world.program("sh", &["-c", limited, env!("CARGO_BIN_EXE_runner")]).spawn().unwrap());
    assert_ne!(ran.says("b.txt").code, Some(0));
    assert_eq!(world.tree(), before);
}

#[test]
fn no_tool_leaves_the_project() {
    let world = world();
    let outside = world.outside("elsewhere");
    world.write(outside.join("private.txt"), "needle outside\n");
    symlink(&outside, world.project.join("link")).unwrap();
    for path in ["../elsewhere/private.txt", "link/private.txt", outside.join("private.txt").to_str().unwrap()] {
        for command in
            [&["read", path][..], &["exists", path], &["list", path], &["search", "x", path], &["write", path, "x"]]
        {
            world.run(&[&["tool"], command].concat()).exits(2).says("outside the project");
        }
    }
    world.run(&["tool", "search", "outside"]).says("nothing matched");
}

#[test]
fn run_gives_the_status_and_both_streams_and_calls_a_time_out_one() {
    let world = world();
    let ran = world.run(&["tool", "run", "echo out; echo err >&2; exit 7", "--json"]).exits(1).json();
    assert_eq!([&ran["exit_code"], &ran["stdout"], &ran["stderr"]], [&json!(7), &json!("out\n"), &json!("err\n")]);
    assert_eq!(
        world.run(&["tool", "run", "sleep 600", "--timeout", "0.1", "--json"]).exits(1).json()["timed_out"],
        true
    );
}

#[test]
fn git_runs_nothing_that_was_planted_in_the_repository() {
    let world = world();
    world.commit();
    let planted = format!("touch '{}'; cat", world.home.join("planted").display());
    for key in ["core.fsmonitor", "diff.external", "diff.x.textconv", "filter.x.clean"] {
        world.git(&["config", key, &planted]);
    }
    world
        .write(".git/info/attributes", "* filter=x diff=x\n")
        .write(".git/hooks/pre-commit", format!("#!/bin/sh\n{planted}"));
    world.program("chmod", &["+x", ".git/hooks/pre-commit"]).status().unwrap();
    world.write("b.txt", "one\nthread\nthree\n");
    world.run(&["tool", "git", "status"]).exits(0).says(" M b.txt");
    world.run(&["tool", "git", "diff"]).exits(0).says("+thread");
    // The filter might be what encrypts the file.
    world.run(&["tool", "git", "commit", "-m", "x", "b.txt"]).exits(2).says("runs no filter");
    world.write(".git/info/attributes", "");
    let known = ["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "EMAIL"]
        .iter()
        .fold(world.clone(), |world, name| world.env(name, "test@example.com"));
    known.run(&["tool", "git", "commit", "-m", "Thread it", "b.txt"]).exits(0);
    world.run(&["tool", "git", "log"]).says("Thread it");
    assert!(!world.home.join("planted").exists());
}

#[tokio::test]
async fn the_library_runs_a_mix_at_once_and_one_failure_loses_nothing() {
    let world = world();
    // Each command waits for the other, so they end only if they run together.
    let meet = |own: &str, other: &str| Call::Run {
        command: format!("touch {own}; until [ -e {other} ]; do sleep 0.01; done"),
        timeout: Duration::from_secs(60),
    };
    let missing = Call::Read { path: "missing".into(), first: 1, last: None };
    let calls = [
        meet("left", "right"),
        missing,
        Call::Search(Search::new("three")),
        Call::Git(GitCall::Status),
        meet("right", "left"),
    ];
    let answers = Tools::new(Project::open(&world.project).unwrap()).call_all(calls).await;
    assert!([0, 4].iter().all(|index| matches!(&answers[*index], Ok(Answer::Ran(ran)) if ran.exit.success())));
    assert!(matches!(&answers[1], Err(error) if matches!(**error, ToolError::NotFound(_)) && !error.retryable()));
    assert!(matches!(&answers[2], Ok(Answer::Matches(page)) if page.total_matched == 1));
    assert!(answers[3].is_err());
}
