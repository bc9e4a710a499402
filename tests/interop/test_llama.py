"""Retain and reflect against a real llama-server.

The model is tiny and invents things, so this proves the wiring and the checks on its replies, not their quality.
"""

import asyncio
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest

from tests.harness import Bank, Server, eventually
from tests.interop.installs import ROOT, installed, python_with

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
NOTE = "Marta owns the ledger service."


def llama_server() -> Path:
    if own := shutil.which("llama-server"):
        return Path(own)
    assert shutil.which("micromamba"), "Install llama.cpp, or micromamba to fetch it."
    create = ["micromamba", "create", "--yes", "--quiet", "-p", ROOT / "llama", "-c", "conda-forge"]
    return installed("llama", [*create, "llama.cpp=*=cpu*"]) / "bin" / "llama-server"


def weights() -> Path:
    programs, target = python_with("gguf", "gguf<1"), ROOT / "smol" / "model.gguf"
    hub = [programs / "pip", "install", "--quiet", "huggingface-hub"]
    installed("smol", hub, [programs / "python", Path(__file__).with_name("smol_gguf.py"), MODEL, target])
    return target


@pytest.fixture
async def llama(http, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --threads 1 --parallel 1 --ctx-size 4096 --temp 0".split()
    command = [llama_server(), "--model", weights(), *options]

    async def ready():
        assert process.poll() is None, (tmp_path / "llama.log").read_text()
        with suppress(httpx2.TransportError):
            return (await http.get(f"http://127.0.0.1:{port}/health")).is_success

    with (
        (tmp_path / "llama.log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        try:
            await eventually(ready)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


async def test_retain_and_reflect_with_a_real_model(llama, http, tmp_path):
    settings = {"llm_provider": "llamacpp", "llm_model": "smol", "llm_base_url": llama, "llm_timeout": 300}
    with Server(tmp_path / "home", **settings) as server:
        bank = Bank(server, "llama", http)
        await bank.retain(NOTE)

        async def asked():
            await asyncio.sleep(1)  # polling would take the model's CPU
            stats = await bank.rest("GET", "/stats")
            return stats["llm"]["total"]["calls"] and (
                stats["llm"]["last_error"] or not stats["pending_operations"]
            )

        await eventually(asked, 330)
        usage = (await bank.rest("GET", "/stats"))["llm"]
        answer = await bank.call("reflect", query="Who owns the ledger service?", budget="low")
        print(usage, answer, await bank.memories(), sep="\n")

        assert usage["total"]["output_tokens"] > 0, usage
        assert NOTE in await bank.texts("ledger")
        quotes = [item["quote"] for belief in await bank.beliefs() for item in belief["evidence"]]
        assert quotes and all(quote in NOTE for quote in quotes)
        cited = [basis["quote"] for basis in answer["based_on"]]
        assert cited and all(quote in NOTE for quote in cited)
        assert answer["mode"] == "llm" or ("Marta" in answer["text"] and "without the LLM" in answer["note"])
