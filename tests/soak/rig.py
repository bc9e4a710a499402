"""The size of the soak, conda-forge's programs, and a PostgreSQL that a test may kill."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.postgres.rig import is_gone, wait_until

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".interop" / "soak"
PACKAGES = ("postgresql", "pgvector", "kubernetes-helm", "docker-compose")
PROGRAMS = ("postgres", "helm", "docker-compose")
# SOAK_SCALE=0.2 runs a fifth of the kills, calls and starts.
SCALE = float(os.environ.get("SOAK_SCALE", 1))


def scaled(number: int, least: int = 1) -> int:
    return max(round(number * SCALE), least)


def installed_tools() -> Path:
    if not all((TOOLS / "bin" / program).exists() for program in PROGRAMS):
        if not shutil.which("micromamba"):
            pytest.fail(
                "The soak installs PostgreSQL, Helm and Compose with micromamba. Put that on the PATH."
            )
        places = ["--root-prefix", ROOT / ".interop" / "mamba", "--prefix", TOOLS]
        channel = ["--override-channels", "--channel", "conda-forge"]
        subprocess.run(["micromamba", "create", "--yes", "--quiet", *places, *channel, *PACKAGES], check=True)
    return TOOLS / "bin"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Postgres:
    def __init__(self, tools: Path):
        self.tools, self.port = tools, free_port()
        self.url = f"postgresql://soak@127.0.0.1:{self.port}/postgres"
        self.folder = Path(tempfile.mkdtemp(prefix="soak-"))
        self.options = {"cwd": self.folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # which PostgreSQL refuses to run as
            shutil.chown(self.folder, "nobody")
            self.options["user"] = "nobody"

    def __enter__(self):
        initdb = [
            self.tools / "initdb",
            "-U",
            "soak",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--locale=C.UTF-8",
            "data",
        ]
        subprocess.run(initdb, check=True, **self.options)
        self.start()
        return self

    def __exit__(self, *_):
        subprocess.run([self.tools / "pg_ctl", "stop", "-D", "data", "-m", "fast"], **self.options)
        self.process.wait()
        shutil.rmtree(self.folder)

    def start(self):
        command = [self.tools / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        self.process = subprocess.Popen(command, **self.options)
        ready = [self.tools / "pg_isready", "-h", "127.0.0.1", "-p", str(self.port), "-U", "soak"]
        wait_until(lambda: subprocess.run(ready, **self.options).returncode == 0)

    def kill(self):
        """Every process at once, as in a power cut."""
        postmaster = psutil.Process(self.process.pid)
        postmaster.suspend()
        family = [postmaster, *postmaster.children()]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        wait_until(lambda: all(map(is_gone, family)))
