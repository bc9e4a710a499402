import httpx2
import pytest

from keepwell.beliefs.judge import Verdict
from keepwell.maintenance.runtime import open_database
from keepwell.operations import keys
from keepwell.store import banks, observations
from keepwell.store.ids import number_of
from keepwell.store.records import Rivalry
from tests.harness import Bank, Server
from tests.web.console.visitor import Visitor


@pytest.fixture
async def jar():
    """A client whose cookies are the test's own."""
    async with httpx2.AsyncClient(timeout=120, trust_env=False, verify=False) as client:
        yield client


@pytest.fixture
def visitor(jar, server, bank):
    return Visitor(jar, server, bank.name)


@pytest.fixture
def key_for(database, bank):
    async def create(access):
        return (await keys.create(database, f"{access} {bank.name}", access, [bank.name]))[1]

    return create


@pytest.fixture(scope="session")
def locked(tmp_path_factory):
    """A server that asks for a key, and has the example, which was filled while no server ran."""
    server = Server(tmp_path_factory.mktemp("console"), require_key=True)
    server.filling = server.run("demo")
    with server:
        yield server
    assert "Traceback" not in server.log.read_text()


@pytest.fixture(scope="session")
async def admin_key(locked):
    async with open_database(locked.store) as database:
        return (await keys.create(database, "admin", "admin", None))[1]


@pytest.fixture(scope="session")
async def demo(locked, admin_key):
    headers = {"Authorization": f"Bearer {admin_key}"}
    async with httpx2.AsyncClient(timeout=120, trust_env=False, headers=headers) as client:
        yield Bank(locked, "demo", client)


@pytest.fixture
async def conflict(bank, database):
    """The ids of two beliefs that contest each other, whatever the judge makes of them."""
    said = {"kind": "fact", "timestamp": "2025-06-02T09:00:00Z"}
    await bank.load([{"content": f"Billing listens on port {port}.", **said} for port in (8081, 9090)])
    ids = [belief["id"] for belief in await bank.beliefs()]
    async with database.write() as db:
        home = await banks.find(db, bank.name)
        one, other = (number_of(home, "obs", each) for each in ids)
        rivalries = [
            Rivalry(*pair, Verdict.DISPUTES, "the ports differ") for pair in ((one, other), (other, one))
        ]
        await observations.save_rivalries(db, home.id, rivalries)
    await bank.call("revise", id=ids[0], action="unpin")  # any revision works the statuses out again
    assert [belief["status"] for belief in await bank.beliefs()] == ["contested", "contested"]
    return ids
