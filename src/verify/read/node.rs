//! The `spec` reporter of `node --test`. A test is `group > title`.

use std::collections::{HashMap, VecDeque};

use super::{Nesting, number, sections};
use crate::verify::pattern;
use crate::verify::report::{Report, Status};

pub fn read(text: &str, report: &mut Report) {
    if !pattern!(r"(?m)ℹ tests \d+$").is_match(text) {
        return;
    }
    // What a test prints without a line break stands in front of the next result.
    let text = pattern!(r"(?m)^([^▶✔✖﹣⚠\n]*[^▶✔✖﹣⚠\s])( *(?:[✔✖﹣⚠] .* \([\d.]+ms\)(?: # .*)?|▶ .*))$")
        .replace_all(text, "$1\n$2");
    let (listing, failures) = text.split_once("\n✖ failing tests:").unwrap_or((&text, ""));
    let line = pattern!(r"(?m)^( *)([▶✔✖﹣⚠]) (.*?)( \([\d.]+m?s\))?( # .*)?$");
    let totals = pattern!(r"(?m)ℹ (?:tests|suites) (\d+)$").captures_iter(listing).map(|total| number(&total[1]));
    let results = line.captures_iter(listing).filter(|line| &line[2] != "▶" || line.get(4).is_some());
    report.expect_results(totals.sum(), results.count());

    // Newer versions of Node.js explain failures only at the end: by their bare titles, in the order of the listing.
    let mut recap = HashMap::<&str, VecDeque<&str>>::new();
    for (line, output) in sections(failures, line, pattern!(r"(?m)^test at ")) {
        recap.entry(line.get(3).map_or("", |title| title.as_str())).or_default().push_back(output);
    }
    let (mut groups, mut failed_at, mut printed) = (Nesting::default(), None, "");
    for (line, output) in sections(listing, line, pattern!(r"(?m)^ℹ ")) {
        let (indent, title) = (line[1].len(), line.get(3).map_or("", |title| title.as_str()));
        let status = match &line[2] {
            "▶" if line.get(4).is_none() => {
                groups.open(indent, title);
                continue;
            }
            "▶" => continue,
            "✔" if line.get(5).is_none() => Status::Passed,
            "✖" if line.get(5).is_none() => Status::Failed,
            _ => Status::Skipped,
        };
        let through_a_child = groups.close(indent) && failed_at.is_some_and(|depth| depth > indent);
        failed_at = if status.is_failure() { Some(indent) } else { failed_at.filter(|depth| *depth <= indent) };
        if is_file(title) {
            record_file(title, status, if printed.is_empty() { listing } else { printed }, report);
        } else if !through_a_child {
            let explained = recap.get_mut(title).filter(|_| status.is_failure()).and_then(VecDeque::pop_front);
            report.add(&groups.name(indent, title), status, explained.unwrap_or(output));
        }
        printed = output;
    }
}

/// A file that reports no tests is listed as one, under its path.
pub fn is_file(title: &str) -> bool {
    pattern!(r"^(/.*|\S+)\.[cm]?[jt]sx?$").is_match(title)
}

pub fn record_file(path: &str, status: Status, printed: &str, report: &mut Report) {
    if status.is_failure() {
        return report.did_not_load(path, printed);
    }
    report.trusts_status = true;
    report.add(path, status, "");
}
