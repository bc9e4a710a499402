"""What the rest of Keepwell sees of an LLM."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from keepwell.exceptions import Unavailable


@dataclass(frozen=True)
class LlmConfig:
    provider: str
    model: str
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    timeout: float = 120.0  # Seconds for one attempt.


@dataclass(frozen=True)
class Reply:
    value: dict[str, Any]
    input_tokens: int
    output_tokens: int


class LlmFailed(Unavailable):
    """Carries the tokens spent before failing. The message never holds the key, the prompt or the reply."""

    def __init__(self, message: str, input_tokens: int = 0, output_tokens: int = 0) -> None:
        super().__init__(message)
        self.input_tokens = input_tokens
        self.output_tokens = output_tokens


class Llm(Protocol):
    async def ask(
        self, *, system: str, user: str, schema: dict[str, Any], max_tokens: int, seconds: float
    ) -> Reply:
        """An object that satisfies `schema`, or LlmFailed, within `seconds`, retries included."""

    async def close(self) -> None: ...
