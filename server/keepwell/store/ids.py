"""The ids of records as callers see them.

An id such as `mem_kqzt1c.4` is the record's type, its bank's tag, its number in base 36 and, for a
memory in a document, its position. The tag keeps one bank's ids from meaning anything in another.
"""

import re
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np

from keepwell.exceptions import NotFound
from keepwell.store.banks import TAG_LENGTH
from keepwell.store.records import Bank, document_of, memory_id, position_of

RecordType = Literal["mem", "obs", "doc", "ent", "mm", "dir", "dig"]

ID = re.compile(
    rf"(mem|obs|doc|ent|mm|dir|dig)_([a-z]{{{TAG_LENGTH}}})([0-9a-z]{{1,7}})(?:\.([0-9]{{1,7}}))?"
)


@dataclass(frozen=True)
class Reference:
    type: RecordType
    tag: str
    number: int


def public_id(bank: Bank, record: RecordType, number: int) -> str:
    number, position = (document_of(number), position_of(number)) if record == "mem" else (number, 0)
    return f"{record}_{bank.tag}{np.base_repr(number, 36).lower()}" + (f".{position}" if position else "")


def parse_id(text: str) -> Reference | None:
    match = ID.fullmatch(text.strip().strip("[]").lower())
    if match is None or (match[4] and match[1] != "mem"):
        return None
    number = int(match[3], 36)
    return Reference(
        cast(RecordType, match[1]),
        match[2],
        memory_id(number, int(match[4] or 0)) if match[1] == "mem" else number,
    )


def number_of(bank: Bank, record: RecordType, text: str) -> int | None:
    """The record's number, if the text is an id of this type from this bank."""
    reference = parse_id(text)
    if reference is None or (reference.type, reference.tag) != (record, bank.tag):
        return None
    return reference.number


def not_found(bank: Bank, text: str) -> NotFound:
    return NotFound(
        f"{text[:80]!r} was not found in bank '{bank.name}'. Use an id from recall, retain or brief."
    )
