//! Identifiers in the task, resolved to their definitions.

use std::collections::{BTreeMap, BTreeSet};

use crate::context::bm25::Bm25;
use crate::context::board::{Board, PieceId};
use crate::context::evidence::Signal;
use crate::context::kind::Kind;
use crate::context::lines;
use crate::context::terms::Field;
use crate::context::words;

/// What a word of a sentence is worth as a name, against one that is written as code.
const PLAIN_WORD: f32 = 0.25;

pub struct Names<'a> {
    /// For each word and field, how likely the word is to name something in the code.
    strengths: BTreeMap<&'a str, [f32; Field::ALL.len()]>,
    /// Pairs that the task writes as `Owner.member`.
    qualified: BTreeSet<(&'a str, &'a str)>,
}

impl<'a> Names<'a> {
    pub fn of(texts: &'a [(Field, String)], bm25: &Bm25) -> Self {
        let mut names = Self { strengths: BTreeMap::new(), qualified: BTreeSet::new() };
        for (field, text) in texts {
            for mention in words::mentions(text).filter(|mention| mention.name.len() > 1) {
                let strength = &mut names.strengths.entry(mention.name).or_default()[*field as usize];
                let style = if mention.is_code { 1.0 } else { PLAIN_WORD };
                *strength = strength.max(style * bm25.rarity_of_name(mention.name));
                names.qualified.extend(mention.owner.map(|owner| (owner, mention.name)));
            }
        }
        names
    }

    pub fn weigh_files(&self, board: &mut Board) {
        for (name, strengths) in &self.strengths {
            let rivals = rivals(board, name);
            for file in board.definitions.files(name) {
                for (field, strength) in Field::ALL.into_iter().zip(strengths) {
                    board.evidence[file].add(Signal::Defines(field), strength / rivals, name);
                }
            }
        }
        for (owner, name) in &self.qualified {
            let owners: BTreeSet<_> =
                board.definitions.files(owner).chain(board.catalog.with_module_name(owner)).collect();
            let files: Vec<_> = board.definitions.files(name).filter(|file| owners.contains(file)).collect();
            for &file in &files {
                board.evidence[file].add(Signal::Qualified, 1.0 / files.len() as f32, &format!("{owner}.{name}"));
            }
        }
    }

    /// The open pieces that the description names, each with a confidence.
    pub fn named(&self, board: &Board) -> Vec<(PieceId, f32)> {
        let named = board.pieces().filter(|&id| !board.is_test(id)).filter_map(|id| {
            let name = board.piece(id).name.as_str();
            let strengths = self.strengths.get(name)?;
            Some((id, (strengths[Field::Title as usize] + strengths[Field::Report as usize]) / rivals(board, name)))
        });
        named.collect()
    }

    pub fn weigh_pieces(&self, board: &mut Board) {
        for (&file, source) in &mut board.open {
            let mut namesakes = BTreeMap::<&str, f32>::new();
            source.pieces.iter().for_each(|piece| *namesakes.entry(&piece.name).or_default() += 1.0);
            let mut findings = Vec::new();
            for (index, piece) in source.pieces.iter().enumerate() {
                let (name, owner) = (piece.name.as_str(), source.owner(index));
                for field in Field::ALL {
                    let strength = |name| self.strengths.get(name).map_or(0.0, |strengths| strengths[field as usize]);
                    findings.push((
                        index,
                        Signal::Defines(field),
                        strength(name) / namesakes[name].sqrt(),
                        name.to_owned(),
                    ));
                    let aliases = piece.aliases.iter().filter(|alias| self.strengths.contains_key(alias.as_str()));
                    findings
                        .extend(aliases.map(|alias| (index, Signal::Defines(field), strength(alias), alias.clone())));
                    findings
                        .extend(owner.map(|owner| (index, Signal::Member(field), strength(owner), owner.to_owned())));
                }
                let owner = owner.unwrap_or(board.catalog.files[file].module_name());
                if self.qualified.contains(&(owner, name)) {
                    findings.push((index, Signal::Qualified, 1.0, format!("{owner}.{name}")));
                }
            }
            for (index, signal, amount, subject) in findings {
                source.evidence[index].add(signal, amount, &subject);
            }
        }
    }
}

/// Files whose name is a word of the title, or of a sentence of the description.
pub fn weigh_mentioned_files(board: &mut Board, texts: &[(Field, String)], bm25: &Bm25) {
    let lines_of = |wanted| texts.iter().filter(move |(field, _)| *field == wanted).flat_map(|(_, text)| text.lines());
    let title = lines_of(Field::Title).next().unwrap_or_default();
    let sentences = lines_of(Field::Report).filter(|line| lines::is_sentence(line) && !lines::is_import(line));
    for (field, lines) in [(Field::Title, vec![title]), (Field::Report, sentences.chain([title]).collect())] {
        let words = lines.into_iter().flat_map(words::identifiers).map(|(_, word)| (word.to_lowercase(), word));
        for (lower, word) in words.collect::<BTreeMap<_, _>>() {
            for file in board
                .catalog
                .with_module_name(&lower)
                .chain(board.catalog.with_module_name(word))
                .collect::<BTreeSet<_>>()
            {
                board.evidence[file].add(
                    Signal::Mentioned(field),
                    bm25.rarity_of_name(&lower).min(bm25.rarity_of_name(word)),
                    word,
                );
            }
        }
    }
}

/// How many source files define a name.
fn rivals(board: &Board, name: &str) -> f32 {
    board.definitions.files(name).filter(|&file| board.catalog.files[file].kind == Kind::Source).count().max(1) as f32
}
