"""The `review` job: the LLM decides what the local judge was unsure of."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from keepwell.beliefs.changes import Cause, update_statuses
from keepwell.beliefs.judge import Verdict
from keepwell.beliefs.overruling import keep_apart
from keepwell.beliefs.status import LLM_JUDGED
from keepwell.llm.tasks import BankLlm, CapReached, Task, record_schema
from keepwell.services import Services
from keepwell.store import banks, doubts, observations
from keepwell.store.banks import Writer
from keepwell.store.records import Bank, Observation, Rivalry, Support

MORE_DETAIL = {Verdict.SAME: 0, Verdict.REFINES: 1, Verdict.IMPLIED: -1}
RIVAL_VERDICTS = (Verdict.CHANGES, Verdict.REPLACES, Verdict.DISPUTES)


async def review_stored(services: Services, number: int, ids: Sequence[int]) -> None:
    """`ids` are a belief, then those that it may bear on. Without an LLM the local verdicts stand."""
    async with services.database.read() as db:
        bank = await banks.get(db, number)
    if bank is None or services.llm is None:
        return
    with suppress(CapReached):
        for other in ids[1:]:
            await _review(services, bank, [ids[0], other])


async def _review(services: Services, bank: Bank, pair: list[int]) -> None:
    async with services.database.read() as db:
        found = await observations.get(db, bank.id, pair)
    if len(found) < 2 or any(belief.status == "retracted" for belief in found.values()):
        return
    earlier, later = sorted(found.values(), key=lambda belief: (belief.last_said_at, belief.id))
    verdict, reason = await second_opinion(BankLlm(services, bank), earlier.text, later.text)
    async with banks.writing(services.database, bank.id) as writer:
        current = await observations.get(writer.db, bank.id, pair)
        unchanged = {b.id: b.text for b in current.values()} == {b.id: b.text for b in found.values()}
        separated = (earlier.id, later.id) in await doubts.separations(
            writer.db, bank.id, bank.id, [earlier.id]
        )
        if unchanged and not separated:
            await _apply(services, writer, current[earlier.id], current[later.id], verdict, reason)


async def _apply(
    services: Services,
    writer: Writer,
    earlier: Observation,
    later: Observation,
    verdict: Verdict,
    reason: str,
) -> None:
    db, bank = writer.db, writer.bank.id
    cause = Cause(later.last_said_at)
    await observations.drop_verdicts(db, bank, [(earlier.id, later.id), (later.id, earlier.id)])
    overruled = any(
        {r.earlier, r.later} == {earlier.id, later.id}
        for r in await observations.rivalries_of(db, bank, [earlier.id])
    )
    if verdict in RIVAL_VERDICTS:
        # Should the earlier be said again, it is in turn a change from the later.
        reverse = Verdict.REPLACES if verdict == Verdict.CHANGES else verdict
        rivalries = [
            Rivalry(earlier.id, later.id, verdict.value, reason),
            Rivalry(later.id, earlier.id, reverse.value, reason),
        ]
        await observations.save_rivalries(db, bank, rivalries)
    elif not overruled:
        await keep_apart(writer, earlier, later)
    moved = await update_statuses(services, writer, [earlier.id, later.id], cause)
    now = {belief.id: belief for belief in (earlier, later, *moved)}
    touched_by_caller = later.pinned or later.affirmed_at or later.retracted_at
    if verdict in MORE_DETAIL and now[earlier.id].holds and now[later.id].holds and not touched_by_caller:
        await _merge(writer, earlier, later, MORE_DETAIL[verdict])
        await update_statuses(services, writer, [earlier.id], cause)


async def _merge(writer: Writer, kept: Observation, twin: Observation, more_detail: int) -> None:
    """The twin's evidence and rivals become the kept belief's."""
    db, bank = writer.db, writer.bank.id
    shift = (
        await observations.detail_of(db, bank, kept.id)
        - await observations.detail_of(db, bank, twin.id)
        + more_detail
    )
    for item in (await observations.evidence_for(db, bank, [twin.id]))[twin.id]:
        echo = item.echo or item.role == "assistant" or item.origin == "inferred"
        moved = Support(
            kept.id,
            item.memory,
            item.start,
            item.stop,
            item.wording,
            item.detail + shift,
            item.hedged,
            echo,
            item.withdrawn_at,
        )
        await observations.add_evidence(db, bank, moved)
    rivalries = [
        replace(rivalry, earlier=kept.id) if rivalry.earlier == twin.id else replace(rivalry, later=kept.id)
        for rivalry in await observations.rivalries_of(db, bank, [twin.id])
        if kept.id not in (rivalry.earlier, rivalry.later)
    ]
    await observations.save_rivalries(db, bank, rivalries)
    if twin.kind == "constraint":
        await observations.set_kind(db, bank, kept.id, twin.kind)
    await observations.erase(db, bank, [twin.id])


MEANINGS = {
    Verdict.SAME: "says the same",
    Verdict.REFINES: "says the same and adds detail",
    Verdict.IMPLIED: "says the same with less detail",
    Verdict.CHANGES: "says that it changed or ended",
    Verdict.REPLACES: "gives another value where only one can hold",
    Verdict.DISPUTES: "conflicts with it, and neither clearly wins",
    Verdict.SEPARATE: "is about something else, is a plan or a guess, or can hold alongside it",
}

COMPARE = Task(
    "Two statements were made, one earlier and one later. Give the verdict that says what the later one "
    "does to the earlier:\n"
    + "\n".join(f"- {verdict}: it {meaning}." for verdict, meaning in MEANINGS.items())
    + "\nRetiring a true statement is the worst error. In doubt, answer disputes or separate.",
    record_schema(verdict={"type": "string", "enum": [verdict.value for verdict in Verdict]}),
    max_tokens=1024,  # room for a model that reasons first
)


async def second_opinion(llm: BankLlm, earlier: str, later: str) -> tuple[Verdict, str]:
    """The verdict, and the reason for it that the history shows."""
    reply = await llm.ask(COMPARE, {"earlier": earlier, "later": later})
    verdict = Verdict(reply["verdict"])
    return verdict, f"{LLM_JUDGED} a later statement {MEANINGS[verdict]}"
