//! Workers that share a queue, signals, cancelling, and a queue that cannot be used.

use std::fs;
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::support::provider::{Answer, Format, Provider};
use crate::support::{CALC, Ran, World, eventually, is_alive, reply, right_fix, seeded, signal, soak_size};

fn queue_fix(world: &World, options: &[&str]) {
    world.pipe(&[&["add", "add() is wrong", "--reply", "-"], options].concat(), right_fix()).exits(0);
}

/// A worker that is in the middle of testing task 1's edit.
fn busy() -> (World, Child, std::path::PathBuf) {
    let world = World::calc();
    queue_fix(&world, &[]);
    let (gated, gate) = world.clone().gated("$1 + $2");
    let worker = gated.spawn(&["run"]);
    eventually(|| gate.exists());
    (world, worker, gate)
}

#[test]
fn a_slow_task_is_left_to_its_owner_and_holds_up_no_other_project() {
    let (world, worker, gate) = busy();
    world
        .pipe(
            &["add", "behind it", "--reply", "-", "--priority", "9"],
            reply("calc.sh", "double() {", "# Twice.\ndouble() {"),
        )
        .exits(0);
    queue_fix(&world.another_calc("other"), &[]);
    world.run(&["run"]).exits(0);
    assert_eq!([1, 2, 3].map(|id| world.report(id)["state"].clone()), ["running", "queued", "succeeded"]);
    world.run(&["cancel", "2"]).exits(0);
    fs::remove_file(gate).unwrap();
    Ran::of(worker).exits(0);
    assert_eq!(world.report(1)["attempts"].as_array().unwrap().len(), 1);
}

#[test]
fn a_tree_that_is_locked_from_outside_holds_up_only_itself_and_the_projects_in_it() {
    let world = World::calc();
    for project in [world.clone(), world.another_calc("my prójekt/inner"), world.another_calc("other")] {
        queue_fix(&project, &[]);
    }
    let lock = fs::File::open(&world.project).unwrap();
    lock.lock().unwrap();
    let worker = world.spawn(&["run"]);
    world.run(&["wait", "3"]).exits(0);
    assert_eq!([1, 2].map(|id| world.report(id)["state"].clone()), ["queued", "queued"]);
    lock.unlock().unwrap();
    Ran::of(worker).exits(0);
}

#[test]
fn projects_run_side_by_side_and_so_do_branches_where_allowed() {
    let provider = Provider::answering(|_| Answer::text(right_fix()).held());
    let world = World::calc().using(&provider, Format::OpenAi);
    world.write(".runner/config.toml", world.read(".runner/config.toml") + "[copy]\nparallel = true\n").commit();
    for text in ["one", "two"] {
        world.run(&["add", text, "--deliver", "branch"]).exits(0);
    }
    world.another_calc("other").run(&["add", "three"]).exits(0);
    let worker = world.spawn(&["run", "-j", "3"]);
    provider.wait_for_requests(3);
    provider.release();
    Ran::of(worker).exits(0);
    assert_eq!(world.git(&["branch", "--list", "runner/*"]).lines().count(), 2);
}

#[test]
fn cancel_ends_the_tests_and_rolls_back_before_it_returns() {
    let (world, worker, gate) = busy();
    world.run(&["cancel", "1"]).exits(0);
    assert!(!is_alive(&world.read(&gate)));
    assert_eq!((world.read("calc.sh").as_str(), &world.report(1)["state"]), (CALC, &json!("cancelled")));
    Ran::of(worker).exits(0);
    world.run(&["wait", "1"]).exits(1);
}

#[test]
fn the_tests_are_gone_before_their_edit_is_taken_back() {
    let world = World::calc();
    let (started, witness) = (world.outside("signals").join("started"), world.outside("signals").join("witness"));
    let lingering = format!(
        "grep -q ' + ' calc.sh || exit 1; (trap '' TERM; echo > {}; while grep -q ' + ' calc.sh; do :; done; echo > {}) & wait",
        started.display(),
        witness.display()
    );
    queue_fix(&world, &["--test", &lingering]);
    let worker = world.spawn(&["run"]);
    eventually(|| started.exists());
    world.run(&["cancel", "1"]).exits(0);
    Ran::of(worker).exits(0);
    assert!(world.read("calc.sh") == CALC && !witness.exists());
}

#[test]
fn cancel_does_not_wait_for_the_model() {
    let provider = Provider::script([Answer::text(right_fix()).held()]);
    let world = World::calc().using(&provider, Format::Anthropic);
    let worker = world.spawn(&["add", "add() is wrong", "--run"]);
    provider.wait_for_requests(1);
    world.run(&["cancel", "1"]).exits(0);
    Ran::of(worker).exits(1);
    assert_eq!((world.read("calc.sh").as_str(), &world.report(1)["state"]), (CALC, &json!("cancelled")));
}

