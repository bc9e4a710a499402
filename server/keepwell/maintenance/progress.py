"""How far the background work has come: jobs, reports, and operations (a request with the jobs that it left)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from keepwell.exceptions import Conflict, NotFound
from keepwell.lookup import require
from keepwell.maintenance.doctor.examination import examine_bank
from keepwell.operations.banks import list_banks
from keepwell.services import Services
from keepwell.store import banks, jobs, requests, schema, upkeep
from keepwell.store.banks import Writer
from keepwell.store.database import Session
from keepwell.store.records import Bank, Job
from keepwell.store.requests import Request
from keepwell.text.plurals import count

State = Literal["pending", "processing", "completed", "failed", "cancelled"]

# Embedding and judging always finish. Without them, recall would miss stored text or give outdated beliefs.
CANCELLABLE: tuple[jobs.JobKind, ...] = ("extract", "refresh")


@dataclass(frozen=True)
class Operation:
    request: Request
    jobs: list[Job]

    @property
    def state(self) -> State:
        return _state_of(self.jobs) if self.request.cancelled_jobs is None else "cancelled"

    @property
    def error(self) -> str | None:
        return next(
            (job.error for job in sorted(self.jobs, key=lambda job: not job.failed) if job.error), None
        )


def _state_of(left: list[Job]) -> State:
    if any(job.failed for job in left):
        return "failed"
    if any(job.attempts for job in left):
        return "processing"
    return "pending" if left else "completed"


async def find_operation(services: Services, name: str, key: str) -> Operation | None:
    async with services.database.read() as db:
        bank = await banks.find(db, name)
        return await _find(db, bank, key) if bank else None


async def _find(db: Session, bank: Bank, key: str) -> Operation | None:
    request = await requests.find(db, bank.id, key)
    return Operation(request, await jobs.of_operation(db, bank.id, key)) if request else None


async def cancel_operation(services: Services, name: str, key: str) -> None:
    """Set aside the LLM's reading and the refreshes that the operation has left. What it stored stays."""
    async with services.writing(name, "cancel operation") as writer:
        await _require_state(writer, key, ("pending", "processing"), "cancelled")
        dropped = await jobs.drop(writer.db, writer.bank.id, key, CANCELLABLE)
        await requests.set_cancelled(writer.db, writer.bank.id, key, dropped)
        writer.changes_evidence = False
        writer.subject = count(len(dropped), "job")


async def retry_operation(services: Services, name: str, key: str) -> None:
    """Queue again the operation's jobs that failed or were cancelled."""
    async with services.writing(name, "retry operation") as writer:
        db, bank = writer.db, writer.bank.id
        operation = await _require_state(writer, key, ("failed", "cancelled"), "retried")
        failed = [job.id for job in operation.jobs if job.failed]
        if failed:
            await jobs.retry(db, bank, failed)
        cancelled = operation.request.cancelled_jobs or []
        for kind, records in cancelled:
            await jobs.add(db, bank, kind, [records], key)
        await requests.set_cancelled(db, bank, key, None)
        writer.changes_evidence = False
        writer.subject = count(len(failed) + len(cancelled), "job")
    await examine_bank(services.settings, services.database, writer.bank)


async def _require_state(writer: Writer, key: str, states: Sequence[State], action: str) -> Operation:
    operation = await _find(writer.db, writer.bank, key)
    if operation is None:
        raise NotFound(
            f"Bank '{writer.bank.name}' has no operation {key[:80]!r}. GET /operations lists them."
        )
    if operation.state not in states:
        raise Conflict(
            f"The operation's status is {operation.state}. Only one that is {' or '.join(states)} can be {action}."
        )
    return operation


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
        states = {key: _state_of(own) for key, own in left.items()}
        for key in await requests.cancelled(db, bank.id):
            states[key] = "cancelled"
        keys = [key for key in states if state and (states[key] == state) == among]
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
