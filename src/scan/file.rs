//! The part of a scan that needs only one file's text: secrets, patterns and build files. Code is set aside for later.

use std::ops::Range;

use super::finding::Outcome;
use super::program::{Code, is_analysed, is_scripting};
use super::purpose::{self, Purpose};
use super::rules::{Rules, covers};
use super::source::{Source, UnplacedFinding};
use crate::lang::{self, Language};
use crate::secrets;
use crate::task::Severity;

/// A syntax tree takes tens of times the memory of its text.
const LARGEST_PARSED: usize = 2 << 20;
const MOST_FINDINGS: usize = 1000;

/// What some files' texts have shown, and the code among them.
#[derive(Default)]
pub struct Read {
    pub outcome: Outcome,
    pub code: Vec<Code>,
}

impl Read {
    pub fn merge(mut self, other: Self) -> Self {
        self.code.extend(other.code);
        Self { outcome: self.outcome.merge(other.outcome), code: self.code }
    }
}

impl From<Outcome> for Read {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, code: Vec::new() }
    }
}

/// Searches a text, and sets it aside if it is code.
pub fn read(rules: &Rules, path: &str, text: String) -> Read {
    let language = Language::detect(path, &text);
    Read::from(search(rules, language, path, &text)).merge(code(language, path, text))
}

/// With no language, only the rules for every text file apply.
pub fn search(rules: &Rules, language: Option<Language>, path: &str, text: &str) -> Outcome {
    let mut drafts = Vec::new();
    for secret in secrets::exposed(path, text) {
        let rule = rules.rules.iter().find(|rule| rule.detector == Some(secret.kind));
        let Some((rule, severity)) = rule.and_then(|rule| Some((rule, rule.severity.always?))) else { continue };
        let severity = if purpose::is_made_up(path, text, &secret) { Severity::Low } else { severity };
        drafts.push(UnplacedFinding::of(rule, severity, secret.start..secret.end()));
    }
    for rule in rules.rules.iter().filter(|rule| rule.pattern.is_some() || rule.check.is_some()) {
        let applies = language.map_or(rule.languages.is_empty(), |language| covers(&rule.languages, language));
        let Some(severity) =
            rule.severity.always.filter(|_| applies && rule.files.is_none_or(|files| files.include(path)))
        else {
            continue;
        };
        let is_demoted = rule.files.is_some() && !path.contains(".github/") && Purpose::of(path) != Purpose::Product;
        let whole = |range: Range<usize>| text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end);
        let matches = rule.pattern.iter().flat_map(|pattern| pattern.find_in(text)).filter(|range| !range.is_empty());
        let places = matches.map(whole).chain(rule.check.iter().flat_map(|check| check.find_in(text)));
        drafts.extend(
            places.map(|range| UnplacedFinding::of(rule, if is_demoted { Severity::Low } else { severity }, range)),
        );
    }
    Outcome { read: vec![path.to_owned()], ..outcome(path, text, drafts) }
}

/// The text as code to analyse, or a note of why it is not.
pub fn code(language: Option<Language>, path: &str, text: String) -> Read {
    let Some(language) = language.filter(|language| is_analysed(*language)) else {
        let secrets_only = language_name(language, path, &text).map(|name| (name, 1)).into_iter().collect();
        return Outcome { secrets_only, ..Outcome::default() }.into();
    };
    if text.len() > LARGEST_PARSED {
        return Outcome::skip(path, format!("over {} MiB of code: searched for secrets only", LARGEST_PARSED >> 20))
            .into();
    }
    if is_scripting(language) && is_minified(path, &text) {
        return Outcome::skip(path, "minified code: searched for secrets only").into();
    }
    if is_scripting(language) && is_released_library(&text) {
        return Outcome::skip(path, "a library's release, by its banner: searched for secrets only").into();
    }
    Read { outcome: Outcome::default(), code: vec![Code { path: path.to_owned(), text, language }] }
}

/// The language of a file that is code.
fn language_name(language: Option<Language>, path: &str, text: &str) -> Option<String> {
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension).to_ascii_lowercase();
    let name = match (language, extension.as_str()) {
        (Some(language), _) => return Some(format!("{language:?}").to_lowercase()),
        _ if lang::is_code(path) => &extension,
        _ if let Some(kind) = lang::template_kind(path) => return Some(format!("{kind} templates")),
        (_, "html") if crate::text::pattern!(r"\{[{%]|<%|\$\{").is_match(text) => return Some("html templates".into()),
        _ => lang::interpreter(text)?,
    };
    let spelt_out = match name {
        "sh" | "bash" | "bats" | "zsh" | "dash" => "shell",
        "cs" => "csharp",
        "kt" => "kotlin",
        "ex" | "exs" => "elixir",
        "pl" | "pm" => "perl",
        name => name,
    };
    Some(crate::text::printable(&crate::text::headline(spelt_out, 20)))
}

/// Whether a file is someone else's code that was copied in.
pub fn is_library(path: &str, text: &str) -> bool {
    let is_large_bundle = text.len() > 20_000 && super::copied::is_bundle(text);
    Language::of(path).is_some_and(is_scripting) && (is_minified(path, text) || is_large_bundle)
        || is_released_library(text)
}

/// Whether the name says so, or most of the text is in long lines of many statements.
fn is_minified(path: &str, text: &str) -> bool {
    let packed = text.lines().filter(|line| line.len() > 500 && line.matches([';', '}']).count() > line.len() / 100);
    let packed: usize = packed
        .filter(|line| {
            line.matches(' ').count() < line.len() / 16 && (line.contains("function") || line.contains("=>"))
        })
        .map(str::len)
        .sum();
    path.contains(".min.") || path.contains("-min.") || packed > text.len() / 2
}

/// Whether a long text starts as `/*! jQuery v3.7.1` does.
fn is_released_library(text: &str) -> bool {
    text.len() > 20_000
        && crate::text::pattern!(r"\A\s*/\*(!|\*?[\s*]*@license)[^/]{0,80}\bv?\d+\.\d+\.\d+").is_match(text)
}

/// The findings for a file's drafts.
pub fn outcome(path: &str, text: &str, mut drafts: Vec<UnplacedFinding>) -> Outcome {
    let mut outcome = Outcome::default();
    if drafts.len() > MOST_FINDINGS {
        drafts.sort_by_key(|draft| std::cmp::Reverse(draft.severity));
        drafts.truncate(MOST_FINDINGS);
        outcome = Outcome::skip(path, format!("only its {MOST_FINDINGS} worst findings are reported"));
    }
    if !drafts.is_empty() {
        outcome.findings = Source::new(path, text).findings(drafts);
    }
    outcome
}
