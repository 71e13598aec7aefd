//! JUnit XML, which nearly every runner can write. A test is `classname.name`.

use roxmltree::{Document, Node};

use crate::verify::report::{Report, Status};

pub fn read(file: &str, xml: &str, report: &mut Report) {
    let document = match Document::parse(xml) {
        Ok(document) => document,
        Err(error) => return report.did_not_load(file, &format!("this is not JUnit XML: {error}")),
    };
    report.recognised = true;
    for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
        let parts = ["classname", "name"].map(|key| case.attribute(key).unwrap_or_default());
        let name = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".");
        let child = |tags: &[&str]| case.children().find(|child| tags.contains(&child.tag_name().name()));
        match child(&["failure", "error"]).map(explanation) {
            Some(output) if output.starts_with("collection failure") => report.did_not_load(&name, &output),
            Some(output) if output.starts_with("failed on setup") => report.add(&name, Status::FailedInSetup, &output),
            Some(output) => report.add(&name, Status::Failed, &output),
            None if child(&["skipped"]).is_some() => report.add(&name, Status::Skipped, ""),
            None => report.add(&name, Status::Passed, ""),
        }
    }
}

fn explanation(failure: Node) -> String {
    [failure.attribute("message"), failure.text()].into_iter().flatten().collect::<Vec<_>>().join("\n")
}
