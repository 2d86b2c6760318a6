"""The column that says when each row was observed. It only checks the order: a row is always one step."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats
from gmtool.hybrid.cells import RealCells
from gmtool.model.sheet import Column

_COUNTS = ("year", "step")
_DATES = ("date", "datetime", "timestamp")
_PERHAPS = ("time", "t", "period", "month", "week", "day")  # such numbers may come round again, or be what is measured
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d %b %Y", "%b %d, %Y", "%Y-%m")
_HOURS = ("", " %H:%M", " %H:%M:%S", "T%H:%M:%S", "T%H:%M:%SZ")
_BY_CHANCE = 8  # fewer measurements than this may fall all the way without being a clock


class Clock(NamedTuple):
    name: str
    readings: list[Floats]  # each row's time, in each way that the column can be read: 1/2/2000 has two
    is_count: bool
    is_certain: bool


def clock_of(cells: RealCells, taken: Collection[str | None]) -> Clock | None:
    """Return the first column, other than those ``taken``, that has a clock's name and a time in every row."""
    for column in cells.sheet.columns:
        if (name := column.name.casefold()) not in (*_COUNTS, *_DATES, *_PERHAPS) or column.name in taken:
            continue
        numbers = cells.ready[column.name] if column.name in cells.ready else cells.numbers(column)[column.codes]
        if np.isnan(numbers).any():
            if readings := _dates(column):
                return Clock(column.name, readings, is_count=False, is_certain=True)
        elif name not in _PERHAPS or len(numbers) >= _BY_CHANCE:
            return Clock(column.name, [numbers], is_count=name not in _DATES, is_certain=name not in _PERHAPS)
    return None


def _dates(column: Column) -> list[Floats]:
    if not any(map(str.isdigit, first := column.texts[column.codes[0]])):
        return []
    import pyarrow.compute

    def seconds(texts: list[str], spelling: str) -> Floats:
        times = pyarrow.compute.strptime(texts, spelling, "s", error_is_null=True)
        return np.asarray(times.cast("int64").to_numpy(zero_copy_only=False), np.float64)

    spellings = [day + hour for day in _DAYS for hour in _HOURS if not np.isnan(seconds([first], day + hour)[0])]
    readings = [seconds(column.texts, spelling)[column.codes] for spelling in spellings]
    return [times for times in readings if not np.isnan(times).any()]
