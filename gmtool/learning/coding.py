"""From cells to states: reading a sheet's rows in terms of given variables."""

import math
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Flags, Floats, Ints
from gmtool.errors import InputError, quoted
from gmtool.learning.numbers import bins_holding, intervals_of, number_in, numbers_in
from gmtool.model.data import MISSING, Data, code_type
from gmtool.model.sheet import Column, Sheet
from gmtool.model.variables import Variable, Variables

MARKERS = ("?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL")  # of a missing cell, besides a blank
_UNSEEN = -2
_GLANCE = 1000  # texts of a column that are looked at for its decimal mark
_CLEAR_LEAD = 50  # of one mark over the other, after which no more are looked at


class Unseen(NamedTuple):
    """A cell that is none of its variable's states. It counts as missing."""

    row: int
    variable: str
    text: str


@dataclass(frozen=True, eq=False)
class Cells:
    """A sheet, and the conventions that its cells follow."""

    sheet: Sheet
    markers: Collection[str] = MARKERS
    decimal: str | None = None  # found from the sheet if None
    weight_column: str | None = None

    def is_gap(self, text: str) -> bool:
        return not text or text in self.markers

    def gaps(self, column: Column) -> Flags:
        return np.fromiter(map({"", *self.markers}.__contains__, column.texts), np.bool_, len(column.texts))

    def numbers(self, column: Column) -> Floats:
        """Return the number in each of a column's texts, or NaN. If 1,234 could mean two things, refuse to guess."""
        is_open = not self.decimal and any("," in text or "." in text for text in column.texts)
        mark = self._decimal_mark(column) if is_open else self.decimal or "."
        values = numbers_in(column.texts, mark, len(self.sheet.columns))
        values[self.gaps(column)] = np.nan
        return values

    def _decimal_mark(self, column: Column) -> str:
        if mark := _telling_mark([column]) or self._sheets_mark:
            return mark
        if self.sheet.separator in (",", None):
            return "."
        for text in column.texts[:_GLANCE]:
            if ("," in text or self.sheet.separator == ";") and abs(number_in(text, ".") - number_in(text, ",")) > 0:
                cause = f"{quoted(text)} in {quoted(column.name)} may be thousands or a fraction"
                raise self.error(f"{cause}; name the decimal mark with --decimal", column, text)
        return "."

    @cached_property
    def _sheets_mark(self) -> str | None:
        return _telling_mark(self.sheet.columns)

    def error(self, cause: str, column: Column, text: str) -> InputError:
        row = column.first_row(text)
        line = self.sheet.line_of(row)
        return InputError(cause if line else f"in row {row + 1}, {cause}", line=line)

    @cached_property
    def weights(self) -> Floats | None:
        if self.weight_column is None:
            return self.sheet.weights
        column = self.sheet.column(self.weight_column)
        weights = self.numbers(column)[column.codes]
        if not (is_good := weights >= 0).all():
            text = column.texts[column.codes[is_good.argmin()]]
            raise self.error(f"the weight {quoted(text)} is not a number of zero or more", column, text)
        return weights

    def coded(self, variables: Variables, hidden: Collection[str] = ()) -> tuple[Data, list[Unseen]]:
        """Return the rows as states. A variable that is hidden, or has no column, is missing throughout."""
        columns = {column.name: column for column in self.sheet.columns if column.name not in hidden}
        kind = code_type(max(len(variable.states) for variable in variables))
        codes, unseen = np.full((len(variables), len(self.sheet)), MISSING, kind), list[Unseen]()
        for own, variable in zip(codes, variables, strict=True):
            if not variable.auxiliary and (column := columns.get(variable.name)):
                states = self._states(column, variable)
                states.astype(kind).take(column.codes, out=own, mode="clip")
                if (states == _UNSEEN).any():
                    rows = np.flatnonzero(own == _UNSEEN)
                    unseen += [Unseen(row, variable.name, column.texts[column.codes[row]]) for row in rows.tolist()]
                    own[rows] = MISSING
        return Data(variables, codes, self.weights), sorted(unseen)

    def _states(self, column: Column, variable: Variable) -> Ints:
        """Match each text to a state: by its name, else as a number, else as another spelling."""
        exact = dict.fromkeys(("", *self.markers), MISSING) | {name: at for at, name in enumerate(variable.states)}
        states = np.array([exact.get(text, _UNSEEN) for text in column.texts], np.intp)
        if not (is_open := states == _UNSEEN).any():
            return states
        if (intervals := intervals_of(variable.states)) is not None:
            bins = bins_holding(self.numbers(column), intervals)
            return np.where(is_open & (bins >= 0), bins, states)
        named = numbers_in(variable.states, ".")
        values = self.numbers(column) if np.isfinite(named).any() else np.full(len(states), np.nan)
        by_value, by_letters = _sole(named.tolist()), _sole([folded(state) for state in variable.states])
        for place in np.flatnonzero(is_open).tolist():
            states[place] = by_value.get(values[place], by_letters.get(folded(column.texts[place]), _UNSEEN))
        return states


def folded(text: str) -> str:
    """Return a text without the differences that a hand or a spreadsheet brings in: case, width and a final stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def _sole(keys: Sequence[object]) -> dict[object, int]:
    """Return each key's place, or _UNSEEN for a key that stands twice."""
    places: dict[object, int] = {}
    for place, key in enumerate(keys):
        places[key] = _UNSEEN if key in places else place
    return places


def _telling_mark(columns: Sequence[Column]) -> str | None:
    """Return the decimal mark that most of the cells call for which are a number with only one of the two."""

    def votes() -> Iterator[int]:
        for column in columns:
            for text in column.texts[:_GLANCE]:
                yield math.isnan(number_in(text, ",")) - math.isnan(number_in(text, "."))

    lead = 0
    for vote in votes():
        if abs(lead := lead + vote) >= _CLEAR_LEAD:
            break
    return None if not lead else "." if lead > 0 else ","
