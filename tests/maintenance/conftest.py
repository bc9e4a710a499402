import uuid

import pytest

from keepwell.maintenance.runtime import open_services
from keepwell.settings import Settings
from keepwell.store import bank_indexes
from tests.maintenance.rig import Patient, spare_database, sql


@pytest.fixture(scope="session")
async def idle_services(server):
    """A store with no worker."""
    async with spare_database(server) as url, open_services(Settings(database_url=url), work=False) as opened:
        yield opened


@pytest.fixture
async def patient(idle_services):
    made = Patient(idle_services, uuid.uuid4().hex)
    await made.retain("Alice Chen works at Initech.", "The billing service listens on port 8081.")
    yield made
    await sql(idle_services.database, "DELETE FROM banks")
    async with idle_services.database.read() as db:
        await bank_indexes.drop_all(db)


@pytest.fixture
async def spare_url(server):
    async with spare_database(server) as url:
        yield url
