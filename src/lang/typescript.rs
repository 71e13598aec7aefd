//! TypeScript, which differs from JavaScript only in its names and its grammar.

use super::{Profile, javascript};

pub const PROFILE: Profile = Profile {
    extensions: &["ts", "mts", "cts"],
    interpreters: &["deno", "ts-node", "tsx"],
    grammar: tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
    #[cfg(test)]
    sample: super::profile::Sample {
        source: (
            "src/cart.ts",
            "import fs from \"fs\";\nconst LIMIT = 9;\nexport class Cart {\n  static SIZE = 2;\n  \
             // Adds.\n  total(): number {\n    return 41;\n  }\n}\ntype Id = string;\n\
             enum Unit { Box }\n",
        ),
        symbols: &["LIMIT", "Cart", "Cart.SIZE", "Cart.total", "Id", "Unit"],
        frame: "    at Cart.total (/app/src/cart.ts:7:5)",
        test: ("src/cart.test.ts", javascript::PROFILE.sample.test.1),
        ..javascript::PROFILE.sample
    },
    ..javascript::PROFILE
};
