//! Other scanners, as `[[scan.tools]]` names them: running one, and joining its findings with those found so far.

use std::collections::HashMap;
use std::time::Duration;

use serde::Deserialize;

use super::sarif::{self, Import};
use super::{Finding, suppression};
use crate::text;
use crate::tools::{Command, Confinement, Exit, Project};

const LONGEST_RUN: Duration = Duration::from_secs(30 * 60);
const LARGEST_LOG: usize = 128 << 20;
/// CWEs that scanners use for one and the same flaw.
const SAME_FLAW: &[&[u32]] = &[
    &[77, 78],
    &[94, 95, 96, 1336],
    &[22, 23, 73],
    &[79, 80],
    &[327, 328, 916],
    &[330, 338],
    &[259, 321, 798],
    &[345, 347],
];
/// Parts of the names of the files that tell scanners what to leave out.
const SETTINGS_FILES: &[&str] = &[
    "ignore",
    "osv-scanner",
    "semgrep",
    "bandit",
    "trivy",
    "grype",
    "gitleaks",
    "zizmor",
    "snyk",
    "checkov",
    "codeql",
];

/// A command that prints SARIF.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    pub name: String,
    pub command: String,
}

impl Tool {
    /// What the tool finds in `project`. If it fails, that is in the result, with any findings that it gave.
    pub async fn run(&self, project: &Project, confinement: &Confinement) -> Import {
        let failed = |why: String| Import { failures: vec![format!("{} {why}", self.name)], ..Import::default() };
        let command = Command::shell(&self.command).timeout(LONGEST_RUN).output_limit(LARGEST_LOG);
        let output = match confinement.apply(command).run().await {
            Ok(output) => output,
            Err(error) => return failed(format!("could not be started: {error}")),
        };
        let said = output.stderr.lines().rfind(|line| !line.trim().is_empty());
        let said = said.map(|line| format!(": {}", text::printable(&text::headline(line, 300)))).unwrap_or_default();
        let status = match output.exit {
            Exit::Code(status) => status,
            Exit::TimedOut => return failed(format!("ran for more than {} minutes", LONGEST_RUN.as_secs() / 60)),
            _ => return failed(format!("was stopped{said}")),
        };
        match sarif::import(project, &output.stdout, Some(&self.name)) {
            Err(_) if output.truncated => failed(format!("printed more than {} MiB", LARGEST_LOG >> 20)),
            Err(_) => failed(format!("printed no SARIF, and exited with {status}{said}")),
            // Many scanners exit with an error to say that they have found something.
            Ok(import) if status != 0 && import.results == 0 && import.failures.is_empty() => {
                failed(format!("exited with {status}{said}"))
            }
            Ok(import) => import,
        }
    }

    /// Whether a change to `path` could hide a finding from this tool.
    pub fn is_configured_by(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
        let mut arguments =
            self.command.split([' ', '=', '"', '\'']).map(|word| word.trim_start_matches("./").trim_end_matches('/'));
        let is_named = arguments.any(|word| !word.is_empty() && std::path::Path::new(path).starts_with(word));
        !crate::lang::is_code(path) && (is_named || SETTINGS_FILES.iter().any(|word| name.contains(word)))
    }
}

/// Adds those of one scanner's findings that are not `known` already. A double keeps the higher severity.
pub fn join(known: &mut Vec<Finding>, theirs: Vec<Finding>) {
    let mut by_path = HashMap::<_, Vec<_>>::new();
    known.iter().enumerate().for_each(|(index, finding)| by_path.entry(finding.path.clone()).or_default().push(index));
    for finding in theirs {
        match by_path.get(&finding.path).into_iter().flatten().find(|&&index| is_double(&known[index], &finding)) {
            Some(&index) => known[index].severity = known[index].severity.max(finding.severity),
            None => known.push(finding),
        }
    }
}

fn is_double(ours: &Finding, theirs: &Finding) -> bool {
    // Every finding about a whole file is on its first line.
    if ours.is_about_whole_file() || theirs.is_about_whole_file() {
        return (&ours.rule, &ours.message) == (&theirs.rule, &theirs.message);
    }
    let number = |finding: &Finding| finding.cwe.as_ref()?.trim_start_matches("CWE-").parse::<u32>().ok();
    let is_same_flaw = match (number(ours), number(theirs)) {
        (Some(a), Some(b)) if a == b || SAME_FLAW.iter().any(|cwes| cwes.contains(&a) && cwes.contains(&b)) => true,
        (cwe, _) => suppression::is_check_for(&theirs.rule, cwe) && (theirs.cwe.is_none() || theirs.line == ours.line),
    };
    is_same_flaw && theirs.line <= ours.end_line && ours.line <= theirs.end_line
}
