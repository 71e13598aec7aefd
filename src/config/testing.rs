//! The `[test]` and `[checks]` tables.

use std::collections::BTreeMap;

use globset::{Glob, GlobBuilder};
use serde::Deserialize;

use crate::text::pattern;
use crate::time::Span;
use crate::tools::{Command, ProjectPath};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TestSettings {
    /// Run at the project's top, in place of the command that would be found.
    #[serde(deserialize_with = "some_command")]
    pub command: Option<String>,
    /// For a folder, the command that is run in it when a task concerns it.
    pub paths: BTreeMap<String, String>,
    pub timeout: Option<Span>,
    /// Tests that count for nothing: whole names, or parts such as a file, a class or a function.
    pub known_failing: Vec<String>,
    /// The JUnit XML files that the command writes, relative to its folder.
    pub junit: Option<Glob>,
    /// More files that an edit may not touch.
    pub protected: Vec<Glob>,
    /// Variables for the tests.
    pub env: BTreeMap<String, Variable>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Checks {
    /// Run after the edit and before the tests. What they change joins the patch.
    pub fix: Vec<Check>,
    /// One that passed before the edit has to pass after it.
    pub gates: Vec<Check>,
}

/// A shell command, in which `{files}` or `{files:py,pyi}` stands for the files that the edit writes.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Check(#[serde(deserialize_with = "command")] pub String);

/// A variable's value, or `None` to leave the variable out.
#[derive(Debug, Clone, Hash, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Variable(Option<String>);

impl TryFrom<toml::Value> for Variable {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        match value {
            toml::Value::String(text) => Ok(Self(Some(text))),
            toml::Value::Boolean(false) => Ok(Self(None)),
            toml::Value::Boolean(true) | toml::Value::Integer(_) => Ok(Self(Some(value.to_string()))),
            _ => Err("a variable takes text in quotes, or false to leave it out"),
        }
    }
}

/// An empty command would pass, whatever the code does.
fn command<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let command = String::deserialize(deserializer)?;
    if command.trim().is_empty() { Err(serde::de::Error::custom("the command is empty")) } else { Ok(command) }
}

fn some_command<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    command(deserializer).map(Some)
}

impl TestSettings {
    /// The variables that `env` sets.
    pub fn variables(&self) -> impl Iterator<Item = (String, String)> {
        self.env.iter().filter_map(|(name, Variable(value))| Some((name.clone(), value.clone()?)))
    }

    pub fn with_variables(&self, command: Command) -> Command {
        self.env.iter().fold(command, |command, (name, Variable(value))| match value {
            Some(value) => command.env(name, value),
            None => command.without(name),
        })
    }

    pub fn protects(&self, path: &ProjectPath) -> bool {
        self.protected.iter().any(|glob| covers(glob.glob(), path))
    }

    pub fn known_failing(&self) -> impl Fn(&str) -> bool {
        let known: Vec<String> = self.known_failing.iter().map(|name| parts(name)).collect();
        let known = aho_corasick::AhoCorasick::new(known.iter().filter(|name| name.len() > 1)).ok();
        move |test| known.as_ref().is_some_and(|known| known.patterns_len() > 0 && known.is_match(&parts(test)))
    }
}

/// A name's parts between line breaks, so that `tests/a.py::A::b` and `tests.a.A.b` are the same.
fn parts(name: &str) -> String {
    let parts = pattern!(r"\.py\b|::| [>›] | - |[./\[\]]").split(name).map(str::trim).filter(|part| !part.is_empty());
    parts.fold("\n".to_owned(), |joined, part| joined + part + "\n")
}

/// Whether `glob` names this path, its file name or a folder above it.
pub fn covers(glob: &str, path: &ProjectPath) -> bool {
    let glob = GlobBuilder::new(glob.trim_start_matches("./").trim_end_matches('/')).build();
    glob.map(|glob| glob.compile_matcher()).is_ok_and(|glob| {
        glob.is_match(path.as_str())
            || glob.is_match(path.file_name())
            || path.folders().any(|up| glob.is_match(up.as_str()))
    })
}
