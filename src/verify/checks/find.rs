//! The formatters, linters and type checkers that a project's own configuration names.

use std::collections::{BTreeMap, HashSet};
use std::fs;

use serde_json::Value;

use crate::tools::{Project, ProjectPath};
use crate::verify::pattern;
use crate::{lang, text};

/// One tool, as `[checks]` would use it.
#[derive(Debug, Default, PartialEq)]
pub struct Found {
    /// A command that changes nothing, and passes if the tool is installed.
    pub probe: String,
    pub fix: Option<String>,
    pub gate: Option<String>,
    /// The project does not say that it uses this tool, so it counts only if its gate passes.
    pub is_a_guess: bool,
}

/// Where projects say which tools they run, besides their workflows.
const MANIFESTS: &str = "pyproject.toml setup.cfg tox.ini noxfile.py .pre-commit-config.yaml Makefile justfile \
    requirements-dev.txt .gitlab-ci.yml";

struct Sources<'a> {
    project: &'a Project,
    env: &'a BTreeMap<String, String>,
    /// The names at the project's top, one a line, and then the text of its manifests and workflows.
    text: String,
    /// The endings of its files.
    endings: HashSet<String>,
    /// Whether its JavaScript tests compare with snapshots, in files of their own or inline.
    has_snapshots: bool,
}

/// In the order in which the fixes should run: snapshots, then linters, then formatters.
pub fn find_checks(project: &Project, env: &BTreeMap<String, String>) -> Vec<Found> {
    let inside = |folder: &str| fs::read_dir(project.root().join(folder)).into_iter().flatten().flatten();
    let mut workflows: Vec<_> = inside(".github/workflows").map(|entry| entry.path()).collect();
    workflows.sort();
    let files = MANIFESTS.split(' ').map(|name| project.root().join(name)).chain(workflows);
    let texts = files.filter_map(|file| Some(text::decode(&fs::read(file).ok()?).replace('\r', "")));
    let names = inside("").map(|entry| entry.file_name().to_string_lossy().into_owned());
    let text = names.chain(texts).collect::<Vec<_>>().join("\n");
    let walk = project
        .walk_where(&ProjectPath::default(), |entry| !crate::tools::is_tool_folder(entry.path()))
        .build()
        .flatten();
    let paths: Vec<ProjectPath> = walk.filter_map(|entry| project.relative(entry.path())).collect();
    let endings = paths.iter().filter_map(|path| Some(path.file_name().rsplit_once('.')?.1.to_owned())).collect();
    let compares = |bytes: Vec<u8>| pattern!(r"\.to\w+Snapshot\(").is_match(&text::decode(&bytes));
    let mut tests = paths.iter().filter(|path| lang::is_code(path.as_str()) && lang::is_test(path.as_str()));
    let has_snapshots = tests.any(|path| project.bytes(path).ok().flatten().is_some_and(compares));
    let sources = Sources {
        project,
        env,
        text: pattern!(r"(?m)^\s*#.*$").replace_all(&text, "").into_owned(),
        endings,
        has_snapshots,
    };
    [sources.python(), sources.javascript(), sources.compiled()].into_iter().flatten().collect()
}

