//! BM25 scoring: a term that a text shares with the task counts for more the fewer texts have it.

use super::terms::{Counts, Field, Form, Term, Terms};

const SATURATION: f32 = 1.2;
const LENGTH_PENALTY: f32 = 0.65;

/// A text's score for the terms of one form in one field.
#[derive(Clone, Copy, Default)]
pub struct Match<'a> {
    pub score: f32,
    /// How much of the field the text has at all, from 0 to 1.
    pub coverage: f32,
    /// The term that added most to the score, and how much it added.
    pub best: Option<&'a Term>,
    pub best_score: f32,
}

/// Indexed by field, then by form.
pub type ByFieldAndForm<T> = [[T; Form::ALL.len()]; Field::ALL.len()];

pub struct Bm25<'a> {
    terms: &'a Terms,
    /// For each term, from 0 to 1.
    worth: Vec<f32>,
    totals: ByFieldAndForm<f32>,
    mean_length: f32,
}

impl<'a> Bm25<'a> {
    pub fn new(terms: &'a Terms, texts: &[Counts]) -> Self {
        Self::with_discount(terms, texts, |_| 1.0)
    }

    /// `discount` scales the worth of the term with each id.
    pub fn with_discount(terms: &'a Terms, texts: &[Counts], discount: impl Fn(usize) -> f32) -> Self {
        let (mut holders, mut number, mut length) = (vec![0; terms.all.len()], 0, 0.0);
        for counts in texts.iter().filter(|counts| counts.length > 0.0) {
            (number, length) = (number + 1, length + counts.length);
            counts.terms.iter().for_each(|&(id, _)| holders[id as usize] += 1);
        }
        let worth = |(id, holders)| if holders == 0 { 0.0 } else { rarity(holders, number) * discount(id) };
        let worth: Vec<_> = holders.into_iter().enumerate().map(worth).collect();
        let mut totals = ByFieldAndForm::<f32>::default();
        for (term, worth) in terms.all.iter().zip(&worth) {
            totals.iter_mut().zip(term.weights).for_each(|(field, weight)| field[term.form as usize] += weight * worth);
        }
        Self { terms, worth, totals, mean_length: length.max(1.0) / number.max(1) as f32 }
    }

    pub fn score(&self, counts: &Counts) -> ByFieldAndForm<Match<'a>> {
        let damping = SATURATION * (1.0 - LENGTH_PENALTY + LENGTH_PENALTY * counts.length / self.mean_length);
        let mut matches = ByFieldAndForm::<Match>::default();
        for &(id, count) in &counts.terms {
            let (term, worth) = (&self.terms.all[id as usize], self.worth[id as usize]);
            // A quotation counts once, and hardly at all unless it is rare.
            let score = if term.form == Form::Quote { worth.powi(3) } else { worth * count / (count + damping) };
            for (field, weight) in term.weights.into_iter().enumerate().filter(|(_, weight)| *weight > 0.0) {
                let found = &mut matches[field][term.form as usize];
                found.score += weight * score;
                found.coverage += weight * worth / (self.totals[field][term.form as usize] + 0.1);
                if weight * score > found.best_score {
                    (found.best, found.best_score) = (Some(term), weight * score);
                }
            }
        }
        matches
    }

    pub fn rarity_of_name(&self, name: &str) -> f32 {
        self.terms.id_of_name(name).map(|id| self.worth[id]).filter(|worth| *worth > 0.0).unwrap_or(1.0)
    }
}

/// Inverse document frequency, scaled to be 1 for what only one of `all` has, whatever the size of the project.
pub fn rarity(holders: usize, all: usize) -> f32 {
    let idf = |holders: usize| ((all as f32 + 1.0) / (holders.clamp(1, all) as f32 + 0.5)).ln();
    if all < 2 { 1.0 } else { idf(holders) / idf(1) }
}
