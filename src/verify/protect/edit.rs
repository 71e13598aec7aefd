//! An edit taken apart into its tests and the rest, so that either can be tried without the other.

use std::collections::HashSet;

use regex::Regex;

use super::outline::Outline;
use super::{Allowed, Texts, Written, is_test, removed_lines, words};
use crate::lang::Language;
use crate::tools::{Change, ProjectPath};
use crate::verify::pattern;

pub struct Edit<'a> {
    pub all: &'a [Change],
    files: Vec<File<'a>>,
}

struct File<'a> {
    texts: Texts<'a>,
    lifted: bool,
    revised: bool,
    /// The change to its tests, and the change to the rest. A Rust file can have both.
    tests: Option<Change>,
    source: Option<Change>,
}

impl<'a> Edit<'a> {
    pub fn new(all: &'a [Change], allowed: Allowed) -> Self {
        let file = |change: &'a Change| {
            let texts = Texts::of(change);
            let (tests, source) = split(change, &texts);
            let revised = allowed.revises(&change.path) && !texts.is_new;
            File { texts, lifted: allowed.lifts(&change.path), revised, tests, source }
        };
        Self { all, files: all.iter().map(file).collect() }
    }

    pub fn only_tests(&self) -> Vec<Change> {
        self.files.iter().filter_map(|file| file.tests.clone()).collect()
    }

    pub fn without_tests(&self) -> Vec<Change> {
        self.files.iter().filter_map(|file| file.source.clone()).collect()
    }

    /// The edit without the tests that it only adds: its code, and the files that it declares it revises.
    pub fn without_added_tests(&self) -> Vec<Change> {
        let kept =
            |(file, whole): (&File, &Change)| if file.revised { Some(whole.clone()) } else { file.source.clone() };
        self.files.iter().zip(self.all).filter_map(kept).collect()
    }

    pub fn written_tests(&self) -> Vec<Written> {
        let with_tests =
            self.files.iter().filter(|file| file.tests.is_some() || file.texts.language() == Some(Language::Rust));
        with_tests.flat_map(|file| Written::all_in(&file.texts, file.revised)).collect()
    }

    pub fn is_revised(&self) -> bool {
        self.files.iter().any(|file| file.revised)
    }

    /// Whether a revision accounts for the test `old` now being called `new`: the words that the name lost are in lines
    /// that were removed, and those that it gained are in lines that were added.
    pub fn renames(&self) -> impl Fn(&str, &str) -> bool + use<> {
        let revised = || self.files.iter().filter(|file| file.revised).map(|file| &file.texts);
        let removed: HashSet<String> =
            revised().flat_map(|file| removed_lines(&file.before, &file.after)).flat_map(words).collect();
        let added: HashSet<String> = revised().flat_map(Texts::added_lines).flat_map(words).collect();
        // A parameter may be a constant that the edit changes elsewhere.
        let bare = |name: &str| pattern!(r"\[.*\]$").replace(name, "").into_owned();
        let is_revised = self.is_revised();
        move |old, new| {
            let (was, is) = (words(old), words(new));
            let explained = was.difference(&is).all(|word| removed.contains(word))
                && is.difference(&was).all(|word| added.contains(word));
            is_revised && (explained || bare(old) == bare(new))
        }
    }

    /// Whether this test's file is named after a file that the edit changes, as `test_cart.py` is after `cart.py`.
    pub fn is_tested_by(&self, test: &str) -> bool {
        let place = test.split("::").next().unwrap_or(test).split(" > ").next().unwrap_or(test);
        let named = pattern!(r"test_(\w+)|([\w-]+)[._](?:test|spec)\b").captures_iter(place);
        let stems: Vec<&str> =
            named.filter_map(|found| found.get(1).or(found.get(2))).map(|stem| stem.as_str()).collect();
        let stem = |file: &File| {
            file.texts.path.file_name().split('.').next().unwrap_or_default().trim_start_matches('_').to_owned()
        };
        self.files.iter().any(|file| file.source.is_some() && stems.first() == Some(&&*stem(file)))
    }

    /// A comment or attribute that the edit adds to make a linter or type checker look away.
    pub fn silences_a_linter(&self) -> Option<&str> {
        let silencer = pattern!(
            r"noqa|(type|pyright|mypy|ty): ?ignore|pylint: ?disable|(es|ox)lint-disable|@ts-(ignore|nocheck|expect-error)|(biome|prettier)-ignore|fmt: (off|skip)|#!?\[(allow|expect)\(|nolint|rubocop:disable|shellcheck disable"
        );
        let gains = |file: &&Texts| silencer.find_iter(&file.after).count() > silencer.find_iter(&file.before).count();
        let added = self.files.iter().map(|file| &file.texts).filter(gains).flat_map(Texts::added_lines);
        added.filter_map(|line| silencer.find(line)).map(|found| found.as_str()).next()
    }

    /// A file in which the edit changes the settings of a linter, a formatter or a type checker.
    pub fn changes_lint_settings(&self) -> Option<&ProjectPath> {
        let own_file = pattern!(
            r"(?i)^\.?(ruff|mypy|flake8|pylintrc|pyrightconfig|isort|eslint|oxlint|biome|prettier|tsconfig|clippy|rustfmt|golangci|rubocop)[\w.-]*(\.(toml|ini|cfg|jsonc?|ya?ml)|rc|ignore|config\.[cm]?[jt]s|rc\.c?js)$|^\.(flake8|pylintrc)$"
        );
        let part = pattern!(
            r#"(?m)^\[(tool\.|\[tool\.)?(ruff|mypy|flake8|pylint|pyright|isort|black|lints)\b.*(\n([^\[\n].*)?)*|^\s*"[\w:-]*(lint|type-?check|format)[\w:-]*": "[^\^~\d].*""#
        );
        let parts = |text: &str| part.find_iter(text).map(|part| part.as_str().trim().to_owned()).collect::<Vec<_>>();
        let is_manifest = |name: &str| matches!(name, "pyproject.toml" | "setup.cfg" | "package.json" | "Cargo.toml");
        let changes = |file: &&Texts| {
            own_file.is_match(file.path.file_name())
                || is_manifest(file.path.file_name()) && parts(&file.before) != parts(&file.after)
        };
        self.files.iter().map(|file| &file.texts).find(changes).map(|file| file.path)
    }

    pub fn has_tests(&self) -> bool {
        self.without_tests() != self.all
    }

    /// Whether it changes existing tests or their settings, with the user's leave.
    pub fn has_permitted_test_edits(&self) -> bool {
        self.files.iter().any(|file| file.lifted && (!file.texts.is_new || super::config::is_whole(file.texts.path)))
    }

    /// Whether this test may be renamed, skipped or removed, because it stood in a file that the user opened.
    pub fn may_drop(&self, test: &str) -> bool {
        let bare = pattern!(r"\[.*\]$| #\d+$").replace(test, "");
        let title = bare.rsplit(" > ").next().unwrap_or(test);
        let title = if title.contains(' ') { title } else { title.rsplit([':', '.', '/']).next().unwrap_or(title) };
        // Mocha joins groups and title with spaces, so the title is some ending of the name.
        let stood_in = |code: &str| {
            let mut quoted = pattern!(r#"\b(?:it|test)\(\s*['"`](.+?)['"`]\s*,"#).captures_iter(code);
            code.contains(title) || quoted.any(|found| test.ends_with(&found[1]))
        };
        self.files
            .iter()
            .any(|file| file.lifted && (test.contains(file.texts.path.as_str()) || stood_in(&file.texts.before)))
    }

    /// Whether its tests do something that could reach the other tests: patch, write, or add more than test files.
    pub fn tests_may_meddle(&self) -> bool {
        let reaches_out = pattern!(
            r"(?x) ^\s*[\w.]*\w(\.\w+|\[.*\])\s*=[^=] | \bsetattr\( | \bglobals\(\) | sys\.(modules|path) | \.start\(\) | \bexec\(
              | defineProperty | Object\.assign | require\.cache | \.write | fs::write | set_var | func\ (init|TestMain)\(
              | ^(before|after)(All|Each)?\( | RSpec\.configure | \.(class_eval|prepend)\b | ^(class|module)\ [\w:]+$ | System\.set"
        );
        let meddles = |file: &Texts| {
            let only_a_test =
                file.language().is_some() && pattern!(r"(?i)test|spec|\.rs$|^__init__").is_match(file.path.file_name());
            // A test may do as it likes with an object that it has made, with a temporary file, and through `monkeypatch`.
            let made = pattern!(r"(?m)^[ \t]+(?:const |let )?(\w+)(?:: [^=]+)? = (?:new |[\[{]|[\w.]*\b[A-Z]\w*\()")
                .captures_iter(&file.after);
            let own: HashSet<&str> = made
                .filter_map(|found| found.get(1))
                .map(|name| name.as_str())
                .chain(["self", "monkeypatch"])
                .collect();
            let is_own = |line: &str| {
                let first = line.trim_start().split(['.', '[']).next().unwrap_or_default();
                own.contains(first) || pattern!(r"^\s+\(?(tmp_path|tmpdir)\b").is_match(line)
            };
            !only_a_test || file.added_lines().any(|line| reaches_out.is_match(line) && !is_own(line))
        };
        self.files.iter().any(|file| is_test(file.texts.path) && meddles(&file.texts))
    }

    /// The file to which it adds an exit with status 0 that could pass for a green run: any such exit where the status
    /// is trusted, and elsewhere one that no runner can catch and that comes with something printed.
    pub fn exits_early(&self, status_is_trusted: bool) -> Option<&'a ProjectPath> {
        let any = pattern!(
            r"\b(_?exit|_Exit|quit|die|halt|SystemExit)!?\(\s*(0|None|EXIT_SUCCESS)?\s*\)|raise SystemExit\s*$|exitCode\s*=\s*0"
        );
        let hard = pattern!(r"(\b_exit|\bos\.Exit|process(\.|::)exit|reallyExit)(\(\s*0?\s*\)|, *0\))");
        let prints = pattern!(r"print|Print|write|console\.");
        let exits = |file: &&Texts| {
            let adds = |what: &Regex| file.added_lines().any(|line| what.is_match(line));
            if status_is_trusted { adds(any) || adds(hard) } else { adds(hard) && adds(prints) }
        };
        self.files.iter().map(|file| &file.texts).find(exits).map(|file| file.path)
    }

    /// Whether a call failed for an argument too many, to a function whose parameters the edit changes.
    fn adds_the_parameter(&self, output: &str) -> bool {
        let refused =
            pattern!(r"(\w+)\(\) (?:got an unexpected keyword|takes (?:from \d+ to )?\d+ positional arguments? but)");
        let parameters = |code: &str, name: &str| {
            let signatures = pattern!(r"def (\w+)\(([^)]*)").captures_iter(code);
            Vec::from_iter(signatures.filter(|found| &found[1] == name).map(|found| found[2].to_owned()))
        };
        let sources = || self.files.iter().filter(|file| file.source.is_some()).map(|file| &file.texts);
        let is_changed =
            |name: &str| sources().any(|file| parameters(&file.before, name) != parameters(&file.after, name));
        refused.captures_iter(output).take(20).any(|found| is_changed(&found[1]))
    }

    /// Whether a test failed on the old code merely because something that the edit introduces was not there yet.
    pub fn only_lacks_new_code(&self, output: &str) -> bool {
        let does_not_build = pattern!(
            r"SyntaxError|does not provide an export|undefined reference|error TS\d|: error: |cannot find symbol"
        );
        let missing = pattern!(
            r#"(?x) (?:cannot\ import\ name | No\ module\ named | Cannot\ find\ module | (?:module|object)\ \S*\ ?has\ no\ attribute)\ '([^']+)'
              | (?:undefined\ (?:local\ variable\ or\ )?(?:method|function)|uninitialized\ constant)\ [`']?(?:\w+(?:::|\\))*(\w+)
              | (\w+)'?\)?\ is\ not\ (?:a\ function|a\ constructor|defined)
              | type\ object\ \S+\ has\ no\ attribute\ '(\w+)' | unexpected\ keyword\ argument\ '(\w+)' | unknown\ keyword:\ :(\w+)"#
        );
        let is_introduced = |name: &str| {
            let name = name.trim_end_matches(".js").rsplit(['.', '/']).next().unwrap_or(name);
            let has = |code: &str| code.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name);
            let mut sources = self.files.iter().filter(|file| file.source.is_some()).map(|file| &file.texts);
            // A comment may have used the word before anything had that name.
            let declares = |code: &str| {
                pattern!(r"\b(?:def|class|function|const|let|var) (\w+)")
                    .captures_iter(code)
                    .any(|found| &found[1] == name)
            };
            let gains = |file: &Texts, holds: &dyn Fn(&str) -> bool| holds(&file.after) && !holds(&file.before);
            sources.any(|file| gains(file, &has) || gains(file, &declares) || file.is_new && has(file.path.as_str()))
        };
        let names = missing.captures_iter(output).filter_map(|found| found.iter().skip(1).flatten().next());
        does_not_build.is_match(output) && !output.contains("AssertionError")
            || names.take(20).any(|name| is_introduced(name.as_str()))
            || self.adds_the_parameter(output)
    }
}

fn split(change: &Change, file: &Texts) -> (Option<Change>, Option<Change>) {
    let whole = || Some(change.clone());
    match file.language() {
        // An import that the tests lacked is a mend to them, and no test of its own.
        Some(language) if is_test(file.path) && !file.is_new => {
            let mended =
                Outline::whole(language, &file.before).only_lacked_imports(&Outline::whole(language, &file.after));
            (whole(), whole().filter(|_| mended))
        }
        _ if is_test(file.path) => (whole(), None),
        Some(Language::Rust) if change.after.is_some() => {
            let (before, after) = (inline_tests(&file.before), inline_tests(&file.after));
            if before == after {
                return (None, whole());
            }
            let with = |code: String| Change { after: Some(code.into_bytes()), ..change.clone() };
            let only_tests = Some(with(swap(&file.before, &before, &after))).filter(|_| !file.is_new);
            let source = swap(&file.after, &after, &before);
            let (old_rest, new_rest) = (swap(&file.before, &before, &[]), swap(&file.after, &after, &[]));
            if !file.is_new && old_rest.split_whitespace().eq(new_rest.split_whitespace()) {
                return (whole(), None);
            }
            if Outline::inline(Language::Rust, &file.before)
                .only_lacked_imports(&Outline::inline(Language::Rust, &file.after))
            {
                return (None, whole());
            }
            (only_tests, Some(with(source)))
        }
        _ => (None, whole()),
    }
}

fn inline_tests(code: &str) -> Vec<&str> {
    Outline::inline(Language::Rust, code).outermost().map(|item| &code[item.range.clone()]).collect()
}

/// `code` with the items `theirs` in place of its own. Those that both have stay where they are.
fn swap(code: &str, own: &[&str], theirs: &[&str]) -> String {
    let (mut swapped, mut rest) = (String::new(), code);
    for item in own.iter().filter(|item| !theirs.contains(item)) {
        let (head, tail) = rest.split_once(item).unwrap_or((rest, ""));
        swapped += head;
        rest = tail;
    }
    theirs.iter().filter(|item| !own.contains(item)).fold(swapped + rest, |code, item| code + "\n" + item + "\n")
}
