"""Gaussian valuations as systems of linear equations with noise, for many cases at once.

A system is an array [case, equation, variables + 2]: the coefficients a, the right side b, and a mark. The mark SOFT
means a·x = b + N(0, 1). Any other mark means a·x = b exactly, and is the size of the terms that were added up to give
b, against which its rounding is judged.
"""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t as intp, bint, double
from cython.cimports.libc.math import fabs, log, sqrt

from gmtool.arrays import Floats

_SOFT = cython.declare(double, -1.0)
_LOG_ROOT_TWO_PI = cython.declare(double, 0.9189385332046728)
_CANCELLED = cython.declare(double, 1e-13)  # a difference that is this small beside its terms is zero
_AGREED = cython.declare(double, 1e-12)
_NEVER = cython.declare(double, -np.inf)
_UNKNOWN = cython.declare(double, np.nan)


def equation(
    table: double[:, ::1],
    choices: intp[::1],
    sources: list[int],
    columns: list[int],
    values: double[:, ::1],
    weights: double[:, ::1],
) -> Floats:
    """Return the one equation of a node, whose table has the row choices[case], with its known members put in.

    Its members are its inputs and then itself. Each has a row of ``values`` or -1, and a column of the result or -1.
    The cases run through the columns of ``values`` again and again. ``weights`` is as for ``reduced``.
    """
    members: intp = len(sources)
    width: intp = max(columns) + 1
    result = np.zeros((weights.shape[1] if width else 1, 1, width + 2))
    out: double[:, :, ::1] = result
    places: intp[:, ::1] = np.array((sources, columns), np.intp)
    last: intp = -1
    row: intp = 0
    scale: double = 1.0
    constant: double = 0.0
    with cython.nogil:
        for case in range(weights.shape[1]):
            choice, at = choices[case if choices.shape[0] > 1 else 0], case if width else 0
            variance = table[choice, members]
            if choice != last:
                last, scale = choice, 1 / sqrt(variance) if variance > 0 else 1.0
                constant = log(scale) - _LOG_ROOT_TWO_PI if variance > 0 else 0.0
            side: double = table[choice, members - 1]
            size: double = fabs(side)
            for member in range(members):
                coefficient: double = -table[choice, member] if member < members - 1 else 1.0
                value: double = values[places[0, member], row] if places[0, member] >= 0 else _UNKNOWN
                if value == value:
                    side, size = side - coefficient * value, size + fabs(coefficient * value)
                elif places[1, member] >= 0:
                    out[at, 0, places[1, member]] = coefficient * scale
            out[at, 0, width], out[at, 0, width + 1] = side * scale, _SOFT if variance > 0 else size
            weights[0, case] += constant
            if not width:
                _weigh(side * scale, out[0, 0, 1], weights, case)
            row = row + 1 if row + 1 < values.shape[1] else 0
    return result


