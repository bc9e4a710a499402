import json
import tempfile
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from keepwell.agents.connect import jsonc
from keepwell.agents.connect.formats import ABSENT, changed
from keepwell.agents.connect.ledger import Draft, Edit, Ledger
from keepwell.exceptions import Conflict, InvalidInput
from tests.agents.desk import write

SERVER = {"command": "/a b/pythön", "args": ["-m", 'it\'s "x": #1']}
SAMPLES = [
    ("a.json", ""),
    ("a.json", "{}"),
    ("a.json", "{ }\n"),
    ("a.json", "// only a note"),
    ("a.json", '{"servers":{"other":{"url":"http://x/*y*/"}}}'),
    ("a.json", '\ufeff{\r\n\t"theme": "dark" // note\r\n}\r\n'),
    ("a.json", '// note\n{\n    "servers": { // note\n        /* note */\n    },\n    "n": [1,],\n}\n'),
    ("a.json", '{\n  "servers": {\n    "other": 1, // note\n    // note\n  }\n}'),
    ("a.json", '{"servers": {"keepwell": {"url": "mine"}}}'),
    ("a.json", '{"servers": null}'),
    ("a.toml", ""),
    ("a.toml", '# note\nmodel = "o"  # note'),
    ("a.toml", '[servers.other] # note\ncommand = "x"\n\n# note\n[tui]\na = 1\n'),
    ("a.toml", "[servers]\n\n# note\n[tui]\n"),
    ("a.toml", 'servers = { other = { command = "x" } } # note\n'),
    ("a.toml", "[servers.a]\n[tui]\n[servers.b]\r\n"),
    ("a.yaml", ""),
    ("a.yaml", "# note\n---\n"),
    ("a.yaml", "model:   x  # note"),
    ("a.yaml", "servers: {}  # note\nz: 1\n"),
    ("a.yaml", "servers:  # note\nz: 1\n"),
    ("a.yaml", "é: 😀\nservers:\n    other:\n        text: |\n            a\n\n# note\nz:\n- 1\n"),
    ("a.yaml", "servers:\r\n  keepwell:\r\n    url: mine\r\n# note\r\nz: [1]\r\n"),
]


def act(folder, action, *arguments):
    ledger = Ledger(folder / "ledger")
    getattr(ledger, action)(*arguments)
    ledger.save()


@pytest.mark.parametrize(("name", "text"), SAMPLES)
def test_an_edit_keeps_comments_and_is_undone_byte_for_byte(tmp_path, name, text):
    path = write(tmp_path / name, text)
    act(tmp_path, "apply", "one", [Edit(path, ("servers", "keepwell"), SERVER)])
    edited = Draft.open(path)
    assert edited.data["servers"]["keepwell"] == SERVER
    assert edited.text.count("note") == text.count("note")
    act(tmp_path, "undo", {"one"})
    assert path.read_bytes() == text.encode()


@pytest.mark.parametrize(("name", "text"), SAMPLES)
def test_undoing_keeps_what_the_user_has_added_since(tmp_path, name, text):
    path = write(tmp_path / name, text)
    before = Draft.open(path).data
    act(tmp_path, "apply", "one", [Edit(path, ("servers", "keepwell"), SERVER)])
    draft = Draft.open(path)
    draft.set(("later", "value"), 2)
    draft.save()
    act(tmp_path, "undo", {"one"})
    after = Draft.open(path)
    assert {k: v for k, v in after.data.items() if v} == {k: v for k, v in before.items() if v} | {
        "later": {"value": 2}
    }
    assert after.text.count("note") == text.count("note")


