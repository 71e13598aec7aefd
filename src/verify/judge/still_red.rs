//! Refusals for tests that failed before the edit and fail after it.

use crate::task::{Cause, Reason, TaskId};
use crate::verify::compare::Comparison;
use crate::verify::evidence::{gist, listed};
use crate::verify::pattern;
use crate::verify::protect::words;

/// Whether each of these tests fails just as it did before the edit, and the task does not speak of it.
pub fn are_unrelated(tests: &[String], runs: &Comparison, task: Option<&str>) -> bool {
    let failure = |run: &crate::verify::run::Run, test: &String| {
        let (_, case) = run.report.red().find(|(name, _)| *name == test)?;
        Some(
            pattern!(r"0x[0-9a-f]+|/tmp/\S+|[\d.]+ ?m?s\b|duration_ms: \S+")
                .replace_all(&gist(&case.output), "")
                .into_owned(),
        )
    };
    let is_unrelated = |test: &String| {
        task.is_some_and(|task| !mentions(task, test)) && failure(runs.old, test) == failure(runs.new, test)
    };
    !tests.is_empty() && tests.iter().all(is_unrelated)
}

/// Whether the task uses at least half of the words in the test's title. Word endings are ignored.
fn mentions(task: &str, test: &str) -> bool {
    let stems = |text: &str| {
        let spaced = pattern!(r"([a-z])([A-Z])").replace_all(text, "$1 $2");
        let telling = words(&spaced)
            .into_iter()
            .filter(|word| word.len() > 2 && !pattern!("^(tests?|the|and|with|for|not|should|when)$").is_match(word));
        telling
            .map(|word| word.trim_end_matches('s').chars().take(5).collect::<String>())
            .collect::<std::collections::HashSet<_>>()
    };
    let bare = pattern!(r"\[.*\]$").replace(test, "");
    let title = stems(pattern!(r"::| > |\.").split(&bare).last().unwrap_or(test));
    title.intersection(&stems(task)).count() * 2 >= title.len().max(1)
}

/// Adds to the refusal of a `--test` command that its failures are old ones.
pub fn unrelated(reason: Reason, is_proven: bool, task: TaskId) -> Reason {
    let more = if is_proven {
        "and the edit is otherwise proven, so no further call is made"
    } else {
        "and no test shows what the edit fixes: if they are not part of the task, add one that does"
    };
    Reason {
        message: format!("{}. These failed in the same way before, {more}", reason.message),
        is_final: is_proven,
        ..reason
    }
    .hint(format!("`runner retry {task} --same-reply --accept-red --run` keeps this edit all the same, for free"))
}

pub fn nothing_fixed(still_red: &[String]) -> Reason {
    if still_red.is_empty() {
        let reason = Reason::new(Cause::NothingFixed, "the test command failed before the edit and still fails");
        return reason.hint("if that failure is not what this task is about, give a narrower command with --test");
    }
    let lines: String =
        still_red.iter().take(50).map(|test| format!("    {},\n", toml::Value::from(test.as_str()))).collect();
    Reason::new(Cause::NothingFixed, format!("no failing test turned green; still red: {}", listed(still_red))).hint(
        format!(
            "if these fail for another reason, put this in .runner/config.toml:\n[test]\nknown_failing = [\n{lines}]"
        ),
    )
}
