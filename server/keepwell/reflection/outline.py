"""Writing points up as a short Markdown brief, with no LLM."""

from collections.abc import Sequence
from dataclasses import dataclass

from keepwell.answers import day
from keepwell.reflection.facets import DID_NOT_WORK, OPEN_TODOS
from keepwell.reflection.gather import RELATED, Findings
from keepwell.reflection.points import Point
from keepwell.reflection.surveys import CONNECTED, ELSEWHERE
from keepwell.store.ids import public_id
from keepwell.text.plurals import count
from keepwell.text.terms import terms

CHANGED = "What changed"
CLOSED_TODOS = "To-dos that are closed"
STOOD = "Where work stood"
DISPUTED = "What is disputed"
MODELS = "Mental models"
UNKNOWN = "What the bank does not know"
NOTHING = "The bank does not know: nothing in it bears on this."
LAST_SECTIONS = (DID_NOT_WORK, CLOSED_TODOS, CHANGED, DISPUTED, ELSEWHERE, RELATED, CONNECTED)
MOST_MISSING = 3  # a question with more words that nothing holds was merely worded differently


@dataclass(frozen=True)
class Draft:
    text: str
    cited: list[Point]


def outline(findings: Findings, length: int, *, frame: bool = True) -> Draft:
    """The first `length` points. The frame is what surrounds them: mental models, and what is not known."""
    points = findings.points[:length]
    if not points:
        return Draft(NOTHING, [])
    shown = {point.id for point in points}
    sections: dict[str, list[str]] = {}
    for point in sorted(points, key=_place):
        sections.setdefault(_title(point), []).append(_line(point, shown, findings))
    if frame:
        sections |= {MODELS: _models(findings), UNKNOWN: _unknown(findings)}
    text = "\n".join(
        "\n".join([f"## {title}", *(f"- {line}" for line in lines)])
        for title, lines in sections.items()
        if lines
    )
    return Draft(text, points)


def _title(point: Point) -> str:
    if point.memory.kind == "handoff":
        return STOOD
    if point.belief and point.belief.todo and point.status != "contested":
        return OPEN_TODOS if point.belief.holds else CLOSED_TODOS
    return {"superseded": CHANGED, "contested": DISPUTED}.get(point.status, point.title)


def _place(point: Point) -> tuple[int, float]:
    """Changes run from the latest back. All else stays in order of importance."""
    title = _title(point)
    section = LAST_SECTIONS.index(title) if title in LAST_SECTIONS else -1
    return section, -point.said_at.timestamp() if title == CHANGED else 0


def _line(point: Point, shown: set[str], findings: Findings) -> str:
    details = [date_and_proof(point)]
    if point.successor in shown:
        details.append(f"now [{point.successor}]")
    rivals = [f"[{rival}]" for rival in point.rivals if rival in shown]
    if rivals:
        details.append(f"against {' '.join(rivals)}")
    if point.later:
        details.append("may be outdated by " + " ".join(f"[{later}]" for later in point.later))
    if point.alike:
        details.append(f"{point.alike} more like it")
    if point.via:
        details.append(f"through {point.via}")
    if findings.bank and findings.bank.links and point.bank.id != findings.bank.id:
        details.append(f"bank {point.bank.name}")
    return f"{' '.join(point.text.split())} ({'; '.join(details)}) [{point.id}]"


def date_and_proof(point: Point) -> str:
    """When it was said or held, and on how much proof."""
    belief = point.belief
    if belief and belief.held_until:
        return f"held {day(belief.locally(belief.held_from))} to {day(belief.locally(belief.held_until))}"
    proof = "inferred" if point.inferred else belief and count(belief.proof_count, "proof")
    return f"{day(point.said_at)}, {proof}" if proof else day(point.said_at)


def _models(findings: Findings) -> list[str]:
    return [
        f"{model.name} keeps an answer to: {' '.join(model.question.split())}"
        f"{' (stale)' * model.stale} [{public_id(findings.bank, 'mm', model.id)}]"
        for model in findings.models
        if findings.bank
    ]


def _unknown(findings: Findings) -> list[str]:
    lines = [f"It has no record of {facet} here." for facet in findings.unanswered]
    missing = _missing(findings)
    if missing:
        lines.append(f"Nothing that was found mentions {', '.join(missing)}.")
    latest = max(findings.points, key=lambda point: point.said_at)
    return [*lines, f"Nothing that was found is later than {day(latest.said_at)}."]


def _missing(findings: Findings) -> Sequence[str]:
    """Under a facet, the subject is often a category ("outreach") that no memory would name."""
    question = findings.question
    memories = [point.memory for point in findings.points]
    said = [
        *(point.text for point in findings.points),
        *(f"{m.heading} {m.context} {m.text}" for m in memories),
    ]
    known = set(terms(" ".join(said)))
    missing = [word for word in question.words if not known.issuperset(terms(word))]
    names = [word for word in missing if not word.islower()]
    listed = names if question.facets or len(missing) > MOST_MISSING else missing
    return [f'"{word}"' for word in listed[:8]]