@pytest.mark.parametrize(
    "listed", ["", "enabled: []", "enabled:\n  - a # note", "enabled:\n    - a", "enabled: [a]"]
)
def test_a_yaml_list_is_added_to_and_taken_from(tmp_path, listed):
    path = write(tmp_path / "a.yaml", f"plugins:\n  {listed}\nz: 1\n")
    others = ["a"] * ("a" in listed.partition(":")[2])
    act(tmp_path, "apply", "one", [Edit(path, ("plugins", "enabled"), "keepwell", "add")])
    assert yaml.safe_load(path.read_text())["plugins"]["enabled"] == [*others, "keepwell"]
    path.write_text(path.read_text() + "y: 2\n")
    act(tmp_path, "undo", {"one"})
    assert (yaml.safe_load(path.read_text()).get("plugins") or {}).get("enabled", []) == others


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.permutations("abc"), st.sampled_from([None, '{\n  "theme": "dark" // note\n}\n']))
def test_connections_that_share_a_file_can_leave_in_any_order(order, text):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        path = write(folder / "new/a.json", text) if text else folder / "new/a.json"
        for owner in "abc":
            edits = [
                Edit(path, ("projects", owner, "server"), SERVER),
                Edit(path, ("allow",), "recall", "add"),
            ]
            act(folder, "apply", owner, edits)
        for owner in order:
            assert Draft.open(path).data["allow"] == ["recall"]
            act(folder, "undo", {owner})
        assert path.read_text() == text if text else not path.parent.exists()


GAPS = st.sampled_from(["", " ", "\n  ", " // a, note }\n", "/* a note, */"])


@st.composite
def commented_objects(draw):
    members = [
        f'{draw(GAPS)}"k{n}"{draw(GAPS)}:{draw(GAPS)}{n}{draw(GAPS)}' for n in range(draw(st.integers(0, 3)))
    ]
    return "{" + ",".join(members) + ("," if members and draw(st.booleans()) else "") + draw(GAPS) + "}"


@settings(derandomize=True, deadline=None, max_examples=300)
@given(commented_objects())
def test_jsonc_is_edited_soundly_wherever_its_comments_stand(text):
    data, added = jsonc.load(text), jsonc.put(text, ("new",), SERVER)
    assert jsonc.load(added) == data | {"new": SERVER}
    assert jsonc.remove(added, ("new",)).count("note") == text.count("note")
    for key in jsonc.load(added):
        assert jsonc.load(jsonc.remove(added, (key,))) == changed(jsonc.load(added), (key,), ABSENT)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"a": 1'),
        ("a.json", "[]"),
        ("a.json", '{"servers": []}'),
        ("a.toml", "a = "),
        ("a.yaml", "a: [1"),
        ("a.yaml", "base: &shared\n  a: 1\nservers: *shared\n"),
    ],
)
def test_a_file_that_cannot_take_the_edit_is_named_and_left_alone(tmp_path, name, text):
    path = write(tmp_path / name, text)
    with pytest.raises(InvalidInput, match=name):
        act(tmp_path, "apply", "one", [Edit(path, ("servers", "keepwell"), SERVER)])
    assert path.read_text() == text


def test_a_link_stays_a_link_and_the_mode_is_kept(tmp_path):
    target, path = write(tmp_path / "dotfiles/a.json", "{}"), tmp_path / "a.json"
    target.chmod(0o640)
    path.symlink_to(target)
    act(tmp_path, "apply", "one", [Edit(path, ("a",), 1)])
    assert path.is_symlink() and json.loads(target.read_text()) == {"a": 1}
    assert target.stat().st_mode & 0o777 == 0o640


def test_a_file_that_changes_meanwhile_is_not_overwritten(tmp_path):
    path, ledger = write(tmp_path / "a.json", "{}"), Ledger(tmp_path / "ledger")
    ledger.apply("one", [Edit(path, ("a",), 1)])
    path.write_text('{"b": 2}')
    with pytest.raises(Conflict):
        ledger.save()


def test_when_one_file_cannot_be_written_none_is(tmp_path):
    first, blocked = write(tmp_path / "a.json", "{}"), write(tmp_path / "file", "") / "b.json"
    with pytest.raises(InvalidInput, match="Cannot write"):
        act(tmp_path, "apply", "one", [Edit(first, ("a",), 1), Edit(blocked, ("b",), 1)])
    assert first.read_text() == "{}"
