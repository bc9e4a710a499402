"""Finds and masks secrets and personal data. Patterns run on RE2, in time linear in the text."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import re2

from keepwell.exceptions import InvalidInput
from keepwell.secrets.patterns import CONTACTS, CREDENTIALS, NAMED, PERSONAL, Named, Rule, cell_named
from keepwell.text.escapes import JsonScalars, Unescaped, json_scalars

Hit = tuple[str, int, int]

# Room for the automaton of all the rules, so that it is not rebuilt in the middle of a long text.
AUTOMATON_BYTES = 32 << 20
# A rejected match up to this long may hide the start of a real one, and is searched again. Cards fit.
RETRIED_BYTES = 40
# One RE2 search is linear, but `a(.*z)?` reads to the end for every match. So a custom pattern sees
# twice this much at a time, and its matches are whole up to this length.
CUSTOM_REACH = 4096


class BuiltIn:
    """One pass over the text tells which rules are worth running; for most texts, none."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = [(rule, re2.compile(rule.pattern.encode())) for rule in rules]
        options = re2.Options()
        options.max_mem = AUTOMATON_BYTES
        self._all = re2.Set.SearchSet(options)
        for rule in rules:
            self._all.Add(rule.pattern)
        self._all.Compile()

    def hits(self, data: bytes) -> Iterator[Hit]:
        for index in sorted(self._all.Match(data) or ()):
            rule, pattern = self._rules[index]
            match = pattern.search(data)
            while match:
                start, position = match.span(match.lastindex or 0)
                if rule.check(data[start:position].decode()):
                    yield rule.kind, start, position
                elif position - start <= RETRIED_BYTES:
                    position = start + 1
                match = pattern.search(data, position)


class Custom:
    """A user's pattern. The secret is its group named `secret`, or else the whole match."""

    def __init__(self, kind: str, pattern: str) -> None:
        self._kind = kind
        self._pattern = _compile(kind, pattern)
        self._group = self._pattern.groupindex.get(b"secret", 0)

    def hits(self, data: bytes) -> Iterator[Hit]:
        position = 0
        while position < len(data):
            match = self._pattern.search(data, position, position + 2 * CUSTOM_REACH)
            if not match or match.start() >= position + CUSTOM_REACH:
                position += CUSTOM_REACH
                continue
            start, end = match.span(self._group)
            if start < end:
                yield self._kind, start, end
            position = max(match.end(), position + 1)


