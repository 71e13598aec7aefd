//! Anthropic's Message Batches.

use reqwest::Method;
use serde_json::{Value, json};

use super::{Batches, Call, Ended, Search};
use crate::model::{Completion, Fault, ModelInfo, anthropic};

pub fn creation(info: &ModelInfo, calls: &[Call]) -> Value {
    let request = |call: &Call| json!({ "custom_id": call.name, "params": anthropic::body(info, &call.conversation) });
    json!({ "requests": Vec::from_iter(calls.iter().map(request)) })
}

pub async fn ended(api: &Batches, batch: &Value) -> Result<Option<Ended>, Fault> {
    if batch["processing_status"] != "ended" {
        return Ok(None);
    }
    let mut ended = api.ended();
    // After 29 days the results are gone.
    if batch["archived_at"].is_null() {
        // `results_url` is not followed, so that the key goes only to the address that the user named.
        let request = api.request(Method::GET, &format!("/{}/results", api.id_of(batch)?));
        api.read_results(request, &mut ended, result).await?;
    }
    Ok(Some(ended))
}

fn result(api: &Batches, line: &Value) -> Result<Completion, Fault> {
    let result = &line["result"];
    match result["type"].as_str() {
        Some("succeeded") => Ok(anthropic::read(&result["message"])),
        Some("expired") => Err(api.unanswered("it expired")),
        Some("canceled") => Err(api.unanswered("it was cancelled")),
        _ => Err(api.failed(None, &result["error"])),
    }
}

/// A batch carries no label of ours. Only its size shows while it runs, and the names of its calls once it has ended.
pub async fn search(api: &Batches, recent: &[Value], calls: &[Call]) -> Result<Search, Fault> {
    let size = |batch: &Value| Some(batch["request_counts"].as_object()?.values().filter_map(Value::as_u64).sum());
    let mut search = Search::NotSent;
    for batch in recent.iter().filter(|batch| size(batch).is_none_or(|size: u64| size == calls.len() as u64)) {
        match ended(api, batch).await? {
            Some(ended) if calls.iter().any(|call| ended.results.contains_key(&call.name)) => {
                return api.id_of(batch).map(Search::Found);
            }
            Some(_) => {}
            None => search = Search::Undecided,
        }
    }
    Ok(search)
}
