"""The entries of a brief, and the plain text in which a hook gives them to an agent."""

from typing import Any, Literal

from keepwell.answers import Answer
from keepwell.beliefs.later import LaterNote

HEADINGS = {
    "warnings": "Warnings about the memory itself",
    "handoff": "Where work stood",
    "constraints": "Constraints",
    "pinned": "Pinned",
    "directives": "Directives",
    "todos": "Open to-dos",
    "changes": "Recent changes",
    "conflicts": "Open conflicts",
    "mental_models": "Summaries",
    "salient": "Also known",
}


class Line(Answer):
    id: str
    text: str
    date: str | None = None
    proof_count: int | None = None  # where it is more than one
    status: Literal["contested", "superseded", "retracted"] | None = None
    todo: Literal["done", "closed"] | None = None
    inferred: Literal[True] | None = None
    superseded_by: "Line | None" = None
    conflicts_with: "list[Line]" = []
    later: list[LaterNote] = []
    bank: str | None = None  # where a bank has links

    def compact(self) -> dict[str, Any]:
        """A brief has dozens of these and is called from hooks, so the plain ones take a short cut."""
        if self.superseded_by or self.conflicts_with or self.later:
            return super().compact()
        return {name: value for name, value in self.__dict__.items() if value}


class Handoff(Answer):
    id: str
    text: str
    date: str
    branch: str | None
    agent: str | None
    quoted: Literal[True] | None  # from a conversation, since the agent wrote none
    cut: Literal[True] | None = None  # read the id for the rest


class Model(Answer):
    id: str
    name: str
    text: str | None
    stale: Literal[True] | None
    cut: Literal[True] | None = None  # read the id for the rest
    bank: str | None = None


Entry = Line | Handoff | Model | str


class Brief(Answer):
    warnings: list[str] = []
    handoff: list[Handoff] = []  # one for each branch or agent; that of the caller's branch leads
    constraints: list[Line] = []
    pinned: list[Line] = []
    directives: list[str] = []
    todos: list[Line] = []
    changes: list[Line] = []
    conflicts: list[Line] = []
    mental_models: list[Model] = []
    salient: list[Line] = []
    now: str | None = None  # the next brief's `since`
    note: str | None = None
    text: str | None = None  # all of the above in words, for a caller that asks for that


def worded(section: str, entry: Entry) -> str:
    """An id and a date cost as much as a short rule, so each is given only where an agent can use it."""
    if isinstance(entry, str):
        return f"- {entry}"
    if isinstance(entry, Handoff):
        branch = entry.branch and f"branch {entry.branch}"
        origin = (
            entry.quoted
            and f"last words of a conversation in {entry.agent or 'an agent'}, perhaps unfinished"
        )
        labels = _labels(entry.date, branch, origin, entry.id, entry.cut and "cut")
        return f"- {labels}\n{_indented(entry.text)}"
    if isinstance(entry, Model):
        labels = _labels(entry.id, entry.bank, entry.stale and "stale", entry.cut and "cut")
        return f"- {entry.name} {labels}\n{_indented(entry.text or '')}"
    if section in ("constraints", "pinned") and not (entry.later or entry.status or entry.inferred):
        return f"- {_one_line(entry.text)}" + (f" {_labels(entry.bank)}" if entry.bank else "")
    return f"- {_statement(entry, with_id=section in ('todos', 'conflicts'))}"


def _statement(line: Line, with_id: bool) -> str:
    state = line.todo or line.status
    labels = _labels(with_id and line.id, line.date, line.bank, state, line.inferred and "inferred")
    has_ended = line.status in ("superseded", "retracted") and not line.todo
    parts = [*(["No longer true:"] if has_ended else []), _one_line(line.text), labels]
    if line.superseded_by:
        parts.append(f"Now: {_statement(line.superseded_by, with_id)}")
    parts += [f"But: {_statement(rival, with_id)}" for rival in line.conflicts_with]
    now = line.superseded_by and line.superseded_by.text
    parts += [f"Later: {_one_line(each.text)} [{each.date}]" for each in line.later if each.text != now]
    return " ".join(parts)


def _labels(*labels: str | bool | None) -> str:
    return f"[{', '.join(label for label in labels if isinstance(label, str))}]"


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _indented(text: str) -> str:
    """Stored text cannot pass for a heading of the brief."""
    return "\n".join(f" {line}" for line in text.splitlines() if line.strip())
