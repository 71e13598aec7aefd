//! A report for the terminal.

use super::Report;
use crate::text;

impl Report {
    /// The outcome in one line.
    pub fn line(&self) -> String {
        let verdict = self.verdict.map(|verdict| format!(" ({verdict})")).unwrap_or_default();
        let about = text::headline(self.reason.as_ref().unwrap_or(&self.description), 300);
        text::printable(&format!("task {} {}{verdict}: {about}", self.id, self.state))
    }

    pub fn text(&self) -> String {
        let mut lines = vec![self.line()];
        lines.extend([&self.reason, &self.hint, &self.summary].into_iter().flatten().cloned());
        if let Some(body) = &self.body {
            lines.push(body.diff.clone());
            if let Some(evidence) = &body.evidence {
                lines.extend(evidence.commands.iter().cloned());
                lines.extend(
                    evidence
                        .proofs
                        .iter()
                        .map(|proof| format!("{} by {}: {}", proof.test, proof.author, proof.failure)),
                );
                lines.extend(evidence.notes.iter().cloned());
            }
            lines.extend(body.steps.iter().map(|step| format!("{} {} ms {}", step.name, step.ms, step.detail)));
            lines.extend(body.notes.iter().chain(&body.next).cloned());
        }
        text::printable(&lines.join("\n")) + "\n"
    }
}
