//! What each signal is worth. A score is a sum of strengths times weights, and is read as the logarithm of a chance.
//!
//! The weights were fitted by regularised logistic regression: see docs/benchmarks.md for the cases.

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
            Shares(Title, Word)       => [ 1.34,  0.49,  0.18,  0.95],
            Shares(Title, Pair)       => [ 1.38,  0.62,  0.00,  0.28],
            Shares(Title, Name)       => [ 1.10,  0.73,  0.00,  0.34],
            Shares(Title, Quote)      => [ 0.23,  0.24,  0.19,  0.61],
            Shares(Report, Word)      => [ 0.66,  0.00,  0.37,  1.57],
            Shares(Report, Pair)      => [ 1.09,  0.28,  0.00,  0.67],
            Shares(Report, Name)      => [ 0.17,  0.00,  0.00,  0.34],
            Shares(Report, Quote)     => [ 0.67,  0.06,  0.74,  0.29],
            Shares(TestOutput, Word)  => [ 0.65,  0.23,  0.54,  0.31],
            Shares(TestOutput, Pair)  => [ 1.06,  0.23,  0.00,  0.52],
            Shares(TestOutput, Name)  => [ 0.00,  0.00,  0.00,  0.03],
            Shares(TestCode, Word)    => [ 1.42,  0.72,  0.66,  0.55],
            Shares(TestCode, Pair)    => [ 1.02,  0.51,  0.00,  0.48],
            Shares(TestCode, Name)    => [ 0.45,  0.26,  0.00,  0.00],
            Shares(TestCode, Quote)   => [ 0.00,  0.00,  0.00,  0.49],
            Around(Title)             => [ 0.00,  0.00,  0.30,  0.88],
            Around(Report)            => [ 0.00,  0.00,  0.56,  0.89],
            Around(TestOutput)        => [ 0.00,  0.00,  0.44,  1.17],
            Around(TestCode)          => [ 0.00,  0.00,  0.72,  0.85],
            CoversTitle               => [ 0.51,  0.55,  0.65,  0.15],
            RareTitleWord             => [ 1.02,  0.51,  0.00,  0.16],
            Mentioned(Title)          => [ 0.66,  0.81,  0.00,  0.00],
            Mentioned(Report)         => [ 0.75,  0.78,  0.00,  0.00],
            Called(Title)             => [ 0.29,  0.34,  0.57,  0.58],
            Called(Report)            => [ 0.71,  0.44,  0.59,  0.38],
            Called(TestOutput)        => [ 0.79,  0.72,  0.05,  0.30],
            Called(TestCode)          => [ 0.04,  0.02,  0.41,  0.55],
            Within(Title)             => [ 0.63,  0.54,  0.00,  0.83],
            Within(Report)            => [ 0.87,  0.87,  0.00,  0.71],
            Within(TestOutput)        => [ 0.17,  0.07,  0.00,  0.60],
            Within(TestCode)          => [ 0.29,  0.23,  0.00,  0.36],
            Defines(Title)            => [ 0.62,  0.07,  0.22,  0.68],
            Defines(Report)           => [ 1.12,  0.32,  0.55,  0.93],
            Defines(TestOutput)       => [ 0.17,  0.00,  0.10,  0.40],
            Defines(TestCode)         => [ 0.15,  0.00,  0.00,  0.51],
            Member(Title)             => [ 0.00,  0.00,  0.00,  0.74],
            Member(Report)            => [ 0.00,  0.00,  0.00,  0.98],
            Member(TestOutput)        => [ 0.00,  0.00,  0.00,  0.54],
            Member(TestCode)          => [ 0.00,  0.00,  0.00,  0.67],
            Qualified                 => [ 0.04,  0.00,  0.00,  0.35],
            Path                      => [ 1.19,  1.14,  0.00,  0.00],
            Module                    => [ 0.82,  0.89,  0.00,  0.00],
            InnermostFrame            => [ 0.39,  0.36,  0.00,  0.39],
            Exercised(1)              => [ 0.95,  0.61,  0.29,  0.13],
            Exercised(2)              => [ 0.43,  0.35,  0.47,  0.00],
            Exercised(3)              => [ 0.84,  0.99,  0.14,  0.06],
            Reached(1)                => [ 0.00,  0.70,  0.00,  0.93],
            Reached(2)                => [ 0.00,  0.00,  0.00,  0.68],
            UsedByLeader              => [ 0.00,  0.33,  0.00,  0.86],
            UsesLeader                => [ 0.00,  0.36,  0.00,  0.12],
            ImportedByLeader          => [ 0.00,  0.57,  0.00,  0.00],
            FailingCounterpart        => [ 1.13,  1.01,  0.00,  0.00],
            MatchingCounterpart       => [ 0.61,  0.55,  0.00,  0.00],
            Uncommitted               => [ 1.50,  1.50,  0.00,  1.50],
            RecentlyChanged           => [ 0.71,  0.72,  0.00,  0.00],
            SimilarCommit             => [ 1.46,  1.43,  0.00,  0.00],
            Pieces                    => [ 0.00,  0.49,  0.00,  0.00],
            Highlights                => [ 0.00,  1.00,  0.00,  0.00],
            Size                      => [ 0.08,  0.43,  0.00,  0.34],
            Branches                  => [ 0.00, -0.07,  0.00,  0.35],
            Doubts                    => [ 0.00,  0.62,  0.00,  0.00],
            PieceCount                => [ 0.00, -0.73,  0.00,  0.00],
            Is(Kind::Docs)            => [-5.51, -4.58,  0.00,  0.00],
            Is(Kind::Example)         => [-3.42, -2.61,  0.00,  0.00],
            Is(Kind::Other)           => [-5.13, -3.17,  0.00,  0.00],
            Is(Kind::Test)            => [-7.46, -9.86,  0.00, -5.00],
            Plays(Role::Heading)      => [ 0.00,  0.00,  0.00, -1.05],
            Plays(Role::Imports)      => [ 0.00,  0.00,  0.00,  1.97],
            Plays(Role::Passage)      => [ 0.00,  0.00,  0.00,  0.51],
            _ => return 0.0,
        };
        weights[level as usize]
    }
}
