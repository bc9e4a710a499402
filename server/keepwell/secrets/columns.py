"""Finds the secrets in a table whose heading names them, however far above. Offsets count UTF-8 bytes."""

from collections.abc import Iterator

import re2

from keepwell.secrets.matching import Hit
from keepwell.secrets.patterns import NAMED, Named, cell_named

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
