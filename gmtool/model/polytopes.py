"""The vertices of credal sets that are given by intervals or by linear constraints."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints, starts_of
from gmtool.errors import InputError
from gmtool.model.credal_network import interval_rows, vertex_rows
from gmtool.model.credal_sets import TOLERANCE, BadRow, CredalSets

MOST_VERTICES = 2000  # of one set, where they have to be worked out
MOST_VERTEX_ENTRIES = 1 << 24  # over the vertices of one table
_NOISE = 1e-15
# Constraints are met exactly if they can be. Rounded equalities may leave nothing, and are then given this much room.
_ALLOWANCES = (0.0, 1e-12, 1e-9, 1e-7, TOLERANCE)


class TooManyVertices(InputError):
    def __init__(self, cause: str = f"a credal set has over {MOST_VERTICES:,} vertices, which is the limit") -> None:
        super().__init__(cause)


class Vertices(NamedTuple):
    """Distributions whose hull is each row's set. A few may be repeated, or lie inside it."""

    points: Floats  # [vertex, state]
    starts: Ints  # where each row's points start

    def rows(self) -> list[Floats]:
        return np.split(self.points, self.starts[1:-1])

    @property
    def counts(self) -> Ints:
        return np.diff(self.starts)

    def picked(self, picks: Ints | int) -> Floats:
        """Return the table, as [row, state], in which each row is its vertex of that number."""
        return self.points[self.starts[:-1] + picks]


class Constraints(NamedTuple):
    """The distributions p with matrix · p ≤ bounds."""

    matrix: Floats
    bounds: Floats


def vertices_of(sets: CredalSets, size: int) -> Vertices:
    """Return the vertices of sets that all have ``size`` entries."""
    if sets.has_vertices:
        points, starts = sets.vertex_values.reshape(-1, size), sets.vertex_starts // size
    elif sets.ceiling is sets.floor:
        points, starts = sets.floor.reshape(-1, size), np.arange(len(sets) + 1)
    else:
        points, starts = interval_vertices(sets.floor.reshape(-1, size), sets.ceiling.reshape(-1, size))
    if not sets.contamination:
        return Vertices(points, starts)
    _check_entries(points.size * size)
    mixed = (1 - sets.contamination) * points[:, None] + sets.contamination * np.eye(size)
    return Vertices(mixed.reshape(-1, size), starts * size)


def interval_vertices(lower: Floats, upper: Floats) -> Vertices:
    """Return the vertices of reachable intervals, given as [row, state]."""
    size, widths, spare = lower.shape[1], upper - lower, np.maximum(1 - lower.sum(axis=1), 0)
    if (widths >= spare[:, None] - _NOISE).all():  # simplices: any one state can take all that is spare
        _check_entries(lower.size * size)
        points = lower[:, None] + widths[:, None] * np.eye(size)
        return Vertices(points.reshape(-1, size), np.arange(0, lower.size + 1, size))
    rows, entries = [], 0
    for row in zip(lower.tolist(), upper.tolist(), spare.tolist(), strict=True):
        rows.append(_corners(*row))
        _check_entries(entries := entries + size * len(rows[-1]))
    return Vertices(np.array([point for row in rows for point in row]), starts_of(list(map(len, rows))))


def _check_entries(entries: int) -> None:
    if entries > MOST_VERTEX_ENTRIES:
        raise TooManyVertices(f"a table's vertices have over {MOST_VERTEX_ENTRIES:,} entries, which is the limit")


def _corners(lower: list[float], upper: list[float], spare: float) -> list[list[float]]:
    """At a vertex, every state but at most one is at an end of its interval."""
    loose = [state for state in range(len(lower)) if upper[state] > lower[state]]
    corners, waiting, visits = list[list[float]](), [(lower, spare, 0)], 0
    while waiting:
        point, left, first = waiting.pop()
        if len(corners) > MOST_VERTICES or (visits := visits + 1) > 4 * MOST_VERTICES:
            raise TooManyVertices
        _check_entries((len(corners) + len(waiting) + len(loose)) * len(lower))
        if left <= _NOISE:
            corners.append(point)
            continue
        for place, state in enumerate(loose):
            room = upper[state] - point[state]
            if room > left + _NOISE:
                corners.append([*point[:state], point[state] + left, *point[state + 1 :]])
            elif place >= first:
                waiting.append(([*point[:state], upper[state], *point[state + 1 :]], left - room, place + 1))
    return corners or [upper]  # rounding left the uppers a hair short of one


