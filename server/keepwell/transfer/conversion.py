"""Turning CSV, PDF, Word and HTML into Markdown."""

import csv
import io
import re
import shlex
import sys
from collections import Counter
from contextlib import suppress
from itertools import islice

from keepwell.exceptions import InvalidInput
from keepwell.text.passages import LONGEST_LEAD_IN, PASSAGE_SIZE, size
from keepwell.transfer.note import NOTHING_IMPORTED

# After pipx, or outside the clone's environment, a bare `pip` would be another Python's.
INSTALL = f"{shlex.quote(sys.executable)} -m pip install 'keepwell[documents]'"
DELIMITERS = "\t;,|"
SAMPLE_ROWS = 200

_NAMED_DELIMITER = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)  # Excel's own first line
_FENCE_LINE = re.compile(r"^```\w*[ \t]*$", re.MULTILINE)  # around a table that was copied from a chat
# A Word table has no header unless its author marked one, so its first row is taken for that.
_EMPTY_HEADER = re.compile(r"^\|[ |]*\|\n(\|[-: |]+\|\n)(\|.*\|\n)", re.MULTILINE)
_PAGE_BREAK = re.compile(r"\s*\f\s*")


class NeedsExtra(InvalidInput):
    pass


def table_as_markdown(text: str, what: str) -> str:
    """The lines above the column names are kept as paragraphs."""
    rows = _rows(_FENCE_LINE.sub("", text) if text.lstrip().startswith("```") else text, what)
    if not rows:
        return ""
    usual = _usual_width([row for _, row in rows])
    full = (
        at for at, (_, row) in enumerate(rows) if len(row) >= usual and sum(map(bool, row)) >= min(usual, 2)
    )
    first = next(full, 0)
    names, body = rows[first][1], rows[first + 1 :]
    for line, row in body:
        if len(row) > len(names) == usual:
            raise InvalidInput(
                f"{what}, line {line}: this CSV row has {len(row)} values for {len(names)} columns. "
                f"{NOTHING_IMPORTED} Name every column, and put quotes around a value that holds the separator."
            )
    titles = [" ".join(filter(None, row)) for _, row in rows[:first]]
    return "\n\n".join([*titles, _table(names, [row for _, row in body])])


def _rows(text: str, what: str) -> list[tuple[int, list[str]]]:
    """The rows that hold anything, each with the number of its first line."""
    named = _NAMED_DELIMITER.match(text)
    if named:
        text = "\n" + text[named.end() :]
    delimiter = named[1] if named else max(DELIMITERS, key=lambda each: _fit(text, each))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = [], 1
    try:
        for row in reader:
            cells = [" ".join(cell.split()) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InvalidInput(
            f"{what}, line {line}: it is not valid CSV ({error}). {NOTHING_IMPORTED} Check that line's quotes."
        ) from None
    return rows


def _fit(text: str, delimiter: str) -> tuple[int, int]:
    """How many rows it cuts into the same number of columns, and that number.

    `csv.Sniffer` is misled by a title above the table, and by decimal commas.
    """
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        for row in islice(
            csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), SAMPLE_ROWS
        ):
            widths[len(row)] += 1
    return max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 0))


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return widths.most_common(1)[0][0] if widths else 1


def _table(names: list[str], rows: list[list[str]]) -> str:
    """Where a row and the column names do not fit a passage, each value gets its column's name instead."""
    width = max(map(len, [names, *rows]))
    names, *rows = ([*row, *[""] * (width - len(row))] for row in [names, *rows])
    lines = [_line(names), "|---" * width + "|", *map(_line, rows)]
    header = size(lines[0]) + len(lines[1]) + 2
    if not rows or (header <= LONGEST_LEAD_IN and header + max(map(size, lines)) <= PASSAGE_SIZE):
        return "\n".join(lines)
    items = []
    for row in rows:
        first, *others = (
            f"{name}: {cell}" if name else cell for name, cell in zip(names, row, strict=True) if cell
        )
        items.append("\n  - ".join([f"- {first}", *others]))
    return "\n".join(items)


def _line(cells: list[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def document_as_markdown(data: bytes, suffix: str, what: str) -> tuple[str, str | None]:
    """The text and the title of a PDF, a Word file, or HTML in UTF-8."""
    missing = NeedsExtra(f"{what} needs the extra for PDF, Word and HTML. Install it with `{INSTALL}`.")
    try:
        from markitdown import MissingDependencyException, StreamInfo, converters
    except ImportError:
        raise missing from None
    # Naming the converter keeps a damaged file from being read as plain text.
    known = {".pdf": ("PDF", converters.PdfConverter), ".docx": ("a Word file", converters.DocxConverter)}
    kind, converter = known.get(suffix, ("HTML", converters.HtmlConverter))
    try:
        # A backslash before each underscore would hide names from search, and tokens from masking.
        result = converter().convert(
            io.BytesIO(data),
            StreamInfo(extension=suffix, charset="utf-8"),
            escape_underscores=False,
            escape_asterisks=False,
        )
    except MissingDependencyException:
        raise missing from None
    except Exception as error:  # noqa: BLE001 - each format's parser has errors of its own
        raise InvalidInput(
            f"{what} cannot be read as {kind} ({str(error)[:200] or type(error).__name__}). {NOTHING_IMPORTED} "
            "Save it again, without a password."
        ) from None
    text = _EMPTY_HEADER.sub(r"\2\1", _PAGE_BREAK.sub("\n\n", result.markdown) + "\n")
    return text, str(result.title).strip() if result.title else None
