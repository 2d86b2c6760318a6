"""A data file's cells as text, before anything is decided about what they mean."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Flags, Floats, Ints
from gmtool.errors import InputError, quoted, suggestion
from gmtool.model.data import Codes, Data

LineFinder = Callable[[int], int | None]  # from a row to its line in the file


class Column(NamedTuple):
    name: str
    texts: list[str]  # each once, without padding; a blank cell is ""
    codes: Codes  # each row's place among the texts

    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.texts))

    def first_row(self, text: str) -> int:
        return int((self.codes == self.texts.index(text)).argmax())


@dataclass(frozen=True, eq=False, repr=False)
class Sheet:
    columns: list[Column]
    has_header: bool = True  # if not, the columns are named V0, V1, ...
    separator: str | None = None  # of a text file
    line_of: LineFinder = lambda row: None  # slow, and meant for messages
    weights: Floats | None = None
    blanks: Callable[[], Ints | None] = lambda: None  # how many blank rows were left out above each row, if any were

    @classmethod
    def of(cls, data: Data) -> "Sheet":
        pairs = zip(data.variables, data.codes, strict=True)
        columns = [Column(one.name, ["", *one.states], codes + 1) for one, codes in pairs]
        for variable in data.real_places:
            values, codes = np.unique(data.values([variable])[0], return_inverse=True)
            texts = [repr(value) if value == value else "" for value in values.tolist()]
            columns[variable] = Column(columns[variable].name, texts, codes)
        return cls(columns, weights=data.weights)

    def column(self, name: str) -> Column:
        for column in self.columns:
            if column.name == name:
                return column
        raise InputError(f"there is no column {quoted(name)}{suggestion(name, (one.name for one in self.columns))}")

    def rows(self, which: Flags) -> "Sheet":
        kept, line_of = np.flatnonzero(which), self.line_of
        columns = [column._replace(codes=column.codes[kept]) for column in self.columns]
        weights = None if self.weights is None else self.weights[kept]
        return replace(self, columns=columns, weights=weights, line_of=lambda row: line_of(int(kept[row])))

    def __len__(self) -> int:
        return len(self.columns[0].codes)

    def __repr__(self) -> str:
        return f"<sheet of {len(self):,} rows and {len(self.columns)} columns>"
