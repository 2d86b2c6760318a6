"""Assembling a Bayesian network from a file's declarations: the one place that checks tables and words the errors."""

import math
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from gmtool import limits
from gmtool.arrays import Floats, Ints, row_sums, starts_of
from gmtool.errors import InputError, listed, quoted, suggestion, warn
from gmtool.model.dag import Cycle
from gmtool.model.factors import Factors
from gmtool.model.network import Kind, Network
from gmtool.model.variables import Variable, Variables, first_repeat

Place = TypeVar("Place")  # whatever a reader uses to remember a spot in the file

_FLOAT_NOISE = 1e-14  # rows this near to one are left alone, so that writing and reading back changes nothing
_SINGLE_PRECISION = 1e-4
_ROUNDED_DECIMALS = 0.01 + 1e-9


class Rows(Enum):
    """What a format's rows may be."""

    PROBABILITIES = auto()  # rescaled if they nearly sum to one, and otherwise refused
    COUNTS = auto()  # always rescaled
    AS_WRITTEN = auto()  # such as lower or upper bounds


class Family(NamedTuple):
    """A variable and its parents, whose table is yet to be read."""

    scope: list[int]
    shape: list[int]
    name: str

    @property
    def title(self) -> str:
        return f"the table of {quoted(self.name)}"