def constrained_rows(rows: Sequence[Constraints], size: int) -> CredalSets:
    """Return the sets that the constraints allow: as intervals if each bounds one state, and else as vertices."""
    if all((np.count_nonzero(row.matrix, axis=1) == 1).all() for row in rows):
        lower, upper = np.zeros((len(rows), size)), np.ones((len(rows), size))
        for number, (matrix, bounds) in enumerate(rows):
            for (line, state), bound in zip(np.argwhere(matrix).tolist(), bounds.tolist(), strict=True):
                if (weight := float(matrix[line, state])) > 0:
                    upper[number, state] = min(upper[number, state], bound / weight)
                else:
                    lower[number, state] = max(lower[number, state], bound / weight)
        if (lower <= upper).all():
            return interval_rows(lower, upper, size)
    found = []
    for number, row in enumerate(rows):
        try:
            corners = next(filter(None, (_cut_simplex(row, size, allowance) for allowance in _ALLOWANCES)), None)
        except TooManyVertices as error:
            raise BadRow(number, error.cause) from None
        if corners is None:
            raise BadRow(number, "no distribution meets the constraints")
        found.append(np.array(corners))
    return vertex_rows(found, size)


def _cut_simplex(constraints: Constraints, size: int, allowance: float) -> list[list[float]]:
    """Cut the simplex by one half-space after another, with a new vertex wherever the plane meets an edge.

    The arithmetic is in whole numbers, so flat and degenerate sets need no tolerance.
    Fukuda and Prodon (1996), "Double description method revisited".
    """
    if size > MOST_VERTICES:
        raise TooManyVertices
    # A vertex is a multiple of its distribution, with a bit set for each constraint that it meets with equality.
    corners = [([int(i == state) for i in range(size)], (1 << size) - 1 - (1 << state)) for state in range(size)]
    lines = zip(constraints.matrix.tolist(), constraints.bounds.tolist(), strict=True)
    for bit, (weights, bound) in enumerate(lines, start=size):
        *whole, limit, room = _whole_numbers([*weights, bound, allowance * max(map(abs, weights))])
        slacks = [sum(x * (limit + room - weight) for x, weight in zip(ray, whole, strict=True)) for ray, _ in corners]
        sides = list(zip(corners, slacks, strict=True))
        kept = [(ray, tight | (slack == 0) << bit) for (ray, tight), slack in sides if slack >= 0]
        outside = [side for side in sides if side[1] < 0]
        for (inner, inner_tight), gain in (side for side in sides if side[1] > 0):
            for (outer, outer_tight), loss in outside:
                shared = inner_tight & outer_tight
                if shared.bit_count() >= size - 2 and sum(tight & shared == shared for _, tight in corners) == 2:
                    ray = [gain * far - loss * near for near, far in zip(inner, outer, strict=True)]
                    divisor = math.gcd(*ray)
                    kept.append(([x // divisor for x in ray], shared | 1 << bit))
            if len(kept) > MOST_VERTICES:
                raise TooManyVertices
        corners = kept
    return [[x / total for x in ray] for ray, _ in corners for total in [sum(ray)]]


def _whole_numbers(numbers: list[float]) -> list[int]:
    """Return one multiple of all the numbers, each taken as the decimal that was typed."""
    from decimal import Decimal

    ratios = [Decimal(repr(number)).as_integer_ratio() for number in numbers]
    scale = math.lcm(*(denominator for _, denominator in ratios))
    return [numerator * (scale // denominator) for numerator, denominator in ratios]
