"""Which bank a folder belongs to."""

import hashlib
import os
import re
import subprocess
from pathlib import Path
from urllib.parse import unquote

_REMOTE = re.compile(
    r"\w[\w+.-]*://(?:[^/]*@)?(?P<host>[^/]+?)(?::\d*)?/(?P<path>.*)"
    r"|(?:[^/@]*@)?(?P<ssh_host>[^/:]{2,}):(?!//)(?P<ssh_path>.*)"
)
_LOCAL_CLONES_FOLLOWED = 5
# Set inside git's own hooks, where they would make every folder look like that one repository.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE")


def bank_for(folder: Path) -> str:
    """Such as `billing-3f9a1c`: the same in every clone, worktree and subfolder of a repository."""
    return _bank_named_after(_identity(folder.resolve(), _LOCAL_CLONES_FOLLOWED))


def bank_without_remote(folder: Path) -> str:
    """The bank that this repository was given before it had a remote."""
    return _bank_named_after(_place(main_folder_of(folder) or folder.resolve()))


def _bank_named_after(identity: str) -> str:
    name = re.sub(r"[^a-z0-9._]+", "-", identity.rpartition("/")[2].lower()).strip("-._")
    return f"{name[:60] or 'project'}-{hashlib.sha256(os.fsencode(identity)).hexdigest()[:6]}"


def root_of(folder: Path) -> Path | None:
    """The top of the working tree that holds this folder."""
    top = git(folder, "rev-parse", "--show-toplevel")
    return Path(top).resolve() if top else None


def branch_of(folder: Path) -> str | None:
    """None outside a repository, and where no branch is checked out."""
    return git(folder, "branch", "--show-current") or None


def main_folder_of(folder: Path) -> Path | None:
    """The first working tree, which all the others belong to, or the repository itself if it is bare."""
    common = git(folder, "rev-parse", "--git-common-dir")
    if not common:
        return None
    path = (folder / common).resolve()
    return path.parent if path.name == ".git" else path


def is_tracked(folder: Path, path: Path) -> bool:
    return bool(git(folder, "ls-files", "--", str(path)))


def git_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _REDIRECTS}


def git(folder: Path, *arguments: str) -> str | None:
    """What the command prints, or None if it fails or there is no git."""
    command = ["git", "-c", "core.fsmonitor=false", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(command, env=git_environment(), stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return None
    return os.fsdecode(done.stdout).rstrip("\r\n") if done.returncode == 0 else None


def _identity(folder: Path, hops: int) -> str:
    """`host/path` of the remote, or else where the repository is."""
    home = main_folder_of(folder) or folder
    url = _remote_url(folder)
    remote = _REMOTE.fullmatch(url or "")
    if remote:
        path = (remote["path"] or remote["ssh_path"] or "").strip("/").removesuffix(".git")
        return f"{remote['host'] or remote['ssh_host']}/{path}".lower()
    if url and hops:
        source = unquote(url.removeprefix("file://")) if url.startswith("file://") else url
        return _identity((home / source).resolve(), hops - 1)
    return _place(home)


def _place(home: Path) -> str:
    return home.as_posix().removesuffix(".git").rstrip("/")


def _remote_url(folder: Path) -> str | None:
    remotes = (git(folder, "remote") or "").split()
    if not remotes:
        return None
    return git(folder, "remote", "get-url", "--", "origin" if "origin" in remotes else remotes[0])
