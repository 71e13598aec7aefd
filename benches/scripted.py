"""A local server that streams replies in the wire formats of Anthropic and OpenAI."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


def anthropic(reply: str, tokens: int) -> str:
    events: list[dict[str, Any]] = [
        {"type": "message_start", "message": {"usage": {"input_tokens": 1, "output_tokens": 0}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": reply}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": tokens}},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def openai(reply: str, tokens: int) -> str:
    choice = {"index": 0, "delta": {"content": reply}, "finish_reason": "stop"}
    chunk = {"choices": [choice], "usage": {"prompt_tokens": 1, "completion_tokens": tokens}}
    return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"


@contextmanager
def serving(answer: Callable[[Any], str], host: str = "127.0.0.1", tokens: int = 1) -> Iterator[dict[str, str]]:
    """Yields the variables that point `runner` at the server.

    `answer` gets the JSON of each request, and each reply is billed as `tokens` of output.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            reply = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write((anthropic if self.path.endswith("/messages") else openai)(reply, tokens).encode())

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer((host, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://{host}:{server.server_port}"
        keys = {"ANTHROPIC_API_KEY": "unused", "OPENAI_API_KEY": "unused"}
        yield {**keys, "ANTHROPIC_BASE_URL": address, "OPENAI_BASE_URL": f"{address}/v1"}
        server.shutdown()
