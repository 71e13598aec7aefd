//! Takes the results of another scanner, such as Semgrep, Bandit or CodeQL, as findings.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::error::{Error, Result};
use crate::scan::source::{Draft, Source};
use crate::scan::{Outcome, read_text};
use crate::task::Severity;
use crate::tools::{Project, ProjectPath};
use crate::{secrets, text};

/// The findings of a SARIF log, placed in the project's files as they are now, and the names of the log's scanners.
pub fn import(project: &Project, log: &str) -> Result<(Outcome, Vec<String>)> {
    let refused = |why: String| Error::usage(why).hint("ask the scanner for SARIF 2.1.0, as in `semgrep --sarif`");
    let log: Value = serde_json::from_str(log).map_err(|error| refused(format!("the import is not JSON: {error}")))?;
    let runs = log["runs"].as_array().ok_or_else(|| refused("the import is not SARIF: it has no `runs`".into()))?;
    let mut outcome = Outcome::default();
    let mut tools = Vec::new();
    let mut by_file: BTreeMap<ProjectPath, Vec<(&Value, Draft)>> = BTreeMap::new();
    for run in runs {
        let tool = line(&run["tool"]["driver"]["name"]).unwrap_or_else(|| "imported".into());
        let components = items(&run["tool"]["extensions"]).chain([&run["tool"]["driver"]]);
        let rules = components.flat_map(|component| items(&component["rules"]));
        let rules: HashMap<_, _> = rules.filter_map(|rule| Some((rule["id"].as_str()?, rule))).collect();
        for result in items(&run["results"]).filter(|result| is_open(result)) {
            let id = result["ruleId"].as_str().or(result["rule"]["id"].as_str());
            let by_index = || &run["tool"]["driver"]["rules"][index(&result["ruleIndex"])];
            let rule = id.and_then(|id| rules.get(id).copied()).unwrap_or_else(by_index);
            let place = &result["locations"][0]["physicalLocation"];
            let artifact = &place["artifactLocation"];
            let uri =
                artifact["uri"].as_str().or(run["artifacts"][index(&artifact["index"])]["location"]["uri"].as_str());
            let uri = percent_encoding::percent_decode_str(uri.unwrap_or("(no file)")).decode_utf8_lossy();
            match project.resolve(uri.trim_start_matches("file://").replace('\\', "/")) {
                Ok(path) => by_file.entry(path).or_default().push((&place["region"], draft(&tool, id, rule, result))),
                Err(_) => {
                    outcome =
                        outcome.merge(Outcome::skip(text::headline(&uri, 300), "imported, but outside the project"))
                }
            }
        }
        tools.push(tool);
    }
    Ok((by_file.into_iter().map(|(path, results)| place(project, &path, results)).fold(outcome, Outcome::merge), tools))
}

fn place(project: &Project, path: &ProjectPath, results: Vec<(&Value, Draft)>) -> Outcome {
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
        let first = number("startLine").unwrap_or(1);
        let Some(line) = source.line(first) else {
            outcome = outcome.merge(Outcome::skip(path, format!("imported, but the file has no line {first}")));
            continue;
        };
        let last = number("endLine").and_then(|last| source.line(last.max(first))).unwrap_or(line.clone());
        let column = text[line.clone()].char_indices().nth(number("startColumn").unwrap_or(1).saturating_sub(1));
        drafts.push(Draft { range: line.start + column.map_or(0, |(offset, _)| offset)..last.end, ..draft });
    }
    Outcome { files: 1, findings: source.findings(drafts), ..outcome }
}

fn draft(tool: &str, id: Option<&str>, rule: &Value, result: &Value) -> Draft {
    let id = text::headline(id.or(rule["id"].as_str()).unwrap_or("unnamed"), 200).replace(char::is_control, " ");
    let title = line(&rule["shortDescription"]["text"]).or(line(&rule["name"])).unwrap_or_else(|| id.clone());
    Draft {
        rule: id,
        cwe: items(&rule["properties"]["tags"]).filter_map(Value::as_str).find_map(cwe_in),
        severity: severity(rule, result),
        message: line(&result["message"]["text"]).unwrap_or_else(|| title.clone()),
        help: line(&rule["fullDescription"]["text"]).or(line(&rule["help"]["text"])).unwrap_or_else(|| title.clone()),
        title,
        range: 0..0,
        function: None,
        context: String::new(),
        tool: Some(tool.to_owned()),
    }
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
