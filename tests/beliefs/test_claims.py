import random
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from keepwell.beliefs.claims import Source, passages_of, sentences_of
from keepwell.store.records import Memory
from keepwell.text.split import split

SAID = datetime(2026, 1, 10, tzinfo=UTC)


def sources(text, name=None, **fields):
    return [Source(replace(Memory.draft(piece, SAID), **fields), name) for piece in split(text)]


def texts(text, name=None, **fields):
    return [claim.text for source in sources(text, name, **fields) for claim in sentences_of(source)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## Never\n- Store passwords in the repository.", ["Never: Store passwords in the repository."]),
        (
            "# Ops\n## Staging\nPort 8080.\n## Prod\nPort 443.",
            ["Ops: Staging: Port 8080.", "Ops: Prod: Port 443."],
        ),
        (
            "**Avoid these:**\n\n1. Mocks\n2. Sleeps\n\nAll else is fine.",
            ["Avoid these: Mocks", "Avoid these: Sleeps", "All else is fine."],
        ),
        ("- Redis\n  - port 6379\n- Kafka", ["Redis", "Redis: port 6379", "Kafka"]),
        (
            "| Plan | Price |\n|---|---|\n| Solo | 5 |\n| Team | 20 |",
            ["Plan | Price: Solo | 5", "Plan | Price: Team | 20"],
        ),
        ("- [ ] add retries\n- [x] add logging", ["[ ] add retries", "[x] add logging"]),
        (
            "The cache is new. It listens on 7000.",
            ["The cache is new.", "The cache is new. It listens on 7000."],
        ),
        (
            "Run this first.\n```\nrm -rf build. Really.\n```\n> I work at Contoso.\n\nDone here.",
            ["Run this first.", "Done here."],
        ),
        ("Ben: I live in Lima. The rent is low.", ["Ben: I live in Lima.", "Ben: The rent is low."]),
        (
            "Never merge a branch that has not passed the whole suite on\r\nthe build server.",
            ["Never merge a branch that has not passed the whole suite on the build server."],
        ),
    ],
)
def test_a_claim_is_a_quote_with_its_scope(text, expected):
    assert texts(text) == expected


def test_a_file_name_or_a_title_is_scope_unless_it_says_nothing():
    assert texts("Lives in Leeds.", "people/Ines.md") == ["Ines: Lives in Leeds."]
    assert texts("Lives in Leeds.", "people/7.md", metadata={"title": "Ines"}) == ["Ines: Lives in Leeds."]
    assert texts("# Ines\nLives in Leeds.", "people/Ines.md") == ["Ines: Lives in Leeds."]
    for name in ("daily/2026-03-02.md", "docs/README.md", "app/AGENTS.md", "chat-17"):
        assert texts("Lives in Leeds.", name) == ["Lives in Leeds."]


@pytest.mark.parametrize(
    ("text", "end"),
    [
        ("Do not merge to main until 15 March 2026.", "2026-03-16"),
        ("I am living in Porto until the end of June.", "2026-07-01"),
        ("Hold the release until the review on Friday is done.", None),
        ("The shop is open until 6pm on Fridays.", None),
        ("I worked there until 2019.", None),
    ],
)
def test_an_end_date_is_a_date_that_follows_until(text, end):
    [claim] = sentences_of(sources(text)[0])
    assert (claim.ends_at and claim.ends_at.date().isoformat()) == end


@pytest.mark.parametrize("seed", range(5))
def test_no_claim_or_passage_has_a_word_that_was_not_written(seed):
    chance = random.Random(seed)
    parts = [
        "## Zoë's list",
        "Open items:",
        "- it is late",
        "  - so is 東京",
        "| a | b |\n|---|---|\n| one | two |",
        "",
    ]
    parts += [
        "We ship on Friday. They agreed.",
        "```",
        "> quoted words",
        "1. Don't hide it; fix it.",
        "Ana: hello there",
    ]
    seen = 0
    for _ in range(100):
        text = chance.choice(["\n", "\r\n", "\n\n"]).join(chance.choices(parts, k=chance.randint(1, 40)))
        written = set(text.replace(":", " ").replace(".", " ").split())
        for source in sources(text):
            claims = sentences_of(source)
            seen += len(claims)
            for claim in claims:
                assert claim.text.endswith(" ".join(source.memory.text[claim.start : claim.stop].split()))
            for shown in (*claims, *passages_of(source.memory, claims)):
                assert set(shown.text.replace(":", " ").replace(".", " ").split()) <= written
    assert seen > 100
