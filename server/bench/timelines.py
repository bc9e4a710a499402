"""Beliefs on months of notes, end to end over MCP with no LLM. docs/benchmarks.md defines the measures."""

import asyncio
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from bench import varied
from bench.corpora import jsonl
from bench.report import Report
from bench.speed import tools
from bench.target import Target
from keepwell.beliefs.judging import read_all, sources_of
from keepwell.beliefs.recording import Recorder
from keepwell.maintenance.runtime import open_services
from keepwell.store import banks, memories, vectors
from keepwell.store.filters import EVERYTHING

TIMELINES = Path(__file__).parents[1] / "training" / "data"
MARKED = ("superseded", "contested")
OTHER_NOTES = 5000
MIXED_TIMELINES = 3
# Each measure, as a count over a count.
SHARES = {
    "rightly": ("right marks", "marks"),
    "caught": ("caught", "changes"),
    "shown": ("shown", "changes"),
    "may_outdate a note": ("doubts", "notes"),
    "leads": ("leads", "changed questions"),
    "misled": ("misled", "changed questions"),
    "steady": ("steady", "unchanged questions"),
}


def _overlaps(quote: str, words: str) -> bool:
    return words in quote or quote in words


def _all_beliefs(target: Target, bank: str) -> list[dict]:
    found: list[dict] = []
    while True:
        page = target.call(
            "GET", bank, "/observations", params={"status": "all", "limit": 1000, "offset": len(found)}
        )
        found += page["items"]
        if len(found) >= page["total"]:
            return found


@dataclass(frozen=True)
class Played:
    counts: Counter[str]
    notes: dict[str, set[int]]  # the notes behind each memory and belief, by its id


async def play(target: Target, bank: str, lines: list[dict]) -> Played:
    """Retain a timeline's notes in order, ask its questions, and count what happened."""
    notes = [line for line in lines if "text" in line]
    note_of, named = {}, {}
    counts = Counter(notes=len(notes))
    marked_before = (
        {b["id"] for b in _all_beliefs(target, bank) if b["status"] in MARKED}
        if target.count(bank)
        else set()
    )
    async with tools(target, bank) as client:
        for note in notes:
            answer = await client.call("retain", content=note["text"], timestamp=note["date"])
            note_of |= dict.fromkeys(answer["memory_ids"], note["id"])
            fields = ("superseded", "conflicts", "may_outdate")
            named[note["id"]] = [cited["id"] for field in fields for cited in answer.get(field, [])]
            counts["doubts"] += len(answer.get("may_outdate", []))
        await asyncio.to_thread(target.wait, bank)
        beliefs = _all_beliefs(target, bank)
        quotes = {
            belief["id"]: [
                (note_of.get(item["memory_id"]), item["quote"])
                for item in belief["evidence"]
                if item["stance"] == "supports"
            ]
            for belief in beliefs
        }
        marked = {belief["id"] for belief in beliefs if belief["status"] in MARKED} - marked_before
        counts += _count_marks(notes, quotes, marked, named)
        behind = {memory: {number} for memory, number in note_of.items()}
        behind |= {belief: {number for number, _ in said} for belief, said in quotes.items()}

        def notes_of(record: dict) -> set[int]:
            return behind.get(record["id"], set())

        for question in (line for line in lines if "query" in line):
            results = (await client.call("recall", query=question["query"]))["results"][:3]
            counts += _count_answer(question, results, notes_of)
    return Played(counts, behind)


def _count_marks(notes: list[dict], quotes: dict, marked: set[str], named: dict) -> Counter[str]:
    counts, ended = Counter(marks=len(marked)), set()
    for note in notes:
        for earlier, words in note.get("outdates", []):
            own = {
                id_
                for id_, said in quotes.items()
                if any(n == earlier and _overlaps(q, words) for n, q in said)
            }
            ended |= own
            counts["changes"] += 1
            counts["caught"] += bool(own & marked)
            counts["shown"] += any(n == earlier for id_ in named[note["id"]] for n, _ in quotes[id_])
    counts["right marks"] = len(marked & ended)
    return counts


