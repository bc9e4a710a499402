"""Maintenance: mend what can be mended in a bank, and leave a dated report. A second run changes nothing."""

import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from keepwell.beliefs.changes import Cause, update_statuses
from keepwell.beliefs.judge import Judge
from keepwell.beliefs.judging import sources_of
from keepwell.digests import review
from keepwell.exceptions import Conflict, KeepwellError, NotFound
from keepwell.maintenance import embedding
from keepwell.maintenance.doctor.examination import examine_bank
from keepwell.maintenance.doctor.store_checks import MAX_MISSED_READS, MISSED_READS_MATTER
from keepwell.maintenance.relink import relink
from keepwell.operations import indexing
from keepwell.operations.preparation import RETRY_WINDOW
from keepwell.services import Services
from keepwell.store import bank_indexes, banks, jobs, marks, memories, observations, upkeep
from keepwell.store.database import DatabaseDown
from keepwell.store.records import Bank
from keepwell.store.upkeep import Report

logger = logging.getLogger(__name__)

PAGE = 500  # records
JUDGED_MARK = "maintenance:consolidate"  # memories with a serial below it have been looked at
OPERATION_IDS_KEPT = timedelta(days=31)
REPORTS_KEPT = timedelta(days=365)
# Under a day, so that daily runs each look again at a question such as "what happened this week?".
MODELS_RECHECKED = timedelta(hours=20)


async def maintain(services: Services, bank: Bank) -> Report:
    async with services.database.sole(f"maintain {bank.id}") as mine:
        if not mine:
            raise Conflict(f"Bank '{bank.name}' is being maintained now. Wait for that run's report.")
        started = datetime.now(UTC)
        steps = {name: await _attempt(services, bank.id, name) for name in STEPS}
        report = Report(started, datetime.now(UTC), steps)
        async with services.database.read() as db:
            await upkeep.save_report(db, bank.id, report)
            current = await banks.get(db, bank.id)
        await examine_bank(services.settings, services.database, current or bank)
    return report


async def _attempt(services: Services, bank: int, step: str) -> int | None:
    """A step that fails is reported as None, and the others still run."""
    async with services.database.read() as db:
        current = await banks.get(db, bank)
    if current is None:
        raise NotFound("The bank was deleted while it was being maintained.")
    try:
        return await STEPS[step](services, current)
    except DatabaseDown:
        raise
    except KeepwellError as error:
        logger.warning("Maintenance could not %s: %s", step, error)
    except Exception:
        logger.exception("Maintenance hit a bug in its %s step", step)
    return None


async def _retry(services: Services, bank: Bank) -> int:
    async with services.database.read() as db:
        return await jobs.retry(db, bank.id)


async def _embed(services: Services, bank: Bank) -> int:
    async with services.database.read() as db:
        if bank.indexed and not await bank_indexes.are_usable(db, bank.id):
            await bank_indexes.set_in_use(db, bank.id, False)
            await jobs.add(db, bank.id, "index", [[]])
        queued = await embedding.queue_missing(db, bank, services.embedder.dimensions)
    batches = embedding.embed_observations(services.database, services.embedder, bank.id)
    return queued + sum([size async for size in batches])


async def _consolidate(services: Services, bank: Bank) -> int:
    """Queue the memories that make a claim and yet support no belief."""
    async with services.database.read() as db:
        ids = await upkeep.unjudged(db, bank.id, await marks.get(db, bank.id, JUDGED_MARK) or 0)
    missed = 0
    for page in _pages(ids):
        async with services.database.read() as db:
            sources = await sources_of(db, bank.id, await memories.get(db, bank.id, page))
        founding = [each for each in sources if each.founds_beliefs and each.memory.origin != "inferred"]
        claiming = [source.memory for source in founding if await Judge(services.entailment).claims(source)]
        if claiming:
            async with banks.writing(services.database, bank.id) as writer:
                writer.changes_evidence = False
                await indexing.queue(writer, "judge", claiming)
            missed += len(claiming)
    async with services.database.read() as db:
        await marks.save(db, bank.id, {JUDGED_MARK: bank.next_serial})
    return missed


async def _digest(services: Services, bank: Bank) -> int:
    return await review.run_daily(services, bank.name)


async def _relink(services: Services, bank: Bank) -> int:
    return await relink(services.database, bank)


async def _sweep(services: Services, bank: Bank) -> int:
    async with services.database.read() as db:
        if not await upkeep.orphans(db, bank.id):
            return 0
    async with banks.writing(services.database, bank.id) as writer:
        found = await upkeep.orphans(writer.db, bank.id)
        await upkeep.drop_entities(writer.db, bank.id, found.entities)
        # No status can be derived from no evidence, so these are retracted here. Their rivals then follow.
        unsupported = await observations.get(writer.db, bank.id, found.observations)
        retracted = [
            replace(belief, status="retracted", proof_count=0, contested_by=[], changed_at=writer.now)
            for belief in unsupported.values()
        ]
        await observations.update(writer.db, bank.id, retracted)
        await update_statuses(services, writer, found.observations, Cause(writer.now))
        writer.memory_count, writer.term_count = await upkeep.totals(writer.db, bank.id)
    return len(found)


async def _refresh(services: Services, bank: Bank) -> int:
    async with services.database.read() as db:
        unchecked = await upkeep.unchecked_models(db, bank.id, MODELS_RECHECKED)
        if unchecked:
            await jobs.add(db, bank.id, "refresh", [[]])
    return unchecked


async def _prune(services: Services, bank: Bank) -> int:
    async with services.database.read() as db:
        await upkeep.prune_missed_reads(
            db, (await upkeep.missed_reads(db, MISSED_READS_MATTER))[:MAX_MISSED_READS]
        )
        requests = await upkeep.prune_requests(db, bank.id, RETRY_WINDOW, OPERATION_IDS_KEPT)
        return requests + await upkeep.prune_reports(db, bank.id, REPORTS_KEPT)


def _pages(ids: Sequence[int]) -> Iterator[Sequence[int]]:
    return (ids[start : start + PAGE] for start in range(0, len(ids), PAGE))


STEPS: dict[str, Callable[[Services, Bank], Awaitable[int]]] = {
    "retry": _retry,
    "embed": _embed,
    "digest": _digest,
    "consolidate": _consolidate,
    "relink": _relink,
    "sweep": _sweep,
    "refresh": _refresh,
    "prune": _prune,
}
