import pytest

from keepwell.maintenance.runtime import open_services


@pytest.fixture(scope="package")
async def importer(server):
    """Services beside the running server, as `keepwell import` opens them."""
    async with open_services(server.store, work=False) as opened:
        yield opened


@pytest.fixture
def other(bank):
    return bank.beside(f"{bank.name}-other")
