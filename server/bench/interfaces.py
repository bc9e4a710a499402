"""Every feature through every interface that offers it, on a small bank and a large one."""

import asyncio
import subprocess
import sys
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from itertools import cycle
from statistics import median
from typing import Any

from mcp import Client, StdioServerParameters

import keepwell
from bench import varied
from bench.corpora import jsonl
from bench.hooks import desk_for
from bench.report import Report
from bench.speed import Tools, milliseconds, tools
from bench.target import Target
from bench.timelines import TIMELINES
from keepwell.maintenance.runtime import open_database
from tests.agents.desk import Chat, Desk
from tests.harness import KEEPWELL

ROUNDS = 9
WARM_UP = 2
STORIES_IN_LARGE = 5
TAG = "story"
# What a person looks through: each feature's REST route and console page.
BROWSED = {
    "stats": ("/stats", ""),
    "beliefs": ("/observations", "/beliefs"),
    "entities": ("/entities", "/entities"),
    "documents": ("/documents", None),
    "tags": ("/tags", None),
    "work": (None, "/work"),
    "review": (None, "/review"),
    "doctor": ("/doctor", "/health"),
}


@dataclass(frozen=True)
class Round:
    """What one round's calls are about. Each round has a question and notes of its own."""

    question: str
    belief: str
    note: str
    memory: str = ""  # one that is there to be forgotten


Features = dict[str, Callable[[Round], Awaitable[Any]]]


def _in_thread(features: dict[str, Callable[[Round], Any]]) -> Features:
    return {name: lambda at, call=call: asyncio.to_thread(call, at) for name, call in features.items()}


def _by_tools(client: Tools) -> Features:
    return {
        "nothing": lambda _: client.no_op(),
        "recall": lambda at: client.call("recall", query=at.question),
        "list": lambda _: client.call("recall"),
        "reflect": lambda at: client.call("reflect", query=at.question),
        "brief": lambda _: client.call("brief"),
        "read": lambda at: client.call("read", id=at.belief),
        "retain": lambda at: client.call("retain", content=at.note, tags=["timed"]),
        "revise": lambda at: client.call("revise", id=at.belief, action="confirm"),
        "forget": lambda at: client.call("forget", id=at.memory),
    }


def _by_rest(target: Target, bank: str) -> Features:
    def post(path: str, **body: Any) -> Any:
        return target.call("POST", bank, path, json=body)

    def get(path: str) -> Callable[[Round], Any]:
        return lambda at: target.call("GET", bank, path.format(at=at))

    return _in_thread(
        {
            "nothing": lambda _: target.http.get("/health/live"),
            "recall": lambda at: post("/memories/recall", query=at.question, limit=10),
            "list": get("/memories/list?limit=20"),
            "reflect": lambda at: post("/reflect", query=at.question),
            "brief": get("/brief"),
            "read": get("/records/{at.belief}"),
            "retain": lambda at: post("/memories", items=[{"content": at.note, "tags": ["timed"]}]),
            "revise": lambda at: post("/revise", id=at.belief, action="confirm"),
            "forget": lambda at: target.call("DELETE", bank, f"/memories/{at.memory}"),
            **{name: get(path) for name, (path, _) in BROWSED.items() if path},
        }
    )


def _by_python(client: keepwell.Client) -> Features:
    return _in_thread(
        {
            "recall": lambda at: client.recall(at.question),
            "list": lambda _: client.recall(),
            "reflect": lambda at: client.reflect(at.question),
            "brief": lambda _: client.brief(),
            "read": lambda at: client.read(at.belief),
            "retain": lambda at: client.retain(at.note, tags=["timed"]),
            "revise": lambda at: client.revise(at.belief, "confirm"),
            "forget": lambda at: client.forget(at.memory),
        }
    )


def _by_command(bank: str) -> Features:
    def run(*words: str) -> None:
        subprocess.run(
            [*KEEPWELL, *words, "--bank", bank], check=True, stdin=subprocess.DEVNULL, capture_output=True
        )

    return _in_thread(
        {
            "nothing": lambda _: subprocess.run([sys.executable, "-c", ""], check=True),
            "recall": lambda at: run("recall", at.question),
            "list": lambda _: run("list"),
            "reflect": lambda at: run("reflect", at.question),
            "brief": lambda _: run("brief"),
            "read": lambda at: run("read", at.belief),
            "retain": lambda at: run("retain", at.note, "--tag", "timed"),
            "revise": lambda at: run("revise", at.belief, "confirm"),
            "forget": lambda at: run("forget", at.memory),
        }
    )


