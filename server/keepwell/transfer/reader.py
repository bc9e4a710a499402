"""Reading an export: a line at a time, and refusing by line what could not be stored."""

import codecs
import io
import json
import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any, cast

from pydantic import ValidationError

from keepwell.exceptions import InvalidInput
from keepwell.policy import Policy
from keepwell.secrets.masking import scanner_for
from keepwell.store.records import document_of, position_of
from keepwell.text.bank_names import check_bank_name
from keepwell.transfer import format as fmt

MAX_LINE = 64 * 1024 * 1024  # characters; a belief with all its evidence and history is the longest
HEAD_BYTES = 64 * 1024
REMEDY = "Nothing was imported. Mend that line, or export the bank again."
CUT_OFF = "The file was cut off. Nothing was imported. Copy or export it again."

_PLACES = {record: place for place, record in enumerate(fmt.RECORDS.values())}
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_HEADER = re.compile(r'\s*\{[^\n]*"record"\s*:\s*"header"')


@dataclass(frozen=True)
class ExportSummary:
    """What must be known of a whole file before its first record is stored."""

    version: int
    bank: fmt.BankRecord
    records: int
    highest_number: int
    derived_from: dict[int, list[int]]


def is_export(file: IO[bytes]) -> bool:
    head, encoding = _head(file)
    return bool(_HEADER.match(codecs.decode(head, encoding, errors="ignore")))


def check_export(file: IO[bytes], what: str) -> ExportSummary:
    """Check the whole file."""
    ids, checker = fmt.Ids(), _Checker()
    number = 0
    for number, record in read(file, what, ids):
        try:
            checker.check(record)
        except (ValueError, InvalidInput) as error:
            raise refusal(what, number, str(error)) from None
    if checker.bank is None or checker.last is not fmt.End:
        raise InvalidInput(f"{what} ends at line {number}, without its `end` record. {CUT_OFF}")
    return ExportSummary(
        checker.version, checker.bank, checker.count, ids.highest, dict(checker.derived_from)
    )


def read(file: IO[bytes], what: str, ids: fmt.Ids) -> Iterator[tuple[int, fmt.Record]]:
    """Each record with the number of its line."""
    for number, line in _lines(file, what):
        try:
            record = _record(json.loads(line), ids)
        except json.JSONDecodeError as error:
            problem = f"it is not JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
            raise refusal(what, number, problem, REMEDY if line.endswith("\n") else CUT_OFF) from None
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"]))[:80]
            raise refusal(what, number, f"`{field}`: {first['msg'].removeprefix('Value error, ')}") from None
        except (ValueError, RecursionError) as error:
            raise refusal(what, number, str(error)) from None
        except InvalidInput as error:
            raise InvalidInput(f"{what}, line {number}: {error}") from None
        if isinstance(record, fmt.BankRecord):
            ids.tag = record.tag
        yield number, record


def refusal(what: str, line: int, problem: str, remedy: str = REMEDY) -> InvalidInput:
    return InvalidInput(f"{what}, line {line}: {problem.rstrip('.')}. {remedy}")


def _head(file: IO[bytes]) -> tuple[bytes, str]:
    file.seek(0)
    head = file.read(HEAD_BYTES)
    file.seek(0)
    return head, json.detect_encoding(head)


def _lines(file: IO[bytes], what: str) -> Iterator[tuple[int, str]]:
    text = io.TextIOWrapper(cast(io.BufferedReader, file), _head(file)[1], errors="surrogateescape")
    number = 1
    try:
        for line in iter(lambda: text.readline(MAX_LINE), ""):
            if len(line) == MAX_LINE:
                raise refusal(what, number, f"it is longer than the limit of {MAX_LINE} characters")
            if line.strip():
                yield number, line
            number += 1
    except UnicodeError:
        raise refusal(what, number, "its encoding breaks here or soon after", CUT_OFF) from None
    finally:
        if not file.closed:
            text.detach()


def _record(fields: Any, ids: fmt.Ids) -> fmt.Record:
    name = fields.pop("record", None) if isinstance(fields, dict) else None
    if not isinstance(name, str) or name not in fmt.RECORDS:
        raise ValueError(f"expected an object whose `record` is one of: {', '.join(fmt.RECORDS)}")
    version = fields.get("version")
    if name == "header" and isinstance(version, int) and version > fmt.VERSION:
        raise InvalidInput(
            f"the export has format version {version}, and this release reads up to {fmt.VERSION}. "
            "Nothing was imported. Upgrade Keepwell."
        )
    _check_storable(fields)
    return fmt.RECORDS[name].model_validate(fields, context=ids)


def _check_storable(value: Any) -> None:
    if isinstance(value, str) and _UNSTORABLE.search(value):
        raise ValueError("it holds a NUL, or bytes that are not UTF-8")
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("it holds a number that is not finite")
    if isinstance(value, dict | list):
        for inner in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_storable(inner)


