"""What doctor says."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

State = Literal["ok", "unknown", "warning", "failure"]  # from best to worst
Area = Literal["plumbing", "corpus"]

# Every check, in the order shown.
AREAS: dict[str, Area] = {
    "database": "plumbing",
    "schema": "plumbing",
    "embedder": "plumbing",
    "entailment_model": "plumbing",
    "rerank_model": "plumbing",
    "vector_match": "plumbing",
    "embedding_coverage": "plumbing",
    "jobs": "plumbing",
    "maintenance": "plumbing",
    "llm": "plumbing",
    "extraction_coverage": "corpus",
    "language": "corpus",
    "mental_models": "corpus",
    "conflicts": "corpus",
    "orphans": "corpus",
    "secrets": "corpus",
    "wrong_bank": "corpus",
}


@dataclass(frozen=True)
class Finding:
    check: str
    state: State
    message: str
    fix: str | None = None
    bank: str | None = None

    @property
    def area(self) -> Area:
        return AREAS[self.check]


@dataclass(frozen=True)
class Diagnosis:
    checked_at: datetime
    findings: list[Finding]

    @property
    def state(self) -> State:
        return max((finding.state for finding in self.findings), key=get_args(State).index)

    def as_json(self) -> dict[str, object]:
        findings = [{"area": finding.area, **vars(finding)} for finding in self.findings]
        return {"state": self.state, "checked_at": self.checked_at, "findings": findings}


@dataclass(frozen=True)
class Health:
    """What is wrong with one bank, or with the server beneath it."""

    doctor_ran_at: datetime | None
    findings: list[Finding]


def refused(check: str, error: Exception, state: State = "failure") -> Finding:
    """An error's message is its cause and then, as its last sentence, the remedy."""
    cause, stop, remedy = str(error).rpartition(". ")
    return (
        Finding(check, state, f"{cause}.", remedy) if stop else Finding(check, state, remedy, "See the log.")
    )
