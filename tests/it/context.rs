//! `runner context`: what would be sent, why, and the price.

use serde_json::Value;

use crate::support::World;

fn paths(found: &Value, list: &str) -> Vec<String> {
    found[list].as_array().unwrap().iter().map(|entry| entry["path"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_piece_is_shown_with_its_reason_and_size_and_the_worst_price() {
    let world = World::calc();
    world.write("Cargo.lock", "add = 1\n");
    let ran = world.run(&["context", "calc.sh adds wrongly", "--model", "anthropic"]).exits(0);
    let row = ran.stdout.lines().find(|line| line.trim_start().starts_with("calc.sh")).unwrap();
    assert!(row.split_whitespace().nth(1).unwrap().parse::<u32>().unwrap() > 0, "{row}");
    assert!(row.contains("named as calc.sh"), "{row}");
    ran.says("Cargo.lock").says("lock file").says("at most $");
}

#[test]
fn without_a_model_the_prompt_is_shown_and_the_price_is_not_guessed() {
    let ran = World::calc().run(&["context", "add subtracts"]).exits(0).says("give --model");
    assert!(!ran.stdout.contains('$'), "{}", ran.stdout);
}

#[test]
fn the_printed_prompt_is_the_one_in_the_json_and_nothing_is_changed_or_queued() {
    let world = World::calc();
    let before = world.tree();
    let found = world.run(&["context", "add subtracts", "--no-test", "--json"]).exits(0).json();
    let printed = world.pipe(&["context", "-", "--no-test", "--prompt"], "add subtracts").exits(0);
    assert_eq!(printed.stdout.trim_end(), found["prompt"].as_str().unwrap().trim_end());
    assert_eq!(paths(&found, "files")[0], "calc.sh");
    assert_eq!(world.tree(), before);
    assert_eq!(world.run(&["list", "--json"]).json(), serde_json::json!([]));
}

#[test]
fn a_stack_trace_from_another_machine_finds_its_file() {
    let world = World::empty();
    for name in ["alpha", "beta", "gamma"] {
        world.write(format!("shop/{name}.py"), "def run(order):\n    return order.total / order.count\n");
    }
    let log = world.outside("logs").join("crash.log");
    let trace = "\u{feff}Traceback:\r\n  File \"C:\\srv\\app\\shop\\beta.py\", line 2, in run\r\nZeroDivisionError\r\n";
    std::fs::write(&log, trace).unwrap();
    let found = world.run(&["context", "It crashed", "--log", log.to_str().unwrap(), "--json"]).exits(0).json();
    assert_eq!(paths(&found, "snippets")[0], "shop/beta.py");
}

#[test]
fn a_secret_file_stays_out_even_when_the_task_names_it() {
    let world = World::calc();
    world.write("config/prod.env", "GREETING=never-sent-anywhere\n").write(".env", "GREETING=never-sent-anywhere\n");
    let found = world.run(&["context", "GREETING in .env is wrong", "--no-test", "--json"]).exits(0).json();
    assert!(!found.to_string().contains("never-sent-anywhere"));
    assert!(paths(&found, "left_out").contains(&".env".to_owned()));
}

#[test]
fn among_equals_the_file_with_uncommitted_changes_leads() {
    let world = World::empty();
    for name in ["a", "b", "c"] {
        world.write(format!("{name}.py"), "def total(items):\n    return sum(items)\n");
    }
    world.commit().write("b.py", "def total(items):\n    return max(items)\n");
    let found = world.run(&["context", "total is wrong", "--no-test", "--json"]).exits(0).json();
    assert_eq!(paths(&found, "files")[0], "b.py");
}
