"""Finds a model in the cache, and has it built there first if need be."""

import asyncio
import hashlib
import re
import subprocess
import sys
import time
from pathlib import Path
from threading import Event

from keepwell.exceptions import Unavailable
from keepwell.models.adapter import ADAPTERS
from keepwell.models.allocator import release_freed_memory
from keepwell.models.network import LOAD_ERRORS, ModelTask, Network

# Raise this when the builder's output changes, so that older builds are not loaded.
BUILD_FORMAT = 2
POLL_SECONDS = 0.05
MODEL_FILES = ("*.json", "*.safetensors", "*.onnx*", "onnx/*", "1_Pooling/*")


def load_network(task: ModelTask, model: str, cache: Path, abandon: Event | None = None) -> Network:
    """Blocks until the model is ready. Setting `abandon` ends a download or a build early."""
    try:
        entry = cache_entry(task, model, cache)
        if not entry.is_dir():
            _build(task, model, entry, abandon or Event())
    except OSError as error:
        raise _unavailable(task, model, cache, str(error)) from error
    try:
        network = Network(entry)
    except LOAD_ERRORS as error:
        raise Unavailable(
            f"The cached {task} model {model!r} is damaged: {error}. Delete {entry} to have it built again, "
            "or set KEEPWELL_MODEL_CACHE to another folder."
        ) from error
    release_freed_memory()
    return network


def cache_entry(task: ModelTask, model: str, cache: Path) -> Path:
    folder = local_folder(model)
    identity = _file_listing(folder) if folder else model
    recipe = ascii((BUILD_FORMAT, task, identity)).encode()
    if task in ADAPTERS:
        recipe += ADAPTERS[task].file.read_bytes()
    recipe_hash = hashlib.sha256(recipe).hexdigest()
    readable = re.sub(r"[^\w-]+", "-", Path(model).name)[:60]
    return cache / f"{readable}-{recipe_hash[:12]}"


def local_folder(model: str) -> Path | None:
    path = Path(model).expanduser()
    return path if model and path.is_dir() else None


def _file_listing(folder: Path) -> list[tuple[str, int, int]]:
    """Changes when a file does, and is quick enough for every start, which hashing the weights is not."""
    files = [path for pattern in MODEL_FILES for path in folder.resolve().glob(pattern)]
    return sorted((str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files)


def _build(task: ModelTask, model: str, entry: Path, abandon: Event) -> None:
    """The builder is a process of its own, so that its imports and its memory go when it does."""
    command = [sys.executable, "-P", "-m", "keepwell.models.build", task, model, str(entry)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as builder:
        while builder.poll() is None:
            if abandon.wait(POLL_SECONDS):
                builder.kill()
                builder.wait()
        cause = builder.communicate()[0].decode(errors="replace").strip()
    if not entry.is_dir():
        cause = cause or f"its builder stopped with status {builder.returncode}"
        raise _unavailable(task, model, entry.parent, cause)


def _unavailable(task: ModelTask, model: str, cache: Path, cause: str) -> Unavailable:
    return Unavailable(
        f"The {task} model {model!r} cannot be used: {cause.rstrip('.')}. "
        f"Set KEEPWELL_{task.upper()}_MODEL to another hub name or a model folder, or KEEPWELL_MODEL_CACHE "
        f"(now {cache}) to a folder that is writable or already holds the model."
    )


RETRY_SECONDS = 60.0


class LazyNetwork:
    """All callers share one load, which goes on when they give up. A failure stands for a minute."""

    def __init__(self, task: ModelTask, model: str, cache: Path) -> None:
        self._request = (task, model, cache)
        self._loading: asyncio.Task[Network | Unavailable] | None = None
        self._retry_at: float | None = None

    async def get(self) -> Network:
        may_retry = self._retry_at is not None and time.monotonic() >= self._retry_at
        if self._loading is None or self._loading.cancelled() or may_retry:
            self._retry_at = None
            self._loading = asyncio.create_task(self._load())
        outcome = await asyncio.shield(self._loading)
        if isinstance(outcome, Unavailable):
            raise Unavailable(*outcome.args) from outcome
        return outcome

    async def _load(self) -> Network | Unavailable:
        """Returns its failure, as nobody may be left to catch it."""
        abandon = Event()
        try:
            return await asyncio.to_thread(load_network, *self._request, abandon)
        except Unavailable as error:
            self._retry_at = time.monotonic() + RETRY_SECONDS
            return error
        finally:
            abandon.set()  # A loop that is closing must not wait for a download.
