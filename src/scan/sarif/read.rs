//! Takes the results of another scanner, such as Semgrep, Bandit or CodeQL, as findings.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::error::{Error, Result};
use crate::scan::finding::FlowStep;
use crate::scan::source::{Source, UnplacedFinding};
use crate::scan::{Outcome, read_text};
use crate::task::Severity;
use crate::tools::{Project, ProjectPath};
use crate::{secrets, text};

const LONGEST_FLOW: usize = 40;
/// Bases may refer to each other in a ring.
const MOST_BASES: usize = 8;

/// What a SARIF log says.
#[derive(Default)]
pub struct Import {
    /// Its findings, placed in the project's files as they are now.
    pub outcome: Outcome,
    /// How many results it has, waived ones included.
    pub results: usize,
    /// The scanners that ran to their end, and what went wrong with the others.
    pub finished: Vec<String>,
    pub failures: Vec<String>,
}

/// Reads a log. Its scanners go by `name`, if one is given.
pub fn import(project: &Project, log: &str, name: Option<&str>) -> Result<Import> {
    let refused = |why: String| Error::usage(why).hint("ask the scanner for SARIF 2.1.0, as in `semgrep --sarif`");
    let log: Value = serde_json::from_str(log).map_err(|error| refused(format!("the import is not JSON: {error}")))?;
    let runs = log["runs"].as_array().ok_or_else(|| refused("the import is not SARIF: it has no `runs`".into()))?;
    let mut outcome = Outcome::default();
    let (mut import, prefix) = (Import::default(), super::prefix(project));
    let mut by_file: BTreeMap<ProjectPath, Vec<(&Value, UnplacedFinding)>> = BTreeMap::new();
    for run in runs {
        let tool =
            name.map(str::to_owned).or(line(&run["tool"]["driver"]["name"])).unwrap_or_else(|| "imported".into());
        import.results += items(&run["results"]).count();
        let components = items(&run["tool"]["extensions"]).chain([&run["tool"]["driver"]]);
        let rules = components.flat_map(|component| items(&component["rules"]));
        let rules: HashMap<_, _> = rules.filter_map(|rule| Some((rule["id"].as_str()?, rule))).collect();
        for result in items(&run["results"]).filter(|result| is_open(result)) {
            let id = result["ruleId"].as_str().or(result["rule"]["id"].as_str());
            let by_index = || &run["tool"]["driver"]["rules"][index(&result["ruleIndex"])];
            let rule = id.and_then(|id| rules.get(id).copied()).unwrap_or_else(by_index);
            let place = &result["locations"][0]["physicalLocation"];
            let step = |step: &Value| {
                let place = &step["location"]["physicalLocation"];
                let path = locate(project, &prefix, run, place).ok()?.to_string();
                Some(FlowStep { path, line: place["region"]["startLine"].as_u64()? as usize })
            };
            let mut flow: Vec<_> = items(&result["codeFlows"][0]["threadFlows"][0]["locations"])
                .take(LONGEST_FLOW)
                .filter_map(step)
                .collect();
            flow.dedup();
            match locate(project, &prefix, run, place) {
                Ok(path) => by_file
                    .entry(path)
                    .or_default()
                    .push((&place["region"], UnplacedFinding { flow, ..draft(&tool, id, rule, result) })),
                Err(uri) => {
                    outcome =
                        outcome.merge(Outcome::skip(text::headline(&uri, 300), "imported, but outside the project"))
                }
            }
        }
        match items(&run["invocations"]).find(|invocation| invocation["executionSuccessful"] == false) {
            Some(failed) => {
                let why = items(&failed["toolExecutionNotifications"]).find_map(|note| line(&note["message"]["text"]));
                import.failures.push(format!(
                    "{tool} says that its run did not succeed{}",
                    why.map(|why| format!(": {why}")).unwrap_or_default()
                ));
            }
            None => import.finished.push(tool),
        }
    }
    // A log of one tool may have no run at all, or several, of which one failed.
    if let Some(name) = name {
        import.finished = Vec::from_iter(import.failures.is_empty().then(|| name.to_owned()));
    }
    let placed = by_file.into_iter().map(|(path, results)| place(project, &path, results));
    Ok(Import { outcome: placed.fold(outcome, Outcome::merge), ..import })
}

/// The project's file that a location means. The error is its address. `prefix` leads from the repository's top to the project.
fn locate(project: &Project, prefix: &str, run: &Value, place: &Value) -> Result<ProjectPath, String> {
    let given = &place["artifactLocation"];
    let artifact = if given["uri"].is_string() { given } else { &run["artifacts"][index(&given["index"])]["location"] };
    let bases =
        std::iter::successors(Some(artifact), |inner| run["originalUriBaseIds"].get(inner["uriBaseId"].as_str()?));
    let mut paths: Vec<String> = Vec::new();
    for uri in bases.take(MOST_BASES).filter_map(|base| base["uri"].as_str()) {
        let part = percent_encoding::percent_decode_str(uri).decode_utf8_lossy().replace('\\', "/");
        let part = part.trim_start_matches("file://");
        paths.push(match paths.last() {
            Some(inner) if inner.starts_with('/') => break,
            Some(inner) => format!("{}/{inner}", part.trim_end_matches('/')),
            None => part.to_owned(),
        });
    }
    // The outermost base may be a folder of the machine that wrote the log.
    let tried = paths.iter().rev().take(if paths.last().is_some_and(|path| path.starts_with('/')) { 2 } else { 1 });
    let inside = tried
        .flat_map(|path| [path.as_str(), path.strip_prefix(prefix).unwrap_or(path)])
        .filter_map(|path| project.resolve(path).ok());
    inside.min_by_key(|path| !project.absolute(path).exists()).ok_or_else(|| paths.pop().unwrap_or("(no file)".into()))
}

