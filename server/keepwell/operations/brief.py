"""Brief: what an agent should know before it starts, from one database read."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain, zip_longest
from typing import Any, Literal

from pydantic import Field

from keepwell.answers import Answer, compact_json, moment, sentences
from keepwell.arguments import Arguments, Timestamp
from keepwell.beliefs.later import Later, LaterFinder, LaterNote, later_note
from keepwell.lookup import empty_hint, linked_banks
from keepwell.secrets.masking import masked_answer
from keepwell.services import Services
from keepwell.store import banks, briefing, observations
from keepwell.store.briefing import Belief, Briefing
from keepwell.store.database import Session
from keepwell.store.filters import EVERYTHING
from keepwell.store.ids import public_id
from keepwell.text.plurals import count
from keepwell.text.tokens import estimate_tokens, shorten

SHORTEST_LINE = 25  # tokens, with its id and date
LONGEST_TEXT = 160  # tokens of one belief or warning
# Sections in the order that they are filled, each with the share of the room then left that it may take at
# first. What remains afterwards is handed out in the same order.
SHARES = {
    "warnings": 0.25,
    "constraints": 0.85,
    "pinned": 0.7,
    "conflicts": 0.3,
    "directives": 0.2,
    "changes": 0.4,
    "mental_models": 0.8,
    "salient": 1.0,
}


class BriefRequest(Arguments):
    since: Timestamp | None = Field(None, description="List what was stored after this: an earlier `now`.")
    max_tokens: int = Field(2048, ge=1, description="Bound on the whole answer.")


class Line(Answer):
    id: str
    text: str
    date: str | None = None
    proof_count: int | None = None  # where it is more than one
    status: Literal["contested", "superseded", "retracted"] | None = None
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


class Model(Answer):
    id: str
    name: str
    text: str | None
    stale: Literal[True] | None
    cut: Literal[True] | None = None  # read the id for the rest
    bank: str | None = None


Entry = Line | Model | str


class Brief(Answer):
    warnings: list[str] = []
    directives: list[str] = []
    constraints: list[Line] = []
    pinned: list[Line] = []
    mental_models: list[Model] = []
    changes: list[Line] = []
    conflicts: list[Line] = []
    salient: list[Line] = []
    now: str | None = None  # the next brief's `since`
    note: str | None = None


async def brief(services: Services, name: str, request: BriefRequest) -> Brief:
    now, lines = (
        moment(datetime.now(UTC)),
        min(request.max_tokens // SHORTEST_LINE + 1, briefing.MAX_STANDING),
    )
    async with services.database.read() as db:
        own = await briefing.read(db, name, request.since, lines)
        linked = await linked_banks(services, db, own.bank) if own else []
        others = [await briefing.read(db, bank.name, request.since, lines) for bank in linked]
        found = [each for each in (own, *others) if each]
        later = await _later(db, found)
        note = None
        if not any(each.bank.memory_count for each in found):
            await banks.note_missed_read(db, name)
            note = await empty_hint(services, db, name, own.bank if own else None)
    parts = [
        _Sections(each, later[each.bank.id], labelled=bool(linked)).all(request.since is not None)
        for each in found
    ]
    offered = {section: _in_turn([part[section] for part in parts]) for section in SHARES}
    if request.since and not note and not any(each.changed or each.notes for each in found):
        note = None if offered["conflicts"] else "Nothing has changed since then."
    return _fitted(offered, Brief(now=now, note=note), request.max_tokens)


async def _later(db: Session, found: list[Briefing]) -> dict[int, dict[int, list[Later]]]:
    """For each bank, what may outdate the beliefs that it offers."""
    finder, later = LaterFinder(db, [each.bank for each in found], EVERYTHING), {}
    for each in found:
        doubted = {
            belief.id for belief in (*each.standing, *each.changed, *each.salient) if belief.is_doubted
        }
        beliefs = await observations.get(db, each.bank.id, doubted)
        later[each.bank.id] = await finder.about(each.bank, [b for b in beliefs.values() if b.holds])
    return later


class _Sections:
    """One bank's entries, the most important of each section first."""

    def __init__(self, found: Briefing, later: dict[int, list[Later]], labelled: bool) -> None:
        self._later = later
        self._found = found
        self._bank = found.bank
        self._label = found.bank.name if labelled else None

    def all(self, since: bool) -> dict[str, list[Entry]]:
        found = self._found
        shown = {belief.id for belief in found.standing}
        shown |= {other for belief in found.changed for other, *_ in belief.others or []}
        changes = [self._line(b) for b in found.changed if b.id not in shown or self._is_news(b)]
        salient = [self._line(belief) for belief in found.salient if belief.id not in shown]
        notes = [
            Line(id=public_id(self._bank, "mem", n.id), text=self._cut(n.text), date=n.day, bank=self._label)
            for n in found.notes
        ]
        sections: dict[str, list[Entry]] = {
            "warnings": [_short(f"{self._label}: {w}" if self._label else w) for w in self._warnings()],
            "constraints": [self._line(b, alone=True) for b in found.standing if b.kind == "constraint"],
            "pinned": [self._line(b, alone=True) for b in found.standing if b.kind != "constraint"],
            "conflicts": list(self._conflicts()),
            "directives": list(found.directives),
            "changes": [*changes, *(notes if since else [])],
            "mental_models": list(self._models()),
            "salient": _in_turn([[*salient], [] if since else [*notes[:5]]]),
        }
        return {section: masked_answer(self._bank, entries) for section, entries in sections.items()}

    def _cut(self, text: str) -> str:
        """A long text is masked before it is cut, since part of a secret would not be recognised."""
        return text if len(text) < LONGEST_TEXT else _short(masked_answer(self._bank, text))

    def _is_news(self, belief: Belief) -> bool:
        """Though it is shown elsewhere too: a new constraint, or a successor that has itself ended."""
        return belief.status != "active" or belief.kind == "constraint" or belief.pinned

    def _line(self, belief: Belief, alone: bool = False) -> Line:
        others = [
            Line(id=public_id(self._bank, "obs", number), text=self._cut(text), date=day)
            for number, text, day in ([] if alone else belief.others or [])
        ]
        return Line(
            id=public_id(self._bank, "obs", belief.id),
            text=self._cut(belief.text),
            date=belief.day,
            proof_count=belief.proof_count if belief.proof_count > 1 else None,
            status=None if belief.status == "active" else belief.status,
            inferred=belief.inferred or None,
            superseded_by=others[0] if others and belief.status == "superseded" else None,
            conflicts_with=others if belief.status == "contested" else [],
            later=[later_note(each) for each in self._later.get(belief.id, [])],
            bank=self._label,
        )

    def _conflicts(self) -> Iterator[Line]:
        shown: set[int] = set()
        for belief in self._found.contested:
            if belief.id not in shown:
                shown |= {rival for rival, *_ in belief.others or []}
                yield self._line(belief)

    def _models(self) -> Iterator[Model]:
        for model in self._found.models:
            yield Model(
                id=public_id(self._bank, "mm", model.id),
                name=model.name,
                text=model.text if model.has_evidence else None,
                stale=self._found.refreshing or model.text is None or None,
                bank=self._label,
            )

    def _warnings(self) -> Iterator[str]:
        found = self._found
        if found.failed_jobs:
            failed = count(found.failed_jobs, "background job")
            yield f"{failed} failed, so beliefs may be behind. Run `keepwell doctor`."
        if found.llm_error:
            yield f"The local path is standing in for the LLM. {found.llm_error}"
        yield from found.findings


