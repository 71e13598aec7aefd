//! Changes as a diff: exact for `git apply`, or masked for reading.

use similar::{Algorithm, ChangeTag};

use crate::secrets::Masks;
use crate::tools::Change;
use crate::{source, text};

/// A diff with the real bytes, which `git apply` takes.
pub fn patch(changes: &[Change]) -> Vec<u8> {
    changes.iter().flat_map(|change| file_diff(change, change.before.as_deref(), change.after.as_deref())).collect()
}

/// A diff for people and models. Whole files are masked first, since a secret may start above a hunk.
pub fn diff(changes: &[Change], masks: &Masks) -> String {
    let one = |change: &Change| {
        let shown = |bytes: &Option<Vec<u8>>| {
            bytes.as_ref().map(|bytes| match text::is_binary(bytes) {
                true => format!("({} bytes that are not text)\n", bytes.len()).into_bytes(),
                false => masks
                    .mask_file(change.path.as_str(), &source::decode(change.path.as_str(), bytes))
                    .as_bytes()
                    .to_vec(),
            })
        };
        let diff = file_diff(change, shown(&change.before).as_deref(), shown(&change.after).as_deref());
        String::from_utf8_lossy(&diff).into_owned()
    };
    changes.iter().map(one).collect()
}

fn file_diff(change: &Change, before: Option<&[u8]>, after: Option<&[u8]>) -> Vec<u8> {
    let [a, b] = ["a", "b"].map(|side| quoted(&format!("{side}/{}", change.path)));
    let mode = if change.mode.is_some_and(|mode| mode & 0o100 != 0) { "100755" } else { "100644" };
    let mut header = format!("diff --git {a} {b}\n");
    match (before, after) {
        (None, _) => header += &format!("new file mode {mode}\n"),
        (_, None) => header += &format!("deleted file mode {mode}\n"),
        _ => {}
    }
    let [old, new] =
        [before, after].map(|side| side.unwrap_or_default().split_inclusive(|byte| *byte == b'\n').collect::<Vec<_>>());
    let deadline = std::time::Instant::now().checked_add(super::DIFF_PATIENCE);
    let hunks =
        similar::group_diff_ops(similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline), 3);
    if !hunks.is_empty() {
        // Git ends a name that has a space in it with a tab.
        let name = |side: Option<_>, name: &str| {
            side.map_or("/dev/null".into(), |_| name.to_owned() + if name.contains(' ') { "\t" } else { "" })
        };
        header += &format!("--- {}\n+++ {}\n", name(before, &a), name(after, &b));
    }
    let mut diff = header.into_bytes();
    for hunk in hunks {
        diff.extend(format!("{}\n", similar::udiff::UnifiedHunkHeader::new(&hunk)).bytes());
        for line in hunk.iter().flat_map(|operation| operation.iter_changes(&old, &new)) {
            diff.push(match line.tag() {
                ChangeTag::Equal => b' ',
                ChangeTag::Delete => b'-',
                ChangeTag::Insert => b'+',
            });
            diff.extend(line.value());
            if !line.value().ends_with(b"\n") {
                diff.extend(b"\n\\ No newline at end of file\n");
            }
        }
    }
    diff
}

fn quoted(name: &str) -> String {
    let special = |c: char| c.is_ascii_control() || c == '"' || c == '\\';
    if !name.contains(special) {
        return name.to_owned();
    }
    let escaped = name.chars().map(|c| if special(c) { format!("\\{:03o}", c as u8) } else { c.to_string() });
    format!("\"{}\"", escaped.collect::<String>())
}
