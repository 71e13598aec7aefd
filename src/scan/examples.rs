//! A rule's examples are its tests.

use super::catalog::Catalogs;
use super::rules::{Rule, Rules};
use super::{file, program};
use crate::error::Result;
use crate::lang::Language;

/// What is wrong with the examples of `checked`, which are among `rules`.
pub fn failures(rules: &Rules, checked: &[Rule]) -> Result<Vec<String>> {
    let catalogs = Catalogs::new(rules);
    let mut failures = Vec::new();
    let pool = super::deep_stacks()?;
    for rule in checked {
        if rule.must_match.is_empty() {
            failures.push(format!("the rule {} has no example in must_match", rule.id));
        }
        for (examples, expected) in [(&rule.must_match, true), (&rule.must_not_match, false)] {
            for example in examples {
                // `<>` parts a fake secret, so that the rule file holds none.
                let text = if rule.detector.is_some() { example.replace("<>", "") } else { example.clone() };
                let read = file::read(rules, &file_name(rule), text);
                let outcome = read.outcome.merge(pool.install(|| program::analyse(&catalogs, read.code)));
                if outcome.findings.iter().any(|finding| finding.rule == rule.id) != expected {
                    let fault = if expected { "misses" } else { "wrongly matches" };
                    failures.push(format!("the rule {} {fault} its example: {}", rule.id, example.trim()));
                }
            }
        }
    }
    Ok(failures)
}

fn file_name(rule: &Rule) -> String {
    if let Some(files) = rule.files {
        return files.example_path().into();
    }
    let extension = match rule.languages.first() {
        Some(Language::JavaScript) => "tsx",
        Some(language) => language.profile().extensions[0],
        None => "conf",
    };
    format!("app.{extension}")
}
