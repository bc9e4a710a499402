"""The caller's word over the judge's: one belief is declared to outdate others."""

import asyncio
from collections.abc import Collection, Sequence
from datetime import datetime

from keepwell.beliefs.candidates import Statement
from keepwell.beliefs.changes import Cause, update_statuses
from keepwell.beliefs.claims import as_judged, whole_claim
from keepwell.beliefs.judge import Judge
from keepwell.beliefs.judging import judge_now, sources_of
from keepwell.beliefs.recording import Outcome, found_belief
from keepwell.beliefs.status import OVERRULED
from keepwell.exceptions import InvalidInput
from keepwell.services import Services
from keepwell.store import doubts, memories, observations
from keepwell.store.banks import Writer
from keepwell.store.ids import not_found, number_of
from keepwell.store.records import Doubt, Memory, Observation, Rivalry

MATCHES_FROM = 0.5  # the judge's chance from which one of a memory's several claims is taken to be meant
MOST_MATCHED = 12  # claims of the newer text that are tried against each of the older


async def beliefs_behind(services: Services, writer: Writer, record: str) -> list[Observation]:
    """The belief with this id, or those resting on the memory with this id. A memory without one founds it."""
    db, bank = writer.db, writer.bank
    found = await observations.get(db, bank.id, [number_of(bank, "obs", record) or 0])
    if found:
        return list(found.values())
    named = await memories.get(db, bank.id, [number_of(bank, "mem", record) or 0])
    if not named:
        raise not_found(bank, record)
    if named[0].kind == "handoff":
        raise InvalidInput(
            f"{record} is a handoff, which holds no belief. Retain a newer handoff, or end it with action=done."
        )
    resting = await _resting_on(writer, named)
    if not resting and not named[0].retired_at:
        await judge_now(services, writer, named, {})
        resting = await _resting_on(writer, named)
    return resting or [await _found_whole(services, writer, named[0])]


async def _resting_on(writer: Writer, found: Sequence[Memory]) -> list[Observation]:
    resting = await observations.resting_on(writer.db, writer.bank.id, [memory.id for memory in found])
    return list({belief.id: belief for each in resting.values() for belief, _ in each}.values())


async def _found_whole(services: Services, writer: Writer, memory: Memory) -> Observation:
    [source] = await sources_of(writer.db, writer.bank.id, [memory])
    claim = whole_claim(source)
    [vector] = await services.embedder.embed([as_judged(claim.text)])
    number = await found_belief(writer, source, Statement(claim, vector))
    return (await observations.get(writer.db, writer.bank.id, [number]))[number]


async def overrule(writer: Writer, losers: Collection[Observation], winner: int, at: datetime) -> None:
    """Each loser stays superseded until it is said again."""
    rivalries = [
        Rivalry(
            loser.id,
            winner,
            None,
            OVERRULED,
            at if at > loser.last_said_at else max(writer.now, loser.last_said_at),
        )
        for loser in losers
        if loser.id != winner
    ]
    await observations.save_rivalries(writer.db, writer.bank.id, rivalries)


async def matching(
    services: Services, older: Sequence[Observation], newer: Sequence[Observation]
) -> list[tuple[Observation, Observation]]:
    """Which of one text's claims another text is meant to end, each with the claim that ends it. Never none."""
    if len(older) == len(newer) == 1:
        return [(older[0], newer[0])]
    vectors = await services.embedder.embed([as_judged(belief.text) for belief in (*older, *newer)])
    cosines = vectors[: len(older)] @ vectors[len(older) :].T

    async def best(row: int) -> tuple[float, float, Observation, Observation]:
        columns = (-cosines[row]).argsort()[:MOST_MATCHED].tolist()
        rulings = await asyncio.gather(
            *(Judge(services.entailment).compare(newer[at].text, older[row].text) for at in columns)
        )
        chances = dict(zip(columns, (ruling.outdates for ruling in rulings), strict=True))
        column = max(columns, key=lambda at: chances[at] + cosines[row, at])
        return chances[column] + float(cosines[row, column]), chances[column], older[row], newer[column]

    scored = sorted(await asyncio.gather(*map(best, range(len(older)))), key=lambda each: -each[0])
    return [
        (old, new)
        for place, (_, chance, old, new) in enumerate(scored)
        if place == 0 or chance >= MATCHES_FROM
    ]


async def replace_records(
    services: Services, writer: Writer, records: Sequence[str], new: Sequence[Memory], reason: str | None
) -> Outcome:
    """`replaces`: the new memories end the beliefs behind `records`, whatever the judge found."""
    named = [await beliefs_behind(services, writer, record) for record in records]
    named_ids = {belief.id for beliefs in named for belief in beliefs}
    if not await _resting_on(writer, new):
        await judge_now(services, writer, new, {})  # a long text would otherwise wait for the background
    own = await _resting_on(writer, new)
    winners = [belief for belief in own if belief.id not in named_ids]
    restated = {belief.id for belief in own}
    cause = Cause(new[0].said_at, new[0].id, reason)
    if not winners:  # it makes no claim, or the judge took it for a restatement
        for memory in new:
            await observations.take_evidence(writer.db, writer.bank.id, memory.id)
        winners = [await _found_whole(services, writer, new[0])]
        await update_statuses(services, writer, restated, cause)
        restated = set()
    losers = set()
    for beliefs in named:
        current = await observations.get(writer.db, writer.bank.id, {each.id for each in beliefs} - restated)
        for loser, winner in await matching(services, list(current.values()), winners) if current else []:
            await overrule(writer, [loser], winner.id, cause.said_at)
            losers.add(loser.id)
    moved = await update_statuses(services, writer, losers, cause)
    return Outcome(tuple(belief.id for belief in winners), tuple(moved))


async def keep_apart(writer: Writer, one: Observation, other: Observation) -> None:
    """A dismissed doubt, each way, is what stops the judge from setting them against each other again."""
    db, bank = writer.db, writer.bank.id
    await observations.drop_rivalries(db, bank, one.id, other.id)
    evidence = await observations.evidence_for(db, bank, [one.id, other.id])
    dismissed = [
        Doubt(item.memory, bank, belief.id, later.id, item.start, item.stop, 0, dismissed=True)
        for belief, later in ((one, other), (other, one))
        for item in evidence[later.id]
        if not item.echo
    ]
    await doubts.save(db, bank, dismissed)
