"""Brief: what an agent should know before it starts."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain, zip_longest
from typing import Literal

from pydantic import Field

from keepwell.answers import day, moment
from keepwell.arguments import Arguments, Label, Timestamp
from keepwell.beliefs.claims import as_judged
from keepwell.beliefs.later import Later, LaterFinder, later_note
from keepwell.lookup import empty_hint, linked_banks
from keepwell.operations.brief.budget import LEAST_HANDOFF_SHARE, fitted
from keepwell.operations.brief.entries import HEADINGS, Brief, Entry, Handoff, Line, Model, worded
from keepwell.operations.brief.notes import by_note
from keepwell.search import handoffs
from keepwell.search.handoffs import Place
from keepwell.secrets.masking import masked_answer
from keepwell.services import Services
from keepwell.store import banks, briefing, observations
from keepwell.store.briefing import Belief, Briefing, Sibling
from keepwell.store.database import Session
from keepwell.store.filters import EVERYTHING
from keepwell.store.ids import public_id
from keepwell.store.records import Bank, Memory
from keepwell.text.plurals import count
from keepwell.text.terms import terms
from keepwell.text.tokens import estimate_tokens, shorten

SHORTEST_LINE, SHORTEST_TEXT_LINE = 20, 6  # tokens of a rule with its id and date, and without
LONGEST_TEXT = 160  # tokens of one belief or warning
# Work whose handoff is this much older than the newest is taken to be over, unless it is the caller's.
ABANDONED_AFTER = timedelta(days=14)
FEWEST_TERMS = 3  # of a belief that is offered unasked; "Go with 2" tells nothing without its conversation
NOTES_OFFERED = 5
CHANGES_OFFERED = 6  # unless the caller asks for all since some time
# Rules are given with the rest of their notes if they and a short handoff then take no more than this share.
WHOLE_NOTES_SHARE = 0.85
MOST_REJOINED = 60  # beliefs of one section


class BriefRequest(Arguments):
    since: Timestamp | None = Field(None, description="List what was stored after this: an earlier `now`.")
    max_tokens: int = Field(2048, ge=1, description="Bound on the whole answer.")
    branch: Label | None = Field(None, description="Your git branch. Its handoff leads.")


class FullBriefRequest(BriefRequest):
    """With the options that only REST offers, for hooks."""

    project: Label | None = Field(None, description="Leave out the handoffs that name another project.")
    conversation: Label | None = Field(None, description="A conversation's document id. Its handoff leads.")
    as_text: bool = Field(False, description="Add `text`, the brief in words. `max_tokens` then bounds that.")


async def brief(services: Services, name: str, request: BriefRequest) -> Brief:
    request = FullBriefRequest.model_construct(**dict(request))
    now = moment(datetime.now(UTC))
    shortest = SHORTEST_TEXT_LINE if request.as_text else SHORTEST_LINE
    lines = min(request.max_tokens // shortest + 1, briefing.MAX_STANDING)
    async with services.database.read() as db:
        own = await briefing.read(db, name, request.since, lines)
        linked = await linked_banks(services, db, own.bank) if own else []
        others = [await briefing.read(db, bank.name, request.since, lines) for bank in linked]
        found = [each for each in (own, *others) if each]
        later = await _later(db, found)
        notes = {each.bank.id: await briefing.siblings(db, each.bank.id, _rejoined(each)) for each in found}
        # A linked bank's handoffs are of work that is done elsewhere.
        here = Place(request.project, request.branch, conversation=request.conversation)
        standing = await handoffs.current(db, own.bank.id, here) if own and own.has_handoffs else []
        note = None
        if not any(each.bank.memory_count for each in found):
            await banks.note_missed_read(db, name)
            note = await empty_hint(services, db, name, own.bank if own else None)
    # Text has little room, so there only what comes from another bank says where it is from.
    labelled = {bank.id for bank in linked} | {
        each.bank.id for each in found if linked and not request.as_text
    }
    sections = [
        _Sections(each, later[each.bank.id], notes[each.bank.id], each.bank.id in labelled) for each in found
    ]
    rules = [rule for each in sections for rule in each.rules(whole=True)]
    cost = sum(
        estimate_tokens(worded("constraints", rule)) if request.as_text else rule.tokens() for rule in rules
    )
    share = WHOLE_NOTES_SHARE - (LEAST_HANDOFF_SHARE if standing else 0)
    has_room = cost <= share * request.max_tokens
    parts = [each.all(request.since is not None, whole_rules=has_room) for each in sections]
    offered = {section: _in_turn([part.get(section, []) for part in parts]) for section in HEADINGS}
    offered["todos"] = [todo for part in parts for todo in part["todos"]]
    standing = _still_going(standing)
    offered["handoff"] = [_handoff(found[0].bank, each) for each in standing]
    branch = handoffs.leading_branch(standing, here)
    leading = sum(handoffs.is_for(each, branch) for each in standing)
    if request.since and not note and not any(each.changed or each.notes for each in found):
        note = None if offered["conflicts"] else "Nothing has changed since then."
    return fitted(offered, leading, Brief(now=now, note=note), request.max_tokens, as_text=request.as_text)


def _rejoined(found: Briefing) -> set[int]:
    return {
        belief.id for own in (found.standing, found.todos, found.salient) for belief in own[:MOST_REJOINED]
    }


def _still_going(standing: list[Memory]) -> list[Memory]:
    if not standing:
        return []
    newest = max(each.said_at for each in standing)
    return [standing[0], *(each for each in standing[1:] if newest - each.said_at < ABANDONED_AFTER)]


def _handoff(bank: Bank, memory: Memory) -> Handoff:
    place = handoffs.place_of(memory)
    return Handoff(
        id=public_id(bank, "mem", memory.id),
        text=masked_answer(bank, memory.text),
        date=day(memory.said_locally),
        branch=place.branch and _short(masked_answer(bank, " ".join(place.branch.split()))),
        agent=place.agent and _short(masked_answer(bank, " ".join(place.agent.split()))),
        quoted=memory.origin == "captured" or None,
    )


async def _later(db: Session, found: list[Briefing]) -> dict[int, dict[int, list[Later]]]:
    """For each bank, what may outdate the beliefs that it offers."""
    finder, later = LaterFinder(db, [each.bank for each in found], EVERYTHING), {}
    for each in found:
        doubted = {
            belief.id
            for belief in (*each.standing, *each.todos, *each.changed, *each.salient)
            if belief.is_doubted
        }
        beliefs = await observations.get(db, each.bank.id, doubted)
        later[each.bank.id] = await finder.about(each.bank, [b for b in beliefs.values() if b.holds])
    return later


class _Sections:
    """One bank's entries, the most important of each section first."""

    def __init__(
        self, found: Briefing, later: dict[int, list[Later]], notes: dict[int, list[Sibling]], labelled: bool
    ) -> None:
        self._notes = notes
        self._later = later
        self._found = found
        self._bank = found.bank
        self._label = found.bank.name if labelled else None

    def rules(self, whole: bool) -> list[Line]:
        return self._lines([belief for belief in self._found.standing if belief.kind == "constraint"], whole)

    def all(self, since: bool, whole_rules: bool) -> dict[str, list[Entry]]:
        found = self._found
        shown = {belief.id for belief in found.standing}
        # Each to-do keeps a line of its own, since it is closed by its id.
        todos = [line for b in found.todos if b.id not in shown for line in self._lines([b], whole=True)]
        shown |= {other for belief in found.changed for other, *_ in belief.others or []}
        changed = found.changed if since else _last_steps(found.changed)[:CHANGES_OFFERED]
        changes = [self._line(b) for b in changed if b.id not in shown or self._is_news(b)]
        framed = [*found.todos, *(b for b in found.standing if whole_rules and b.kind == "constraint")]
        given = {each.belief for b in framed for each in self._notes.get(b.id, []) if each.is_context} | shown
        salient = self._lines([belief for belief in found.salient if belief.id not in given], whole=True)
        salient = [line for line in salient if len(terms(as_judged(line.text))) >= FEWEST_TERMS]
        notes = [
            Line(id=public_id(self._bank, "mem", n.id), text=self._cut(n.text), date=n.day, bank=self._label)
            for n in found.notes
        ]
        sections: dict[str, list[Entry]] = {
            "warnings": [_short(f"{self._label}: {w}" if self._label else w) for w in self._warnings()],
            "constraints": [*self.rules(whole_rules)],
            "pinned": [self._line(b, alone=True) for b in found.standing if b.kind != "constraint"],
            "todos": [*todos],
            "conflicts": list(self._conflicts()),
            "directives": list(found.directives),
            "changes": [*changes, *(notes if since else [])],
            "mental_models": list(self._models()),
            "salient": _in_turn([[*salient], [] if since else [*notes[:NOTES_OFFERED]]]),
        }
        return {section: masked_answer(self._bank, entries) for section, entries in sections.items()}

    def _lines(self, beliefs: list[Belief], whole: bool) -> list[Line]:
        lines = []
        for group, text in by_note(beliefs, self._notes, whole=whole):
            later = {each.memory: later_note(each) for b in group for each in self._later.get(b.id, [])}
            update = {"text": self._cut(text), "later": list(later.values())}
            lines.append(self._line(group[0], alone=True).model_copy(update=update))
        return lines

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
            todo=_todo_state(belief),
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


def _last_steps(changed: list[Belief]) -> list[Belief]:
    """Of a value that changed several times, only the last change is given."""
    ended = {belief.id for belief in changed}
    return [belief for belief in changed if ended.isdisjoint(other for other, *_ in belief.others or [])]


def _todo_state(belief: Belief) -> Literal["done", "closed"] | None:
    if belief.kind != "todo" or belief.status in ("active", "contested"):
        return None
    return "done" if belief.status == "superseded" and not belief.others else "closed"


def _short(text: str) -> str:
    return text if len(text) < LONGEST_TEXT else shorten(text, LONGEST_TEXT)


def _in_turn(lists: list[list[Entry]]) -> list[Entry]:
    return [entry for entry in chain(*zip_longest(*lists)) if entry is not None]
