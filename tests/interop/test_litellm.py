"""The real LiteLLM is given memory and is captured, in every way of calling it."""

import subprocess
from itertools import product
from pathlib import Path

import pydantic

import keepwell
from tests.interop import installs
from tests.scripted_llm import ScriptedLlm

FACT, QUESTION, REPLY = "The boiler is in the attic.", "Where is the boiler?", "Up the ladder, on the left."
METHODS = ("completion", "acompletion", "responses", "aresponses")
WAYS = ["-".join(way) for way in product(("module", "router"), METHODS, ("whole", "stream"))]


async def test_every_way_of_calling_has_memory(bank, tmp_path):
    banks = [bank.beside(f"{bank.name}-{way}") for way in WAYS]
    for each in banks:
        await each.retain(FACT)
    python = installs.python_with("litellm", installs.LITELLM) / "python"
    script, packages = Path(__file__).with_name("litellm_calls.py"), Path(pydantic.__file__).parents[1]
    with ScriptedLlm(default=REPLY) as llm, ScriptedLlm() as dead_end:
        # LiteLLM looks for a list of prices. Through this proxy it reaches nothing.
        env = {"HTTP_PROXY": dead_end.origin, "HTTPS_PROXY": dead_end.origin, "NO_PROXY": "127.0.0.1"}
        env |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "HOME": str(tmp_path)}
        env["PYTHONPATH"] = str(Path(keepwell.__file__).parents[1])
        command = [python, "-P", script, packages, llm.url, bank.server.url, bank.name, QUESTION, *WAYS]
        subprocess.run(command, env=env, check=True, timeout=600)
    assert [FACT in request.user for request in llm.requests] == [True] * len(WAYS)
    for each in banks:
        stored = {memory["text"] for memory in await each.memories()}
        assert stored == {FACT, f"User: {QUESTION}", f"Assistant: {REPLY}"}, each.name
