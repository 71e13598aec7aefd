//! CTest's JUnit XML. A test is a whole program. Where that prints its cases as GoogleTest or Unity do, each is also
//! listed, as `program > case`.

use roxmltree::Node;

use super::junit;
use crate::verify::pattern;
use crate::verify::report::{Report, Status};

pub fn read(file: &str, xml: &str, report: &mut Report) {
    report.trusts_status = true;
    // A failure's message says only "Failed" or the like, and would be shown in place of the program's output.
    let xml = pattern!(r#"<failure message="[^"]*""#).replace_all(xml, "<failure");
    junit::read_cases(file, &xml, report, |case: Node| case.attribute("name").unwrap_or_default().to_owned(), enter);
}

fn enter(report: &mut Report, program: &str, status: Status, output: &str) {
    let result = pattern!(
        r"(?mx) \[\ +(OK|FAILED|SKIPPED)\ +\]\ ([\w/]+\.[\w/]+).*\(\d+\ ms\)$ | ^\S+:\d+:(\w+):(PASS|FAIL|IGNORE)\b.*"
    );
    let (mut start, mut has_failed_case) = (0, false);
    for found in result.captures_iter(output) {
        let group = |either: usize, or: usize| found.get(either).or(found.get(or)).map_or("", |group| group.as_str());
        let (case, end) = (group(2, 3), found.get_match().end());
        let own_output = &output[std::mem::replace(&mut start, end)..end];
        let own_output = pattern!(r"(?s)^.*\[ RUN +\][^\n]*").replace(own_output, "");
        let outcome = match group(1, 4) {
            "OK" | "PASS" => Status::Passed,
            "FAILED" | "FAIL" => Status::Failed,
            _ => Status::Skipped,
        };
        // A program may be meant to fail, and then CTest's word stands.
        if !program.ends_with(case) && (status.is_failure() || !outcome.is_failure()) {
            has_failed_case |= outcome.is_failure();
            report.add(&format!("{program} > {case}"), outcome, &own_output);
        }
    }
    let is_missing = status == Status::Skipped && output.starts_with("Unable to find");
    let status = if is_missing { Status::Failed } else { status };
    // A failed case says more than its program, which would only be the same failure again.
    if !has_failed_case {
        report.add(program, status, output);
    }
}
