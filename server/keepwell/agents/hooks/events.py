"""Each agent's hook events, and the shapes in which it asks and is answered."""

import os
from typing import Any, NamedTuple

# The agent's name for an event: ours.
MOMENTS = {
    "claude-code": {
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "Stop": "stop",
        "PreCompact": "compact",
        "SessionEnd": "end",
    },
    "cursor": {
        "sessionStart": "start",
        "beforeSubmitPrompt": "prompt",
        "stop": "stop",
        "preCompact": "compact",
        "sessionEnd": "end",
    },
}
MOMENTS["codex"] = MOMENTS["claude-code"]


class Event(NamedTuple):
    name: str
    moment: str
    conversation: str
    folders: list[str]
    transcript: str
    prompt: str
    resumed: bool


def read_event(agent: str, payload: dict[str, Any]) -> Event | None:
    def text(field: str) -> str:
        value = payload.get(field)
        return value if isinstance(value, str) else ""

    name, conversation = text("hook_event_name"), text("conversation_id") or text("session_id")
    borrowed = agent != "cursor" and "cursor_version" in payload  # Cursor also runs Claude Code's hooks
    # A subagent's events carry its parent's conversation, but its prompts are not the user's.
    if name not in MOMENTS[agent] or not conversation or borrowed or text("agent_id"):
        return None
    project = os.environ.get("CLAUDE_PROJECT_DIR") if agent != "codex" else None
    roots = payload.get("workspace_roots") or [project or text("cwd")]
    return Event(
        name=name,
        moment=MOMENTS[agent][name],
        conversation=conversation[:128],
        folders=[str(root) for root in roots if root],
        transcript=text("transcript_path"),
        prompt=text("prompt"),
        resumed=text("source") in ("resume", "fork"),
    )


def reply_to(agent: str, event: Event, memory: str, notice: str) -> dict[str, Any]:
    """`memory` is for the model and `notice` for the user, whom only the model can tell in Cursor."""
    reply: dict[str, Any] = {}
    if agent == "cursor":
        if event.moment == "prompt":
            reply["continue"] = True
        if memory or notice:
            reply["additional_context"] = f"{memory}\n{notice and 'Tell the user: ' + notice}".strip()
        return reply
    if memory:
        reply["hookSpecificOutput"] = {"hookEventName": event.name, "additionalContext": memory}
    if notice:
        reply["systemMessage"] = notice
    return reply
