//! An obstacle that every task would meet is met once.

use crate::support::provider::{Answer, Format, Provider};
use crate::support::{World, right_fix};

fn with_tasks(provider: &Provider) -> World {
    let world = World::calc().using(provider, Format::Anthropic);
    let lines: String = (0..20).map(|number| format!("{{\"description\": \"fix {number}\"}}\n")).collect();
    world.pipe(&["add", "--from", "-", "--deliver", "stage"], lines).exits(0);
    world
}

fn attempts(world: &World) -> u32 {
    world.sql().query_row("SELECT sum(attempt) FROM tasks", [], |row| row.get(0)).unwrap()
}

#[test]
fn a_spent_day_is_found_by_one_task_and_told_once() {
    let provider = Provider::answering(|_| Answer::text(right_fix()));
    let world = with_tasks(&provider);
    world.pipe(&["add", "needs no call", "--reply", "-", "--deliver", "stage"], right_fix()).exits(0);
    let ran = world.user_settings("[limits]\nday_usd = 0.01\n").run(&["run"]).exits(3).says("and 19 more tasks");
    assert_eq!((ran.stdout.matches("limit for a day").count(), attempts(&world)), (1, 2));
    assert_eq!([&world.report(20)["cause"], &world.report(21)["state"]], ["daily-limit", "staged"]);
    assert_eq!(world.run(&["run", "--json"]).exits(3).json().as_array().unwrap().len(), 20);
    assert_eq!(attempts(&world), 3);
    world.user_settings("").run(&["run"]).exits(0);
}

#[test]
fn a_provider_that_asks_for_a_pause_gets_it_from_every_task_and_every_run() {
    let pause = Answer::Http { status: 429, headers: vec![("retry-after", "900".into())], body: "{}".into() };
    let (busy, other) = (Provider::answering(move |_| pause.clone()), Provider::script([Answer::text(right_fix())]));
    let world = with_tasks(&busy);
    let elsewhere = world.clone().using(&other, Format::OpenAi);
    elsewhere.run(&["add", "another provider's", "--model", Format::OpenAi.model(), "--deliver", "stage"]).exits(0);
    elsewhere.run(&["run"]).exits(3).says("and 19 more tasks");
    assert_eq!(world.report(21)["state"], "staged");
    world.run(&["add", "a late one", "--run"]).exits(3).says("it is due at");
    world.run(&["run"]).exits(3);
    assert_eq!(busy.requests().len(), 1);
}

#[test]
fn a_spent_quota_or_a_refused_key_costs_one_request_a_run() {
    for (status, kind, exit) in [(402, "billing_error", 3), (401, "authentication_error", 2)] {
        let provider = Provider::answering(move |_| Answer::error(status, kind, "no"));
        with_tasks(&provider).run(&["run"]).exits(exit).says("and 19 more tasks");
        assert_eq!(provider.requests().len(), 1);
    }
}
