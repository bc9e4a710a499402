"""A scripted LLM on loopback that speaks OpenAI's and Anthropic's formats.

    with ScriptedLlm({"facts": []}, Status(429), cut_short('{"fa')) as server:
        llm = connect(server.config("anthropic"))

A step is a dict (sent as JSON text), a str, a Say, a Status, HANG, DROP, or a function from the Request
to one of those. Chat requests take the queued steps in order, then `default`.
"""

import json
import threading
import zlib
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from keepwell.models.language_model import LlmConfig

MODEL = "scripted"
KEY = "scripted-key"
HANG = object()  # No answer until the server stops.
DROP = object()  # The connection closes with no answer.
BROKEN_JSON = '{"answer": "unfinished", "more": [}'

FINISH_REASONS = {"end_turn": "stop", "max_tokens": "length", "refusal": "content_filter"}


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Say:
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    stop: str = "end_turn"  # Or "max_tokens" or "refusal".
    input_tokens: int = 10
    output_tokens: int = 5


@dataclass(frozen=True)
class Status:
    """An HTTP answer: an error with `message`, or exactly `body`."""

    code: int
    message: str = "scripted failure"
    headers: dict[str, str] = field(default_factory=dict)
    body: Any = None


def cut_short(text: str = '{"answer": "unfini') -> Say:
    return Say(text, stop="max_tokens")


@asynccontextmanager
async def closing(client: Any) -> AsyncIterator[Any]:
    try:
        yield client
    finally:
        await client.close()


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict[str, str]
    body: dict[str, Any]

    @property
    def system(self) -> str:
        return _text(self.body.get("system")) or "\n".join(self._said("system", "developer"))

    @property
    def user(self) -> str:
        """The last user message."""
        return ["", *self._said("user")][-1]

    @property
    def schema(self) -> dict[str, Any] | None:
        """The schema given to the API. There is none when it is only in the prompt."""
        openai = (self.body.get("response_format") or {}).get("json_schema")
        anthropic = (self.body.get("output_config") or {}).get("format")
        return (openai or anthropic or {}).get("schema")

    def _said(self, *roles: str) -> list[str]:
        return [_text(turn.get("content")) for turn in self.body.get("messages", []) if turn["role"] in roles]


class ScriptedLlm:
    def __init__(self, *steps: Any, default: Any = None, dimensions: int = 32) -> None:
        self.steps = deque(steps)
        self.default = Status(404, "the script has run out") if default is None else default
        self.embedding_steps: deque[Any] = deque()  # Faults; without any, texts get `vector`.
        self.dimensions = dimensions
        self.requests: list[Request] = []  # Every POST, in order.
        self.stopping = threading.Event()

    def __enter__(self) -> "ScriptedLlm":
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.script = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"  # For Anthropic's SDK.
        self.url = f"{self.origin}/v1"  # For OpenAI's.
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        self._server.shutdown()
        self._server.server_close()
        self._thread.join()

    def queue(self, *steps: Any) -> None:
        self.steps.extend(steps)

    def config(self, provider: str = "openai-compatible", timeout: float = 30) -> LlmConfig:
        return LlmConfig(provider, MODEL, self.url, KEY, timeout)

    def vector(self, text: str) -> list[float]:
        """Counts of hashed words, so that texts that share words are near. Not of unit length."""
        counts = [0.0] * self.dimensions
        for word in text.lower().split():
            counts[zlib.crc32(word.strip(".,?!").encode()) % self.dimensions] += 2
        return counts

    def answer(self, request: Request) -> Any:
        self.requests.append(request)
        if request.path.endswith("/embeddings"):
            step = _next(self.embedding_steps, self._embeddings)
        elif request.path.endswith(("/chat/completions", "/v1/messages")):
            step = _next(self.steps, self.default)
        else:
            step = Status(404, "no such path")
        step = step(request) if callable(step) else step
        step = json.dumps(step) if isinstance(step, dict) else step
        return Say(step) if isinstance(step, str) else step

    def _embeddings(self, request: Request) -> Status:
        given = request.body["input"]
        texts = [given] if isinstance(given, str) else given
        rows = [{"object": "embedding", "index": i, "embedding": self.vector(t)} for i, t in enumerate(texts)]
        return Status(200, body={"object": "list", "model": MODEL, "data": rows})


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    script: ScriptedLlm


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        models = {"object": "list", "data": [{"id": MODEL, "object": "model", "created": 0}]}
        self._send_status(Status(200, body=models) if self.path.endswith("/models") else Status(404))

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path.partition("?")[0], headers, body)
        step = self.server.script.answer(request)
        if step is HANG:
            self.server.script.stopping.wait()
        elif isinstance(step, Status):
            self._send_status(step)
        elif step is not DROP:
            self._say(step, request)

    def log_message(self, *_: Any) -> None:
        pass

    def _say(self, say: Say, request: Request) -> None:
        anthropic = request.path.endswith("/messages")
        whole = (_message if anthropic else _completion)(say, len(self.server.script.requests))
        if request.body.get("stream"):
            events = (_message_events if anthropic else _completion_events)(whole)
            self._send(200, "".join(events), {"content-type": "text/event-stream"})
        else:
            self._send_status(Status(200, body=whole))

    def _send_status(self, status: Status) -> None:
        error = {"type": "error", "error": {"type": "api_error", "message": status.message}}
        body = error if status.body is None else status.body
        text = body if isinstance(body, str) else json.dumps(body)
        self._send(status.code, text, {"content-type": "application/json", **status.headers})

    def _send(self, code: int, text: str, headers: dict[str, str]) -> None:
        with suppress(ConnectionError):
            self.send_response(code)
            for name, value in {**headers, "content-length": str(len(text.encode()))}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text.encode())


