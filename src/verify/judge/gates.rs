//! Linters and type checkers. One that passed has to pass, and one that the task is to satisfy gives the proof.

use super::tidy::paths;
use super::{FAILURE_BYTES, Trial};
use crate::config::Check;
use crate::task::{Cause, Reason};
use crate::text;
use crate::tools::Exit;
use crate::verify::evidence::{Author, Proof, gist};
use crate::verify::run::{Run, Stage};
use crate::verify::{Suite, pattern};

impl Trial<'_> {
    /// Returns a refusal that stands unless something else proves the edit: a gate that the task is about still fails.
    pub(super) async fn gates(&mut self) -> Result<Option<Reason>, Reason> {
        let (mut unmended, gates) = (None, &self.tester.checks.gates);
        for gate in gates {
            match self.baseline.gates.iter().find(|(red, _)| red == gate) {
                Some((_, before)) => unmended = self.gate_to_mend(gate, before).await?.or(unmended),
                None => self.gate_to_keep(gate).await?,
            }
        }
        if let Some(path) = self.edit.changes_lint_settings().filter(|_| !gates.is_empty()) {
            self.evidence.doubts.push(format!("the edit changes the rules that the gates check by, in {path}"));
        }
        Ok(unmended)
    }

    /// The old code is checked only if the new code fails.
    async fn gate_to_keep(&mut self, gate: &Check) -> Result<(), Reason> {
        let Some(command) = gate.for_files(&paths(self.edit.all, |change| &change.after)) else { return Ok(()) };
        let after = self.run(&Suite::at_top(&command), Stage::GateAfter, self.edit.all.to_vec()).await?;
        if after.exit.success() {
            self.evidence.gates.push(command);
            return Ok(());
        }
        if matches!(after.exit, Exit::Code(126 | 127)) {
            self.note(format!("`{command}` cannot start, so it checked nothing: {}", finding(&after)));
            return Ok(());
        }
        let before = match gate.for_files(&paths(self.edit.all, |change| &change.before)) {
            Some(command) => Some(self.run(&Suite::at_top(&command), Stage::GateBefore, Vec::new()).await?),
            None => None,
        };
        let Some(before) = before.filter(|before| !before.exit.success()) else {
            self.output = output(&after);
            return Err(Reason::new(
                Cause::Regression,
                format!("`{command}` passed before the edit and now fails: {}", finding(&after)),
            ));
        };
        let grew = if findings(&after) > findings(&before) { ", and it now reports more" } else { "" };
        self.note(format!(
            "`{command}` failed before the edit too, so it is not held against it{grew}: {}",
            finding(&after)
        ));
        Ok(())
    }

    async fn gate_to_mend(&mut self, gate: &Check, before: &Run) -> Result<Option<Reason>, Reason> {
        let command = gate.for_project();
        let after = self.run(&Suite::at_top(&command), Stage::GateAfter, self.edit.all.to_vec()).await?;
        if after.exit.success() {
            match self.edit.silences_a_linter() {
                Some(comment) => {
                    self.evidence.doubts.push(format!("`{command}` passes, but the edit silences it with `{comment}`"))
                }
                None => self.evidence.proofs.push(Proof {
                    test: command.clone(),
                    author: Author::Gate,
                    failure: finding(before),
                }),
            }
            self.evidence.gates.push(command);
        } else if findings(&after) < findings(before) {
            self.evidence.doubts.push(format!("`{command}` reports less, but still fails: {}", finding(&after)));
        } else {
            self.output = output(&after);
            return Ok(Some(Reason::new(Cause::NothingFixed, format!("`{command}` still fails: {}", finding(&after)))));
        }
        Ok(None)
    }
}

fn output(run: &Run) -> String {
    text::head_and_tail(run.output.trim(), FAILURE_BYTES).into_owned()
}

/// A line that points at a place in a file, as nearly every linter prints one for each finding.
fn place() -> &'static regex::Regex {
    pattern!(r"(?m)^.*(\w\.\w+[:(]\d+|^ +\d+:\d+ ).*$")
}

fn findings(run: &Run) -> usize {
    place().find_iter(&run.output).count()
}

pub fn finding(run: &Run) -> String {
    finding_in(&run.output)
}

pub fn finding_in(output: &str) -> String {
    let line = place().find(output).map(|line| line.as_str().trim()).filter(|line| !line.starts_with("-->"));
    line.map_or_else(|| gist(output), |line| text::headline(line, 200))
}
