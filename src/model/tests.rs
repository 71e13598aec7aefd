use std::time::Duration;

use serde_json::json;

use super::*;

fn catalog(tables: &str) -> Catalog {
    toml::from_str(tables).unwrap()
}

fn cost(model: &str, tokens: Tokens) -> f64 {
    tokens.usage(Catalog::default().info(Some(model)).unwrap().price.as_ref()).cost_usd.unwrap()
}

#[test]
fn a_users_table_overrides_a_built_in_one_key_by_key() {
    let catalog = catalog("[models.'anthropic/claude-haiku-4-5']\noutput_price = 7\nmax_output = 1000");
    let info = catalog.info(Some("anthropic/claude-haiku-4-5")).unwrap();
    assert_eq!(info.window, 200_000);
    assert_eq!(Tokens::plain(1_000_000, 1_000_000).usage(info.price.as_ref()).cost_usd, Some(8.0));
    assert_eq!(info.worst_case(0).cost_usd, Some(0.007));
}

#[test]
fn a_provider_alone_names_its_default_model_and_a_model_may_have_slashes() {
    let catalog = catalog("[providers.router]\nbase_url = 'https://router.example/v1'\nkey_env = 'ROUTER_KEY'");
    let local = catalog.info(Some("local")).unwrap();
    assert_eq!((local.id.as_str(), local.small), ("local/HuggingFaceTB/SmolLM2-1.7B-Instruct", true));
    assert_eq!(local.worst_case(1000).cost_usd, Some(0.0));
    let routed = catalog.info(Some("router/maker/coder")).unwrap();
    assert_eq!((routed.name.as_str(), routed.worst_case(1000).cost_usd), ("maker/coder", None));
    assert_eq!(catalog.key_variables(), ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "ROUTER_KEY"]);
}

#[test]
fn a_wrong_name_gets_the_nearest_right_one() {
    let hint = |name| Catalog::default().info(Some(name)).unwrap_err().hint.unwrap();
    assert!(hint("antropic/claude").contains("`anthropic`"));
    assert!(hint("gpt-6-luna").contains("`openai/gpt-6-luna`"));
    assert_eq!(hint("ollama/"), "write ollama/NAME");
}

#[test]
fn impossible_prices_and_windows_are_refused() {
    for line in ["input_price = -1", "output_price = nan", "window = 0", "price = 1"] {
        assert!(toml::from_str::<ModelSettings>(line).is_err(), "{line}");
    }
}

#[test]
fn cached_tokens_and_long_prompts_have_their_own_prices() {
    let million = 1_000_000;
    assert_eq!(cost("anthropic/claude-sonnet-5-6", Tokens { cache_read: million, ..Tokens::default() }), 0.1);
    assert_eq!(cost("anthropic/claude-sonnet-5-6", Tokens { cache_write: million, ..Tokens::default() }), 2.5);
    assert_eq!(cost("openai/gpt-6.2-sol", Tokens::plain(250_000, million)), 10.5);
    assert_eq!(cost("openai/gpt-6.2-sol", Tokens::plain(500_000, million)), 17.0);
}

#[test]
fn errors_are_told_apart_by_code_before_status() {
    for (status, error, cause) in [
        (Some(429), json!({ "type": "rate_limit_error" }), Cause::ProviderDown),
        (Some(429), json!({ "details": { "error_code": "ramp_limit_exceeded" } }), Cause::ProviderDown),
        (Some(429), json!({ "details": { "error_code": "enforced_spend_limit_reached" } }), Cause::QuotaSpent),
        (Some(429), json!({ "code": "project_spend_limit_exceeded" }), Cause::QuotaSpent),
        (Some(400), json!({ "message": "You have reached your specified API usage limits" }), Cause::QuotaSpent),
        (Some(400), json!({ "code": 400, "type": "exceed_context_size_error" }), Cause::PromptTooLong),
        (Some(400), json!({ "code": "context_length_exceeded" }), Cause::PromptTooLong),
        (Some(403), json!({ "message": "Your input was flagged" }), Cause::Refusal),
        (Some(404), json!({}), Cause::ProviderError),
        (None, json!({ "type": "overloaded_error" }), Cause::ProviderDown),
        (None, json!({ "type": "invalid_request_error" }), Cause::ProviderError),
        (None, json!({ "code": "invalid_api_key", "type": "invalid_request_error" }), Cause::BadKey),
        (None, json!({ "code": 402 }), Cause::QuotaSpent),
        (None, json!({ "code": "402" }), Cause::QuotaSpent),
    ] {
        assert_eq!(fault::classify(status, &error, error["message"].as_str().unwrap_or_default()), cause, "{error}");
    }
}

#[test]
fn backoff_grows_obeys_the_provider_and_gives_up() {
    let passing = Fault::passing(Reason::new(Cause::ProviderDown, "busy"));
    let delays = Vec::from_iter((0..).map_while(|retries| backoff(&passing, retries)));
    assert!(delays.len() == 4 && delays.is_sorted() && delays[3] >= Duration::from_secs(3), "{delays:?}");
    let asked = |seconds| Fault { retry: Retry::Later(Some(Duration::from_secs(seconds))), ..passing.clone() };
    assert_eq!([120, 121].map(|seconds| backoff(&asked(seconds), 0)), [Some(Duration::from_secs(120)), None]);
    assert_eq!(backoff(&Fault::lasting(passing.reason), 0), None);
}

#[test]
fn only_a_low_count_at_a_windows_size_shows_a_cut_prompt() {
    assert!(was_cut_silently(4096, 20_000) && was_cut_silently(2050, 9000));
    assert!(!was_cut_silently(4096, 5000) && !was_cut_silently(3000, 20_000));
}
