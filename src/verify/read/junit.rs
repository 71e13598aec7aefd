//! JUnit XML, which nearly every runner can write. A test is `classname.name`.

use roxmltree::{Document, Node};

use super::number;
use crate::verify::report::{Report, Status};

pub fn read(file: &str, xml: &str, report: &mut Report) {
    let name = |case: Node| {
        let parts = ["classname", "name"].map(|key| case.attribute(key).unwrap_or_default());
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".")
    };
    read_cases(file, xml, report, name, Report::add);
}

/// Reads each case under the name that `name_of` gives it, and enters it with `enter`.
pub fn read_cases(
    file: &str,
    xml: &str,
    report: &mut Report,
    name_of: fn(Node) -> String,
    enter: fn(&mut Report, &str, Status, &str),
) {
    let document = match Document::parse(xml) {
        Ok(document) => document,
        Err(error) => return report.did_not_load(file, &format!("this is not JUnit XML: {error}")),
    };
    let mut failures = 0;
    for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
        let name = name_of(case);
        let children =
            |tags: &'static [&str]| case.children().filter(move |child| tags.contains(&child.tag_name().name()));
        // GoogleTest and CTest give the outcome in attributes. Only words that are known to mean a pass count as one.
        let words = ["status", "result"].map(|key| case.attribute(key).unwrap_or("run").to_lowercase());
        let passes =
            words.iter().all(|word| matches!(&**word, "" | "run" | "completed" | "pass" | "passed" | "ok" | "success"));
        let fails = words.iter().any(|word| word.starts_with("fail") || word.starts_with("error"));
        failures += children(&["failure", "error"]).count().max(usize::from(fails));
        let printed = children(&["system-out"]).next().and_then(|out| out.text()).unwrap_or_default();
        // PHPUnit 9 reports a test that asserts nothing as an error, although it lets the run pass.
        let is_real = |failure: &Node| !failure.attribute("type").is_some_and(|kind| kind.ends_with("RiskyTestError"));
        match children(&["failure", "error"]).find(is_real).map(explanation) {
            Some(output) if output.trim().is_empty() => enter(report, &name, Status::Failed, printed),
            Some(output) if output.starts_with("collection failure") => report.did_not_load(&name, &output),
            Some(output) if output.starts_with("failed on setup") => {
                enter(report, &name, Status::FailedInSetup, &output)
            }
            Some(output) => enter(report, &name, Status::Failed, &output),
            None if fails => enter(report, &name, Status::Failed, printed),
            None if passes && children(&["skipped"]).next().is_none() => enter(report, &name, Status::Passed, printed),
            None => enter(report, &name, Status::Skipped, printed),
        }
    }
    let is_suite = |node: &Node| node.has_tag_name("testsuite");
    let outermost =
        document.descendants().filter(|node| is_suite(node) && !node.ancestors().skip(1).any(|up| is_suite(&up)));
    let totals = outermost.flat_map(|suite| ["failures", "errors"].map(|key| suite.attribute(key).map_or(0, number)));
    report.expect_results(totals.sum(), failures);
}

fn explanation(failure: Node) -> String {
    [failure.attribute("message"), failure.text()].into_iter().flatten().collect::<Vec<_>>().join("\n")
}
