"""One call to an LLM: memory goes into its request, and what was said comes out of its reply."""

import hashlib
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple, Self

from keepwell.agents.hermes.plugin.capture import text_of
from keepwell.agents.hermes.plugin.injection import block_of, lines_of, query_of
from keepwell.agents.hermes.plugin.link import log
from keepwell.agents.hermes.plugin.rest import CallFailed
from keepwell.agents.wrappers.memory import Memory
from keepwell.agents.wrappers.options import Options
from keepwell.text.marks import MOST_MARKS, marks_of

RECALL_SECONDS = 5
REFLECT_SECONDS = 30  # The server gives up on its own LLM at 25.
CATCH_UP_SECONDS = 2  # A call waits this long for the one before to be saved, so that it can recall it.


@dataclass(frozen=True)
class Dialect:
    """Where an API keeps the words of a request, a reply and a stream."""

    messages: str  # This names the argument that holds them.
    text_part: str  # This is the type of a block of text in a user's message.
    reply: Callable[[Any], str]
    delta: Callable[[Any], str | None]  # It gives the words that an event of a stream adds.
    ends: Callable[[Any], object]  # It says whether the reply is whole after this event.


def part_of(value: Any, *path: str) -> Any:
    """The SDKs take and give both dicts and objects."""
    for name in path:
        value = value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
    return value


def _first_choice(answer: Any) -> Any:
    choices = part_of(answer, "choices") or part_of(answer, "chunk", "choices") or ()
    return next((choice for choice in choices if not part_of(choice, "index")), None)


def _of_type(kind: str, *path: str) -> Callable[[Any], Any]:
    return lambda event: part_of(event, *path) if part_of(event, "type") == kind else None


def _output_text(response: Any) -> str:
    messages = map(_of_type("message", "content"), part_of(response, "output") or ())
    return "\n".join(filter(None, map(text_of, messages)))


CHAT = Dialect(
    messages="messages",
    text_part="text",
    reply=lambda completion: text_of(part_of(_first_choice(completion), "message", "content")),
    delta=lambda chunk: part_of(_first_choice(chunk), "delta", "content"),
    ends=lambda chunk: part_of(_first_choice(chunk), "finish_reason"),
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
    reply=lambda message: text_of(part_of(message, "content")),
    delta=_of_type("content_block_delta", "delta", "text"),
    ends=_of_type("message_stop", "type"),
)


class Said(NamedTuple):
    role: str
    text: str


class Exchange:
    def __init__(
        self, memory: Memory, options: Options, dialect: Dialect, arguments: dict[str, Any], salt: str
    ) -> None:
        self.dialect = dialect
        self._memory = memory
        self._link = memory.link
        self._began_in_pause = memory.is_paused()
        self._options = options
        self._salt = salt
        self._messages = _listed(arguments.get(dialect.messages))
        self._arguments = arguments
        if self._messages and not isinstance(arguments[dialect.messages], str):
            self._arguments = arguments | {dialect.messages: self._messages}  # It may have been an iterator.
        self._said = [Said(part_of(m, "role"), text_of(part_of(m, "content"))) for m in self._messages]
        self._prompts = [at for at, said in enumerate(self._said) if said.role == "user" and said.text]

    def arguments(self) -> dict[str, Any]:
        """The call's arguments, with memory added to the last thing that the user said."""
        block = self._block(self._said[self._prompts[-1]].text) if self._prompts else ""
        if not block:
            return self._arguments
        messages, at = list(self._messages), self._prompts[-1]
        content = part_of(messages[at], "content")
        if isinstance(content, str):
            content = f"{block}\n\n{content}"
        else:
            content = [*content, {"type": self.dialect.text_part, "text": block}]
        messages[at] = dict(messages[at]) | {"content": content}
        return self._arguments | {self.dialect.messages: messages}

    def save(self, *, prompt: bool, reply: str = "") -> None:
        options = self._options
        said = [*(self._new_prompts() if prompt else ()), Said("assistant", reply)]
        is_private = self._began_in_pause or self._memory.is_paused()
        if options.retain and not is_private:
            self._memory.save(options.bank_id, options.document_id or self._document(), said, options.tags)

    def _new_prompts(self) -> list[Said]:
        """What the user said since the model last spoke. A last message of the model's is a prefill."""
        history = self._said[:-1] if self._said and self._said[-1].role == "assistant" else self._said
        since = takewhile(lambda said: said.role in ("user", "system", "developer"), reversed(history))
        return [said for said in since if said.role == "user"][::-1]

    def _document(self) -> str:
        """A conversation is known by how it starts."""
        opening = self._said[self._prompts[0]].text if self._prompts else ""
        return "chat:" + hashlib.sha256((self._salt + opening).encode(errors="replace")).hexdigest()[:16]

    def _block(self, prompt: str) -> str:
        if self._options.mode == "off":
            return ""
        if not self._link.breaker.failing:
            self._link.flush(min(CATCH_UP_SECONDS, self._options.timeout or CATCH_UP_SECONDS))
        try:
            return block_of(
                self._recalled(prompt) if self._options.mode == "recall" else self._reflected(prompt)
            )
        except CallFailed as error:
            log.warning("This call goes without memory. %s", error)
            return ""

    def _recalled(self, prompt: str) -> list[str]:
        options = self._options
        in_view = [mark for said in self._said for mark in marks_of(said.text)][-MOST_MARKS:]
        wanted = options.model_dump(include={"limit", "types"}) | {"min_score": options.threshold}
        body = {**query_of(prompt), **wanted, "given": in_view}
        return lines_of(
            self._ask("memories", "for-prompt", body=body, timeout=options.timeout or RECALL_SECONDS)
        )

    def _reflected(self, prompt: str) -> list[str]:
        body = {"query": query_of(prompt)["query"], "fact_types": self._options.types}
        answer = self._ask("reflect", body=body, timeout=self._options.timeout or REFLECT_SECONDS)
        return [answer["text"]] if part_of(answer, "based_on", "memories") else []

    def _ask(self, *path: str, body: dict[str, Any], timeout: float) -> dict[str, Any]:
        shared = self._options.model_dump(include={"budget", "max_tokens", "tags", "tags_match"})
        return self._link.call("POST", self._options.bank_id, *path, body=shared | body, timeout=timeout)


