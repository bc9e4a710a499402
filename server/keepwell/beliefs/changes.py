"""Bringing the status of stored beliefs up to date, and writing down each change."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from keepwell.beliefs.claims import as_judged
from keepwell.beliefs.status import Derived
from keepwell.beliefs.view import REACH, neighbourhood
from keepwell.services import Services
from keepwell.store import observations
from keepwell.store.banks import Writer
from keepwell.store.records import Change, Observation

JUDGED_AGAIN = "judged again"


@dataclass(frozen=True)
class Cause:
    """Why beliefs' statuses are being updated."""

    said_at: datetime
    memory: int | None = None
    reason: str | None = None  # the caller's own


async def update_statuses(
    services: Services, writer: Writer, ids: Collection[int], cause: Cause
) -> list[Observation]:
    """Recompute these beliefs and those that they bear on. Returns the ones whose status or rivals changed."""
    if not ids:
        return []
    near = await neighbourhood(writer.db, writer.bank.id, ids, 2 * REACH)
    updated, changes, moved = [], [], []
    for number, derived in near.statuses().items():
        before, after = near.observations[number], derived.observation
        if near.distances[number] > REACH or after == before:
            continue
        entries = [
            history_entry(writer, derived, event, reason, cause)
            for event, reason in _events(before, derived, cause)
        ]
        updated.append(replace(after, changed_at=writer.now) if entries else after)
        changes += entries
        if (after.status, after.contested_by) != (before.status, before.contested_by):
            moved.append(after)
        if after.text != before.text:
            await reindex(services, writer, after)
    await observations.update(writer.db, writer.bank.id, updated)
    await observations.add_history(writer.db, writer.bank.id, changes)
    return moved


async def reindex(services: Services, writer: Writer, belief: Observation) -> None:
    [vector] = await services.embedder.embed([as_judged(belief.text)])
    await observations.set_embedding(writer.db, writer.bank.id, belief.id, vector)


def history_entry(writer: Writer, derived: Derived, event: str, reason: str, cause: Cause) -> Change:
    belief = derived.observation
    return Change(
        observation=belief.id,
        number=writer.number(),
        event=event,
        status=belief.status,
        proof_count=belief.proof_count,
        reason=reason,
        remark=cause.reason,
        text=belief.text if derived.worded_by else None,
        worded_by=derived.worded_by,
        memory=cause.memory,
        other=belief.superseded_by or next(iter(belief.contested_by), None),
        said_at=belief.held_until if event == "superseded" and belief.held_until else cause.said_at,
        stored_at=writer.now,
    )


def _events(before: Observation, derived: Derived, cause: Cause) -> Iterator[tuple[str, str]]:
    after = derived.observation
    if after.text != before.text:
        if cause.reason == JUDGED_AGAIN:
            yield "reworded", "it is now an exact quote"
        elif after.proof_count >= before.proof_count and len(after.text) > len(before.text):
            yield "refined", "a statement added detail"
        else:
            yield "reworded", "its wording follows its earliest and fullest evidence"
    if after.proof_count > before.proof_count:
        yield "supported", "a new source says the same"
    elif after.proof_count < before.proof_count and after.status != "retracted":
        yield "weakened", "a source no longer supports it"
    if (after.status, after.superseded_by, after.contested_by) != (
        before.status,
        before.superseded_by,
        before.contested_by,
    ):
        revived = "resolved" if before.status == "contested" else "restored"
        yield revived if after.status == "active" else after.status, derived.reason
