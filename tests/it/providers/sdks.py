"""The Python half of sdks.rs. The SDKs are imported by name, so that the linters do not need them installed."""

import collections.abc
import json
import sys
import types
import typing
from importlib import import_module
from pathlib import Path
from typing import Any

anthropic, openai, ollama = (import_module(name) for name in ("anthropic", "openai", "ollama"))
extensions = import_module("typing_extensions")

CALLS = [("read", {"path": "a"}), ("list", {})]
# The text, the tool calls, the reason for stopping, and the tokens in and out.
Read = tuple[str, list[tuple[str, Any]], str, int, int]


def clients(url: str) -> tuple[Any, Any]:
    """With strict validation, a reply that lacks a required field is an error."""
    strict = {"api_key": "unused", "max_retries": 0, "_strict_response_validation": True}
    return anthropic.Anthropic(base_url=url, **strict), openai.OpenAI(base_url=f"{url}/v1", **strict)


def asking(prompt: str) -> dict[str, Any]:
    return {"model": "scripted", "messages": [{"role": "user", "content": prompt}]}


def of_message(message: Any) -> Read:
    text = "".join(block.text for block in message.content if block.type == "text")
    calls = [(block.name, block.input) for block in message.content if block.type == "tool_use"]
    return text, calls, message.stop_reason, message.usage.input_tokens, message.usage.output_tokens


def of_completion(completion: Any) -> Read:
    choice, usage = completion.choices[0], completion.usage
    calls = [(call.function.name, json.loads(call.function.arguments)) for call in choice.message.tool_calls or []]
    stop = "refusal" if choice.message.refusal else choice.finish_reason
    return choice.message.content or "", calls, stop, usage.prompt_tokens, usage.completion_tokens


def of_response(response: Any) -> Read:
    calls = [(item.name, json.loads(item.arguments)) for item in response.output if item.type == "function_call"]
    parts = [part.type for item in response.output if item.type == "message" for part in item.content]
    stop = "refusal" if "refusal" in parts else getattr(response.incomplete_details, "reason", response.status)
    return response.output_text, calls, stop, response.usage.input_tokens, response.usage.output_tokens


def check_streams(url: str) -> None:
    claude, gpt = clients(url)

    def messages(prompt: str) -> Read:
        with claude.messages.stream(max_tokens=9, **asking(prompt)) as stream:
            return of_message(stream.get_final_message())

    def chat(prompt: str) -> Read:
        state = import_module("openai.lib.streaming.chat").ChatCompletionStreamState()
        for chunk in gpt.chat.completions.create(stream=True, **asking(prompt)):
            state.handle_chunk(chunk)
        return of_completion(state.current_completion_snapshot)

    def responses(prompt: str) -> Read:
        with gpt.responses.stream(model="scripted", input=prompt) as stream:
            response = list(stream)[-1].response
        if response.error:
            raise RuntimeError(response.error.message)
        return of_response(response)

    def native(prompt: str) -> Read:
        *lines, last = ollama.Client(host=url).chat(stream=True, **asking(prompt))
        calls = [(c.function.name, c.function.arguments) for line in lines for c in line.message.tool_calls or []]
        text = "".join(line.message.content for line in lines)
        return text, calls, last.done_reason, last.prompt_eval_count, last.eval_count

    answers: list[tuple[str, str, list[Any]]] = [
        ("text", "Hello", []),
        ("calls", "", CALLS),
        ("cut-off", "Hello", []),
        ("refusal", "", []),
    ]
    for ask, stops in [
        (messages, ["end_turn", "tool_use", "max_tokens", "refusal"]),
        (chat, ["stop", "tool_calls", "length", "refusal"]),
        (responses, ["completed", "completed", "max_output_tokens", "refusal"]),
        (native, ["stop", "stop", "length"]),
    ]:
        for (prompt, text, calls), stop in zip(answers, stops, strict=False):
            read = ask(prompt)
            assert read == (text, calls, stop, 1000, 100), (ask.__name__, prompt, read)
        for prompt, said in [("broken", "Overloaded"), ("limited", "Slow down")]:
            try:
                outcome = str(ask(prompt))
            except (anthropic.APIError, openai.APIError, ollama.ResponseError, RuntimeError) as error:
                outcome = f"{error.args} {getattr(error, 'error', '')}"
            assert said in outcome, (ask.__name__, prompt, outcome)


def start_batches(url: str) -> None:
    claude, gpt = clients(url)
    prompts = ["text", "limited"]
    requests = [{"custom_id": prompt, "params": {"max_tokens": 9, **asking(prompt)}} for prompt in prompts]
    started = [claude.messages.batches.create(requests=requests)]
    assert started[0].processing_status == "in_progress"
    for route in ["/v1/chat/completions", "/v1/responses"]:
        lines = [json.dumps({"custom_id": p, "method": "POST", "url": route, "body": asking(p)}) for p in prompts]
        file = gpt.files.create(file=("calls.jsonl", "\n".join(lines).encode()), purpose="batch")
        started.append(gpt.batches.create(input_file_id=file.id, endpoint=route, completion_window="24h"))
    assert next(iter(gpt.batches.list())).id == started[-1].id
    assert started[0].id in [batch.id for batch in claude.messages.batches.list()]
    print(*(batch.id for batch in started))


