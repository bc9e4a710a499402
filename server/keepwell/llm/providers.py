"""How the providers differ, and what Keepwell needs of each one's API."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Literal, Protocol

from pydantic import ValidationError

from keepwell.models.remote import Fault, FaultCause, fault_of

# Ways to ask for JSON: a schema that the provider enforces, a schema as given, any JSON, the prompt alone.
Mode = Literal["strict", "json_schema", "json_object", "prompt"]
LimitParameter = Literal["max_tokens", "max_completion_tokens"]


@dataclass(frozen=True)
class Preset:
    base_url: str | None
    needs_key: bool = False
    limit_parameter: LimitParameter = "max_tokens"
    modes: tuple[Mode, ...] = ("json_schema", "json_object", "prompt")
    sdk: Literal["openai", "anthropic"] = "openai"
    cuts_prompts: bool = False  # It shortens a prompt that exceeds its context, and does not say so.


EVERY_MODE: tuple[Mode, ...] = ("strict", "json_schema", "json_object", "prompt")

PRESETS = {
    # Its reasoning models refuse max_tokens.
    "openai": Preset("https://api.openai.com/v1", True, "max_completion_tokens", EVERY_MODE),
    "anthropic": Preset("https://api.anthropic.com", True, modes=("strict", "prompt"), sdk="anthropic"),
    "gemini": Preset(
        "https://generativelanguage.googleapis.com/v1beta/openai", True, "max_completion_tokens"
    ),
    # Only some of its models take a schema, and fewer enforce one.
    "groq": Preset("https://api.groq.com/openai/v1", True, "max_completion_tokens", EVERY_MODE),
    "openrouter": Preset("https://openrouter.ai/api/v1", True, modes=EVERY_MODE),
    "ollama": Preset("http://localhost:11434/v1", cuts_prompts=True),
    # It refuses json_object.
    "lmstudio": Preset("http://localhost:1234/v1", modes=("json_schema", "prompt")),
    "vllm": Preset("http://localhost:8000/v1", limit_parameter="max_completion_tokens"),
    "llamacpp": Preset("http://localhost:8080/v1"),
    "litellm": Preset("http://localhost:4000/v1", modes=EVERY_MODE),
    "openai-compatible": Preset(None, modes=EVERY_MODE),
}


@dataclass(frozen=True)
class Prompt:
    system: str
    user: str
    schema: dict[str, Any]
    max_tokens: int


@dataclass(frozen=True)
class Completion:
    text: str
    fault_cause: FaultCause | None
    input_tokens: int | None
    output_tokens: int | None


class Api(Protocol):
    def strict_schema(self, schema: dict[str, Any]) -> dict[str, Any] | None:
        """The schema as the provider's strict mode takes it, if it can be put that way."""

    async def send(self, prompt: Prompt, mode: Mode) -> Completion:
        """Raises Fault."""

    async def close(self) -> None: ...


@contextmanager
def faults_of(sdk: ModuleType) -> Iterator[None]:
    """Turns the errors of an SDK, and an answer of the wrong shape, into faults. Both SDKs name theirs alike."""
    try:
        yield
    except sdk.APIStatusError as error:
        raise fault_of(error.response) from None
    except sdk.APITimeoutError:
        raise Fault(FaultCause.SLOW) from None
    except sdk.APIConnectionError:
        raise Fault(FaultCause.UNREACHABLE) from None
    except ValidationError:
        raise Fault(FaultCause.NOT_AN_ANSWER) from None
