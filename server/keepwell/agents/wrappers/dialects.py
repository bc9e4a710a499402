"""Where each API keeps the words of a request, a reply and a stream."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from keepwell.agents.hermes.plugin.capture import text_of


@dataclass(frozen=True)
class Dialect:
    messages: str  # This names the argument that holds them.
    text_part: str  # This is the type of a block of text in a user's message.
    reply: Callable[[Any], str]
    delta: Callable[[Any], str | None]  # It gives the words that an event of a stream adds.
    ends: Callable[[Any], object]  # It says whether the reply is whole after this event.


def field(value: Any, *path: str) -> Any:
    """The SDKs take and give both dicts and objects."""
    for name in path:
        value = value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
    return value


def _first_choice(answer: Any) -> Any:
    choices = field(answer, "choices") or field(answer, "chunk", "choices") or ()
    return next((choice for choice in choices if not field(choice, "index")), None)


def _of_type(kind: str, *path: str) -> Callable[[Any], Any]:
    return lambda event: field(event, *path) if field(event, "type") == kind else None


def _output_text(response: Any) -> str:
    messages = map(_of_type("message", "content"), field(response, "output") or ())
    return "\n".join(filter(None, map(text_of, messages)))


CHAT = Dialect(
    messages="messages",
    text_part="text",
    reply=lambda completion: text_of(field(_first_choice(completion), "message", "content")),
    delta=lambda chunk: field(_first_choice(chunk), "delta", "content"),
    ends=lambda chunk: field(_first_choice(chunk), "finish_reason"),
)
RESPONSES = Dialect(
    messages="input",
    text_part="input_text",
    reply=_output_text,
    delta=_of_type("response.output_text.delta", "delta"),
    ends=_of_type("response.completed", "type"),
)
MESSAGES = Dialect(
    messages="messages",
    text_part="text",
    reply=lambda message: text_of(field(message, "content")),
    delta=_of_type("content_block_delta", "delta", "text"),
    ends=_of_type("message_stop", "type"),
)
