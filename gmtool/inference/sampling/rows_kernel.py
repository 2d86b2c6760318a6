"""The loops that every sampler shares. Each works on many rows at once, for one variable."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t as intp, double, short, ulonglong

from gmtool.arrays import Floats, Ints
from gmtool.model.factors import Factors

MOST_STATES = 32767
_MIXER = cython.declare(ulonglong, 0x9E3779B97F4A7C15)
_GOLDEN = cython.declare(double, 0.6180339887498949)
_ALL_BITS = cython.declare(ulonglong, 2**64 - 1)
Code: Any = cython.fused_type(cython.schar, cython.short, cython.int)


@cython.final
@cython.cclass
class LogTables:
    """Tables of logarithms, to be looked up for rows of states."""

    sizes: intp[::1]
    scope_starts: intp[::1]
    members: intp[::1]
    table_starts: intp[::1]
    values: double[::1]

    def __init__(self, logs: Factors) -> None:
        self.sizes, self.scope_starts, self.members = logs.sizes, logs.scope_starts, logs.members
        self.table_starts, self.values = logs.table_starts, logs.values

    def add_to(
        self,
        scores: double[:, ::1],
        tables: list[int],
        sign: double,
        free: intp,
        codes: short[:, ::1],
        row_of: intp[::1],
    ) -> None:
        """Add to scores[r, s] the tables' entries for state s of ``free``, and codes[row_of[v], r] for each other v."""
        count, width = scores.shape[0], scores.shape[1]
        index: intp[::1] = np.empty(count, np.intp)
        table: intp
        for table in tables:
            with cython.nogil:
                index[:] = self.table_starts[table]
                stride: intp = 1
                free_stride: intp = 0
                for place in range(self.scope_starts[table + 1] - 1, self.scope_starts[table] - 1, -1):
                    variable = self.members[place]
                    if variable == free:
                        free_stride = stride
                    else:
                        source = row_of[variable]
                        for row in range(count):
                            index[row] += stride * codes[source, row]
                    stride *= self.sizes[variable]
                for row in range(count):
                    for state in range(width):
                        scores[row, state] += sign * self.values[index[row] + state * free_stride]


def group(codes: short[:, ::1], variables: intp[::1]) -> tuple[Ints, Ints]:
    """Number the distinct columns of codes[variables]. Return each column's number, and the first column of each.

    Columns are told apart by a 64-bit hash.
    """
    count = codes.shape[1]
    bits: intp = int(2 * count).bit_length()
    keys: ulonglong[::1] = np.zeros(count, np.ulonglong)
    slots: cython.int[::1] = np.full(1 << bits, -1, np.intc)
    numbers: intp[::1] = np.empty(count, np.intp)
    firsts: intp[::1] = np.empty(count, np.intp)
    groups: intp = 0
    multiplier: ulonglong = _MIXER
    with cython.nogil:
        for index in range(variables.shape[0]):
            multiplier = ((multiplier ^ multiplier >> 29) * _MIXER + 1) & _ALL_BITS | 1
            source = variables[index]
            for row in range(count):
                keys[row] += multiplier * cython.cast(ulonglong, codes[source, row]) & _ALL_BITS
        for row in range(count):
            slot: intp = keys[row] >> cython.cast(ulonglong, 64 - bits)
            while slots[slot] >= 0 and keys[firsts[slots[slot]]] != keys[row]:
                slot = (slot + 1) & (slots.shape[0] - 1)
            if slots[slot] < 0:
                slots[slot], firsts[groups] = groups, row
                groups += 1
            numbers[row] = slots[slot]
    return np.asarray(numbers), np.asarray(firsts)[:groups]


def pick(codes: short[:, ::1], variables: intp[::1], columns: intp[::1], out: short[:, ::1]) -> None:
    """Set out[i, j] = codes[variables[i], columns[j]]."""
    with cython.nogil:
        for index in range(variables.shape[0]):
            source = variables[index]
            for column in range(columns.shape[0]):
                out[index, column] = codes[source, columns[column]]


def exponentiated(scores: double[:, ::1]) -> Floats:
    """Turn each row of logarithms, in place, into weights whose largest is one. A row of -inf becomes zeros."""
    with cython.nogil:
        for row in range(scores.shape[0]):
            top: double = -1e300
            for state in range(scores.shape[1]):
                top = max(top, scores[row, state])
            for state in range(scores.shape[1]):
                scores[row, state] -= top
    weights = np.asarray(scores)
    return np.exp(weights, out=weights)


