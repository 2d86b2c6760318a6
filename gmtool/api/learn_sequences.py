"""What the learners of sequences share: deciding on the columns, and the answer."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gmtool.api.learn_request import Request
from gmtool.api.loading import any_model, label_of
from gmtool.api.names import as_known, each_of, split_names
from gmtool.api.series import BLANK_ROWS, Columns, Series, cells_of, label_of_columns
from gmtool.errors import InputError, UsageError, blaming, quoted, warn
from gmtool.learning import limits
from gmtool.learning.columns import Reading, Recipe, reading_of
from gmtool.model.data import Data
from gmtool.model.dynamic import DynamicNetwork
from gmtool.model.random_field import RandomField
from gmtool.model.sheet import Column
from gmtool.model.variables import Variable, Variables
from gmtool.stream.answer import Answer, Guarantee
from gmtool.stream.job import Job
from gmtool.temporal.steps import Steps

COLUMN_OPTIONS = ("sequence", "columns", "drop", "numeric", "categorical")
_MOST_SYMBOLS = 100  # whole numbers that count from 0 or 1, and are still taken for symbols


@dataclass(frozen=True, kw_only=True)
class LearnedSequences(Answer):
    """docs/sequences.md explains the fields. ``model`` is the file of rows."""

    network: DynamicNetwork | RandomField = field(repr=False)
    kind: str
    rows: int
    sequences: int
    columns: list[dict[str, Any]]
    edges: list[tuple[str, str]]
    log_likelihood: float | None
    parameters: int
    score: float | None  # BIC
    iterations: int | None = None
    converged: bool = True
    restarts: list[float] | None = None  # the log-likelihood that each reached
    observation_variance: float | None = None
    level_variance: float | None = None


class Material:
    """The sequences to learn from, and what is understood of their columns. With ``any_text``, a column may hold any
    number of different texts, as words do.
    """

    def __init__(
        self, rows: Columns, request: Request, job: Job, reals: Collection[str] = (), any_text: bool = False
    ) -> None:
        if request.weights:
            raise UsageError("the steps of a sequence have no weights")
        self.label, self.job, self.any_text = label_of_columns(rows), job, any_text
        texts = {*split_names(request.categorical, ()), *each_of(request.sequence), *each_of(request.target)}
        self.cells = cells = cells_of(rows, request, job.threads, texts, {*reals, *split_names(request.numeric, ())})
        self.known = [column.name for column in cells.sheet.columns]
        self.named, self.dropped = self._names(request.columns), self._names(request.drop)
        self.numeric, self.categorical = self._names(request.numeric), self._names(request.categorical)
        self.target = request.target and cells.sheet.column(as_known(request.target, self.known)).name
        self.declared = {one.name: one.states for one in rows.variables} if isinstance(rows, Data) else {}
        used = [name for name in self.named or self.known if name not in self.dropped]
        self.series = Series(cells, request.sequence, self.named)
        index = [self.series.column and self.series.column.name, self.series.clock, self.target]
        self.chosen = [name for name in used if name not in index]
        self.readings: list[Reading] = []

    def _names(self, given: Any) -> list[str]:
        return [self.cells.sheet.column(name).name for name in split_names(given, self.known)]

    def variables(self, names: Sequence[str], all_real: bool = False) -> list[Variable]:
        """Decide on these columns, and return the variables of those that are of use."""
        readings = [self._reading(self.cells.sheet.column(name), all_real) for name in names]
        for reading in readings:
            if reading.reason:
                warn(f"the column {quoted(reading.name)} is left out, since {reading.reason}")
        self.readings += readings
        if not (variables := [reading.variable for reading in readings if not reading.reason]):
            raise InputError("no column is left to learn from")
        return variables

    def _reading(self, column: Column, all_real: bool) -> Reading:
        name, counts = column.name, column.counts()
        texts = [
            text for text, count in zip(column.texts, counts, strict=True) if count and not self.cells.is_gap(text)
        ]
        real = Reading(name, "real", (), self._gaps(column))
        if texts and (name in self.cells.ready or name in self.numeric):
            return real
        is_label = name == self.target or name in self.categorical
        is_input = self.any_text and name != self.target and texts
        if is_input and (is_label or np.isnan(self.cells.numbers(column)[counts > 0]).mean() > 0.5):
            return real._replace(type="categorical", states=tuple(sorted(texts)))
        symbols = [name] * (is_label or (not all_real and _are_symbols(texts, len(column.codes))))
        recipe = Recipe(categorical=symbols, states=self.declared, kept=[*self.named, *each_of(self.target)])
        reading = reading_of(column, self.cells, recipe)
        if all_real and reading.states and np.isnan(self.cells.numbers(column)).all() and name not in self.named:
            return reading._replace(type="dropped", states=(), reason="it holds no numbers")
        return real if reading.type == "binned" or (all_real and reading.states) else reading

    def expect(self, variables: Sequence[Variable]) -> None:
        """Take the columns of a given model's variables."""
        for name, states, _ in variables:
            column = self.cells.sheet.column(name)
            if (gaps := self._gaps(column)) == len(column.codes):
                raise InputError(f"{quoted(name)} cannot be used: it is empty")
            self.readings.append(Reading(name, "categorical" if states else "real", states, gaps))

    def _gaps(self, column: Column) -> int:
        return int(column.counts()[list(map(self.cells.is_gap, column.texts))].sum())

    def steps(self, variables: Variables, hidden: Collection[str] = ()) -> Steps:
        used = variables.numbers.keys() - set(hidden)
        # What a blank row means depends on the columns that are used.
        if self.series.column is None and used >= set(self.known):
            self.series = Series(self.cells, None, used)
        if self.series.has_blanks:
            warn(BLANK_ROWS)
        return self.series.steps(variables, used)

    def answer(
        self,
        network: DynamicNetwork | RandomField,
        log_likelihood: float | None,
        parameters: int,
        is_exact: bool = False,
        **fields: Any,
    ) -> LearnedSequences:
        graph, penalty = network.graph, math.log(self.series.length) / 2 * parameters
        return LearnedSequences(
            model=self.label,
            guarantee=Guarantee.EXACT if is_exact else Guarantee.ESTIMATE,
            seconds=self.job.budget.elapsed(),
            network=network,
            kind=network.kind,
            rows=self.series.length,
            sequences=len(self.series.starts),
            columns=[
                {key: value for key, value in one._asdict().items() if value is not None} for one in self.readings
            ],
            edges=sorted((graph.names[a], graph.names[b]) for a, b in (*graph.arcs, *graph.links)),
            log_likelihood=log_likelihood,
            parameters=parameters,
            score=None if log_likelihood is None or isinstance(network, RandomField) else log_likelihood - penalty,
            **fields,
        )


