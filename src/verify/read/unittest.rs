//! Python's unittest, and Django's runner on top of it. A test is `module.Class.method`.

use std::collections::HashSet;

use super::{number, sections};
use crate::verify::pattern;
use crate::verify::report::{Report, Status};

pub fn read(text: &str, report: &mut Report) {
    let summary = pattern!(r"(?m)^Ran (\d+) tests? in [\d.]+s\n\n(?:OK|FAILED|NO TESTS RAN)( \([a-z]+[a-z =\d,]*\)|)$");
    let mut start = 0;
    for summary in summary.captures_iter(text) {
        let run = &text[start..summary.get_match().start()];
        let failed = read_run(run, report);
        start = summary.get_match().end();
        let skipped = pattern!(r"(?:skipped|expected failures)=(\d+)").captures_iter(&summary[2]);
        let skipped: usize = skipped.map(|count| number(&count[1])).sum();
        // Each failing subtest is counted, so the totals are checked against the headings and not against the tests.
        let failures = pattern!(r"(?:\(|, )(?:failures|errors)=(\d+)").captures_iter(&summary[2]);
        report.expect_results(failures.map(|count| number(&count[1])).sum(), failure().find_iter(run).count());
        report.count(number(&summary[1]).saturating_sub(failed + skipped), 0, skipped);
    }
}

fn failure() -> &'static regex::Regex {
    pattern!(r"(?m)^={70}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+) \(([^\s()]*)\).*$")
}

/// Returns how many of the tests that ran failed.
fn read_run(text: &str, report: &mut Report) -> usize {
    let failure = failure();
    let listing = &text[..failure.find(text).map_or(text.len(), |first| first.start())];
    let line = pattern!(r"(?m)^(\S+) \(([^\s()]*)\)(?:\n.*)?? \.\.\. ");
    for (line, rest) in sections(listing, line, pattern!(r"(?m)^-{70}$")) {
        report.verbose = true;
        // The test's own output may come first. Failures are taken from the list at the end.
        let skipped = pattern!(r#"(?m)(skipped ['"].*|expected failure)$"#).is_match(rest);
        if !is_fixture(&line[1]) && (skipped || pattern!(r"(?m)ok$").is_match(rest)) {
            report.note(&name(&line[1], &line[2]), if skipped { Status::Skipped } else { Status::Passed }, "");
        }
    }
    let mut failed = HashSet::new();
    for (heading, output) in sections(text, failure, pattern!(r"\n-{70}\n\z")) {
        let output = output.split_once("-----\n").map_or(output, |(_, traceback)| traceback);
        let name = name(&heading[1], &heading[2]);
        if is_fixture(&heading[1]) {
            report.did_not_set_up(&name, output);
            continue;
        } else if heading[2].starts_with("unittest.loader.") {
            report.did_not_load(&heading[1], output);
        } else if pattern!(r"(?m), in (async)?[sS]etUp$").is_match(output) {
            report.note(&name, Status::FailedInSetup, output);
        } else {
            report.note(&name, Status::Failed, output);
        }
        failed.insert(name);
    }
    failed.len()
}

/// Python 3.11 began to repeat the method in the brackets.
fn name(method: &str, place: &str) -> String {
    if place.ends_with(&format!(".{method}")) { place.to_owned() } else { format!("{place}.{method}") }
}

fn is_fixture(method: &str) -> bool {
    matches!(method, "setUpClass" | "setUpModule" | "tearDownClass" | "tearDownModule")
}
