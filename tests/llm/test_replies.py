import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keepwell.exceptions import InvalidInput
from keepwell.llm.client import read_object
from keepwell.llm.schemas import check_schema, closed, fits
from keepwell.models.remote import Fault

WRAPPINGS = [
    ("", ""),
    ("```json\n", "\n```"),
    ("Here [as asked]:\n```\n", "\n```\nDone {now}."),
    ('<think>maybe {"a": 1}</think>\n', ""),
    ('maybe {"a": 1}</think>```json', "```"),
]
TEXTS = st.text() | st.sampled_from(["</think>", "```json {}```"])


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(TEXTS, TEXTS), st.sampled_from(WRAPPINGS))
def test_an_object_is_read_through_fences_and_thoughts(value, wrapping):
    assert read_object(json.dumps(value).join(wrapping)) == value


@pytest.mark.parametrize(
    "text",
    [
        '{"a": [{"b": 1}',
        '[{"a": 1}]',
        '{"a": NaN}',
        '<think>{"a": 1}',
        "No.",
        pytest.param("[" * 9999, id="deep"),
    ],
)
def test_a_fragment_is_not_taken_for_the_answer(text):
    with pytest.raises(Fault):
        read_object(text)


@pytest.mark.parametrize(
    "schema",
    [{"type": "text"}, {"type": "array"}, {"$ref": "#/$defs/no"}, {"pattern": "(?=a)"}, {"$schema": 3}],
)
def test_an_unusable_schema_is_refused(schema):
    with pytest.raises(InvalidInput):
        check_schema(schema)


def test_local_references_and_patterns_are_validated_without_backtracking():
    schema = {"properties": {"a": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"pattern": "^(a+)+$"}}}
    check_schema(schema)
    assert fits({"a": "aaa"}, schema)
    assert not fits({"a": "a" * 99 + "!"}, schema)
    assert not fits({}, {"$ref": "#"})


def test_optional_properties_rule_out_only_the_strict_modes_that_forbid_them():
    schema = {"type": "object", "properties": {"not": {"type": "string"}}}
    assert closed(schema, allow_optional=False) is None
    assert closed(schema, allow_optional=True) == schema | {"additionalProperties": False}
    assert "additionalProperties" not in schema
