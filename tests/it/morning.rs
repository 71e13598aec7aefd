//! One change with its revisions, and going through a night's changes in a real terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::{Value, json};

use crate::amend::amend;
use crate::support::provider::{Answer, Format, Provider};
use crate::support::site::Site;
use crate::support::{CALC, Ran, World, eventually, reply, right_fix, seeded, soak_size};

struct Terminal {
    keyboard: File,
    child: Child,
}

impl Terminal {
    fn review(world: &World) -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let name = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
        let open = || File::options().read(true).write(true).open(&name).unwrap();
        let child = world.command(&["review"]).stdin(open()).stdout(open()).stderr(open()).spawn().unwrap();
        Self { keyboard: master.into(), child }
    }

    /// Reads the screen up to `prompt`, then types. Returns what was shown.
    #[track_caller]
    fn at(&mut self, prompt: &str, keys: &str) -> String {
        let (mut screen, mut byte) = (Vec::new(), [0]);
        while !screen.ends_with(prompt.as_bytes()) {
            assert!(
                self.keyboard.read(&mut byte).is_ok_and(|count| count == 1),
                "no {prompt:?} in {}",
                String::from_utf8_lossy(&screen)
            );
            screen.extend(byte);
        }
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        String::from_utf8_lossy(&screen).into_owned()
    }
}

fn appended(name: &str) -> String {
    format!(
        "<append path=\"calc.sh\">\n\n{name}() {{\n    echo {name}\n}}\n</append>\n<finish status=\"done\">Add {name}()\nIt was missing.</finish>"
    )
}

fn with_identity(world: World) -> World {
    world.commit().git(&["config", "user.name", "Test"]);
    world.git(&["config", "user.email", "test@example.com"]);
    world
}

fn green() -> World {
    let world = World::calc();
    world.write("calc.sh", CALC.replace('-', "+"));
    with_identity(world)
}

#[test]
fn a_night_of_branches_a_staged_change_and_a_question_are_reviewed_with_single_keys() {
    let provider = Provider::script(
        ["<finish status=\"question\">Which name?</finish>".into(), appended("asked"), appended("more")]
            .map(Answer::text),
    );
    let world = green().using(&provider, Format::Anthropic);
    for name in ["one", "two", "dropped", "skipped"] {
        world.apply(&appended(name), &["--deliver", "branch"]).exits(0);
    }
    world.run(&["add", "add a function", "--deliver", "stage", "--run"]).exits(1);
    world.run(&["review"]).exits(2).says("needs a terminal").says("runner list");

    let mut terminal = Terminal::review(&world);
    assert!(terminal.at("[q]uit? ", "xa").contains("echo one"));
    ["a", "d", "s"].into_iter().for_each(|key| drop(terminal.at("[q]uit? ", key)));
    assert!(terminal.at("[q]uit? ", "a").contains("Which name?"));
    terminal.at("Your answer: ", "asked\n");
    terminal.at("[q]uit? ", "m");
    terminal.at("should change: ", "another one\n");
    assert!(terminal.at("[q]uit? ", "b").contains("echo more"));
    assert!(!terminal.at("[q]uit? ", "a").contains("echo more"));
    terminal.at("1 still to review", "");
    assert!(terminal.child.wait().unwrap().success());
    let has = ["one", "two", "asked", "dropped", "skipped", "more"]
        .map(|name| world.read("calc.sh").contains(&format!("echo {name}")));
    assert_eq!(has, [true, true, true, false, false, false]);
    assert_eq!(world.git(&["log", "-1", "--format=%s", "runner/1"]), "Add one()");
}

#[test]
fn squash_lands_a_change_and_its_revisions_as_one_commit() {
    let world = green();
    world.apply(&appended("one"), &["--deliver", "branch"]).exits(0);
    amend(&world, "1", &appended("two")).exits(0);
    world.run(&["merge", "1", "--squash"]).exits(0);
    assert_eq!(
        (world.git(&["rev-list", "--count", "HEAD"]).as_str(), world.git(&["status", "--short"]).as_str()),
        ("2", "")
    );
    assert!(world.read("calc.sh").contains("echo two"));
    world.run(&["list"]).says("merged");
}

#[test]
fn a_page_that_was_loaded_before_an_amendment_merges_nothing() {
    let world = green();
    world.apply(&appended("one"), &["--deliver", "branch"]).exits(0);
    let (site, before) = (Site::of(&world), world.tree());
    amend(&world, "1", &appended("unseen")).exits(0);
    site.post("/tasks/1/merge", "").is(409);
    assert_eq!(world.tree(), before);
}

#[test]
fn reject_and_a_merge_that_is_testing_cannot_both_succeed() {
    let world = green();
    world.apply(&appended("one"), &["--deliver", "branch"]).exits(0);
    let (gated, gate) = world.write("moved.txt", "on").commit().clone().gated("echo one");
    let merging = gated.spawn(&["merge", "1"]);
    eventually(|| gate.exists());
    let rejecting = world.spawn(&["reject", "1"]);
    std::thread::sleep(std::time::Duration::from_millis(300));
    std::fs::remove_file(gate).unwrap();
    let [is_merged, is_rejected] = [merging, rejecting].map(|child| Ran::of(child).code == Some(0));
    assert_eq!((is_merged, world.read("calc.sh").contains("echo one")), (!is_rejected, !is_rejected));
}

