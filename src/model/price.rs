//! Tokens as providers bill them, and what they cost.

use serde::Deserialize;

use crate::task::Usage;

/// US dollars for a million tokens.
#[derive(Debug, Clone, Default)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub long_prompt: Option<LongPrompt>,
}

/// The factors by which prices rise for a call with more than `above` tokens of input.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LongPrompt {
    above: u64,
    input: f64,
    output: f64,
}

/// The counts do not overlap: `input` is what was neither read from the cache nor written to it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tokens {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Tokens {
    pub fn plain(input: u64, output: u64) -> Self {
        Self { input, output, ..Self::default() }
    }

    pub fn usage(self, price: Option<&Price>) -> Usage {
        let input_tokens = self.input + self.cache_read + self.cache_write;
        let cost_usd = price.map(|price| {
            let input = self.input as f64 * price.input
                + self.cache_read as f64 * price.cache_read
                + self.cache_write as f64 * price.cache_write;
            let long = price.long_prompt.filter(|long| input_tokens > long.above);
            let (input_factor, output_factor) = long.map_or((1.0, 1.0), |long| (long.input, long.output));
            (input * input_factor + self.output as f64 * price.output * output_factor) / 1e6
        });
        Usage { calls: 1, input_tokens, output_tokens: self.output, cost_usd }
    }
}

/// The count at `pointer` in a provider's report. One too large to be real is no count.
pub fn count(report: &serde_json::Value, pointer: &str) -> Option<u64> {
    report.pointer(pointer)?.as_u64().filter(|count| *count <= u32::MAX.into())
}
