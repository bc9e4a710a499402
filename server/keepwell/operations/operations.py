"""Operations: an acknowledged request, and what is left of its background work."""

from dataclasses import dataclass
from typing import Literal

from keepwell.services import Services
from keepwell.store import banks, jobs, requests
from keepwell.store.records import Job
from keepwell.store.requests import Request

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
        if (bank := await banks.find(db, name)) is None:
            return [], 0
        left = {
            key: await jobs.of_operation(db, bank.id, key) for key in await requests.unfinished(db, bank.id)
        }
        # Completed requests are known only by having no jobs, so they are picked by leaving the others out.
        among = state not in (None, "completed")
        keys = [key for key in left if state and (state_of(left[key]) == state) == among]
        found, total = await requests.page(db, bank.id, keys, among=among, limit=limit, offset=offset)
    return [Operation(request, left.get(request.key, [])) for request in found], total