class _Checker:
    """Order, and that what a record rests on stands before it. A history may name what has been erased."""

    def __init__(self) -> None:
        self.bank: fmt.BankRecord | None = None
        self.last: type[fmt.Record] | None = None
        self.count = 0
        self.version = fmt.VERSION
        self.derived_from: defaultdict[int, list[int]] = defaultdict(list)
        self._numbers: dict[int, type[fmt.Record]] = {}
        self._documents: dict[int, tuple[int, int]] = {}  # version and next position
        self._lengths: dict[int, int] = {}  # of memories' texts

    def check(self, record: fmt.Record) -> None:
        self._check_place(type(record))
        match record:
            case fmt.Header():
                self.version = record.version
            case fmt.BankRecord():
                _check_bank(record)
                self.bank = record
            case fmt.DocumentRecord():
                self._claim(record.id, record)
                self._documents[record.id] = (record.version, record.next_position)
            case fmt.MemoryRecord():
                self._check_memory(record)
            case fmt.LinkRecord():
                self._need_memories([record.source, record.target])
                if record.kind == "derived":
                    self.derived_from[record.source].append(record.target)
            case fmt.BeliefRecord():
                self._check_belief(record)
            case fmt.RivalryRecord():
                self._need_beliefs([record.earlier, record.later])
            case fmt.DoubtRecord():
                self._need_memories([record.memory])
                self._need_beliefs([record.belief, record.successor or record.belief])
            case fmt.ModelRecord():
                self._claim(record.id, record)
                _need_distinct([version.version for version in record.versions], "versions")
            case fmt.DirectiveRecord():
                self._claim(record.id, record)
            case fmt.DigestRecord():
                self._claim(record.id, record)
                _need_distinct([item.position for item in record.items], "items")
                self._need_memories(n for item in record.items for n in (item.memory, item.taken_from))
            case fmt.End() if record.records != self.count:
                raise ValueError(f"it counts {record.records} records, but {self.count} stand before it")
        self.last, self.count = type(record), self.count + 1

    def _check_place(self, kind: type[fmt.Record]) -> None:
        opening = (fmt.Header, fmt.BankRecord)
        if self.count < len(opening):
            if kind is not opening[self.count]:
                raise ValueError(f"expected the `{fmt.NAMES[opening[self.count]]}` record")
        elif self.last and (self.last is fmt.End or kind in opening or _PLACES[kind] < _PLACES[self.last]):
            raise ValueError(f"`{fmt.NAMES[kind]}` cannot follow `{fmt.NAMES[self.last]}`")

    def _claim(self, number: int, record: fmt.Record) -> None:
        if number in self._numbers or number == 0:
            raise ValueError("its id is taken")
        self._numbers[number] = type(record)

    def _check_memory(self, memory: fmt.MemoryRecord) -> None:
        number = document_of(memory.id)
        position = position_of(memory.id)
        if memory.id in self._lengths:
            raise ValueError("its id is taken")
        if memory.document is None and memory.version is None and position == 0:
            self._claim(number, memory)
        elif memory.document != number or number not in self._documents:
            raise ValueError("its id belongs to no `document` that the file has")
        else:
            versions, positions = self._documents[number]
            if not 0 < (memory.version or 0) <= versions or position >= positions:
                raise ValueError("its document has no such version or position")
        if (memory.about_start is None) != (memory.about_end is None):
            raise ValueError("`about_start` and `about_end` go together")
        self._lengths[memory.id] = len(memory.text)

    def _check_belief(self, belief: fmt.BeliefRecord) -> None:
        self._claim(belief.id, belief)
        self._need_memories(quote.memory for quote in belief.evidence)
        _need_distinct([(quote.memory, quote.start) for quote in belief.evidence], "evidence")
        if not all(quote.start <= quote.stop <= self._lengths[quote.memory] for quote in belief.evidence):
            raise ValueError("a quote lies outside its memory's text")

    def _need_beliefs(self, ids: Iterable[int]) -> None:
        if any(self._numbers.get(number) is not fmt.BeliefRecord for number in ids):
            raise ValueError("it names an observation that the file does not have")

    def _need_memories(self, ids: Iterable[int | None]) -> None:
        if any(memory is not None and memory not in self._lengths for memory in ids):
            raise ValueError("it names a memory that the file does not have")


def _check_bank(bank: fmt.BankRecord) -> None:
    for name in (bank.name, *bank.links):
        check_bank_name(name)
    known = {name: value for name, value in bank.policy.items() if name in Policy.model_fields}
    policy = Policy.parse(known)
    if any(getattr(policy, name) != value for name, value in known.items()):
        raise ValueError("a value in `policy` has the wrong type")
    scanner_for(policy)


def _need_distinct(keys: Sequence[Hashable], field: str) -> None:
    if len(set(keys)) < len(keys):
        raise ValueError(f"`{field}` has an entry twice")
