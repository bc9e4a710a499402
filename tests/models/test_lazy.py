import asyncio
import socket
import subprocess
import sys

import pytest

from keepwell.exceptions import Unavailable
from keepwell.models import cache
from keepwell.models.cache import LazyNetwork
from keepwell.models.defaults import RERANK_MODEL, default_cache

GIVE_UP = """
import asyncio, pathlib, sys
from keepwell.models.cache import LazyNetwork

async def main():
    waiting = asyncio.create_task(LazyNetwork("rerank", "a/b", pathlib.Path()).get())
    await asyncio.to_thread(sys.stdin.read)

asyncio.run(main())
"""


async def test_callers_share_one_load():
    network = LazyNetwork("rerank", RERANK_MODEL, default_cache())
    first, second = await asyncio.gather(network.get(), network.get())
    assert first is second is await network.get()


@pytest.mark.parametrize(("pause", "retried"), [(cache.RETRY_SECONDS, False), (0, True)])
async def test_a_failure_stands_until_its_pause_is_over(model_folder, tmp_path, monkeypatch, pause, retried):
    monkeypatch.setattr(cache, "RETRY_SECONDS", pause)
    network = LazyNetwork("embedding", str(model_folder), tmp_path / "cache")
    (model_folder / "tokenizer.json").rename(tmp_path / "tokenizer.json")
    with pytest.raises(Unavailable, match=r"no tokenizer\.json"):
        await network.get()

    (tmp_path / "tokenizer.json").rename(model_folder / "tokenizer.json")
    (outcome,) = await asyncio.gather(network.get(), return_exceptions=True)
    assert isinstance(outcome, cache.Network if retried else Unavailable)


def test_a_stalled_download_does_not_hold_up_the_exit(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as hub:
        hub.settimeout(60)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        command = [sys.executable, "-c", GIVE_UP]
        with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE) as server, hub.accept()[0]:
            server.stdin.close()
            assert server.wait(60) == 0
