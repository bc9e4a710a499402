import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keepwell.text.conversation import speaker_prefix
from keepwell.text.passages import size
from keepwell.text.split import MAX_PIECE_SIZE, Piece, split

PARAGRAPH = "The gateway enforces a rate limit for each tenant. " * 14
seeded = settings(derandomize=True, deadline=None)


def checked(content):
    pieces = split(content)
    assert pieces
    assert "".join(piece.source for piece in pieces) == content
    assert all(piece.text.strip() and size(piece.text) <= MAX_PIECE_SIZE for piece in pieces)
    return pieces


@pytest.mark.parametrize(
    "content",
    [
        "  A note.\n\n# With a heading\nAnd more.\n",
        "Decision: use Kafka.\nWhy: it is fast.\nTODO: tell Dana.",
        "Root cause: the disk was full.",
        "Mitigation: we added a disk.",
        "host: db1\nreplicas: 3\nuser: app\nmodel: small",
        "From: Dana\nTo: Bob\nSubject: Lunch",
        "Content-Type: text/html\nCache-Control: no-store",
        "Postgres: 16\nRedis: 7",
        "https://example.com/a",
        '{"role": "admin", "name": "Dana"}',
        '[{"role": "user", "content": "cut short"',
        '[{"role": "user", "content": {"rows": 3}}]',
    ],
)
def test_a_short_item_stays_whole_and_has_no_speaker(content):
    assert split(content) == [Piece(content.strip(), content)]


def test_blank_content_has_no_pieces():
    assert split(" \n") == []


def test_a_document_splits_along_its_headings():
    pieces = checked(
        f"# Runbook\n\n## Deploy\n\n{PARAGRAPH}\n\n{PARAGRAPH}\n\n## Rollback ##\nUndo.\n\nFAQ\n===\nNone."
    )
    assert [piece.heading for piece in pieces] == [*["Runbook > Deploy"] * 2, "Runbook > Rollback", "FAQ"]
    assert pieces[0].text == f"# Runbook\n\n## Deploy\n\n{PARAGRAPH.strip()}"


def test_a_heading_path_leaves_out_link_targets():
    assert checked(f"# [Acme](https://example.com) guide\n{PARAGRAPH * 2}")[0].heading == "Acme guide"


def test_a_code_fence_stays_whole_and_holds_no_headings():
    fence = "```sh\n" + "# a comment\n\nmake run\n" * 30 + "```"
    pieces = checked(f"{PARAGRAPH}\n{fence}\n{PARAGRAPH}")
    assert [(piece.text, piece.heading) for piece in pieces][1] == (fence, None)


def test_a_fence_that_is_cut_off_hides_neither_headings_nor_turns():
    assert checked(f"```sh\nmake\n\n## Deploy\n{PARAGRAPH * 2}")[-1].heading == "Deploy"
    assert [piece.role for piece in checked("User: See:\n```\nmake\nAssistant: Ok.")] == ["user", "assistant"]


def test_front_matter_and_indented_comments_are_not_headings():
    pieces = checked(f"---\ntitle: Runbook\n---\n\n    # a comment\n\n{PARAGRAPH * 2}")
    assert {piece.heading for piece in pieces} == {None}


def test_the_comments_of_a_script_are_not_headings():
    assert {piece.heading for piece in checked("# the limit\nLIMIT = 3\n\n" * 100)} == {None}


def test_a_long_list_splits_between_items_and_a_long_paragraph_between_sentences():
    assert all(piece.text.startswith("- One") for piece in checked("- One. Two. Three.\n" * 200))
    assert all(piece.text.endswith("tenant.") for piece in checked(PARAGRAPH * 5))


def test_chinese_passages_are_shorter():
    assert all(
        len(piece.text) <= 256 and piece.text[-1] == "。"
        for piece in checked("下周把数据库迁移到新机房。" * 80)
    )


@pytest.mark.parametrize(
    "content",
    [
        "a" * 1_000_000,
        " ".join(map(hex, range(50_000))),
        "[" * 100_000,
        "# a" + "\n" * 100_000 + "b",
        "# a\n" * 5000,
    ],
    ids=["one word", "distinct words", "deep JSON", "blank lines", "only headings"],
)
def test_shapeless_content_is_still_cut_to_size(content):
    assert len(checked(content)) > 1


def test_a_conversation_gives_a_piece_for_each_turn():
    pieces = checked(
        "[2025-06-15 10:00] Alice Chen: Is it up?\nNote: it was down.\n\n**Claude:** Yes.\nAlice Chen: Good"
    )
    assert [(piece.text, piece.speaker, piece.role, piece.said_at) for piece in pieces] == [
        (
            "Alice Chen: Is it up?\nNote: it was down.",
            "Alice Chen",
            None,
            datetime(2025, 6, 15, 10, tzinfo=UTC),
        ),
        ("Claude: Yes.", "Claude", "assistant", None),
        ("Alice Chen: Good", "Alice Chen", None, None),
    ]


