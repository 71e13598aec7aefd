//! Decides from a file's words alone whether it is worth parsing. A name can be reached, by whatever alias, only in
//! a file that spells out each of its segments somewhere.

use std::collections::HashMap;

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};

use super::names::expanded;
use super::rules::{Effect, Flow, Rule, Sink};

/// How a word occurs in a file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Absent,
    Mentioned,
    /// Before a bracket or an assignment.
    Applied,
}

/// The words, by index, that a file needs for one pattern to match in it.
type Needs = Vec<(usize, Use)>;

pub struct Prefilter<'r> {
    words: HashMap<&'r str, usize>,
    /// `None` if the words are too many to search for at once. Every file is parsed then.
    matcher: Option<RegexMatcher>,
    sinks: Vec<(&'r Sink, bool, Vec<Needs>)>,
    sources: Vec<Needs>,
}

impl<'r> Prefilter<'r> {
    pub fn new(rules: &[&'r Rule], flows: &[&'r Flow]) -> Self {
        let mut words = HashMap::new();
        let mut sinks = Vec::new();
        for (rule, sink) in rules.iter().flat_map(|rule| rule.sinks.iter().map(move |sink| (rule, sink))) {
            let patterns = expanded(&sink.calls).chain(expanded(&sink.sets));
            let needs = patterns.map(|pattern| needs(pattern, true, &mut words)).collect();
            sinks.push((sink, sink.severity.unwrap_or(rule.severity).needs_source(), needs));
        }
        let sources = flows.iter().flat_map(|flow| expanded(&flow.request).chain(expanded(&flow.input)));
        let sources = sources.chain(with_effect(flows, Effect::Leads)).map(|pattern| (pattern, false));
        let sources = sources.chain(with_effect(flows, Effect::Routes).map(|pattern| (pattern, true)));
        let sources = sources.map(|(pattern, is_called)| needs(pattern, is_called, &mut words)).collect();
        let any_word = format!(r"\b(?:{})\b", words.keys().copied().collect::<Vec<_>>().join("|"));
        let matcher = RegexMatcherBuilder::new().unicode(false).build(&any_word).ok();
        Self { words, matcher, sinks, sources }
    }

    pub fn may_match(&self, text: &str) -> bool {
        let Some(matcher) = &self.matcher else { return true };
        let mut uses = vec![Use::Absent; self.words.len()];
        let searched = matcher.find_iter(text.as_bytes(), |hit| {
            if let Some(&word) = text.get(hit.start()..hit.end()).and_then(|word| self.words.get(word)) {
                let next = text[hit.end()..].trim_start_matches([' ', '\t', '"', '\'', ']', '?', '+']);
                let is_applied = next.starts_with(['(', '<', '!', '=', ':']) || next.starts_with(".(");
                uses[word] = uses[word].max(if is_applied { Use::Applied } else { Use::Mentioned });
            }
            true
        });
        let any_met = |all: &[Needs]| all.iter().any(|needs| needs.iter().all(|&(word, least)| uses[word] >= least));
        let has_source = any_met(&self.sources);
        searched.is_err()
            || self.sinks.iter().any(|(sink, needs_source, needs)| {
                (has_source || !needs_source)
                    && any_met(needs)
                    && sink.text.as_ref().is_none_or(|shape| shape.is_in(text))
            })
    }
}

fn with_effect<'r>(flows: &[&'r Flow], effect: Effect) -> impl Iterator<Item = &'r str> {
    flows.iter().filter_map(move |flow| flow.calls.get(&effect)).flat_map(|patterns| expanded(patterns))
}

fn needs<'r>(pattern: &'r str, is_called: bool, words: &mut HashMap<&'r str, usize>) -> Needs {
    let segments = pattern.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '*');
    let literal = segments.filter(|word| !word.is_empty() && !word.contains('*'));
    // A method or a built-in cannot be imported under another name, so it shows where it is used.
    let is_never_renamed = is_called && !pattern.ends_with('*') && !pattern.trim_start_matches("*.").contains('.');
    let needs = literal.map(|word| {
        let next = words.len();
        (*words.entry(word).or_insert(next), if is_never_renamed { Use::Applied } else { Use::Mentioned })
    });
    needs.collect()
}
