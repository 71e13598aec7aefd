//! The test command of a Python project.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;

use super::{Finder, Suite, quoted};
use crate::tools::ProjectPath;
use crate::verify::pattern;
use crate::verify::read::Format;
use crate::verify::result_files::ResultFiles;

pub const MANIFESTS: [&str; 7] =
    ["pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", "pytest.toml", "setup.py", "manage.py"];
pub const PYTEST_FLAGS: &str = "--verbosity=1 -rfEp --tb=short --maxfail=0 --continue-on-collection-errors";

fn test_file() -> &'static Regex {
    pattern!(r"^(test.*|.*_test)\.py$")
}

pub fn suite(command: String, folder: &ProjectPath) -> Suite {
    let arguments = r#"-o junit_family=xunit1 --junitxml="$RUNNER_RESULTS/pytest.xml""#;
    let xml = ResultFiles { setup: "", arguments, written_to: None, format: Format::PytestXml };
    Suite::new(&command, folder).with(command.contains(PYTEST_FLAGS).then_some(xml))
}

pub fn command(finder: &Finder, folder: &ProjectPath) -> Option<String> {
    let is_package = |folder: &ProjectPath| MANIFESTS.iter().any(|name| finder.has(folder, name));
    let declared = is_package(folder) || finder.has(folder, "requirements.txt") && finder.has(folder, "tests");
    (declared || folder.as_str().is_empty()).then_some(())?;
    let mut tests = finder.files(folder, test_file());
    tests.retain(|test| finder.read(folder, test).is_some_and(|code| pattern!(r"\bdef test|TestCase").is_match(&code)));
    // Without a manifest of its own, the top does not own the tests of the packages below it.
    tests.retain(|test| declared || !folder.join(test).folders().any(|above| is_package(&above)));
    tests.sort();
    let configured = ["pytest.ini", "pytest.toml", "conftest.py"].iter().any(|name| finder.has(folder, name))
        || MANIFESTS
            .iter()
            .filter_map(|name| finder.read(folder, name))
            .any(|text| pattern!(r"\[(tool[.:])?pytest").is_match(&text));
    if tests.is_empty() && !configured {
        return None;
    }
    let python = Interpreter::new(finder, folder);
    if !configured && finder.has(folder, "manage.py") {
        return Some(format!("{} manage.py test -v 2", python.command));
    }
    let needs_pytest = configured
        || tests.iter().filter_map(|test| finder.read(folder, test)).any(|code| {
            !code.contains("TestCase") || pattern!(r"(?m)^(async )?def test_|^(import|from) pytest").is_match(&code)
        });
    let arguments = match (discovery(finder, folder, &tests), &python.pytest) {
        (Some(start), _) if !needs_pytest => format!("{} -m unittest discover -v{start}", python.command),
        (None, None) if !needs_pytest => format!("{} -m unittest -v {}", python.command, listed(tests.iter())),
        (_, pytest) => {
            let pytest = pytest.clone().unwrap_or(format!("{} -m pytest", python.command));
            let by_default = |test: &String| pattern!(r"(^|/)test_[^/]*$|_test\.py$").is_match(test);
            let files = if configured || tests.iter().any(by_default) { String::new() } else { listed(tests.iter()) };
            format!("{pytest} {PYTEST_FLAGS} {files}").trim_end().to_owned()
        }
    };
    Some(search_path(finder, folder, !arguments.contains(" -m ")) + &arguments)
}

/// The command for a test that an edit adds to a project that has none.
pub fn for_first_test(finder: &Finder, path: &ProjectPath) -> Option<String> {
    let top = ProjectPath::default();
    let pytest = Interpreter::new(finder, &top).pytest.filter(|_| test_file().is_match(path.file_name()))?;
    Some(format!("{}{pytest} {PYTEST_FLAGS}", search_path(finder, &top, !pytest.contains(" -m "))))
}

struct Interpreter {
    command: String,
    pytest: Option<String>,
}

impl Interpreter {
    /// The project's own virtual environment, else the task's, else whatever is on `PATH`.
    fn new(finder: &Finder, folder: &ProjectPath) -> Self {
        let upward = (0..=folder.folders().count()).map(|levels| "../".repeat(levels));
        let own = upward.flat_map(|up| [".venv", "venv"].map(|name| format!("{up}{name}")));
        let mut environments = own.chain(finder.variable("VIRTUAL_ENV"));
        if let Some(found) = environments.find(|place| finder.has(folder, &format!("{place}/bin/python"))) {
            let command = quoted(&format!("{found}/bin/python"));
            let pytest = finder.has(folder, &format!("{found}/bin/pytest")).then(|| format!("{command} -m pytest"));
            return Self { command, pytest };
        }
        let command = if finder.folder_of("python3").is_none() && finder.folder_of("python").is_some() {
            "python"
        } else {
            "python3"
        };
        let beside = |place| {
            if finder.folder_of(command) == Some(place) { format!("{command} -m pytest") } else { "pytest".into() }
        };
        Self { command: command.to_owned(), pytest: finder.folder_of("pytest").map(beside) }
    }
}

/// The arguments with which `unittest discover` finds all of `tests`, if there are any such.
fn discovery(finder: &Finder, folder: &ProjectPath, tests: &[String]) -> Option<String> {
    let is_package =
        |path: &&Path| !path.as_os_str().is_empty() && finder.has(folder, &format!("{}/__init__.py", path.display()));
    let starts: BTreeSet<_> =
        tests.iter().filter_map(|test| Path::new(test).ancestors().skip(1).find(|up| !is_package(up))).collect();
    let by_default = tests.iter().all(|test| test.rsplit('/').next().is_some_and(|name| name.starts_with("test")));
    match starts.first()?.to_str().filter(|_| by_default && starts.len() == 1)? {
        "" => Some(String::new()),
        start => Some(format!(" -s {}", quoted(start))),
    }
}

/// Puts the project's own code ahead of any installed copy of it.
fn search_path(finder: &Finder, folder: &ProjectPath, needs_top: bool) -> String {
    let has_src = finder.has(folder, "src") && !finder.has(folder, "src/__init__.py");
    let own: Vec<&str> =
        [(needs_top, "."), (has_src, "src")].iter().filter(|place| place.0).map(|place| place.1).collect();
    let inherited = if finder.variable("PYTHONPATH").is_some() { ":$PYTHONPATH" } else { "" };
    if own.is_empty() { String::new() } else { format!("PYTHONPATH={}{inherited} ", own.join(":")) }
}

fn listed<'a>(files: impl Iterator<Item = &'a String>) -> String {
    files.map(|file| quoted(file)).collect::<Vec<_>>().join(" ")
}
