"""How `make` chooses a Python, and what it does with a .venv that cannot work."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PYTHON = Path(sys.executable).resolve()


@pytest.fixture
def clone(tmp_path):
    """Its only Python is one that says that it is 3.15."""
    folder = tmp_path / "a clone"
    (folder / "bin").mkdir(parents=True)
    for name in ("Makefile", "pyproject.toml", "requirements.lock"):
        shutil.copy(Path(__file__).parents[1] / name, folder)
    newest = folder / "bin/python3"
    newest.write_text(f'#!/bin/sh\nexec "{PYTHON}" -c "import sys; sys.version_info = (3, 15, 0); $2"\n')
    newest.chmod(0o755)
    return folder


def make(clone, *arguments):
    command = [shutil.which("make"), *arguments]
    return subprocess.run(
        command, cwd=clone, env={"PATH": str(clone / "bin")}, capture_output=True, text=True
    )


def test_without_a_python_that_works_it_says_which_to_get(clone):
    done = make(clone, "run")
    assert done.returncode != 0
    assert "Python 3.11 to 3.14" in done.stderr
    assert not (clone / ".venv").exists()


def test_a_venv_of_the_wrong_python_is_made_again_and_so_is_a_moved_one(clone):
    (clone / "bin/python3.12").symlink_to(PYTHON)
    (clone / ".venv/bin").mkdir(parents=True)
    (clone / ".venv/bin/python").symlink_to(clone / "bin/python3")
    for name in ("pyvenv.cfg", "installed"):
        (clone / ".venv" / name).touch()
    assert "pip install" in make(clone, "--dry-run", "run").stdout
    assert "Making .venv with python3.12" in make(clone, ".venv/pyvenv.cfg").stdout
    (clone / ".venv/installed").touch()
    assert make(clone, "--dry-run", "run").stdout.split() == [".venv/bin/keepwell", "serve"]
    moved = clone.rename(clone.with_name("moved"))
    assert "venv --clear" in make(moved, "--dry-run", "run").stdout
