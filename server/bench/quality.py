"""Does recall find the evidence?"""

from collections import defaultdict
from statistics import mean

from bench import corpora
from bench.corpora import Corpus, Question
from bench.report import Report, percentiles
from bench.target import Target

LANES = ["semantic", "keyword", "graph", "temporal"]


def scored(corpus: Corpus, question: Question, answer: dict, taken: float, depth: int = 10) -> dict:
    """A question's row, with the share of its evidence that is in the first `depth` results."""
    results = answer["results"]
    found = {
        turn
        for result in results[:depth]
        for turn in (result.get("metadata") or {}).get("dia_id", "").split()
    }
    return {
        "bank": corpus.name,
        "question": question.text,
        "category": question.category,
        "found": sorted(found),
        "recall": len(found & question.evidence) / len(question.evidence) if question.evidence else None,
        "results": len(results),
        "ms": taken,
    }


def ask(target: Target, sets: list[Corpus], depth: int = 10, **options) -> list[dict]:
    if target.is_keepwell:
        options["limit"] = depth
    rows = []
    for corpus in sets:
        target.load(corpus)
        for question in corpus.questions:
            rows.append(scored(corpus, question, *target.recall(corpus.name, question, **options), depth))
    return rows


def by_category(rows: list[dict]) -> dict[str, float]:
    shares = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["category"]):
        if row["recall"] is not None:
            shares["all"].append(row["recall"])
            shares[row["category"]].append(row["recall"])
    return {category: mean(found) for category, found in shares.items()} | percentiles(
        [row["ms"] for row in rows]
    )


def locomo(target: Target, report: Report, options) -> None:
    sets = corpora.locomo(options.locomo)
    runs = (
        {budget: {"budget": budget} for budget in ("mid", "low", "high")}
        if target.is_keepwell
        else {"default": {}}
    )
    rows = {name: ask(target, sets, **settings) for name, settings in runs.items()}
    report.table(
        "LoCoMo evidence recall@10", {name: by_category(found) for name, found in rows.items()}, rows
    )


def lanes(target: Target, report: Report, options) -> None:
    sets = corpora.locomo(options.locomo)
    rows = {
        f"without {lane}": ask(target, sets, lanes=[other for other in LANES if other != lane])
        for lane in LANES
    }
    report.table("LoCoMo with a lane off", {name: by_category(found) for name, found in rows.items()}, rows)


def observations(target: Target, report: Report, options) -> None:
    rows = ask(target, corpora.locomo_observations(options.locomo))
    report.table("LoCoMo observations as notes, recall@10", {"mid": by_category(rows)}, rows)


def notes(target: Target, report: Report, options) -> None:
    rows = ask(target, [corpora.engineering_notes(), corpora.two_steps()], depth=3)
    table = {}
    for category in dict.fromkeys(row["category"] for row in rows):
        own = [row for row in rows if row["category"] == category]
        found = {} if own[0]["recall"] is None else {"in the top 3": mean(row["recall"] for row in own)}
        table[category] = {
            "questions": len(own),
            "empty": mean(float(not row["results"]) for row in own),
            **found,
        }
    report.table("Engineering notes", table, rows)


def beam(target: Target, report: Report, options) -> None:
    rows = ask(target, corpora.beam(options.beam), max_tokens=2048)
    report.table("BEAM source turns in the first 10 results", {"mid": by_category(rows)}, rows)


def longmemeval(target: Target, report: Report, options) -> None:
    rows = ask(target, corpora.longmemeval(options.longmemeval))
    report.table("LongMemEval evidence recall@10", {"mid": by_category(rows)}, rows)
