"""Rows as the steps of sequences, for ``track`` and ``learn``."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gmtool.api.clock import Clock, clock_of
from gmtool.api.names import as_known
from gmtool.api.rows import Dialect, Rows, label_of_rows
from gmtool.arrays import Flags, Ints
from gmtool.errors import InputError, quoted, suggestion, warn
from gmtool.hybrid.cells import RealCells
from gmtool.learning.numbers import number_name
from gmtool.model.data import Data, code_type
from gmtool.model.sheet import Column, Sheet
from gmtool.model.variables import Variables
from gmtool.temporal.steps import Steps

Columns = Rows | Mapping[str, ArrayLike]  # a mapping has each column's texts or numbers, with None or NaN for a gap
SEQUENCE_NAMES = ("sequence", "seq")
BLANK_ROWS = "a blank row counts as a step that observes nothing, since no column tells the steps apart"
_DENSE = 1 << 16  # whole numbers within this range are coded without a sort


def label_of_columns(rows: Columns) -> str | None:
    return None if isinstance(rows, Mapping) else label_of_rows(rows)


def cells_of(
    rows: Columns, dialect: Dialect, threads: int | None, texts: Collection[str], reals: Collection[str]
) -> RealCells:
    """Arrays of floats stay numbers, unless they are among ``texts``; those of integers do if they are ``reals``."""
    if isinstance(rows, Data):
        pairs = enumerate(rows.variables)
        given = {
            one.name: Column(one.name, ["", *one.states], rows.codes[v] + 1) if one.states else rows.values([v])[0]
            for v, one in pairs
        }
    elif isinstance(rows, Mapping):
        given = {str(name): np.asarray(own) for name, own in rows.items()}
    else:
        return RealCells.of(dialect.cells(rows, threads))
    shapes = {(own.codes if isinstance(own, Column) else own).shape for own in given.values()}
    if len(shapes) != 1 or len(shape := shapes.pop()) != 1 or not shape[0]:
        raise InputError("the columns must be lists of one length, and not empty")
    columns, ready = [], {}
    for name, own in given.items():
        is_text = name in texts or (name in SEQUENCE_NAMES and name not in reals)
        if isinstance(own, Column):
            columns.append(own)
        elif not is_text and (own.dtype.kind == "f" or (own.dtype.kind in "iu" and name in reals)):
            ready[name] = own
            columns.append(Column(name, ["0", ""], np.isnan(own).view(np.int8)))
        else:
            columns.append(_as_text(name, own))
    return RealCells(Sheet(columns), (), ".", ready=ready)


def _as_text(name: str, values: NDArray[Any]) -> Column:
    if (
        values.dtype.kind == "f"
        and np.abs(values).max() < 2**53
        and ((whole := values.astype(np.intp)) == values).all()
    ):
        values = whole
    if values.dtype.kind in "iu" and (high := int(values.max())) - (low := int(values.min())) < _DENSE:
        return Column(
            name, list(map(str, range(low, high + 1))), np.subtract(values, low, dtype=np.intp) if low else values
        )
    if values.dtype.kind == "O":
        values = np.array(["" if value is None or value != value else str(value) for value in values])
    distinct, codes = np.unique(values, return_inverse=True)
    spelt = (lambda value: number_name(value) if value == value else "") if values.dtype.kind == "f" else str
    return Column(name, list(map(spelt, distinct.tolist())), codes)


class Position(NamedTuple):
    """How far a stream has got."""

    label: str
    step: int


class Series:
    """Puts each sequence's rows together, in order. In a stream, ``after`` is where the rows before ended."""

    def __init__(
        self,
        cells: RealCells,
        sequence: str | None,
        names: Collection[str],
        *,
        is_stream: bool = False,
        after: Position | None = None,
    ) -> None:
        self.cells, sheet = cells, cells.sheet
        known = [column.name for column in sheet.columns]
        if sequence is None:
            sequence = next((own for own in known if own.casefold() in SEQUENCE_NAMES and own not in names), None)
        self.column = None if sequence is None else sheet.column(as_known(sequence, known))
        self.places: Ints | None = None  # each row's step, unless they are alike
        self.length, self.has_blanks = len(sheet), False
        self.labels, self.starts = [""], np.zeros(1, np.intp)
        if self.column is not None:
            self._group(self.column, is_stream)
        elif all(name in names for name in known) and (blanks := sheet.blanks()) is not None:
            self.places = np.cumsum(blanks[: len(sheet)] + 1) - 1
            self.length, self.has_blanks = int(self.places[-1]) + 1, True
        clock = clock_of(cells, [*names, self.column and self.column.name])
        self.clock = clock.name if clock and self._follows(clock, is_stream) else None
        self.earlier = after.step if after and after.label == self.labels[0] else 0  # steps of the first sequence
        self.fresh: Flags = np.zeros(self.length + 1, np.bool_)
        self.fresh[self.starts], self.fresh[0], self.fresh[-1] = True, not self.earlier, not is_stream

    def _group(self, column: Column, is_stream: bool) -> None:
        self.starts = np.append(0, np.flatnonzero(column.codes[1:] != column.codes[:-1]) + 1)
        codes = column.codes[self.starts]
        if len(set(codes.tolist())) < len(codes) and not is_stream:
            first_rows = np.full(len(column.texts), len(column.codes))
            first_rows[codes[::-1]] = self.starts[::-1]
            order = np.argsort(first_rows[column.codes], kind="stable")
            self.places = np.argsort(order)
            self._group(column._replace(codes=column.codes[order]), is_stream)
            return
        self.labels = [column.texts[code] for code in codes.tolist()]
        if "" in self.labels:
            assert self.column is not None
            raise self.cells.error(f"{quoted(column.name)} is blank, so this row is of no sequence", self.column, "")

    def _follows(self, clock: Clock, is_stream: bool) -> bool:
        """Turn round sequences that are newest first, and refuse any other that goes back in time.

        Return False if the column is no clock after all.
        """
        places = np.arange(self.length) if self.places is None else self.places
        rows, within = np.argsort(places, kind="stable"), np.diff(self.sequence_of) == 0
        strides = [np.diff(times[rows])[within] for times in clock.readings]
        name, later_rows = quoted(clock.name), rows[1:][within]
        if not any((own >= 0).all() for own in strides):
            if any((own < 0).all() for own in strides) and not is_stream:
                warn(f"{name} runs backwards, so the rows are taken from last to first")
                self.places = (self.starts + np.append(self.starts[1:], self.length) - 1)[
                    self.sequence_of[places]
                ] - places
            elif clock.is_certain:
                cause = (
                    f"{name} goes back in time; sort the rows, oldest first, or tell sequences apart with --sequence"
                )
                raise InputError(cause, line=self.cells.sheet.line_of(int(later_rows[(strides[0] < 0).argmax()])))
            else:
                return False
        sizes = np.abs(strides[0])
        if clock.is_count and sizes.any() and not is_stream and sizes.max() > 1.5 * sizes[sizes > 0].min():
            warn(f"{name} skips, and each row is still one step; give a step that observes nothing a row of its own")
        return True

    def steps(self, variables: Variables, used: Collection[str], is_strict: bool = True) -> Steps:
        """Unless it is strict, a text that is no state counts as a gap."""
        data, unseen = self.cells.coded(variables, variables.numbers.keys() - set(used))
        if unseen and is_strict:
            row, name, text = unseen[0]
            states = variables[variables.number(name)].states
            cause = f"at {self.place_of(self.step_of(row))}, {quoted(name)} has no state {quoted(text)}"
            raise InputError(cause + suggestion(text, states), line=self.cells.sheet.line_of(row))
        values = np.empty((len(data), 0)) if data.reals is None else np.ascontiguousarray(data.reals.T)
        steps = Steps(data.codes, values, self.fresh[: len(data) + 1])
        return steps if self.places is None else steps.spread(self.places, self.length)._replace(fresh=self.fresh)

    def texts(self, name: str) -> Column:
        """Return a column in the order of the steps."""
        column = self.cells.sheet.column(name)
        if self.places is None:
            return column
        codes = np.full(self.length, -1, code_type(len(column.texts)))
        codes[self.places] = column.codes
        return column._replace(codes=codes)

    def step_of(self, row: int) -> int:
        return row if self.places is None else int(self.places[row])

    def line_of(self, step: int) -> int | None:
        rows = [step] if self.places is None else np.flatnonzero(self.places == step).tolist()
        return self.cells.sheet.line_of(rows[0]) if rows else None

    def place_of(self, step: int, later: int = 0) -> str:
        """Name a step, or one some way after it, for a message."""
        label = self.labels[self.sequence_of[step]]
        return f"step {self.numbers[step] + later:,}" + (f" of the sequence {quoted(label)}" if self.column else "")

    @cached_property
    def sequence_of(self) -> Ints:
        return np.repeat(np.arange(len(self.starts)), np.diff(self.starts, append=self.length))

    @cached_property
    def numbers(self) -> Ints:
        """Each step's number in its sequence, from 1."""
        return np.arange(1, self.length + 1) - self.starts[self.sequence_of] + self.earlier * (self.sequence_of == 0)

    @property
    def end(self) -> Position:
        return Position(self.labels[-1], int(self.numbers[-1]))


def renamed(cells: RealCells, names: Collection[str]) -> RealCells:
    """Give a column the name of a variable that differs only in letter case, unless that has a column of its own."""
    absent = set(names) - {column.name for column in cells.sheet.columns}
    new = {column.name: as_known(column.name, absent) for column in cells.sheet.columns if column.name not in names}
    if len(set(new.values())) < len(new):
        return cells
    columns = [column._replace(name=new.get(column.name, column.name)) for column in cells.sheet.columns]
    ready = {new.get(name, name): values for name, values in cells.ready.items()}
    return replace(cells, sheet=replace(cells.sheet, columns=columns), ready=ready)


def unused_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name
