//! Pull requests from a shared queue, where each step may fall to another machine.

use serde_json::json;

use super::server::{Mishap, response};
use super::*;
use crate::support::postgres::Postgres;

#[test]
#[ignore = "needs PostgreSQL"]
fn one_host_makes_a_change_another_publishes_it_and_a_third_meets_its_review() {
    let (database, team) = (Postgres::start(), Team::new([right_fix(), comment_on_add()]));
    let (github, remote) = (&team.github, format!("{}/team/calc.git", team.github.server.url));
    let person = team.world.clone().env("RUNNER_DB", database.url());
    let run_on_new_host = || {
        let host = World::empty().env("RUNNER_DB", database.url()).env("FORGE_PASS", TOKEN);
        host.user_settings(&person.read(person.home.join(".config/runner/config.toml")));
        host.using(&team.model, Format::Anthropic).run(&["run", "--repo", &remote])
    };
    team.issue("add() is wrong", "It subtracts.");
    person.run(&["schedule", "add", "issues", "--every", "1s", "--issues", "runner"]).exits(0);
    std::thread::sleep(std::time::Duration::from_secs(1));

    for _ in 0..2 {
        github.server.plan("POST /pulls", Mishap::Answer(response(503, &[], json!({}))));
    }
    run_on_new_host().exits(3);
    assert_eq!((team.branches(), github.pulls().len()), ("main runner/1".into(), 0));
    run_on_new_host().exits(0);
    assert_eq!((team.calls(), github.pulls().len()), (1, 1));

    github.repository().review(2, "friend", "CHANGES_REQUESTED", "Explain it.", None);
    run_on_new_host().exits(0);
    assert!(team.hub.git(&["show", "runner/1:calc.sh"]).starts_with("# Adds."));
    assert_eq!((team.calls(), team.branches(), github.pulls().len()), (2, "main runner/1".into(), 1));
    person.run(&["list"]).exits(0).says("#2 open");
    person
        .write("later.txt", "")
        .commit()
        .run(&["add", "more", "--deliver", "pr"])
        .exits(2)
        .says("has not been pushed");
}
