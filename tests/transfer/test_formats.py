"""Tables, graphs and conversations, in the shapes in which their programs write them."""

import json
import sys
import zipfile

import pytest

from keepwell.exceptions import InvalidInput
from keepwell.text.split import split
from tests.transfer.rig import load_paths, read, save

TABLE = "| Plan | Price |\n|---|---|\n| Café | 5,50 |\n| Pro, yearly | 9,00 |"
GRAPH = [
    {"type": "entity", "name": "Ines", "entityType": "person", "observations": ["Speaks Portuguese"]},
    {"type": "entity", "name": "acme", "entityType": "company", "observations": []},
    {"type": "relation", "from": "Ines", "to": "acme", "relationType": "works_at"},
]


def node(parent, role, part, time, **more):
    content = {"content_type": "text", "parts": [part]}
    return {
        "parent": parent,
        "message": {"author": {"role": role}, "create_time": time, "content": content} | more,
    }


CHATGPT = {
    "conversation_id": "c1",
    "title": "Moving",
    "create_time": 1750000000.5,
    "current_node": "e",
    "mapping": {
        "root": {"parent": None, "message": None},
        "a": node("root", "user", "Context", None, metadata={"is_visually_hidden_from_conversation": True}),
        "typo": node("a", "user", "I live in Oporto.", 1750000001),
        "b": node(
            "a", "user", {"content_type": "audio_transcription", "text": "I live in Porto."}, 1750000002
        ),
        "c": node("b", "assistant", "search('Porto')", 1750000003, recipient="web"),
        "d": node("c", "tool", "Results", 1750000004),
        "e": node("d", "assistant", "Noted.\ue200cite\ue202turn0search1\ue201", None),
    },
}
CLAUDE = {
    "uuid": "c1",
    "name": "Moving",
    "created_at": "2025-06-15T15:06:40.000000Z",
    "chat_messages": [
        {"uuid": "a", "sender": "human", "text": "I live in Porto.", "content": []},
        {"uuid": "b", "parent_message_uuid": "a", "sender": "assistant", "text": "A first try."},
        {
            "uuid": "c",
            "parent_message_uuid": "a",
            "sender": "assistant",
            "text": "Hmm. Noted.",
            "content": [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": "Noted."}],
        },
    ],
}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('Plan,Price\nCafé,"5,50"\n"Pro,\nyearly","9,00"', "utf-8"),
        ("Plan;Price;\r\nCafé;5,50;\r\n;;\r\nPro, yearly;9,00;\r\n", "cp1252"),
        ("sep=;\r\nPlan;Price\r\nCafé;5,50\r\nPro, yearly;9,00", "utf-8-sig"),
        ("Prices\t\r\n\r\nPlan\tPrice\r\nCafé\t5,50\r\nPro, yearly\t9,00", "utf-16"),
    ],
)
def test_a_csv_is_a_table_however_it_was_saved(tmp_path, text, encoding):
    [note], _ = read(save(tmp_path / "plans.csv", text, encoding))
    assert note.item.content.removeprefix("Prices\n\n") == TABLE


def test_a_row_with_too_many_values_is_refused_as_csv(tmp_path):
    with pytest.raises(InvalidInput, match=r"a\.csv, line 3: this CSV row has 3 values for 2 columns"):
        read(save(tmp_path / "a.csv", "Plan,Price\nBasic,5\nPro,9,50"))


def test_every_value_of_a_wide_table_keeps_its_row_and_column(tmp_path):
    lines = [",".join(f"{row} number {n}" for n in range(90)) for row in ("Column", "first", "second")]
    [note], _ = read(save(tmp_path / "wide.csv", "\n".join(lines)))
    [piece] = [
        piece for piece in split(note.item.content) if "Column number 89: second number 89" in piece.text
    ]
    assert piece.text.startswith("- Column number 0: second number 0\n")


async def test_a_row_of_a_long_table_is_recalled_with_its_column_names(bank, importer, tmp_path):
    rows = [f"plan-{n},{n * 3} euros,up to {n} seats" for n in range(60)]
    await load_paths(importer, bank, save(tmp_path / "plans.csv", "\n".join(["Plan,Price,Size", *rows])))
    best = (await bank.texts("What is the price of plan-55?"))[0]
    assert best.startswith("| Plan | Price | Size |") and "| plan-55 | 165 euros |" in best


