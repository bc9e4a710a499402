"""A repository's commits, read without letting its configuration run a program."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from keepwell.agents.repository import git_environment
from keepwell.exceptions import InvalidInput, Unavailable

# These commands start no pager, diff driver or signature check. What is left is the fetch with which a partial
# clone looks for a missing commit, through a transport that the repository chooses.
_SEALED = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none", "GIT_TERMINAL_PROMPT": "0"}
_FIELDS = ("%H", "%an", "%ae", "%at", "%B")
_NO_ANSWER = 1  # Git exits with this for an unset option or an unborn branch.


@dataclass(frozen=True)
class Commit:
    hash: str
    author: str
    by_user: bool  # Its author is the repository's configured user.
    written_at: datetime
    message: str


def new_commits(folder: Path, seen: Sequence[str] = ()) -> list[Commit]:
    """The ancestors of HEAD that are not ancestors of a seen commit, parents first.

    A seen commit that no longer exists hides nothing, so rewritten history is read again.
    """
    if not _git(folder, "rev-parse", "--quiet", "--verify", "HEAD^{commit}"):
        return []
    email, name = (_git(folder, "config", "--get", f"user.{key}").strip() for key in ("email", "name"))
    layout = "%x00".join(("", *_FIELDS, ""))
    options = ("--reverse", "--topo-order", "--ignore-missing", "--encoding=UTF-8", f"--format={layout}")
    cells = _git(folder, "rev-list", *options, "HEAD", *(f"^{commit}" for commit in seen), "--").split("\0")
    rows = (cells[at : at + len(_FIELDS)] for at in range(1, len(cells), len(_FIELDS) + 1))
    return [
        Commit(
            hash=commit,
            author=author,
            by_user=address.lower() == email.lower() if email else bool(name) and author == name,
            written_at=_time(seconds),
            message=message.strip(),
        )
        for commit, author, address, seconds, message in rows
    ]


def changed_paths(folder: Path, commits: Sequence[Commit]) -> dict[str, list[str]]:
    """The paths that each commit changed, by its hash. No file is read, and a merge has none of its own."""
    paths: dict[str, list[str]] = {commit.hash: [] for commit in commits}
    options = ("--stdin", "--root", "-r", "-z", "--name-only", "--no-renames", "--no-ext-diff")
    try:
        cells = _git(folder, "diff-tree", *options, given="".join(f"{each}\n" for each in paths))
    except InvalidInput:  # A partial clone may lack the trees, and nothing is fetched for it.
        return paths
    current: list[str] = []
    for cell in filter(None, cells.split("\0")):
        if cell in paths:
            current = paths[cell]
        else:
            current.append(cell)
    return paths


def _time(seconds: str) -> datetime:
    """An author can claim any date, or none."""
    return datetime.fromtimestamp(min(int(seconds or 0), datetime.now(UTC).timestamp()), UTC)


def _git(folder: Path, *arguments: str, given: str = "") -> str:
    environment = git_environment() | _SEALED
    command = ["git", "--no-pager", "-c", "core.fsmonitor=false", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(command, env=environment, input=given.encode(), capture_output=True)
    except OSError as error:
        raise Unavailable(f"git could not be run ({error}). Install it, and put it on the PATH.") from None
    if done.returncode not in (0, _NO_ANSWER):
        cause = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise InvalidInput(f"git cannot read {folder}: {cause}. Name the folder of a repository.")
    return done.stdout.decode(errors="replace")
