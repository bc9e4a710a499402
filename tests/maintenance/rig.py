"""Stores that a test may break, and the operations on them, in the test's own process."""

import uuid
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from keepwell.maintenance import steps, worker
from keepwell.maintenance.doctor.examination import examine
from keepwell.maintenance.runtime import open_database, reach_database
from keepwell.maintenance.worker import HANDLERS
from keepwell.operations.intake import Item
from keepwell.operations.retain import retain
from keepwell.services import Services
from keepwell.store import banks


@asynccontextmanager
async def spare_database(server):
    """The URL of an empty database beside the server's, which is much quicker to make than a cluster."""
    name = f"spare_{uuid.uuid4().hex}"
    async with reach_database(server.store) as (url, _), open_database(server.store) as database:
        async with database.read() as db:
            await db.run(f"CREATE DATABASE {name}")
        try:
            yield url.set(database=name).render_as_string(hide_password=False)
        finally:
            async with database.read() as db:
                await db.run(f"DROP DATABASE {name} WITH (FORCE)")


async def sql(database, statement, **values):
    async with database.read() as db:
        return await (db.rows if statement.startswith("SELECT") else db.run)(statement, **values)


@dataclass(frozen=True)
class Patient:
    """One bank, in a process that runs no jobs unless told to."""

    services: Services
    name: str

    def given(self, **settings):
        changed = replace(self.services.settings, **settings)
        return replace(self, services=replace(self.services, settings=changed))

    async def retain(self, *texts, **options):
        return await retain(self.services, self.name, [Item(content=text) for text in texts], **options)

    async def record(self):
        async with self.services.database.read() as db:
            return await banks.find(db, self.name)

    async def sql(self, statement, **values):
        return await sql(self.services.database, statement, bank=(await self.record()).id, **values)

    async def queue(self, kind, **columns):
        """Add a job. The columns' values are SQL."""
        columns = {"records": "'{}'"} | columns
        names, values = ", ".join(columns), ", ".join(columns.values())
        await self.sql(f"INSERT INTO jobs (bank, kind, {names}) VALUES (:bank, '{kind}', {values})")

    async def finding(self, check):
        found = (await examine(self.services, self.name)).findings
        return next(finding for finding in found if finding.check == check)

    async def maintain(self):
        """The steps that found something to do."""
        report = await steps.maintain(self.services, await self.record())
        return {step: done for step, done in report.steps.items() if done != 0}

    async def work(self):
        while any([await worker.run_next(self.services, handler) for handler in HANDLERS]):
            pass
