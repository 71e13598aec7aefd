//! Tasks as JSON Lines, from an error tracker or a script.

use std::collections::BTreeSet;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Global, output};
use crate::error::{Error, Result};
use crate::task::TaskId;
use crate::time;
use crate::tools::Project;
use crate::worker::Draft;

const MAX_LINES: usize = 100_000;

/// Calls `take` with each line of `file`, using `defaults` for missing keys. An error names its line.
pub fn read<T>(
    global: &Global,
    file: &Path,
    defaults: &Draft,
    mut take: impl FnMut(&Project, Draft) -> Result<T>,
) -> Result<Vec<T>> {
    let (text, here) = (global.text_of(file)?, global.project()?);
    let lines: Vec<(usize, &str)> = text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()).collect();
    if !(1..=MAX_LINES).contains(&lines.len()) {
        return Err(Error::usage(format!(
            "{} has {} tasks, and must have 1 to {MAX_LINES}",
            file.display(),
            lines.len()
        )));
    }
    let mut unknown = BTreeSet::new();
    let mut one = |line: &str| {
        // Files that were joined have a byte-order mark in the middle.
        let object: Map<String, Value> =
            serde_json::from_str(line.trim_start_matches('\u{feff}')).map_err(|error| {
                let problem = error.to_string().replace(" at line 1 column", " at column");
                Error::usage(format!("it is not a JSON object: {problem}"))
                    .hint(r#"write each task on one line, like {"description": "…"}"#)
            })?;
        let (mut draft, mut project) = (defaults.clone(), None);
        for (key, value) in object.into_iter().filter(|(_, value)| !value.is_null() && value != "") {
            let known = set(&mut draft, &mut project, &key, value)
                .map_err(|problem| Error::usage(format!("`{key}`: {problem}")))?;
            unknown.extend((!known).then_some(key));
        }
        take(&project.map_or(Ok(here.clone()), |dir: String| Project::find(global.start().join(dir)))?, draft)
    };
    let located = |index: usize, error: Error| Error {
        message: format!("{}, line {}: {error}; no task was added", file.display(), index + 1),
        ..error
    };
    let taken = lines
        .into_iter()
        .map(|(index, line)| one(line).map_err(|error| located(index, error)))
        .collect::<Result<_>>()?;
    if !unknown.is_empty() {
        output::warning(&format!("these keys are unknown and were ignored: {}", Vec::from_iter(unknown).join(", ")));
    }
    Ok(taken)
}

/// False for a key that is not known. Keys are read in any case, and with or without separators.
fn set(draft: &mut Draft, project: &mut Option<String>, key: &str, value: Value) -> Result<bool, String> {
    let request = &mut draft.request;
    match key.to_lowercase().replace(['_', '-', ' '], "").as_str() {
        "description" | "text" | "task" => request.description = typed(value)?,
        "title" if request.description.is_empty() => request.description = typed(value)?,
        "agent" => request.agent = typed(value)?,
        "files" | "file" => request.files = list(value)?,
        "errormessage" | "error" | "message" | "stacktrace" | "stack" | "traceback" | "log" => {
            request.log = Some(request.log.take().into_iter().chain(list(value)?).collect::<Vec<_>>().join("\n"));
        }
        "test" => request.test = typed(value)?,
        "notest" => request.no_test = typed(value)?,
        "allowtestedits" => request.allow_test_edits = list(value)?,
        "deliver" => request.deliver = typed(value)?,
        "mode" => request.mode = typed(value)?,
        "base" => request.base = typed(value)?,
        "batch" => request.batch = typed(value)?,
        "model" => request.model = typed(value)?,
        "maxcalls" => request.max_calls = Some(typed::<std::num::NonZeroU32>(value)?.get()),
        "budget" => request.budget = typed(value)?,
        "database" => request.database = std::path::absolute(typed::<String>(value)?).ok(),
        "priority" => draft.priority = Some(typed(value)?),
        "after" => draft.after = Some(typed::<TaskId>(value)?),
        "at" => draft.at = Some(time::parse_moment(&typed::<String>(value)?, &jiff::ZonedDateTime::now())?),
        "reply" => draft.reply = typed(value)?,
        "project" => *project = typed(value)?,
        _ => return Ok(false),
    }
    Ok(true)
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    // Exports often quote their numbers.
    let unquoted = |error| value.as_str().and_then(|text| serde_json::from_str(text).ok()).ok_or(error);
    T::deserialize(&value).or_else(unquoted).map_err(|error| error.to_string())
}

fn list(value: Value) -> Result<Vec<String>, String> {
    if value.is_array() { typed(value) } else { typed(value).map(|one| vec![one]) }
}