impl Sources<'_> {
    fn says(&self, pattern: &str) -> bool {
        regex::Regex::new(&format!("(?m){pattern}")).is_ok_and(|pattern| pattern.is_match(&self.text))
    }

    fn has(&self, path: &str) -> bool {
        self.project.root().join(path).exists()
    }

    /// The arguments with which the project's own scripts run `tool`, if they are plain words.
    fn arguments(&self, tool: &str) -> Option<String> {
        let launcher = r#"(?:- )?(?:run: |commands = |@)?(?:(?:uv|poetry|pdm|hatch) run (?:--\S+ )*|python3? -I?m )?"#;
        let line = regex::Regex::new(&format!(r"(?m)^[ \t]*{launcher}{tool}((?: [\w./-][\w./=,-]*)+)[ \t]*$")).ok()?;
        let mut lines = line
            .captures_iter(&self.text)
            .map(|found| pattern!(r" --output-format[= ]\S+").replace(&found[1], "").into_owned());
        lines.find(|arguments| !arguments.contains("--fix"))
    }

    fn python(&self) -> Vec<Found> {
        let tool = |name: &str, fix: Option<&str>, gate: Option<String>| {
            let own =
                [".venv", "venv"].map(|folder| format!("{folder}/bin/{name}")).into_iter().find(|path| self.has(path));
            let program = own.unwrap_or(name.to_owned());
            Found {
                probe: format!("{program} --version"),
                fix: fix.map(|fix| format!("{program} {fix}")),
                gate: gate.map(|gate| format!("{program}{gate}")),
                is_a_guess: false,
            }
        };
        let uses = |name: &str| {
            self.says(&format!(r#"^\[(tool[.:])?{name}\b|^\.?{name}(\.toml|\.ini|\.cfg|config\.json)?$|id: {name}\b|["'\s]{name}([<>=~"']| [\w.-]|$)"#))
        };
        let as_run = |name: &str, usual: &str| Some(self.arguments(name).unwrap_or(usual.to_owned()));
        let top = if self.has("src") { " src" } else { " ." };
        let ruff = uses("ruff");
        let mut snapshots = tool("pytest", Some("-q --snapshot-update"), None);
        // The project's own code has to come before any installed copy of it.
        snapshots.fix = snapshots.fix.map(|fix| format!("PYTHONPATH={} {fix}", top.trim()));
        let tools = [
            (self.endings.contains("ambr"), snapshots),
            (
                ruff,
                tool(
                    "ruff",
                    Some("check --fix-only --force-exclude -q {files}"),
                    as_run("ruff check", " .").map(|rest| format!(" check{rest}")),
                ),
            ),
            (uses("isort") && !ruff, tool("isort", Some("-q --filter-files {files}"), Some(" --check .".into()))),
            (uses("black"), tool("black", Some("-q {files}"), Some(" --check .".into()))),
            (
                ruff && !uses("black"),
                Found {
                    is_a_guess: !self.says(r"ruff[ .-]format"),
                    ..tool("ruff", Some("format --force-exclude -q {files}"), Some(" format --check .".into()))
                },
            ),
            (
                self.says(r"^\[(tool\.)?flake8\]|^\.flake8$|id: flake8|^\s*(run: )?flake8( |$)"),
                tool("flake8", None, as_run("flake8", "")),
            ),
            (
                self.says(r"^\[tool\.pylint|^\.?pylintrc$|id: pylint"),
                tool("pylint", None, as_run("pylint", &format!(" --recursive=y{top}"))),
            ),
            (
                uses("mypy"),
                tool(
                    "mypy",
                    None,
                    as_run(
                        "mypy",
                        if self.says(r"^\[(tool\.)?mypy\]\n([^\[].*\n)*?(files|packages) *=") { "" } else { top },
                    ),
                ),
            ),
            (
                self.says(r"^\[tool\.ty\b|^ty\.toml$|\bty check"),
                tool("ty", None, as_run("ty check", "").map(|rest| format!(" check{rest}"))),
            ),
            (uses("pyright"), tool("pyright", None, as_run("pyright", ""))),
        ];
        tools
            .into_iter()
            .filter(|(is_used, _)| *is_used && self.endings.contains("py"))
            .map(|(_, found)| found)
            .collect()
    }

    fn javascript(&self) -> Vec<Found> {
        let manifest =
            text::decode(&fs::read(self.project.root().join("package.json")).unwrap_or_default()).into_owned();
        let package: Value = serde_json::from_str(&manifest).unwrap_or_default();
        let depends_on =
            |name: &str| ["dependencies", "devDependencies"].iter().any(|list| package[list][name].is_string());
        let is_installed = |program: &str| {
            self.env
                .get("PATH")
                .is_some_and(|path| std::env::split_paths(path).any(|folder| folder.join(program).exists()))
        };
        let managers = [("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock")];
        let manager =
            managers.iter().find(|(name, lock)| self.has(lock) && is_installed(name)).map_or("npm", |found| found.0);

        let scripts = package["scripts"]
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(name, script)| Some((name, script.as_str()?)));
        let is_a_check = pattern!(
            r"^((test|check|lint):)?(lint|eslint|type-?check|types?|tsc|check-types|(format|fmt|prettier)([:-]check)?|check-format)$"
        );
        let only_reads = |script: &str| {
            let formats = pattern!(r"\b(prettier|oxfmt|dprint)\b").is_match(script)
                && !pattern!(r"check|\s-[cl]\b").is_match(script);
            !formats && !pattern!(r"--(fix|write|watch|apply)|\s-w\b|:fix").is_match(script)
        };
        let gates: Vec<_> = scripts.filter(|(name, script)| is_a_check.is_match(name) && only_reads(script)).collect();
        let tool = |name: &str, fix: Option<&str>, gate: Option<&str>| {
            let (program, has_script) =
                (format!("node_modules/.bin/{name}"), gates.iter().any(|(_, script)| script.contains(name)));
            let with = |arguments| format!("{program} {arguments}");
            Found {
                probe: with("--version"),
                fix: fix.map(with),
                gate: gate.filter(|_| !has_script).map(with),
                is_a_guess: false,
            }
        };
        let tools = [
            (
                self.has_snapshots && depends_on("vitest"),
                tool("vitest", Some("related --run --passWithNoTests {files} --update"), None),
            ),
            (
                self.has_snapshots && depends_on("jest"),
                tool("jest", Some("-u --passWithNoTests --findRelatedTests {files}"), None),
            ),
            (depends_on("eslint"), tool("eslint", Some("--fix {files}"), Some("."))),
            (
                depends_on("@biomejs/biome"),
                tool("biome", Some("check --write --no-errors-on-unmatched {files}"), Some("check .")),
            ),
            (depends_on("prettier"), tool("prettier", Some("--write --ignore-unknown {files}"), Some("--check ."))),
            (depends_on("typescript") && self.has("tsconfig.json"), tool("tsc", None, Some("--noEmit"))),
        ];
        let script = |(name, _): &(&String, &str)| Found {
            probe: format!("{manager} --version"),
            gate: Some(format!("{manager} run {name}")),
            ..Found::default()
        };
        let used =
            tools.into_iter().filter(|(is_used, found)| *is_used && (found.fix.is_some() || found.gate.is_some()));
        used.map(|(_, found)| found).chain(gates.iter().map(script)).collect()
    }

    fn compiled(&self) -> Vec<Found> {
        let tool = |probe: &str, fix: Option<&str>, gate: &str, sign: &str| Found {
            probe: probe.into(),
            fix: fix.map(Into::into),
            gate: Some(gate.into()),
            is_a_guess: !self.says(sign),
        };
        let tools = [
            (
                "Cargo.toml",
                tool("cargo fmt --version", Some("cargo fmt"), "cargo fmt --check", "cargo (\\+\\S+ )?fmt|rustfmt"),
            ),
            (
                "Cargo.toml",
                tool("cargo clippy --version", None, "cargo clippy -q --all-targets -- -D warnings", "clippy"),
            ),
            ("go.mod", tool("go version", Some("gofmt -w {files}"), "! gofmt -l . | grep .", "go ?fmt")),
            ("go.mod", tool("go version", None, "go vet ./...", "go ?vet")),
        ];
        tools.into_iter().filter(|(manifest, _)| self.has(manifest)).map(|(_, found)| found).collect()
    }
}
