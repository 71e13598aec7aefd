//! Nothing is spent or sent by surprise.

use crate::support::provider::{Answer, Format, KEY, Provider};
use crate::support::{CALC, World, reply, right_fix};

/// In parts, so that it does not look like a real one here.
const TOKEN: &str = concat!("gh", "p_", "Zq8Lm3Xv7Rt2Kp9Wd4Hn6Bc1Js5Fg0YaUe3T");

fn fixing() -> (World, Provider) {
    let provider = Provider::answering(|_| Answer::text(right_fix()));
    (World::calc().using(&provider, Format::Anthropic), provider)
}

#[test]
fn work_over_the_days_limit_waits_and_says_why() {
    let (world, provider) = fixing();
    world.user_settings("[limits]\nday_usd = 0.01\n");
    world.run(&["add", "add() is wrong", "--run"]).exits(3).says("limit for a day").says("day_usd");
    assert!(provider.requests().is_empty());
    for _ in 0..10 {
        world.run(&["run"]).exits(3);
    }
    world.user_settings("").run(&["run"]).exits(0);
}

#[test]
fn a_call_that_could_pass_the_tasks_limit_is_not_made() {
    let (world, provider) = fixing();
    world
        .user_settings("[limits]\ntask_usd = 0.01\n")
        .run(&["add", "add() is wrong", "--run"])
        .exits(1)
        .says("task_usd");
    assert!(provider.requests().is_empty());
}

#[test]
fn a_model_with_no_price_is_limited_in_tokens_and_its_cost_is_unknown() {
    let (world, _provider) = fixing();
    world
        .user_settings("[limits]\nday_tokens = 100\n")
        .run(&["add", "fix", "--model", "anthropic/unheard-of", "--run"])
        .exits(3)
        .says("day_tokens");
    world.user_settings("").run(&["run"]).exits(0);
    assert!(world.report(1)["usage"]["cost_usd"].is_null());
}

#[test]
fn a_provider_that_is_down_gives_status_3_and_the_task_stays_queued() {
    let down = Provider::answering(|_| Answer::error(503, "api_error", "down"));
    let world = World::calc().using(&down, Format::OpenAi);
    assert_eq!(world.run(&["add", "add() is wrong", "--run", "--json"]).exits(3).json()["state"], "queued");
    let up = Provider::script([Answer::text(right_fix())]);
    world.using(&up, Format::OpenAi).run(&["run"]).exits(0).says("proven");
}

#[test]
fn a_project_cannot_raise_limits_move_endpoints_or_loosen_the_sandbox() {
    let (world, provider) = fixing();
    for (settings, key) in [
        ("[limits]\nday_usd = 1000", "day_usd"),
        ("[providers.anthropic]\nkey_env = \"HOME\"", "providers"),
        ("[models.\"anthropic/claude-sonnet-5-6\"]\ninput_price = 0", "models"),
        ("notify = \"true\"", "notify"),
        ("[sandbox]\nenabled = false", "enabled"),
    ] {
        world.write(".runner/config.toml", settings).run(&["add", "fix", "--run"]).exits(2).says(key);
    }
    assert!(provider.requests().is_empty());
    world
        .write(".runner/config.toml", "[limits]\ntask_usd = 0.001")
        .run(&["add", "fix", "--run"])
        .exits(1)
        .says("task_usd");
}

#[test]
fn a_project_cannot_send_the_code_to_another_provider_than_the_users() {
    let world = World::calc();
    world.user_settings("model = \"ollama/private\"").write(".runner/agents/developer.toml", "model = \"openai/dear\"");
    world.run(&["add", "fix"]).exits(2).says("another provider");
    world.write(".runner/agents/developer.toml", "").write(".runner/config.toml", "model = \"openai/dear\"");
    world.run(&["add", "fix"]).exits(2).says("may not set `model`");
    world.write(".runner/config.toml", "model = \"ollama/larger\"").run(&["add", "fix"]).exits(0);
}

#[test]
fn a_given_or_stored_reply_never_leads_to_a_call() {
    let (world, provider) = fixing();
    world.user_settings("escalate = \"tools\"\nmax_calls = 3").apply(&crate::support::wrong_fix(), &[]).exits(1);
    world.run(&["retry", "1"]).exits(0);
    world.run(&["retry", "1", "--same-reply", "--run"]).exits(1);
    assert!(provider.requests().is_empty());
}