def reduced(
    left: double[:, :, ::1],
    right: double[:, :, ::1],
    columns: list[int],
    width: intp,
    dropped: intp,
    weights: double[:, ::1],
) -> Floats:
    """Make both systems' equations triangular, and return those without the first ``dropped`` of ``width`` columns.

    ``columns`` holds the new place of each column of ``left`` and then of ``right``. The logarithm of what integrating
    leaves over is added to weights[0], and each exact equation that holds with no variable left adds one to weights[1].
    """
    own: intp = left.shape[1]
    count: intp = own + right.shape[1]
    split: intp = left.shape[2] - 2
    result = np.zeros((weights.shape[1], max(min(count, width) - dropped, 0), width - dropped + 2))
    out: double[:, :, ::1] = result
    work: double[:, ::1] = np.empty((count, width + 2))
    places: intp[::1] = np.array(columns + [0] * width, np.intp)
    pivots: intp = len(columns)  # from here on, ``places`` holds the equation that starts at each column
    with cython.nogil:
        for case in range(weights.shape[1]):
            for column in range(width):
                places[pivots + column] = -1
            for row in range(count):
                if row < own:
                    _load(work, row, left, case, row, places, 0)
                else:
                    _load(work, row, right, case, row - own, places, split)
                _insert(work, row, places, pivots, weights, case)
            filled: intp = 0
            for column in range(width):
                row = places[pivots + column]
                if column < dropped and row < 0:
                    weights[0, case] = _UNKNOWN
                elif column < dropped:
                    weights[0, case] += _LOG_ROOT_TWO_PI * (work[row, width + 1] < 0) - log(fabs(work[row, column]))
                elif row >= 0 and filled < out.shape[1]:
                    for other in range(column, width + 2):
                        out[case, filled, other - dropped] = work[row, other]
                    filled += 1
            for row in range(filled, out.shape[1]):
                out[case, row, width - dropped + 1] = _SOFT
    return result


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _load(
    work: double[:, ::1], row: intp, system: double[:, :, ::1], case: intp, own: intp, places: intp[::1], first: intp
) -> cython.void:
    width, size = work.shape[1] - 2, system.shape[2] - 2
    for column in range(width):
        work[row, column] = 0
    for column in range(size):
        work[row, places[first + column]] = system[case, own, column]
    work[row, width], work[row, width + 1] = system[case, own, size], system[case, own, size + 1]


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _insert(
    work: double[:, ::1], row: intp, places: intp[::1], pivots: intp, weights: double[:, ::1], case: intp
) -> cython.void:
    """Clear a row's entries against the pivots until it becomes one. An exact equation takes a soft one's place."""
    width = work.shape[1] - 2
    for column in range(width):
        if work[row, column] == 0:
            continue
        pivot = places[pivots + column]
        if pivot < 0:
            places[pivots + column] = row
            return
        if work[row, width + 1] >= 0 > work[pivot, width + 1]:
            places[pivots + column], row, pivot = row, pivot, row
        _clear(work, pivot, row, column)
    _weigh(work[row, width], work[row, width + 1], weights, case)


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _clear(work: double[:, ::1], pivot: intp, row: intp, column: intp) -> cython.void:
    """Rotate two equations of one kind (Givens), or substitute an exact one into a soft one."""
    mark = work.shape[1] - 1
    high, low = work[pivot, column], work[row, column]
    rotates: bint = (work[pivot, mark] < 0) == (work[row, mark] < 0)
    cosine: double = 1.0
    sine: double = low / high
    if rotates:
        larger = max(fabs(high), fabs(low))
        high, low = high / larger, low / larger
        length = sqrt(high * high + low * low)
        cosine, sine, work[pivot, column] = high / length, low / length, length * larger
    work[row, column] = 0
    for other in range(column + 1, mark):
        high, low = work[pivot, other], work[row, other]
        rest = cosine * low - sine * high
        work[row, other] = 0 if other < mark - 1 and fabs(rest) < _CANCELLED * fabs(sine * high) else rest
        if rotates:
            work[pivot, other] = cosine * high + sine * low
    if work[row, mark] >= 0:
        high, low, cosine, sine = work[pivot, mark], work[row, mark], fabs(cosine), fabs(sine)
        work[pivot, mark], work[row, mark] = cosine * high + sine * low, cosine * low + sine * high


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _weigh(side: double, mark: double, weights: double[:, ::1], case: intp) -> cython.void:
    """Account for the equation 0 = side."""
    if mark < 0:
        weights[0, case] -= side * side / 2
    elif fabs(side) <= _AGREED * mark:
        weights[1, case] += 1
    else:
        weights[0, case] = _NEVER


def solved(system: double[:, :, ::1]) -> Floats:
    """Solve a square triangular system: return [case, variable, variables + 1], L and then m, of x = m + L·N(0, I)."""
    width: intp = system.shape[2] - 2
    result = np.zeros((system.shape[0], width, width + 1))
    out: double[:, :, ::1] = result
    with cython.nogil:
        for case in range(system.shape[0]):
            for row in range(width - 1, -1, -1):
                if row >= system.shape[1] or system[case, row, row] == 0:
                    out[case, row, width] = _UNKNOWN
                    continue
                out[case, row, row], out[case, row, width] = system[case, row, width + 1] < 0, system[case, row, width]
                for later in range(row + 1, width):
                    for column in range(later, width + 1):
                        out[case, row, column] -= system[case, row, later] * out[case, later, column]
                for column in range(row, width + 1):
                    out[case, row, column] /= system[case, row, row]
    return result
