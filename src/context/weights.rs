//! What each signal is worth. A score is a sum of strengths times weights, and is read as the logarithm of a chance.
//!
//! The weights were fitted by regularised logistic regression, as benches/fit_weights.py does. docs/benchmarks.md has
//! the cases.

use super::evidence::Signal;
use super::kind::Kind;
use super::outline::Role;
use super::terms::{Field, Form};

/// What a score decides. These are the columns of the table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// Which files are cut into pieces.
    Shortlist,
    /// The order of those files.
    File,
    /// What a signal adds to a file from the piece in which it is strongest.
    Highlight,
    /// The order of the pieces within a file.
    Piece,
}

impl Signal {
    #[rustfmt::skip]
    pub fn weight(self, level: Level) -> f32 {
        use {Field::*, Form::*, Signal::*};
        let weights = match self {
            Shares(Title, Word)       => [ 1.83,  1.01,  0.00,  0.98],
            Shares(Title, Pair)       => [ 1.48,  0.91,  0.00,  0.00],
            Shares(Title, Name)       => [ 1.26,  0.84,  0.00,  0.37],
            Shares(Title, Quote)      => [ 0.00,  0.00,  0.00,  0.94],
            Shares(Report, Word)      => [ 1.11,  0.00,  0.62,  1.94],
            Shares(Report, Pair)      => [ 0.77,  0.00,  0.00,  0.73],
            Shares(Report, Quote)     => [ 0.69,  0.00,  0.98,  0.22],
            Shares(TestOutput, Pair)  => [ 0.56,  0.00,  0.00,  0.00],
            Shares(TestCode, Word)    => [ 1.31,  0.80,  0.00,  0.00],
            Shares(TestCode, Pair)    => [ 0.57,  0.00,  0.00,  0.00],
            Shares(TestCode, Quote)   => [ 0.00,  0.00,  0.00,  0.89],
            Around(Title)             => [ 0.00,  0.00,  0.00,  1.13],
            Around(Report)            => [ 0.00,  0.00,  0.96,  0.70],
            Around(TestOutput)        => [ 0.00,  0.00,  0.00,  1.32],
            CoversTitle               => [ 0.64,  0.66,  0.99,  0.00],
            RareTitleWord             => [ 0.74,  0.00,  0.00,  0.00],
            Mentioned(Title)          => [ 0.75,  1.05,  0.00,  0.00],
            Mentioned(Report)         => [ 0.67,  0.75,  0.00,  0.00],
            Called(Title)             => [ 0.00,  0.35,  0.70,  0.64],
            Called(Report)            => [ 0.75,  0.37,  0.72,  0.31],
            Called(TestOutput)        => [ 0.31,  0.00,  0.00,  0.00],
            Called(TestCode)          => [ 0.00,  0.00,  0.00,  0.44],
            Within(Title)             => [ 0.59,  0.00,  0.00,  0.85],
            Within(Report)            => [ 0.91,  1.16,  0.00,  0.60],
            Within(TestOutput)        => [ 0.00,  0.00,  0.00,  0.58],
            Defines(Title)            => [ 0.57,  0.00,  0.33,  0.71],
            Defines(Report)           => [ 1.12,  0.00,  0.76,  0.91],
            Defines(TestOutput)       => [ 0.65,  0.00,  0.79,  0.00],
            Member(Title)             => [ 0.00,  0.00,  0.00,  0.79],
            Member(Report)            => [ 0.00,  0.00,  0.00,  1.15],
            Member(TestCode)          => [ 0.00,  0.00,  0.00,  0.73],
            Qualified                 => [ 0.00,  0.00,  0.00,  0.47],
            Path                      => [ 2.00,  1.50,  0.00,  0.00],
            Module                    => [ 1.04,  1.14,  0.00,  0.00],
            Frame                     => [ 0.00,  0.00,  0.00,  0.30],
            InnermostFrame            => [ 0.49,  0.51,  0.00,  0.80],
            Exercised(1)              => [ 1.13,  0.97,  0.00,  1.40],
            Exercised(2)              => [ 0.82,  0.80,  0.90,  1.30],
            Exercised(3)              => [ 1.11,  1.28,  0.54,  1.10],
            Reached(1)                => [ 0.00,  0.83,  0.00,  1.10],
            Reached(2)                => [ 0.00,  0.00,  0.00,  0.88],
            UsedByLeader              => [ 0.00,  0.43,  0.00,  0.91],
            ImportedByLeader          => [ 0.00,  0.37,  0.00,  0.00],
            FailingCounterpart        => [ 1.24,  1.05,  0.00,  0.00],
            MatchingCounterpart       => [ 0.51,  0.67,  0.00,  0.00],
            Uncommitted               => [ 1.50,  1.50,  0.00,  1.50],
            RecentlyChanged           => [ 0.69,  0.66,  0.00,  0.00],
            SimilarCommit             => [ 1.95,  1.74,  0.00,  0.00],
            Pieces                    => [ 0.00,  0.57,  0.00,  0.00],
            Highlights                => [ 0.00,  1.00,  0.00,  0.00],
            // Set by hand, to outweigh being a document.
            Unrelated                 => [-6.00, -5.00,  0.00,  0.00],
            Size                      => [ 0.00,  0.30,  0.00,  0.35],
            Branches                  => [ 0.00,  0.00,  0.00,  0.37],
            Doubts                    => [ 0.00,  0.77,  0.00,  0.00],
            PieceCount                => [ 0.00, -0.76,  0.00,  0.00],
            Is(Kind::Docs)            => [-5.56, -4.24,  0.00,  0.00],
            Is(Kind::Example)         => [-3.45, -2.25,  0.00,  0.00],
            Is(Kind::Other)           => [-4.48, -2.71,  0.00,  0.00],
            Is(Kind::Test)            => [-7.55, -10.12,  0.00, -5.00],
            Plays(Role::Heading)      => [ 0.00,  0.00,  0.00, -1.49],
            Plays(Role::Imports)      => [ 0.00,  0.00,  0.00,  2.13],
            Plays(Role::Prose)        => [ 0.00,  0.00,  0.00,  0.42],
            Plays(Role::Passage)      => [ 0.00,  0.00,  0.00,  0.42],
            _ => return 0.0,
        };
        weights[level as usize]
    }
}
