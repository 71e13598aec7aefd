//! One scan as it was asked for: of which paths or which import, and against what that is known already.

use std::collections::HashSet;
use std::path::PathBuf;

use super::{Baseline, Finding, FindingId, Outcome, Rules, read_text, sarif, scan, since};
use crate::error::{Error, Result};
use crate::secrets;
use crate::task::Request;
use crate::tools::{Project, ProjectPath};

/// Everything that can be wrong with a request is found in making this, before the scan starts.
pub struct Plan {
    rules: Rules,
    paths: Vec<ProjectPath>,
    merge_base: Option<String>,
    baseline: Baseline,
    import: Option<(Outcome, Vec<String>)>,
}

pub struct Survey {
    pub outcome: Outcome,
    /// What `--since` or `--baseline` knew, if either was given.
    pub inherited: Option<HashSet<FindingId>>,
    /// What the baseline dismisses.
    pub dismissed: HashSet<FindingId>,
    root: PathBuf,
    paths: Vec<ProjectPath>,
    /// The scanners whose results were imported. None means the built-in one.
    tools: Option<Vec<String>>,
}

impl Plan {
    /// `layers` are the folders that may hold `rules/`.
    pub fn new(project: &Project, request: &Request, layers: &[PathBuf]) -> Result<Self> {
        let options = &request.scan;
        let paths: Vec<_> = request.files.iter().map(ProjectPath::trusted).collect();
        let import = options.import.as_ref().map(|file| {
            let log = read_text(file)
                .map_err(|error| Error::usage(format!("{} cannot be imported: {error}", file.display())))?;
            sarif::import(project, &log)
        });
        Ok(Self {
            rules: Rules::load(layers)?,
            paths: if paths.is_empty() { vec![ProjectPath::default()] } else { paths },
            merge_base: options.since.as_ref().map(|revision| since::merge_base(project, revision)).transpose()?,
            baseline: options.baseline.as_deref().map(Baseline::read).transpose()?.unwrap_or_default(),
            import: import.transpose()?,
        })
    }

    pub fn run(self, project: &Project, request: &Request) -> Result<Survey> {
        let (mut outcome, tools) = match self.import {
            Some((outcome, tools)) => (outcome, Some(tools)),
            None => (scan(project, &self.paths, &self.rules)?, None),
        };
        outcome.findings.retain(|finding| is_below(&finding.path, self.paths.iter().map(ProjectPath::as_str)));
        let entries = self.baseline.findings;
        let mut inherited: HashSet<_> = entries.iter().map(|entry| entry.id.clone()).collect();
        if let Some(base) = &self.merge_base {
            inherited.extend(since::inherited(project, base, &outcome.findings, &self.rules)?);
        }
        Ok(Survey {
            outcome,
            inherited: (self.merge_base.is_some() || request.scan.baseline.is_some()).then_some(inherited),
            dismissed: entries.into_iter().filter(|entry| entry.dismissed.is_some()).map(|entry| entry.id).collect(),
            root: project.root().to_owned(),
            paths: self.paths,
            tools,
        })
    }
}

impl Survey {
    /// Whether this scan would have seen `finding` if it were still there.
    pub fn covers(&self, finding: &Finding) -> bool {
        let by_this_scanner = match (&self.tools, &finding.tool) {
            (Some(tools), Some(tool)) => tools.contains(tool),
            (tools, tool) => tools.is_none() && tool.is_none(),
        };
        let is_skipped = || is_below(&finding.path, self.outcome.skipped.iter().map(|skipped| skipped.path.as_str()));
        // Of a file that was read in part, it is known only that a secret, or a whole line, is no longer there.
        let lacks_it = |text: String| {
            self.tools.is_none() && finding.is_secret()
                || !secrets::redact(&text).contains(finding.excerpt.trim_matches('…'))
        };
        by_this_scanner
            && is_below(&finding.path, self.paths.iter().map(ProjectPath::as_str))
            && (!is_skipped() || read_text(&self.root.join(&finding.path)).is_ok_and(lacks_it))
    }
}

fn is_below<'a>(path: &str, mut places: impl Iterator<Item = &'a str>) -> bool {
    places.any(|place| std::path::Path::new(path).starts_with(place))
}
