//! The `[checks]` table: commands that tidy an edit, and commands that it has to pass besides the tests.

mod find;
pub(super) mod join;
#[cfg(test)]
mod tests;

use super::pattern;
use super::protect::words;
use crate::config::Check;
use crate::tools::ProjectPath;
pub use find::{Found, find_checks};

const JAVASCRIPT: &str = "js jsx mjs cjs ts tsx mts cts vue svelte";

/// Tools that fail on, or damage, a file in another language, and the endings that each takes.
const ENDINGS: [(&str, &str); 8] = [
    ("ruff black isort autopep8 yapf flake8 pylint mypy pyright", "py pyi"),
    ("eslint oxlint biome standard xo jest vitest", JAVASCRIPT),
    ("prettier", "js jsx mjs cjs ts tsx mts cts vue json css scss less html md yml yaml"),
    ("gofmt goimports gofumpt", "go"),
    ("rustfmt", "rs"),
    ("clang-format clang-tidy", "c h cc cpp cxx hpp"),
    ("rubocop standardrb", "rb"),
    ("shellcheck shfmt", "sh bash"),
];

/// Words by which a task may speak of a kind of gate, and the words of that kind's commands.
const KINDS: [(&str, &str); 3] = [
    (
        "lint linter linters linting",
        "lint ruff flake8 pylint eslint oxlint biome clippy vet rubocop shellcheck xo standard",
    ),
    ("type types typing typecheck typechecker typescript", "mypy pyright ty tsc typecheck type types phpstan"),
    ("format formatting formatter", "format fmt black prettier gofmt rustfmt isort"),
];

impl Check {
    /// The command for an edit that writes `files`. `None` if it takes files, and none of these is of its kind.
    pub fn for_files(&self, files: &[ProjectPath]) -> Option<String> {
        let names_tool = |tools: &str| self.programs().any(|program| tools.split(' ').any(|tool| tool == program));
        let usual = ENDINGS.iter().find(|(tools, _)| names_tool(tools)).map(|(_, endings)| *endings);
        let mut has_files = true;
        let command = placeholder().replace_all(&self.0, |found: &regex::Captures| {
            let endings = found.get(1).map(|endings| endings.as_str()).or(usual);
            let fits = |file: &&ProjectPath| {
                let ending = file.file_name().rsplit('.').next().unwrap_or_default();
                endings.is_none_or(|endings| {
                    endings.split([',', ' ']).any(|known| known.trim_start_matches('.').eq_ignore_ascii_case(ending))
                })
            };
            // A name that starts with a dash must not be read as an option.
            let word = |file: &ProjectPath| {
                if file.as_str().starts_with('-') { format!("./{file}") } else { file.to_string() }
            };
            let words: Vec<String> = files.iter().filter(fits).map(word).collect();
            has_files &= !words.is_empty();
            shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
        });
        has_files.then(|| command.into_owned())
    }

    /// The command for the whole project.
    pub fn for_project(&self) -> String {
        placeholder().replace_all(&self.0, ".").into_owned()
    }

    /// Whether the task asks to make this gate pass, as in "fix the mypy errors" or "make the linter happy".
    pub fn is_subject_of(&self, task: &str) -> bool {
        let launchers = pattern!(
            r"^(npm|npx|pnpm|yarn|uv|uvx|poetry|run|exec|python[\d.]*|(ba)?sh|node|cargo|go|make|check|src|test|tests)$"
        );
        let mut names: Vec<&str> =
            self.programs().filter(|word| word.len() > 1 && !launchers.is_match(word)).take(2).collect();
        let own = words(&self.0);
        let kinds = KINDS.iter().filter(|(_, commands)| commands.split(' ').any(|word| own.contains(word)));
        let general: Vec<&str> = kinds.flat_map(|(general, _)| general.split(' ')).collect();
        names.retain(|name| !general.contains(name));
        let any = |names: &[&str]| {
            names.iter().map(|name| regex::escape(name)).chain(["gates?".into()]).collect::<Vec<_>>().join("|")
        };
        let (tool, all) = (any(&names), any(&[names.clone(), general].concat()));
        let complaints = "errors|warnings?|failures?|findings?|violations?|complain\\w*|issues|problems|checks?|checker|happy|green|clean|pass\\w*|red";
        let asks = format!(
            r"(?im)\b(?:{all})[`']?(?:'s)?(?: (?:is|are|still|now))? (?:{complaints})\b | \b(?:{tool}|lint\w*)[`']?(?: \S+){{0,3}} (?:error|fail\w*|reports|{complaints})\b
              | \b(?:fix|satisfy|mend|from|by)(?: the| all| our)? `?(?:{all})`?(?:[.:!]|$)"
        );
        let asks = pattern!(r"\s+\| ").replace_all(&asks, "|");
        regex::Regex::new(&asks).is_ok_and(|asks| asks.is_match(task.trim()))
    }

    /// The words of the command that may name a program, without folders or endings.
    fn programs(&self) -> impl Iterator<Item = &str> {
        let words = self.0.split_whitespace().filter(|word| !word.starts_with(['-', '{']) && !word.contains('='));
        words.filter_map(|word| word.rsplit('/').next()?.split('.').next())
    }
}

fn placeholder() -> &'static regex::Regex {
    pattern!(r"\{files(?::([\w., ]+))?\}")
}
