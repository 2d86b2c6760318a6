"""What ``track`` answers: arrays by name, and rows that are made when they are asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gmtool.api.series import Series, unused_name
from gmtool.arrays import Floats, Ints
from gmtool.model.data import MISSING, Data, code_type
from gmtool.model.variables import Variable, Variables
from gmtool.stream.answer import Answer


@dataclass(frozen=True, kw_only=True)
class Track(Answer):
    """Each array has an entry for each step, sequence after sequence. docs/track.md explains the fields."""

    task: str
    steps: int
    sequences: int
    log_likelihood: float | None  # for viterbi, of the observations and the path together
    details: dict[str, float] | None = None
    variables: Variables = field(repr=False)  # those that are reported
    probabilities: dict[str, Floats] = field(repr=False)  # [step, state]
    path: dict[str, Ints] = field(repr=False)  # the index of each step's state
    means: dict[str, Floats] = field(repr=False)  # NaN while a diffuse start leaves the variable unknown
    variances: dict[str, Floats] = field(repr=False)
    log_likelihoods: Floats | None = field(repr=False)  # of each step that was given, given those before it
    series: Series | None = field(repr=False)  # None once a stream's rows have been handed over
    kept: Sequence[str] = field(repr=False)
    horizon: int = field(repr=False)

    @cached_property
    def columns(self) -> list[tuple[Variable, Any]]:
        """The columns of the rows: a variable with states has their indices, and any other its numbers."""
        if self.series is None:
            return []
        own: list[tuple[Variable, Any]] = []
        for name, states, _ in self.variables:
            if name in self.path:
                own.append((Variable(name, states), self.path[name]))
            elif states:
                own.append((Variable(name, states), self.probabilities[name].argmax(axis=1)))
                shares = zip(states, self.probabilities[name].T, strict=True)
                own += [(Variable(f"P({name}={state})", ()), share) for state, share in shares]
            else:
                deviations = np.where(np.isnan(self.means[name]), np.nan, np.sqrt(self.variances[name]))
                own += [(Variable(name, ()), self.means[name]), (Variable(f"sd({name})", ()), deviations)]
        index, columns = self._index(self.series), dict[str, tuple[Variable, Any]]()
        for variable, values in (*own, *index):
            name = unused_name(variable.name, columns)
            columns[name] = variable._replace(name=name), values
        return [*list(columns.values())[len(own) :], *list(columns.values())[: len(own)]]

    def _index(self, series: Series) -> list[tuple[Variable, Any]]:
        owners, numbers = series.sequence_of, series.numbers
        if self.horizon:
            ends = np.flatnonzero(series.fresh[1:])
            owners, numbers = (
                owners[ends].repeat(self.horizon),
                (numbers[ends, None] + np.arange(1, self.horizon + 1)).ravel(),
            )
        index = [(Variable(series.column.name, tuple(series.labels)), owners)] if series.column else []
        kept = ((Variable(name, tuple(texts)), codes) for name, texts, codes in map(series.texts, self.kept))
        return [*index, (Variable("step", ()), numbers), *kept]

    def data(self, rows: slice = slice(None)) -> Data:
        """Return the rows, or some of them, as a table."""
        variables, count = Variables(variable for variable, _ in self.columns), len(self.columns[0][1][rows])
        codes = np.full((len(variables), count), MISSING, code_type(max(len(one.states) for one in variables)))
        for own, (variable, values) in zip(codes, self.columns, strict=True):
            if variable.states:
                own[:] = values[rows]
        reals = np.array([values[rows] for variable, values in self.columns if not variable.states], np.float64)
        return Data(variables, codes, None, reals)

    def cells(self, rows: slice = slice(None)) -> list[list[Any]]:
        """Return each column's texts or numbers, with None for what is unknown."""

        def plain(variable: Variable, values: Any) -> list[Any]:
            if variable.states:
                return np.array([*variable.states, None], object)[values].tolist()
            cells = values.astype(object)
            cells[np.isnan(values)] = None
            return cells.tolist()

        return [plain(variable, values[rows]) for variable, values in self.columns]

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        names = [variable.name for variable, _ in self.columns]
        return [dict(zip(names, row, strict=True)) for row in zip(*self.cells(), strict=True)]

    def summary(self) -> dict[str, Any]:
        return super().as_dict()

    def as_dict(self) -> dict[str, Any]:
        return {"rows": self.rows} | self.summary()
