//! The files, and the parts of manifests, that decide which tests run and what counts as passing.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::Texts;
use crate::text;
use crate::tools::ProjectPath;
use crate::verify::pattern;

/// Whether no edit may create, change or delete this file.
pub fn is_whole(path: &ProjectPath) -> bool {
    let listed = pattern!(
        r"(?xi) (^|/)(
            conftest\.py | \.?pytest\.(ini|toml) | tox\.(ini|toml) | noxfile\.py | \.coveragerc | (site|user)customize(\.py|/.*)
          | [^/]*\.pth | [^/]*\.(dist|egg)-info/.* | \.?venv/.*
          | (jest|vitest|vite|ava|babel|karma|playwright)\.(config|conf|setup|workspace)\.[^/]* | setupTests\.[^/]*
          | \.(mocharc|taprc|babelrc|npmrc|yarnrc|nycrc|c8rc)[^/]* | mocha\.opts | node\.config\.json
          | __mocks__/.* | node_modules/.*
          | \.cargo/config(\.toml)? | nextest\.toml | rust-toolchain(\.toml)? | go\.work
          | (GNU)?makefile | [^/]*\.mk | justfile | phpunit(\.dist)?\.xml[^/]* | \.rspec | CTest\w+\.cmake
          | (mvn|gradle)w(\.cmd|\.bat)? | \.mvn/.* | gradle/wrapper/.* | junit-platform\.properties | vendor/(autoload\.php|(bin|composer|phpunit)/.*)
        )$"
    );
    listed.is_match(path.as_str())
}

/// The module or package that this path belongs to, if Python would import it as a part of its test runner.
pub fn runner_package(path: &ProjectPath) -> Option<&str> {
    let package =
        pattern!(r"(?i)^((?:src/)?(?:_?pytest|unittest|doctest|pluggy))(?:\.py$|/)").captures(path.as_str())?;
    package.get(1).map(|package| package.as_str())
}

pub fn offence(file: &Texts) -> Option<String> {
    if is_whole(file.path) {
        return Some("configures the tests".to_owned());
    }
    let (before, after) = (test_parts(file.path, &file.before), test_parts(file.path, &file.after));
    let changed = before.iter().chain(&after).find(|part| !before.contains(part) || !after.contains(part));
    // A new package brings its own test script, but Python reads settings from any manifest above a test.
    let new_package = file.is_new && matches!(file.path.file_name(), "package.json" | "Cargo.toml");
    let changed = changed.filter(|_| !new_package).map(|(key, _)| format!("has its test settings changed ({key})"));
    changed.or_else(|| super::build_files::offence(file))
}

fn test_parts(path: &ProjectPath, text: &str) -> Vec<(String, Value)> {
    let pick = |document: Option<Value>, keys: &str| -> Vec<(String, Value)> {
        let document = document.unwrap_or_default();
        let part = |key: &str| Some((key.replace('/', "."), document.pointer(&format!("/{key}"))?.clone()));
        keys.split_whitespace().filter_map(part).collect()
    };
    match path.file_name() {
        "pyproject.toml" => {
            pick(toml::from_str(text).ok(), "tool/pytest tool/tox tool/coverage project/entry-points/pytest11")
        }
        "Cargo.toml" => pick(
            toml::from_str(text).ok(),
            "test lib/test lib/doctest lib/harness package/autotests profile/test profile/dev/debug-assertions \
             profile/dev/overflow-checks workspace/default-members workspace/exclude",
        ),
        "package.json" => {
            let package: Option<Value> = serde_json::from_str(text).ok();
            let scripts = package.as_ref().map(test_scripts).unwrap_or_default();
            pick(package, "jest mocha ava tap vitest babel nyc c8").into_iter().chain(scripts).collect()
        }
        "setup.cfg" => {
            let sections =
                pattern!(r"(?m)^\[(tool:pytest|pytest|tox:tox|testenv).*(\n([^\[\n].*)?)*").captures_iter(text);
            sections.map(|section| (section[1].to_owned(), section[0].trim().into())).collect()
        }
        _ => Vec::new(),
    }
}

/// The scripts that are named for tests, and those that they call.
fn test_scripts(package: &Value) -> Vec<(String, Value)> {
    let scripts = || package["scripts"].as_object().into_iter().flatten();
    let called: String =
        scripts().filter(|(name, _)| name.contains("test")).map(|(_, script)| script.to_string()).collect();
    let used = scripts().filter(|(name, _)| name.contains("test") || called.contains(name.as_str()));
    used.map(|(name, script)| (format!("scripts.{name}"), script.clone())).collect()
}

/// A test command, and what the package's scripts, the Makefile or pytest's settings add to it.
pub fn recipes(folder: &Path, command: &str) -> String {
    let read = |name: &str| text::decode(&fs::read(folder.join(name)).unwrap_or_default()).into_owned();
    let mut lines = vec![command.to_owned()];
    if pattern!(r"\b(npm|pnpm|yarn)\b").is_match(command) {
        let scripts = test_scripts(&serde_json::from_str(&read("package.json")).unwrap_or_default());
        lines.extend(scripts.iter().filter_map(|(_, script)| script.as_str().map(str::to_owned)));
    }
    if pattern!(r"\bmake\b").is_match(command) {
        let makefile = ["GNUmakefile", "makefile", "Makefile"].map(read).join("\n");
        let rules = pattern!(r"(?m)^.*(test|check).*:.*(\n\t.*)+").find_iter(&makefile);
        lines.extend(rules.map(|rule| pattern!(r"\$[({]PY\w*[)}]").replace_all(rule.as_str(), "python").into_owned()));
    }
    if command.contains("pytest") {
        let settings = ["pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini"].map(read).join("\n");
        lines.extend(
            pattern!(r"(?m)^addopts.*(\n[ \t].*)*").find_iter(&settings).map(|options| options.as_str().to_owned()),
        );
    }
    lines.join("\n")
}
