"""What becomes of a belief when a second text is said months later?"""

from collections import Counter
from statistics import mean

from bench.corpora import DATA, jsonl
from bench.report import Report
from bench.target import Target

SETS = ("given", "unseen")
OUTCOMES = ("merged", "superseded", "contested", "untouched", "no belief")
RIGHT = {
    "same": {"merged"},
    "supersedes": {"superseded"},
    "clash": {"superseded", "contested"},
    "separate": {"untouched"},
}


def outcome_of(belief: dict) -> str:
    if belief["status"] != "active":
        return belief["status"]
    return "merged" if belief["proof_count"] > 1 else "untouched"


def judge(target: Target, bank: str, pair: dict) -> dict:
    """In a paragraph, the outcome is the target sentence's, and its other claims must go on holding."""
    ids = []
    for text, said in ((pair["first"], "2025-01-10"), (pair["second"], "2025-06-10")):
        ids += [
            target.call("POST", bank, "/memories", json={"items": [{"content": text, "timestamp": said}]})[
                "memory_ids"
            ]
        ]
    target.wait(bank)
    beliefs = target.call("GET", bank, "/observations", params={"status": "all"})["items"]
    target.call("DELETE", bank, "")
    about, others = set(), set()
    for belief in beliefs:
        for item in belief["evidence"]:
            if item["stance"] == "supports" and item["memory_id"] in ids[0]:
                sentence = pair.get("target", item["quote"])
                (about if item["quote"] in sentence or sentence in item["quote"] else others).add(
                    outcome_of(belief)
                )
    outcome = next(
        (name for name in ("superseded", "contested", "merged", "untouched") if name in about), "no belief"
    )
    collateral = bool(others & {"superseded", "contested"})
    return {
        "outcome": outcome,
        "collateral": collateral,
        "right": outcome in RIGHT[pair["expect"]] and not collateral,
    }


def beliefs(target: Target, report: Report, options) -> None:
    summary = {}
    for name in options.pairs or SETS:
        rows = [pair | judge(target, "pair", pair) for pair in jsonl(DATA / f"beliefs-{name}.jsonl")]
        counts = Counter((row["expect"], row["outcome"]) for row in rows)
        confusion = {expect: {outcome: counts[expect, outcome] for outcome in OUTCOMES} for expect in RIGHT}
        report.table(f"Beliefs, {name} pairs: expected (rows) and what happened", confusion, rows)
        separate = [row for row in rows if row["expect"] == "separate"]
        summary[name] = {
            "pairs": len(rows),
            "right": mean(float(row["right"]) for row in rows),
            "separate merged or superseded": mean(
                float(row["outcome"] in ("merged", "superseded")) for row in separate
            ),
            "other claims harmed": sum(row["collateral"] for row in rows),
        }
    report.table("Beliefs", summary)
