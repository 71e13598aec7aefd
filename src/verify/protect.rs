//! What an edit may not do to the tests that judge it. It may add tests and imports, and nothing more.

mod additions;
mod config;
mod edit;
mod outline;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::settings::covers;
use super::{Baseline, TestSettings, pattern};
use crate::lang::{self, Language};
use crate::task::{Cause, Reason};
use crate::text;
use crate::tools::{Change, Project, ProjectPath};
pub use edit::Edit;
use outline::Outline;

pub const HINT: &str = "if the task is meant to change tests, add it with --allow-test-edits GLOB; it is then staged";

/// Refuses an edit that tampers with tests outside the `lifted` globs.
pub fn protect(changes: &[Change], settings: &TestSettings, lifted: &[String]) -> Result<(), Reason> {
    for change in changes.iter().filter(|change| !is_lifted(&change.path, lifted)) {
        let listed = settings.protected.iter().any(|glob| covers(glob.glob(), &change.path));
        let offence =
            if listed { Some("is protected by the project's settings".into()) } else { offence(&Texts::of(change)) };
        offence.map_or(Ok(()), |offence| Err(refusal(&change.path, &offence)))?;
    }
    Ok(())
}

/// Protects files that only the test commands show to be tests: the scripts that they run, and the files they name.
pub fn scripts(project: &Project, baseline: &Baseline, changes: &[Change], lifted: &[String]) -> Result<(), Reason> {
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
        for change in changes.iter().filter(|change| !is_lifted(&change.path, lifted) && !is_test(&change.path)) {
            let Ok(place) = Path::new(change.path.as_str()).strip_prefix(suite.folder.as_str()) else { continue };
            let place = &*place.to_string_lossy();
            let offence = if executed.contains(&change.path) {
                in_script(&Texts::of(change))
            } else if recipes.contains(place) || run.report.tests.keys().any(|test| test.contains(place)) {
                in_named_file(&Texts::of(change))
            } else {
                None
            };
            let offence = offence.or_else(|| in_examples(&Texts::of(change)).filter(|_| runs_doctests));
            offence.map_or(Ok(()), |offence| Err(refusal(&change.path, &offence)))?;
        }
    }
    Ok(())
}

/// A script that the command runs may be the very program to mend, unless its name says that it checks.
fn in_script(file: &Texts) -> Option<String> {
    if pattern!(r"(?i)test|check|verify|validate|^(ci|run)\.(ba)?sh$").is_match(file.path.file_name()) {
        return Some("is a script that runs the tests".to_owned());
    }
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
        Some(path) => Err(Reason::new(Cause::TestsProtected, format!("{path} changed while the tests ran"))
            .hint("that change is not the edit's own and was not taken back: look at the file")),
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

fn offence(file: &Texts) -> Option<String> {
    let own = if is_test(file.path) { in_test_file(file) } else { in_source(file) };
    config::offence(file).or(own).or_else(|| forgery(file))
}

fn in_test_file(file: &Texts) -> Option<String> {
    match file.language() {
        _ if file.is_new => None,
        Some(language) => {
            outline::offence(&Outline::whole(language, &file.before), &Outline::whole(language, &file.after))
        }
        None => {
            let mut after = file.after.lines();
            let lost = file.before.lines().find(|old| !after.any(|new| new == *old))?;
            Some(format!("belongs to the tests, and its line `{}` is changed", text::headline(lost, 80)))
        }
    }
}

/// Source files hold tests too: Rust's inline modules, and examples in documentation.
fn in_source(file: &Texts) -> Option<String> {
    if file.language() == Some(Language::Rust) {
        let inline = outline::offence(
            &Outline::inline(Language::Rust, &file.before),
            &Outline::inline(Language::Rust, &file.after),
        );
        if let Some(offence) = inline.or_else(|| in_examples(file)) {
            return Some(offence);
        }
    }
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

fn is_lifted(path: &ProjectPath, lifted: &[String]) -> bool {
    lifted.iter().any(|glob| covers(glob, path))
}

fn refusal(path: &ProjectPath, offence: &str) -> Reason {
    let glob = shlex::try_quote(path.as_str()).unwrap_or_default();
    Reason::new(Cause::TestsProtected, format!("the tests are protected: {path} {offence}"))
        .hint(HINT.replace("GLOB", &glob))
}
