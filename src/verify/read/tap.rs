//! The Test Anything Protocol, as `node --test`, Mocha, tap, AVA and Bats write it.

use super::{Nesting, mocha, node, number, sections, tape};
use crate::verify::pattern;
use crate::verify::report::{Report, Status};

pub fn read(text: &str, report: &mut Report) {
    let (versioned, planned) = (pattern!(r"(?m)^TAP version \d+$").is_match(text), pattern!(r"(?m)^1\.\.\d+"));
    if !versioned && !planned.is_match(text) {
        return;
    }
    report.recognised = true;
    if !planned.is_match(text) {
        report.did_not_load(
            "the run (did not finish)",
            &text[text.ceil_char_boundary(text.len().saturating_sub(2000))..],
        );
    }
    let plans = pattern!(r"(?m)^ *1\.\.(\d+)").captures_iter(text);
    let announced = plans.map(|plan| number(&plan[1])).sum();
    let results = |text: &str| pattern!(r"(?m)^ *(not ok|ok) \d+").find_iter(text).count();
    // What a test prints without a line break stands in front of its result. The plan tells if that is all that is wrong.
    let unglued = pattern!(r"(?m)^([^#\s].*?)((?:not )?ok \d+)").replace_all(text, |found: &regex::Captures| {
        let line = &found[0];
        if results(line) > 0 { line.to_owned() } else { format!("{}\n{}", &found[1], &found[2]) }
    });
    let text = if results(text) < announced && results(&unglued) == announced { &unglued } else { text };
    report.expect_results(announced, results(text));
    if tape::is_tape(text) {
        return tape::read(text, report);
    }
    let line =
        pattern!(r"(?m)^( *)(?:# Subtest: (.*)|(not ok|ok) \d+(?: -)? ?(.*?)(?: ?# ((?i:skip|todo)|time=).*)?)$");
    let (mut groups, mut failed_at, mut deepest) = (Nesting::default(), None, 0);
    let mut printed = line.find(text).map_or("", |first| &text[..first.start()]);

    for (line, rest) in sections(text, line, planned) {
        let indent = line[1].len();
        if let Some(title) = line.get(2) {
            groups.open(indent, title.as_str());
            continue;
        }
        let status = match (&line[3], line.get(5).is_some_and(|directive| directive.as_str() != "time=")) {
            (_, true) => Status::Skipped,
            ("ok", _) => Status::Passed,
            _ => Status::Failed,
        };
        let (name, is_group) = (groups.name(indent, &line[4]), deepest > indent);
        let through_a_child = is_group && failed_at.is_some_and(|depth| depth > indent);
        failed_at = if status.is_failure() { Some(indent) } else { failed_at.filter(|depth| *depth <= indent) };
        let details = rest.split("\n#").next().unwrap_or(rest);
        let in_hook = details.contains("failureType: 'hookFailed'");
        let is_suite = details.contains("  type: 'suite'");
        if mocha::is_hook(&name) || in_hook && is_group {
            report.did_not_set_up(&name, details);
        } else if is_suite && status.is_failure() && !through_a_child {
            report.did_not_load(&name, details);
        } else if node::is_file(&name) && !is_group {
            node::record_file(&name, status, printed, report);
        } else if !is_suite && !through_a_child {
            let in_setup = in_hook || details.contains("'cancelledByParent'");
            report.add(&name, if in_setup { Status::FailedInSetup } else { status }, details);
        }
        (printed, deepest) = (rest, indent);
    }
}
