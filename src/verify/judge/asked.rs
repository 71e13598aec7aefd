//! What a task names has to be done. No other test proves it.

use super::{Trial, still_red};
use crate::lang;
use crate::task::{Cause, Reason};
use crate::verify::evidence::{Author, listed};
use crate::verify::pattern;
use crate::verify::report::Status;
use crate::verify::suite::Selection;
use crate::verify::suite::title;

impl Trial<'_> {
    pub(super) fn check_what_was_asked(&mut self) -> Result<(), Reason> {
        let (task, red) = (&self.tester.task, &self.evidence.still_red);
        if self.wants_green && !red.is_empty() && !self.accepts_red {
            return Err(still_red::not_green(red));
        }
        let unmet: Vec<&String> = red.iter().filter(|test| sentences(task).any(|said| names(said, test))).collect();
        if !unmet.is_empty() && !self.accepts_red {
            let message = format!("the task names a test that still fails: {}", listed(unmet));
            return Err(Reason::new(Cause::TestsFailed, message).hint(still_red::keep_anyway(self.task_id)));
        }

        let demands: Vec<&str> = sentences(task).filter(|said| asks_for_a_pass(said)).collect();
        let is_demanded = |test: &str| demands.iter().any(|said| names(said, test));
        let results = self.runs.iter().flat_map(|(_, _, after)| &after.report.tests);
        let demanded: Vec<(&String, Status)> =
            results.filter(|(test, _)| is_demanded(test)).map(|(test, case)| (test, case.status)).collect();
        let is_proved = self.evidence.proofs.iter().any(|proof| is_demanded(&proof.test));
        let has_run = |name: &String| {
            demanded.iter().any(|(test, status)| test.contains(name) && *status != Status::Skipped)
                || self.runs.iter().any(|(_, _, after)| after.report.hides_passes() || !after.is_read())
        };
        let is_in_project = |name: &String| {
            !Selection::of_tests(self.tester.project(), self.baseline.files(), [name].into_iter()).files.is_empty()
        };
        let words =
            demands.iter().flat_map(|said| pattern!(r"\b(test_\w+|Test[A-Z]\w*)\b(\.\w+)?").captures_iter(said));
        let words = words.filter(|found| found.get(2).is_none()).map(|found| found[1].to_owned());
        let unrun: Vec<String> = words.filter(|name| !has_run(name) && is_in_project(name)).collect();

        if !unrun.is_empty() {
            self.doubt(format!("the task names a test that did not run: {}", listed(&unrun)));
        } else if !demanded.is_empty() && !is_proved && !demanded.iter().any(|(test, _)| self.is_written(test)) {
            let names = listed(demanded.iter().map(|(test, _)| *test));
            self.evidence.proofs.retain(|proof| matches!(proof.author, Author::Scan | Author::Gate));
            self.note(format!("the task names {names}, which was not shown to fail on the old code"));
        } else if self.wants_green && !self.edit.is_revised() && !self.edit.has_permitted_test_edits() {
            self.evidence.proofs.retain(|proof| proof.author != Author::Model);
        }
        Ok(())
    }
}

/// Whether the task says something like "make all the tests pass", among other things.
pub fn asks_for_green(task: &str) -> bool {
    let asks = pattern!(
        r"(?i)\b(make|get|turn) (all |the |our |whole |of )*(tests|test suite|suite|CI) (to )?(pass|passing|green)( again)?[.!]?$"
    );
    let makes_an_exception = pattern!(r"(?i)\b(except|apart from|ignore|unrelated)\b").is_match(task);
    !makes_an_exception && sentences(task).any(|said| asks.is_match(said))
}

/// The task's sentences, without those that tell us to leave a test alone.
fn sentences(task: &str) -> impl Iterator<Item = &str> {
    let excuses = pattern!(
        r"(?i)\b(ignore|unrelated|leave|known|flaky|except|apart from|not part|out of scope|never mind|don.t (fix|touch|worry)|do not (fix|touch|worry)|(may|can|will) (stay|still|keep|go on))\b"
    );
    pattern!(r"[.!?]\s+|\n").split(task).map(str::trim).filter(|said| !excuses.is_match(said))
}

fn asks_for_a_pass(said: &str) -> bool {
    pattern!(r"(?i)\b(make|get|turn)\b.*\b(pass|passing|green)\b|\bfix (the )?(failing |broken )?`?\S*test|\b(fails?|failing|failed|is red)\b")
        .is_match(said)
}

/// Whether the sentence names this test, by its title or by its file.
fn names(said: &str, test: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let follows = |text: &'_ str, word: &str| -> Vec<String> {
        let whole = text.match_indices(word).filter(|(at, _)| !word.is_empty() && !text[..*at].ends_with(is_word));
        whole.map(|(at, _)| text[at + word.len()..].to_owned()).filter(|rest| !rest.starts_with(is_word)).collect()
    };
    let title = title(test);
    // A plain title such as "sums" may be in the task by chance.
    let is_telling = pattern!(r"^[tT]est\w|_test$").is_match(title)
        || title.contains([' ', '_']) && pattern!(r"(?i)\b(test|spec)\b|\bpass\b").is_match(said)
        || [format!("test {title}"), format!("{title} test"), format!("{title} pass")]
            .iter()
            .any(|phrase| said.replace(['`', '"', '\''], "").contains(phrase));
    let is_this_case = |rest: &String| match rest.split_once(']').filter(|_| rest.starts_with('[')) {
        Some((parameters, _)) => test.contains(&format!("{parameters}]")),
        None => !rest.starts_with(".py"),
    };
    let files = pattern!(r"([\w./-]*?([\w-]+)(?:\.test|\.spec)?\.[a-z]{2,3})\b(:)?").captures_iter(said);
    let mut files = files.filter(|file| file.get(3).is_none() && lang::is_code(&file[1]) && lang::is_test(&file[1]));
    is_telling && follows(said, title).iter().any(is_this_case)
        || asks_for_a_pass(said)
            && !pattern!(r"(?i)\b(add|write|new)\b|\btest_\w+( |`|$)").is_match(said)
            && files.any(|file| !follows(test, &file[2]).is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_names_a_test_by_its_title_or_its_file() {
        let python = "tests/test_cart.py::test_total[eur]";
        for (task, test, is_named) in [
            ("make test_total pass", python, true),
            ("FAILED tests/test_cart.py::test_total[eur] - assert 1 == 2", python, true),
            ("Make tests/test_cart.py pass.", "tests.test_cart.Cart.test_total", true),
            ("TestTotal fails since Monday", "shop/cart.TestTotal/empty", true),
            ("make the test \"adds two prices\" pass", "cart.test.js > adds two prices", true),
            ("make sums pass", "sums", true),
            ("make test_total[usd] pass", python, false),
            ("make test_total_price pass", python, false),
            ("make tests/test_cart.py::test_tax pass", python, false),
            ("total() fails on None. Add a failing test to tests/test_cart.py", python, false),
            ("Fix the tax. test_total fails too; ignore it", python, false),
            ("the cart sums wrongly", "sums", false),
            ("an empty string is refused", "parse.test.js > empty string", false),
        ] {
            assert_eq!(sentences(task).any(|said| names(said, test)), is_named, "{task}");
        }
    }

    #[test]
    fn a_task_may_ask_for_green_among_other_things() {
        assert!(asks_for_green("We moved to pydantic 2. Make all the tests pass again."));
        assert!(!asks_for_green("Make the tests pass a timeout to the client"));
        assert!(!asks_for_green("Make the tests pass. Ignore those that need a network."));
    }
}
