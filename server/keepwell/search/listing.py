"""Lists: what passes a filter, the last said first, with the same marks and corrections as a search's results."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from keepwell.beliefs.later import LaterFinder, likeliest, shown_beside
from keepwell.search.intents import ListName, Wording
from keepwell.search.query import PAST_FORM
from keepwell.search.results import CERTAIN, Position, Result
from keepwell.store import listing
from keepwell.store.database import Session
from keepwell.store.filters import Filter
from keepwell.store.listing import Listed
from keepwell.store.records import Bank, Memory, Observation
from keepwell.text.dates import Period
from keepwell.text.entities import name_key
from keepwell.text.periods import find_period
from keepwell.vocabulary import Kind, ResultType

ROWS_AT_LEAST = 50
AHEAD = timedelta(days=92)  # how far "what is coming up?" looks
LAST_ID = 2**63 - 1

KINDS: dict[ListName, tuple[Kind, ...]] = {
    "handoff": ("handoff",),
    "todo": ("todo",),
    "decision": ("decision",),
    "rule": ("constraint", "preference"),
    "preference": ("preference",),
    "failure": ("failure",),
}
REASONS: dict[ListName | None, str] = {
    None: "listed",
    "handoff": "where work stood",
    "todo": "an open to-do",
    "decision": "a decision",
    "rule": "a standing rule",
    "preference": "a preference",
    "failure": "a failure",
    "user": "about the user",
    "agenda": "dated",
    "recent": "among the latest",
}
# These ask what holds now. The other lists are histories, in which what has ended is marked.
OF_WHAT_HOLDS = ("todo", "rule", "preference", "user", "agenda")


@dataclass(frozen=True)
class Listing:
    listed: Listed
    types: Collection[ResultType]
    name: ListName | None = None  # the list that a question asked for


def asked_listing(
    name: ListName, wording: Wording, now: datetime, only: Filter, types: Collection[ResultType]
) -> Listing:
    """The list that a question asks for, within the caller's filter. The caller's own kinds win."""
    period = find_period(wording.text, now)
    listed = Listed(
        replace(only, kinds=only.kinds or KINDS.get(name, ())),
        about_user=name == "user",
        names=tuple(name_key(each).replace("\\", "/").removeprefix("./") for each in wording.identifiers),
    )
    if name == "agenda":
        # Without this word, a month or a weekday would be read as the last one.
        coming = None if PAST_FORM.search(wording.text) else find_period(f"Upcoming: {wording.text}", now)
        listed = replace(listed, about=coming or period or Period(now, now + AHEAD))
    elif name in ("recent", "todo"):
        listed = replace(listed, said_in=period, about=period)
    elif name != "handoff":
        listed = replace(listed, said_in=period)
    return Listing(listed, types, name)


async def list_results(
    db: Session, banks: Sequence[Bank], wanted: Listing, after: Position | None, count: int
) -> list[Result]:
    """Up to `count` results that come after this position."""
    finder = LaterFinder(db, banks, wanted.listed.only)
    results = []
    for bank in banks:
        results += await _with_later(finder, bank, await _of_bank(db, finder, bank, wanted, after, count))
    return sorted(results, key=Position.of, reverse=True)[:count]


async def _of_bank(
    db: Session, finder: LaterFinder, bank: Bank, wanted: Listing, after: Position | None, count: int
) -> list[Result]:
    results: dict[str, Result] = {}  # by id, since several memories may support one belief
    start = (after.said_at, LAST_ID) if after else None
    rows = max(count, ROWS_AT_LEAST)
    if after and after.bank == bank.tag:
        start = (after.said_at, after.memory)
    listed = await listing.narrowed(db, bank, wanted.listed)
    while len(results) < count:
        found = await listing.page(db, bank.id, listed, start, rows)
        claims = await finder.views[bank.id].resting_on([memory.id for memory in found])
        offered = [
            result
            for memory in found
            for result in _shown(bank, memory, [belief for belief, _ in claims.get(memory.id, [])], wanted)
        ]
        for result in await _without_repeats(finder, bank, offered, wanted):
            if after is None or Position.of(result) < after:
                results.setdefault(result.id, result)
        if len(found) < rows:
            break
        start = (found[-1].said_at, found[-1].id - 1)
    return sorted(results.values(), key=Position.of, reverse=True)[:count]


def _shown(bank: Bank, memory: Memory, beliefs: list[Observation], wanted: Listing) -> list[Result]:
    """The memory whole, or else those of its claims that are of the type and kind asked for."""
    kinds = wanted.listed.only.kinds
    why = REASONS[wanted.name] + ("; in the period" if wanted.listed.said_in or wanted.listed.about else "")
    fitting = [belief for belief in beliefs if not kinds or belief.kind in kinds]
    if wanted.name:
        fitting = [belief for belief in fitting if belief.status != "retracted"]
        if wanted.name in OF_WHAT_HOLDS:
            fitting = [belief for belief in fitting if belief.holds]
        # A turn that founds no belief is a question, small talk or the assistant's own word.
        is_mere_turn = memory.is_turn and not beliefs and wanted.name not in ("recent", "handoff")
        if is_mere_turn or (beliefs and not fitting):
            return []
    if memory.type in wanted.types and (not kinds or memory.kind in kinds):
        leading = min(fitting or beliefs, key=lambda belief: not belief.holds, default=None)
        others = tuple(belief for belief in beliefs if belief is not leading)
        return [Result(bank, memory, CERTAIN, why, leading, others=others)]
    if "observation" not in wanted.types:
        return []
    return [Result(bank, memory, CERTAIN, why, belief, as_belief=True) for belief in fitting]


async def _without_repeats(
    finder: LaterFinder, bank: Bank, offered: list[Result], wanted: Listing
) -> list[Result]:
    """A belief is listed where it was last said, unless the list may end before that."""
    listed = wanted.listed
    if listed.only.may_hide_latest or listed.said_in or listed.about or listed.names:
        return offered
    repeated = [
        each.belief for each in offered if each.as_belief and each.belief and each.belief.proof_count > 1
    ]
    latest = await finder.views[bank.id].latest_memories(repeated)
    return [
        each
        for each in offered
        if not (each.as_belief and each.belief)
        or latest.get(each.belief.id, each.memory).id == each.memory.id
    ]


async def results_for(
    finder: LaterFinder, bank: Bank, found: Sequence[tuple[Memory, float, str]]
) -> list[Result]:
    """Memories that no ranking chose, each with its odds and reason, as results. The retracted are left out."""
    claims = await finder.views[bank.id].resting_on([memory.id for memory, _, _ in found])
    results = []
    for memory, odds, why in found:
        beliefs = [belief for belief, _ in claims.get(memory.id, [])]
        if not beliefs or any(belief.status != "retracted" for belief in beliefs):
            results.append(
                Result(bank, memory, odds, why, next(iter(beliefs), None), others=tuple(beliefs[1:]))
            )
    return await _with_later(finder, bank, results)


async def _with_later(finder: LaterFinder, bank: Bank, results: list[Result]) -> list[Result]:
    """Each of the bank's results, with what was said later about any of its claims."""
    later = await finder.about(
        bank, {belief.id: belief for each in results for belief in each.beliefs}.values()
    )
    corrected = []
    for result in results:
        found = [each for belief in result.beliefs for each in later.get(belief.id, [])]
        others = [each for each in found if (each.bank.id, each.memory) != (bank.id, result.memory.id)]
        corrected.append(replace(result, later=shown_beside(likeliest(others), [])))
    return corrected