#[test]
fn a_provider_that_stays_down_is_tried_later_and_given_up_at_last() {
    let provider = Provider::answering(|_| Answer::error(529, "overloaded_error", "Overloaded"));
    let world = World::calc().using(&provider, Format::Anthropic);
    world.user_settings("[limits]\nattempts = 2\n").run(&["add", "add() is wrong", "--run"]).exits(3);
    assert_eq!(world.sql().execute("UPDATE tasks SET not_before = 1 WHERE not_before > created_at", []), Ok(1));
    world.run(&["run"]).exits(1).says("given up after 2 attempts");
}

#[test]
fn prune_spares_what_is_staged_and_says_that_undo_goes() {
    let world = World::calc();
    world.apply(&right_fix(), &["--deliver", "stage"]).exits(0);
    world.apply(&right_fix(), &[]).exits(0);
    world.run(&["prune"]).exits(0).says("no task");
    world.sql().execute("UPDATE tasks SET finished_at = 1", []).unwrap();
    world.run(&["prune"]).exits(0).says("pruned 1 task; deleted tasks cannot be undone");
    assert_eq!((world.report(1)["state"].as_str(), world.run(&["undo", "2"]).code), (Some("staged"), Some(2)));
}

#[test]
fn cancel_does_the_cleaning_itself_when_the_worker_is_dead() {
    let (world, mut worker, gate) = busy();
    worker.kill().and_then(|()| worker.wait()).unwrap();
    world.run(&["cancel", "1"]).exits(0);
    assert!(!is_alive(&world.read(&gate)) && world.read("calc.sh") == CALC);
}

/// Sends SIGTERM, and waits until the worker has said that it got it.
fn interrupt(worker: &mut Child) {
    use std::io::BufRead;
    signal(worker, "TERM");
    let mut said = std::io::BufReader::new(worker.stderr.as_mut().unwrap()).lines();
    assert!(said.any(|line| line.unwrap().contains("finishing what is running")));
}

#[test]
fn the_first_signal_finishes_the_task_and_starts_no_other() {
    let (world, mut worker, gate) = busy();
    queue_fix(&world.another_calc("other"), &[]);
    interrupt(&mut worker);
    fs::remove_file(gate).unwrap();
    Ran::of(worker).exits(0);
    assert_eq!([1, 2].map(|id| world.report(id)["state"].clone()), ["succeeded", "queued"]);
}

#[test]
fn the_second_signal_rolls_back_and_requeues() {
    let (world, mut worker, _gate) = busy();
    interrupt(&mut worker);
    signal(&worker, "INT");
    Ran::of(worker).exits(3);
    assert_eq!((world.read("calc.sh").as_str(), &world.report(1)["state"]), (CALC, &json!("queued")));
    world.run(&["run"]).exits(0).says("proven");
}

#[test]
fn forever_takes_up_new_work_and_wait_exits_as_the_task_did() {
    let world = World::calc();
    let worker = world.spawn(&["run", "--forever"]);
    queue_fix(&world, &["--at", "1s"]);
    world.run(&["wait", "1"]).exits(0);
    queue_fix(&world, &[]);
    world.run(&["wait", "2"]).exits(1);
    signal(&worker, "TERM");
    Ran::of(worker).exits(0);
}

#[test]
fn a_busy_database_delays_the_write_and_repeats_no_work() {
    let provider = Provider::script([Answer::text(right_fix()).held()]);
    let world = World::calc().using(&provider, Format::Anthropic);
    let worker = world.spawn(&["add", "add() is wrong", "--run"]);
    provider.wait_for_requests(1);
    let sql = world.sql();
    sql.execute_batch("BEGIN IMMEDIATE").unwrap();
    provider.release();
    std::thread::sleep(Duration::from_millis(700));
    sql.execute_batch("ROLLBACK").unwrap();
    Ran::of(worker).exits(0);
    assert_eq!((provider.requests().len(), world.report(1)["attempts"].as_array().unwrap().len()), (1, 1));
}

#[test]
fn a_task_keeps_its_path_and_virtual_environment_and_nothing_else_of_the_environment() {
    let world = World::calc();
    let bin = world.outside("bin");
    world
        .write(bin.join("only-here"), "#!/bin/sh\n[ \"$VIRTUAL_ENV\" = /its/own ] && exec sh tests/run.sh\n")
        .program("chmod", &["+x", bin.join("only-here").to_str().unwrap()])
        .status()
        .unwrap();
    let shell = world
        .clone()
        .env("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()))
        .env("VIRTUAL_ENV", "/its/own")
        .env("PRIVATE", "not-to-be-kept");
    queue_fix(&shell, &["--test", "only-here"]);
    world.run(&["run"]).exits(0);
    assert!(!String::from_utf8_lossy(&fs::read(world.database()).unwrap()).contains("not-to-be-kept"));
}

#[test]
fn the_notify_command_gets_the_report() {
    let world = World::calc();
    world.user_settings("notify = 'cat > \"$HOME/notice.json\"'\n").apply(&right_fix(), &[]).exits(0);
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&world.read(world.home.join("notice.json"))).unwrap(),
        world.report(1)
    );
    world
        .user_settings("notify = 'exit 4'\n")
        .another_calc("other")
        .apply(&right_fix(), &[])
        .exits(0)
        .says("notify command failed");
}

