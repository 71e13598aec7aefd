//! What a task's text is made of, and how often each part of it stands in other texts.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::words::{self, NameKey};

/// Where in a task a text stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Title,
    /// The whole description, and the log.
    Report,
    TestOutput,
    /// The names and the code of the failing tests.
    TestCode,
}

impl Field {
    pub const ALL: [Self; 4] = [Self::Title, Self::Report, Self::TestOutput, Self::TestCode];
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// The stem of a word.
    Word,
    /// Two words in a row, however they are joined: "header rows" is found in `header_row`.
    Pair,
    /// An identifier, letter for letter.
    Name,
    /// Three identifiers in a row, which is how error messages and pasted code are found.
    Quote,
}

impl Form {
    pub const ALL: [Self; 4] = [Self::Word, Self::Pair, Self::Name, Self::Quote];
}

type TermId = u32;

pub struct Term {
    pub form: Form,
    /// As the task first wrote it.
    pub text: String,
    /// How much it counts in each field.
    pub weights: [f32; Field::ALL.len()],
}

#[derive(Default)]
pub struct Terms {
    /// Indexed by id.
    pub all: Vec<Term>,
    words: FxHashMap<String, TermId>,
    pairs: FxHashMap<[TermId; 2], TermId>,
    names: FxHashMap<String, TermId>,
    quotes: FxHashMap<[TermId; 3], TermId>,
}

impl Terms {
    pub fn of(texts: impl IntoIterator<Item = (Field, String)>) -> Self {
        let mut terms = Self::default();
        for (field, text) in texts {
            text.lines().for_each(|line| terms.add_line(field, line));
        }
        // Repeating a word adds less and less weight.
        for weight in terms.all.iter_mut().flat_map(|term| &mut term.weights) {
            *weight = *weight * 3.0 / (*weight + 2.0);
        }
        terms
    }

    fn add_line(&mut self, field: Field, line: &str) {
        let mut note = |id: &mut TermId, form, text: &str| {
            if *id == TermId::MAX {
                *id = self.all.len() as TermId;
                self.all.push(Term { form, text: text.to_owned(), weights: Default::default() });
            }
            self.all[*id as usize].weights[field as usize] += 1.0;
            *id
        };
        let (mut names, mut last_word) = (Vec::new(), None);
        for (start, name) in words::identifiers(line) {
            names.push((start, note(self.names.entry(name.to_owned()).or_insert(TermId::MAX), Form::Name, name)));
            if let [.., (first, a), (_, b), (_, c)] = names[..] {
                let text = &line[first..start + name.len()];
                note(self.quotes.entry([a, b, c]).or_insert(TermId::MAX), Form::Quote, text);
            }
            for (word, stem) in words::parts(name).filter_map(|word| Some((word, words::stem(word)?))) {
                let id = note(self.words.entry(stem).or_insert(TermId::MAX), Form::Word, word);
                let Some((last_id, last)) = last_word.replace((id, word)) else { continue };
                note(self.pairs.entry([last_id, id]).or_insert(TermId::MAX), Form::Pair, &format!("{last} {word}"));
                // Names of files and modules often run their words together.
                let joined = format!("{last}{word}");
                if let Some(stem) = words::stem(&joined) {
                    note(self.words.entry(stem).or_insert(TermId::MAX), Form::Word, &joined);
                }
            }
        }
    }

    pub fn counter(&self) -> Counter<'_> {
        Counter { terms: self, seen: FxHashMap::default(), words: vec![None], tally: vec![0; self.all.len()] }
    }

    pub fn id_of_name(&self, name: &str) -> Option<usize> {
        self.names.get(name).map(|&id| id as usize)
    }

    /// How much the word with this stem counts in a field.
    pub fn weight_of(&self, stem: &str, field: Field) -> f32 {
        self.words.get(stem).map_or(0.0, |&id| self.all[id as usize].weights[field as usize])
    }
}

/// How often each term stands in one text.
#[derive(Debug, Clone, Default)]
pub struct Counts {
    pub terms: Vec<(TermId, f32)>,
    /// The length of the text, counted in identifiers.
    pub length: f32,
}

impl Counts {
    /// The counts of several texts taken as one, each with a weight.
    pub fn sum<'a>(parts: impl IntoIterator<Item = (&'a Self, f32)>) -> Self {
        let mut sum = Self::default();
        for (part, weight) in parts {
            sum.terms.extend(part.terms.iter().map(|&(id, count)| (id, count * weight)));
            sum.length += part.length * weight;
        }
        sum.terms.sort_by_key(|(id, _)| *id);
        sum.terms.dedup_by(|next, kept| {
            kept.1 += if next.0 == kept.0 { next.1 } else { 0.0 };
            next.0 == kept.0
        });
        sum
    }
}

/// Counts terms. It splits and stems each distinct identifier once, so one counter should serve many texts.
pub struct Counter<'a> {
    terms: &'a Terms,
    /// An identifier as a name, and the place of its words in `words`.
    seen: FxHashMap<NameKey, (Option<TermId>, Range<u32>)>,
    words: Vec<Option<TermId>>,
    tally: Vec<u32>,
}

impl Counter<'_> {
    const MOST_REMEMBERED: usize = 100_000;

    pub fn count(&mut self, text: &str) -> Counts {
        if self.seen.len() > Self::MOST_REMEMBERED {
            self.seen.clear();
            self.words.truncate(1);
        }
        let Self { terms, seen, words, tally } = self;
        let (mut found, mut length) = (Vec::new(), 0u32);
        let mut note = |id: Option<TermId>| {
            let Some(id) = id else { return };
            if tally[id as usize] == 0 {
                found.push(id);
            }
            tally[id as usize] += 1;
        };
        let (mut names, mut last_word) = ([None; 3], None);
        words::for_each_run(text, |identifier| {
            let key = NameKey::of(identifier);
            let (name, place) = seen.get(&key).cloned().unwrap_or_else(|| {
                let start = words.len() as u32;
                words.extend(words::stems(identifier).map(|stem| terms.words.get(&stem).copied()));
                let mut place = start..words.len() as u32;
                // Most identifiers have no term in them. These share one entry, which stays in the processor's cache.
                if !place.is_empty() && words[start as usize..].iter().all(Option::is_none) {
                    words.truncate(start as usize);
                    place = 0..1;
                }
                let entry = (terms.names.get(identifier).copied(), place);
                seen.insert(key, entry.clone());
                entry
            });
            length += 1;
            note(name);
            names = [names[1], names[2], name];
            if let [Some(a), Some(b), Some(c)] = names {
                note(terms.quotes.get(&[a, b, c]).copied());
            }
            for &word in &words[place.start as usize..place.end as usize] {
                note(word);
                if let (Some(a), Some(b)) = (std::mem::replace(&mut last_word, word), word) {
                    note(terms.pairs.get(&[a, b]).copied());
                }
            }
        });
        let terms = found.into_iter().map(|id| (id, std::mem::take(&mut tally[id as usize]) as f32)).collect();
        Counts { terms, length: length as f32 }
    }
}