@pytest.mark.parametrize(
    ("content", "speakers"),
    [
        ("Dana: I use tabs", ["Dana"]),
        ("alice: is it up?\nbob: yes", ["alice", "bob"]),
        ("user: which?\nassistant: Two.\nPython: easy.\n```\nUser: x\n```", ["user", "assistant"]),
        ("# Standup\n\nAl: I am done.\nBo: We are not.\nAl: Oh.", [None, "Al", "Bo", "Al"]),
        ("张伟：下周迁移。\n李娜：好。", ["张伟", "李娜"]),
    ],
)
def test_speakers_are_recognised(content, speakers):
    assert [piece.speaker for piece in checked(content)] == speakers


def test_each_part_of_a_long_turn_names_its_speaker():
    *parts, reply = checked(f"Human: {PARAGRAPH * 4}\nAI: Noted.")
    assert len(parts) > 1
    assert all(part.text.startswith("Human: The") and part.role == "user" for part in parts)
    assert reply.role == "assistant"


@pytest.mark.parametrize(
    ("text", "expected"),
    [("Dana: hi", ("Dana", 6)), (" [10:02] Al: hi", ("Al", 13)), ("Note: hi", (None, 0))],
)
def test_the_prefix_says_where_the_words_start(text, expected):
    assert speaker_prefix(text) == expected


MESSAGES = [
    {"role": "user", "name": "Dana", "content": "first\0 \ud800", "timestamp": 1_750_000_000},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "call"}]},
    {"role": "assistant", "content": [{"type": "image"}, {"type": "text", "text": "Assistant: second"}]},
]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(MESSAGES, indent=2),
        json.dumps({"model": "small", "messages": MESSAGES}),
        json.dumps([MESSAGES[:1], MESSAGES[1:]]),
        "\n".join(map(json.dumps, MESSAGES)),
    ],
    ids=["list", "object", "nested", "lines"],
)
def test_json_messages_give_a_piece_each_with_its_own_source(content):
    first, second = checked(content)
    assert (first.text, first.role, first.said_at.timestamp()) == (
        "Dana: first \ufffd",
        "user",
        1_750_000_000,
    )
    assert (second.text, second.speaker) == ("Assistant: second", "Assistant")
    assert "second" not in first.source
    assert "first" not in second.source


@seeded
@given(st.text('é🎉"\\\n字a ', max_size=12), st.booleans(), st.integers(1, 3))
def test_each_part_of_a_long_message_has_only_its_own_words_as_source(filler, escaped, blocks):
    texts = [" ".join(f"<{block}.{number}> {filler}" for number in range(200)) for block in range(blocks)]
    message = {"role": "user", "content": [{"type": "text", "text": text} for text in texts]}
    for piece in checked(json.dumps([message], ensure_ascii=escaped)):
        markers = [
            [part.partition(">")[0] for part in text.split("<")[1:]] for text in (piece.text, piece.source)
        ]
        assert markers[0] == markers[1]


FRAGMENTS = [
    *(
        "\n",
        "\n\n",
        " ",
        "# ",
        "## Title\n",
        "```\n",
        "- ",
        "===\n",
        "Alice: ",
        "User: ",
        "Note: ",
        "[10:00] ",
    ),
    *("Short. ", PARAGRAPH, "x" * 700, "字" * 200, " " * 700, '{"role":"user","content":"hi"}', "[", "]"),
]


@settings(seeded, max_examples=400)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=5), max_size=30).map("".join).filter(str.strip))
def test_sources_always_join_to_the_content(content):
    assert checked(content.replace("\0", "0"))


@seeded
@given(
    st.lists(st.sampled_from([part for part in FRAGMENTS if ":" not in part]), min_size=5, max_size=30).map(
        "".join
    )
)
def test_a_document_loses_no_word(content):
    assert "".join("".join(piece.text for piece in split(content)).split()) == "".join(content.split())


@pytest.mark.parametrize("edge", ["|", ""])
def test_every_passage_of_a_long_table_has_its_column_names_and_whole_rows(edge):
    rows = [f"{edge} plan-{n} | {n} euros. Billed monthly. {edge}".strip() for n in range(90)]
    header = f"{edge} Plan | Price {edge}".strip()
    content = "\n".join(["# Plans", "", header, f"{edge}---|---{edge}", *rows])
    pieces = split(content)
    assert len(pieces) > 2 and "".join(piece.source for piece in pieces) == content
    assert all(piece.text.count(header) == 1 for piece in pieces)
    assert [line for piece in pieces for line in piece.text.splitlines() if "euros" in line] == rows


def test_every_passage_of_a_long_list_has_its_lead_in_and_what_follows_has_none():
    items = "".join(f"  - Touch the table number {n} by hand.\n" for n in range(80))
    after = "Lunch is served at noon in the hall. " * 26
    *listed, last = split(f"Never do these:\n\n- In production\n{items}\n{after}")
    assert len(listed) > 2
    for piece in listed:
        assert piece.text.replace("\n\n", "\n").startswith("Never do these:\n- In production\n  - Touch")
    assert last.text == after.strip()