def shares(weights: double[:, ::1], states: intp[::1]) -> Floats:
    """Return each row's share of weight at its given state, or zero for a row with no weight."""
    result: double[::1] = np.zeros(states.shape[0])
    with cython.nogil:
        for row in range(states.shape[0]):
            total: double = 0.0
            for state in range(weights.shape[1]):
                total += weights[row, state]
            if total > 0:
                result[row] = weights[row, states[row]] / total
    return np.asarray(result)


def draw(cumulative: double[:, ::1], rows: intp[::1], uniform: double[::1]) -> Ints:
    """For each r, draw a column of row ``rows[r]``, which holds running sums of weights. No weight of zero is drawn."""
    drawn: intp[::1] = np.empty(rows.shape[0], np.intp)
    last = cumulative.shape[1] - 1
    with cython.nogil:
        for index in range(rows.shape[0]):
            row = rows[index]
            target = (1 - uniform[index]) * cumulative[row, last]
            low: intp = 0
            high = last
            while low < high:
                middle = (low + high) // 2
                if cumulative[row, middle] < target or cumulative[row, middle] == 0:
                    low = middle + 1
                else:
                    high = middle
            drawn[index] = low
    return np.asarray(drawn)


def thin(mass: double[::1], most: intp, uniform: double) -> tuple[Ints, Floats, bool]:
    """Keep about ``most`` items, so that each one's expected mass is unchanged. Also say whether any was dropped.

    Items above a threshold are kept for certain, which gives the least squared error (Fearnhead and Clifford, 2003).
    The others are laid end to end, and one point in each stretch of the threshold's length picks an item. The points
    move on by the golden ratio, since evenly spaced ones would pick the same state in every context.
    """
    kept: intp[::1] = np.empty(min(most + 1, mass.shape[0]), np.intp)
    kept_mass: double[::1] = np.empty(kept.shape[0])
    count: intp = 0
    with cython.nogil:
        threshold = _threshold(mass, most)
        due = uniform * threshold
        for item in range(mass.shape[0]):
            own = mass[item]
            if own < threshold:
                due, own = due - own, 0
                while due < 0:
                    step = _GOLDEN if uniform + _GOLDEN < 1 else _GOLDEN - 1
                    uniform, due, own = uniform + step, due + (1 + step) * threshold, own + threshold
            if own > 0 and count < kept.shape[0]:
                kept[count], kept_mass[count] = item, own
                count += 1
    return np.asarray(kept)[:count], np.asarray(kept_mass)[:count], bool(threshold > 0)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _threshold(mass: double[::1], most: intp) -> double:
    """Approach from above the c with Σ min(1, mass / c) = most. It is zero if every item can be kept."""
    alive: intp = 0
    threshold: double = 0.0
    for item in range(mass.shape[0]):
        alive += mass[item] > 0
        threshold += mass[item] / most
    if alive <= most:
        return 0
    for _ in range(30):
        certain: intp = 0
        rest: double = 0.0
        for item in range(mass.shape[0]):
            certain += mass[item] >= threshold
            rest += mass[item] * (mass[item] < threshold)
        if certain >= most or rest == 0 or rest / (most - certain) > 0.9 * threshold:
            break
        threshold = rest / (most - certain)
    return threshold


def forward(
    codes: Code[:, ::1], scope: intp[::1], sizes: intp[::1], cumulative: double[::1], uniform: double[::1]
) -> None:
    """Draw the scope's last variable for each row, given its parents, from a table of running sums that end in 1."""
    count, child = codes.shape[1], scope[scope.shape[0] - 1]
    width = sizes[child]
    starts: cython.int[::1] = np.zeros(count, np.intc)
    with cython.nogil:
        stride: cython.int = width
        for place in range(scope.shape[0] - 2, -1, -1):
            parent = scope[place]
            for row in range(count):
                starts[row] += stride * cython.cast(cython.int, codes[parent, row])
            stride *= sizes[parent]
        for row in range(count):
            state: intp = 0
            for earlier in range(width - 1):
                state += cumulative[starts[row] + earlier] <= uniform[row]
            codes[child, row] = state
