//! Building on a change: `amend`, `retry` with more to say, and `--after`.

use crate::support::provider::{Answer, Format, Provider};
use crate::support::{CALC, Ran, World, reply, right_fix, wrong_fix};

/// Quotes a line that only the first fix brings.
fn swap() -> String {
    reply("calc.sh", "    echo $(($1 + $2))", "    echo $(($2 + $1))")
}

fn both() -> String {
    CALC.replace("$1 - $2", "$2 + $1")
}

fn fixed(deliver: &str) -> World {
    let world = World::calc();
    world.commit().apply(&right_fix(), &["--deliver", deliver]).exits(0);
    world
}

pub fn amend(world: &World, id: &str, reply: &str) -> Ran {
    world.pipe(&["amend", id, "but also", "--reply", "-", "--run", "--json"], reply)
}

#[test]
fn an_amendment_sees_the_earlier_request_its_diff_and_its_code_and_shows_one_diff() {
    for deliver in ["apply", "stage", "branch"] {
        let provider = Provider::script([Answer::text(swap())]);
        let world = fixed(deliver).using(&provider, Format::Anthropic);
        let report = world.run(&["amend", "1", "the other way round", "--run", "--json"]).exits(0).json();
        let prompt = provider.requests()[0].prompt();
        for told in
            ["add() is wrong", "the other way round", "-    echo $(($1 - $2))", "add() {\n    echo $(($1 + $2))"]
        {
            assert!(prompt.contains(told), "{deliver}: no {told:?} in {prompt}");
        }
        let diff = report["diff"].as_str().unwrap();
        assert!(diff.contains("-    echo $(($1 - $2))\n+    echo $(($2 + $1))"), "{deliver}: {diff}");
    }
}

#[test]
fn undoing_a_revision_takes_back_those_on_top_of_it() {
    let world = fixed("apply");
    amend(&world, "1", &swap()).exits(0);
    world.run(&["undo", "1"]).exits(0).says("task 2, which amended it, was undone too");
    assert_eq!(world.read("calc.sh"), CALC);
}

#[test]
fn a_changes_own_id_answers_and_cancels_its_amendment() {
    let world = fixed("stage");
    amend(&world, "1", "<finish status=\"question\">Which way round?</finish>").exits(1);
    world.pipe(&["answer", "1", "this way", "--reply", "-"], swap()).exits(0);
    world.run(&["cancel", "1"]).exits(0).says("task 2");
    assert_eq!((&world.report(1)["state"], &world.report(2)["state"]), (&"staged".into(), &"cancelled".into()));
}

#[test]
fn an_amendment_to_an_applied_change_is_applied_and_undone_by_itself() {
    let world = fixed("apply");
    world.run(&["amend", "1", "with no model, this must not wait for one", "--run"]).exits(2);
    amend(&world, "1", &swap()).exits(0);
    assert_eq!(world.read("calc.sh"), both());
    world.run(&["undo", "2", "1"]).exits(0);
    assert_eq!(world.read("calc.sh"), CALC);
    amend(&world, "1", &swap()).exits(2).says("undone");
}

#[test]
fn an_amendment_takes_the_place_of_a_staged_change_unless_it_fails() {
    let world = fixed("stage");
    world
        .pipe(&["add", "later", "--after", "1", "--reply", "-"], reply("calc.sh", "double() {", "# Twice.\ndouble() {"))
        .exits(0);
    let before = world.tree();
    amend(&world, "1", &reply("calc.sh", "$1 + $2", "$1 / $2")).exits(1).says("add sums");
    assert_eq!((world.tree(), &world.report(1)["state"]), (before.clone(), &"staged".into()));

    assert_eq!(amend(&world, "1", &swap()).exits(0).json()["verdict"], "proven");
    amend(&world, "1", &reply("calc.sh", "add() {", "# Sums.\nadd() {")).exits(0);
    assert_eq!(world.tree(), before);
    assert_eq!(
        ["1", "4", "5"].map(|id| world.run(&["show", id, "--exact", "--json"]).json()["state"].clone()),
        ["cancelled", "cancelled", "staged"]
    );
    assert_eq!(world.report(1)["id"], 5);
    world.run(&["approve", "4"]).exits(2).says("task 5");
    world.run(&["approve", "5"]).exits(0);
    assert_eq!(world.read("calc.sh"), format!("# Sums.\n{}", both()));
    world.run(&["run"]).exits(0).says("task 2 succeeded");
    world.run(&["undo", "2", "5"]).exits(0);
    assert_eq!(world.tree(), before);
}

