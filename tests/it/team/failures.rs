//! Workers that are killed or frozen. Each test waits out one lease.

use std::fs;

use super::team;
use crate::support::site::Site;
use crate::support::{eventually, signal};

const TASKS: usize = 6;

#[test]
#[ignore = "needs PostgreSQL"]
fn three_workers_finish_each_task_once_though_two_are_killed() {
    let team = team();
    let lines: String = (1..=TASKS).map(|n| format!("{{\"description\": \"add() is wrong, {n}\"}}\n")).collect();
    team.person.pipe(&["add", "--from", "-"], lines).exits(0);

    // One is killed in its tests, with a stored reply. The other is killed in its push, which still arrives.
    let (testing, in_tests) = team.host().gated("$1 + $2");
    let in_push = team.person.outside("signals").join("push");
    let hook = format!(
        "#!/bin/sh\n[ -z \"$SLOW\" ] || {{ touch '{0}'; while [ -e '{0}' ]; do sleep 0.1; done; }}\n",
        in_push.display()
    );
    team.person.write(team.remote.join("hooks/post-receive"), hook);
    team.person.program("chmod", &["+x", team.remote.join("hooks/post-receive").to_str().unwrap()]).status().unwrap();
    let (pushing, healthy) = (team.host().env("SLOW", "1"), team.host());
    let doomed = [testing.lasting_worker(), pushing.lasting_worker()];
    eventually(|| in_tests.exists() && in_push.exists());
    let _healthy = healthy.lasting_worker();
    let workers = || team.person.run(&["workers", "--json"]).exits(0).json().as_array().unwrap().clone();
    eventually(|| workers().len() == 3);
    assert!(workers().iter().filter(|worker| worker["tasks"][0]["id"].is_number()).count() >= 2);
    team.person.run(&["workers"]).exits(0).says("add() is wrong");
    Site::of(&team.person).get("/workers").is(200).shows("add() is wrong").shows("remotes/calc");
    drop(doomed);
    [in_tests, in_push].iter().for_each(|gate| fs::remove_file(gate).unwrap());

    team.person.run(&["wait", "1", "2", "3", "4", "5", "6"]).exits(0);
    let reports = Vec::from_iter((1..=TASKS as u32).map(|id| team.person.report(id)));
    assert!(reports.iter().all(|report| report["state"] == "succeeded" && report["verdict"] == "proven"));
    assert_eq!(reports.iter().filter(|report| report["attempts"].as_array().unwrap().len() == 2).count(), 2);
    assert_eq!(team.provider.requests().len(), TASKS);
    assert_eq!(team.task_branches(), Vec::from_iter((1..=TASKS).map(|id| format!("runner/{id}"))));
    assert_eq!(workers().len(), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_that_comes_back_after_its_lease_neither_writes_nor_pushes() {
    let team = team();
    team.person.run(&["add", "add() is wrong"]).exits(0);
    let (host, gate) = team.host().gated("$1 + $2");
    let frozen = host.spawn(&["run"]);
    eventually(|| gate.exists());
    signal(&frozen, "STOP");
    fs::remove_file(&gate).unwrap();

    let successor = team.host();
    let worker = successor.lasting_worker();
    team.person.run(&["wait", "1"]).exits(0);
    drop(worker);
    // With the branch gone, a late push would show.
    team.person.run(&["reject", "1"]).exits(0);
    let before = team.person.report(1);
    signal(&frozen, "CONT");
    frozen.wait_with_output().unwrap();
    assert_eq!((team.person.report(1), team.task_branches()), (before, Vec::new()));
    assert_eq!(team.provider.requests().len(), 1);
}
