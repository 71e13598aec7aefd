//! Jest. A test is `file > group > title`.

use super::{Nesting, sections, tally};
use crate::verify::pattern;
use crate::verify::report::{Report, Status};

pub fn read(text: &str, report: &mut Report) {
    report.recognised |= text.contains("No tests found, exiting with code");
    let summaries: Vec<_> = pattern!(r"(?m)^Tests: +.*\d+ total$").find_iter(text).collect();
    if summaries.is_empty() {
        return;
    }
    for summary in summaries {
        let [passed, failed, skipped, total] = [&["passed"][..], &["failed"], &["skipped", "todo"], &["total"]]
            .map(|words| tally(summary.as_str(), words));
        report.count(passed, failed, skipped);
        report.expect_results(total, passed + failed + skipped);
    }
    let file = pattern!(r"(?m)^ ?(?:PASS|FAIL) +(?:\./)?(\S.*?)(?: \([\d.]+ m?s.*\))?$");
    for (heading, body) in sections(text, file, pattern!(r"(?m)^Test Suites: ")) {
        read_listing(&heading[1], body, report);
        for (title, output) in
            sections(body, pattern!(r"(?m)^  ● (.+)$"), pattern!(r"(?m)^(Summary of all|  console\.)"))
        {
            match &title[1] {
                "Console" => {}
                "Test suite failed to run" => report.did_not_load(&heading[1], output),
                title => report.explain(&format!("{} > {}", &heading[1], title.replace(" › ", " > ")), output),
            }
        }
    }
    report.stopped_early |= pattern!(r"(?m)^Test Suites: .* \d+ of \d+ total").is_match(text);
}

fn read_listing(file: &str, body: &str, report: &mut Report) {
    let mut groups = Nesting::default();
    for line in body.lines().skip(1).take_while(|line| line.starts_with("  ") && !line.starts_with("  ● ")) {
        let title = line.trim_start();
        let indent = line.len() - title.len();
        let Some(test) = pattern!(r"^(?:(✓)|(✕)|○ skipped|✎ todo) (.*?)(?: \([\d.]+ m?s\))?$").captures(title)
        else {
            groups.open(indent, title);
            continue;
        };
        let status = match (test.get(1), test.get(2)) {
            (Some(_), _) => Status::Passed,
            (_, Some(_)) => Status::Failed,
            _ => Status::Skipped,
        };
        report.add(&format!("{file} > {}", groups.name(indent, &test[3])), status, "");
    }
}
