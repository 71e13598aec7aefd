//! A scripted answer as each provider would send it: streamed, or whole as in a batch.

use serde_json::{Value, json};

use super::{Answer, Format, INPUT_TOKENS, OUTPUT_TOKENS, SIGNATURE, THOUGHT};

type Calls = [(&'static str, Value)];

fn parts(answer: &Answer) -> (&str, &Calls) {
    match answer {
        Answer::Calls(calls) => ("", calls),
        Answer::Text(text)
        | Answer::CutOff(text)
        | Answer::Dropped(text)
        | Answer::StreamError(text)
        | Answer::Refusal(text) => (text, &[]),
        _ => unreachable!("not a model's answer"),
    }
}

/// The content type and the body.
pub fn encode(format: Format, answer: &Answer) -> (&'static str, String) {
    let named = |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    match format {
        Format::Anthropic => ("text/event-stream", anthropic(answer).iter().map(named).collect()),
        Format::Responses => ("text/event-stream", responses(answer).iter().map(named).collect()),
        Format::OpenAi => {
            let frame = |chunk: &Value| format!(": still working\r\n\r\ndata: {chunk}\r\n\r\n");
            let end = if matches!(answer, Answer::Dropped(_)) { "" } else { "data: [DONE]\r\n\r\n" };
            ("text/event-stream", openai(answer).iter().map(frame).collect::<String>() + end)
        }
        Format::Ollama => ("application/x-ndjson", ollama(answer).iter().map(|line| format!("{line}\n")).collect()),
    }
}

/// An answer without tool calls, as one object.
pub fn whole(format: Format, answer: &Answer) -> Value {
    let text = parts(answer).0;
    match format {
        Format::Anthropic => {
            with(anthropic_message(json!([{ "type": "text", "text": text }]), OUTPUT_TOKENS), anthropic_ending(answer))
        }
        Format::OpenAi => {
            let (message, reason) = openai_ending(answer);
            let message = with(message, json!({ "role": "assistant", "content": text }));
            let choices = json!([{ "index": 0, "message": message, "finish_reason": reason }]);
            with(openai_chunk(choices), json!({ "object": "chat.completion", "usage": openai_usage() }))
        }
        Format::Responses => response(answer),
        Format::Ollama => unreachable!("Ollama has no batches"),
    }
}

/// The fields of both objects.
pub fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

fn as_text(arguments: &Value) -> String {
    arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned)
}

fn anthropic_message(content: Value, output_tokens: u64) -> Value {
    let usage =
        json!({ "input_tokens": INPUT_TOKENS, "output_tokens": output_tokens, "cache_read_input_tokens": null });
    json!({ "id": "msg_1", "type": "message", "role": "assistant", "model": "scripted", "content": content, "usage": usage })
}

fn anthropic_ending(answer: &Answer) -> Value {
    match answer {
        Answer::CutOff(_) => json!({ "stop_reason": "max_tokens" }),
        Answer::Refusal(_) => {
            json!({ "stop_reason": "refusal", "stop_details": { "type": "refusal", "explanation": "Not this" } })
        }
        Answer::Calls(_) => json!({ "stop_reason": "tool_use" }),
        _ => json!({ "stop_reason": "end_turn" }),
    }
}

fn anthropic(answer: &Answer) -> Vec<Value> {
    let (text, calls) = parts(answer);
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
    let mut events =
        vec![json!({ "type": "message_start", "message": anthropic_message(json!([]), 1) }), json!({ "type": "ping" })];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.extend(deltas.map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })));
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let usage = json!({ "input_tokens": null, "output_tokens": OUTPUT_TOKENS });
    events.extend(match answer {
        Answer::Dropped(_) => vec![],
        Answer::StreamError(_) => {
            vec![json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Overloaded" } })]
        }
        _ => vec![
            json!({ "type": "message_delta", "delta": anthropic_ending(answer), "usage": usage }),
            json!({ "type": "message_stop" }),
        ],
    });
    events
}

fn openai_chunk(choices: Value) -> Value {
    json!({ "id": "chat_1", "object": "chat.completion.chunk", "created": 1, "model": "scripted", "choices": choices, "usage": null })
}

