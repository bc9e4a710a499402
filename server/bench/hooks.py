"""What the hooks give a conversation and how long they take, each run by a shell as an agent runs it."""

import re
import resource
import statistics
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from bench import corpora
from bench.corpora import jsonl
from bench.report import Report
from bench.target import Target
from bench.timelines import Played, bank_of, play_all
from keepwell.agents.hooks import memories
from keepwell.text.sentences import sentence_spans
from tests.agents.desk import Chat, Desk

RUNS = 20
ATTEMPTS = 10  # on a busy machine a hook may run out of its time, which says nothing of what it chooses
FEWEST_WORDS = 4  # of a sentence by which a note is recognised
PROMPT = "What is the safe way to add an index to a big table?"
CALLS = {
    "SessionStart": ("GET", f"/brief?max_tokens={memories.BRIEF_TOKENS}", None),
    "UserPromptSubmit": ("POST", "/memories/for-prompt", {"query": PROMPT}),
    "Stop": None,
}
# Each measure, as a count over a count.
SHARES = {
    "rules at the start": ("rules given", "rules"),
    "current note given": ("current", "questions"),
    "by the prompt hook": ("current at the prompt", "questions"),
    "only a stale note": ("only stale", "changed questions"),
    "off-topic given anything": ("strays", "off-topic prompts"),
    "characters a question": ("characters", "questions"),
}


@contextmanager
def desk_for(target: Target) -> Iterator[Desk]:
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        yield Desk(Path(folder), patch, target.url)


async def hooks(target: Target, report: Report, options) -> None:
    """Every question and prompt opens a conversation of its own, once the whole timeline has been retained."""
    counts = {}
    timelines = await play_all(target, options)
    with desk_for(target) as desk:
        for path, played in timelines.items():
            desk.wire("claude-code", f"{target.prefix}-{bank_of(path)}")
            counts[path.stem] = _count(desk, jsonl(path), played)
    total = sum(counts.values(), Counter())
    shares = {name: total[part] / max(total[whole], 1) for name, (part, whole) in SHARES.items()}
    report.table("Hooks", {f"{len(counts)} timelines": shares}, counts)


def _count(desk: Desk, lines: list[dict], played: Played) -> Counter[str]:
    notes = [line for line in lines if "text" in line]
    brief = _context(desk, "SessionStart", source="startup")
    at_start = _notes_in(brief, notes, played)
    rules = _holding_rules(notes)
    counts = Counter({"rules": len(rules), "rules given": sum(bool(rule & at_start) for rule in rules)})
    for line in (line for line in lines if "text" not in line):
        # A conversation's first prompt brings the brief too.
        context = _context(desk, "UserPromptSubmit", prompt=line.get("query") or line["prompt"])
        added = "\n".join(
            e for e in context.splitlines() if e.startswith("- ") and e not in brief.splitlines()
        )
        if "prompt" in line:
            counts.update({"off-topic prompts": 1, "strays": bool(added)})
            continue
        at_prompt = _notes_in(added, notes, played)
        is_given = line["current"] in at_start | at_prompt
        counts["questions"] += 1
        counts["characters"] += len(added)
        counts["current"] += is_given
        counts["current at the prompt"] += line["current"] in at_prompt
        counts["changed questions"] += bool(line["stale"])
        counts["only stale"] += not is_given and not (at_start | at_prompt).isdisjoint(line["stale"])
    return counts


def _context(desk: Desk, event: str, **fields) -> str:
    for _ in range(ATTEMPTS):
        reply = Chat(desk, uuid.uuid4().hex).hook(event, **fields)
        if "No memory for now" not in reply.get("systemMessage", ""):
            return reply.get("hookSpecificOutput", {}).get("additionalContext", "")
    raise RuntimeError(reply["systemMessage"])


def _holding_rules(notes: list[dict]) -> list[set[int]]:
    """Each rule that no later note outdates, as the notes that state or repeat it."""
    rules: dict[int, set[int]] = {}
    for note in (note for note in notes if note.get("rule")):
        repeated = [rules[number] for number, _ in note.get("repeats", []) if number in rules]
        rules[note["id"]] = repeated[0] if repeated else set()
        rules[note["id"]].add(note["id"])
    outdated = {number for note in notes for number, _ in note.get("outdates", [])}
    return [rule for number, rule in rules.items() if number == max(rule) and number not in outdated]


def _notes_in(text: str, notes: list[dict], played: Played) -> set[int]:
    """The notes that a text cites by id, or of which it has a whole sentence."""
    found = {number for word in re.findall(r"\w+", text) for number in played.notes.get(word, ())}
    plain = _plain(text)
    for note in notes:
        sentences = (_plain(note["text"][start:end]) for start, end in sentence_spans(note["text"]))
        if any(len(each.split()) >= FEWEST_WORDS and each in plain for each in sentences):
            found.add(note["id"])
    return found


def _plain(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def timed(action, *arguments, **options) -> tuple[float, float]:
    """Milliseconds on the clock, and of child processes on a processor."""
    start, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    action(*arguments, **options)
    return (time.perf_counter() - start) * 1000, (
        sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    ) * 1000


def _time_hook(desk: Desk, target: Target, bank: str, event: str) -> dict[str, float]:
    added, processor, command = [], [], desk.hook_command("claude-code", event)
    for run in range(RUNS):
        chat = Chat(desk, f"{event}-{run}")
        if event == "UserPromptSubmit":
            chat.hook("SessionStart")
        chat.say("user", f"Run {run} went well.")
        clock, used = timed(desk.fire, command, chat.payload(event) | {"prompt": PROMPT})
        desk.wait_for_background()
        if CALLS[event]:
            method, path, body = CALLS[event]
            clock -= timed(target.call, method, bank, path, json=body)[0]
        added.append(clock)
        processor.append(used)
    return {
        "added p50 ms": statistics.median(added),
        "added p95 ms": statistics.quantiles(added, n=20)[-1],
        "CPU p50 ms": statistics.median(processor),
    }


def hook_times(target: Target, report: Report, options) -> None:
    """What a hook adds to the call that it makes, which is timed again on an open connection."""
    notes = replace(corpora.engineering_notes(), name="hook-times")
    target.load(notes)
    with desk_for(target) as desk:
        desk.wire("claude-code", f"{target.prefix}-{notes.name}")
        rows = {event: _time_hook(desk, target, notes.name, event) for event in CALLS}
    target.call("DELETE", notes.name, "")
    report.table("Time added by a hook; the target is 100 ms", rows)
