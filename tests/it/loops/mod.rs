//! The tool loop: its modes, its agents and its guards.

mod answers;
mod edits;
mod guards;

use serde_json::{Value, json};

use crate::support::provider::{Answer, Format, Provider};
use crate::support::{Ran, World};

type Call = (&'static str, Value);

fn finish(sources: &[&str]) -> Call {
    ("finish", json!({ "answer": "It is done.", "sources": sources, "couldnt_find": ["the author"] }))
}

fn bash(command: &str) -> Call {
    ("bash", json!({ "command": command }))
}

fn edit(path: &str, old: &str, new: &str) -> Call {
    ("edit", json!({ "path": path, "old": old, "new": new }))
}

fn mend() -> Call {
    edit("calc.sh", "    echo $(($1 - $2))", "    echo $(($1 + $2))")
}

/// A model that makes one of these calls in each step.
fn model(calls: impl IntoIterator<Item = Call>) -> Provider {
    Provider::script(calls.into_iter().map(|call| Answer::Calls(vec![call])))
}

/// Where a kernel has no sandbox, the shell is allowed without one.
fn connected(world: World, provider: &Provider, format: Format) -> World {
    world.user_settings("[sandbox]\nuncontained_shell = true\n");
    world.using(provider, format)
}

fn work(world: &World, options: &[&str]) -> Ran {
    world.run(&[&["add", "add() is wrong", "--run", "--json"], options].concat())
}

/// Asserts that the model's last request held as many results as `expected`, each with its text in it.
#[track_caller]
fn assert_told(provider: &Provider, expected: &[&str]) {
    let results = provider.requests().last().unwrap().results();
    assert_eq!(results.len(), expected.len(), "{results:#?}");
    for (result, expected) in results.iter().zip(expected) {
        assert!(result.contains(expected), "no {expected:?} in {result:?}");
        assert!(result.len() < 21_000, "{} bytes", result.len());
    }
}

/// A file of many lines, which no ranking would show.
fn with_long_file(world: World) -> World {
    world.write("misc/long.txt", (1..=9000).map(|number| format!("row {number}\n")).collect::<String>());
    world
}

#[test]
fn every_mode_and_agent_fails_at_its_limit_of_steps() {
    for format in Format::ALL {
        for (agent, mode) in [
            ("developer", "tools"),
            ("developer", "shell"),
            ("developer", "both"),
            ("researcher", "tools"),
            ("analyst", "shell"),
        ] {
            let provider = Provider::answering(|_| Answer::Calls(vec![mend(), bash("echo >> calc.sh")]));
            let world = connected(World::calc(), &provider, format);
            let before = world.write(format!(".runner/agents/{agent}.toml"), "[limits]\nsteps = 2\n").tree();
            let report = work(&world, &["--agent", agent, "--mode", mode]).exits(1).says("limit of 2 steps").json();
            assert_eq!((&report["cause"], provider.requests().len()), (&json!("loop-limit"), 2));
            assert!(provider.requests()[1].prompt().contains("1 step left"));
            assert_eq!(world.tree(), before);
        }
    }
}