#[test]
fn a_moved_project_keeps_its_task_and_its_backups() {
    let (world, mut worker, _gate) = busy();
    worker.kill().and_then(|()| worker.wait()).unwrap();
    let other = world.another_calc("other");
    fs::rename(&world.project, world.home.join("moved")).unwrap();
    other.run(&["run"]).exits(3).says("moved or deleted");
    fs::rename(world.home.join("moved"), &world.project).unwrap();
    world.run(&["run"]).exits(0).says("proven");
}

#[test]
fn the_queue_is_private_and_one_that_is_newer_damaged_or_foreign_is_left_alone() {
    let world = World::calc();
    queue_fix(&world, &[]);
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(world.database()).unwrap()) & 0o777, 0o600);
    let refused = |why: &str| {
        let before = fs::read(world.database()).unwrap();
        world.run(&["run"]).exits(2).says(why);
        assert_eq!(fs::read(world.database()).unwrap(), before);
    };
    world.sql().execute_batch("PRAGMA user_version = 99").unwrap();
    refused("newer version");
    world.sql().execute_batch("PRAGMA application_id = 0").unwrap();
    refused("another program");
    world.write(world.database(), "not a database at all, though long enough to be taken for one".repeat(9));
    refused("damaged");
}

/// `RUNNER_SOAK=2000` makes it 2,000 tasks over 20 projects, worked by 8 processes.
#[test]
fn killed_workers_and_a_failing_provider_finish_every_task_once_within_the_limit() {
    let tasks = soak_size(24);
    let (projects, processes) = ((tasks / 6).min(20), (tasks / 8).min(8));
    let (calls, paid) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let answered = paid.clone();
    let provider = Provider::answering(move |request| {
        if calls.fetch_add(1, Ordering::Relaxed) % 10 == 9 {
            return Answer::error(529, "overloaded_error", "Overloaded");
        }
        answered.fetch_add(1, Ordering::Relaxed);
        let prompt = request.prompt();
        let number = prompt.rsplit("Log entry ").next().unwrap().split('.').next().unwrap();
        Answer::text(reply("log.txt", "END", &format!("{number}\nEND")))
    });
    let world = World::calc().using(&provider, Format::Anthropic);
    let worlds: Vec<World> = (0..projects)
        .map(|number| world.another_calc(&format!("p{number}")).write("log.txt", "END\n").clone())
        .collect();
    let line = |number: usize| {
        format!(
            "{}\n",
            json!({ "description": format!("Log entry {number}."), "project": worlds[number % projects].project })
        )
    };
    world.pipe(&["add", "--from", "-", "--test", "true"], (0..tasks).map(line).collect::<String>()).exits(0);
    let count = |sql: &str| world.sql().query_row(sql, [], |row| row.get::<_, f64>(0)).unwrap();
    let start = || {
        world
            .command(&["run", "-j", "2"])
            .stdout(std::process::Stdio::null())
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap()
    };

    // A call costs $0.003, so the first limit stops the work halfway.
    let (mut random, mut kills) = (seeded(5), 0);
    for limit in [tasks as f64 * 0.0015, tasks as f64] {
        let model = Format::Anthropic.model();
        world.user_settings(&format!(
            "[limits]\nday_usd = {limit}\nattempts = 50\n[models.\"{model}\"]\nmax_output = 200\n"
        ));
        let mut workers: Vec<Child> = (0..processes).map(|_| start()).collect();
        for _ in 0..tasks / 12 {
            std::thread::sleep(Duration::from_secs_f64(random() * 0.2));
            let mut victim = std::mem::replace(&mut workers[(random() * processes as f64) as usize], start());
            kills += usize::from(victim.try_wait().unwrap().is_none());
            victim.kill().and_then(|()| victim.wait()).unwrap();
        }
        workers.into_iter().for_each(|worker| drop(Ran::of(worker)));
        world.run(&["run", "-j", "4"]).exits(if limit < tasks as f64 { 3 } else { 0 });
        assert!(
            paid.load(Ordering::Relaxed) as f64 * 0.003 <= limit && count("SELECT total(usd) FROM spending") <= limit
        );
    }
    assert_eq!(count("SELECT total(state = 'succeeded' AND calls = 1) FROM tasks") as usize, tasks);
    let logs: String = worlds.iter().map(|world| world.read("log.txt")).collect();
    let mut entries: Vec<usize> = logs.lines().filter_map(|line| line.parse().ok()).collect();
    entries.sort_unstable();
    assert_eq!(entries, Vec::from_iter(0..tasks));
    println!("{tasks} tasks, {kills} kills, {} recovered attempts", count("SELECT total(attempt - 1) FROM tasks"));
}
