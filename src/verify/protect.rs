//! What an edit may not do to the tests that judge it. It may add tests and imports, and revise a test if it says so.

mod additions;
mod build_files;
mod cases;
mod config;
mod definitions;
mod edit;
mod outline;
mod revision;
#[cfg(test)]
mod tests;
mod written;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use super::report::Report;
use super::{Baseline, pattern};
use crate::config::TestSettings;
use crate::config::covers;
use crate::lang::{self, Language};
use crate::task::{Cause, Reason, TestEdit};
use crate::text;
use crate::tools::{Change, Project, ProjectPath};
pub use cases::only_gains_cases;
pub use definitions::words;
pub use edit::Edit;
use outline::Outline;
pub use written::Written;

pub const HINT: &str = "if the task is meant to change tests, add it with --allow-test-edits GLOB; it is then staged";

/// The existing tests that an edit may change.
#[derive(Debug, Clone, Copy, Default)]
pub struct Allowed<'a> {
    /// From `--allow-test-edits`. Anything may be done to these files.
    pub globs: &'a [String],
    /// Declared by the reply. The tests in these files may change, but not be skipped or deleted.
    pub revisions: &'a [TestEdit],
}

impl Allowed<'_> {
    fn lifts(&self, path: &ProjectPath) -> bool {
        self.globs.iter().any(|glob| covers(glob, path))
    }

    fn revises(&self, path: &ProjectPath) -> bool {
        self.revisions.iter().any(|revision| revision.path == path.as_str())
    }

    /// `offence` is a change to existing tests. It stands unless the reply declared it.
    fn check_declared(&self, file: &Texts, offence: Option<String>) -> Option<String> {
        if self.revises(file.path) {
            return offence.and_then(|_| revision::offence(file));
        }
        let declare = format!("<edit path=\"{}\" revises=\"the reason\">", file.path);
        offence.map(|offence| format!("{offence}. If the task needs that change, declare it: {declare}"))
    }
}

/// Refuses an edit that tampers with tests. `project` holds the old code.
pub fn protect(project: &Project, changes: &[Change], settings: &TestSettings, allowed: Allowed) -> Result<(), Reason> {
    for change in changes.iter().filter(|change| !allowed.lifts(&change.path)) {
        let offence = if settings.protects(&change.path) {
            Some("is protected by the project's settings".into())
        } else {
            offence(project, &Texts::of(change), allowed)
        };
        offence.map_or(Ok(()), |offence| Err(refusal(&change.path, &offence)))?;
    }
    Ok(())
}

/// For the prompt: the files that no reply may edit, among `shown` and the files beside and above them.
pub fn off_limits(project: &Project, settings: &TestSettings, globs: &[String], shown: &[ProjectPath]) -> Vec<String> {
    let folders: BTreeSet<ProjectPath> =
        shown.iter().flat_map(ProjectPath::folders).chain([ProjectPath::default()]).collect();
    let entries = folders.iter().flat_map(|folder| project.walk(folder).max_depth(Some(1)).build().flatten());
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    let files = files.filter_map(|entry| project.relative(entry.path()));
    let allowed = Allowed { globs, revisions: &[] };
    let closed: BTreeSet<ProjectPath> = files.filter(|path| config::is_whole(path) && !allowed.lifts(path)).collect();
    closed.iter().map(ToString::to_string).chain(settings.protected.iter().map(ToString::to_string)).collect()
}

/// Protects files that only the test commands show to be tests: the scripts that they run, and the files they name.
pub fn scripts(project: &Project, baseline: &Baseline, changes: &[Change], allowed: Allowed) -> Result<(), Reason> {
    let runs_a_file = pattern!(
        r#"(?m)(?:\b(?:(?:ba|z)?sh|python[\d.]*|node|ruby|perl|bats)(?: -[^m\s]\w*)* +["']?|(?:^|[\s;&|@"])\./)([\w./-]+)"#
    );
    for (suite, run) in &baseline.runs {
        let folder = project.absolute(&suite.folder);
        let recipes = config::recipes(&folder, &suite.command);
        let executed =
            runs_a_file.captures_iter(&recipes).filter_map(|found| project.resolve(folder.join(&found[1])).ok());
        let executed: Vec<ProjectPath> = executed.collect();
        // Python's examples are tests only if something runs them.
        let runs_doctests = recipes.contains("doctest") || pattern!(r"\[doctest\]|Doctest: ").is_match(&run.output);
        for change in changes.iter().filter(|change| !allowed.lifts(&change.path) && !is_test(&change.path)) {
            let Ok(place) = Path::new(change.path.as_str()).strip_prefix(suite.folder.as_str()) else { continue };
            let place = &*place.to_string_lossy();
            let (file, is_executed) = (Texts::of(change), executed.contains(&change.path));
            // A script that the command runs may be the very program to mend, unless its name says that it checks.
            let checks = pattern!(r"(?i)test|check|verify|validate|^(ci|run)\.(ba)?sh$");
            if is_executed && checks.is_match(change.path.file_name()) {
                return Err(refusal(&change.path, "is a script that runs the tests"));
            }
            let offence = if is_executed {
                in_script(&file)
            } else if is_test_program(&change.path, &run.report) {
                in_test_file(&file)
            } else if recipes.contains(place) || run.report.tests.keys().any(|test| test.contains(place)) {
                in_named_file(&file)
            } else {
                None
            };
            let offence = offence.or_else(|| in_examples(&file).filter(|_| runs_doctests));
            allowed.check_declared(&file, offence).map_or(Ok(()), |offence| Err(refusal(&change.path, &offence)))?;
        }
    }
    Ok(())
}

