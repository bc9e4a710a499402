"""The tools that the model is given."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .injection import query_of
from .link import Link
from .rest import CallFailed
from .settings import Settings

TOOL_SECONDS = 30
SEARCH_LIMIT = 10
SEARCH_TOKENS = 2048
KINDS = "Only these: fact, decision, preference, constraint, failure, event, take, todo or handoff."
SHOWN = (
    "id",
    "text",
    "date",
    "score",
    "status",
    "todo",
    "branch",
    "superseded_by",
    "conflicts_with",
    "outdated",
    "later",
    "bank",
)

Call = Callable[..., dict[str, Any]]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    run: Callable[[Call, dict[str, Any]], dict[str, Any]]
    required: dict[str, dict[str, Any]] = field(default_factory=dict)
    optional: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def schema(self) -> dict[str, Any]:
        properties = self.required | self.optional
        parameters = {"type": "object", "properties": properties, "required": list(self.required)}
        return {"name": self.name, "description": self.description, "parameters": parameters}


def _search(call: Call, given: dict[str, Any]) -> dict[str, Any]:
    size = {"limit": given.get("limit") or SEARCH_LIMIT, "max_tokens": SEARCH_TOKENS}
    answer = call("POST", "memories", "recall", body=given | size | query_of(str(given.get("query") or "")))
    results = [
        {name: result[name] for name in SHOWN if name in result} for result in answer.get("results", ())
    ]
    return answer | {"results": results}


def _store(call: Call, given: dict[str, Any]) -> dict[str, Any]:
    answer = call("POST", "memories", body={"items": [given]})
    return {
        name: answer[name] for name in answer.keys() - {"success", "items_count", "async", "operation_id"}
    }


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


TOOLS = (
    Tool(
        "keepwell_profile",
        "Show what matters most in long-term memory: where work stood, the user's standing rules, "
        "open to-dos, recent changes and open conflicts.",
        lambda call, _: call("GET", "brief"),
    ),
    Tool(
        "keepwell_search",
        "Search long-term memory. Use it before asking the user something that they may have said before. "
        "A result's `later` notes were said after it, and win where they disagree.",
        _search,
        optional={
            "query": _text("A question or keywords. Leave it out to list memories, newest first."),
            "limit": {"type": "integer", "description": f"Most results. Default: {SEARCH_LIMIT}."},
            "kinds": {"type": "array", "items": {"type": "string"}, "description": KINDS},
            "after": _text("Only what was said from this date on."),
            "before": _text("Only what was said before this date."),
            "cursor": _text("A list's `next_cursor`."),
        },
    ),
    Tool(
        "keepwell_store",
        "Save a lasting fact, decision or preference word for word. The answer says what it made outdated. "
        "If it lists notes under `may_outdate`, settle each with keepwell_revise.",
        _store,
        {"content": _text("A statement that makes sense without this conversation.")},
        {
            "context": _text("Where it came from, in a few words."),
            "kind": _text(
                "`todo` for work that is put off. `handoff` for where unfinished work stands, before you stop: "
                "what is done, what was decided and what is next. Leave it out otherwise."
            )
            | {"enum": ["todo", "handoff"]},
        },
    ),
    Tool(
        "keepwell_revise",
        "Settle whether a newer note replaces an older one, or close a to-do. Nothing is erased.",
        lambda call, given: call("POST", "revise", body=given),
        {
            "id": _text(
                "A to-do, or the older note: an id under `may_outdate`, or that of a result with `later`."
            ),
            "action": _text(
                "`supersede` if it no longer holds, `separate` if both hold, or `done` for a to-do."
            )
            | {"enum": ["supersede", "separate", "done"]},
        },
        {"other": _text("The newer note's id. It may be left out where there is only one.")},
    ),
    Tool(
        "keepwell_delete",
        "Erase a memory for good, when the user asks for that. If a fact has only changed, store the new one.",
        lambda call, given: call("DELETE", "memories", str(given["id"])),
        {"id": _text("An id from keepwell_search.")},
    ),
)


def run_tool(link: Link, settings: Settings, name: str, given: dict[str, Any]) -> str:
    """The answer as JSON, with `error` if it failed."""

    def call(method: str, *path: str, body: Any = None) -> dict[str, Any]:
        return link.call(method, settings.bank, *path, body=body, timeout=TOOL_SECONDS)

    try:
        return json.dumps(_checked(name, given).run(call, given), ensure_ascii=False)
    except CallFailed as error:
        return failure(str(error))


def failure(message: str) -> str:
    return json.dumps({"error": message}, ensure_ascii=False)


def _checked(name: str, given: dict[str, Any]) -> Tool:
    tool = next((tool for tool in TOOLS if tool.name == name), None)
    if tool is None:
        raise CallFailed(f"There is no tool `{name}`. Use: {', '.join(tool.name for tool in TOOLS)}.")
    known = tool.required | tool.optional
    for argument in given.keys() - known.keys():
        raise CallFailed(
            f"There is no argument `{argument}`. The arguments are: {', '.join(known) or 'none'}."
        )
    for argument in tool.required:
        if not given.get(argument):
            raise CallFailed(f"`{argument}` is required and must not be empty.")
    return tool
