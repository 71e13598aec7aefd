//! What a declared revision may do to a test file: change or rename its tests, but not delete or skip one.

use super::Texts;
use super::definitions::{Definition, definitions, without, words};
use crate::verify::pattern;

pub fn offence(file: &Texts) -> Option<String> {
    let [before, after] = [&file.before, &file.after].map(|code| definitions(file.language(), code));
    if file.after.trim().is_empty() && !file.before.trim().is_empty() {
        return Some("is deleted, which a revision may not do".to_owned());
    }
    let mut added = without(&after, &before);
    for lost in without(&before, &after) {
        match added.iter().position(|new| is_renamed(lost, new)) {
            Some(renamed) => drop(added.remove(renamed)),
            None => return Some(format!("loses the test `{}`, which a revision may not do", lost.title)),
        }
    }
    // A new test may have a condition under which it is skipped. No existing test may gain one.
    let in_added: usize = added.iter().map(|test| skips(test.code)).sum();
    let is_code = !before.is_empty();
    (is_code && skips(&file.after) > skips(&file.before) + in_added)
        .then(|| "skips a test that it did not skip before, which a revision may not do".to_owned())
}

/// Whether `new` keeps at least half of the words that set `old` apart from any other test.
fn is_renamed(old: &Definition, new: &Definition) -> bool {
    let common = pattern!(r"^(def|fn|func|test\w*|it|self|t|async|assert\w*|expect|eq|equal|tobe|toequal)$");
    let (mut old, new) = (words(old.code), words(new.code));
    old.retain(|word| !common.is_match(word));
    old.intersection(&new).count() * 2 >= old.len()
}

fn skips(code: &str) -> usize {
    let skip = pattern!(
        r"(?mx) \b(mark|pytest|unittest)\.(skip\w*|xfail|importorskip|expectedFailure)\b | @(skip\w*|expectedFailure)\b
          | \b[sS]kipTest\b | \b(it|test|describe|this|t|ctx)\.(skip\w*|todo|only|failing|fails|Skip\w*)\b
          | \bx(it|test|describe)\b | \b(skip|todo):\ true | \#\[ignore | @(Disabled\w*|Enabled\w+|Ignore)\b | ^\s*(skip|pending)\b[^=\n]*$
          | markTest(Skipped|Incomplete) | GTEST_SKIP | \bDISABLED_ | \bassume(True|False|That)\( | TEST_IGNORE"
    );
    skip.find_iter(code).count()
}
