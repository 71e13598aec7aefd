//! Turns places in one file into findings: positions, identities, redacted excerpts and suppression comments.

use std::collections::HashMap;
use std::ops::Range;

use sha2::{Digest, Sha256};

use super::finding::{Finding, FindingId, FlowStep, is_secret_cwe};
use super::rules::Rule;
use super::{sarif, suppression};
use crate::secrets;
use crate::task::Severity;

/// The bytes of an excerpt before and after the start of its finding.
const EXCERPT: (usize, usize) = (80, 200);
/// The most bytes of a call that are shown.
const CALL: usize = 1000;
/// The most lines of enclosing code before and after a finding.
const ENCLOSING: (usize, usize) = (40, 10);
/// How much of a finding's text decides its identity, in bytes.
const IDENTITY: usize = 2000;

/// A finding that does not know its file yet.
pub struct UnplacedFinding {
    pub rule: String,
    /// The rule whose name goes into its identity, if that is another.
    pub former_rule: Option<String>,
    pub cwe: Option<u32>,
    pub severity: Severity,
    pub title: String,
    pub message: String,
    pub help: String,
    pub range: Range<usize>,
    pub function: Option<Range<usize>>,
    /// What else decides its identity.
    pub context: String,
    pub tool: Option<String>,
    pub flow: Vec<FlowStep>,
    pub other_flows: Vec<Vec<FlowStep>>,
}

impl UnplacedFinding {
    pub fn of(rule: &Rule, severity: Severity, range: Range<usize>) -> Self {
        Self {
            rule: rule.id.clone(),
            former_rule: rule.formerly.clone(),
            cwe: Some(rule.cwe),
            severity,
            title: rule.title.clone(),
            message: rule.title.clone(),
            help: rule.help.trim().to_owned(),
            range,
            function: None,
            context: String::new(),
            tool: None,
            flow: Vec::new(),
            other_flows: Vec::new(),
        }
    }

    /// What no two findings share. Those about a whole file have no range to tell them apart.
    fn place(&self) -> (usize, &str, &str) {
        (self.range.start, &self.rule, if self.range.is_empty() { &self.context } else { "" })
    }

    fn first_rule(&self) -> &str {
        self.former_rule.as_ref().unwrap_or(&self.rule)
    }
}

pub struct Source<'a> {
    path: &'a str,
    text: &'a str,
    line_starts: Vec<usize>,
    /// The UTF-16 length of the text up to every 256th byte, so that a column on a long line is quick to count.
    units: Vec<usize>,
    hidden: Vec<Range<usize>>,
}

fn utf16_length(bytes: &[u8]) -> usize {
    bytes.iter().map(|&byte| usize::from(byte & 0xC0 != 0x80) + usize::from(byte >= 0xF0)).sum()
}

