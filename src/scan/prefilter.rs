//! Decides from a file's words alone whether it is worth parsing. A name can be reached, by whatever alias, only in
//! a file that spells out each of its segments somewhere.

use std::collections::{HashMap, HashSet};

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};

use super::flow::VIEW_METHODS;
use super::names::expanded;
use super::rules::{Effect, Flow, Rule, Sink};

/// The ways in which a word occurs in a file, as bits.
type Uses = u8;
const MENTIONED: Uses = 1;
const CALLED: Uses = 1 << 1;
/// Not as a member of something, nor as the name of a new function.
const BARE: Uses = 1 << 2;
const SET: Uses = 1 << 3;
/// Called, set, or given another name: anything but prose.
const USED: Uses = 1 << 4;
const RENAMED: Uses = 1 << 5;

/// Where in a file a sink may be, or request data may enter.
pub enum Candidates {
    Nowhere,
    /// At these offsets, which are in order.
    At(Vec<usize>),
    Anywhere,
}

/// The words, by index and last first, that a file needs for one pattern to match in it.
type Needs = Vec<(usize, Uses)>;

struct Gate<'r> {
    sink: &'r Sink,
    needs_source: bool,
    patterns: Vec<Needs>,
}

pub struct Prefilter<'r> {
    words: Words<'r>,
    /// `None` if the words are too many to search for at once. Every file is parsed then.
    matcher: Option<RegexMatcher>,
    gates: Vec<Gate<'r>>,
    sources: Vec<Needs>,
    /// The last two words of each name of request data.
    request_pairs: HashSet<(usize, usize)>,
    /// The last word of each name that makes a function a request's handler.
    entries: HashMap<usize, Effect>,
}

impl<'r> Prefilter<'r> {
    pub fn new(rules: &[&'r Rule], flows: &[&'r Flow]) -> Self {
        let mut words = Words::default();
        let mut gates = Vec::new();
        for (rule, sink) in rules.iter().flat_map(|rule| rule.sinks.iter().map(move |sink| (rule, sink))) {
            let calls = expanded(&sink.calls).map(|pattern| (pattern, CALLED));
            // What a route returns is judged when the route is read.
            let sets = expanded(&sink.sets).filter(|pattern| !pattern.ends_with(".return"));
            let patterns = calls.chain(sets.map(|pattern| (pattern, SET)));
            let patterns = patterns.map(|(pattern, usage)| words.needs(pattern, usage)).collect();
            gates.push(Gate { sink, needs_source: sink.severity.unwrap_or(rule.severity).needs_source(), patterns });
        }
        let (mut sources, mut request_pairs, mut entries) = (Vec::new(), HashSet::new(), HashMap::new());
        for flow in flows {
            let with = |effect| flow.calls.get(&effect).into_iter().flat_map(|patterns| expanded(patterns));
            let named = expanded(&flow.request).chain(expanded(&flow.input));
            let usage = |pattern: &str| if pattern.contains('.') { MENTIONED } else { CALLED };
            sources.extend(named.map(|pattern| words.needs(pattern, usage(pattern))));
            let requests = expanded(&flow.request).map(|pattern| words.needs(pattern, MENTIONED));
            request_pairs.extend(requests.filter_map(|needs| Some((needs.get(1)?.0, needs[0].0))));
            for effect in [Effect::Routes, Effect::Leads, Effect::Handles] {
                entries.extend(
                    with(effect).filter_map(|pattern| Some((words.needs(pattern, MENTIONED).first()?.0, effect))),
                );
            }
        }
        let any_word = format!(r"\b(?:{})\b", words.0.keys().copied().collect::<Vec<_>>().join("|"));
        let matcher = RegexMatcherBuilder::new().unicode(false).build(&any_word).ok();
        Self { words, matcher, gates, sources, request_pairs, entries }
    }

    /// Request data in a test is not followed.
    pub fn candidates(&self, text: &str, is_test: bool) -> Candidates {
        let Some(matcher) = &self.matcher else { return Candidates::Anywhere };
        let mut uses = vec![0; self.words.0.len()];
        let mut occurrences = Vec::new();
        let Ok(()) = matcher.find_iter(text.as_bytes(), |hit| {
            if let Some(&word) = text.get(hit.start()..hit.end()).and_then(|word| self.words.0.get(word)) {
                let usage = usage(&text[..hit.start()], &text[hit.end()..]);
                uses[word] |= usage;
                occurrences.push((hit.start(), word, usage));
            }
            true
        }) else {
            return Candidates::Anywhere;
        };
        let is_met = |needs: &&Needs| needs.iter().all(|&(word, way)| uses[word] & way == way);
        let has_source = self.sources.iter().any(|needs| is_met(&needs));
        let mut places = if is_test { Vec::new() } else { self.request_places(text, &occurrences) };
        let mut sink_words = HashMap::new();
        for gate in self.gates.iter().filter(|gate| has_source || !gate.needs_source) {
            let met: Vec<_> = gate.patterns.iter().filter(is_met).collect();
            if met.is_empty() || gate.sink.only_in.as_ref().is_some_and(|pattern| !pattern.is_in(text)) {
                continue;
            }
            for needs in met {
                match needs.first() {
                    Some(&(word, way)) if way != USED || gate.needs_source || uses[word] & RENAMED == 0 => {
                        *sink_words.entry(word).or_insert(0) |= if way == MENTIONED { MENTIONED } else { USED };
                    }
                    _ => return Candidates::Anywhere,
                }
            }
        }
        occurrences.retain(|(_, word, usage)| sink_words.get(word).is_some_and(|way| usage & way != 0));
        places.extend(occurrences.iter().map(|(at, ..)| *at));
        places.sort_unstable();
        if places.is_empty() { Candidates::Nowhere } else { Candidates::At(places) }
    }

