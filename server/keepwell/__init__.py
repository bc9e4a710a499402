"""Long-term memory for AI agents. Only the names in `__all__` are public.

Each is imported on first use, since a hook imports this package and has 100 ms in all.
Type checkers read __init__.pyi.
"""

from importlib import import_module

__version__ = "0.1.0"

_NAMES = {
    "client.results": "Cited Forgotten Item Later Recalled Reflection Result Retained Revised",
    "client.typed": "Client",
    "agents.wrappers.clients": "wrap_anthropic wrap_litellm wrap_openai",
    "agents.wrappers.memory": "flush",
    "agents.wrappers.options": "MemoryOptions memory_options",
    "exceptions": "Conflict Forbidden InvalidInput KeepwellError NotFound Overloaded TooLarge Unauthorized Unavailable",
    "in_process": "embedded",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}

__all__ = ["__version__", *sorted(_HOMES)]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
