//! The morning after a batch of branches.

use crate::amend::amend;
use crate::support::{CALC, World, reply, right_fix};

fn entry(text: &str) -> String {
    reply("CHANGELOG.md", "# Changes", &format!("# Changes\n- {text}"))
        .replace("<finish status=\"done\">Mended.</finish>\n", "")
}

/// A project whose tests pass, and a branch for each reply.
fn with_branches(replies: &[String]) -> World {
    let world = World::calc();
    world.write("calc.sh", CALC.replace("$1 - $2", "$1 + $2")).write("CHANGELOG.md", "# Changes\n- old\n").commit();
    replies.iter().for_each(|reply| drop(world.apply(reply, &["--deliver", "branch"]).exits(0)));
    world
}

fn states(world: &World) -> Vec<String> {
    let mut tasks = world.run(&["list", "--json"]).json().as_array().unwrap().clone();
    tasks.sort_by_key(|task| task["id"].as_u64());
    tasks.iter().map(|task| task["branch"]["state"].as_str().unwrap_or("none").to_owned()).collect()
}

fn comment(function: &str) -> String {
    reply("calc.sh", &format!("{function}() {{"), &format!("# About {function}.\n{function}() {{"))
}

#[test]
fn branches_that_each_add_a_changelog_line_merge_around_uncommitted_work() {
    let world = with_branches(&[entry("one") + &comment("add"), entry("two") + &comment("double")]);
    world.write("mine.txt", "staged").git(&["add", "mine.txt"]);
    assert_eq!(states(&world), ["waiting", "waiting"]);
    for _ in 0..2 {
        world.run(&["merge", "1", "2"]).exits(0).says("merged into main");
    }
    assert_eq!(world.read("CHANGELOG.md"), "# Changes\n- one\n- two\n- old\n");
    assert_eq!(world.read("calc.sh").matches("# About").count(), 2);
    assert_eq!((world.git(&["status", "--short"]), states(&world)), ("A  mine.txt".into(), vec!["merged".into(); 2]));
    world.run(&["list"]).says("merged");
}

#[test]
fn staged_changes_that_each_add_a_changelog_line_are_both_approved() {
    let world = with_branches(&[]);
    for (line, function) in [("one", "add"), ("two", "double")] {
        world.apply(&(entry(line) + &comment(function)), &["--deliver", "stage"]).exits(0);
    }
    world.run(&["approve", "1", "2"]).exits(0);
    assert_eq!(world.read("CHANGELOG.md"), "# Changes\n- one\n- two\n- old\n");
}

#[test]
fn a_conflict_changes_nothing_holds_up_no_other_branch_and_is_resolved_by_amend() {
    let world = with_branches(&[entry("one") + &reply("calc.sh", "$1 * 2", "2 * $1"), comment("add")]);
    world.write("calc.sh", world.read("calc.sh").replace("$1 * 2", "$1 + $1")).commit();
    let state = || (world.tree(), world.git(&["rev-parse", "HEAD"]), world.git(&["status"]));
    let before = state();
    world.run(&["merge", "1"]).exits(1).says("conflicts with main in calc.sh").says("runner amend 1");
    assert_eq!(state(), before);
    world.run(&["merge", "1", "2"]).exits(1);
    assert_eq!(states(&world), ["waiting", "merged"]);

    amend(&world, "1", &reply("calc.sh", "$1 + $1", "2 * $1")).exits(0);
    let head = world.git(&["rev-parse", "HEAD"]);
    world.run(&["merge", "1"]).exits(0);
    assert_eq!(world.git(&["rev-parse", "HEAD~1"]), head);
    assert!(world.read("calc.sh").contains("2 * $1") && world.read("calc.sh").contains("# About add"));
    assert_eq!(
        (world.read("CHANGELOG.md"), states(&world)),
        ("# Changes\n- one\n- old\n".into(), vec!["merged".into(); 2])
    );
}

#[test]
fn a_branch_brings_the_one_that_it_came_after_unless_that_was_rejected() {
    for is_rejected in [false, true] {
        let world = with_branches(&[comment("add")]);
        world.apply(&comment("double"), &["--deliver", "branch", "--after", "1"]).exits(0);
        if is_rejected {
            world.run(&["reject", "1"]).exits(0);
            world.run(&["merge", "2"]).exits(1).says("task 1, which was rejected");
        } else {
            world.run(&["merge", "2"]).exits(0).says("with task 1");
        }
        assert_eq!(world.read("calc.sh").contains("# About add"), !is_rejected);
    }
}

#[test]
fn a_branch_that_breaks_a_newer_test_is_not_merged() {
    let world = with_branches(&[reply("calc.sh", "$1 * 2", "$1 + 4")]);
    world.write("tests/run.sh", world.read("tests/run.sh").replace("$(double 4)\" 8", "$(double 5)\" 10")).commit();
    let before = world.tree();
    world.run(&["merge", "1"]).exits(1).says("double doubles");
    assert_eq!((world.tree(), states(&world)), (before, vec!["waiting".into()]));
    amend(&world, "1", &reply("calc.sh", "$1 + 4", "$1 + $1")).exits(0);
    world.run(&["merge", "1"]).exits(0);
}

#[test]
fn uncommitted_work_in_the_way_stops_a_merge() {
    let world = with_branches(&[comment("add")]);
    let before = world.write("calc.sh", world.read("calc.sh") + "# mine\n").tree();
    world.run(&["merge", "1"]).exits(1).says("uncommitted work in calc.sh");
    assert_eq!(world.tree(), before);
}

#[test]
fn branches_handled_with_git_are_told_apart_and_reject_drops_only_what_a_task_made() {
    let world =
        with_branches(&[comment("add"), comment("double"), entry("x") + &comment("add"), entry("y") + &comment("add")]);
    world.git(&["switch", "-q", "runner/4"]);
    world.write("mine.txt", "x").commit().git(&["switch", "-q", "main"]);
    world.git(&["merge", "-q", "runner/1"]);
    world.git(&["branch", "-D", "runner/1", "runner/2"]);
    assert_eq!(states(&world), ["merged", "deleted", "waiting", "waiting"]);
    world.run(&["merge", "2"]).exits(2).says("git branch runner/2");
    world.run(&["approve", "3"]).exits(2).says("runner merge 3");
    world.run(&["reject", "1"]).exits(1).says("has been merged");
    world.run(&["reject", "4"]).exits(1).says("commits that no task made");
    for _ in 0..2 {
        world.run(&["reject", "2", "3"]).exits(0);
    }
    assert_eq!(world.git(&["branch", "--list", "runner/*", "--format=%(refname:short)"]), "runner/4");
    world.run(&["retry", "3", "--same-reply", "--run"]).exits(0).says("runner/3");
}

#[test]
fn a_project_below_the_top_of_its_repository_is_merged_too() {
    let world = World::empty();
    let inner = world.another_calc("my prójekt/packages/calc");
    world.commit();
    inner.apply(&right_fix(), &["--deliver", "branch"]).exits(0);
    world.write("later.txt", "x").commit();
    inner.run(&["merge", "1"]).exits(0);
    assert!(inner.read("calc.sh").contains("$1 + $2"));
}
