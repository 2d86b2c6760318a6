"""The rows that ``learn`` and ``predict`` take: a file, a sheet that was read from one, or coded data."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from gmtool import formats
from gmtool.api.names import Names, each_of
from gmtool.errors import InputError, UsageError, listed, quoted, warn
from gmtool.formats import PathLike
from gmtool.learning.coding import MARKERS, Cells, Unseen
from gmtool.model.data import Data
from gmtool.model.sheet import Sheet
from gmtool.model.variables import Variables

Rows = PathLike | Sheet | Data
_UNSEEN_SHOWN = 5


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How a file of rows is written. What is None is found from the file."""

    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    missing: Names = None  # the markers of a missing cell, in place of the usual ones; a blank always is one
    weights: str | None = None  # the column that says how many times each row counts
    encoding: str = "utf-8"

    def cells(self, rows: Rows, threads: int | None) -> Cells:
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"the decimal mark is '.' or ',', not {quoted(str(self.decimal))}")
        if isinstance(rows, Data):
            return Cells(Sheet.of(rows), (), ".", self.weights)
        if not isinstance(rows, Sheet):
            rows = formats.read_data(
                rows, header=self.header, separator=self.separator, encoding=self.encoding, threads=threads
            )
        markers = MARKERS if self.missing is None else [marker.strip() for marker in each_of(self.missing)]
        return Cells(rows, frozenset(markers), self.decimal, self.weights)


def label_of_rows(rows: Rows | None) -> str | None:
    return None if rows is None or isinstance(rows, Sheet | Data) else formats.label_of(rows)


def warn_of_unseen(unseen: Sequence[Unseen], file: str | None) -> None:
    place = f"{file}: " if file else ""
    for row, variable, text in unseen[:_UNSEEN_SHOWN]:
        warn(f"{place}row {row + 1}: {quoted(variable)} has no state {quoted(text)}, so the cell counts as missing")
    if len(unseen) > _UNSEEN_SHOWN:
        warn(f"{place}{len(unseen) - _UNSEEN_SHOWN:,} more cells hold no known state")


def matched_rows(cells: Cells, variables: Variables) -> tuple[Data, list[Unseen]]:
    """Code the rows for a model. Its variables may lack columns, but not all of them."""
    known = variables.numbers.keys()
    columns = [column.name for column in cells.sheet.columns]
    if known.isdisjoint(columns):
        raise InputError(f"none of the columns ({listed(columns, 4)}) is a variable of the model ({listed(known, 4)})")
    absent = {name.casefold(): name for name in known - set(columns)}
    for name in columns:
        if name not in known and (near := get_close_matches(name.casefold()[:100], absent, 1, 0.85)):
            warn(f"the column {quoted(name)} is not used; did you mean the variable {quoted(absent[near[0]])}?")
    return cells.coded(variables)
