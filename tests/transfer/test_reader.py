import io
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keepwell.exceptions import InvalidInput
from keepwell.store.records import Bank
from keepwell.transfer import format as fmt
from keepwell.transfer.other_systems import read_listing
from keepwell.transfer.reader import check_export, is_export, read
from tests.transfer.rig import SAMPLE

seeded = settings(derandomize=True, deadline=None, max_examples=150)
DATA = SAMPLE.read_bytes()
LINES = [json.loads(line) for line in DATA.splitlines()]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=5,
)


def check(data: bytes):
    return check_export(io.BytesIO(data), "bank.jsonl")


def changed(at: int, **fields) -> bytes:
    return "".join(
        json.dumps(line | fields if n == at else line) + "\n" for n, line in enumerate(LINES)
    ).encode()


def first(name: str) -> int:
    return next(n for n, line in enumerate(LINES) if line["record"] == name)


@pytest.mark.parametrize(
    ("record", "fields", "message"),
    [
        ("header", {"version": 3, "novelty": 1}, "version 3.*Upgrade Keepwell"),
        ("bank", {"policy": {"defense": "maybe"}}, "defense"),
        ("memory", {"said_at": "soon"}, "`said_at`"),
        ("memory", {"text": "a\0b"}, "NUL"),
        ("memory", {"id": "mem_zzzz1"}, "expected an id"),
        ("memory", {"colour": "red"}, "`colour`"),
        ("memory", {"record": "thought"}, "one of: header"),
        ("memory", {"version": 7}, "document"),
        ("end", {"records": 3}, "counts 3 records"),
    ],
)
def test_a_bad_line_is_refused_by_its_number(record, fields, message):
    with pytest.raises(InvalidInput, match=rf"bank.jsonl, line {first(record) + 1}: .*{message}"):
        check(changed(first(record), **fields))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_an_export_that_a_windows_shell_saved_is_read(encoding):
    data = (DATA.decode() + "\n").replace("\n", "\r\n").encode(encoding)
    assert is_export(io.BytesIO(data))
    assert check(data) == check(DATA)


@seeded
@given(st.integers(0, len(DATA) - 2))
def test_a_file_that_is_cut_anywhere_is_refused(length):
    with pytest.raises(InvalidInput, match="cut off"):
        check(DATA[:length])


@seeded
@given(st.integers(0, len(LINES) - 1), st.booleans())
def test_a_lost_or_doubled_line_is_noticed(at, doubled):
    lines = DATA.splitlines(keepends=True)
    lines[at] *= 2 * doubled
    with pytest.raises(InvalidInput, match=r"line \d+"):
        check(b"".join(lines))


@seeded
@given(st.integers(0, len(LINES) - 1), st.data(), VALUES)
def test_any_value_in_any_field_is_taken_or_refused_with_a_line(at, data, value):
    try:
        check(changed(at, **{data.draw(st.sampled_from(list(LINES[at]))): value}))
    except InvalidInput as error:
        assert ", line " in str(error)


@seeded
@given(st.integers(0, len(DATA)), st.binary(max_size=6))
def test_stray_bytes_never_crash_the_reader(at, noise):
    with suppress(InvalidInput):
        assert check(DATA[:at] + noise + DATA[at + 1 :]).records == len(LINES)


@seeded
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1))
def test_any_text_is_written_on_one_line_and_read_back(text):
    ids = fmt.Ids()
    memory = next(r for _, r in read(io.BytesIO(DATA), "", ids) if isinstance(r, fmt.MemoryRecord))
    memory = memory.model_copy(update={"text": text, "tags": [text], "metadata": {text: [text]}})
    bank = Bank(**dict.fromkeys(Bank.__slots__) | {"tag": ids.tag})
    [line] = fmt.line_of(memory, bank).splitlines()
    assert list(read(io.BytesIO(line.encode()), "", ids)) == [(1, memory)]


@seeded
@given(
    st.sampled_from(["memory", "text"]),
    st.dictionaries(
        st.sampled_from("id memory text created_at date metadata tags categories user_id role state".split()),
        VALUES,
    ),
)
def test_any_entry_of_a_listing_is_a_note_or_refused_or_said_to_be_left_out(field, entry):
    data = json.dumps({"results": [{field: "Likes tea"} | entry]}).encode()
    with suppress(InvalidInput):
        source = read_listing(io.BytesIO(data), "list", None)
        contents = [note.item.content.strip() for note in source.notes({})]
        assert all(contents) and (contents or source.remarks)
