"""The unmodified hindsight-client: the current one, and the one that Hermes pins."""

import subprocess
from pathlib import Path

import pytest

from keepwell.web.rest.discovery import API_LEVEL
from tests.interop import installs

SCENARIOS = ("retain_and_recall", "batch", "reflect", "banks", "documents", "directives", "mental_models")


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("version", [API_LEVEL, "0.6.1"])
def test_the_client_works_with_only_its_url_changed(bank, tmp_path, version, scenario):
    python = installs.python_with(f"hindsight-client-{version}", f"hindsight-client=={version}") / "python"
    command = [
        python,
        "-P",
        Path(__file__).with_name("hindsight_scenarios.py"),
        scenario,
        bank.server.url,
        bank.name,
    ]
    done = subprocess.run(command, env={"HOME": str(tmp_path)}, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
