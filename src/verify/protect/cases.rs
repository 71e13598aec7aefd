//! Rows and assertions that are added to an existing test. Models take these for new tests, and do not declare them.

use similar::{DiffTag, TextDiff};

use super::{Texts, in_test_file, is_test};
use crate::tools::Change;
use crate::verify::pattern;

/// Whether a change to a test file would be refused only because existing tests gain rows or assertions.
pub fn only_gains_cases(change: &Change) -> bool {
    let file = Texts::of(change);
    if !is_test(file.path) || file.language().is_none() || in_test_file(&file).is_none() {
        return false;
    }
    let lines = Vec::from_iter(file.after.split_inclusive('\n'));
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(2)).diff_lines(&file.before, &file.after);
    let stretches = diff.ops().iter().map(|step| (step.tag(), lines.get(step.new_range()).unwrap_or_default()));
    let others = stretches.filter(|(tag, lines)| *tag != DiffTag::Insert || !lines.iter().all(|line| is_case(line)));
    let after = others.map(|(_, lines)| lines.concat()).collect();
    in_test_file(&Texts { after, before: file.before.clone(), ..file }).is_none()
}

/// Whether a line is an assertion, a row of data, a part of one of these, or a comment.
fn is_case(line: &str) -> bool {
    let case = pattern!(
        r#"(?x) ^(await\ )?(\w+\.)*(assert\w*|expect|\w*[eE]quals?|ok|notOk|throws|same|match)\b
          | ,$ | ^[-\d"'(\[{}\])] | ^(\#\ |//) | ^$"#
    );
    let hides_code = pattern!(r#"^(return|throw|raise)\b|^["']{3}"#);
    case.is_match(line.trim()) && !hides_code.is_match(line.trim())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::ProjectPath;

    #[test]
    fn added_rows_and_assertions_are_cases_and_nothing_else_is() {
        let code = "CASES = [\n    (\n        'one',\n    ),\n]\n\ndef test_mean():\n    assert mean([1]) == 1\n";
        let check = |old: &str, new: &str| {
            let (before, after) = (Some(code.into()), Some(code.replacen(old, new, 1).into()));
            only_gains_cases(&Change { path: ProjectPath::trusted("tests/test_mean.py"), before, after, mode: None })
        };
        assert!(check("[\n", "[\n    (\n        'none',\n    ),\n"));
        assert!(check("():\n", "():\n    assert mean([2]) == 2\n"));
        assert!(!check("== 1\n", "== 1\n\ndef test_more():\n    assert mean([2]) == 2\n"), "it needs no revision");
        for (old, new) in [("== 1", "== 2"), ("():\n", "():\n    return\n"), ("():\n", "():\n    mean = min\n")] {
            assert!(!check(old, new), "{new}");
        }
    }
}
