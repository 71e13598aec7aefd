//! The JSON report of Jest and Vitest. A test is `file > group > title`, as in their printed output.

use serde::Deserialize;

use crate::verify::report::{Report, Status};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Results {
    num_passed_tests: usize,
    num_failed_tests: usize,
    test_results: Vec<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    message: Option<String>,
    assertion_results: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

/// JSON of another shape adds nothing, so that the printed output is read in its place.
pub fn read(json: &str, report: &mut Report) {
    let Ok(results) = serde_json::from_str::<Results>(json) else { return };
    let plain = |text: &str| anstream::adapter::strip_str(text).to_string();
    report.count(results.num_passed_tests, results.num_failed_tests, 0);
    report.verbose = true;
    for file in &results.test_results {
        for test in &file.assertion_results {
            let parts = [&file.name].into_iter().chain(&test.ancestor_titles).chain([&test.title]);
            let name = parts.map(String::as_str).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" > ");
            let status = match test.status.as_str() {
                "passed" => Status::Passed,
                "failed" => Status::Failed,
                _ => Status::Skipped,
            };
            report.add(&name, status, &plain(&test.failure_messages.as_deref().unwrap_or_default().join("\n")));
        }
        if file.status == "failed" && file.assertion_results.iter().all(|test| test.status != "failed") {
            report.did_not_load(&file.name, &plain(file.message.as_deref().unwrap_or_default()));
        }
    }
}
