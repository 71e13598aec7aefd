//! Vitest. A test is `file > group > title`.

use super::{sections, tally};
use crate::verify::pattern;
use crate::verify::report::{Report, Status};

pub fn read(text: &str, report: &mut Report) {
    report.recognised |= text.contains("No test files found, exiting with code");
    if !pattern!(r"(?m)^ Test Files  ").is_match(text) {
        return;
    }
    report.recognised = true;
    for summary in pattern!(r"(?m)^ +Tests  .*").find_iter(text) {
        let count = |words| tally(summary.as_str(), words);
        report.count(count(&["passed", "expected"]), count(&["failed"]), count(&["skipped", "todo"]));
    }
    let line =
        pattern!(r"(?m)^ ([✓×↓□]) +(.+? > .+?)(?: \d+ms)?(?: \((?:retry|repeat) x\d+\))?(?: \d+ MB heap used)?$");
    for test in line.captures_iter(text) {
        let status = match &test[1] {
            "✓" => Status::Passed,
            "×" => Status::Failed,
            _ => Status::Skipped,
        };
        report.add(&test[2], status, "");
    }
    let part = pattern!(r"(?m)^⎯+ (Failed Suites|Failed Tests|Unhandled Errors) .*$");
    for (part, body) in sections(text, part, pattern!(r"(?m)^ Test Files  ")) {
        if &part[1] == "Unhandled Errors" {
            report.did_not_load("an error outside any test", body);
        }
        for (heading, output) in sections(body, pattern!(r"(?m)^ FAIL +(.+?)( \[ .+ \])?$"), pattern!(r"(?m)^⎯+\[")) {
            match (&part[1], heading.get(2)) {
                ("Failed Tests", _) => report.explain(&heading[1], output),
                (_, Some(_)) => report.did_not_load(&heading[1], output),
                (_, None) => report.did_not_set_up(&heading[1], output),
            }
        }
    }
}
