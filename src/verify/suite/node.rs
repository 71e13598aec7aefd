//! The test command of a JavaScript or TypeScript package.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::{Finder, Suite};
use crate::text;
use crate::tools::ProjectPath;
use crate::verify::pattern;
use crate::verify::read::Format;
use crate::verify::result_files::ResultFiles;

/// A member is tested with its whole workspace, if that has a test script, since other members may depend on it.
pub fn suite(finder: &Finder, folder: &ProjectPath) -> Option<Suite> {
    let is_tested_workspace = |top: &ProjectPath| {
        let package: Value =
            finder.read(top, "package.json").and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        let is_workspace = !package["workspaces"].is_null() || finder.has(top, "pnpm-workspace.yaml");
        is_workspace && test_script(&package["scripts"]).is_some()
    };
    let own = own_suite(finder, folder)?;
    let whole = folder.folders().find(is_tested_workspace).and_then(|top| own_suite(finder, &top));
    Some(whole.unwrap_or(own))
}

fn own_suite(finder: &Finder, folder: &ProjectPath) -> Option<Suite> {
    let text = finder.read(folder, "package.json");
    let package: Value = text.as_deref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let Some((name, script)) = test_script(&package["scripts"]) else {
        (text.is_some() || folder.as_str().is_empty()).then_some(())?;
        let tests = finder.files(folder, pattern!(r"(^|[._-])test([.-].*)?\.[cm]?js$"));
        // Without a manifest of its own, the top does not own the tests of the packages below it.
        let is_own = |test: &&String| {
            text.is_some() || !folder.join(test).folders().any(|above| finder.has(&above, "package.json"))
        };
        let built_in = tests
            .iter()
            .filter(is_own)
            .take(20)
            .filter_map(|test| finder.read(folder, test))
            .any(|code| code.contains("node:test"));
        return built_in.then(|| Suite::new("node --test", folder));
    };
    let above = || [folder.clone()].into_iter().chain(folder.folders());
    let uses = |manager: &str, lock: &str| {
        let named = package["packageManager"].as_str().is_some_and(|name| name.starts_with(manager));
        (named || above().any(|folder| finder.has(&folder, lock))) && finder.folder_of(manager).is_some()
    };
    let manager = [("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock")].into_iter().find(|(name, lock)| uses(name, lock));
    let scripts = &package["scripts"];
    let skip_hooks = (scripts["pretest"].is_string() || scripts["posttest"].is_string()) && hooks_only_lint(scripts);
    let (command, separator) = match manager {
        Some((manager, _)) => (format!("{manager} run {name}"), " "),
        None if name == "test" && skip_hooks => ("npm test --ignore-scripts".to_owned(), " -- "),
        None if name == "test" => ("npm test".to_owned(), " -- "),
        None => (format!("npm run {name}"), " -- "),
    };
    // Before version 14, nyc cannot work without writing to the home folder, which the sandbox closes.
    let nyc = finder.read(folder, "node_modules/nyc/package.json").unwrap_or_default();
    let needs_home = pattern!(r#""version": *"(\d|1[0-3])\."#).is_match(&nyc);
    let command = if needs_home { format!("HOME=$(mktemp -d) {command}") } else { command };
    let Some(flags) = flags(script) else { return Some(Suite::new(command, folder)) };
    Some(Suite::new([command, flags].join(separator), folder).with(json_report(script)))
}

/// Not for a script that writes a report of its own, or whose earlier steps may run tests that the report would lack.
fn json_report(script: &str) -> Option<ResultFiles> {
    let (earlier, last) = script.rsplit_once(['&', ';', '|']).unwrap_or(("", script));
    if pattern!(r"test|jest|mocha|\b(tape?|ava)\b|\brun\b").is_match(earlier)
        || pattern!("--json|--outputFile|=json").is_match(last)
    {
        return None;
    }
    let arguments = match pattern!(r"\b(jest|vitest)\b").find(last)?.as_str() {
        "jest" => r#"--json --outputFile="$RUNNER_RESULTS/jest.json""#,
        _ => r#"--reporter=json --outputFile.json="$RUNNER_RESULTS/vitest.json""#,
    };
    Some(ResultFiles { setup: "", arguments, written_to: None, format: Format::JestJson })
}

/// The script `test`, or the one that it hands over to if all else that it does is to lint and audit. A linter that
/// stops the script, or an audit that needs the network, would keep the tests from saying anything.
fn test_script(scripts: &Value) -> Option<(&str, &str)> {
    let test = scripts["test"].as_str().filter(|script| !script.contains("no test specified"))?;
    let call = pattern!(r"^(?:npm run|pnpm run|yarn run|pnpm|yarn) ([\w:.-]+)$");
    let inner = match steps(&scripts["test"])[..] {
        [only] if hooks_only_lint(scripts) => call.captures(only).and_then(|call| call.get(1)),
        _ => None,
    };
    Some(inner.and_then(|name| Some((name.as_str(), scripts[name.as_str()].as_str()?))).unwrap_or(("test", test)))
}

fn hooks_only_lint(scripts: &Value) -> bool {
    ["pretest", "posttest"].iter().all(|hook| steps(&scripts[hook]).is_empty())
}

/// What a script does besides linting and auditing.
fn steps(script: &Value) -> Vec<&str> {
    let lints =
        pattern!(r"^(npx |(npm|pnpm|yarn) (run )?(--silent )?)?(\w*lint|standard|xo|prettier|readme|aud)\b| audit\b");
    let steps = script.as_str().unwrap_or_default().split("&&").map(str::trim);
    steps.filter(|step| !step.is_empty() && !lints.is_match(step)).collect()
}

/// The script that a command such as `npm test` runs in `folder`.
pub fn script_of(command: &str, folder: &Path) -> Option<String> {
    let name = pattern!(r"^(?:npm|pnpm|yarn) (?:run )?(\S+)").captures(command)?.get(1)?.as_str();
    let package: Value = serde_json::from_str(&text::decode(&fs::read(folder.join("package.json")).ok()?)).ok()?;
    package["scripts"][name].as_str().map(str::to_owned)
}

/// The flags that make the script's last command name every test, go on after a failure, and end. Those that it has
/// already are left out, since Vitest and Mocha refuse some flags when they are given twice.
pub fn flags(script: &str) -> Option<String> {
    let last = script.rsplit(['&', ';', '|']).next()?;
    let has = |flag: &str| last.split_whitespace().any(|word| word.split('=').next() == Some(flag));
    let wanted = |word: &str| match word.rsplit('/').next()?.trim_end_matches(".js") {
        "jest" => Some(vec![
            ("--verbose", !has("--verbose")),
            ("--bail=0", !has("--bail") && !has("-b")),
            ("--watchAll=false", has("--watchAll")),
            ("--watch=false", has("--watch")),
        ]),
        "vitest" => Some(vec![
            ("--run", !has("--run")),
            ("--reporter=verbose", !last.contains("--reporter=verbose") && !last.contains("--reporter verbose")),
            ("--bail=0", !has("--bail")),
        ]),
        "mocha" | "_mocha" => Some(vec![
            ("--reporter=tap", !last.contains("--reporter=tap")),
            ("--no-bail", !has("--no-bail")),
            ("--no-watch", has("--watch") || has("-w")),
        ]),
        "ava" => Some(vec![("--tap", !has("--tap")), ("--no-fail-fast", true)]),
        _ => None,
    };
    let flags = last.split_whitespace().find_map(wanted)?.into_iter().filter(|(_, is_needed)| *is_needed);
    Some(flags.map(|(flag, _)| flag).collect::<Vec<_>>().join(" ")).filter(|flags| !flags.is_empty())
}

/// The last step of the script that `command` runs, if all steps before it are among `gates`, which run by themselves.
pub fn without_gates(command: &str, folder: &Path, gates: &[String]) -> Option<String> {
    let script = script_of(command, folder).filter(|_| script_of("npm run pretest", folder).is_none())?;
    let (earlier, last) = script.rsplit_once("&&").map(|(earlier, last)| (earlier, last.trim()))?;
    let named = |step: &str| pattern!(r"^(npm|pnpm|yarn) (run )?").replace(step.trim(), "").into_owned();
    let are_gates = earlier.split("&&").all(|step| gates.iter().any(|gate| named(gate) == named(step)));
    let is_installed = folder.join("node_modules/.bin").join(last.split(' ').next()?).is_file();
    let flags = flags(last).filter(|_| are_gates && is_installed && !last.contains([';', '|']))?;
    Some(format!("node_modules/.bin/{last} {flags}"))
}
