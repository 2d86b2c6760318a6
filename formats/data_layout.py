"""How a delimited file is laid out: its separator, the lines above its table, and whether it has a header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from gmtool.errors import InputError

SEPARATORS = "\t;,|"  # a tie goes to the earlier, since commas also stand in numbers and in prose
_SAMPLED_ROWS = 500
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


class Record(NamedTuple):
    line: int  # where it starts
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


class Layout(NamedTuple):
    separator: str
    width: int
    header: list[str] | None
    skipped_lines: int  # titles and the header


def records(text: str, separator: str, *, strict: bool = False) -> Iterator[Record]:
    """Yield the rows that are not blank. This is slow, and serves the start of a file and messages."""
    reader, line = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=strict), 0
    try:
        for cells in reader:
            record, line = Record(line + 1, reader.line_num, [cell.strip() for cell in cells]), reader.line_num
            if record.filled:
                yield record
    except csv.Error as error:
        raise InputError(f"this row's quotes do not match, or a cell is too long ({error})", line=line + 1) from None


def layout_of(head: str, separator: str | None, has_header: bool | None) -> Layout:
    """Work out what is not given from the start of the file."""
    separator = separator or _separator(head)
    if not (rows := list(islice(records(head, separator), _SAMPLED_ROWS))):
        raise InputError("the file is empty")
    width = _usual_width(rows)[1]
    first = next((place for place, row in enumerate(rows) if len(row.cells) == width < 2 * row.filled), 0)
    if has_header is not False:
        header = rows[first]
        if (
            not (is_header := _is_header(header.cells, rows[first + 1 :]))
            and first
            and _is_close(rows[first - 1], width)
        ):
            header = rows[first - 1]
            is_header = len(header.cells) != width or _is_header(header.cells, rows[first:])
        if is_header or has_header:
            return Layout(separator, len(header.cells), header.cells, header.last_line)
    start = next(row for row in rows if len(row.cells) == width or _is_close(row, width))
    return Layout(separator, width, None, start.line - 1)


def _separator(head: str) -> str:
    """Return the separator that splits the most rows into the same number of cells."""

    def agreeing_rows(separator: str) -> int:
        rows = list(islice(records(head, separator), _SAMPLED_ROWS)) if separator in head else []
        agreeing, width = _usual_width(rows) if rows else (0, 1)
        return (width > 1) * agreeing

    best = max(SEPARATORS, key=agreeing_rows)
    return best if agreeing_rows(best) else ","


def _usual_width(rows: list[Record]) -> tuple[int, int]:
    """Return how many rows have the most common number of cells, and that number."""
    return max((count, width) for width, count in Counter(len(row.cells) for row in rows).items())


def _is_close(row: Record, width: int) -> bool:
    """Whether a row above the first full one belongs to the table, and is no title or comment."""
    if len(row.cells) == width:
        return not row.cells[0]  # as above an unnamed index
    return 2 * row.filled > width and not row.cells[0].startswith("#")


def _is_header(first: list[str], later: list[Record]) -> bool:
    """A row is a header unless most of its cells look like those below them."""
    body = [row.cells for row in later if len(row.cells) == len(first)]
    if 10 * body.count(first) < len(body):  # files that were joined repeat their header
        body = [cells for cells in body if cells != first]
    if first == list(map(str, range(len(first)))) and len(first) > 1:  # the names in a UAI model
        return True
    filled = [(cell, {row[place] for row in body}) for place, cell in enumerate(first) if cell]
    alike = sum(cell in below or _is_among_numbers(cell, below) for cell, below in filled)
    return 2 * alike <= len(filled)


def _is_among_numbers(cell: str, below: set[str]) -> bool:
    numbers = [float(text.replace(",", ".")) for text in (cell, *below) if _NUMBER.fullmatch(text)]
    if not _NUMBER.fullmatch(cell) or len(numbers) < 2:
        return False
    low, high = min(numbers[1:]), max(numbers[1:])
    return 2 * low - high - 1 <= numbers[0] <= 2 * high - low + 1
