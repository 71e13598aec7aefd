//! What one run of a test command showed, whichever runner printed it.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::text;

/// The output that is kept for one failure.
const OUTPUT_LIMIT: usize = 16 << 10;

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Passed,
    Skipped,
    Failed,
    FailedInSetup,
}

impl Status {
    pub fn is_failure(self) -> bool {
        self >= Self::Failed
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub status: Status,
    pub output: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Report {
    pub tests: BTreeMap<String, Case>,
    /// Files, packages and classes that did not build, load, set up or finish. They are not tests.
    pub broken: BTreeMap<String, Case>,
    /// Tests that a summary counted, named or not.
    pub counted_passed: usize,
    pub counted_skipped: usize,
    pub counted_failed: usize,
    /// The runner said how many tests there were, so that a lost line can be noticed.
    pub has_totals: bool,
    /// Results that the runner announced and that could not be found in what it wrote.
    pub missing_results: usize,
    /// A runner that we know spoke, if only to say that it found no tests.
    pub recognised: bool,
    /// The runner is in a mode in which it names every test.
    pub verbose: bool,
    /// Passing tests are neither named nor counted.
    pub uncounted: bool,
    /// Some "test" is only a process that exited with status 0.
    pub trusts_status: bool,
    /// A failure kept later tests from running.
    pub stopped_early: bool,
    /// Failures that were taken out because the settings list them.
    pub known_failures: usize,
    #[serde(skip)]
    namesakes: HashMap<String, usize>,
}

impl Report {
    /// Adds the totals of a runner's summary. Every reader calls this or [`Self::expect_results`]: a failing run that
    /// has no totals does not count.
    pub fn count(&mut self, passed: usize, failed: usize, skipped: usize) {
        (self.recognised, self.has_totals) = (true, true);
        self.counted_passed += passed;
        self.counted_failed += failed;
        self.counted_skipped += skipped;
    }

    /// Notes how many results of some kind the runner announced, and how many of them the reader found.
    pub fn expect_results(&mut self, announced: usize, found: usize) {
        (self.recognised, self.has_totals) = (true, true);
        self.missing_results += announced.saturating_sub(found);
    }

    /// Failures that the totals count, and that have no name.
    pub fn unnamed_failures(&self) -> usize {
        self.counted_failed.saturating_sub(self.red().count() + self.known_failures)
    }

    /// Completes a report that was read from a file with what only the run's printed output shows.
    pub fn add_printed(&mut self, printed: Self, run_failed: bool) {
        for (name, case) in printed.red().filter(|(_, case)| !case.output.is_empty()) {
            let own = self.tests.get_mut(name).or(self.broken.get_mut(name));
            own.into_iter().filter(|own| own.status.is_failure()).for_each(|own| own.clone_from(case));
        }
        self.stopped_early |= printed.stopped_early;
        let outside_tests = printed.broken.into_iter().filter(|(name, _)| run_failed && !self.tests.contains_key(name));
        self.broken.extend(outside_tests);
    }

    /// For runners that list each test once: a repeated name is another test, and gets a number.
    pub fn add(&mut self, name: &str, status: Status, output: &str) {
        let seen = self.namesakes.entry(name.to_owned()).or_default();
        *seen += 1;
        let name = if *seen == 1 { name.to_owned() } else { format!("{name} #{seen}") };
        self.note(&name, status, output);
    }

    /// For runners that mention a test several times: the worst status stands, so a printed "pass" hides nothing.
    pub fn note(&mut self, name: &str, status: Status, output: &str) {
        merge(&mut self.tests, name, status, output);
    }

    /// Gives a failure's output to the test of that name that failed, or records it if there is none.
    pub fn explain(&mut self, name: &str, output: &str) {
        let namesakes = (2..=self.namesakes.get(name).map_or(1, |n| (*n).min(100))).map(|n| format!("{name} #{n}"));
        let failed = |name: &String| self.status(name).is_some_and(Status::is_failure);
        let name = [name.to_owned()].into_iter().chain(namesakes).find(failed).unwrap_or_else(|| name.to_owned());
        self.note(&name, Status::Failed, output);
    }

    pub fn did_not_load(&mut self, name: &str, output: &str) {
        merge(&mut self.broken, name, Status::Failed, output);
    }

    pub fn did_not_set_up(&mut self, name: &str, output: &str) {
        merge(&mut self.broken, name, Status::FailedInSetup, output);
    }

    /// Takes out the tests that count for nothing.
    pub fn leave_out(&mut self, known: impl Fn(&str) -> bool) {
        self.stopped_early |= self.broken.keys().any(|name| known(name));
        for cases in [&mut self.tests, &mut self.broken] {
            for (_, case) in cases.extract_if(.., |name, _| known(name)) {
                match case.status {
                    Status::Passed => self.counted_passed = self.counted_passed.saturating_sub(1),
                    Status::Skipped => self.counted_skipped = self.counted_skipped.saturating_sub(1),
                    Status::Failed | Status::FailedInSetup => self.known_failures += 1,
                }
            }
        }
    }

    pub fn status(&self, name: &str) -> Option<Status> {
        self.tests.get(name).map(|case| case.status)
    }

    pub fn named(&self, status: Status) -> impl Iterator<Item = &String> {
        self.tests.iter().filter(move |(_, case)| case.status == status).map(|(name, _)| name)
    }

    pub fn failed(&self) -> impl Iterator<Item = (&String, &Case)> {
        self.tests.iter().filter(|(_, case)| case.status.is_failure())
    }

    /// What did not load, then what failed.
    pub fn red(&self) -> impl Iterator<Item = (&String, &Case)> {
        self.broken.iter().chain(self.failed())
    }

    pub fn passed(&self) -> usize {
        self.counted_passed.max(self.named(Status::Passed).count())
    }

    pub fn skipped(&self) -> usize {
        self.counted_skipped.max(self.named(Status::Skipped).count())
    }

    /// Whether a test that is not named may have passed.
    pub fn hides_passes(&self) -> bool {
        self.uncounted || self.counted_passed > self.named(Status::Passed).count()
    }

    /// Whether there may be tests that this run never reached.
    pub fn is_partial(&self) -> bool {
        self.stopped_early || !self.broken.is_empty()
    }
}

fn merge(cases: &mut BTreeMap<String, Case>, name: &str, status: Status, output: &str) {
    let case = cases.entry(name.to_owned()).or_insert(Case { status, output: String::new() });
    case.status = case.status.max(status);
    if status.is_failure() && case.output.len() < OUTPUT_LIMIT && !output.trim().is_empty() {
        case.output += &text::head_and_tail(output.trim_start_matches('\n').trim_end(), OUTPUT_LIMIT);
        case.output.push('\n');
    }
}
