//! What is known about a finding survives what people do next.

use serde_json::{Value, json};

use crate::scan_triage::{SAFE, confirming, doubting};
use crate::support::World;
use crate::support::site::Site;

const CALL: &str = "    os.system('a ' + request.GET['host'])\n";

fn all(world: &World) -> Vec<Value> {
    world.run(&["findings", "--all", "--json"]).json().as_array().unwrap().clone()
}

/// The value of `key` and the state of every stored finding.
fn states(world: &World, key: &str) -> Value {
    all(world).iter().map(|found| json!([found[key], found["state"]])).collect()
}

fn with_code(body: &str) -> World {
    let world = World::empty();
    world.write("app.py", format!("import os\ndef ping(request):\n{body}")).run(&["scan"]);
    world
}

fn dismiss(world: &World, line: u64) {
    let found = all(world).into_iter().find(|found| found["line"] == line).unwrap();
    world.run(&["findings", "dismiss", found["id"].as_str().unwrap(), "only we run it"]).exits(0);
}

#[test]
fn a_finding_that_a_person_reopened_is_not_judged_again() {
    let (world, provider) = doubting();
    world.run(&["scan"]);
    world.run(&["findings", "reopen", all(&world)[0]["id"].as_str().unwrap()]).exits(0).says("reopened");
    world.run(&["scan"]);
    assert_eq!((states(&world, "path"), provider.requests().len()), (json!([["app.py", "open"]]), 1));
}

#[test]
fn a_moved_file_keeps_its_finding_and_that_ones_fix() {
    let (world, _provider) = confirming(SAFE);
    world.commit().run(&["scan", "--fix"]);
    world.git(&["mv", "app.py", "web.py"]);
    assert_eq!(world.run(&["scan", "--fix", "--json"]).json()["fixed"], 0);
    assert_eq!(states(&world, "fix_task"), json!([[2, "open"]]));
    assert_eq!(world.report(2)["finding"]["path"], "web.py");
}

#[test]
fn a_scan_of_an_older_commit_does_not_take_a_fix_back_and_a_relapse_is_new() {
    let (world, _provider) = confirming(SAFE);
    let unsafe_code = world.commit().read("app.py");
    world.run(&["scan", "--fix"]);
    world.run(&["run"]).exits(0);
    world.run(&["approve", "2"]).exits(0);
    world.run(&["scan"]).exits(0);
    let scan_head = || {
        world.run(&["add", "--agent", "security", "--ref", "HEAD", "--run", "--json"]).json()["scan"]["findings"].take()
    };
    let in_head = scan_head();
    assert_eq!((&in_head[0]["state"], &in_head[0]["new"]), (&json!("open"), &json!(false)));
    assert_eq!(states(&world, "new"), json!([[false, "fixed"]]));
    world.commit();
    assert_eq!(scan_head(), json!([]));
    world.write("app.py", unsafe_code).commit();
    scan_head();
    assert_eq!(states(&world, "new"), json!([[true, "open"]]));
}

#[test]
fn of_two_identical_lines_the_one_that_stays_keeps_its_own_state() {
    for between in ["", "    print(1)\n"] {
        for (dismissed, deleted, state) in [(0, 0, "open"), (1, 1, "open"), (0, 1, "dismissed"), (1, 0, "dismissed")] {
            // Which of two adjacent lines was deleted cannot be told, so no dismissal is kept.
            let state = if between.is_empty() { "open" } else { state };
            let world = with_code(&format!("{CALL}{between}{CALL}"));
            dismiss(&world, 3 + dismissed * (1 + between.lines().count() as u64));
            let body = if deleted == 0 { [between, CALL] } else { [CALL, between] }.concat();
            world.write("app.py", format!("import os\ndef ping(request):\n{body}")).run(&["scan"]);
            assert_eq!(
                states(&world, "new"),
                json!([[false, state], [false, "fixed"]]),
                "{dismissed} {deleted} {between:?}"
            );
        }
    }
}

#[test]
fn a_renamed_folder_keeps_its_findings_and_a_copy_has_its_own() {
    let world = with_code(CALL);
    dismiss(&world, 3);
    let (mut renamed, copy) = (world.clone(), world.another_calc("copy"));
    copy.write("app.py", world.read("app.py")).run(&["scan"]);
    renamed.project.set_file_name("renamed");
    std::fs::rename(&world.project, &renamed.project).unwrap();
    renamed.run(&["scan"]).exits(0);
    assert_eq!(
        [&renamed, &copy].map(|world| states(world, "new")),
        [json!([[false, "dismissed"]]), json!([[true, "open"]])]
    );
    assert_eq!(world.sql().query_row("SELECT count(*) FROM findings", [], |row| row.get(0)), Ok(2));
}

#[test]
fn the_chart_of_open_findings_leaves_past_days_alone() {
    let world = with_code(&format!("{CALL}{}", CALL.replace("'a ", "'b ")));
    world.sql().execute("UPDATE finding_changes SET at = at - 3 * 86400000", []).unwrap();
    dismiss(&world, 3);
    let page = Site::of(&world).get("/stats").body;
    let chart = page.split_once("<h2>Open findings").unwrap().1;
    let days = Vec::from_iter(
        chart.split("<title>").skip(1).map(|rest| rest.split_once(": ").unwrap().1.split('<').next().unwrap()),
    );
    assert!(days.ends_with(&["2 critical", "2 critical", "1 critical"]) && days[0] == "nothing", "{days:?}");
}

#[test]
fn a_call_over_several_lines_is_shown_whole_and_masked() {
    let world = World::empty();
    world.write(".env", "DB_PASSWORD=plain7looking9value\n");
    world.write("app.py", "import os\ndef ping(request):\n    os.system(\n        'a plain7looking9value '\n        + request.GET['host']\n    )\n");
    let shown = world.run(&["scan"]).says("os.system( 'a [SECRET").says("+ request.GET['host'] )").stdout;
    assert!(!shown.contains("plain7looking9value"));
}
