"""One exchange with a provider, whichever format it speaks."""

from dataclasses import dataclass
from typing import Any, Protocol

from keepwell.llm.presets import Mode
from keepwell.models.remote import Cause


@dataclass(frozen=True)
class Prompt:
    system: str
    user: str
    schema: dict[str, Any]
    max_tokens: int


@dataclass(frozen=True)
class Completion:
    text: str
    flaw: Cause | None
    input_tokens: int | None
    output_tokens: int | None


class Wire(Protocol):
    def strict_schema(self, schema: dict[str, Any]) -> dict[str, Any] | None:
        """The schema as the provider's strict mode takes it, if it can be put that way."""

    async def send(self, prompt: Prompt, mode: Mode) -> Completion:
        """Raises Fault."""

    async def close(self) -> None: ...