def as_data(variables: Variables, steps: Steps) -> Data:
    return Data(variables, steps.codes, None, steps.values.T)


def starting_model(request: Request, kind: str) -> DynamicNetwork | None:
    if request.start is None:
        return None
    with blaming(label_of(request.start)):
        if not isinstance(model := any_model(request.start, "utf-8"), DynamicNetwork) or model.kind != kind:
            raise InputError(f"--start needs a model of the kind {kind}, and this is {model.described}")
        return model


def hidden_size(request: Request, default: int, most: int = limits.STATES) -> tuple[str, int]:
    """Read ``--hidden NAME=N``, or a bare N."""
    given: Any = request.hidden
    if hasattr(given, "items"):
        given = [f"{name}={size}" for name, size in given.items()]
    texts = [str(given)] if isinstance(given, int) else each_of(given) or [str(default)]
    name, _, size = texts[0].rpartition("=")
    if len(texts) > 1 or not size.strip().isdecimal() or not 1 <= float(size) <= most:
        raise UsageError(f"--model {request.model} takes one --hidden NAME=N, or just N, from 1 to {most:,}")
    return name.strip() or "state", int(size)


def _are_symbols(texts: list[str], rows: int) -> bool:
    if len(texts) > min(_MOST_SYMBOLS, rows / 10):
        return False
    return any(set(texts) == set(map(str, range(first, first + len(texts)))) for first in (0, 1))
