"""Bringing the beliefs that an earlier release drew from a memory into line with the claims that it makes.

That release reworded its claims and judged them by rules. Every id stays, and so does all that a caller said.
"""

from collections.abc import Sequence
from dataclasses import replace

from keepwell.beliefs.assessment import Reading
from keepwell.beliefs.candidates import Statement
from keepwell.beliefs.recording import kind_of
from keepwell.beliefs.status import ENDS, LLM_JUDGED
from keepwell.store import observations
from keepwell.store.banks import Writer
from keepwell.store.records import Evidence, Observation, Rivalry, Support


async def carry_over(writer: Writer, reading: Reading) -> tuple[dict[Statement, int], set[int]]:
    """Gives the statements that an old belief stands for, and the beliefs whose standing may have changed."""
    db, bank, memory = writer.db, writer.bank.id, reading.source.memory
    if memory.origin == "inferred":
        resting = (await observations.resting_on(db, bank, [memory.id])).get(memory.id, [])
        own = {belief.id for belief, _ in resting if belief.inferred}
        return {}, await _drop_old_verdicts(writer, own, set())
    before = await observations.take_evidence(db, bank, memory.id)
    beliefs = await observations.get(db, bank, {item.observation for item in before})
    others = await observations.evidence_for(db, bank, beliefs)
    rivalries = await observations.rivalries_of(db, bank, beliefs)
    ruled_on = {number for number, belief in beliefs.items() if _caller_ruled_on(belief, rivalries)}
    founded = {
        number for number in beliefs if not any(_came_first(item, memory.id) for item in others[number])
    }
    standing_for: dict[Statement, int] = {}
    for item in sorted(before, key=lambda item: (item.start, item.observation)):
        number, statement = item.observation, _overlapping(item, reading.statements)
        if item.withdrawn_at:
            await observations.add_evidence(db, bank, item)
            continue
        if item.echo or number not in founded | ruled_on:
            continue  # whether it says the same is decided afresh
        sharing = {each.observation for each in before if _overlapping(each, reading.statements) is statement}
        # Where a caller ruled on one part of a sentence, each part stays a belief of its own.
        stays_a_part = len(sharing) > 1 and bool(sharing & ruled_on)
        detail = (
            max((each.detail for each in others[number]), default=0) + 1 if number in founded else item.detail
        )
        quoted = replace(item, wording=" ".join(memory.text[item.start : item.stop].split()), detail=detail)
        if statement and not stays_a_part and statement not in standing_for:
            claim = statement.claim
            quoted = replace(
                quoted, start=claim.start, stop=claim.stop, wording=claim.text, hedged=claim.hedged
            )
            if number not in ruled_on:
                kind = kind_of(reading.source, statement)
                relearned = replace(beliefs[number], kind=kind, passing=claim.passing, ends_at=claim.ends_at)
                await observations.update(db, bank, [relearned])
        elif number not in ruled_on and not (statement and stays_a_part):
            quoted = replace(quoted, withdrawn_at=writer.now)
        if statement and not quoted.withdrawn_at:
            standing_for.setdefault(statement, number)
        await observations.add_evidence(db, bank, quoted)
    withdrawn = founded - set(standing_for.values()) - ruled_on
    return standing_for, set(beliefs) | await _drop_old_verdicts(writer, founded, withdrawn)


def _caller_ruled_on(belief: Observation, rivalries: Sequence[Rivalry]) -> bool:
    is_party = any(each.overruled_at and belief.id in (each.earlier, each.later) for each in rivalries)
    return bool(belief.pinned or belief.affirmed_at or belief.retracted_at or is_party)


def _came_first(item: Evidence, memory: int) -> bool:
    return item.memory < memory and not item.echo and not item.retired_at


def _overlapping(item: Support, statements: Sequence[Statement]) -> Statement | None:
    return next(
        (each for each in statements if each.claim.start < item.stop and item.start < each.claim.stop), None
    )


async def _drop_old_verdicts(writer: Writer, founded: set[int], withdrawn: set[int]) -> set[int]:
    """A pair is decided afresh in the turn of its younger belief. Gives the beliefs that were in such pairs."""
    pairs = [
        (each.earlier, each.later)
        for each in await observations.rivalries_of(writer.db, writer.bank.id, founded)
        if each.reason != ENDS and not each.reason.startswith(LLM_JUDGED)
        if max(each.earlier, each.later) in founded or withdrawn & {each.earlier, each.later}
    ]
    await observations.drop_verdicts(writer.db, writer.bank.id, pairs)
    return {number for pair in pairs for number in pair}
