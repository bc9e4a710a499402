import asyncio
import random

import psutil

from tests.harness import Bank, Server
from tests.soak.ledger import answer_of, call_tool
from tests.soak.rig import scaled

CALLS = scaled(50_000, least=2000)
ROUNDS = 10
WARM_ROUNDS = 3  # caches and thread pools fill
CLIENTS = 4
MAX_GROWTH = 1.08
WORDS = "billing search deploy invoice queue cache schema release backup alert Alice Priya Oslo Redis".split()


async def one_call(bank, known, chance):
    """Each has new text or a new name, so that anything kept for each of those would show."""
    words = f"{' '.join(chance.sample(WORDS, 3))} {chance.getrandbits(40):x}"
    kinds = {
        "recall": 15,
        "retain": 1,
        "reflect": 1,
        "brief": 8,
        "read": 25,
        "refusal": 13,
        "no such tool": 12,
        "rest": 24,
        "scrape": 1,
    }
    match chance.choices(list(kinds), kinds.values())[0]:
        case "recall" | "reflect" as tool:
            await answer_of(bank, tool, query=words)
        case "retain":
            await answer_of(bank, "retain", content=f"The team looked at {words}.")
        case "brief":
            await answer_of(bank, "brief")
        case "read":
            await answer_of(bank, "read", id=known)
        case "refusal":
            assert (await call_tool(bank, "recall", **{words: 1}))["result"]["isError"]
        case "no such tool":
            assert "There is no tool" in (await call_tool(bank, words))["error"]["message"]
        case "rest":
            await bank.beside(words.split()[-1]).request("GET", chance.choice(("/profile", f"/{words}")))
        case "scrape":
            await bank.http.get(f"{bank.server.url}/metrics")


async def test_memory_stays_flat_over_many_calls(tmp_path, http):
    async def client(chance):
        for _ in range(CALLS // ROUNDS // CLIENTS):
            await one_call(bank, known, chance)

    with Server(tmp_path) as server:
        bank, process = Bank(server, "work", http), psutil.Process(server.process.pid)
        known = await bank.note("Releases go out on Tuesdays.")
        await bank.rest("GET", "/doctor")  # loads every model
        chances, sizes, files = [random.Random(seed) for seed in range(CLIENTS)], [], []
        for _ in range(ROUNDS):
            await asyncio.gather(*map(client, chances))
            sizes.append(process.memory_info().rss // 2**20)
            files.append(process.num_fds())
    print(f"\nResident MiB after each {CALLS // ROUNDS} of {CALLS} calls: {sizes}; open files: {files}")
    assert sizes[-1] <= MAX_GROWTH * sizes[WARM_ROUNDS - 1]
    assert files[-1] <= files[WARM_ROUNDS - 1] + 16  # the pool may still grow
    assert "Traceback" not in server.log.read_text()
