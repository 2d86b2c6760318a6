"""Reading a sheet's rows in terms of variables, some of which are real."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from gmtool.arrays import Floats
from gmtool.errors import InputError, quoted
from gmtool.learning.coding import Cells, Unseen
from gmtool.model.data import MISSING, Data
from gmtool.model.hybrid import LARGEST
from gmtool.model.sheet import Column, Sheet
from gmtool.model.variables import Variable, Variables

_LARGEST_CELL = LARGEST / 1e10  # so that a sum of squares is a float too


@dataclass(frozen=True, eq=False)
class RealCells(Cells):
    """A real variable's cell is a number or a gap, and anything else is refused."""

    ready: Mapping[str, Floats] = field(default_factory=dict)  # columns that never were text: each row's number
    _read: dict[str, Floats] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, cells: Cells) -> "RealCells":
        return cls(cells.sheet, cells.markers, cells.decimal, cells.weight_column)

    @classmethod
    def of_data(cls, data: Data) -> "RealCells":
        """In the sheet, a real variable's column says only where its gaps are."""
        codes, ready = data.codes.copy(), {}
        for variable in data.real_places:
            values = ready[data.variables[variable].name] = data.values([variable])[0]
            codes[variable] = np.where(np.isnan(values), MISSING, 0)
        variables = Variables(one if one.states else Variable(one.name, ("0",)) for one in data.variables)
        return cls(Sheet.of(Data(variables, codes, data.weights)), (), ".", ready=ready)

    def numbers(self, column: Column) -> Floats:
        if column.name not in self._read:
            self._read[column.name] = super().numbers(column)
        return self._read[column.name]

    def coded(self, variables: Variables, hidden: Collection[str] = ()) -> tuple[Data, list[Unseen]]:
        real = [variable.name for variable in variables if not variable.states]
        if clash := next((one.name for one in variables if one.states and one.name in self.ready), None):
            raise InputError(f"{quoted(clash)} is real in the rows, and cannot be taken as discrete")
        stand_ins = Variables(one if one.states else Variable(one.name, ("",)) for one in variables)
        states, unseen = super().coded(stand_ins, {*hidden, *real})
        columns = {column.name: column for column in self.sheet.columns if column.name not in hidden}
        reals = np.full((len(real), len(self.sheet)), np.nan)
        for own, name in zip(reals, real, strict=True):
            if name in columns:
                own[:] = self.ready[name] if name in self.ready else self._values(columns[name])
                if (np.abs(own) > _LARGEST_CELL).any():
                    raise InputError(f"{quoted(name)} holds a number beyond ±{_LARGEST_CELL:g}, which is the limit")
        return Data(variables, states.codes, states.weights, reals), unseen

    def _values(self, column: Column) -> Floats:
        numbers = self.numbers(column)
        for place in np.flatnonzero(np.isnan(numbers) & (column.counts() > 0)).tolist():
            if not self.is_gap(text := column.texts[place]):
                cause = f"{quoted(column.name)} is real, and {quoted(text)} is not a number"
                raise self.error(f"{cause}; if it marks a gap, name it with --missing", column, text)
        return numbers[column.codes]


def coded(cells: Cells, variables: Variables, hidden: Collection[str] = ()) -> tuple[Data, list[Unseen]]:
    return (cells if isinstance(cells, RealCells) else RealCells.of(cells)).coded(variables, hidden)
