//! The queue's guarantees, on a real file and with the time handed in.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::*;
use crate::config::Limits;
use crate::model::Billed;
use crate::task::{Cause, Reason, Request, State, TaskId, Usage};
use crate::time::later;
use crate::trigger::Trigger;

fn hour(number: u64) -> Timestamp {
    later("2027-01-01T00:00:00Z".parse().unwrap(), Duration::from_secs(number * 3600))
}

fn open() -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder.path().join("tasks.db")).unwrap();
    (folder, store)
}

fn task(project: &str, description: &str) -> NewTask {
    NewTask {
        project: project.into(),
        request: Request { description: description.into(), ..Request::default() },
        ..NewTask::default()
    }
}

fn add(store: &Store, task: NewTask) -> TaskId {
    store.add(&[task], hour(0)).unwrap()[0].id
}

fn claim(store: &Store, now: Timestamp) -> Option<Task> {
    store.claim("worker", &mut Scope::default(), |_| false, now).unwrap()
}

fn finish(store: &Store, task: &Task, state: State) -> Vec<TaskId> {
    store.finish(task, &Ending::new(state), hour(1)).unwrap()
}

fn state(store: &Store, id: TaskId) -> State {
    store.task(id).unwrap().unwrap().state
}

fn hourly(store: &Store) -> Schedule {
    let trigger = Trigger::Every { interval: "1h".parse().unwrap() };
    let (project, name, request) = ("/a".into(), "hourly".into(), Request::default());
    store
        .add_schedule(&Schedule {
            id: 0,
            project,
            name,
            trigger,
            priority: 0,
            paused: false,
            next_at: Some(hour(1)),
            request,
            added_by: None,
        })
        .unwrap();
    store.schedules(None).unwrap().remove(0)
}

fn fire(store: &Store, schedule: &Schedule, now: Timestamp) -> Option<TaskId> {
    store.fire(schedule, &task("/a", "scan"), schedule.trigger.next(schedule.next_at, now).unwrap(), now).unwrap()
}

#[test]
fn the_most_urgent_due_task_of_a_free_project_is_claimed() {
    let (_folder, store) = open();
    let plain = add(&store, task("/a", "plain"));
    let urgent = add(&store, NewTask { priority: 5, ..task("/a", "urgent") });
    let late = add(&store, NewTask { priority: 9, not_before: Some(hour(5)), ..task("/c", "late") });
    let other = add(&store, NewTask { priority: -1, ..task("/b", "other") });
    let first = claim(&store, hour(0)).unwrap();
    assert_eq!((first.id, claim(&store, hour(0)).unwrap().id), (urgent, other));
    assert!(claim(&store, hour(4)).is_none());
    finish(&store, &first, State::Succeeded);
    assert_eq!([(); 2].map(|()| claim(&store, hour(5)).unwrap().id), [late, plain]);
}

#[test]
fn only_tasks_that_may_share_a_project_do() {
    let (_folder, store) = open();
    for (name, side_by_side) in [("one", true), ("alone", false), ("two", true)] {
        add(&store, NewTask { side_by_side, ..task("/a", name) });
    }
    let claimed: Vec<String> =
        std::iter::from_fn(|| claim(&store, hour(0))).map(|task| task.request.description).collect();
    assert_eq!(claimed, ["one", "two"]);
}

#[test]
fn recovery_cannot_overwrite_a_task_that_has_just_finished() {
    let (_folder, store) = open();
    let id = add(&store, task("/a", "x"));
    let seen_by_recovery = claim(&store, hour(0)).unwrap();
    finish(&store, &seen_by_recovery, State::Succeeded);
    let late = store.requeue(&seen_by_recovery, &Reason::new(Cause::Interrupted, ""), true, hour(2), hour(2));
    assert!(late.unwrap_err().is_superseded());
    assert_eq!(state(&store, id), State::Succeeded);
}

#[test]
fn an_earlier_attempt_cannot_write_over_a_later_one() {
    let (_folder, store) = open();
    add(&store, task("/a", "x"));
    let first = claim(&store, hour(0)).unwrap();
    store.requeue(&first, &Reason::new(Cause::ProviderDown, ""), true, hour(2), hour(1)).unwrap();
    assert!(claim(&store, hour(1)).is_none());
    assert_eq!(claim(&store, hour(2)).unwrap().tries, 2);
    assert!(store.finish(&first, &Ending::new(State::Failed), hour(3)).unwrap_err().is_superseded());
}

#[test]
fn a_failure_stops_all_its_dependants_and_a_retry_brings_them_back() {
    let (_folder, store) = open();
    let first = add(&store, task("/a", "1"));
    let second = add(&store, NewTask { after: Some(first), ..task("/b", "2") });
    let third = add(&store, NewTask { after: Some(second), ..task("/c", "3") });
    let running = claim(&store, hour(0)).unwrap();
    assert!(claim(&store, hour(0)).is_none());
    assert_eq!(finish(&store, &running, State::Failed), [first, second, third]);
    assert!(store.task(second).unwrap().unwrap().reason.unwrap().message.contains("task 1, which failed"));
    assert!(store.retry(first, &NewTask { request: running.request.clone(), ..NewTask::default() }, 1).unwrap());
    assert_eq!(state(&store, third), State::Queued);
}

