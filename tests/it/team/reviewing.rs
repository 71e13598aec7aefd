//! What people do with a worker's result, each in a clone of their own.

use serde_json::json;

use super::team;
use crate::support::site::Site;
use crate::support::{CALC, reply, right_fix};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_pushed_branch_is_amended_on_another_host_and_merged_by_a_colleague() {
    let team = team();
    let (person, colleague) = (&team.person, team.colleague());
    let references = person.git(&["for-each-ref"]);
    person.run(&["add", "add() is wrong"]).exits(0);
    team.host().run(&["run"]).exits(0);
    person.run(&["wait", "1"]).exits(0).says("runner merge 1");
    assert_eq!(
        colleague.run(&["list", "--json"]).json()[0]["branch"],
        json!({ "name": "runner/1", "state": "waiting" })
    );

    colleague.run(&["amend", "1", "comment on double"]).exits(0);
    team.host().run(&["run"]).exits(0);
    assert_eq!(team.task_branches(), ["runner/1"]);
    assert_eq!(team.git(&["rev-list", "--count", "main..runner/1"]), "2");

    team.host().run(&["merge", "1"]).exits(2).says("clone of");
    colleague.run(&["merge", "1"]).exits(0).says("merged into main");
    assert!(colleague.read("calc.sh").contains("# Twice."));
    assert_eq!(person.report(2)["branch"]["state"], "waiting");
    colleague.git(&["push", "-q", "origin", "main", ":runner/1"]);
    assert_eq!(person.report(2)["branch"]["state"], "merged");
    person.run(&["reject", "2"]).exits(1).says("has been merged");
    person.run(&["stats"]).exits(0).says("developer");
    assert_eq!((person.git(&["for-each-ref"]), person.read("calc.sh")), (references, CALC.into()));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn rejecting_deletes_the_pushed_branch_unless_a_person_has_pushed_to_it() {
    let team = team();
    let (person, host, colleague) = (&team.person, team.host(), team.colleague());
    person.run(&["add", "add() is wrong"]).exits(0);
    person.run(&["cancel", "1"]).exits(0);
    colleague.run(&["retry", "1"]).exits(0);
    host.run(&["run"]).exits(0);
    person.run(&["undo", "1"]).exits(2).says("runner reject 1");
    person.run(&["reject", "1"]).exits(0);
    assert!(team.task_branches().is_empty());

    person.run(&["retry", "1", "--same-reply"]).exits(0);
    host.run(&["run"]).exits(0);
    colleague.git(&["fetch", "-q"]);
    colleague.git(&["switch", "-q", "runner/1"]);
    colleague.write("mine.txt", "by hand").commit().git(&["push", "-q"]);
    person.run(&["reject", "1"]).exits(1).says("commits that no task made");
    person.run(&["amend", "1", "comment on double"]).exits(0);
    host.run(&["run"]).exits(0);
    assert_eq!(team.git(&["rev-parse", "runner/1^"]), colleague.git(&["rev-parse", "HEAD"]));
    assert_eq!(team.provider.requests().len(), 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_change_that_needs_a_person_is_pushed_only_once_it_is_approved() {
    let team = team();
    let colleague = team.colleague();
    team.person.write("later.txt", "").commit().git(&["push", "-q"]);
    team.person.run(&["add", "add() is wrong", "--no-test"]).exits(0);
    team.host().run(&["run"]).exits(0).says("staged");
    assert!(team.task_branches().is_empty());
    Site::of(&team.host()).post("/tasks/1/approve", "").is(409).shows("needs a clone of");
    let site = Site::of(&colleague);
    site.get("/").is(200).shows("add() is wrong");
    site.post("/tasks/1/approve", "").is(303);
    site.get("/tasks/1").is(200).shows("ada@example.com").shows("/tasks/1/merge");
    for page in ["/tasks", "/findings", "/schedules", "/workers", "/stats"] {
        site.get(page).is(200);
    }
    assert_eq!(team.git(&["rev-parse", "runner/1^"]), team.git(&["rev-parse", "main"]));
    assert_eq!(colleague.read("calc.sh"), CALC);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_task_that_a_person_runs_publishes_none_of_their_commits_and_takes_no_ones_branch() {
    let team = team();
    let person = team.person.clone().using(&team.provider, crate::support::provider::Format::Anthropic);
    person.git(&["push", "-q", "origin", "main:refs/heads/runner/1"]);
    assert_eq!(person.apply(&right_fix(), &[]).exits(0).json()["branch"]["name"], "runner/1-2");

    person.write("private.txt", "not for pushing").commit();
    person.run(&["schedule", "add", "nightly", "add() is wrong", "--every", "24h", "--ref", "HEAD"]).exits(2);
    person.run(&["schedule", "add", "nightly", "add() is wrong", "--every", "24h", "--ref", "main"]).exits(0);
    person.run(&["schedule", "run", "nightly"]).exits(0);
    assert_eq!(team.git(&["rev-parse", "runner/2^"]), team.git(&["rev-parse", "main"]));
    team.colleague().run(&["schedule", "list"]).exits(0).says("task 2");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_branch_that_no_longer_merges_is_brought_up_to_date_by_a_worker() {
    let team = team();
    let person = &team.person;
    person.git(&["switch", "-qc", "develop"]);
    person.git(&["push", "-qu", "origin", "develop"]);
    person.run(&["add", "add() is wrong"]).exits(0);
    team.host().run(&["run"]).exits(0);
    person.write("calc.sh", CALC.replace("$2))", "$2)) # mine")).commit().git(&["push", "-q"]);
    person.run(&["merge", "1"]).exits(1).says("conflicts");

    let mended = reply("calc.sh", "    echo $(($1 - $2)) # mine", "    echo $(($1 + $2)) # mine");
    person.pipe(&["amend", "1", "bring it up to date", "--reply", "-"], mended).exits(0);
    team.host().run(&["run"]).exits(0);
    person.run(&["merge", "1"]).exits(0).says("merged into develop");
    assert!(person.read("calc.sh").contains("$1 + $2)) # mine"));
}
