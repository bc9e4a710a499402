"""The manual's `console` examples are run, and its links followed."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import environment

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
ID = re.compile(r"\b(?:mem|obs)_\w+")


def examples(page: Path) -> list[tuple[str, str]]:
    """Each command, with the output shown for it."""
    blocks = re.findall(r"^```console\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [
        found
        for block in blocks
        for found in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)
    ]


def ids_in(output: str) -> list[str]:
    return ID.findall(output)


def general(output: str) -> list[str]:
    """Without what differs from run to run: ids, and the line that holds a score."""
    return [
        re.sub(r"\b(mem|obs)_\w+", r"\1_", line) for line in output.splitlines() if " | score " not in line
    ]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run_and_print_what_is_shown(page, server, tmp_path):
    env = environment(tmp_path, data_dir=server.home / "data", bank=f"docs-{page.stem}")
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    real_ids: dict[str, str] = {}
    for written, shown in examples(page):
        command = ID.sub(lambda found: real_ids[found[0]], written)
        done = subprocess.run(
            command, shell=True, cwd=tmp_path, env=env, input="", capture_output=True, text=True
        )
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        assert not shown or general(done.stdout) == general(shown), command
        # A later command may use an id that the page shows here.
        real_ids.update(zip(ids_in(shown), ids_in(done.stdout), strict=False))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
        ], anchor


def test_the_readme_lists_every_page():
    assert {page.relative_to(ROOT / "docs").as_posix() for page in PAGES[1:]} == set(
        re.findall(r"\]\(docs/([\w/-]+\.md)", PAGES[0].read_text())
    )
