//! `go test`. A test is `package.Name/subtest`.

use std::collections::{HashMap, HashSet};

use super::sections;
use crate::verify::pattern;
use crate::verify::report::{Report, Status};

pub fn read(text: &str, report: &mut Report) {
    let verbose = pattern!(r"(?m)^=== RUN ").is_match(text);
    let build_errors =
        pattern!(r"(?m)^# (\S+?)(?:_test)?(?: .*)?\n(?:(?:\S+\.go:\d+:\d+: |\t).*\n)+").captures_iter(text);
    let build_errors: Vec<_> = build_errors.map(|found| (found[1].to_owned(), found.get_match().as_str())).collect();
    let mut start = 0;
    for ending in pattern!(r"(?m)^(ok  |FAIL|\?   )\t(\S+)[\t ](.*)$").captures_iter(text) {
        let (body, package) = (&text[start..ending.get_match().start()], &ending[2]);
        start = ending.get_match().end();
        report.recognised = true;
        report.verbose |= verbose;
        report.has_totals |= verbose;
        report.uncounted |= !verbose && !ending[3].contains("[no test");
        let any_failed = read_package(package, body, report);
        if &ending[1] == "FAIL" && ending[3].starts_with('[') {
            // A package without errors of its own imports one that has some.
            let own = build_errors.iter().find(|(name, _)| name == package).or(build_errors.first());
            report.did_not_load(package, own.map_or(body, |(_, errors)| errors));
        } else if &ending[1] == "FAIL" && !any_failed {
            report.did_not_load(package, body);
        } else if &ending[1] == "ok  " && !verbose && !ending[3].contains("[no test") {
            report.trusts_status = true;
            report.note(package, Status::Passed, "");
        }
    }
}

fn read_package(package: &str, body: &str, report: &mut Report) -> bool {
    let marker = pattern!(r"(?m)(?:--- (PASS|FAIL|SKIP): (\S+) \(\S+\)|^=== (?:RUN|CONT|NAME|PAUSE) +(\S+))$");
    let (mut outputs, mut results) = (HashMap::<String, String>::new(), Vec::new());
    for (line, output) in sections(body, marker, pattern!(r"(?m)^(FAIL|PASS)$")) {
        let test = line.get(2).or(line.get(3)).map_or("", |name| name.as_str());
        *outputs.entry(test.to_owned()).or_default() += output;
        match line.get(1).map(|word| word.as_str()) {
            Some("PASS") => results.push((test, Status::Passed)),
            Some("SKIP") => results.push((test, Status::Skipped)),
            Some(_) => results.push((test, Status::Failed)),
            None => {}
        }
    }
    let started = pattern!(r"(?m)=== RUN +\S+$").find_iter(body).count();
    if started > 0 && !pattern!(r"(?m)^panic: ").is_match(body) {
        report.expect_results(started, results.len());
    }
    let failed = results.iter().filter(|(_, status)| status.is_failure());
    let failed_parents: HashSet<&str> = failed.clone().filter_map(|(test, _)| Some(test.rsplit_once('/')?.0)).collect();
    for (test, status) in results.iter().filter(|(test, _)| !failed_parents.contains(test)) {
        report.note(&format!("{package}.{test}"), *status, &outputs[*test]);
    }
    report.stopped_early |= pattern!(r"(?m)^panic: ").is_match(body);
    failed.count() > 0
}
