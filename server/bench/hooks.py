"""What a hook adds to the call that it makes, and how well it picks: `python -m bench.hooks`.

The hook is run by a shell, as an agent runs it. The same call is then timed on an open connection.
"""

import resource
import statistics
import tempfile
import time
from pathlib import Path

import pytest

from bench.corpora import jsonl
from keepwell.agents.hooks import memories
from keepwell.client.http import bank_path, call, http_client
from tests.agents.desk import Chat, Desk, until
from tests.harness import Server

RUNS = 20
DATA = Path(__file__).with_name("data")
THRESHOLDS = sorted({0.2, 0.3, 0.35, 0.4, 0.45, 0.5, memories.CONFIDENT})
PROMPT = "What is the safe way to add an index to a big table?"
CALLS = {
    "SessionStart": ("GET", f"/brief?max_tokens={memories.BRIEF_TOKENS}", None),
    "UserPromptSubmit": ("POST", "/memories/recall", {"query": PROMPT, "limit": memories.CANDIDATES}),
    "Stop": None,
}


def timed(action, *arguments, **options) -> tuple[float, float]:
    """Milliseconds on the clock, and of child processes on a processor."""
    start, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    action(*arguments, **options)
    return (time.perf_counter() - start) * 1000, (
        sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    ) * 1000


def time_hook(desk: Desk, http, event: str) -> str:
    added, processor, command = [], [], desk.hook_command("claude-code", event)
    for run in range(RUNS):
        chat = Chat(desk, f"{event}-{run}")
        if event == "UserPromptSubmit":
            chat.hook("SessionStart")
        chat.say("user", f"Run {run} went well.")
        clock, used = timed(desk.fire, command, chat.payload(event) | {"prompt": PROMPT})
        desk.wait_for_background()
        if request := CALLS[event]:
            clock -= timed(call, http, request[0], bank_path("bench", request[1]), json=request[2])[0]
        added.append(clock)
        processor.append(used)
    figures = (statistics.median(added), statistics.quantiles(added, n=20)[-1], statistics.median(processor))
    return f"{event:18}" + "".join(f"{figure:12.0f}" for figure in figures)


def print_choices(http, notes: list[dict]) -> None:
    def best(row: dict) -> list[dict]:
        body = {"query": row["question"], "limit": memories.PER_PROMPT}
        return call(http, "POST", bank_path("bench", "/memories/recall"), json=body)["results"]

    asked = [
        (question, note["note"])
        for note, plain in zip(notes, jsonl(DATA / "notes-agent-questions.jsonl"), strict=True)
        for question in (note, plain)
    ]
    scored = [(found["score"], found["text"] in note) for question, note in asked for found in best(question)]
    strays = [
        max((found["score"] for found in best(row)), default=0) for row in jsonl(DATA / "off-topic.jsonl")
    ]
    print("threshold  note given  given is the note  off-topic given any")
    for threshold in THRESHOLDS:
        right = [is_note for score, is_note in scored if score >= threshold]
        stray = statistics.mean(score >= threshold for score in strays)
        print(f"{threshold:9}{sum(right) / len(asked):12.0%}{statistics.mean(right):19.0%}{stray:21.0%}")


def main() -> None:
    notes = jsonl(DATA / "notes.jsonl")
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        desk = Desk(Path(name), patch)
        with Server(Path(name)) as server, http_client(server.url, None) as http:
            call(
                http,
                "POST",
                bank_path("bench", "/memories"),
                json={"items": [{"content": n["note"]} for n in notes]},
            )
            until(lambda: not call(http, "GET", bank_path("bench", "/stats"))["pending_operations"], 600)
            print_choices(http, notes)
            desk.wire("claude-code", "bench")
            print(f"\n{'ms; target 100':18}{'added p50':>12}{'added p95':>12}{'CPU p50':>12}")
            for event in CALLS:
                print(time_hook(desk, http, event))


if __name__ == "__main__":
    main()
