//! Which findings a branch inherited, for machines that remember no earlier scan.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Finding, FindingId, Rules, scan_texts};
use crate::error::{Error, Result};
use crate::tools::{Git, Project};
use crate::{secrets, text};

/// The commit where HEAD parted from `revision`.
pub fn merge_base(project: &Project, revision: &str) -> Result<String> {
    let git = Git::at(project.root());
    git.text(&["merge-base", "--end-of-options", revision, "HEAD"]).map_err(|_| {
        let error = Error::usage(format!("--since {revision}: there is no commit in common with HEAD"));
        match git.text(&["rev-parse", "--is-shallow-repository"]).as_deref() {
            Ok("true") => error.hint(
                "this clone is shallow: run `git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`, \
                 or check out with `fetch-depth: 0`",
            ),
            Ok(_) => error
                .hint("name a branch or a commit that this clone has, such as origin/main; `git fetch` may bring it"),
            Err(_) => Error::usage("--since needs a git repository").hint("use --baseline FILE instead"),
        }
    })
}

/// Those of `findings` that the commit `base` has too, in the same file or in the one that it was renamed from.
pub fn inherited(project: &Project, base: &str, findings: &[Finding], rules: &Rules) -> Result<HashSet<FindingId>> {
    let git = Git::at(project.root());
    let renames =
        git.text(&["diff", "--no-ext-diff", "--relative", "--name-status", "-z", "-M", "--diff-filter=R", base, "--"])?;
    let renames: Vec<_> = renames.split('\0').collect();
    let old_names: HashMap<_, _> = renames.chunks_exact(3).map(|rename| (rename[2], rename[1])).collect();
    let paths: BTreeSet<_> = findings.iter().map(|finding| finding.path.as_str()).collect();
    let old_texts = paths.into_iter().filter_map(|path| {
        let blob = format!("{base}:./{}", old_names.get(path).unwrap_or(&path));
        Some((path.to_owned(), text::decode(&git.bytes(&["cat-file", "blob", &blob], &[]).ok()?).into_owned()))
    });
    let old_texts: Vec<_> = old_texts.collect();
    let old = scan_texts(&old_texts, rules)?.findings.into_iter().filter(|finding| finding.suppression.is_none());

    // Another scanner cannot be run on the old code, so its finding is as old as its line.
    let redacted: HashMap<_, _> = old_texts.iter().map(|(path, text)| (path, secrets::redact(text))).collect();
    let imported = findings.iter().filter(|finding| finding.tool.is_some() && !finding.excerpt.is_empty());
    let imported = imported.filter(|finding| {
        redacted.get(&finding.path).is_some_and(|old| old.contains(finding.excerpt.trim_matches('…')))
    });
    Ok(old.map(|finding| finding.id).chain(imported.map(|finding| finding.id.clone())).collect())
}
