"""A digest's last step: writing its page, and turning its items into memories."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from keepwell.beliefs.changes import Cause, update_statuses
from keepwell.beliefs.judging import judge_stored
from keepwell.digests.novelty import is_source, not_erased
from keepwell.digests.statements import Excerpt, Selection
from keepwell.operations.intake import Item
from keepwell.operations.preparation import Request
from keepwell.operations.retain import commit
from keepwell.operations.rewriting import rewrite_memories
from keepwell.policy import policy_of
from keepwell.services import Services
from keepwell.store import digests, listing, memories, observations
from keepwell.store.banks import Writer
from keepwell.store.digests import ADDED_BY, Digest, DigestItem, DigestStatus, Source
from keepwell.store.ids import public_id
from keepwell.store.records import Bank
from keepwell.text.paths import PATHS
from keepwell.vocabulary import COMMIT

# Statements made at one moment are set this far apart, so that the later of two rivals wins.
TICK = timedelta(microseconds=1)


async def judge_sources(services: Services, bank: Bank, taken: Sequence[Excerpt | DigestItem]) -> None:
    """Have these statements' turns judged first, so that a statement can be seen to echo its turn."""
    await judge_stored(services, bank.id, sorted({each.taken_from for each in taken if each.taken_from}))


async def add_to_digest(
    services: Services, writer: Writer, source: Source, selection: Selection, continues: int | None
) -> tuple[Digest | None, int]:
    """Add the statements to the digest that this run began, or to a new one. Also counts those added."""
    db, bank = writer.db, writer.bank
    status: DigestStatus = "held" if policy_of(bank).hold_digests else "applied"
    statements = await _still_new(writer, selection.statements)
    writer.changes_evidence = bool(statements) and status == "applied"
    digest = await digests.get(db, bank.id, continues) if continues else None
    if digest is None or (digest.source, digest.status) != (source, status):
        if not statements:
            return None, 0
        digest = Digest(writer.number(), writer.now.date(), source, status, 0, writer.now)
    digest = replace(digest, considered=digest.considered + selection.considered)
    await digests.save(db, bank.id, digest)
    first = await digests.last_position(db, bank.id, digest.id) + 1
    items = [
        DigestItem(digest.id, position, s.text, s.kind, s.role, s.said_at, s.details, None, s.taken_from)
        for position, s in enumerate(statements, first)
    ]
    if status == "applied":
        items = await store_items(services, writer, items)
    await digests.add_items(db, bank.id, items)
    writer.subject = public_id(bank, "dig", digest.id)
    return digest, len(items)


async def add_missing_paths(writer: Writer, known: Sequence[Excerpt]) -> None:
    """Commits that were stored without their paths get them when they are read again."""
    paths = {
        each.details[COMMIT]: each.details[PATHS].splitlines() for each in known if PATHS in each.details
    }
    stored = await listing.of_commits(writer.db, writer.bank.id, paths) if paths else []
    changes = [
        (memory, replace(memory, metadata=memory.metadata | {PATHS: paths[memory.metadata[COMMIT]]}))
        for memory in stored
        if PATHS not in memory.metadata
    ]
    if changes:
        await rewrite_memories(writer, changes)


async def _still_new(writer: Writer, statements: Sequence[Excerpt]) -> list[Excerpt]:
    """They were chosen before the bank was locked, and another run or a forget may have come between."""
    db, bank = writer.db, writer.bank
    filed = await digests.items_saying(db, bank.id, [statement.text for statement in statements])
    seen = {(item.text, item.said_at) for item in filed}
    sources = await memories.get(db, bank.id, [s.taken_from for s in statements if s.taken_from])
    turns = {turn.id: turn for turn in sources}

    def has_its_turn(statement: Excerpt) -> bool:
        if not statement.taken_from:
            return True
        return statement.taken_from in turns and is_source(turns[statement.taken_from], statement)

    allowed = await not_erased(db, bank, statements)
    return [each for each in allowed if (each.text, each.said_at) not in seen and has_its_turn(each)]


