//! TypeScript with JSX, which needs a grammar of its own.

use super::{Profile, typescript};

pub const PROFILE: Profile = Profile {
    extensions: &["tsx"],
    interpreters: &[],
    grammar: tree_sitter_typescript::LANGUAGE_TSX,
    #[cfg(test)]
    sample: super::profile::Sample {
        source: ("src/cart.tsx", typescript::PROFILE.sample.source.1),
        frame: "    at Cart.total (/app/src/cart.tsx:7:5)",
        test: ("src/cart.test.tsx", typescript::PROFILE.sample.test.1),
        ..typescript::PROFILE.sample
    },
    ..typescript::PROFILE
};