def _short(text: str) -> str:
    return text if len(text) < LONGEST_TEXT else shorten(text, LONGEST_TEXT)


def _in_turn(lists: list[list[Entry]]) -> list[Entry]:
    return [entry for entry in chain(*zip_longest(*lists)) if entry is not None]


def _cost(entry: Entry) -> int:
    return estimate_tokens(compact_json(entry)) + 1 if isinstance(entry, str) else entry.tokens()


def _fitted(offered: dict[str, list[Entry]], base: Brief, max_tokens: int) -> Brief:
    offered = {section: entries for section, entries in offered.items() if entries}
    noted = base.model_copy(update={"note": sentences(base.note, _left_out(list(offered)))})
    room = max_tokens - noted.tokens() - sum(estimate_tokens(f'"{section}":[],') for section in offered)
    taken: dict[str, list[Entry]] = {section: [] for section in offered}
    for first in (True, False):
        for section, entries in offered.items():
            share = int(room * SHARES[section]) if first else room
            if section == "mental_models":
                room -= _take_models(entries, taken[section], share)
            else:
                room -= _take(entries, taken[section], share)
    short = [section for section in offered if taken[section] != offered[section] and section != "salient"]
    answer = base.model_copy(update={**taken, "note": sentences(base.note, _left_out(short))})
    if room >= 0 or answer.tokens() <= max_tokens:
        return answer
    return Brief(note=shorten(base.note or "Raise max_tokens.", max_tokens - Brief(note="-").tokens()))


def _left_out(sections: list[str]) -> str | None:
    return f"Raise max_tokens for more: {', '.join(sections)}." if sections else None


def _take(entries: list[Entry], taken: list[Entry], share: int) -> int:
    """Add the next entries that fit, and say what they cost."""
    spent = 0
    for entry in entries[len(taken) :]:
        if spent + (cost := _cost(entry)) > share:
            break
        taken.append(entry)
        spent += cost
    return spent


def _take_models(entries: list[Entry], taken: list[Entry], share: int) -> int:
    """The models share the room evenly, and what a short one leaves goes to the longer ones."""
    if taken == entries:
        return 0
    before = sum(map(_cost, taken))
    models = sorted((m for m in entries if isinstance(m, Model)), key=lambda model: len(model.text or ""))
    room, fitted = share + before, {}
    for place, model in enumerate(models):
        model = _cut(model, room // (len(models) - place))
        if (cost := model.tokens()) <= room:
            fitted[model.id] = model
            room -= cost
    taken[:] = [fitted[m.id] for m in entries if isinstance(m, Model) and m.id in fitted]
    return share - room


def _cut(model: Model, tokens: int) -> Model:
    """Whole lines only, so that no statement loses its end or its citation."""
    if model.text is None or model.tokens() <= tokens:
        return model
    bare = model.model_copy(update={"text": None, "cut": True})
    room, lines = tokens - bare.tokens() - estimate_tokens('"text":"",'), []
    for line in model.text.splitlines():
        if (room := room - estimate_tokens(compact_json(line)) - 1) < 0:
            break
        lines.append(line)
    while lines and (not lines[-1] or lines[-1].startswith("#")):
        lines.pop()
    return bare.model_copy(update={"text": "\n".join(lines) or None})
