//! A file of the findings that a team knows of, to commit for machines that remember no earlier scan.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{FindingId, FindingState, Tracked, read_text};
use crate::error::{Error, Result};
use crate::task::Severity;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Baseline {
    pub findings: Vec<Entry>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub id: FindingId,
    // The rule and the path are for whoever reviews a change to the file.
    #[serde(default)]
    rule: String,
    #[serde(default)]
    path: String,
    /// A finding that has become worse than this is new again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub severity: Option<Severity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dismissed: Option<String>,
}

impl Baseline {
    /// What a comment dismisses is left out, so that removing the comment brings the finding back.
    pub fn of(findings: Vec<Tracked>) -> Self {
        let kept = findings
            .into_iter()
            .filter(|tracked| tracked.state != FindingState::Fixed && tracked.finding.suppression.is_none());
        let entry = |Tracked { finding, dismissal, judgement, .. }| Entry {
            // The scan's own rank is not kept once a model has given another.
            severity: judgement.is_none().then_some(finding.severity),
            id: finding.id,
            rule: finding.rule,
            path: finding.path,
            dismissed: dismissal,
        };
        let mut findings: Vec<_> = kept.map(entry).collect();
        findings.sort_by(|a, b| (&a.path, &a.id).cmp(&(&b.path, &b.id)));
        Self { findings }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let refused = |why: &dyn std::fmt::Display| {
            Error::usage(format!("{} is not a baseline: {why}", path.display()))
                .hint("`runner findings export` writes one")
        };
        serde_json::from_str(&read_text(path).map_err(|error| refused(&error))?).map_err(|error| refused(&error))
    }
}
