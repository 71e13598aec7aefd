//! What a shared queue takes, and which worker takes it.

use super::team;
use crate::support::{CALC, World};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_task_names_a_pushed_commit_and_nothing_of_the_persons_machine() {
    let team = team();
    let person = team.person.clone().env("VIRTUAL_ENV", "/only/here");
    person.write("notes.txt", "mine").write("data.db", "");
    let refusals: [(&[&str], &str); 7] = [
        (&["add", "x", "--deliver", "apply"], "cannot reach your files"),
        (&["add", "x", "--deliver", "stage"], "cannot reach your files"),
        (&["add", "x", "--file", "notes.txt"], "has no notes.txt"),
        (&["add", "x", "--agent", "analyst", "--database", "data.db"], "a file of this machine"),
        (&["scan", "--import", "notes.txt"], "a file of this machine"),
        (&["schedule", "add", "green", "x", "--on-change", "*.sh"], "cannot watch"),
        (&["-C", person.home.to_str().unwrap(), "add", "x"], "run this in a clone"),
    ];
    for (args, why) in refusals {
        person.run(args).exits(2).says(why);
    }
    person.commit().run(&["add", "add() is wrong"]).exits(2).says("has not been pushed");
    person.git(&["push", "-q", "origin", "HEAD:feature"]);
    person.run(&["add", "add() is wrong", "--file", "notes.txt"]).exits(0);

    let stored = team.database.psql("SELECT tasks::text FROM tasks");
    assert!(stored.contains(&person.git(&["rev-parse", "HEAD"])), "{stored}");
    for local in ["PATH", "/only/here", "prójekt", person.home.to_str().unwrap()] {
        assert!(!stored.contains(local), "{local} is in {stored}");
    }
    team.host().run(&["run"]).exits(0);
    assert_eq!(team.git(&["rev-parse", "runner/1^"]), team.git(&["rev-parse", "feature"]));
    assert_eq!(person.report(1)["added_by"], "ada@example.com");
    assert_eq!(person.read("calc.sh"), CALC);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_needs_a_sandbox_and_takes_only_the_remotes_that_it_was_given() {
    let team = team();
    team.person.run(&["add", "add() is wrong"]).exits(0);
    team.person.run(&["schedule", "add", "often", "add() is still wrong", "--every", "1s"]).exits(0);
    team.person.run(&["run"]).exits(2).says("--repo URL");
    let (host, remote) = (team.host(), team.remote.to_str().unwrap());
    host.run(&["run", "--repo", &format!("{remote}-gone")]).exits(2).says("calc.git-gone");
    host.run(&["run", "--repo", remote, "--db", ""]).exits(2).says("--repo is for a shared queue");

    let other = World::calc();
    other.commit();
    std::thread::sleep(std::time::Duration::from_secs(1));
    host.run(&["run", "--repo", other.project.to_str().unwrap()]).exits(0).says("nothing is due");
    host.user_settings("[sandbox]\nenabled = false\n");
    host.run(&["run", "--repo", remote]).exits(2).says("no sandbox");
    assert_eq!(team.person.run(&["list", "--json"]).json().as_array().unwrap().len(), 1);
    assert_eq!(team.provider.requests().len(), 0);

    host.user_settings("").run(&["run", "--repo", remote]).exits(0);
    assert_eq!(team.task_branches(), ["runner/1", "runner/2"]);
    assert_eq!(team.person.report(2)["added_by"], "ada@example.com");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_uses_the_settings_of_the_tasks_commit_and_survives_losing_its_cache() {
    let (team, settings) = (team(), "[test]\ncommand = 'sh made.sh'\n[copy]\nsetup = 'cp tests/run.sh made.sh'\n");
    let (person, host) = (&team.person, team.host());
    person.run(&["add", "add() is wrong"]).exits(0);
    host.run(&["run"]).exits(0);

    person.git(&["switch", "-qc", "feature"]);
    person.write(".runner/config.toml", settings).write(".gitignore", "made.sh\n").commit();
    person.git(&["push", "-qu", "origin", "feature"]);
    person.run(&["add", "add() is wrong here too"]).exits(0);
    person.run(&["add", "comment on double", "--after", "2"]).exits(0);
    host.run(&["run"]).exits(0);
    person.run(&["amend", "1", "comment on double"]).exits(0);
    std::fs::remove_dir_all(host.home.join(".cache/runner")).unwrap();
    host.run(&["run"]).exits(0);
    let uses_setup = |id| person.report(id)["steps"].to_string().contains("made.sh");
    assert_eq!([1, 2, 3, 4].map(uses_setup), [false, true, true, false]);
    assert_eq!(team.git(&["rev-parse", "runner/3^"]), team.git(&["rev-parse", "runner/2"]));

    person.write(".runner/config.toml", "[worker]\nrepos = ['/srv/other']\n");
    person.run(&["add", "x"]).exits(2).says("may not set `worker`");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_scan_is_of_the_pushed_commit_and_its_findings_are_the_teams() {
    let team = team();
    let flaw = "import os\nfrom flask import request\n\ndef ping():\n    os.system('ping ' + request.args['host'])\n";
    team.person.write("app.py", flaw).commit().git(&["push", "-q"]);
    team.person.write("draft.py", flaw);
    let scan = team.person.run(&["scan", "--no-triage", "--json"]).exits(1).says("uncommitted work").json();
    assert_eq!(scan["findings"].as_array().unwrap().len(), 1);
    team.colleague().run(&["findings"]).exits(0).says("app.py:5");

    team.person.run(&["findings", "export", "known.json"]).exits(0);
    team.person.run(&["scan", "--no-triage", "--baseline", "known.json"]).exits(2).says("has no known.json");
    team.person.git(&["add", "known.json"]);
    team.person.git(&["commit", "-qm", "Baseline"]);
    team.person.git(&["push", "-q"]);
    team.person.run(&["scan", "--no-triage", "--baseline", "known.json"]).exits(0);
    team.person.run(&["scan", "--no-triage", "--since", "HEAD~1"]).exits(0);
    team.person.run(&["scan", "--no-triage", "--since", "HEAD~2"]).exits(1);
}
