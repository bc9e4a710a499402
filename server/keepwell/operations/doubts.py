"""Settling a doubt: the caller says that a later memory ends a belief, or that both hold."""

from collections.abc import Sequence
from dataclasses import replace

from keepwell.beliefs.changes import Cause, history_entry, update_statuses
from keepwell.beliefs.overruling import beliefs_behind, keep_apart, matching, overrule
from keepwell.beliefs.view import View, neighbourhood
from keepwell.exceptions import InvalidInput
from keepwell.services import Services
from keepwell.store import banks, doubts, observations
from keepwell.store.banks import Writer
from keepwell.store.database import Session
from keepwell.store.doubts import LaterWords
from keepwell.store.filters import EVERYTHING
from keepwell.store.ids import number_of, parse_id, public_id
from keepwell.store.records import Bank, Doubt, Observation

Pair = tuple[Observation, Observation]


async def supersede(
    services: Services, writer: Writer, named: Sequence[Observation], other: str | None, reason: str | None
) -> tuple[int, list[Observation]]:
    """Gives the belief that was ended, and those whose status changed."""
    others = await beliefs_behind(
        services, writer, other or await _only_other(writer, named, later_only=True)
    )
    pairs = await _pairs(services, writer, named, others)
    for loser, winner in pairs:
        await overrule(writer, [loser], winner.id, winner.last_said_at)
        await observations.drop_overruling(writer.db, writer.bank.id, winner.id, loser.id)
    cause = Cause(writer.now, reason=reason)
    return pairs[0][0].id, await update_statuses(services, writer, [loser.id for loser, _ in pairs], cause)


async def separate(
    services: Services, writer: Writer, named: Sequence[Observation], other: str | None, reason: str | None
) -> tuple[int, list[Observation]]:
    """Both hold, however often either is said again."""
    db, bank = writer.db, writer.bank
    other = other or await _only_other(writer, named, later_only=False)
    memory = number_of(bank, "mem", other)
    raised = await doubts.about(db, [bank.id], bank.id, [belief.id for belief in named], EVERYTHING)
    unfounded = [doubt for doubt in raised if doubt.memory == memory and doubt.successor is None]
    if unfounded:  # an assistant's turn, which founds no belief
        await doubts.save(db, bank.id, [replace(_plain(doubt), dismissed=True) for doubt in unfounded])
        return unfounded[0].belief, []
    pairs = await _pairs(services, writer, named, await beliefs_behind(services, writer, other))
    for pair in pairs:
        await keep_apart(writer, *pair)
    cause, involved = Cause(writer.now, reason=reason), {belief.id for pair in pairs for belief in pair}
    moved = await update_statuses(services, writer, involved, cause)
    statuses = (await neighbourhood(db, bank.id, involved)).statuses()
    entries = [
        history_entry(writer, statuses[n], "separated", "by the caller", cause)
        for n in involved & statuses.keys()
    ]
    await observations.add_history(db, bank.id, entries)
    return pairs[0][0].id, moved


async def _pairs(
    services: Services, writer: Writer, named: Sequence[Observation], others: Sequence[Observation]
) -> list[Pair]:
    """Where either id is a memory of several claims: those that are linked already, or else those that match."""
    others = [each for each in others if each not in named]
    if not others:
        raise InvalidInput("`other` is the same belief as `id`. Give the id of the other memory or belief.")
    db, bank, ids = writer.db, writer.bank.id, [belief.id for belief in (*named, *others)]
    links = {(each.earlier, each.later) for each in await observations.rivalries_of(db, bank, ids)}
    links |= {
        (each.belief, each.successor or 0) for each in await doubts.about(db, [bank], bank, ids, EVERYTHING)
    }
    linked = [
        (one, other) for one in named for other in others if {(one.id, other.id), (other.id, one.id)} & links
    ]
    return linked or await matching(services, named, others)


async def _only_other(writer: Writer, named: Sequence[Observation], *, later_only: bool) -> str:
    db, bank, ids = writer.db, writer.bank, {belief.id for belief in named}
    raised = await doubts.about(db, [bank.id], bank.id, ids, EVERYTHING)
    choices = {public_id(bank, "mem", doubt.memory): doubt.text[doubt.start : doubt.stop] for doubt in raised}
    rivals = {rival for belief in named for rival in (*belief.contested_by, belief.superseded_by) if rival}
    rivals -= {doubt.successor for doubt in raised}
    if not later_only and not choices and not rivals:  # the id is that of the newer of the two
        view = View(db, bank, EVERYTHING)
        memories = {item.memory for belief in named for item in await view.evidence(belief)}
        rivals = {
            doubt.belief
            for doubt in await doubts.raised_by(db, bank.id, memories)
            if doubt.belief_bank == bank.id
        }
        rivals |= {
            each.earlier for each in await observations.rivalries_of(db, bank.id, ids) if each.later in ids
        }
    for rival in (await observations.get(db, bank.id, rivals - ids)).values():
        choices[public_id(bank, "obs", rival.id)] = rival.text
    return _the_one(choices)


def _the_one(choices: dict[str, str]) -> str:
    if not choices:
        raise InvalidInput("Nothing is linked to this. Give `other`: the id of the other memory or belief.")
    if len(choices) > 1:
        listed = "; ".join(f"{id_}: {text[:120]}" for id_, text in list(choices.items())[:10])
        raise InvalidInput(f"Several memories bear on this. Give one of them as `other`: {listed}")
    return next(iter(choices))


async def is_raised_here(services: Services, name: str, record: str, other: str | None) -> bool:
    """Whether the later memory, for a linked bank's record, is this bank's."""
    async with services.database.read() as db:
        bank = await banks.find(db, name)
        if bank is None or other:
            reference = parse_id(other or "")
            return bool(bank and reference and reference.tag == bank.tag)
        homes = [await banks.get(db, number) for number in bank.links]
        return any([await _raised_about(db, bank, home, record) for home in homes if home])


async def settle_across_link(
    writer: Writer, home: str, record: str, other: str | None, *, holds: bool
) -> Observation:
    """A bank never changes a linked bank's beliefs, so its doubt is dismissed or made certain."""
    db, bank = writer.db, writer.bank
    linked = await banks.find(db, home)
    raised = await _raised_about(db, bank, linked, record) if linked else []
    choices = {public_id(bank, "mem", doubt.memory): doubt.text for doubt in raised}
    other = other or _the_one(choices)
    meant = [
        d
        for d in raised
        if d.memory == number_of(bank, "mem", other) or d.successor == number_of(bank, "obs", other)
    ]
    if linked is None or not meant:
        raise InvalidInput(
            f"{record} is in the linked bank '{home}', and {other} is not linked to it. "
            f"To end it, retain the change with bank={home} and replaces={record}."
        )
    await doubts.save(db, bank.id, [replace(_plain(doubt), chance=1.0, dismissed=holds) for doubt in meant])
    return (await observations.get(db, linked.id, [meant[0].belief]))[meant[0].belief]


async def _raised_about(db: Session, bank: Bank, home: Bank, record: str) -> list[LaterWords]:
    resting = await observations.resting_on(db, home.id, [number_of(home, "mem", record) or 0])
    ids = [
        number_of(home, "obs", record) or 0,
        *(belief.id for found in resting.values() for belief, _ in found),
    ]
    return await doubts.about(db, [bank.id], home.id, ids, EVERYTHING)


def _plain(doubt: LaterWords) -> Doubt:
    return Doubt(*(getattr(doubt, name) for name in Doubt.__slots__))