#[test]
fn an_identical_unfinished_task_is_not_added_twice() {
    let (_folder, store) = open();
    let id = add(&store, task("/a", "x"));
    assert_eq!(add(&store, task("/a", "x")), id);
    finish(&store, &claim(&store, hour(0)).unwrap(), State::Failed);
    assert_ne!(add(&store, task("/a", "x")), id);
}

#[test]
fn prune_spares_what_is_staged_or_depended_on_and_ids_are_never_reused() {
    let (_folder, store) = open();
    let mut ids = Vec::new();
    for (name, state) in [("staged", State::Staged), ("needed", State::Succeeded), ("old", State::Failed)] {
        ids.push(add(&store, task("/a", name)));
        finish(&store, &claim(&store, hour(0)).unwrap(), state);
    }
    let waiting = add(&store, NewTask { after: Some(ids[1]), ..task("/a", "waiting") });
    assert_eq!(store.prune(None, hour(0), false).unwrap(), []);
    assert_eq!(store.prune(None, hour(9), false).unwrap(), [ids[2]]);
    store.cancel(waiting, hour(1)).unwrap();
    assert_eq!(store.prune(None, hour(9), false).unwrap().len(), 2);
    assert_eq!(add(&store, task("/a", "new")), TaskId(5));
}

#[test]
fn two_processes_fire_a_slot_once() {
    let (_folder, store) = open();
    let seen_by_both = hourly(&store);
    assert!(fire(&store, &seen_by_both, hour(1)).is_some());
    finish(&store, &claim(&store, hour(1)).unwrap(), State::Succeeded);
    assert_eq!(fire(&store.for_task().unwrap(), &seen_by_both, hour(1)), None);
}

#[test]
fn many_missed_runs_make_one_and_then_the_usual_times_hold() {
    let (_folder, store) = open();
    assert!(fire(&store, &hourly(&store), later(hour(500), Duration::from_secs(70))).is_some());
    assert_eq!(store.schedules(None).unwrap()[0].next_at, Some(hour(501)));
}

#[test]
fn a_run_that_outlasts_its_interval_is_not_joined_by_another() {
    let (_folder, store) = open();
    fire(&store, &hourly(&store), hour(1));
    let slow = claim(&store, hour(1)).unwrap();
    assert_eq!(fire(&store, &store.schedules(None).unwrap()[0], hour(2)), None);
    finish(&store, &slow, State::Succeeded);
    assert!(fire(&store, &store.schedules(None).unwrap()[0], hour(3)).is_some());
}

#[test]
fn reservations_keep_workers_within_the_day_and_a_dead_workers_counts_as_spent() {
    let (_folder, store) = open();
    let [a, b, c] = ["/a", "/b", "/c"].map(|project| {
        add(&store, task(project, "x"));
        claim(&store, hour(0)).unwrap()
    });
    let (limits, costing) =
        (Limits { day_usd: 1.0, ..Limits::default() }, |usd| Usage { cost_usd: Some(usd), ..Usage::default() });
    let reserve = |task, now: Timestamp| {
        store.reserve(task, "m", &costing(0.6), &limits, &now.to_zoned_datetime(TimeZone::UTC)).unwrap()
    };
    let held = reserve(&a, hour(1)).unwrap();
    assert_eq!(reserve(&b, hour(1)).unwrap_err(), Refusal::Wait);
    store.settle(&a, held, Billed::Known(costing(0.1)), None).unwrap();
    reserve(&b, hour(1)).unwrap();
    store.requeue(&b, &Reason::new(Cause::Interrupted, ""), true, hour(2), hour(2)).unwrap();
    finish(&store, &a, State::Succeeded);
    store.prune(None, hour(9), false).unwrap();
    assert!(matches!(reserve(&c, hour(23)), Err(Refusal::Day(Shortfall { spent: 0.1, doubtful: 0.6, .. }))));
    assert!(reserve(&c, hour(24)).is_ok());
}

#[test]
fn many_connections_can_create_one_queue_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tasks.db");
    std::fs::write(&path, "").unwrap();
    std::thread::scope(|scope| {
        for number in 0..8 {
            let path = &path;
            scope.spawn(move || add(&Store::open(path).unwrap(), task("/a", &number.to_string())));
        }
    });
    assert!(Store::open(&path).unwrap().task(TaskId(8)).unwrap().is_some());
}

#[test]
fn a_full_disk_is_a_clear_error_that_loses_nothing() {
    let (_folder, store) = open();
    let id = add(&store, task("/a", "small"));
    store.read(|db| db.value::<i64>("PRAGMA max_page_count = 1", params![])).unwrap();
    let error = crate::error::Error::from(store.add(&[task("/a", &"large".repeat(50_000))], hour(0)).unwrap_err());
    assert!(error.kind == crate::error::ErrorKind::Unfinished && error.message.contains("full"));
    assert_eq!(state(&store, id), State::Queued);
}