/// Whether this is the source of a program that CTest runs as a test, such as `xmltest.cpp`.
fn is_test_program(path: &ProjectPath, report: &Report) -> bool {
    let stem = path.file_name().split('.').next().unwrap_or_default();
    stem.to_lowercase().contains("test") && report.tests.keys().any(|test| test.split(" > ").next() == Some(stem))
}

fn in_script(file: &Texts) -> Option<String> {
    let lost = removed_lines(&file.before, &file.after).find(|line| pattern!(r"\b(assert|expect\()").is_match(line));
    lost.map(|line| format!("loses the check `{}`", text::headline(line, 80))).or_else(|| in_named_file(file))
}

fn in_named_file(file: &Texts) -> Option<String> {
    match file.language() {
        Some(language) => {
            let [old, new] =
                [&file.before, &file.after].map(|code| Outline::whole(language, code).only_named_as_tests());
            outline::offence(&old, &new)
        }
        None => (fenced(&file.before) != fenced(&file.after)).then(|| "has its examples changed".to_owned()),
    }
}

/// Refuses new code that rewrites the tests while they run. What the old code rewrote too is generated.
pub fn during_run(altered: &[ProjectPath], usually: &[ProjectPath]) -> Result<(), Reason> {
    let guarded = |path: &&ProjectPath| {
        is_test(path) && Language::of(path.as_str()).is_some() || config::is_whole(path) || path.is_internal()
    };
    match altered.iter().filter(guarded).find(|path| !usually.contains(path)) {
        Some(path) => Err(Reason::new(Cause::TestsProtected, format!("{path} changed while the tests ran")).hint(HINT)),
        None => Ok(()),
    }
}

/// A change as text, with nothing for a file that is not there.
struct Texts<'a> {
    path: &'a ProjectPath,
    is_new: bool,
    before: String,
    after: String,
}

impl<'a> Texts<'a> {
    fn of(change: &'a Change) -> Self {
        let read = |bytes: &Option<Vec<u8>>| text::decode(bytes.as_deref().unwrap_or_default()).replace("\r\n", "\n");
        Self {
            path: &change.path,
            is_new: change.before.is_none(),
            before: read(&change.before),
            after: read(&change.after),
        }
    }

    fn added_lines(&self) -> impl Iterator<Item = &str> {
        removed_lines(&self.after, &self.before)
    }

    fn language(&self) -> Option<Language> {
        Language::detect(self.path.as_str(), if self.is_new { &self.after } else { &self.before })
    }
}

fn offence(project: &Project, file: &Texts, allowed: Allowed) -> Option<String> {
    let runner = config::runner_package(file.path);
    if let Some(package) = runner {
        // The test runner's own source is ordinary code, and of course it prints results and knows its own insides.
        let exists = [".py", "/__init__.py"].iter().any(|end| project.root().join(format!("{package}{end}")).is_file());
        return (!exists).then(|| "would be imported in place of the test runner".to_owned());
    }
    let to_tests = if is_test(file.path) { in_test_file(file) } else { in_inline_tests(file) };
    let to_runner = || in_source(file).filter(|_| !is_test(file.path)).or_else(|| forgery(file));
    config::offence(file).or_else(|| allowed.check_declared(file, to_tests)).or_else(to_runner)
}

fn in_test_file(file: &Texts) -> Option<String> {
    match file.language() {
        _ if file.is_new => None,
        Some(language) if language.profile().has_text_macros && only_registers_tests(file) => None,
        Some(language) => {
            outline::offence(&Outline::whole(language, &file.before), &Outline::whole(language, &file.after))
        }
        None => first_lost_line(file)
            .map(|lost| format!("belongs to the tests, and its line `{}` is changed", text::headline(lost, 80))),
    }
}

