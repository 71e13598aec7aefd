//! The test of a security fix: scan the changed files before and after it.

use std::collections::HashMap;

use super::{Finding, Rules, scan_texts, suppression};
use crate::task::{Cause, Reason};
use crate::text;
use crate::tools::Change;

/// Whether `changes` remove `target`, bring no other finding, and hide nothing behind a comment. An imported finding
/// cannot be looked for again, so of that one it asks only that its file be changed.
pub fn rescan(target: &Finding, changes: &[Change], rules: &Rules) -> Result<(), Reason> {
    let refused = |message: String| Err(Reason::new(Cause::FindingRemains, message));
    let texts = |side: fn(&Change) -> Option<&[u8]>| -> Vec<_> {
        let decoded = |change| text::decode(side(change).unwrap_or_default()).into_owned();
        changes.iter().map(|change| (change.path.as_str().to_owned(), decoded(change))).collect()
    };
    let (old, new) = (texts(|change| change.before.as_deref()), texts(|change| change.after.as_deref()));
    if let Some(((path, _), _)) =
        old.iter().zip(&new).find(|(old, new)| suppression::count(&new.1) > suppression::count(&old.1))
    {
        return refused(format!(
            "the edit adds a suppression comment to {path}, which hides a finding and mends nothing"
        ));
    }

    let (before, after) = (scan_texts(&old, rules)?, scan_texts(&new, rules)?);
    if let Some(unread) = after.skipped.iter().find(|skipped| !before.skipped.contains(skipped)) {
        return refused(format!("after the edit, the rescan cannot read all of {}: {}", unread.path, unread.reason));
    }
    let (before, after) = (before.findings, after.findings);
    // Twins are counted, since removing one renames the next.
    let mut removed: HashMap<&str, isize> = HashMap::new();
    for (findings, sign) in [(&before, 1), (&after, -1)] {
        for finding in findings.iter().filter(|finding| finding.suppression.is_none()) {
            *removed.entry(finding.id.content()).or_default() += sign;
        }
    }
    let removed = |finding: &Finding| removed.get(finding.id.content()).copied().unwrap_or_default();
    if let Some(added) = after.iter().find(|finding| removed(finding) < 0) {
        return refused(format!("the rescan shows a finding at {}:{}: {}", added.path, added.line, added.message));
    }
    let is_gone = match target.tool {
        Some(_) => old.iter().any(|(path, _)| *path == target.path),
        None => removed(target) > 0,
    };
    if !is_gone {
        return refused(format!(
            "the edit does not remove the finding at {}:{}: {}",
            target.path, target.line, target.message
        ));
    }
    Ok(())
}