async def store_items(services: Services, writer: Writer, items: Sequence[DigestItem]) -> list[DigestItem]:
    """Store the items as memories, and return each with its memory. Those forgotten meanwhile are left out."""
    # One item at a time is judged before its transaction ends, which marking echoes needs.
    size = 1 if any(item.taken_from for item in items) else max(len(items), 1)
    stored = []
    for start in range(0, len(items), size):
        stored += await _retain(services, writer, items[start : start + size])
    derived = [item for item in stored if item.taken_from]
    await memories.link(
        writer.db, writer.bank.id, "derived", [(i.memory or 0, i.taken_from or 0) for i in derived]
    )
    await _mark_echoes(services, writer, [item.memory for item in derived if item.memory])
    return stored


async def _retain(services: Services, writer: Writer, items: Sequence[DigestItem]) -> list[DigestItem]:
    bank = writer.bank
    committed = await commit(
        services, writer, Request([_as_item(bank, item) for item in items], origin="captured")
    )
    made = {memory.metadata["item"]: memory for memory in committed.intake.memories}
    stored = [(item, made[item.position]) for item in items if item.position in made]
    return [replace(item, memory=memory.id, text=memory.text) for item, memory in stored]


def _as_item(bank: Bank, item: DigestItem) -> Item:
    paths = {PATHS: item.details[PATHS].splitlines()} if PATHS in item.details else {}
    return Item(
        content=item.text,
        kind=item.kind,
        timestamp=item.said_at + TICK * item.position,
        context=_context(item.details),
        metadata={
            ADDED_BY: public_id(bank, "dig", item.digest),
            "item": item.position,
            **item.details,
            **paths,
        },
    )


def _context(details: dict[str, str]) -> str | None:
    if COMMIT not in details:
        return None
    request = f", merging {details['request']}" if "request" in details else ""
    return f"git commit {details[COMMIT]} by {details['author']}{request}"


async def _mark_echoes(services: Services, writer: Writer, statements: Sequence[int]) -> None:
    """A statement is no second proof of what its own turn says."""
    if not statements:
        return
    beliefs = set(await digests.mark_echoes(writer.db, writer.bank.id, statements))
    if beliefs:
        await update_statuses(services, writer, beliefs, Cause(writer.now, statements[0]))
        await digests.drop_proof_history(writer.db, writer.bank.id, beliefs, statements)


async def retract_captured(services: Services, writer: Writer, rejected: Sequence[DigestItem]) -> bool:
    """Retract the beliefs that these statements founded through their turns, and say whether there were any.

    A belief stays if anything but a captured turn supports it, or if somebody has pinned or confirmed it.
    """
    db, bank = writer.db, writer.bank.id
    resting = await observations.resting_on(
        db, bank, [item.taken_from for item in rejected if item.taken_from]
    )
    beliefs = {belief.id: belief for found in resting.values() for belief, _ in found}
    evidence = await observations.evidence_for(db, bank, beliefs)
    retracted = []
    for belief in beliefs.values():
        own = [each for each in evidence[belief.id] if not each.echo]
        is_rejected = any(
            each.memory == item.taken_from and (each.quote in item.text or item.text in each.quote)
            for each in own
            for item in rejected
        )
        is_only_captured = all(each.origin == "captured" and each.is_turn for each in own)
        if (
            is_rejected
            and is_only_captured
            and not (belief.pinned or belief.affirmed_at or belief.retracted_at)
        ):
            retracted.append(
                replace(belief, retracted_at=max(writer.now, belief.last_said_at), changed_at=writer.now)
            )
    if retracted:
        await observations.update(db, bank, retracted)
        cause = Cause(writer.now, reason="its statement was rejected from a digest")
        await update_statuses(services, writer, [belief.id for belief in retracted], cause)
    return bool(retracted)