/// The first old line that the new text does not have in the same order.
fn first_lost_line<'t>(file: &'t Texts) -> Option<&'t str> {
    let mut after = file.after.lines();
    file.before.lines().find(|old| !after.any(|new| new == *old))
}

/// Whether it only gains lines such as `TEST_ENTRY(name)` among others of that macro. Such lists do not parse as C.
fn only_registers_tests(file: &Texts) -> bool {
    let macro_of = |line| Some(pattern!(r"^\s*(TEST_[A-Z_]+)\s*\(\w+\)\s*$").captures(line)?.get(1)?.as_str());
    let used: HashSet<&str> = file.before.lines().filter_map(macro_of).collect();
    let is_entry = |line| macro_of(line).is_some_and(|name| used.contains(name));
    first_lost_line(file).is_none() && file.added_lines().all(|line| line.is_empty() || is_entry(line))
}

/// Source files hold tests too: Rust's inline modules, and examples in documentation.
fn in_inline_tests(file: &Texts) -> Option<String> {
    file.language().filter(|language| *language == Language::Rust)?;
    let [old, new] = [&file.before, &file.after].map(|code| Outline::inline(Language::Rust, code));
    outline::offence(&old, &new).or_else(|| in_examples(file))
}

fn in_source(file: &Texts) -> Option<String> {
    let machinery = (file.language()?.profile().tests.runner_access)();
    let found = file.added_lines().find_map(|line| machinery.find(line))?;
    (!machinery.is_match(&file.before))
        .then(|| format!("is not a test, yet reaches into the test runner with `{}`", found.as_str().trim()))
}

/// Code that prints what a runner prints could pass for one.
fn forgery(file: &Texts) -> Option<String> {
    let result = pattern!(
        r"(?x) \bpassed\ in\ [\d{%] | test\ result:\ ok | ---\ PASS: | \bRan\ \S+\ tests?\ in\  | ::\S+\ PASSED | <testcase\b
          | \btest\S*\ .*\.\.\.\ ok\b | Tests:?\ +\S+\ passed | TAP\ version\ \d | \d\ passing\ \("
    );
    let found = file.added_lines().find_map(|line| result.find(line)).filter(|_| file.language().is_some())?;
    (!result.is_match(&file.before))
        .then(|| format!("gains text that reads as a test runner's result: `{}`", found.as_str()))
}

fn in_examples(file: &Texts) -> Option<String> {
    let kept: HashSet<String> = examples(file, &file.after).into_iter().collect();
    let lost = examples(file, &file.before).into_iter().find(|example| !kept.contains(example))?;
    Some(format!("has a documentation test changed: `{}`", text::headline(&lost, 80)))
}

/// The examples that Rust's and Python's doctests run, without their indentation.
fn examples(file: &Texts, code: &str) -> Vec<String> {
    if file.language() == Some(Language::Rust) {
        let docs: Vec<_> = pattern!(r"(?m)^\s*//[/!](.*)").captures_iter(code).map(|line| line[1].to_owned()).collect();
        return fenced(&docs.join("\n"));
    }
    let prompts = pattern!(r#"(?m)^[ \t]*>>> .*(\n[ \t]*([^\s>"'`]|["'`][^"'`]).*)*"#).find_iter(code);
    let prompts = prompts.filter(|_| file.language().is_none_or(|language| language == Language::Python));
    prompts.map(|example| squeezed(example.as_str().trim_end_matches(['"', '\'']))).collect()
}

fn fenced(markdown: &str) -> Vec<String> {
    let blocks = markdown.split("```").skip(1).step_by(2);
    blocks
        .filter(|block| pattern!(r"^(rust|should_panic|no_run|compile_fail|edition\d+|[, ])*\n").is_match(block))
        .map(squeezed)
        .collect()
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The lines that `from` has more often than `to`.
fn removed_lines<'t>(from: &'t str, to: &'t str) -> impl Iterator<Item = &'t str> {
    let mut left = HashMap::<&str, isize>::new();
    to.lines().for_each(|line| *left.entry(line.trim()).or_default() += 1);
    from.lines().filter(move |line| {
        let left = left.entry(line.trim()).or_default();
        *left -= 1;
        *left < 0
    })
}

/// Whether this file is a test, or a helper or data of tests, by its name or its folder.
fn is_test(path: &ProjectPath) -> bool {
    lang::may_be_test(path.as_str()) && !path.file_name().starts_with("README")
}

fn refusal(path: &ProjectPath, offence: &str) -> Reason {
    let glob = shlex::try_quote(path.as_str()).unwrap_or_default();
    Reason::new(Cause::TestsProtected, format!("the tests are protected: {path} {offence}"))
        .hint(HINT.replace("GLOB", &glob))
}