#[test]
fn a_security_fix_whose_amendment_brings_the_flaw_back_is_refused() {
    use crate::scan_triage::{SAFE, confirming};
    let (world, _provider) = confirming(SAFE);
    world.run(&["scan", "--fix", "--run"]);
    amend(&world, "2", &reply("app.py", SAFE, "    os.system('ping -c1 ' + request.GET['host'])"))
        .exits(1)
        .says("rescan");
    amend(&world, "2", &reply("app.py", "def ping(request):", "# Pings.\ndef ping(request):")).exits(0);
    assert_eq!(world.run(&["findings", "--json"]).json()[0]["fix_state"], "staged");
}

#[test]
fn cancelling_a_retry_brings_its_failure_back() {
    let world = World::calc();
    world.apply(&crate::support::wrong_fix(), &[]).exits(1);
    world.pipe(&["retry", "1", "--reply", "-"], right_fix()).exits(0);
    world.run(&["cancel", "1"]).exits(0);
    assert_eq!(json!([world.report(1)["state"], world.report(1)["cause"]]), json!(["failed", "nothing-fixed"]));
}

/// The functions that a text defines beyond the calculator's own.
fn functions(text: &str) -> Vec<String> {
    let mut names = Vec::from_iter(
        text.split("echo f").skip(1).map(|rest| rest.split(|c: char| !c.is_numeric()).next().unwrap().to_owned()),
    );
    names.sort();
    names
}

#[test]
fn after_any_actions_a_change_has_one_head_and_what_lands_is_what_was_shown() {
    for seed in 0..soak_size(4) as u64 {
        let (world, mut random) = (green(), seeded(seed + 7));
        let (mut pick, deliver) =
            (|count: usize| (random() * count as f64) as usize, ["stage", "branch"][seed as usize % 2]);
        world.apply(&appended("f0"), &["--deliver", deliver]).exits(0);
        let (site, replies, mut last) = (Site::of(&world), world.outside("replies"), 1);
        for step in 1..12 {
            let (good, bad) = (replies.join(format!("good{step}")), replies.join("bad"));
            world.write(&good, appended(&format!("f{step}"))).write(&bad, reply("calc.sh", "$1 * 2", "$1 * 3"));
            let (good, bad, head) = (good.to_str().unwrap(), bad.to_str().unwrap(), world.report(1));
            let (shown, any) = (head["id"].to_string(), (1 + pick(last)).to_string());
            let mut action = || match pick(if step < 11 { 9 } else { 1 }) {
                0 => vec![if head["state"] == "staged" { "approve" } else { "merge" }, &shown],
                1..4 => vec!["amend", "1", "more", "--reply", good, "--run"],
                4 => vec!["amend", &any, "worse", "--reply", bad, "--run"],
                5 => vec!["retry", &any, "--reply", good, "--run"],
                6 => vec![["cancel", "undo"][step % 2], &any],
                _ => vec!["reject", if shown == "1" { "99" } else { &shown }],
            };
            let actions = Vec::from_iter((0..1 + usize::from(step % 3 == 0)).map(|_| action()));
            let ran =
                Vec::from_iter(Vec::from_iter(actions.iter().map(|args| world.spawn(args))).into_iter().map(Ran::of));
            let story = format!("seed {seed}, step {step}: {actions:?}\n{ran:?}");
            assert!(ran.iter().all(|ran| ran.code < Some(4) && !ran.stderr.contains("bug in runner")), "{story}");

            // An amendment that lost a race waits for its next check, and stands for the change until it is over.
            for waiting in world.run(&["list", "--state", "queued", "--json"]).json().as_array().unwrap() {
                assert!(actions.len() > 1, "{story}");
                world.run(&["cancel", &waiting["id"].to_string()]).exits(0);
            }
            let rows = world.run(&["list", "--json"]).json();
            let [row]: [Value; 1] = rows.as_array().unwrap().clone().try_into().expect(&story);
            assert_eq!(row["id"], world.report(1)["id"], "{story}");
            site.get("/tasks").shows(&format!("/tasks/{}", row["id"]));
            let staged: u32 = world
                .sql()
                .query_row("SELECT count(*) FROM tasks WHERE state = 'staged'", [], |row| row.get(0))
                .unwrap();
            assert!(staged <= 1, "{story}");
            last = world.sql().query_row("SELECT max(id) FROM tasks", [], |row| row.get::<_, u32>(0)).unwrap() as usize;
            let landed = functions(&world.read("calc.sh"));
            if !landed.is_empty() {
                // With the first id, the command takes the head as it is when it runs.
                let seen =
                    [&head, &world.report(1)].map(|report| functions(report["diff"].as_str().unwrap_or_default()));
                assert!(landed == seen[0] || actions.len() > 1 && shown == "1" && landed == seen[1], "{story}");
                break;
            }
        }
    }
}