def _count_answer(question: dict, results: list[dict], notes_of) -> Counter[str]:
    current, stale = question["current"], set(question["stale"])
    unmarked = [result.get("status") not in MARKED for result in results]
    places = [place for place, result in enumerate(results) if current in notes_of(result)]
    is_found = any(unmarked[place] for place in places)
    if not stale:
        return Counter({"unchanged questions": 1, "steady": is_found})
    stale_places = [
        place for place, result in enumerate(results) if stale & notes_of(result) and place not in places
    ]
    is_later = any(current in notes_of(later) for result in results for later in result.get("later", []))
    leads = is_found and places[0] < min(stale_places, default=len(results))
    misled = any(unmarked[place] for place in stale_places) and not places and not is_later
    return Counter({"changed questions": 1, "leads": leads, "misled": misled})


def _shares(counts: Counter[str]) -> dict:
    return {"notes": counts["notes"]} | {
        name: counts[a] / max(counts[b], 1) for name, (a, b) in SHARES.items()
    }


def _paths(options) -> list[Path]:
    return sorted((options.timelines or TIMELINES / "test").resolve().glob("*.jsonl"))


def bank_of(path: Path) -> str:
    return f"timeline-{path.stem}"


async def play_all(target: Target, options) -> dict[Path, Played]:
    """Judging is slow, so each timeline is played once in a run, and its bank lasts until the run ends."""
    for path in _paths(options):
        if path not in options.played:
            options.played[path] = await play(target, bank_of(path), jsonl(path))
            options.at_end(target.call, "DELETE", bank_of(path), "")
    return options.played


async def timelines(target: Target, report: Report, options) -> None:
    counts = {path.stem: played.counts for path, played in (await play_all(target, options)).items()}
    report.table("Timelines", {f"{len(counts)} timelines": _shares(sum(counts.values(), Counter()))}, counts)


async def mixed(target: Target, report: Report, options) -> None:
    """The same few timelines, each alone and then among the training timelines' notes."""
    paths = _paths(options)
    paths = paths[:: max(len(paths) // MIXED_TIMELINES, 1)][:MIXED_TIMELINES]
    others = [
        line
        for path in sorted((TIMELINES / "train").glob("*.jsonl"))
        for line in jsonl(path)
        if "text" in line
    ]
    target.retain(
        "mixed", [{"content": each["text"], "timestamp": each["date"]} for each in others[:OTHER_NOTES]]
    )
    await _found_claims(options.store, f"{target.prefix}-mixed")
    alone, among = Counter(), Counter()
    for path in paths:
        alone += (await play(target, "alone", jsonl(path))).counts
        among += (await play(target, "mixed", jsonl(path))).counts
        target.call("DELETE", "alone", "")
    target.call("DELETE", "mixed", "")
    rows = {"alone": _shares(alone), f"among {len(others[:OTHER_NOTES]):,} notes": _shares(among)}
    report.table(f"{len(paths)} timelines, mixed into other notes", rows)


async def _found_claims(store, name: str) -> None:
    """The other notes' claims become beliefs without being judged against each other, which takes long."""
    async with open_services(store, work=False) as services:
        bank = await varied.embedded_without_judging(services.database, name)
        async with services.database.read() as db:
            ids = await memories.matching(db, bank.id, EVERYTHING, 2 * OTHER_NOTES)
            sources = await sources_of(db, bank.id, await memories.get(db, bank.id, ids))
            known = await vectors.get(db, bank.id, ids)
        readings = await read_all(services, services.embedder.embed_bulk, sources, known)
        async with banks.writing(services.database, bank.id) as writer:
            await Recorder(services, writer).record_all(readings, [[] for _ in readings])


async def updates(target: Target, report: Report, options) -> None:
    """LongMemEval's knowledge updates: two conversations, of which the second changes a fact of the first."""
    rows = []
    for case in jsonl(options.updates):
        async with tools(target, "update") as client:
            for session in sorted(case["sessions"], key=lambda session: session["date"]):
                newer = await client.call(
                    "retain", content=json.dumps(session["turns"]), timestamp=session["date"]
                )
            await asyncio.to_thread(target.wait, "update")
            results = (await client.call("recall", query=case["question"]))["results"]
        beliefs = _all_beliefs(target, "update")
        own = {
            b["id"] for b in beliefs if b["evidence"] and b["evidence"][0]["memory_id"] in newer["memory_ids"]
        }
        leads = bool(results) and results[0]["id"] in {*newer["memory_ids"], *own}
        rows.append({"id": case["id"], "marked": any(b["status"] in MARKED for b in beliefs), "leads": leads})
        target.call("DELETE", "update", "")
    shares = {name: sum(row[name] for row in rows) / len(rows) for name in ("marked", "leads")}
    report.table("LongMemEval's updates", {f"{len(rows)} questions": shares}, rows)
