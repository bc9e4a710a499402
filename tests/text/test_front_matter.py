import pytest

from keepwell.text.markdown import front_matter


@pytest.mark.parametrize(
    "block",
    ["---\nv: 1.10\nok: no\n---\n", "\n--- \nv: '1.10'\nok: no\n...\n", '+++\nv = "1.10"\nok = "no"\n+++\n'],
)
def test_fields_are_read_as_written(block):
    assert front_matter(f"{block}Text\n---\nMore") == ({"v": "1.10", "ok": "no"}, "Text\n---\nMore")


@pytest.mark.parametrize(
    "text",
    [
        "---\nA line between rules\n---\nText",
        "---\na: [\n---\nText",
        "---\na: 1\nText",
        "---\na: &x 1\nb: *x\n---\n",
    ],
)
def test_what_is_not_plain_front_matter_stays_in_the_text(text):
    assert front_matter(text) == ({}, text)