#[test]
fn an_amendment_continues_the_branch_with_whatever_a_person_added_to_it() {
    let world = fixed("branch");
    world.git(&["switch", "-q", "runner/1"]);
    world.write("mine.txt", "x").commit();
    assert_eq!(amend(&world, "1", &swap()).exits(0).json()["delivered"]["name"], "runner/2");
    assert_eq!(world.git(&["status", "--short"]), "", "a branch that is checked out must not move");
    world.git(&["switch", "-q", "main"]);
    assert_eq!(
        amend(&world, "1", &reply("calc.sh", "add() {", "# Sums.\nadd() {")).exits(0).json()["delivered"]["name"],
        "runner/2"
    );
    world.run(&["merge", "2"]).exits(2).says("task 3 has amended task 2");
    world.run(&["merge", "3"]).exits(0);
    assert_eq!([world.read("calc.sh"), world.read("mine.txt")], [format!("# Sums.\n{}", both()), "x".into()]);
}

#[test]
fn an_amendment_may_change_the_test_that_the_earlier_change_wrote_and_then_waits_for_a_person() {
    let world = World::calc();
    let test = "<create path=\"tests/expected.txt\">\nassert 1\n</create>\n";
    world.commit().apply(&(test.to_owned() + &right_fix()), &["--deliver", "branch"]).exits(0);
    assert_eq!(
        amend(&world, "1", &reply("tests/expected.txt", "assert 1", "assert 2")).exits(0).json()["state"],
        "staged"
    );
    world.pipe(&["amend", "1", "swap them", "--reply", "-", "--run"], swap()).exits(0);
    world.run(&["approve", "3"]).exits(0);
    assert!(world.git(&["show", "runner/1:tests/expected.txt"]).ends_with("assert 2"));
    assert!(world.git(&["log", "-1", "--format=%B", "runner/1"]).contains("swap them"));
    world.run(&["merge", "1"]).exits(0).says("task 1 is merged into main, with task 3");
    world.run(&["merge", "1"]).exits(0).says("was already merged");
}

#[test]
fn retry_takes_a_remark_and_the_options_of_add() {
    let provider = Provider::script([Answer::text(wrong_fix())]);
    let world = World::calc().using(&provider, Format::Anthropic);
    world.write("notes.txt", "a hidden clue\n").commit().apply(&wrong_fix(), &["--test", "sh tests/run.sh"]).exits(1);
    world.run(&["retry", "1", "use a plus", "--file", "notes.txt", "--max-calls", "1", "--run"]).exits(1);
    let prompt = provider.requests()[0].prompt();
    assert!(["add() is wrong", "use a plus", "a hidden clue"].iter().all(|told| prompt.contains(told)), "{prompt}");

    world.run(&["retry", "1", "--file", "missing.txt"]).exits(2);
    world.run(&["retry", "1", "--at", "2h", "--priority", "3"]).exits(0);
    world.run(&["run"]).says("nothing is due");
    let report = world
        .pipe(&["retry", "1", "--reply", "-", "--deliver", "branch", "--run", "--json"], right_fix())
        .exits(0)
        .json();
    assert_eq!((&report["delivered"]["name"], &report["priority"]), (&"runner/1".into(), &3.into()));
    assert_eq!((provider.requests().len(), world.read("calc.sh")), (1, CALC.into()));
}

#[test]
fn a_task_that_comes_after_another_is_told_of_it_and_its_preview_shows_the_same_code() {
    for (first, second) in [("branch", "branch"), ("stage", "apply"), ("apply", "apply")] {
        let provider = Provider::script([Answer::text(swap())]);
        let world = fixed(first).using(&provider, Format::Anthropic);
        let task = ["swap the terms of add()", "--after", "1", "--deliver", second];
        let preview = world.run(&[&["context", "--prompt"], &task[..]].concat()).exits(0).stdout;
        if first == "stage" {
            assert_eq!(world.read("calc.sh"), CALC);
            world.run(&["approve", "1"]).exits(0);
        }
        world.run(&[&["add", "--run"], &task[..]].concat()).exits(0);
        for prompt in [preview, provider.requests()[0].prompt()] {
            assert!(
                prompt.contains("add() is wrong") && prompt.contains("add() {\n    echo $(($1 + $2))"),
                "{first}: {prompt}"
            );
        }
    }
}