def _compile(kind: str, pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace").partition(":")[0]
        raise InvalidInput(
            f"The pattern for {kind} is not valid ({reason}). "
            "Use RE2 syntax, which has no lookaround or backreferences."
        ) from None
    if compiled.search(b""):
        raise InvalidInput(f"The pattern for {kind} matches empty text. Make it require a character.")
    return compiled


SEPARATORS = (b"|", b"\t", b",", b";")
PADDING = b" \r`\"'"

_ANY_NAME = re2.compile("|".join(named.name for named in NAMED).encode())
_HEADINGS = [(named, re2.compile(cell_named(named.name).encode())) for named in NAMED]


class Columns:
    """Reads Markdown tables, and rows that are separated by tabs, commas or semicolons."""

    def hits(self, data: bytes) -> Iterator[Hit]:
        if b"\n" in data and _ANY_NAME.search(data):
            lines = data.split(b"\n")
            for separator in SEPARATORS:
                if separator in data:
                    yield from _in_tables(lines, separator)


def _in_tables(lines: list[bytes], separator: bytes) -> Iterator[Hit]:
    """A table is a run of lines with the same number of cells. Its first line has the headings."""
    secret_columns: dict[int, Named] = {}
    width, line_start = 0, 0
    for line in lines:
        cells = line.split(separator)
        if len(cells) != width:
            width = len(cells)
            secret_columns = _secret_columns(cells) if width > 1 and _ANY_NAME.search(line) else {}
        elif secret_columns:
            yield from _in_row(cells, secret_columns, line_start)
        line_start += len(line) + 1


def _secret_columns(cells: list[bytes]) -> dict[int, Named]:
    headings = [cell.strip(PADDING) for cell in cells]
    if sum(map(bool, headings)) < 2:  # a line of code, such as an argument with its comma
        return {}
    return {
        column: named
        for column, heading in enumerate(headings)
        for named, pattern in reversed(_HEADINGS)
        if pattern.fullmatch(heading)
    }


def _in_row(cells: list[bytes], secret_columns: dict[int, Named], start: int) -> Iterator[Hit]:
    for column, cell in enumerate(cells):
        named, value = secret_columns.get(column), cell.strip(PADDING)
        if named and value and b" " not in value and named.bare(value.decode()):
            first = start + cell.index(value)
            yield named.kind, first, first + len(value)
        start += len(cell) + 1


KINDS = tuple(dict.fromkeys(rule.kind for rule in CREDENTIALS + PERSONAL + CONTACTS))

KIND_NAME = r"[a-z][a-z0-9_]{0,39}"
MARKER = re.compile(rf"\[REDACTED:{KIND_NAME}\]")

# Masking a secret can uncover one that was glued to it. The bound keeps a chain of those linear.
MOST_PASSES = 4
MOST_KNOWN_CLEAN = 20_000

Matcher = Custom | BuiltIn | Columns


@dataclass(frozen=True)
class Secret:
    kind: str
    start: int
    end: int


class Scanner:
    def __init__(self, *, contacts: bool = False, custom: Mapping[str, str] = {}) -> None:
        for kind in custom:
            if not re.fullmatch(KIND_NAME, kind):
                raise InvalidInput(
                    f"{kind[:60]!r} cannot name a pattern. "
                    "Use up to 40 lower-case letters, digits and underscores, starting with a letter."
                )
        self._custom = [Custom(kind, pattern) for kind, pattern in custom.items()]
        self._matchers: list[Matcher] = [*self._custom, _built_in(contacts), Columns()]
        # Answers show the same texts again and again. Only their hashes are kept, so no words outlive forgetting.
        self._known_clean: set[int] = set()

    def find(self, text: str) -> list[Secret]:
        """The secret parts alone, in order and not overlapping."""
        return self._locate(text)[0]

    def mask(self, text: str) -> tuple[str, list[str]]:
        """The text with a marker for each secret, and the kinds found, each once."""
        secrets, scalars = self._locate(text)
        if not secrets:
            return text, []
        pieces, position = [], 0
        for secret in secrets:
            marker = f"[REDACTED:{secret.kind}]"
            needs_quotes = scalars and scalars.is_number(secret.start)
            pieces += [text[position : secret.start], f'"{marker}"' if needs_quotes else marker]
            position = secret.end
        return "".join(pieces) + text[position:], list(dict.fromkeys(secret.kind for secret in secrets))

    def is_secret_field(self, key: str, value: str) -> str | None:
        """The kind, if the key makes the value a secret. Any other value still needs `mask`."""
        if MARKER.fullmatch(value):
            return None
        lead = f"{key}: "
        field = lead + json.dumps(" ".join(value.replace("\\", "|").split()), ensure_ascii=False)
        whole = (len(lead) + 1, len(field) - 1)
        return next((found.kind for found in self.find(field) if (found.start, found.end) == whole), None)

    def _locate(self, text: str) -> tuple[list[Secret], JsonScalars | None]:
        if hash(text) in self._known_clean:
            return [], None
        markers = [marker.span() for marker in MARKER.finditer(text)]
        secrets = self._between(text, markers, MOST_PASSES)
        if not secrets:
            if len(self._known_clean) >= MOST_KNOWN_CLEAN:
                self._known_clean.clear()
            self._known_clean.add(hash(text))
            return [], None
        scalars = json_scalars(text)
        if scalars is None:
            return secrets, None
        parts = (
            Secret(found.kind, *part) for found in secrets for part in scalars.parts(found.start, found.end)
        )
        return _merged(parts), scalars

    def _between(self, text: str, masked: list[tuple[int, int]], passes: int) -> list[Secret]:
        secrets: list[Secret] = []
        position = 0
        for start, end in [*masked, (len(text), len(text))]:
            stretch = text[position:start]
            found = _merged(self._read(stretch))
            if found and passes > 1:
                found += self._between(stretch, [(each.start, each.end) for each in found], passes - 1)
            secrets += (Secret(each.kind, position + each.start, position + each.end) for each in found)
            position = end
        return _merged(secrets)

    def _read(self, text: str) -> Iterator[Secret]:
        plain = Unescaped(text)
        for found in _matches(self._matchers, plain.text):
            yield Secret(found.kind, plain.in_source(found.start), plain.in_source(found.end))
        if self._custom and plain.text != text:  # A custom pattern may be about backslashes.
            yield from _matches(self._custom, text)


@cache
def _built_in(contacts: bool) -> BuiltIn:
    return BuiltIn(CREDENTIALS + PERSONAL + (CONTACTS if contacts else []))


def _matches(matchers: Sequence[Matcher], text: str) -> list[Secret]:
    data = text.encode(errors="replace")
    hits = [hit for matcher in matchers for hit in matcher.hits(data)]
    if not hits:
        return []
    characters, previous = {0: 0}, 0
    for offset in sorted({offset for _, *span in hits for offset in span}):
        characters[offset] = characters[previous] + len(data[previous:offset].decode(errors="ignore"))
        previous = offset
    return [Secret(kind, characters[start], characters[end]) for kind, start, end in hits]


def _merged(secrets: Iterable[Secret]) -> list[Secret]:
    """Overlapping finds become one, named after the first, so that no tail is left showing."""
    merged: list[Secret] = []
    for secret in sorted(secrets, key=lambda found: found.start):
        if merged and secret.start < merged[-1].end:
            merged[-1] = Secret(merged[-1].kind, merged[-1].start, max(merged[-1].end, secret.end))
        else:
            merged.append(secret)
    return merged
