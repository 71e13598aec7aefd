//! RSpec's JSON. A test is `file > description`.

use serde::Deserialize;

use crate::verify::pattern;
use crate::verify::report::{Report, Status};

#[derive(Deserialize)]
struct Run {
    #[serde(default)]
    messages: Vec<String>,
    examples: Vec<Example>,
    summary: Summary,
}

#[derive(Deserialize)]
struct Example {
    /// Such as `./spec/a_spec.rb[1:12]`: the file, and the place among its groups.
    id: String,
    description: String,
    full_description: String,
    status: String,
    exception: Option<Exception>,
}

#[derive(Deserialize)]
struct Exception {
    class: String,
    message: String,
    backtrace: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Summary {
    example_count: usize,
    #[serde(default)]
    errors_outside_of_examples_count: usize,
}

pub fn read(json: &str, report: &mut Report) {
    let mut run: Run = match serde_json::from_str(json) {
        Ok(run) => run,
        Err(_) => return report.did_not_load("rspec (did not finish)", ""),
    };
    report.expect_results(run.summary.example_count, run.examples.len());
    if run.summary.errors_outside_of_examples_count > 0 {
        let messages = run.messages.join("\n");
        report.did_not_load("errors outside of examples", &pattern!(r"(?m)^# /.*\n").replace_all(&messages, ""));
    }
    // The order of a run may be random, and tests of the same name are told apart by their order.
    run.examples.sort_by(|a, b| (a.id.len(), &a.id).cmp(&(b.id.len(), &b.id)));
    for example in &run.examples {
        let status = match &*example.status {
            "passed" => Status::Passed,
            "pending" => Status::Skipped,
            _ => Status::Failed,
        };
        report.add(&example.name(), status, &example.exception.as_ref().map(Exception::explain).unwrap_or_default());
    }
}

impl Example {
    /// The same in every run. RSpec makes up the description of `it { ... }` from its outcome, so that is left out.
    fn name(&self) -> String {
        let file = self.id.trim_start_matches("./").rsplit_once('[').map_or("", |(file, _)| file);
        let is_made_up = pattern!(r"^(is expected |example at |$)").is_match(&self.description);
        let groups = self.full_description.strip_suffix(&self.description).filter(|_| is_made_up);
        let title = groups.unwrap_or(&self.full_description).trim();
        format!("{file} > {}", pattern!(r"0x[0-9a-f]{8,}").replace_all(title, "0x"))
    }
}

impl Exception {
    /// With the project's own frames, whose paths are relative by now.
    fn explain(&self) -> String {
        let own =
            self.backtrace.iter().flatten().filter(|frame| !frame.starts_with(['/', '<']) && !frame.contains("/gems/"));
        own.fold(format!("{}: {}", self.class, self.message.trim()), |text, frame| text + "\n" + frame)
    }
}
