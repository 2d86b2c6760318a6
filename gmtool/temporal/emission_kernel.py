"""The weights of what steps observe, in each state of a chain."""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t as intp, double

NEVER = cython.declare(double, -np.inf)


def add_densities(
    values: double[:, ::1], own: intp, inputs: intp[::1], node: double[:, ::1], logs: double[:, ::1]
) -> None:
    """Add the log density of a column of ``values`` given some others, which have no gaps, to ``logs`` [step, state].

    ``node`` has a row for each input's weights; then the intercepts, −1 / (2 variance), and the constants.
    """
    count, size = inputs.shape[0], logs.shape[1]
    errors: double[::1] = np.empty(size)
    with cython.nogil:
        for step in range(values.shape[0]):
            value = values[step, own]
            if value != value:
                continue
            for state in range(size):
                errors[state] = value - node[count, state]
            for at in range(count):
                value = values[step, inputs[at]]
                for state in range(size):
                    errors[state] -= value * node[at, state]
            for state in range(size):
                logs[step, state] += errors[state] * errors[state] * node[count + 1, state] + node[count + 2, state]


def shift_rows(logs: double[:, ::1], least: double, shifted: double[:, ::1], peaks: double[::1]) -> None:
    """Find each row's peak, and its logarithms less that. One that is finite is raised to ``least``."""
    with cython.nogil:
        for row in range(logs.shape[0]):
            peak: double = NEVER
            for state in range(logs.shape[1]):
                peak = max(logs[row, state], peak)
            peaks[row] = peak
            for state in range(logs.shape[1]):
                shifted[row, state] = max(logs[row, state] - peak, least) if logs[row, state] > NEVER else NEVER
