import signal
import uuid

import httpx2
import pytest

from keepwell.maintenance.runtime import open_database
from keepwell.store.tables import metadata
from tests.harness import Bank, Server


def pytest_configure():
    """Under nohup, child processes would inherit the ignoring of SIGHUP. They do not inherit a handler."""
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("a home with spaces")) as running:
        yield running
    assert "Traceback" not in running.log.read_text()


@pytest.fixture(scope="session")
async def http():
    async with httpx2.AsyncClient(timeout=120, trust_env=False) as client:
        yield client


@pytest.fixture
def bank(server, http):
    """A bank of the test's own, which does not exist yet."""
    return Bank(server, uuid.uuid4().hex, http)


@pytest.fixture(scope="session")
async def database(server):
    async with open_database(server.store) as opened:
        yield opened


@pytest.fixture
def tables_holding(database, bank):
    """The tables in which any row of the test's bank holds this text, in any case."""

    async def search(text):
        async with database.read() as db:
            number = await db.value("SELECT id FROM banks WHERE name = :name", name=bank.name)
            sql = "SELECT count(*) FROM {} t WHERE bank = :bank AND strpos(lower(CAST(t AS text)), :text) > 0"
            tables = [name for name, table in metadata.tables.items() if "bank" in table.c]
            return [
                name for name in tables if await db.value(sql.format(name), bank=number, text=text.lower())
            ]

    return search