fn openai_usage() -> Value {
    json!({ "prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS })
}

fn openai_ending(answer: &Answer) -> (Value, &'static str) {
    match answer {
        Answer::CutOff(_) => (json!({}), "length"),
        Answer::Refusal(_) => (json!({ "refusal": "Not this" }), "stop"),
        Answer::Calls(_) => (json!({}), "tool_calls"),
        _ => (json!({}), "stop"),
    }
}

fn openai(answer: &Answer) -> Vec<Value> {
    let (text, calls) = parts(answer);
    let chunk = |delta: Value, reason: Option<&str>| {
        openai_chunk(json!([{ "index": 0, "delta": delta, "finish_reason": reason }]))
    };
    let mut chunks = vec![chunk(json!({ "role": "assistant", "content": null, "reasoning_content": THOUGHT }), None)];
    chunks.extend(halves(text).map(|text| chunk(json!({ "content": text }), None)));
    for (index, (name, arguments)) in calls.iter().enumerate() {
        let start =
            json!({ "index": index, "id": format!("id{index}"), "type": "function", "function": { "name": name } });
        let rest = halves(&as_text(arguments)).map(|part| json!({ "index": index, "function": { "arguments": part } }));
        chunks.extend([start].into_iter().chain(rest).map(|call| chunk(json!({ "tool_calls": [call] }), None)));
    }
    let (delta, reason) = openai_ending(answer);
    chunks.extend(match answer {
        Answer::Dropped(_) => vec![],
        Answer::StreamError(_) => vec![json!({ "error": { "code": 502, "message": "Overloaded" } })],
        _ => vec![chunk(delta, Some(reason)), with(openai_chunk(json!([])), json!({ "usage": openai_usage() }))],
    });
    chunks
}

fn response(answer: &Answer) -> Value {
    let (text, calls) = parts(answer);
    let part = match answer {
        Answer::Refusal(_) => json!({ "type": "refusal", "refusal": "Not this" }),
        _ => json!({ "type": "output_text", "text": text, "annotations": [] }),
    };
    let mut output = vec![
        json!({ "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE }),
        json!({ "type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "phase": "final_answer", "content": [part] }),
    ];
    output.extend(calls.iter().enumerate().map(|(index, (name, arguments))| {
        json!({ "type": "function_call", "id": format!("fc_{index}"), "call_id": format!("id{index}"), "name": name, "arguments": as_text(arguments) })
    }));
    let usage = json!({
        "input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        "input_tokens_details": { "cached_tokens": 0, "cache_write_tokens": 0 }, "output_tokens_details": { "reasoning_tokens": 20 },
    });
    let ending = match answer {
        Answer::CutOff(_) => json!({ "status": "incomplete", "incomplete_details": { "reason": "max_output_tokens" } }),
        Answer::StreamError(_) => {
            json!({ "status": "failed", "error": { "code": "server_error", "message": "Overloaded" } })
        }
        _ => json!({ "status": "completed", "error": null }),
    };
    let response = json!({
        "id": "resp_1", "object": "response", "created_at": 1, "model": "scripted", "output": output, "usage": usage,
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
    });
    with(response, ending)
}

fn responses(answer: &Answer) -> Vec<Value> {
    let response = response(answer);
    let started =
        with(response.clone(), json!({ "status": "in_progress", "output": [], "usage": null, "error": null }));
    let mut events = vec![json!({ "type": "response.created", "response": started })];
    for (index, item) in response["output"].as_array().unwrap().iter().enumerate() {
        let event = |kind: &str, more| with(json!({ "type": format!("response.{kind}"), "output_index": index }), more);
        let delta = |kind, more: &Value, delta: &str| {
            event(kind, with(json!({ "item_id": item["id"], "delta": delta }), more.clone()))
        };
        // An item is not complete until it is done.
        let added = |empty| event("output_item.added", json!({ "item": with(item.clone(), empty) }));
        match item["type"].as_str().unwrap() {
            "message" => {
                let part = json!({ "type": "output_text", "text": "", "annotations": [] });
                events.push(added(json!({ "content": [], "status": "in_progress" })));
                events.push(event(
                    "content_part.added",
                    json!({ "item_id": item["id"], "content_index": 0, "part": part }),
                ));
                let place = json!({ "content_index": 0, "logprobs": [] });
                events.extend(halves(parts(answer).0).map(|half| delta("output_text.delta", &place, half)));
            }
            "function_call" => {
                events.push(added(json!({ "arguments": "" })));
                let arguments = halves(item["arguments"].as_str().unwrap());
                events.extend(arguments.map(|half| delta("function_call_arguments.delta", &json!({}), half)));
            }
            _ => events.push(added(json!({ "encrypted_content": null }))),
        }
        events.push(event("output_item.done", json!({ "item": item })));
    }
    if !matches!(answer, Answer::Dropped(_)) {
        events.push(
            json!({ "type": format!("response.{}", response["status"].as_str().unwrap()), "response": response }),
        );
    }
    events.into_iter().zip(0..).map(|(event, number)| with(event, json!({ "sequence_number": number }))).collect()
}

fn ollama(answer: &Answer) -> Vec<Value> {
    let (text, calls) = parts(answer);
    let line =
        |message| json!({ "message": with(json!({ "role": "assistant", "content": "" }), message), "done": false });
    let mut lines = vec![line(json!({ "thinking": THOUGHT }))];
    lines.extend(halves(text).map(|text| line(json!({ "content": text }))));
    for (name, arguments) in calls {
        lines.push(line(json!({ "tool_calls": [{ "function": { "name": name, "arguments": arguments } }] })));
    }
    let ending = |reason: &str| {
        let counts = json!({ "done": true, "done_reason": reason, "prompt_eval_count": INPUT_TOKENS, "eval_count": OUTPUT_TOKENS });
        with(line(json!({})), counts)
    };
    lines.extend(match answer {
        Answer::Dropped(_) => None,
        Answer::StreamError(_) => Some(json!({ "error": "Overloaded" })),
        Answer::CutOff(_) => Some(ending("length")),
        Answer::Refusal(_) => unreachable!("Ollama has no refusals"),
        _ => Some(ending("stop")),
    });
    lines
}
