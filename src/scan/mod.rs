//! The security scan: rules, findings and SARIF. It runs nothing from the project and sends nothing anywhere.

mod baseline;
mod builds;
mod catalog;

mod copied;
mod examples;
mod file;
mod finding;
mod flow;
mod judgement;
mod names;
mod prefilter;
mod program;
mod purpose;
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
mod tools;
mod tracked;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read as _};
use std::path::Path;

use rayon::prelude::*;

pub use self::baseline::Baseline;
use self::catalog::Catalogs;

pub use self::copied::is_copied;
use self::file::Read;
pub use self::file::is_library;
pub use self::finding::{Finding, FindingId, Outcome, Reviewed, SecretsOnly, Skipped};
pub use self::judgement::judgements;
pub use self::purpose::Purpose;
pub use self::rescan::{compare, rescan};
pub use self::rules::Rules;
pub use self::sarif::line_hashes;
pub use self::settings::{FailOn, ScanSettings};
pub use self::since::{merge_base, texts_at};
pub use self::source::{Source, UnplacedFinding};
pub use self::survey::{Plan, Survey};
pub use self::tools::Tool;
pub use self::tracked::{Coverage, FindingState, Judgement, Summary, Tracked, Triage};
use crate::error::{Error, Result};
use crate::lang::{self, Language};
use crate::text;
use crate::tools::{Project, ProjectPath};

const LARGEST_FILE: u64 = 32 << 20;

/// Scans the files at and below `paths` that are tracked or not ignored. Code elsewhere in the project is read too,
/// since a value may come from there.
pub fn scan(project: &Project, paths: &[ProjectPath], rules: &Rules) -> Result<Outcome> {
    let pool = deep_stacks()?;
    let read = pool.install(|| {
        let asked = entries(project, paths).map(|(start, entry)| match entry {
            Ok(entry) => read_entry(rules, &project.relative(entry.path()).unwrap_or_default(), start, &entry),
            Err(error) => Outcome::skip(start, error).into(),
        });
        asked.reduce(Read::default, Read::merge)
    });
    let is_whole = paths.contains(&ProjectPath::default());
    let mut outcome = pool.install(|| analyse(Some(project).filter(|_| !is_whole), read, rules));
    let is_asked = |path: &str| paths.iter().any(|start| Path::new(path).starts_with(start.as_str()));
    outcome.findings.retain(|finding| is_asked(&finding.path));
    let is_named = |path: &str| {
        paths
            .iter()
            .any(|start| is_copied(project.root(), start.as_str()) && Path::new(path).starts_with(start.as_str()))
    };
    for of_file in outcome.findings.chunk_by_mut(|a, b| a.path == b.path) {
        // A library's flaws are its maintainers' to fix, unless the project hands it a request.
        if is_copied(project.root(), &of_file[0].path) && !is_named(&of_file[0].path) {
            let is_reached =
                |finding: &Finding| finding.flow.first().is_some_and(|source| !is_copied(project.root(), &source.path));
            of_file
                .iter_mut()
                .filter(|finding| !is_reached(finding))
                .for_each(|finding| finding.severity = crate::task::Severity::Low);
        }
    }
    outcome
        .skipped
        .retain(|skipped| is_asked(&skipped.path) || paths.iter().any(|start| start.to_string() == skipped.path));
    Ok(outcome)
}

/// Scans texts, by path, in place of what `project` has there, with the rest of its code.
pub fn scan_texts(project: Option<&Project>, texts: &[(String, String)], rules: &Rules) -> Result<Outcome> {
    let read = texts.par_iter().map(|(path, text)| file::read(rules, path, text.clone()));
    Ok(deep_stacks()?.install(|| analyse(project, read.reduce(Read::default, Read::merge), rules)))
}

/// Follows values through the code that has been read, and through the other code of a project.
fn analyse(rest: Option<&Project>, Read { outcome, mut code }: Read, rules: &Rules) -> Outcome {
    if let Some(project) = rest {
        let (known, top): (HashSet<_>, _) =
            (outcome.read.iter().map(String::as_str).collect(), [ProjectPath::default()]);
        let files = entries(project, &top).filter_map(|(_, entry)| {
            let entry = entry.ok().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))?;
            let path = project.relative(entry.path()).filter(|path| !known.contains(path.as_str()))?.to_string();
            let may_be_code =
                lang::vendor_folder(&path).is_none() && (lang::is_code(&path) || entry.path().extension().is_none());
            let text = may_be_code.then(|| read_text(entry.path()).ok())??;
            file::code(Language::detect(&path, &text), &path, text).code.pop()
        });
        code.par_extend(files);
    }
    let mut outcome = outcome.merge(program::analyse(&Catalogs::new(rules), code));
    outcome.findings.sort_by(|a, b| (&a.path, a.line, a.column, &a.rule).cmp(&(&b.path, b.line, b.column, &b.rule)));
    outcome.skipped.sort();
    outcome.skipped.dedup();
    outcome
}

/// Everything at and below `paths`, each with the path that it was found from.
fn entries<'a>(
    project: &'a Project,
    paths: &'a [ProjectPath],
) -> impl ParallelIterator<Item = (&'a ProjectPath, Result<ignore::DirEntry, ignore::Error>)> {
    // A path inside another would be scanned twice.
    let is_inside = |path: &ProjectPath| path.folders().any(|folder| paths.contains(&folder));
    let starts: std::collections::BTreeSet<_> = paths.iter().filter(|path| !is_inside(path)).collect();
    let tracked = project.tracked_but_ignored();
    let walks = starts.into_iter().flat_map(move |start| {
        let mut walk = project.walk(start);
        for path in tracked.iter().filter(|path| path.folders().any(|folder| folder == *start)) {
            walk.add(project.absolute(path));
        }
        let mut seen = HashSet::new();
        let once =
            walk.build().filter(move |entry| entry.as_ref().map_or(true, |entry| seen.insert(entry.path().to_owned())));
        once.map(move |entry| (start, entry))
    });
    walks.par_bridge()
}

/// Threads with room to follow syntax to the deepest level allowed.
fn deep_stacks() -> Result<rayon::ThreadPool> {
    let pool = rayon::ThreadPoolBuilder::new().stack_size(64 << 20).build();
    pool.map_err(|error| Error::unfinished(format!("the scan could not start its threads: {error}")))
}

fn read_entry(rules: &Rules, path: &ProjectPath, start: &ProjectPath, entry: &ignore::DirEntry) -> Read {
    let text = match entry.file_type() {
        Some(kind) if kind.is_dir() => return Read::default(),
        Some(kind) if kind.is_file() => read_text(entry.path()),
        Some(kind) if kind.is_symlink() => Err(io::Error::other("a link, which is not followed")),
        _ => Err(io::Error::other("not a regular file")),
    };
    // What was asked for by name is scanned in full.
    let below_start = path.as_str().get(start.as_str().len()..).unwrap_or_default();
    match (text, lang::vendor_folder(below_start)) {
        (Err(error), _) => Outcome::skip(path, error).into(),
        (Ok(text), Some(folder)) => {
            let reason = "third-party code: searched for secrets only, unless it is named";
            Outcome::skip([start.as_str(), folder].concat(), reason)
                .merge(file::search(rules, None, path.as_str(), &text))
                .into()
        }
        (Ok(text), None) => file::read(rules, path.as_str(), text),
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