    /// Where Python code reads a request, or defines a function that is handed a request's data.
    fn request_places(&self, text: &str, occurrences: &[(usize, usize, Uses)]) -> Vec<usize> {
        let effect = |word: usize| self.entries.get(&word).copied();
        let has_handlers = occurrences.iter().any(|(_, word, _)| effect(*word) == Some(Effect::Handles));
        let mut previous = usize::MAX;
        let enters = occurrences.iter().filter(|&&(at, word, _)| {
            let (before, after) = text.split_at(at);
            let is_read =
                self.request_pairs.contains(&(std::mem::replace(&mut previous, word), word)) && before.ends_with('.');
            let line = || {
                before[before.floor_char_boundary(at.saturating_sub(100))..]
                    .rsplit('\n')
                    .next()
                    .unwrap_or_default()
                    .trim_start()
            };
            is_read
                || match effect(word) {
                    Some(Effect::Routes) => line().starts_with('@') || has_handlers && before.ends_with("def "),
                    Some(Effect::Leads) => {
                        let is_first = line().is_empty() || line().contains("def ") && !line().contains(',');
                        let is_view_method = before
                            .strip_suffix("(self, ")
                            .is_some_and(|head| VIEW_METHODS.iter().any(|method| head.ends_with(method)));
                        (is_first || is_view_method)
                            && after.trim_start_matches(char::is_alphanumeric).starts_with([',', ':'])
                    }
                    _ => false,
                }
        });
        enters.map(|(at, ..)| *at).collect()
    }
}

fn usage(before: &str, after: &str) -> Uses {
    let starts = |text: &str, marks: &[&str]| marks.iter().any(|mark| text.starts_with(mark));
    let follows = |marks: &[&str]| marks.iter().any(|mark| before.ends_with(mark));
    if follows(&["from '", "from \"", "require('", "require(\""]) {
        return Uses::MAX;
    }
    let next = after.trim_start_matches([' ', '\t', '"', '\'', ']', '?', '+', '!']);
    let is_handed_on = follows(&[".", "(", "= "]) && starts(next, &[";", ",", ")", "\n", "\r"]);
    let is_renamed = starts(next, &["as ", ".bind("]) || is_handed_on;
    // Another name that is given inside a function counts only there.
    let line = || {
        before[before.floor_char_boundary(before.len().saturating_sub(200))..].rsplit('\n').next().unwrap_or_default()
    };
    let is_renamed_for_all = is_renamed && (!is_handed_on || !line().starts_with([' ', '\t']) && line().contains('='));
    let (is_called, is_set) = (starts(next, &["(", "<", "::<", ".("]), starts(next, &["=", ":"]));
    let ways = [
        (MENTIONED, true),
        (CALLED, is_called),
        (BARE, !follows(&[".", "def "])),
        (SET, is_set),
        (RENAMED, is_renamed_for_all),
        (USED, is_called || is_set || is_renamed),
    ];
    ways.into_iter().filter(|(_, applies)| *applies).map(|(way, _)| way).sum()
}

/// The index of each word that some pattern spells.
#[derive(Default)]
struct Words<'r>(HashMap<&'r str, usize>);

impl<'r> Words<'r> {
    /// `usage` is how the pattern's last word is used. Only a member of a module may be imported under another name.
    fn needs(&mut self, pattern: &'r str, usage: Uses) -> Needs {
        let name = pattern.trim_start_matches("*.");
        let last = match name.contains(['.', '-']) {
            _ if usage == MENTIONED || pattern.ends_with('*') => MENTIONED,
            true => USED,
            false if name == pattern => usage | BARE,
            false => usage,
        };
        let segments = pattern.rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '*');
        let words = segments.filter(|word| !word.is_empty() && !word.contains('*'));
        let needs = words.zip(std::iter::once(last).chain(std::iter::repeat(MENTIONED))).map(|(word, usage)| {
            let next = self.0.len();
            (*self.0.entry(word).or_insert(next), usage)
        });
        needs.collect()
    }
}
