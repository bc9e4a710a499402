from keepwell.agents.wrappers.clients import wrap_anthropic, wrap_litellm, wrap_openai
from keepwell.agents.wrappers.memory import flush
from keepwell.agents.wrappers.options import MemoryOptions, memory_options
from keepwell.client.results import (
    Cited,
    Forgotten,
    Item,
    Later,
    Recalled,
    Reflection,
    Result,
    Retained,
    Revised,
)
from keepwell.client.typed import Client
from keepwell.exceptions import (
    Conflict,
    Forbidden,
    InvalidInput,
    KeepwellError,
    NotFound,
    Overloaded,
    TooLarge,
    Unauthorized,
    Unavailable,
)
from keepwell.in_process import embedded

__version__: str

__all__ = [
    "Cited",
    "Client",
    "Conflict",
    "Forbidden",
    "Forgotten",
    "InvalidInput",
    "Item",
    "KeepwellError",
    "Later",
    "MemoryOptions",
    "NotFound",
    "Overloaded",
    "Recalled",
    "Reflection",
    "Result",
    "Retained",
    "Revised",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
    "__version__",
    "embedded",
    "flush",
    "memory_options",
    "wrap_anthropic",
    "wrap_litellm",
    "wrap_openai",
]
