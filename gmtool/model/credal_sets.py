"""Closed convex sets of distributions, many at once. Credal networks and imprecise MDPs are made of these."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gmtool.arrays import Flags, Floats, Ints, row_sums, starts_of
from gmtool.errors import InputError
from gmtool.model.credal_sets_kernel import Adversary, gather, tighten

Columns = NDArray[np.int32]  # narrow, because a sweep over many rows is bound by memory traffic
TOLERANCE = 1e-5  # how far rounding in a file may take a sum from one


class BadRow(InputError):
    """One set of a batch is wrong. A reader catches this to name the row in its file's terms."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


@dataclass(frozen=True, eq=False)
class CredalSets:
    """A batch of sparse rows, each a set of distributions over its own entries. Build one with a class method.

    A row is the convex hull of its vertices if it has any, and else every distribution between ``floor`` and
    ``ceiling``. That set is then mixed with a share ``contamination`` of any distribution over the row's entries.
    """

    starts: Ints  # where each row's entries start
    columns: Columns  # for each entry, the place in a function that holds its value
    floor: Floats  # each entry's reachable bounds before contamination; one and the same array if all rows are points
    ceiling: Floats
    vertex_starts: Ints  # where each row's vertices start in ``vertex_values``; empty if no row has any
    vertex_values: Floats  # vertex after vertex, each with a number for every entry of its row
    contamination: float = 0.0

    @classmethod
    def precise(
        cls, starts: ArrayLike, columns: ArrayLike, probabilities: ArrayLike, tolerance: float = TOLERANCE
    ) -> "CredalSets":
        """Return sets of one distribution each. Rows within ``tolerance`` of summing to one are normalised."""
        starts, columns = _layout(starts, columns)
        points = _distributions(_numbers(probabilities, len(columns)), starts, tolerance)
        return cls(starts, columns, points, points, np.empty(0, np.intp), np.empty(0))

    @classmethod
    def from_intervals(
        cls, starts: ArrayLike, columns: ArrayLike, lower: ArrayLike, upper: ArrayLike, tolerance: float = TOLERANCE
    ) -> "CredalSets":
        """Return the sets {p : lower ≤ p ≤ upper, Σp = 1}, with each bound tightened to one that some p reaches.

        de Campos, Huete and Moral (1994), "Probability intervals: a tool for uncertain reasoning".
        """
        starts, columns = _layout(starts, columns)
        floor, ceiling = _numbers(lower, len(columns)).copy(), _numbers(upper, len(columns)).copy()
        for bounds in (floor, ceiling):
            _require_probabilities(bounds, starts, tolerance)
        if (entry := _first(floor > ceiling)) is not None:
            raise BadRow(_owner(starts, entry), f"the interval [{floor[entry]:g}, {ceiling[entry]:g}] is empty")
        least, most = row_sums(floor, starts), row_sums(ceiling, starts)
        if (row := _first(least > 1 + tolerance)) is not None:
            raise BadRow(row, f"the lower probabilities sum to {least[row]:.9g}, so no distribution fits them")
        if (row := _first(most < 1 - tolerance)) is not None:
            raise BadRow(row, f"the upper probabilities sum to {most[row]:.9g}, so no distribution fits them")
        tighten(starts, floor, ceiling, least, most)
        ceiling = floor if np.array_equal(floor, ceiling) else ceiling
        return cls(starts, columns, floor, ceiling, np.empty(0, np.intp), np.empty(0))

    @classmethod
    def from_vertices(
        cls, starts: ArrayLike, columns: ArrayLike, counts: ArrayLike, vertices: ArrayLike, tolerance: float = TOLERANCE
    ) -> "CredalSets":
        """Return convex hulls. Row i has ``counts[i]`` distributions, and ``vertices`` holds them all end to end."""
        starts, columns = _layout(starts, columns)
        counts = np.asarray(counts, np.intp)
        if counts.shape != (len(starts) - 1,):
            raise InputError("each credal set needs a count of its vertices")
        if (row := _first(counts < 1)) is not None:
            raise BadRow(row, "a credal set needs at least one distribution")
        widths = np.diff(starts)
        vertex_starts = starts_of(counts * widths)
        each = starts_of(np.repeat(widths, counts))
        try:
            values = _distributions(_numbers(vertices, vertex_starts[-1]), each, tolerance)
        except BadRow as error:
            raise BadRow(_owner(starts_of(counts), error.row), error.cause) from None
        entries = np.arange(len(values)) + np.repeat(np.repeat(starts[:-1], counts) - each[:-1], np.diff(each))
        floor, ceiling = np.ones(len(columns)), np.zeros(len(columns))
        np.minimum.at(floor, entries, values)
        np.maximum.at(ceiling, entries, values)
        if np.array_equal(floor, ceiling):
            return cls(starts, columns, floor, floor, np.empty(0, np.intp), np.empty(0))
        return cls(starts, columns, floor, ceiling, vertex_starts, values)

    def contaminated(self, epsilon: float) -> "CredalSets":
        """Return {(1 − ε)p + εq}, for p in each set and q any distribution over that row's entries."""
        if not 0 <= epsilon <= 1:
            raise InputError(f"epsilon must lie between 0 and 1, not {epsilon}")
        return replace(self, contamination=self.contamination + epsilon * (1 - self.contamination))

    def with_columns(self, columns: ArrayLike) -> "CredalSets":
        """Return the same sets, looking their values up elsewhere. Entries of a row may share a column."""
        return replace(self, columns=_layout(self.starts, columns)[1])

    def take(self, rows: ArrayLike) -> "CredalSets":
        """Return the given rows, in that order. A row may be taken many times."""
        rows = np.asarray(rows, np.intp)
        starts, entries = gathered(self.starts, rows)
        floor = self.floor[entries]
        ceiling = floor if self.ceiling is self.floor else self.ceiling[entries]
        vertex_starts, places = gathered(self.vertex_starts, rows) if self.has_vertices else (self.vertex_starts,) * 2
        values = self.vertex_values[places]
        return CredalSets(starts, self.columns[entries], floor, ceiling, vertex_starts, values, self.contamination)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def is_precise(self) -> bool:
        return self.ceiling is self.floor and not self.contamination

    @property
    def has_vertices(self) -> bool:
        return len(self.vertex_starts) > 0

    @cached_property
    def lower(self) -> Floats:
        """Each entry's lower probability."""
        if not self.contamination:
            return self.floor
        lower = (1 - self.contamination) * self.floor
        lower[self.starts[:-1][np.diff(self.starts) == 1]] = 1
        return lower

    @cached_property
    def upper(self) -> Floats:
        """Each entry's upper probability."""
        return (1 - self.contamination) * self.ceiling + self.contamination if self.contamination else self.ceiling

    @cached_property
    def width(self) -> int:
        """How long a function must be."""
        return int(self.columns.max(initial=-1)) + 1

    def given_vertices(self, row: int) -> Floats:
        """Return the distributions that a row was made from, before contamination. An interval row has none."""
        span = slice(*self.vertex_starts[row : row + 2]) if self.has_vertices else slice(0)
        return self.vertex_values[span].reshape(-1, self.starts[row + 1] - self.starts[row])

    def lower_expectation(self, function: ArrayLike) -> Floats:
        """Return min Σⱼ pⱼ·function[columnⱼ] over each row's set."""
        return self._extreme(function, 1.0, np.empty(0))

    def upper_expectation(self, function: ArrayLike) -> Floats:
        return self._extreme(function, -1.0, np.empty(0))

    def minimiser(self, function: ArrayLike) -> Floats:
        """Return, entry by entry, a vertex of each row's set that attains the lower expectation."""
        chosen = np.empty(len(self.columns))
        self._extreme(function, 1.0, chosen)
        return chosen

    def _extreme(self, function: ArrayLike, sign: float, chosen: Floats) -> Floats:
        values = np.ascontiguousarray(function, np.float64)
        if values.ndim != 1 or len(values) < self.width:
            raise InputError(f"the function needs a value for each of {self.width} columns")
        expectations = np.empty(len(self))
        Adversary(self).respond(0, len(self), values, sign, expectations, chosen)
        return expectations


