"""Hindsight's unmodified clients: the current ones for Python and TypeScript, and the one that Hermes pins."""

import shutil
import subprocess
from pathlib import Path

import pytest

from keepwell.web.rest.discovery import API_LEVEL
from tests.harness import Server
from tests.interop import installs

SCRIPT = Path(__file__).with_name("hindsight_scenarios.py")
IN_EVERY_CLIENT = ("retain_and_recall", "banks", "mental_models")
IN_PYTHON = ("batch", "reflect", "documents", "directives")
IN_CURRENT = ("entities_and_tags", "retag_and_clear", "files", "cancel_and_retry")
SCENARIOS = {
    API_LEVEL: (*IN_EVERY_CLIENT, *IN_PYTHON, *IN_CURRENT, "tag_groups_and_windows"),
    "0.6.1": (*IN_EVERY_CLIENT, *IN_PYTHON),
    "typescript": (*IN_EVERY_CLIENT, *IN_CURRENT),
}


@pytest.fixture(scope="module")
def without_worker(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("no worker"), worker=False) as running:
        yield running


def command_for(client):
    if client == "typescript":
        # Node looks for packages beside the script.
        return [
            installs.node() / "node",
            shutil.copy(SCRIPT.with_suffix(".mjs"), installs.hindsight_typescript()),
        ]
    programs = installs.python_with(f"hindsight-client-{client}", f"hindsight-client=={client}")
    return [programs / "python", "-P", SCRIPT]


@pytest.mark.parametrize(
    ("client", "scenario"), [(client, scenario) for client, own in SCENARIOS.items() for scenario in own]
)
def test_the_client_works_with_only_its_url_changed(request, bank, tmp_path, client, scenario):
    server = request.getfixturevalue("without_worker") if scenario == "cancel_and_retry" else bank.server
    command = [*command_for(client), scenario, server.url, bank.name]
    done = subprocess.run(command, env={"HOME": str(tmp_path)}, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
