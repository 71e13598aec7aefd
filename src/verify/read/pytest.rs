//! pytest. A test has its node id.

use std::collections::{HashMap, HashSet};

use super::{sections, tally};
use crate::verify::pattern;
use crate::verify::report::{Report, Status};

pub fn read(text: &str, report: &mut Report) {
    if let Some(at) = text.find("ImportError while loading conftest") {
        report.recognised = true;
        return report.did_not_load("conftest.py", &text[at..]);
    }
    let summary = pattern!(r"(?m)^(?:=+ )?((?:\d+ [a-z ]+, )*\d+ [a-z ]+|no tests ran) in [\d.]+(?:s| seconds)\b.*$");
    let summaries: Vec<_> = summary.captures_iter(text).collect();
    let started = pattern!(r"(?m)^=+ (test session starts|short test summary info) =+$|^[.sxXFE]+ +\[100%\]$");
    if summaries.is_empty() && !started.is_match(text) {
        return;
    }
    // `-qq` prints no summary, and then only failures and dots are left.
    let dots = pattern!(r"(?m)^(?:\S+ )?([.sxXFE]+) +\[ *\d+%\]$").captures_iter(text);
    let dots: String = dots.filter(|_| summaries.is_empty()).map(|line| line[1].to_owned()).collect();
    report.recognised = true;
    report.stopped_early |= pattern!(r"(?m)^!+ (stopping after|Interrupted|xdist.*Interrupted)").is_match(text);
    let finished = !summaries.is_empty() || text.contains("[100%]") || text.contains("short test summary info");
    if !finished || pattern!(r"(?m)^(!+ _pytest.outcomes.Exit|INTERNALERROR>)").is_match(text) {
        report.did_not_load("the run (did not finish)", text);
    }

    let counted_twice = read_tests(text, report);
    let count = |words| summaries.iter().map(|summary| tally(&summary[1], words)).sum::<usize>();
    // A test is counted again for each subtest that fails, and if its tear-down fails.
    let repeats = pattern!(r"(?m)^(?:[\[(].*[\])] )?SUBFAIL|_ ERROR at teardown of ").find_iter(text).count();
    if !summaries.is_empty() || !dots.is_empty() {
        report.count(
            (count(&["passed", "xpassed"]) + dots.matches(['.', 'X']).count()).saturating_sub(counted_twice),
            (count(&["failed", "error", "errors"]) + dots.matches(['F', 'E']).count()).saturating_sub(repeats),
            count(&["skipped", "xfailed"]) + dots.matches(['s', 'x']).count(),
        );
    }
}

/// Returns how many failed tests pytest counts as passed too: those that fail in a subtest or in tear-down.
fn read_tests(text: &str, report: &mut Report) -> usize {
    let mut outputs = HashMap::<String, String>::new();
    let heading = pattern!(r"(?m)^_+ (?:ERROR (?:at \w+ of|collecting) |\[doctest\] )?([^_ ].*?|_\w.*?) _+$");
    for (heading, output) in sections(text, heading, pattern!(r"(?m)^=+ .* =+$")) {
        let without_subtest = pattern!(r"^([\w.]+) [\[(].*").replace(&heading[1], "$1");
        *outputs.entry(without_subtest.into_owned()).or_default() += output;
    }
    // The brackets of a parametrised test may hold any text, even a word such as ERROR.
    let progress = pattern!(
        r"(?m)^([^\s:]+(?: [^\s:]+)*::[^\s\[]+(?:\[.*\])?)(?: <- \S+)? (PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)\b"
    );
    let listing =
        &text[..pattern!(r"(?m)^=+ (ERRORS|FAILURES|short test).*=$").find(text).map_or(text.len(), |at| at.start())];
    let progress = progress.captures_iter(listing).map(|line| line.extract().1).map(|[id, word]| (id, word, ""));
    let parallel = pattern!(r"(?m)^\[gw\d+\] \[ *\d+%\] ([A-Z]+) (.*::.*?) ?$").captures_iter(listing);
    let parallel = parallel.map(|line| line.extract().1).map(|[word, id]| (id, word, ""));
    let listed: Vec<_> = progress.filter(|(id, ..)| !id.starts_with("[gw")).chain(parallel).collect();
    report.verbose |= !listed.is_empty();

    let recap = sections(text, pattern!(r"(?m)^=+ short test summary info =+$"), pattern!(r"(?m)^=+ .* =+$"));
    let line =
        pattern!(r"(?m)^(?:[\[(].*[\])] )?(PASSED|FAILED|ERROR|SUBFAIL)(?:ED)?(?: ?\[.*?\])?(?: ?\(.*?\))? (.+)$");
    let recap = recap.iter().flat_map(|(_, body)| line.captures_iter(body)).map(|line| line.extract().1);
    let recap = recap.map(|[word, rest]| (id_in(rest), word, rest));

    let (mut in_subtests, mut outright) = (HashSet::new(), HashSet::new());
    for (id, word, line) in listed.into_iter().chain(recap) {
        let title = id.split_once("::").map_or(id.to_owned(), |(_, title)| dotted(title));
        let output = outputs.get(&title).map_or(line, String::as_str);
        let in_setup = word == "ERROR" || pattern!(r"(?m)(: in |^    def )(async)?[sS]etUp\b").is_match(output);
        let status = match word {
            "PASSED" | "XPASS" => Status::Passed,
            "SKIPPED" | "XFAIL" => Status::Skipped,
            _ if in_setup => Status::FailedInSetup,
            _ => Status::Failed,
        };
        let first_failure = status.is_failure() && report.tests.get(id).is_none_or(|case| case.output.is_empty());
        match word {
            "ERROR" if !id.contains("::") => {
                report.did_not_load(id, output);
                continue;
            }
            "SUBFAIL" => drop(in_subtests.insert(id)),
            "FAILED" => drop(outright.insert(id)),
            _ => {}
        }
        report.note(id, status, if first_failure { output } else { "" });
    }
    in_subtests.difference(&outright).count() + text.matches("_ ERROR at teardown of ").count()
}

/// The id in "id - message". The brackets of a parametrised test may hold " - " themselves.
fn id_in(line: &str) -> &str {
    let mut ends = line.match_indices(" - ").map(|(at, _)| &line[..at]).take(20);
    ends.find(|id| id.ends_with(']') || !id.contains('[')).unwrap_or(line)
}

/// `Class::test[a::b]` as the heading of its failure spells it.
fn dotted(title: &str) -> String {
    let (name, parameters) = title.split_at(title.find('[').unwrap_or(title.len()));
    name.replace("::", ".") + parameters
}
