//! Scans one text: for secrets always, and by syntax if the prefilter says that a rule may match.

use std::ops::Range;
use std::sync::OnceLock;

use super::catalog::Catalog;
use super::finding::Outcome;
use super::flow::{self, DEEPEST, Origin};
use super::prefilter::Candidates;
use super::rules::{Rule, Rules, covers};
use super::source::{Draft, Source};
use super::trim;
use crate::lang::Language;
use crate::secrets::{self, Kind, Secret};
use crate::task::Severity;

/// A syntax tree takes tens of times the memory of its text.
const LARGEST_PARSED: usize = 2 << 20;
const MOST_FINDINGS: usize = 1000;
const TESTS: &[&str] = &["test", "tests", "spec", "testdata"];
const MANUALS: &[&str] = &["example", "examples", "docs", "md", "rst"];

pub struct FileScanner<'r> {
    rules: &'r Rules,
    /// By language, each made when its first file is met.
    catalogs: [OnceLock<Catalog<'r>>; Language::ALL.len()],
}

impl<'r> FileScanner<'r> {
    pub fn new(rules: &'r Rules) -> Self {
        Self { rules, catalogs: Default::default() }
    }

    pub fn scan(&self, path: &str, text: &str) -> Outcome {
        self.scan_as(Language::of(path), path, text)
    }

    /// With no language, only the rules for every text file apply.
    pub fn scan_as(&self, language: Option<Language>, path: &str, text: &str) -> Outcome {
        let secrets = secrets::exposed(path, text);
        let mut drafts: Vec<_> = secrets.iter().filter_map(|secret| self.secret(path, secret)).collect();
        for rule in &self.rules.rules {
            let applies = language.map_or(rule.languages.is_empty(), |language| covers(&rule.languages, language));
            let matches =
                rule.pattern.iter().filter(|_| applies).flat_map(|pattern| pattern.0.find_iter(text.as_bytes()));
            let whole = |range: Range<usize>| text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end);
            drafts.extend(
                matches.filter(|found| !found.is_empty()).filter_map(|found| draft(rule, whole(found.range()))),
            );
        }
        let unread = language.and_then(|language| self.follow_values(language, path, text, &mut drafts).err());
        let mut outcome = unread.map(|reason| Outcome::skip(path, reason)).unwrap_or_default();
        if drafts.len() > MOST_FINDINGS {
            drafts.sort_by_key(|draft| std::cmp::Reverse(draft.severity));
            drafts.truncate(MOST_FINDINGS);
            outcome =
                outcome.merge(Outcome::skip(path, format!("only its {MOST_FINDINGS} worst findings are reported")));
        }
        if !drafts.is_empty() {
            outcome.findings = Source::new(path, text).findings(drafts);
        }
        Outcome { files: 1, ..outcome }
    }

    fn secret(&self, path: &str, secret: &Secret) -> Option<Draft> {
        let rule = self.rules.rules.iter().find(|rule| rule.detector == Some(secret.kind))?;
        let mut draft = draft(rule, secret.start..secret.end())?;
        // Passwords in tests and manuals are nearly always made up.
        if matches!(secret.kind, Kind::Assignment | Kind::UrlPassword)
            && (has_word(path, TESTS) || has_word(path, MANUALS))
        {
            draft.severity = Severity::Low;
        }
        Some(draft)
    }

    /// Adds what the rules for `language` find. The error says what was left unread.
    fn follow_values(&self, language: Language, path: &str, text: &str, drafts: &mut Vec<Draft>) -> Result<(), String> {
        let catalog = self.catalogs[language as usize].get_or_init(|| Catalog::new(self.rules, language));
        let places = match catalog.prefilter.candidates(text) {
            Candidates::Nowhere => return Ok(()),
            Candidates::At(places) if language == Language::Python => Some(places),
            Candidates::At(_) | Candidates::Anywhere => None,
        };
        if text.len() > LARGEST_PARSED {
            return Err(format!("over {} MiB of code: searched for secrets only", LARGEST_PARSED >> 20));
        }
        let tree = places.and_then(|places| trim::parse_around(text, &places)).or_else(|| language.parse(text));
        let tree = tree.ok_or("could not be parsed: searched for secrets only")?;
        let analysis = flow::analyse(catalog, language, text, tree.root_node());
        // Tests pass their own addresses and paths around all the time, and trust their own servers.
        let is_test = has_word(path, TESTS);
        let hits = analysis.hits.into_iter().filter(|hit| hit.severity > Severity::Low || !is_test);
        drafts.extend(hits.map(|hit| Draft {
            message: format!("{}{}", hit.rule.title, hit.origin.map_or("", describe)),
            function: hit.function,
            context: hit.context,
            ..ranked_draft(
                hit.rule,
                if is_test && hit.origin.is_none() { Severity::Low } else { hit.severity },
                hit.range,
            )
        }));
        if analysis.too_deep {
            return Err(format!("code nested too deeply ({DEEPEST} levels at most) was searched for secrets only"));
        }
        if tree.root_node().has_error() {
            return Err("has syntax that could not be parsed: findings near it may be missed".into());
        }
        Ok(())
    }
}

fn draft(rule: &Rule, range: Range<usize>) -> Option<Draft> {
    Some(ranked_draft(rule, rule.severity.always?, range))
}

fn ranked_draft(rule: &Rule, severity: Severity, range: Range<usize>) -> Draft {
    Draft {
        rule: rule.id.clone(),
        cwe: Some(rule.cwe),
        severity,
        title: rule.title.clone(),
        message: rule.title.clone(),
        help: rule.help.trim().to_owned(),
        range,
        function: None,
        context: String::new(),
        tool: None,
    }
}

fn describe(origin: Origin) -> &'static str {
    match origin {
        Origin::Request => ": the value comes from a request",
        Origin::Input => ": the value comes from the command line, the environment or standard input",
        Origin::Parameter => ": the value comes from a parameter",
        Origin::Unknown => ": the value is not a constant",
    }
}

fn has_word(path: &str, words: &[&str]) -> bool {
    path.split(['/', '.', '_', '-']).any(|word| words.iter().any(|known| word.eq_ignore_ascii_case(known)))
}
