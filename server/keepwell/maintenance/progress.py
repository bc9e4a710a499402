"""How far the background work has come: jobs, reports, and operations (a request with the jobs that it left)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from keepwell.lookup import require
from keepwell.maintenance.doctor.examination import examine_bank
from keepwell.operations.banks import list_banks
from keepwell.services import Services
from keepwell.store import banks, jobs, requests, schema, upkeep
from keepwell.store.records import Bank, Job
from keepwell.store.requests import Request
from keepwell.text.plurals import count

State = Literal["pending", "processing", "completed", "failed"]


@dataclass(frozen=True)
class Operation:
    request: Request
    jobs: list[Job]

    @property
    def error(self) -> str | None:
        return next(
            (job.error for job in sorted(self.jobs, key=lambda job: not job.failed) if job.error), None
        )


def state_of(left: list[Job]) -> State:
    if any(job.failed for job in left):
        return "failed"
    if any(job.attempts for job in left):
        return "processing"
    return "pending" if left else "completed"


async def find_operation(services: Services, name: str, key: str) -> Operation | None:
    async with services.database.read() as db:
        bank = await banks.find(db, name)
        request = await requests.find(db, bank.id, key) if bank else None
        return Operation(request, await jobs.of_operation(db, bank.id, key)) if bank and request else None


async def list_operations(
    services: Services, name: str, state: State | None, limit: int, offset: int
) -> tuple[list[Operation], int]:
    async with services.database.read() as db:
        bank = await banks.find(db, name)
        if bank is None:
            return [], 0
        left = {
            key: await jobs.of_operation(db, bank.id, key) for key in await requests.unfinished(db, bank.id)
        }
        # Completed requests are known only by having no jobs, so they are picked by leaving the others out.
        among = state not in (None, "completed")
        keys = [key for key in left if state and (state_of(left[key]) == state) == among]
        found, total = await requests.page(db, bank.id, keys, among=among, limit=limit, offset=offset)
    return [Operation(request, left.get(request.key, [])) for request in found], total


@dataclass(frozen=True)
class Figures:
    """The state of the background work in some banks."""

    banks: list[Bank]
    queues: Sequence[jobs.Queue]
    conditions: Sequence[upkeep.Condition]


async def figures(services: Services) -> Figures:
    """For every bank that the caller sees."""
    seen = await list_banks(services)
    ids = [bank.id for bank in seen]
    async with services.database.read() as db:
        return Figures(seen, await jobs.queues(db, ids), await upkeep.conditions(db, ids))


async def ping_database(services: Services) -> None:
    """Raises `Unavailable` if the database cannot be used."""
    async with services.database.read() as db:
        await schema.current_revision(db)


async def has_waiting_jobs(services: Services) -> bool:
    async with services.database.read() as db:
        return await jobs.any_waiting(db)


async def list_jobs(
    services: Services, name: str, failed: bool | None, limit: int, offset: int
) -> tuple[list[Job], int]:
    """Failed jobs come first. `failed=None` lists both sorts."""
    async with services.database.read() as db:
        bank = await require(services, db, name)
        return await jobs.page(db, bank.id, failed, limit, offset)


async def retry_jobs(services: Services, name: str, ids: Sequence[int]) -> int:
    """Run these failed jobs again, or all if none is named, and count them."""
    async with services.writing(name, "retry jobs") as writer:
        retried = await jobs.retry(writer.db, writer.bank.id, ids)
        writer.changes_evidence = False
        writer.subject = count(retried, "job")
    await examine_bank(services.settings, services.database, writer.bank)
    return retried


async def list_reports(
    services: Services, name: str, limit: int, offset: int
) -> tuple[list[upkeep.Report], int]:
    async with services.database.read() as db:
        bank = await require(services, db, name)
        return await upkeep.reports(db, bank.id, limit, offset)