#[test]
fn what_read_prints_can_be_written_back_without_losing_a_secret() {
    let world = World::calc();
    let source = format!("first = \"{TOKEN}\"\nsecond = \"plain7looking9value\"\n");
    let shown = world
        .write(".env", "DB_PASSWORD=plain7looking9value")
        .write("a.py", &source)
        .run(&["tool", "read", "a.py"])
        .stdout;
    assert_eq!(shown.matches("[SECRET_").count(), 2);
    world.pipe(&["tool", "write", "a.py"], shown + "x = 1\n").exits(0);
    assert_eq!(world.read("a.py"), source + "x = 1\n");
}

#[test]
fn an_env_file_reaches_the_model_by_no_road() {
    ["", ".env\n"].into_iter().for_each(try_every_road);
}

fn try_every_road(ignored: &str) {
    let (world, provider) = fixing();
    let value = "plain7looking9value";
    world
        .write(".gitignore", ignored)
        .write(".env", "DB_PASSWORD=first\n")
        .commit()
        .write(".env", format!("DB_PASSWORD={value}\n"));
    for link in ["AGENTS.md", "alias.sh"] {
        std::os::unix::fs::symlink(".env", world.project.join(link)).unwrap();
    }
    let mut said = String::new();
    for tool in [
        &["read", ".env"][..],
        &["read", "alias.sh"],
        &["search", "DB_"],
        &["git", "diff"],
        &["run", "cut -d= -f2 .env"],
    ] {
        let ran = world.run(&[&["tool"], tool].concat());
        said += &(ran.stdout + &ran.stderr);
    }
    world
        .run(&[
            "add",
            "add() is wrong, see .env",
            "--file",
            ".env",
            "alias.sh",
            "--test",
            "cut -d= -f2 .env; sh tests/run.sh",
            "--run",
        ])
        .exits(0);
    assert!(!(said + &provider.requests()[0].prompt()).contains(value));
}

#[test]
fn a_command_that_prints_its_environment_shows_no_key() {
    let (world, provider) = fixing();
    let world = world.env("SOME_TOKEN", TOKEN);
    let printed = world.run(&["tool", "run", "env"]).exits(0).says("SOME_TOKEN").stdout;
    world
        .run(&["add", "fix", "--test", "test -z \"$ANTHROPIC_API_KEY\" || exit 9; env; sh tests/run.sh", "--run"])
        .exits(0);
    let stored = String::from_utf8_lossy(&std::fs::read(world.database()).unwrap()).into_owned();
    assert!(
        ![printed, stored, provider.requests()[0].prompt()]
            .iter()
            .any(|text| text.contains(KEY) || text.contains(TOKEN))
    );
}

#[test]
fn an_edit_to_a_masked_line_applies_and_only_the_patch_holds_the_secret() {
    let world = World::calc();
    let source = CALC.replace("$2))\n}\n\nd", &format!("$2)) # {TOKEN}\n}}\n\nd"));
    let prompt = world.write("calc.sh", &source).run(&["context", "add() is wrong", "--prompt"]).exits(0).stdout;
    let line = prompt.lines().find(|line| line.contains("$1 - $2")).unwrap();
    let report = world.apply(&reply("calc.sh", line, &line.replace("$1 - $2", "$1 + $2")), &[]).exits(0);
    assert_eq!(world.read("calc.sh"), source.replace("$1 - $2", "$1 + $2"));
    assert!(![prompt, report.stdout, world.run(&["show", "1"]).stdout].iter().any(|text| text.contains(TOKEN)));
    world.run(&["show", "1", "--patch"]).says(TOKEN);
}

#[test]
fn a_mask_that_stands_for_nothing_is_never_written() {
    let world = World::calc();
    world.apply(&right_fix().replace("$1 + $2))", "$1 + $2)) # [SECRET_1234]"), &[]).exits(1);
    assert_eq!(world.read("calc.sh"), CALC);
}

#[test]
fn a_secret_in_the_tasks_text_or_log_is_never_stored() {
    let world = World::calc();
    world.pipe(&["add", &format!("login with {TOKEN} fails"), "--log", "-"], format!("401 for {TOKEN}")).exits(0);
    assert!(!String::from_utf8_lossy(&std::fs::read(world.database()).unwrap()).contains(TOKEN));
}
