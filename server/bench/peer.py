"""Keepwell and Hindsight on the same conversation, in the same run."""

from dataclasses import replace
from statistics import median

from bench import corpora, quality
from bench.report import Report
from bench.target import Target

QUESTIONS = 20  # Hindsight's default takes seconds for each


def peer(target: Target, report: Report, options) -> None:
    corpus = corpora.locomo(options.locomo)[0]
    corpus = replace(corpus, questions=corpus.questions[:: len(corpus.questions) // QUESTIONS][:QUESTIONS])
    other = Target(options.peer)
    target.load(corpus)
    other.load(corpus)
    rows = {}
    for name, reranking in (("Hindsight, default", True), ("Hindsight, reranker off", False)):
        other.call("PATCH", corpus.name, "/config", json={"updates": {"enable_reranking": reranking}})
        other.recall(corpus.name, corpus.questions[0])
        rows[name] = quality.ask(other, [corpus])
    quality.ask(target, [corpus])
    rows["Keepwell, mid"] = quality.ask(target, [corpus])
    p50 = {name: median(row["ms"] for row in found) for name, found in rows.items()}
    table = {
        name: {
            "recall@10": quality.by_category(found)["all"],
            "p50 ms": p50[name],
            "times slower": p50[name] / p50["Keepwell, mid"],
        }
        for name, found in rows.items()
    }
    report.table(f"REST recall, {QUESTIONS} questions on {corpus.name}", table, rows)