def _next(steps: deque[Any], default: Any) -> Any:
    try:
        return steps.popleft()
    except IndexError:
        return default


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])


def _pieces(text: str) -> list[str]:
    return [text[start : start + 8] for start in range(0, len(text), 8)]


def _completion(say: Say, number: int) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": say.text or None}
    for index, call in enumerate(say.tool_calls):
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        entry = {"id": f"call_{number}_{index}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(entry)
    finish = "tool_calls" if say.tool_calls else FINISH_REASONS[say.stop]
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": 0,
        "model": MODEL,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": say.input_tokens,
            "completion_tokens": say.output_tokens,
            "total_tokens": say.input_tokens + say.output_tokens,
        },
    }


def _completion_events(whole: dict[str, Any]) -> Iterator[str]:
    def chunk(delta: dict[str, Any], finish: str | None = None) -> str:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        usage = whole["usage"] if finish else None
        fields = {"object": "chat.completion.chunk", "choices": choices, "usage": usage}
        return f"data: {json.dumps(whole | fields)}\n\n"

    choice = whole["choices"][0]
    yield chunk({"role": "assistant", "content": ""})
    for piece in _pieces(choice["message"]["content"] or ""):
        yield chunk({"content": piece})
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        yield chunk({"tool_calls": [{"index": index, **call}]})
    yield chunk({}, choice["finish_reason"])
    yield "data: [DONE]\n\n"


def _message(say: Say, number: int) -> dict[str, Any]:
    content: list[dict[str, Any]] = [{"type": "text", "text": say.text}] if say.text else []
    for index, call in enumerate(say.tool_calls):
        use = {"type": "tool_use", "id": f"toolu_{number}_{index}"}
        content.append(use | {"name": call.name, "input": call.arguments})
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": MODEL,
        "content": content,
        "stop_reason": "tool_use" if say.tool_calls else say.stop,
        "stop_sequence": None,
        "usage": {"input_tokens": say.input_tokens, "output_tokens": say.output_tokens},
    }


def _message_events(whole: dict[str, Any]) -> Iterator[str]:
    def event(kind: str, **fields: Any) -> str:
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

    yield event("message_start", message=whole | {"content": [], "stop_reason": None})
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            empty = block | {"text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(block["text"])]
        else:
            empty = block | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        yield event("content_block_start", index=index, content_block=empty)
        for delta in deltas:
            yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield event("message_delta", delta=ending, usage=whole["usage"])
    yield event("message_stop")