def _by_hook(desk: Desk, bank: str) -> Features:
    desk.wire("claude-code", bank)
    commands = {
        event: desk.hook_command("claude-code", event) for event in ("SessionStart", "UserPromptSubmit")
    }
    chats: list[Chat] = []

    def fire(event: str, **fields: str) -> None:
        desk.fire(commands[event], chats[-1].payload(event) | fields)

    def start(_: Round) -> None:
        chats.append(Chat(desk, uuid.uuid4().hex))
        fire("SessionStart", source="startup")

    return _in_thread({"brief": start, "recall": lambda at: fire("UserPromptSubmit", prompt=at.question)})


def _by_console(target: Target, bank: str) -> Features:
    def page(path: str, **query: str) -> None:
        target.http.get(f"/ui/banks/{bank}{path}", params=query).raise_for_status()

    return _in_thread(
        {
            "recall": lambda at: page("/recall", q=at.question),
            "list": lambda _: page("/memories"),
            "read": lambda at: page(f"/beliefs/{at.belief}"),
            **{
                name: lambda _, path=path: page(path)
                for name, (_, path) in BROWSED.items()
                if path is not None
            },
        }
    )


@asynccontextmanager
async def _interfaces(target: Target, bank: str) -> AsyncIterator[dict[str, Features]]:
    name = f"{target.prefix}-{bank}"
    async with AsyncExitStack() as stack:
        desk = stack.enter_context(desk_for(target))
        bridge = StdioServerParameters(
            command=KEEPWELL[0],
            args=[*KEEPWELL[1:], "mcp", "--bank", name],
            env={"HOME": str(desk.home), "KEEPWELL_URL": target.url},
        )
        yield {
            "MCP": _by_tools(await stack.enter_async_context(tools(target, bank))),
            "stdio": _by_tools(Tools(await stack.enter_async_context(Client(bridge)))),
            "REST": _by_rest(target, bank),
            "Python": _by_python(stack.enter_context(keepwell.Client(target.url, bank_id=name))),
            "command": _by_command(name),
            "hook": _by_hook(desk, name),
            "console": _by_console(target, name),
        }
        desk.wait_for_background()


def _tell(target: Target, bank: str, stories: list[list[dict]]) -> None:
    """Retain and judge these timelines, unless an earlier run did."""
    if not target.count(bank, tags=TAG, tags_match="any_strict"):
        notes = [line for story in stories for line in story if "text" in line]
        target.retain(bank, [{"content": n["text"], "timestamp": n["date"], "tags": [TAG]} for n in notes])
    target.wait(bank)


async def _time(target: Target, bank: str, stories: list[list[dict]], notes: list[str]) -> dict:
    """Each feature's times, by interface."""
    questions = cycle(line["query"] for story in stories for line in story if "query" in line)
    listed = target.call("GET", bank, "/observations", params={"limit": 1000})["items"]
    beliefs = cycle(belief["id"] for belief in listed)
    fresh = iter(notes)
    taken: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    async with _interfaces(target, bank) as interfaces:
        for number in range(WARM_UP + ROUNDS):
            # All interfaces are given the same question and the same note, which each forgets again.
            question, note = next(questions), next(fresh)
            for interface, features in interfaces.items():
                at = Round(question, next(beliefs), f"{note} ({interface}, {uuid.uuid4().hex[:4]})")
                for feature, call in features.items():
                    if feature == "forget":
                        at = Round(at.question, at.belief, at.note, _last_retained(target, bank))
                    time = await milliseconds(call(at))
                    if number >= WARM_UP:
                        taken[feature][interface].append(time)
                target.wait(bank)
    return taken


def _last_retained(target: Target, bank: str) -> str:
    timed = {"tags": "timed", "tags_match": "any_strict", "limit": 1}
    return target.call("GET", bank, "/memories/list", params=timed)["items"][0]["id"]


async def interfaces(target: Target, report: Report, options) -> None:
    """The small bank is one timeline. The large one has several among generated sentences."""
    *stories, other = map(jsonl, sorted((TIMELINES / "validation").glob("*.jsonl"), reverse=True))
    notes = [line["text"] for line in other if "text" in line]
    async with open_database(options.store) as database:
        large = await varied.fill(target, database, max(options.sizes))
    taken = []
    for bank, told in (("one-story", stories[:1]), (large, stories[:STORIES_IN_LARGE])):
        _tell(target, bank, told)
        taken.append(await _time(target, bank, told, notes))
    table = {
        feature: {
            interface: "; ".join(f"{median(each[feature][interface]):.0f}" for each in taken)
            for interface in by_interface
        }
        for feature, by_interface in taken[0].items()
    }
    report.table(f"Median ms, at 70 memories; at {max(options.sizes):,}", table, taken)
