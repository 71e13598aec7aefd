//! Mocha's closing summary. Its listing is mixed with whatever the tests print, so passes are only counted.

use super::{sections, tally};
use crate::verify::pattern;
use crate::verify::report::{Report, Status};

pub fn read(text: &str, report: &mut Report) {
    let summary = pattern!(r"(?m)^  \d+ passing \(\w+\)\n(  \d+ pending\n)?(  \d+ failing\n)?");
    for (summary, failures) in sections(text, summary, pattern!(r"(?m)^(npm |-{10})")) {
        let count = |word| tally(&summary[0], &[word]);
        report.count(count("passing"), count("failing"), count("pending"));
        let heading = pattern!(r"(?m)^  \d+\) ((?:.+\n)*?.*):$");
        for (heading, output) in sections(failures, heading, pattern!(r"\n\n\n\n")) {
            let name = heading[1].lines().map(str::trim).collect::<Vec<_>>().join(" ");
            if is_hook(&name) {
                report.did_not_set_up(&name, output)
            } else {
                report.add(&name, Status::Failed, output)
            }
        }
    }
}

/// Mocha reports a failed hook as if it were a test.
pub fn is_hook(name: &str) -> bool {
    pattern!(r#""(before|after) (all|each)" hook"#).is_match(name)
}
