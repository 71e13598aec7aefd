//! The security scan: rules, findings and SARIF. It runs nothing from the project and sends nothing anywhere.

mod baseline;
mod catalog;
mod examples;
mod file;
mod finding;
mod flow;
mod judgement;
mod names;
mod prefilter;
mod rescan;
mod rules;
pub mod sarif;
mod settings;
mod since;
mod source;
mod suppression;
mod survey;
#[cfg(test)]
mod tests;
mod tracked;
mod trim;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rayon::prelude::*;

pub use self::baseline::Baseline;
use self::file::FileScanner;
pub use self::finding::{Finding, FindingId, Outcome, Skipped};
pub use self::judgement::judgements;
pub use self::rescan::rescan;
pub use self::rules::Rules;
pub use self::settings::{FailOn, ScanSettings};
pub use self::survey::{Plan, Survey};
pub use self::tracked::{FindingState, Judgement, Summary, Tracked, Triage};
use crate::error::{Error, Result};
use crate::text;
use crate::tools::{Project, ProjectPath};

const LARGEST_FILE: u64 = 32 << 20;
/// Code in these folders is other people's, and is mended by upgrading it.
const THIRD_PARTY: &[&str] = &["node_modules", "site-packages", "vendor", "_vendor", "third_party"];

/// Scans the files at and below `paths` that are not ignored.
pub fn scan(project: &Project, paths: &[ProjectPath], rules: &Rules) -> Result<Outcome> {
    let scanner = FileScanner::new(rules);
    // A path inside another would be scanned twice.
    let is_inside = |path: &ProjectPath| path.folders().any(|folder| paths.contains(&folder));
    let starts: std::collections::BTreeSet<_> = paths.iter().filter(|path| !is_inside(path)).collect();
    let entries = starts.into_iter().flat_map(|start| project.walk(start).build().map(move |entry| (start, entry)));
    let outcomes = entries.par_bridge().map(|(start, entry)| match entry {
        Ok(entry) => scan_entry(&scanner, &project.relative(entry.path()).unwrap_or_default(), start, &entry),
        Err(error) => Outcome::skip(start, error),
    });
    let mut outcome = deep_stacks()?.install(|| outcomes.reduce(Outcome::default, Outcome::merge));
    outcome.findings.sort_by(|a, b| (&a.path, a.line, a.column).cmp(&(&b.path, b.line, b.column)));
    outcome.skipped.sort();
    outcome.skipped.dedup();
    Ok(outcome)
}

/// Scans texts, by path, that need not be on disk.
pub fn scan_texts(texts: &[(String, String)], rules: &Rules) -> Result<Outcome> {
    let scanner = FileScanner::new(rules);
    let outcomes = texts.par_iter().map(|(path, text)| scanner.scan(path, text));
    Ok(deep_stacks()?.install(|| outcomes.reduce(Outcome::default, Outcome::merge)))
}

/// Threads with room to follow syntax to the deepest level allowed.
fn deep_stacks() -> Result<rayon::ThreadPool> {
    let pool = rayon::ThreadPoolBuilder::new().stack_size(64 << 20).build();
    pool.map_err(|error| Error::unfinished(format!("the scan could not start its threads: {error}")))
}

fn scan_entry(scanner: &FileScanner<'_>, path: &ProjectPath, start: &ProjectPath, entry: &ignore::DirEntry) -> Outcome {
    match entry.file_type() {
        Some(kind) if kind.is_dir() => return Outcome::default(),
        Some(kind) if kind.is_file() => {}
        Some(kind) if kind.is_symlink() => return Outcome::skip(path, "a link, which is not followed"),
        _ => return Outcome::skip(path, "not a regular file"),
    }
    let text = match read_text(entry.path()) {
        Ok(text) => text,
        Err(error) => return Outcome::skip(path, error),
    };
    // What was asked for by name is scanned in full.
    let below_start = path.folders().take_while(|folder| folder.as_str().len() > start.as_str().len());
    match below_start.filter(|folder| THIRD_PARTY.contains(&folder.file_name())).last() {
        Some(folder) => Outcome::skip(folder, "third-party code: searched for secrets only, unless it is named")
            .merge(scanner.scan_as(None, path.as_str(), &text)),
        None => scanner.scan(path.as_str(), &text),
    }
}

/// A file's text. The error is the reason to skip it.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let size = file.metadata()?.len();
    let mut bytes = Vec::with_capacity(size.min(LARGEST_FILE) as usize + 1);
    file.by_ref().take(8000).read_to_end(&mut bytes)?;
    if text::is_binary(&bytes) {
        return Err(io::Error::other("not text"));
    }
    if size > LARGEST_FILE {
        return Err(io::Error::other(format!("larger than {} MiB", LARGEST_FILE >> 20)));
    }
    file.read_to_end(&mut bytes)?;
    Ok(text::decode(&bytes).into_owned())
}
