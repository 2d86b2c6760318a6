"""Values as the cells of a CSV file."""

import csv
import math
import re
from collections.abc import Iterable, Sequence
from types import SimpleNamespace

# A spreadsheet runs a cell that starts like a formula. A sign before plain digits, as in -1 or +2_5, is harmless.
_FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?![\d\s.,_+-]*(?:[eE][+-]?\d+)?\Z))")


def as_cell(text: str) -> str:
    """Return text that a spreadsheet will show and not run: an apostrophe goes before what looks like a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_cell(cell: str) -> str:
    """Undo ``as_cell``."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Text stays text in a spreadsheet, and a number that is not finite is an empty cell."""
    lines: list[str] = []
    # Python 3.11 quotes a carriage return only if lines end in one, as they do by default.
    csv.writer(SimpleNamespace(write=lines.append)).writerows(map(_cell, row) for row in rows)
    return "".join(f"{line[:-2]}\n" for line in lines)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return as_cell(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value
