//! tape, which writes TAP for single assertions under a comment that names their test.

use super::sections;
use crate::verify::pattern;
use crate::verify::report::{Report, Status};

/// Other writers of TAP give no version, do not start with a comment, or put a dash after the number.
pub fn is_tape(text: &str) -> bool {
    pattern!(r"(?m)^TAP version 13\n(([^#on1].*)?\n)*# ").is_match(text)
        && !pattern!(r"(?m)^ *((not )?ok \d+ - |# Subtest|# duration_ms)").is_match(text)
}

pub fn read(text: &str, report: &mut Report) {
    for (_, run) in sections(text, pattern!(r"(?m)^TAP version 13$"), pattern!(r"(?m)^# tests \d+$")) {
        let tests = sections(run, pattern!(r"(?m)^# (SKIP |TODO )?(.*)$"), pattern!(r"(?m)^1\.\.\d+$"));
        if let Some((crashed, output)) = tests.last().filter(|_| !pattern!(r"(?m)^1\.\.\d+$").is_match(run)) {
            report.note(&crashed[2], Status::Failed, output);
        }
        for (heading, body) in &tests {
            let failures = sections(body, pattern!(r"(?m)^not ok \d+ (.*)$"), pattern!(r"(?m)^ok \d"));
            let failures = failures.iter().filter(|(line, _)| !line[1].contains("# TODO"));
            let output: String = failures.map(|(line, details)| format!("{}{details}\n", &line[1])).collect();
            let status = match heading.get(1) {
                _ if !output.is_empty() => Status::Failed,
                None if !pattern!(r"(?m)^ok .*# SKIP").is_match(body) => Status::Passed,
                _ => Status::Skipped,
            };
            report.note(&heading[2], status, &output);
        }
    }
}