impl<'a> Source<'a> {
    pub fn new(path: &'a str, text: &'a str) -> Self {
        let line_starts = std::iter::once(0).chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1));
        let mut units = vec![0];
        for chunk in text.as_bytes().chunks(256) {
            units.push(units[units.len() - 1] + utf16_length(chunk));
        }
        let hidden = secrets::secret_parts(Some(path), text, Vec::new());
        Self { path, text, line_starts: line_starts.collect(), units, hidden }
    }

    /// The bytes of a line, without its ending.
    pub fn line(&self, number: usize) -> Option<Range<usize>> {
        let start = *self.line_starts.get(number.checked_sub(1)?)?;
        let end = self.line_starts.get(number).map_or(self.text.len(), |next| next - 1);
        Some(start..start + self.text[start..end].trim_end_matches('\r').len())
    }

    fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    fn column_of(&self, offset: usize) -> usize {
        let units = |at: usize| self.units[at / 256] + utf16_length(&self.text.as_bytes()[at / 256 * 256..at]);
        units(offset) - units(self.line_starts[self.line_of(offset) - 1]) + 1
    }

    /// One finding for each rule and place, in the order of the file.
    pub fn findings(&self, mut drafts: Vec<UnplacedFinding>) -> Vec<Finding> {
        drafts.sort_by(|a, b| (a.place(), b.severity).cmp(&(b.place(), a.severity)));
        drafts.dedup_by(|a, b| a.place() == b.place());
        let line_hashes = sarif::line_hashes(self.text);
        let mut twins = HashMap::new();
        let findings = drafts.into_iter().map(|draft| {
            let (line, end_line) = (self.line_of(draft.range.start), self.line_of(draft.range.end));
            let cwe = draft.cwe.map(|cwe| format!("CWE-{cwe}"));
            // Another scanner may know a secret that was not detected here, and quote it.
            let is_foreign_secret = draft.tool.is_some() && cwe.as_deref().is_some_and(is_secret_cwe);
            let is_shown = !draft.range.is_empty() && !is_foreign_secret && !secrets::is_secret_file(self.path);
            let function = draft.function.as_ref().map(|range| (self.line_of(range.start), self.line_of(range.end)));
            let (first, last) = function.unwrap_or((line.saturating_sub(ENCLOSING.1), usize::MAX));
            Finding {
                id: self.identity(&draft, &mut twins),
                path: self.path.to_owned(),
                line,
                column: self.column_of(draft.range.start),
                end_line,
                end_column: self.column_of(draft.range.end),
                excerpt: if is_shown { self.excerpt(draft.range.start) } else { String::new() },
                call: (is_shown && end_line > line && !cwe.as_deref().is_some_and(is_secret_cwe))
                    .then(|| self.call(&draft.range)),
                enclosing: (first.max(line.saturating_sub(ENCLOSING.0)).max(1), last.min(line + ENCLOSING.1)),
                line_hash: line_hashes.get(line - 1).cloned().unwrap_or_default(),
                suppression: self.suppression(&draft, line, end_line),
                message: if is_foreign_secret {
                    draft.title.clone()
                } else {
                    secrets::redact(&draft.message).into_owned()
                },
                rule: draft.rule,
                cwe,
                severity: draft.severity,
                title: draft.title,
                help: draft.help,
                tool: draft.tool,
                flow: draft.flow,
                other_flows: draft.other_flows,
                reviewed: None,
            }
        });
        findings.collect()
    }

    fn identity(&self, draft: &UnplacedFinding, twins: &mut HashMap<String, usize>) -> FindingId {
        let end = self.text.floor_char_boundary(draft.range.end.min(draft.range.start + IDENTITY));
        let mut hash = Sha256::new();
        for part in [draft.first_rule(), self.path, &draft.context, &self.text[draft.range.start..end]] {
            part.split_whitespace().for_each(|word| hash.update(word));
            hash.update([0]);
        }
        let content: String =
            hash.finalize().iter().take(FindingId::LENGTH / 2).map(|byte| format!("{byte:02x}")).collect();
        let count = twins.entry(content.clone()).and_modify(|count| *count += 1).or_insert(1);
        FindingId(if *count == 1 { content } else { format!("{content}-{count}") })
    }

    fn excerpt(&self, at: usize) -> String {
        let line = self.line(self.line_of(at)).unwrap_or(at..at);
        let start = self.text.ceil_char_boundary(line.start.max(at.saturating_sub(EXCERPT.0)));
        let end = self.text.floor_char_boundary(line.end.min(at + EXCERPT.1)).max(start);
        let (before, after) = (if start > line.start { "…" } else { "" }, if end < line.end { "…" } else { "" });
        format!("{before}{}{after}", self.redacted(start..end).trim())
    }

    fn call(&self, range: &Range<usize>) -> String {
        let end = self.text.floor_char_boundary(range.end.min(range.start + CALL));
        let words = Vec::from_iter(self.redacted(range.start..end).split_whitespace().map(str::to_owned));
        words.join(" ") + if end < range.end { "…" } else { "" }
    }

    /// A stretch of the text without the secrets that lie in it, even in part, and without control characters.
    fn redacted(&self, range: Range<usize>) -> String {
        let (mut shown, mut copied) = (String::new(), range.start);
        let first = self.hidden.partition_point(|part| part.end <= range.start);
        for part in self.hidden[first..].iter().take_while(|part| part.start < range.end) {
            shown.extend([&self.text[copied..part.start.max(copied)], "[SECRET]"]);
            copied = part.end.min(range.end);
        }
        (shown + &self.text[copied..range.end]).replace(char::is_control, " ")
    }

    /// A comment at the end of the finding's first or last line, or alone on the line above.
    fn suppression(&self, draft: &UnplacedFinding, line: usize, end_line: usize) -> Option<String> {
        [line, end_line, line - 1].into_iter().find_map(|number| {
            let range = self.line(number)?;
            let start = self.text.ceil_char_boundary(range.start.max(range.end.saturating_sub(suppression::LONGEST)));
            let comment =
                start + suppression::find(&self.text[start..range.end], &[&draft.rule, draft.first_rule()], draft.cwe)?;
            let stands_alone = || self.text[range.start..comment].trim().trim_matches('{').is_empty();
            (number >= line || stands_alone()).then(|| self.redacted(comment..range.end))
        })
    }
}