class NetworkBuilder(Generic[Place]):
    """Declare every variable; then, for each, ask for its ``family`` and ``define`` its table; then ``finish``."""

    def __init__(self, label: str | None, line_of: Callable[[Place], int | None]) -> None:
        self.variables: list[Variable] = []
        self._label, self._line_of = label, line_of
        self._numbers: dict[str, int] = {}
        self._declared_at: list[Place] = []
        self._tables: dict[int, tuple[Family, Floats, Place, Sequence[Place] | Ints | None]] = {}
        self._entries = 0

    def error(self, cause: str, place: Place) -> InputError:
        return InputError(cause, line=self._line_of(place))

    def warn(self, message: str, place: Place) -> None:
        warn(str(InputError(message, file=self._label, line=self._line_of(place))))

    def __contains__(self, name: str) -> bool:
        return name in self._numbers

    def declare(self, variable: Variable, place: Place) -> None:
        if variable.name in self._numbers:
            raise self.error(f"{quoted(variable.name)} is declared twice", place)
        try:
            variable.check()
        except InputError as error:
            raise self.error(error.cause, place) from None
        self._numbers[variable.name] = len(self.variables)
        self.variables.append(variable)
        self._declared_at.append(place)

    def note_stored_observation(self, name: str, property_text: str, place: Place) -> None:
        """Tell the user of JavaBayes' ``observed`` property, which is never applied."""
        if property_text.lstrip('" \t\r\n').startswith("observed"):
            self.warn(f"the file marks {quoted(name)} as observed; that is not applied, so give it as evidence", place)

    def family(self, child: str, parents: Sequence[str], place: Place) -> Family:
        shape = [len(self.variable(name, place).states) for name in (*parents, child)]
        scope = [self._numbers[name] for name in (*parents, child)]
        family = Family(scope, shape, child)
        if scope[-1] in self._tables:
            raise self.error(f"{quoted(child)} has two tables", place)
        if len(set(scope)) < len(scope):
            raise self.error(f"{family.title} mentions {quoted(first_repeat([*parents, child]))} twice", place)
        if len(scope) > limits.TABLE_AXES:
            raise self.error(f"{family.title} is over more than {limits.TABLE_AXES} variables, the limit", place)
        self.check_size(entries := math.prod(family.shape), child, place)
        self._entries += entries
        return family

    def check_size(self, entries: int, child: str, place: Place) -> None:
        if self._entries + entries > limits.TABLE_ENTRIES:
            limit = f"the limit for a model is {limits.TABLE_ENTRIES:,}"
            raise self.error(f"the table of {quoted(child)} has {entries:.3g} entries; {limit}", place)

    def variable(self, name: str, place: Place) -> Variable:
        if name not in self._numbers:
            raise self.error(f"{quoted(name)} is not declared{suggestion(name, self._numbers)}", place)
        return self.variables[self._numbers[name]]

    def checked_rows(self, rows: Floats, what: str, place: Place) -> Floats:
        """Return distributions that are a table's parameters, such as a noisy-MAX's, rescaled to sum to one."""
        if rows.min() < 0 or (slip := _worst_sum(rows)) > _ROUNDED_DECIMALS:
            raise self.error(f"{what} has a row that is no distribution", place)
        if slip > _SINGLE_PRECISION:
            self.warn(f"the rows of {what} were rescaled to sum to 1; one was off by {slip:.2g}", place)
        return rows / rows.sum(axis=1, keepdims=True)

    def row_name(self, family: Family, row: int) -> str:
        """Return words for one row, such as ``the row (hot, rye) of 'Loaf'``."""
        if len(family.scope) == 1:
            return family.title
        states = np.unravel_index(row, family.shape[:-1])
        labels = [self.variables[parent].states[state] for parent, state in zip(family.scope, states, strict=False)]
        return f"the row ({', '.join(labels)}) of {quoted(family.name)}"

    def define(
        self, family: Family, table: Floats, place: Place, row_places: Sequence[Place] | Ints | None = None
    ) -> None:
        """Take a flat table in which the child changes fastest, and the last parent next."""
        if table.size != (wanted := math.prod(family.shape)):
            raise self.error(f"{family.title} has {table.size} numbers, and needs {wanted}", place)
        self._tables[family.scope[-1]] = family, table, place, row_places

    def child_fastest(self, family: Family, table: Floats, place: Place) -> Floats:
        """Reorder a flat table in which the child changes slowest, as in BIF and in XMLBIF 0.2."""
        if len(family.scope) == 1 or table.size != math.prod(family.shape):
            return table
        rows, misread = table.reshape(family.shape[-1], -1).T, table.reshape(-1, family.shape[-1])
        if _worst_sum(rows) > _ROUNDED_DECIMALS >= _worst_sum(misread):
            cause = "sums to one only if the child changes fastest, but in this format it changes slowest"
            raise self.error(f"{family.title} {cause}; it may be transposed, so label its rows", place)
        return rows.ravel()

    def finish(self, name: str = "", rows: Rows = Rows.PROBABILITIES) -> Network:
        if not self.variables:
            raise InputError("the file declares no variables")
        if missing := [number for number in range(len(self.variables)) if number not in self._tables]:
            names = listed(self.variables[number].name for number in missing)
            raise self.error(f"there is no table for {names}; is the file cut short?", self._declared_at[missing[0]])
        tables = [self._tables[number] for number in range(len(self.variables))]
        factors = Factors.of([family.shape[-1] for family, *_ in tables], [(t[0].scope, t[1]) for t in tables])
        self._settle_rows(factors, rows)
        try:
            return Network(Kind.BAYESIAN, Variables(self.variables), factors, name)
        except Cycle as cycle:
            raise self.error(cycle.cause, tables[cycle.nodes[0]][2]) from None

    def _settle_rows(self, factors: Factors, rows: Rows) -> None:
        rows_each = np.diff(factors.table_starts) // factors.sizes
        widths = np.repeat(factors.sizes, rows_each)
        starts = starts_of(widths)

        def describe(row: int) -> tuple[str, Place]:
            child = int(np.searchsorted(starts_of(rows_each), row, side="right")) - 1
            family, _, place, row_places = self._tables[child]
            row -= int(rows_each[:child].sum())
            return self.row_name(family, row), place if row_places is None else row_places[row]

        if factors.values.min() < 0:
            entry = int(np.argmax(factors.values < 0))
            row_name, place = describe(int(np.searchsorted(starts, entry, side="right")) - 1)
            raise self.error(f"{row_name} has the negative entry {factors.values[entry]:g}", place)
        if rows is Rows.AS_WRITTEN:
            return
        with np.errstate(over="ignore"):
            sums = row_sums(factors.values, starts)
        slips = np.abs(sums - 1)
        if (wrong := (sums == 0) | (sums == np.inf) if rows is Rows.COUNTS else slips > _ROUNDED_DECIMALS).any():
            row = int(wrong.argmax())
            row_name, place = describe(row)
            raise self.error(f"{row_name} sums to {sums[row]:.6g}, not 1", place)
        if (worst := slips.max()) > _SINGLE_PRECISION:
            row = int(slips.argmax())
            row_name, place = describe(row)
            self.warn(f"rows were rescaled to sum to 1; {row_name} was furthest off, at {sums[row]:.6g}", place)
        if worst > _FLOAT_NOISE:
            np.divide(factors.values, np.repeat(np.where(slips > _FLOAT_NOISE, sums, 1), widths), out=factors.values)


def _worst_sum(rows: Floats) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        return float(np.abs(rows.sum(axis=1) - 1).max())
