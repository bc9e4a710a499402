"""What the benchmarks retain, and the questions that they ask of it."""

import json
import random
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

DATA = Path(__file__).with_name("data")
LOCOMO_CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


@dataclass(frozen=True)
class Question:
    text: str
    evidence: frozenset[str]  # `metadata.dia_id` of the items that answer it; none if nothing does
    category: str
    answer: str = ""
    asked_at: str | None = None
    stale: frozenset[str] = frozenset()  # the items with an earlier answer, which no longer holds


@dataclass(frozen=True)
class Corpus:
    """One bank's worth. Items are as REST takes them."""

    name: str
    items: list[dict]
    questions: list[Question] = field(default_factory=list)


def jsonl(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]


def _session_time(text: str) -> str:
    return datetime.strptime(text, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC).isoformat()


def _turn_ids(evidence) -> list[str]:
    """The file writes a few as "D8:6; D9:17" or "D:11:26"."""
    return [f"D{int(session)}:{int(turn)}" for session, turn in re.findall(r"D:?(\d+):(\d+)", str(evidence))]


def _locomo_questions(sample: dict) -> list[Question]:
    return [
        Question(
            qa["question"],
            frozenset(_turn_ids(qa["evidence"])),
            LOCOMO_CATEGORIES[qa["category"]],
            str(qa["answer"]),
        )
        for qa in sample["qa"]
        if qa["category"] in LOCOMO_CATEGORIES and _turn_ids(qa["evidence"])
    ]


def locomo(path: Path) -> list[Corpus]:
    """An item for each turn, appended to its session."""
    return [
        Corpus(
            sample["sample_id"],
            [
                {
                    "content": f"{turn['speaker']}: {turn['text']}"
                    + (f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""),
                    "timestamp": _session_time(sample["conversation"][f"{session}_date_time"]),
                    "document_id": session,
                    "update_mode": "append",
                    "metadata": {"dia_id": turn["dia_id"]},
                }
                for session, turns in sample["conversation"].items()
                if isinstance(turns, list)
                for turn in turns
            ],
            _locomo_questions(sample),
        )
        for sample in json.loads(path.read_text(encoding="utf-8"))
    ]


def locomo_observations(path: Path) -> list[Corpus]:
    """LoCoMo's `observation` sentences as notes that stand alone. One counts for the turns that it cites."""
    return [
        Corpus(
            f"{sample['sample_id']}-notes",
            [
                {
                    "content": text,
                    "timestamp": _session_time(
                        sample["conversation"][session.replace("observation", "date_time")]
                    ),
                    "metadata": {"dia_id": " ".join(_turn_ids(cited))},
                }
                for session, speakers in sample["observation"].items()
                for observations in speakers.values()
                for text, cited in observations
            ],
            _locomo_questions(sample),
        )
        for sample in json.loads(path.read_text(encoding="utf-8"))
    ]


def engineering_notes() -> Corpus:
    """Model-written notes, each with two questions, and questions that no note bears on."""
    notes = jsonl(DATA / "notes.jsonl")
    items = [{"content": row["note"], "metadata": {"dia_id": str(n)}} for n, row in enumerate(notes)]
    # What an agent asks when it knows its subject; and questions that go at the note obliquely.
    asked = {"reworded": jsonl(DATA / "notes-agent-questions.jsonl"), "oblique": notes}
    reworded = [
        Question(row["question"], frozenset({str(n)}), category)
        for category, rows in asked.items()
        for n, row in enumerate(rows)
    ]
    off_topic = [
        Question(row["question"], frozenset(), "off-topic") for row in jsonl(DATA / "off-topic.jsonl")
    ]
    return Corpus("engineering", items, reworded + off_topic)


# A fact about a thing that names a person, a fact about that person, and a question that needs both.
_TWO_STEPS = [
    ("The {thing} service is owned by {who}.", "{other} manages {who}.", "Who manages the owner of {thing}?"),
    (
        "{who} maintains the {thing} pipeline.",
        "{who} is based in {city}.",
        "Where is the {thing} maintainer based?",
    ),
    (
        "{who} wrote the {thing} library.",
        "{who} reports to {other}.",
        "Who does the author of {thing} report to?",
    ),
    ("{who} leads the {thing} project.", "{who} is on leave until May.", "Is the {thing} lead on leave?"),
]
_THINGS = """ledger atlas courier beacon harbor quarry lantern compass
    anvil meadow orchard summit pylon falcon tundra willow"""