fn place(project: &Project, path: &ProjectPath, results: Vec<(&Value, UnplacedFinding)>) -> Outcome {
    let text = match read_text(&project.absolute(path)) {
        Ok(text) => text,
        Err(error) => return Outcome::skip(path, format!("imported, but unreadable: {error}")),
    };
    let source = Source::new(path.as_str(), &text);
    let (mut outcome, mut drafts) = (Outcome::default(), Vec::new());
    for (region, draft) in results {
        let number = |key: &str| {
            region[key].as_f64().or_else(|| region[key].as_str()?.trim().parse().ok()).map(|number| number as usize)
        };
        let Some(first) = number("startLine") else {
            // It is about the whole file, as a vulnerable package is. Only its message tells it from others there.
            drafts.push(UnplacedFinding { context: draft.message.clone(), ..draft });
            continue;
        };
        let Some(line) = source.line(first) else {
            outcome = outcome.merge(Outcome::skip(path, format!("imported, but the file has no line {first}")));
            continue;
        };
        let last = number("endLine").and_then(|last| source.line(last.max(first))).unwrap_or(line.clone());
        let column = text[line.clone()].char_indices().nth(number("startColumn").unwrap_or(1).saturating_sub(1));
        drafts.push(UnplacedFinding { range: line.start + column.map_or(0, |(offset, _)| offset)..last.end, ..draft });
    }
    Outcome { read: vec![path.to_string()], findings: source.findings(drafts), ..outcome }
}

fn draft(tool: &str, id: Option<&str>, rule: &Value, result: &Value) -> UnplacedFinding {
    let id = text::headline(id.or(rule["id"].as_str()).unwrap_or("unnamed"), 200).replace(char::is_control, " ");
    let title = line(&rule["shortDescription"]["text"]).or(line(&rule["name"])).unwrap_or_else(|| id.clone());
    UnplacedFinding {
        rule: id,
        cwe: items(&rule["properties"]["tags"]).filter_map(Value::as_str).find_map(cwe_in),
        severity: severity(rule, result),
        message: line(&result["message"]["text"]).unwrap_or_else(|| title.clone()),
        help: line(&rule["fullDescription"]["text"]).or(line(&rule["help"]["text"])).unwrap_or_else(|| title.clone())
            + &fixed_versions(rule),
        title,
        range: 0..0,
        function: None,
        context: String::new(),
        tool: Some(tool.to_owned()),
        former_rule: None,
        flow: Vec::new(),
        other_flows: Vec::new(),
    }
}

/// The table in which osv-scanner says what to upgrade to.
fn fixed_versions(rule: &Value) -> String {
    let after = rule["help"]["text"]
        .as_str()
        .and_then(|help| help.split_once("### Fixed Versions"))
        .map_or("", |(_, rest)| rest);
    let rows = after.trim_start().lines().take_while(|row| row.starts_with('|')).take(20);
    rows.filter_map(|row| line(&row.into())).map(|row| format!("\n{row}")).collect()
}

fn is_open(result: &Value) -> bool {
    let is_suppressed = items(&result["suppressions"]).any(|suppression| suppression["status"] != "rejected");
    !is_suppressed
        && result["baselineState"] != "absent"
        && result["kind"] != "pass"
        && result["kind"] != "notApplicable"
}

fn severity(rule: &Value, result: &Value) -> Severity {
    let score = &rule["properties"]["security-severity"];
    let words = [&result["properties"]["issue_severity"], &result["properties"]["severity"], score];
    if let Some(severity) = words.iter().find_map(|word| word.as_str()?.parse().ok()) {
        return severity;
    }
    let level = result["level"].as_str().or(rule["defaultConfiguration"]["level"].as_str());
    match (score.as_f64().or_else(|| score.as_str()?.parse().ok()), level) {
        (Some(9.0..), _) => Severity::Critical,
        (Some(7.0..), _) | (None, Some("error")) => Severity::High,
        (Some(4.0..), _) | (None, Some("warning") | None) => Severity::Medium,
        _ => Severity::Low,
    }
}

/// The number in a tag such as `external/cwe/cwe-089` or `CWE-89: Improper Neutralization`.
fn cwe_in(tag: &str) -> Option<u32> {
    tag.to_lowercase().split_once("cwe-")?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn index(number: &Value) -> usize {
    number.as_u64().map_or(usize::MAX, |number| number as usize)
}

/// Someone else's text, as one bounded and redacted line.
fn line(value: &Value) -> Option<String> {
    let text = secrets::redact(value.as_str()?).replace(char::is_control, " ");
    Some(text::headline(&text, 600)).filter(|text| !text.is_empty())
}
