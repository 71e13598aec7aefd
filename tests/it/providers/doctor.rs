//! `doctor --call`.

use serde_json::json;

use super::http;
use crate::support::provider::{Answer, Format, KEY, Provider};
use crate::support::{Ran, World};

fn doctor(format: Format, answers: impl IntoIterator<Item = Answer>) -> (Provider, Ran) {
    let provider = Provider::script(answers);
    let world = World::calc().using(&provider, format);
    world.run(&["doctor"]).exits(0).says("not contacted");
    assert!(provider.requests().is_empty());
    let ran = world.run(&["doctor", "--call"]);
    (provider, ran)
}

#[test]
fn it_makes_two_tiny_calls_that_hold_nothing_of_the_project() {
    for format in Format::ALL {
        let (provider, ran) =
            doctor(format, [Answer::text("ok"), Answer::Calls(vec![("report", json!({ "word": "ok" }))])]);
        ran.exits(0).says("answered (1000 tokens in, 100 out, $0.00").says("it called a tool");
        let requests = provider.requests();
        assert_eq!(Vec::from_iter(requests.iter().map(|request| request.tools())), ["", "report"]);
        assert!(
            requests.iter().all(|request| request.prompt().len() < 100 && request.body.to_string().contains(":2048"))
        );
    }
}

#[test]
fn it_tells_a_wrong_key_model_and_address_apart_after_one_try() {
    for format in Format::ALL {
        for (answer, advice) in [
            (Answer::error(401, "authentication_error", &format!("Wrong {KEY}")), "did not accept the key"),
            (Answer::error(404, "not_found_error", "model: typo"), "has the model"),
            (http(404, &[], "<html>\nNot Found"), "base URL"),
            (http(200, &[("content-type", "text/html")], "<html>Welcome"), "base URL"),
            (Answer::error(400, "invalid_request_error", "anthropic-workspace-id is required"), "set headers ="),
            (Answer::error(503, "api_error", "Down"), "unavailable"),
        ] {
            let (provider, ran) = doctor(format, [answer]);
            assert!(!ran.exits(2).says(advice).stdout.contains(KEY) || format == Format::Ollama);
            assert_eq!(provider.requests().len(), 1);
        }
    }
}

#[test]
fn a_model_without_tools_is_only_a_warning() {
    for second in [Answer::text("ok"), Answer::error(400, "invalid_request_error", "No tools here")] {
        doctor(Format::OpenAi, [Answer::CutOff(String::new()), second])
            .1
            .exits(0)
            .says("warning tools")
            .says("`direct` works");
    }
}