_PEOPLE = """Ines Tomas Yuki Farid Greta Hugo Imani Jonas Keiko Lars Mirela Nadia Oskar Pilar Rafael Sunita
    Teo Ulla Viktor Wanda Xavier Yara Zoran Amara Bruno Celia Dario Edith Felix Gulsen Henrik Irina"""


def two_steps() -> Corpus:
    """Generated questions that take a walk over an entity, among the engineering notes."""
    people, items, questions = _PEOPLE.split(), [], []
    cities = random.Random(1).choices(["Oslo", "Lima", "Accra", "Hanoi"], k=len(people))
    for n, thing in enumerate(_THINGS.split()):
        words = {"thing": thing, "who": people[2 * n], "other": people[2 * n + 1], "city": cities[n]}
        *facts, question = (form.format(**words) for form in _TWO_STEPS[n % len(_TWO_STEPS)])
        items += [
            {"content": fact, "metadata": {"dia_id": f"{thing}{step}"}} for step, fact in enumerate(facts)
        ]
        questions.append(Question(question, frozenset({f"{thing}0", f"{thing}1"}), "two steps"))
    return Corpus("two-steps", engineering_notes().items + items, questions)


def longmemeval(path: Path) -> list[Corpus]:
    """A bank for each question, an item for each turn. Its evidence is the turns marked `has_answer`."""

    def time(text: str) -> str:
        return (
            datetime.strptime(re.sub(r" \(\w+\)", "", text), "%Y/%m/%d %H:%M").replace(tzinfo=UTC).isoformat()
        )

    corpora = []
    for sample in json.loads(path.read_text(encoding="utf-8")):
        items, evidence = [], set()
        for number, (date, turns) in enumerate(
            zip(sample["haystack_dates"], sample["haystack_sessions"], strict=True)
        ):
            for position, turn in enumerate(turns):
                if turn["content"].strip():
                    items.append(
                        {
                            "content": json.dumps([{"role": turn["role"], "content": turn["content"]}]),
                            "timestamp": time(date),
                            "document_id": f"session-{number}",
                            "update_mode": "append",
                            "metadata": {"dia_id": f"{number}:{position}"},
                        }
                    )
                    evidence |= {f"{number}:{position}"} if turn.get("has_answer") else set()
        question = Question(
            sample["question"],
            frozenset(evidence),
            sample["question_type"],
            str(sample["answer"]),
            time(sample["question_date"]),
        )
        corpora.append(Corpus(sample["question_id"], items, [question]))
    return corpora


def beam(path: Path) -> list[Corpus]:
    """A bank for each of BEAM's chats. A question's evidence is its source turns."""
    return [
        Corpus(
            f"beam-{chat['chat']}",
            [item | {"metadata": {"dia_id": item["metadata"]["turn"]}} for item in chat["items"]],
            [
                Question(each["question"], frozenset(each["turns"]), each["kind"])
                for each in chat["questions"]
            ],
        )
        for chat in jsonl(path)
    ]


def timelines(folder: Path) -> list[Corpus]:
    """A bank for each timeline. A question's evidence is the note with the answer that still holds."""
    found = []
    for path in sorted(folder.glob("*.jsonl")):
        lines = jsonl(path)
        items = [
            {"content": note["text"], "timestamp": note["date"], "metadata": {"dia_id": str(note["id"])}}
            for note in lines
            if "text" in note
        ]
        questions = [
            Question(
                line["query"],
                frozenset({str(line["current"])}),
                "changed" if line["stale"] else "steady",
                stale=frozenset(map(str, line["stale"])),
            )
            for line in lines
            if "query" in line
        ]
        found.append(Corpus(f"timeline-{path.stem}", items, questions))
    return found
