import pytest

from keepwell.agents.server_process import stop_on_demand_server
from keepwell.settings import Settings
from tests.agents.desk import Desk


@pytest.fixture
def desk(tmp_path, monkeypatch, server):
    """Its commands and hooks use the shared server."""
    return Desk(tmp_path, monkeypatch, server.url)


@pytest.fixture
def lone_desk(tmp_path, monkeypatch):
    """No server is running. One that is started on demand is stopped afterwards."""
    desk = Desk(tmp_path, monkeypatch)
    yield desk
    stop_on_demand_server(Settings(data_dir=desk.data))
