//! The providers' own Python SDKs check both sides of the other tests: what the scripted server sends, and what we do.

use std::path::Path;

use serde_json::json;

use crate::support::provider::batches::Stage;
use crate::support::provider::{Answer, Format, Provider, Request};
use crate::support::{Ran, World, right_fix};

fn check(world: &World, args: &[&str]) -> Ran {
    let python = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sdks/bin/python");
    assert!(python.exists(), "run .ci/install-sdks first");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/providers/sdks.py");
    Ran::of(world.program(python.to_str().unwrap(), &[&[script], args].concat()).spawn().unwrap())
}

#[test]
#[ignore = "needs the SDKs that .ci/install-sdks installs"]
fn the_official_sdks_read_the_scripted_servers_replies() {
    let provider = Provider::answering(|request| match request.prompt() {
        asked if asked.contains("calls") => Answer::Calls(vec![("read", json!({ "path": "a" })), ("list", json!({}))]),
        asked if asked.contains("cut-off") => Answer::CutOff("Hello".into()),
        asked if asked.contains("refusal") => Answer::Refusal(String::new()),
        asked if asked.contains("broken") => Answer::StreamError(String::new()),
        asked if asked.contains("limited") => Answer::error(429, "rate_limit_error", "Slow down"),
        _ => Answer::text("Hello"),
    });
    let world = World::empty();
    check(&world, &["streams", &provider.url]).exits(0);
    for stage in [Stage::Answered, Stage::Expired] {
        let started = check(&world, &["start-batches", &provider.url]).exits(0).stdout;
        provider.end_batches(stage);
        check(&world, &["end-batches", &provider.url, &format!("{stage:?}"), &started]).exits(0);
    }
}

#[test]
#[ignore = "needs the SDKs that .ci/install-sdks installs"]
fn our_requests_fit_the_sdks_parameter_types() {
    let mut requests = Vec::new();
    for format in Format::ALL {
        let provider = Provider::answering(|request| match (request.tools().is_empty(), request.results().len()) {
            (true, _) => Answer::text(right_fix()),
            (false, 0) => Answer::Calls(vec![("read", json!({ "path": "calc.sh" })), ("list", json!({}))]),
            _ => Answer::text("Enough."),
        });
        let world = World::calc().using(&provider, format);
        world.user_settings(&format!("[models.'{}']\neffort = 'low'", format.model()));
        world.run(&["add", "add() is wrong", "--mode", "tools", "--run"]).exits(1);
        world.run(&["doctor", "--call"]).exits(0);
        if format != Format::Ollama {
            world.run(&["add", "add() is wrong", "--batch", "--run"]).exits(3);
        }
        world.run(&["add", "add() is wrong", "--run"]).exits(0);
        let of_batches = provider.batches(|batches| batches.requests.clone());
        requests.extend(provider.requests().into_iter().chain(of_batches).filter(|request| request.body.is_object()));
    }
    let world = World::empty();
    let validate = |requests: &[Request]| {
        let pairs = Vec::from_iter(requests.iter().map(|request| json!([request.path, request.body])));
        check(world.write("requests.json", json!(pairs).to_string()), &["requests", "requests.json"])
    };
    validate(&requests).exits(0).says("26 requests fit");
    // The check itself must be able to fail, also deep inside a request.
    let mut wrong = Vec::from_iter(requests.into_iter().filter(|request| request.body["tools"].is_array()));
    wrong.iter_mut().for_each(|request| request.body["tools"][0]["strictly"] = json!(true));
    validate(&wrong).exits(1).says("0 requests fit");
}
