//! `cargo test`. A test is `binary::path`, and a doctest is named without its line number.

use super::{number, sections, tally};
use crate::verify::pattern;
use crate::verify::report::{Report, Status};

pub fn read(text: &str, report: &mut Report) {
    if pattern!(r"(?m)^error: (could not compile|failed to run custom build|failed to parse manifest)").is_match(text) {
        let errors = sections(text, pattern!(r"(?m)^error.*"), pattern!(r"(?m)^(warning|\s+Compiling )"));
        report.did_not_load(
            "the build",
            &errors.iter().map(|(line, rest)| [&line[0], rest].concat()).collect::<String>(),
        );
    }
    let start = pattern!(r"(?m)^(?: +Running .*/([^/]+)-[0-9a-f]{16}\)?\n\s*)?^running (\d+) tests?$");
    for (heading, body) in sections(text, start, pattern!(r"(?m)^ +(Running (unittests )?\S+ \(|Doc-tests )")) {
        read_binary(heading.get(1).map(|binary| binary.as_str()), number(&heading[2]), body, report);
    }
    report.stopped_early |=
        text.contains("\nerror: test failed, to rerun") && !pattern!(r"error: \d+ targets? failed").is_match(text);
}

fn read_binary(binary: Option<&str>, announced: usize, body: &str, report: &mut Report) {
    report.recognised = true;
    let name = |test: &str| {
        let test = pattern!(r" ?\(line \d+\)| - (should panic|compile fail|compile)$").replace_all(test, "");
        binary.map_or_else(|| test.trim_end_matches(" -").to_owned(), |binary| format!("{binary}::{test}"))
    };
    let (listing, failures) = body.split_once("\nfailures:\n").unwrap_or((body, ""));
    // With one thread, whatever a test's children print comes between its name and its status.
    let lines = sections(listing, pattern!(r"(?m)^test (.+?) \.\.\. "), pattern!(r"(?m)^(test result:|successes:)"));
    let mut listed: Vec<_> = lines.iter().collect();
    listed.sort_by_key(|(line, _)| pattern!(r"\(line (\d+)\)").captures(&line[1]).map(|at| number(&at[1])));
    for (line, rest) in listed {
        report.verbose = true;
        match pattern!(r"(?m)^ignored|(ok|FAILED)$|^ok|^FAILED").find(rest).map(|word| word.as_str()) {
            Some("ignored") => report.add(&name(&line[1]), Status::Skipped, ""),
            Some("ok") if !rest.contains("FAILED\n") => report.add(&name(&line[1]), Status::Passed, ""),
            _ => report.add(&name(&line[1]), Status::Failed, rest.trim_start_matches("FAILED")),
        }
    }
    let (outputs, names) = failures.rsplit_once("\nfailures:\n").unwrap_or(("", failures));
    for (heading, output) in
        sections(outputs, pattern!(r"(?m)^---- (.+) stdout ----$"), pattern!(r"(?m)^note: run with"))
    {
        report.explain(&name(&heading[1]), output);
    }
    names.lines().map_while(|line| line.strip_prefix("    ")).for_each(|test| report.explain(&name(test), ""));

    let summary = pattern!(r"(?m)^test result: .*").find_iter(body).last().map(|line| line.as_str());
    match summary.filter(|line| tally(line, &["passed", "failed", "ignored", "measured"]) == announced) {
        Some(line) => report.count(tally(line, &["passed"]), tally(line, &["failed"]), tally(line, &["ignored"])),
        None => report.did_not_load(&format!("{} (did not finish)", binary.unwrap_or("a test binary")), body),
    }
}
