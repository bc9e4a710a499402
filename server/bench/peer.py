"""Keepwell and Hindsight on the same conversation, with the same requests, in the same run."""

from statistics import median

from bench import corpora, quality
from bench.report import Report
from bench.target import Target

QUESTIONS = 100  # Hindsight's default takes seconds for each
WARM_UP = 10


def peer(target: Target, report: Report, options) -> None:
    """Each question goes to both in turn, so that a slow spell of the machine falls on both alike."""
    corpus = corpora.locomo(options.locomo)[0]
    asked, others = corpus.questions[:QUESTIONS], corpus.questions[QUESTIONS:]
    other = Target(options.peer)
    target.load(corpus)
    other.load(corpus)
    table, raw = {}, {}
    for name, reranking in (("reranker off", False), ("default", True)):
        other.call("PATCH", corpus.name, "/config", json={"updates": {"enable_reranking": reranking}})
        rows: dict[Target, list[dict]] = {target: [], other: []}
        for question in [*others[:WARM_UP], *asked]:
            for server, own in rows.items():
                own.append(quality.scored(corpus, question, *server.recall(corpus.name, question)))
        ours, theirs = (own[WARM_UP:] for own in rows.values())
        for label, own in ((f"Keepwell, beside {name}", ours), (f"Hindsight, {name}", theirs)):
            p50 = median(row["ms"] for row in own)
            raw[label] = own
            table[label] = {
                "recall@10": quality.by_category(own)["all"],
                "results": median(row["results"] for row in own),
                "p50 ms": p50,
                "over Keepwell": p50 / median(row["ms"] for row in ours),
            }
    report.table(f"REST recall, {len(asked)} questions on {corpus.name}", table, raw)