def end_batches(url: str, stage: str, started: str) -> None:
    (claude, gpt), (first, *others) = clients(url), started.split()
    results = {line.custom_id: line.result for line in claude.messages.batches.results(first)}
    batches = [gpt.batches.retrieve(batch) for batch in others]
    if stage == "Expired":
        assert {result.type for result in results.values()} | {batch.status for batch in batches} == {"expired"}
        assert gpt.batches.cancel(others[0]).status == "cancelled"
        assert claude.messages.batches.cancel(first).request_counts.canceled == 2
        return
    assert of_message(results["text"].message) == ("Hello", [], "end_turn", 1000, 100)
    assert results["limited"].error.error.type == "rate_limit_error"
    readers = [(openai.types.chat.ChatCompletion, of_completion), (openai.types.responses.Response, of_response)]
    for batch, (model, read) in zip(batches, readers, strict=True):
        done, failed = (gpt.files.content(file).json() for file in (batch.output_file_id, batch.error_file_id))
        assert read(model.model_validate(done["response"]["body"]))[0] == "Hello"
        assert failed["response"]["status_code"] == 429
        assert gpt.files.delete(batch.input_file_id).deleted


def misfits(value: Any, kind: Any, at: str) -> list[str]:
    """Where `value` departs from the type `kind`. Unlike the SDKs, this reports unknown keys too."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind in (Any, object):
        return []
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return misfits(value, arguments[0], at)
    if hasattr(kind, "__value__"):
        return misfits(value, kind.__value__, at)
    if origin in (typing.Union, types.UnionType):
        return min((misfits(value, option, at) for option in arguments), key=len)
    if origin in (typing.Literal, extensions.Literal):
        return [] if value in arguments else [f"{at} is not one of {arguments}"]
    if isinstance(value, list) and origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        return [misfit for number, item in enumerate(value) for misfit in misfits(item, arguments[0], f"{at}/{number}")]
    if isinstance(value, dict) and origin in (dict, collections.abc.Mapping):
        return [misfit for key, item in value.items() for misfit in misfits(item, arguments[1], f"{at}/{key}")]
    if isinstance(value, dict) and extensions.is_typeddict(kind):
        fields = extensions.get_type_hints(kind, include_extras=True)
        required = {key for key, field in fields.items() if typing.get_origin(field) is typing.Required}
        found = [f"{at}/{key} is missing" for key in required - value.keys()]
        found += [f"{at}/{key} is unknown" for key in value.keys() - fields.keys()]
        return found + [m for key in value.keys() & fields for m in misfits(value[key], fields[key], f"{at}/{key}")]
    is_plain = kind in (str, int, float, bool, type(None))
    return [] if is_plain and type(value) in (kind, int if kind is float else kind) else [f"{at} is not {kind}"]


def ollama_misfits(body: Any) -> list[str]:
    """Ollama's SDK has models, which drop what they do not know."""

    def dropped(sent: Any, kept: Any, at: str) -> list[str]:
        if isinstance(sent, list):
            return [key for pair in zip(sent, kept, strict=True) for key in dropped(*pair, at)]
        # A tool's parameters are any JSON schema.
        keys = [key for key in sent if key != "parameters"] if isinstance(sent, dict) else []
        return [m for k in keys for m in (dropped(sent[k], kept[k], f"{at}/{k}") if k in kept else [f"{at}/{k}"])]

    kept = import_module("ollama._types").ChatRequest.model_validate(body).model_dump()
    # Ollama's server reads these, and its SDK does not offer them.
    beyond = {"/truncate", "/shift", "/messages/tool_call_id", "/messages/tool_calls/id"}
    return [f"{key} is unknown" for key in dropped(body, kept, "") if key not in beyond]


def check_requests(path: str) -> None:
    homes = {
        "/v1/messages": ("anthropic.types.message_create_params", "MessageCreateParams"),
        "/v1/messages/batches": ("anthropic.types.messages.batch_create_params", "BatchCreateParams"),
        "/v1/chat/completions": ("openai.types.chat.completion_create_params", "CompletionCreateParams"),
        "/v1/responses": ("openai.types.responses.response_create_params", "ResponseCreateParams"),
        "/v1/batches": ("openai.types.batch_create_params", "BatchCreateParams"),
    }
    faults = []
    for route, body in json.loads(Path(path).read_text()):
        if route == "/api/chat":
            faults.append(ollama_misfits(body))
            continue
        # OpenAI never sends this. It goes back only to a compatible server that did.
        for message in body.get("messages", []):
            message.pop("reasoning_content", None)
        module, name = homes[route]
        faults.append(misfits(body, getattr(import_module(module), name), route))
    print(*(fault for of_request in faults for fault in of_request), f"{faults.count([])} requests fit", sep="\n")
    sys.exit(any(faults))


if __name__ == "__main__":
    commands: dict[str, collections.abc.Callable[..., None]] = {
        "streams": check_streams,
        "start-batches": start_batches,
        "end-batches": end_batches,
        "requests": check_requests,
    }
    commands[sys.argv[1]](*sys.argv[2:])
