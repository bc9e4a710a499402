"""systemctl and launchctl are stand-ins here. The first really runs the unit's command."""

import os
import plistlib
import shutil
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from keepwell.agents import service
from keepwell.agents.local_server import launch_for
from keepwell.client.address import find_server
from keepwell.settings import load_settings
from tests.agents.desk import write
from tests.harness import KEEPWELL

SYSTEMCTL = """
import os, pathlib, shlex, subprocess, sys, time, psutil
home = pathlib.Path.home()
verb, pid = sys.argv[2], home / "service.pid"
print(*sys.argv[1:], file=(home / "calls").open("a"))
def running():
    try:
        return pid.exists() and psutil.Process(int(pid.read_text())).status() != "zombie"
    except psutil.Error:
        return False
if verb in ("stop", "restart", "disable") and running():
    psutil.Process(int(pid.read_text())).terminate()
    while running():
        time.sleep(0.02)
if verb == "restart":
    unit = (home / ".config/systemd/user/keepwell.service").read_text()
    command = shlex.split(unit.partition("ExecStart=")[2].splitlines()[0])
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    pid.write_text(str(subprocess.Popen(command, env={"HOME": str(home), "PATH": os.defpath}, **quiet).pid))
sys.exit(3 if verb == "is-active" and not running() else 0)
"""
LAUNCHCTL = """
import pathlib, sys
loaded = pathlib.Path.home() / "loaded"
if sys.argv[1] == "print":
    sys.exit(print("state = running\\n pid = 7") if loaded.exists() else 113)
print(*sys.argv[1:3], file=(pathlib.Path.home() / "calls").open("a"))
{"bootstrap": loaded.touch, "bootout": loaded.unlink, "enable": list}[sys.argv[1]]()
"""


@pytest.fixture
def desk(lone_desk):
    """With no real service manager on its PATH."""
    lone_desk.patch.setenv("PATH", str(lone_desk.folder / "bin"))
    lone_desk.patch.setattr(service, "manager", service.Systemd)
    yield lone_desk
    with suppress(OSError, psutil.Error):
        process = psutil.Process(int((lone_desk.home / "service.pid").read_text()))
        if str(lone_desk.data) in process.cmdline():
            process.terminate()


def stand_in(desk, name, script):
    write(desk.folder / "bin" / name, f"#!{sys.executable}\n{script}").chmod(0o755)


def test_the_service_takes_over_serves_and_is_removed(desk):
    stand_in(desk, "systemctl", SYSTEMCTL)
    desk.patch.setenv("KEEPWELL_LLM_API_KEY", "made-up-'key\\")
    subprocess.run([*KEEPWELL, "mcp"], input=b"", check=True, env=os.environ | {"PATH": os.defpath})
    assert "not installed" in desk.run("service", "status")
    assert "is serving at" in desk.run("service", "install")
    assert "The service is running" in desk.run("service", "status")
    assert "made-up" not in service.Systemd().path.read_text()

    desk.run("service", "stop")
    assert "The service is stopped" in desk.run("service", "status", status=3)
    desk.run("service", "uninstall")
    assert not service.Systemd().path.exists()
    assert not list(desk.home.rglob("*.env"))
    assert "--user enable keepwell.service" in (desk.home / "calls").read_text()


@pytest.mark.parametrize("manager", [service.Systemd, service.Launchd])
def test_a_definition_of_the_users_own_is_neither_replaced_nor_removed(desk, manager):
    desk.patch.setattr(service, "manager", manager)
    own = write(manager().path, "ExecStart=/opt/keepwell serve")
    assert "--force" in desk.run("service", "install", status=1)
    assert "leaves it alone" in desk.run("service", "uninstall", status=1)
    assert own.read_text() == "ExecStart=/opt/keepwell serve"
    own.write_bytes(manager().definition(launch_for(load_settings(), None, "service").command("serve")))
    assert service.is_own_definition(own)


def test_a_server_that_the_user_started_is_not_taken_over(desk, server):
    stand_in(desk, "systemctl", SYSTEMCTL)
    assert "Stop that server first" in desk.run(
        "service", "install", "--data-dir", server.home / "data", status=1
    )
    assert find_server(server.store)


@pytest.mark.parametrize("script", [None, "raise SystemExit('Failed to connect to bus')"])
def test_without_a_working_manager_nothing_is_left_behind(desk, script):
    if script:
        stand_in(desk, "systemctl", script)
    assert "agents start the server when they need it" in desk.run("service", "install", status=1)
    assert not service.Systemd().path.exists()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_accepts_the_unit(tmp_path):
    command = [sys.executable, "--data-dir", '/a b/100%z/$HOME/"q"\\']
    unit = write(tmp_path / "keepwell.service", service.Systemd().definition(command).decode())
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert r'"/a b/100%%z/$$HOME/\"q\"\\"' in unit.read_text()


def test_launchd_loads_and_unloads_the_job(desk):
    stand_in(desk, "launchctl", LAUNCHCTL)
    launchd, command = service.Launchd(), launch_for(load_settings(), None, "service").command("serve")
    job = plistlib.loads(write(launchd.path, launchd.definition(command).decode()).read_bytes())
    assert (job["Label"], job["ProgramArguments"], job["RunAtLoad"]) == (launchd.path.stem, command, True)
    launchd.start()
    assert launchd.is_running()
    launchd.remove()
    assert not launchd.is_running() and not launchd.path.exists()
    assert (desk.home / "calls").read_text().split()[::2] == ["enable", "bootstrap", "bootout"]