def _listed(messages: Any) -> list[Any]:
    if isinstance(messages, str):
        return [{"role": "user", "content": messages}]
    return list(messages) if isinstance(messages, Iterable) else []


def observed(exchange: Exchange, result: Any) -> Any:
    # Every stream of OpenAI's and Anthropic's SDKs draws on `_iterator`, whichever way it is read.
    events = getattr(result, "_iterator", None)
    if events is not None:
        exchange.save(prompt=True)
        reply = _StreamedReply(exchange)
        result._iterator = (
            reply.over_async(events) if isinstance(events, AsyncIterator) else reply.over(events)
        )
    elif isinstance(result, Iterator | AsyncIterator):
        exchange.save(prompt=True)
        return _ObservedStream(result, _StreamedReply(exchange))
    else:
        exchange.save(prompt=True, reply=exchange.dialect.reply(_parsed(result)))
    return result


def _parsed(result: Any) -> Any:
    """A raw response is looked into only if the SDK has already read it."""
    response = getattr(result, "http_response", None)
    if response is not None and response.is_closed:
        with suppress(ValueError):
            return response.json()
    return result


class _StreamedReply:
    """Saves a streamed reply once it is whole. One that fails or is abandoned midway is not saved."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._words: list[str] = []

    def over(self, events: Iterator[Any]) -> Iterator[Any]:
        yield from map(self.hear, events)
        self.finish()

    async def over_async(self, events: Any) -> AsyncGenerator[Any, None]:
        async with aclosing(events):
            async for event in events:
                yield self.hear(event)
        self.finish()

    def hear(self, event: Any) -> Any:
        words = self._exchange.dialect.delta(event)
        if isinstance(words, str):
            self._words.append(words)
        if self._exchange.dialect.ends(event):
            self.finish()  # A reader may stop at this event.
        return event

    def finish(self) -> None:
        reply, self._words = "".join(self._words), []
        self._exchange.save(prompt=False, reply=text_of(reply))


class _ObservedStream:
    """Stands before a stream that is its own iterator, as LiteLLM's are, and passes on all else."""

    def __init__(self, stream: Any, reply: _StreamedReply) -> None:
        self._stream = stream
        self._reply = reply

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_stream"), name)

    def __iter__(self) -> Self:
        return self

    def __aiter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        try:
            return self._reply.hear(next(self._stream))
        except StopIteration:
            self._reply.finish()
            raise

    async def __anext__(self) -> Any:
        try:
            return self._reply.hear(await anext(self._stream))
        except StopAsyncIteration:
            self._reply.finish()
            raise
