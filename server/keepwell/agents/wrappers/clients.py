"""A wrapped client is a copy of the SDK's, whose calls to a model go through memory to the original's."""

import asyncio
import inspect
import secrets
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar, Unpack, cast

from keepwell.agents.wrappers.exchange import CHAT, MESSAGES, RESPONSES, Dialect, Exchange, observed, part_of
from keepwell.agents.wrappers.memory import Memory, memory_at
from keepwell.agents.wrappers.options import MemoryOptions, Options
from keepwell.client.address import address_of
from keepwell.exceptions import InvalidInput

C = TypeVar("C")
Method = Callable[..., Any]
Resources = Mapping[tuple[str, ...], Dialect]

OPENAI: Resources = {("chat", "completions"): CHAT, ("responses",): RESPONSES}
ANTHROPIC: Resources = {("messages",): MESSAGES, ("beta", "messages"): MESSAGES}


def wrap_openai(
    client: C, *, url: str | None = None, api_key: str | None = None, **options: Unpack[MemoryOptions]
) -> C:
    """An `OpenAI` or `AsyncOpenAI` that recalls before each call and retains after it. `client` is not changed."""
    return _wrap(client, OPENAI, url, api_key, options)


def wrap_anthropic(
    client: C, *, url: str | None = None, api_key: str | None = None, **options: Unpack[MemoryOptions]
) -> C:
    """An `Anthropic` or `AsyncAnthropic` that recalls before each call and retains after it. `client` is not changed."""
    return _wrap(client, ANTHROPIC, url, api_key, options)


def wrap_litellm(
    client: C, *, url: str | None = None, api_key: str | None = None, **options: Unpack[MemoryOptions]
) -> C:
    """The `litellm` module or a `Router`, recalling before each call and retaining after it. `client` is not changed."""
    original = getattr(client, "_keepwell_original", client)
    if not hasattr(original, "acompletion"):
        raise InvalidInput(
            f"{type(client).__name__} has no `acompletion`. Give the `litellm` module, or a `litellm.Router`."
        )
    return cast(C, _LiteLlm(original, _wrapping(url, api_key, options)))


def _wrap(client: C, resources: Resources, url: str | None, key: str | None, options: MemoryOptions) -> C:
    first = next(iter(resources))
    if part_of(client, *first, "create") is None:
        raise InvalidInput(
            f"{type(client).__name__} has no `{'.'.join(first)}.create`. Use its own SDK's wrapper."
        )
    original = getattr(client, "_keepwell_original", client)
    return cast(C, _wrapping(url, key, options).around(original, resources))


def _wrapping(url: str | None, key: str | None, options: MemoryOptions) -> "_Wrapping":
    address = address_of(url, key)
    chosen = Options(bank_id=address.default_bank).updated(options)
    return _Wrapping(memory_at(address), chosen)


@dataclass(frozen=True)
class _Wrapping:
    memory: Memory
    options: Options
    salt: str = field(default_factory=secrets.token_hex)  # It keeps apart conversations that start alike.

    def around(self, client: Any, resources: Resources) -> Any:
        wrapped = client.with_options()
        wrapped._keepwell_original = client
        wrapped.copy = wrapped.with_options = lambda **changes: self.around(
            client.with_options(**changes), resources
        )
        runners = _ASYNC if inspect.iscoroutinefunction(client.close) else _SYNC
        for path, dialect in resources.items():
            for name, run in runners.items():
                method = part_of(client, *path, name)
                if method:
                    setattr(part_of(wrapped, *path), name, self.through_memory(method, dialect, run))
        return wrapped

    def through_memory(
        self, method: Method, dialect: Dialect, run: Method, positions: Sequence[str] = ()
    ) -> Method:
        @wraps(method)
        def call(*given: Any, **arguments: Any) -> Any:
            """The options are read now, though an async call may be awaited elsewhere."""
            if len(given) > len(positions):
                raise TypeError(
                    f"This call takes {len(positions)} arguments by position. Give the rest by name."
                )
            arguments = dict(zip(positions, given, strict=False)) | arguments
            options = self.options.for_call(arguments)
            return run(method, Exchange(self.memory, options, dialect, arguments, self.salt))

        return call


class _LiteLlm:
    """LiteLLM has no client to copy, so this stands before its module or router, and passes on all else."""

    def __init__(self, original: Any, wrapping: _Wrapping) -> None:
        vars(self)["_keepwell_original"] = original
        for name, (dialect, run, positions) in _LITELLM.items():
            if hasattr(original, name):
                vars(self)[name] = wrapping.through_memory(getattr(original, name), dialect, run, positions)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_keepwell_original"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._keepwell_original, name, value)


def _call(method: Method, exchange: Exchange) -> Any:
    return observed(exchange, method(**exchange.arguments()))


async def _call_async(method: Method, exchange: Exchange) -> Any:
    return observed(exchange, await method(**await asyncio.to_thread(exchange.arguments)))


@contextmanager
def _stream(method: Method, exchange: Exchange) -> Iterator[Any]:
    with method(**exchange.arguments()) as stream:
        yield observed(exchange, stream)


@asynccontextmanager
async def _stream_async(method: Method, exchange: Exchange) -> AsyncIterator[Any]:
    async with method(**await asyncio.to_thread(exchange.arguments)) as stream:
        yield observed(exchange, stream)


_SYNC: Mapping[str, Method] = {"create": _call, "parse": _call, "stream": _stream}
_ASYNC: Mapping[str, Method] = {"create": _call_async, "parse": _call_async, "stream": _stream_async}
_LITELLM: Mapping[str, tuple[Dialect, Method, Sequence[str]]] = {
    "completion": (CHAT, _call, ("model", "messages")),
    "acompletion": (CHAT, _call_async, ("model", "messages")),
    "responses": (RESPONSES, _call, ("input", "model")),
    "aresponses": (RESPONSES, _call_async, ("input", "model")),
}
