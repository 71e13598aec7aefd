//! OpenAI's Batch API, for either of its formats.

use reqwest::Method;
use reqwest::multipart::{Form, Part};
use serde_json::{Value, json};

use super::{Batches, Call, Ended, plain_id};
use crate::model::settings::Format;
use crate::model::{Completion, Fault, ModelInfo, openai, responses};

fn endpoint(info: &ModelInfo) -> String {
    format!("/v1{}", if info.format == Format::Responses { responses::ROUTE } else { openai::ROUTE })
}

pub async fn upload(api: &Batches, calls: &[Call]) -> Result<String, Fault> {
    let info = &api.info;
    let body = if info.format == Format::Responses { responses::body } else { openai::body };
    let line = |call: &Call| {
        let body = body(info, &call.conversation);
        format!("{}\n", json!({ "custom_id": call.name, "method": "POST", "url": endpoint(info), "body": body }))
    };
    let file = Part::text(calls.iter().map(line).collect::<String>()).file_name("runner.jsonl");
    let form = Form::new().text("purpose", "batch").part("file", file);
    api.id_of(&api.json(api.endpoint.request(Method::POST, "/files").multipart(form)).await?)
}

pub fn creation(info: &ModelInfo, file: &str) -> Value {
    json!({ "input_file_id": file, "endpoint": endpoint(info), "completion_window": "24h" })
}

/// A batch that expired or was cancelled still has results for the calls that it finished.
pub async fn ended(api: &Batches, batch: &Value) -> Result<Option<Ended>, Fault> {
    let mut ended = api.ended();
    match batch["status"].as_str() {
        Some("completed") => {}
        Some("expired") => ended.otherwise = api.unanswered("it expired"),
        Some("cancelled") => ended.otherwise = api.unanswered("it was cancelled"),
        Some("failed") => ended.otherwise = api.failed(None, &batch["errors"]["data"][0]),
        _ => return Ok(None),
    }
    for file in ["output_file_id", "error_file_id"].into_iter().filter_map(|key| plain_id(&batch[key])) {
        let request = api.endpoint.request(Method::GET, &format!("/files/{file}/content"));
        api.read_results(request, &mut ended, result).await?;
        ended.files.push(file);
    }
    ended.files.extend(plain_id(&batch["input_file_id"]));
    Ok(Some(ended))
}

fn result(api: &Batches, line: &Value) -> Result<Completion, Fault> {
    let body = &line["response"]["body"];
    match line["response"]["status_code"].as_u64() {
        Some(200) if !body["error"].is_null() => Err(api.failed(None, body)),
        Some(200) if body["output"].is_array() => Ok(responses::read(body)),
        Some(200) => Ok(openai::read(body)),
        Some(status) => Err(api.failed(u16::try_from(status).ok(), body)),
        None => Err(api.failed(None, line)),
    }
}