async def test_a_graph_names_its_entities_and_is_followed_apart_from_any_other(bank, importer, tmp_path):
    file = save(tmp_path / "a/memory.jsonl", "\n".join(map(json.dumps, GRAPH)))
    other = save(tmp_path / "b/memory.json", json.dumps(GRAPH[0] | {"observations": ["Plays chess"]}))
    await load_paths(importer, bank, file, other)
    found = await bank.texts("Who speaks Portuguese?")
    assert found[0].startswith("About Ines (person):") and "Speaks Portuguese" in found[0]
    report = await load_paths(importer, bank, save(file, json.dumps(GRAPH[0])))
    assert (report.replaced, len(report.retired_documents)) == (1, 1)
    assert sorted(memory["text"] for memory in await bank.memories()) == [
        "About Ines (person):\n- Plays chess",
        "About Ines (person):\n- Speaks Portuguese",
    ]


def test_a_relation_is_told_of_the_entity_that_it_starts_from(tmp_path):
    [ines, _], _ = read(save(tmp_path / "memory.jsonl", "\r\n".join(map(json.dumps, GRAPH)), "utf-16"))
    [piece] = split(ines.item.content)
    assert (piece.text.splitlines()[-1], piece.speaker) == ("- Ines works at acme", None)


@pytest.mark.parametrize(("conversation", "name"), [(CHATGPT, "chatgpt:c1"), (CLAUDE, "claude:c1")])
def test_a_conversation_is_its_last_branch_as_a_file_a_folder_or_an_archive(tmp_path, conversation, name):
    file = save(tmp_path / "export/conversations-000.json", json.dumps([conversation]))
    save(tmp_path / "export/chat.html", "<p>The same again.</p>")
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.write(file, "data/conversations.json")
    for path in (file, file.parent, tmp_path / "export.zip"):
        [note], _ = read(path)
        turns = [(piece.text, piece.said_at.date().isoformat()) for piece in split(note.item.content)]
        assert (note.name, note.item.context) == (name, "Moving")
        assert turns == [("User: I live in Porto.", "2025-06-15"), ("Assistant: Noted.", "2025-06-15")]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("conversations.json", json.dumps([CLAUDE, {"chat_messages": [3]}]), "conversation 2 is not as"),
        ("memory.jsonl", json.dumps(GRAPH[0]) + '\n{"type": "relation"}', "entry 2 is neither"),
        ("export.zip", "Not found", "cannot be unpacked"),
        ("sheet.ods", "Plan,Price", "its name does not end in"),
        ("report.pdf", "%PDF-1.7", r"pip install 'keepwell\[documents\]'"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, monkeypatch, name, text, cause):
    monkeypatch.setitem(sys.modules, "markitdown", None)
    with pytest.raises(InvalidInput, match=f"{name}.*{cause}"):
        read(save(tmp_path / name, text))


def test_a_listing_that_stops_where_mem0_does_says_how_to_get_the_rest(tmp_path):
    listing = {"results": [{"id": n + 1, "memory": f"Note {n}"} for n in range(20)]}
    notes, [remark] = read(save(tmp_path / "mem0.json", json.dumps(listing)))
    assert len(notes) == 20 and "top_k" in remark


async def test_forgetting_a_later_passage_of_a_table_leaves_the_others_their_column_names(
    bank, importer, tmp_path
):
    names = "Name of the plan,Price for each month,Number of seats"
    rows = [f"plan-{n},{n * 3} euros,up to {n} seats" for n in range(60)]
    await load_paths(importer, bank, save(tmp_path / "plans.csv", "\n".join([names, *rows])))
    [last] = [memory for memory in await bank.memories() if "plan-59" in memory["text"]]
    await bank.call("forget", id=last["id"])
    texts = [memory["text"] for memory in await bank.memories()]
    assert texts and all(text.startswith("| Name of the plan |") and "plan-59" not in text for text in texts)
