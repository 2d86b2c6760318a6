"""Rows as CSV text."""

import csv
import io
import math
from collections.abc import Iterable, Sequence

from gmtool import formats


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Text stays text in a spreadsheet, and a number that is not finite is an empty cell."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, str):
        return formats.as_cell(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value
