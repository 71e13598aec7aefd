//! A scripted answer as each provider would stream it.

use serde_json::{Value, json};

use super::{Answer, Format, INPUT_TOKENS, OUTPUT_TOKENS, SIGNATURE, THOUGHT};

type Calls = [(&'static str, Value)];

/// The content type and the body.
pub fn encode(format: Format, answer: &Answer) -> (&'static str, String) {
    let (text, calls): (&str, &Calls) = match answer {
        Answer::Calls(calls) => ("", calls),
        Answer::Text(text)
        | Answer::CutOff(text)
        | Answer::Dropped(text)
        | Answer::StreamError(text)
        | Answer::Refusal(text) => (text, &[]),
        _ => unreachable!("not a streamed answer"),
    };
    match format {
        Format::Anthropic => {
            let frame = |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
            ("text/event-stream", anthropic(answer, text, calls).iter().map(frame).collect())
        }
        Format::OpenAi => {
            let frame = |chunk: &Value| format!(": still working\r\n\r\ndata: {chunk}\r\n\r\n");
            let end = if matches!(answer, Answer::Dropped(_)) { "" } else { "data: [DONE]\r\n\r\n" };
            ("text/event-stream", openai(answer, text, calls).iter().map(frame).collect::<String>() + end)
        }
        Format::Ollama => {
            ("application/x-ndjson", ollama(answer, text, calls).iter().map(|line| format!("{line}\n")).collect())
        }
    }
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

fn as_text(arguments: &Value) -> String {
    arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned)
}

fn anthropic(answer: &Answer, text: &str, calls: &Calls) -> Vec<Value> {
    let thinking = [
        json!({ "type": "thinking_delta", "thinking": THOUGHT }),
        json!({ "type": "signature_delta", "signature": SIGNATURE }),
    ];
    let mut blocks = vec![
        (json!({ "type": "thinking", "thinking": "", "signature": "" }), thinking),
        (json!({ "type": "text", "text": "" }), halves(text).map(|text| json!({ "type": "text_delta", "text": text }))),
    ];
    for (index, (name, arguments)) in calls.iter().enumerate() {
        let deltas =
            halves(&as_text(arguments)).map(|part| json!({ "type": "input_json_delta", "partial_json": part }));
        blocks.push((json!({ "type": "tool_use", "id": format!("id{index}"), "name": name, "input": {} }), deltas));
    }
    let usage = json!({ "input_tokens": INPUT_TOKENS, "output_tokens": 1, "cache_read_input_tokens": null });
    let mut events = vec![json!({ "type": "message_start", "message": { "usage": usage } }), json!({ "type": "ping" })];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.extend(deltas.map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })));
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let ending = |delta: Value| {
        let usage = json!({ "input_tokens": null, "output_tokens": OUTPUT_TOKENS });
        vec![json!({ "type": "message_delta", "delta": delta, "usage": usage }), json!({ "type": "message_stop" })]
    };
    events.extend(match answer {
        Answer::Dropped(_) => vec![],
        Answer::StreamError(_) => {
            vec![json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Overloaded" } })]
        }
        Answer::CutOff(_) => ending(json!({ "stop_reason": "max_tokens" })),
        Answer::Refusal(_) => {
            ending(json!({ "stop_reason": "refusal", "stop_details": { "explanation": "Not this" } }))
        }
        Answer::Calls(_) => ending(json!({ "stop_reason": "tool_use" })),
        _ => ending(json!({ "stop_reason": "end_turn" })),
    });
    events
}

fn openai(answer: &Answer, text: &str, calls: &Calls) -> Vec<Value> {
    let chunk = |delta: Value| json!({ "choices": [{ "delta": delta, "finish_reason": null }], "usage": null });
    let mut chunks = vec![chunk(json!({ "role": "assistant", "content": null, "reasoning_content": THOUGHT }))];
    chunks.extend(halves(text).map(|text| chunk(json!({ "content": text }))));
    for (index, (name, arguments)) in calls.iter().enumerate() {
        let start = json!({ "index": index, "id": format!("id{index}"), "function": { "name": name } });
        let rest = halves(&as_text(arguments)).map(|part| json!({ "index": index, "function": { "arguments": part } }));
        chunks.extend([start].into_iter().chain(rest).map(|call| chunk(json!({ "tool_calls": [call] }))));
    }
    let ending = |delta: Value, reason: &str| {
        let usage = json!({ "prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS });
        vec![
            json!({ "choices": [{ "delta": delta, "finish_reason": reason }] }),
            json!({ "choices": [], "usage": usage }),
        ]
    };
    chunks.extend(match answer {
        Answer::Dropped(_) => vec![],
        Answer::StreamError(_) => vec![json!({ "error": { "code": 502, "message": "Overloaded" } })],
        Answer::CutOff(_) => ending(json!({}), "length"),
        Answer::Refusal(_) => ending(json!({ "refusal": "Not this" }), "stop"),
        Answer::Calls(_) => ending(json!({}), "tool_calls"),
        _ => ending(json!({}), "stop"),
    });
    chunks
}

fn ollama(answer: &Answer, text: &str, calls: &Calls) -> Vec<Value> {
    let line = |message: Value| json!({ "message": message, "done": false });
    let mut lines = vec![line(json!({ "content": "", "thinking": THOUGHT }))];
    lines.extend(halves(text).map(|text| line(json!({ "content": text }))));
    for (name, arguments) in calls {
        lines.push(line(json!({ "tool_calls": [{ "function": { "name": name, "arguments": arguments } }] })));
    }
    let ending = |reason: &str| json!({ "done": true, "done_reason": reason, "prompt_eval_count": INPUT_TOKENS, "eval_count": OUTPUT_TOKENS });
    lines.extend(match answer {
        Answer::Dropped(_) => None,
        Answer::StreamError(_) => Some(json!({ "error": "Overloaded" })),
        Answer::CutOff(_) => Some(ending("length")),
        Answer::Refusal(_) => unreachable!("Ollama has no refusals"),
        _ => Some(ending("stop")),
    });
    lines
}
