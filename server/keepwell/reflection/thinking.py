"""An LLM's answer from the gathered points: it may search again, and its citations are checked."""

import re
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from keepwell.answers import day
from keepwell.llm.grounding import invents_name
from keepwell.llm.tasks import TEXT, BankLlm, Task, list_schema, masked, record_schema
from keepwell.models.language_model import LlmFailed
from keepwell.reflection.gather import Findings, Inquiry, distinct, gather
from keepwell.reflection.outline import NOTHING, UNKNOWN, Draft, date_and_proof
from keepwell.reflection.points import Point
from keepwell.services import Services
from keepwell.store.ids import ID
from keepwell.text.tokens import shorten
from keepwell.vocabulary import Budget

ROUNDS: dict[Budget, int] = {"low": 2, "mid": 3, "high": 4}  # calls, of which the last must answer
SEARCHES_PER_ROUND = 3
LONGEST_SEARCH = 300  # characters
MOST_POINTS = 80
MOST_STATEMENTS = 40
MODEL_TOKENS = 600
REPLY_TOKENS = range(1024, 4097)

_CITED = record_schema(text=TEXT, cites=list_schema(TEXT, MOST_POINTS))
_ANSWER = {"answer": list_schema(_CITED, MOST_STATEMENTS), "unknown": TEXT, "conclusion": _CITED}
_INSTRUCTIONS = """\
Answer the question from the evidence alone, briefly and in the question's language.
- answer: statements of a sentence or two, the direct answer first. `cites` lists the ids of the evidence for \
each. Superseded evidence no longer holds: use it only to say what changed. Give both sides of what is \
contested. Inferred evidence proves nothing. Work out relative times from the date said.
- unknown: what the question asks that the evidence does not tell; or "".
- conclusion: one lasting insight that several pieces of evidence support and none states; or "" as its text."""
_MAY_SEARCH = f"""
- search: if more evidence is likely to exist and is needed, up to {SEARCHES_PER_ROUND} new queries for the \
memory bank, and you will be asked again; otherwise []."""
_STRUCTURE = "Fill in the schema from the answer and its evidence alone. Invent nothing."
_CITATION = re.compile(rf"\s*[\[(]?{ID.pattern}[\])]?")


@dataclass(frozen=True)
class Statement:
    text: str
    cites: list[Point]


@dataclass(frozen=True)
class Searched:
    query: str
    milliseconds: int


@dataclass(frozen=True)
class Thought:
    statements: list[Statement]
    unknown: str
    conclusion: Statement | None
    shown: list[Point]
    dropped: int  # statements that the evidence did not bear out
    searches: list[Searched]

    def draft(self, length: int) -> Draft:
        """The first `length` statements."""
        statements = self.statements[:length]
        lines = [f"{s.text} {' '.join(f'[{point.id}]' for point in s.cites)}" for s in statements]
        lines = [f"- {line}" for line in lines] if len(lines) > 1 else lines
        if self.unknown and length >= len(self.statements):
            lines += [f"## {UNKNOWN}", f"- {self.unknown}"]
        cited = {point.id: point for statement in statements for point in statement.cites}
        return Draft("\n".join(lines) or NOTHING, list(cited.values()))


async def think(
    services: Services,
    llm: BankLlm,
    inquiry: Inquiry,
    findings: Findings,
    max_tokens: int,
    deadline: float,
) -> Thought:
    """`deadline` is on the monotonic clock. Raises LlmFailed if no statement is borne out."""
    assert findings.bank is not None
    points, searches = findings.points[:MOST_POINTS], list[Searched]()
    tokens = min(max(max_tokens, REPLY_TOKENS.start), REPLY_TOKENS[-1])
    for left in reversed(range(ROUNDS[inquiry.search.budget])):
        task = (
            Task(
                _INSTRUCTIONS + _MAY_SEARCH,
                record_schema(search=list_schema(TEXT, 3 * SEARCHES_PER_ROUND), **_ANSWER),
                tokens,
            )
            if left
            else Task(_INSTRUCTIONS, record_schema(**_ANSWER), tokens)
        )
        data = _data(inquiry, findings, points) | {"searched": [each.query for each in searches]}
        reply = await llm.ask(task, data, _seconds_until(deadline))
        queries = [query[:LONGEST_SEARCH] for query in reply.get("search", []) if query.strip()]
        if not queries:
            break
        for query in queries[:SEARCHES_PER_ROUND]:
            started = time.monotonic()
            search = inquiry.search.model_copy(update={"query": query, "budget": "low"})
            more = await gather(
                services, findings.bank.name, replace(inquiry, search=search, without_models=None)
            )
            points = distinct([*points, *more.points])[:MOST_POINTS]
            searches.append(Searched(query, round(1000 * (time.monotonic() - started))))
    return _verified(reply, points, str(data), searches)


async def structure(
    llm: BankLlm, inquiry: Inquiry, answer: Draft, schema: dict[str, Any], deadline: float
) -> dict[str, Any]:
    """The answer in the shape of a caller's schema."""
    data = {
        "question": inquiry.search.query,
        "answer": answer.text,
        "evidence": list(map(_shown, answer.cited)),
    }
    return await llm.ask(Task(_STRUCTURE, schema, REPLY_TOKENS[-1]), data, _seconds_until(deadline))


def _seconds_until(deadline: float) -> float:
    seconds = deadline - time.monotonic()
    if seconds <= 0:
        raise LlmFailed("The LLM ran out of time. Use a quicker model or a lower budget.")
    return seconds


def _shown(point: Point) -> dict[str, Any]:
    shown = {"id": point.id, "text": masked(point.bank, point.text), "said": date_and_proof(point)}
    if point.status != "active":
        shown["status"] = point.status
    if point.belief and point.belief.todo:
        shown["todo"] = point.belief.todo
    if point.later:
        shown["may_be_outdated_by"] = list(point.later)
    return shown


def _data(inquiry: Inquiry, findings: Findings, points: list[Point]) -> dict[str, Any]:
    data: dict[str, Any] = {
        "question": inquiry.search.query,
        "today": day(inquiry.search.query_timestamp or datetime.now(UTC)),
        "evidence": list(map(_shown, points)),
    }
    if inquiry.context:
        data["why_it_is_asked"] = inquiry.context
    if findings.models:
        current = (model for model in findings.models if not model.stale)
        data["earlier_summaries"] = [shorten(model.text or "", MODEL_TOKENS) for model in current]
    return data


def _verified(reply: dict[str, Any], points: list[Point], given: str, searches: list[Searched]) -> Thought:
    by_id, now = {point.id: point for point in points}, datetime.now(UTC)

    def checked(raw: dict[str, Any]) -> Statement | None:
        ids = dict.fromkeys(match[0] for match in ID.finditer(" ".join([*raw["cites"], raw["text"]])))
        cites, text = [by_id[id_] for id_ in ids if id_ in by_id], _plain(raw["text"])
        return Statement(text, cites) if cites and text and not invents_name(text, given, now) else None

    statements = list(filter(None, map(checked, reply["answer"])))
    if not statements and (reply["answer"] or not reply["unknown"].strip()):
        raise LlmFailed("Nothing in the LLM's answer was borne out by the evidence that it cited.")
    dropped = len(reply["answer"]) - len(statements)
    return Thought(
        statements, _plain(reply["unknown"]), checked(reply["conclusion"]), points, dropped, searches
    )


def _plain(text: str) -> str:
    """On one line, and without ids: only verified ones are written back."""
    return " ".join(_CITATION.sub("", text).split())
