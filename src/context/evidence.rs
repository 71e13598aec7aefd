//! The signals, how each explains itself, and the evidence that they add up to.

use rustc_hash::FxHashSet;

use super::kind::Kind;
use super::outline::Role;
use super::terms::{Field, Form};
use super::weights::Level;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    Shares(Field, Form),
    /// The same, with the pieces before and after.
    Around(Field),
    CoversTitle,
    RareTitleWord,
    /// A file's name is a word of the task's sentences.
    Mentioned(Field),
    /// The words of a file's name, or of a piece's, are in the task.
    Called(Field),
    /// The same for a file's folders, or a piece's class.
    Within(Field),
    Defines(Field),
    /// A piece's class is named.
    Member(Field),
    /// Named with its class or module.
    Qualified,
    Path,
    Module,
    Frame,
    InnermostFrame,
    /// So many calls away from a failing test.
    Exercised(u8),
    /// So many calls away from what the task names.
    Reached(u8),
    UsedByLeader,
    UsesLeader,
    NextToLeader,
    ImportedByLeader,
    /// Named after a failing test's file.
    FailingCounterpart,
    /// Named after a test file that matches the task.
    MatchingCounterpart,
    Uncommitted,
    RecentlyChanged,
    SimilarCommit,
    /// The scores of a file's pieces, taken together.
    Pieces,
    /// What the strongest pieces of a file add to it.
    Highlights,
    /// Nothing points to it.
    Unrelated,
    Size,
    Branches,
    /// Notes such as `FIXME`.
    Doubts,
    PieceCount,
    Is(Kind),
    Plays(Role),
}

impl Signal {
    fn reason(self, subject: &str) -> Option<String> {
        let source = |field| match field {
            Field::Title | Field::Report => "the task",
            Field::TestOutput => "the test output",
            Field::TestCode => "the failing test",
        };
        Some(match self {
            Self::Shares(field, Form::Quote) => format!("holds \"{subject}\" from {}", source(field)),
            Self::Shares(field, _) => format!("shares words with {} ({subject})", source(field)),
            Self::Called(field) | Self::Within(field) => format!("{subject} matches words of {}", source(field)),
            Self::Defines(field) => format!("defines {subject}, named in {}", source(field)),
            Self::Member(field) => format!("part of {subject}, named in {}", source(field)),
            Self::Mentioned(_) | Self::Qualified | Self::Path | Self::Module => format!("named as {subject}"),
            Self::Frame | Self::InnermostFrame => format!("in a stack trace ({subject})"),
            Self::Exercised(1) => "used by the failing test".to_owned(),
            Self::Exercised(_) => format!("reached from the failing test through {subject}"),
            Self::Reached(_) | Self::UsedByLeader => format!("used by {subject}"),
            Self::UsesLeader => format!("uses {subject}"),
            Self::NextToLeader => format!("next to {subject}"),
            Self::ImportedByLeader => format!("imported by {subject}"),
            Self::FailingCounterpart | Self::MatchingCounterpart => format!("tested by {subject}"),
            Self::Uncommitted => "has uncommitted changes".to_owned(),
            Self::RecentlyChanged => "changed recently".to_owned(),
            Self::SimilarCommit => format!("changed by a similar commit ({subject})"),
            _ => return None,
        })
    }
}

/// The signals that fired for one file or one piece.
#[derive(Debug, Clone, Default)]
pub struct Evidence(Vec<Finding>);

#[derive(Debug, Clone)]
struct Finding {
    signal: Signal,
    /// The sum of what was added.
    amount: f32,
    /// What the largest addition was about, and its size.
    subject: (Box<str>, f32),
}

impl Finding {
    /// More of the same evidence counts for less and less.
    fn strength(&self) -> f32 {
        use Signal::*;
        match self.signal {
            Shares(_, Form::Word | Form::Pair | Form::Name)
            | Around(_)
            | CoversTitle
            | RareTitleWord
            | Mentioned(_) => self.amount,
            Pieces | Highlights | Unrelated | Size | Branches | Doubts | PieceCount | Is(_) | Plays(_) => self.amount,
            _ => (self.amount * 4.0).ln_1p() / 5f32.ln(),
        }
    }
}

impl Evidence {
    pub fn add(&mut self, signal: Signal, amount: f32, subject: &str) {
        match self.0.iter_mut().find(|finding| finding.signal == signal) {
            _ if amount == 0.0 => {}
            None => self.0.push(Finding { signal, amount, subject: (subject.into(), amount) }),
            Some(finding) => {
                finding.amount += amount;
                if amount > finding.subject.1 {
                    finding.subject = (subject.into(), amount);
                }
            }
        }
    }

    /// Each signal at the greatest strength that it has in any of `all`.
    pub fn strongest<'a>(all: impl Iterator<Item = &'a Self>) -> Self {
        let mut strongest = Self::default();
        for finding in all.flat_map(|evidence| &evidence.0) {
            match strongest.0.iter_mut().find(|kept| kept.signal == finding.signal) {
                Some(kept) => kept.amount = kept.amount.max(finding.amount),
                None => strongest.0.push(finding.clone()),
            }
        }
        strongest
    }

    pub fn score(&self, level: Level) -> f32 {
        self.0.iter().map(|finding| finding.strength() * finding.signal.weight(level)).sum()
    }

    pub fn strengths(&self) -> impl Iterator<Item = (Signal, f32)> {
        self.0.iter().map(|finding| (finding.signal, finding.strength()))
    }

    pub fn has_reason(&self) -> bool {
        self.0.iter().any(|finding| finding.signal.reason("").is_some())
    }

    /// The two reasons that count most, or nothing where no signal points here.
    pub fn why(&self, level: Level) -> Option<String> {
        // Nearly everything shares some words, and a whole folder its name, so a reason of another sort tells more.
        let telling = |finding: &Finding| {
            let is_common = match finding.signal {
                Signal::Shares(_, form) => form != Form::Quote,
                signal => matches!(signal, Signal::Within(_)),
            };
            finding.strength() * finding.signal.weight(level) * if is_common { 0.2 } else { 1.0 }
        };
        let mut findings: Vec<_> =
            self.0.iter().filter(|finding| telling(finding) > 0.0 && finding.signal.reason("").is_some()).collect();
        findings.sort_by(|a, b| telling(b).total_cmp(&telling(a)));
        let mut told = FxHashSet::default();
        findings.retain(|finding| told.insert(&finding.subject.0));
        let reasons: Vec<_> =
            findings.iter().filter_map(|found| found.signal.reason(&found.subject.0)).take(2).collect();
        (!reasons.is_empty()).then(|| reasons.join("; "))
    }
}