def gathered(starts: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """Return the starts of the ragged array made of ``rows``, and where each of its items comes from."""
    starts, rows = np.ascontiguousarray(starts, np.intp), np.ascontiguousarray(rows, np.intp)
    if rows.min(initial=0) < 0:
        raise IndexError("a row's number is negative")
    new_starts = starts_of(starts[1:][rows] - starts[rows])
    items = np.empty(new_starts[-1], np.intp)
    gather(starts, rows, new_starts, items)
    return new_starts, items


def _layout(starts: ArrayLike, columns: ArrayLike) -> tuple[Ints, Columns]:
    starts, columns = np.ascontiguousarray(starts, np.intp), np.asarray(columns)
    if starts.ndim != 1 or not len(starts) or starts[0] != 0 or columns.shape != (starts[-1],):
        raise InputError("the rows' starts do not fit their entries")
    if (row := _first(np.diff(starts) < 1)) is not None:
        raise BadRow(row, "the probabilities sum to 0, not 1")
    if not 0 <= columns.min(initial=0) <= columns.max(initial=0) < 2**31 - 1:
        raise InputError("a column is out of range")
    return starts, np.ascontiguousarray(columns, np.int32)


def _numbers(numbers: ArrayLike, count: int) -> Floats:
    flat = np.ascontiguousarray(numbers, np.float64).reshape(-1)
    if len(flat) != count:
        raise InputError(f"the credal sets need {count} probabilities, not {len(flat)}")
    return flat


def _distributions(numbers: Floats, starts: Ints, tolerance: float) -> Floats:
    _require_probabilities(numbers, starts, tolerance)
    sums = row_sums(numbers, starts)
    if (row := _first(abs(sums - 1) > tolerance)) is not None:
        raise BadRow(row, f"the probabilities sum to {sums[row]:.9g}, not 1")
    divisors = np.repeat(sums, np.diff(starts))
    return np.divide(numbers, divisors, out=divisors)


def _require_probabilities(numbers: Floats, starts: Ints, tolerance: float) -> None:
    if not 0 <= numbers.min(initial=0) <= numbers.max(initial=0) <= 1 + tolerance:
        entry = int(np.argmin((numbers >= 0) & (numbers <= 1 + tolerance)))
        raise BadRow(_owner(starts, entry), f"{numbers[entry]:g} is not a probability")


def _first(flags: Flags) -> int | None:
    return int(flags.argmax()) if flags.any() else None


def _owner(starts: Ints, item: int) -> int:
    return int(np.searchsorted(starts, item, side="right")) - 1
