"""Drawing sequences forwards, one variable after another."""

from __future__ import annotations

import cython
from cython import Py_ssize_t as intp, double, uchar


def walk(
    nodes: intp[:, :, ::1],
    parents: intp[:, ::1],
    tables: double[::1],
    fresh: uchar[::1],
    noise: double[:, ::1],
    values: double[:, ::1],
) -> None:
    """Fill ``values`` [1 + step, variable], whose first row is the step before.

    ``nodes`` [is fresh, place] holds a variable, its number of states, the start of its table and its range of
    ``parents``. A parent is a lag, a variable, and its stride in the table, or 0 if it is real; those come last.
    A discrete row is cumulative, and its noise uniform. A real row is the weights, the intercept and the deviation.
    """
    with cython.nogil:
        for step in range(noise.shape[0]):
            kind: intp = fresh[step]
            for place in range(nodes.shape[1]):
                variable, size = nodes[kind, place, 0], nodes[kind, place, 1]
                entry: intp = nodes[kind, place, 2]
                total: double = 0.0
                for parent in range(nodes[kind, place, 3], nodes[kind, place, 4]):
                    value: double = values[step + 1 - parents[parent, 0], parents[parent, 1]]
                    if parents[parent, 2]:
                        entry += parents[parent, 2] * cython.cast(intp, value)
                    else:
                        total, entry = total + tables[entry] * value, entry + 1
                if size:
                    state: intp = 0
                    while state < size - 1 and tables[entry + state] <= noise[step, variable]:
                        state += 1
                    values[step + 1, variable] = state
                else:
                    values[step + 1, variable] = total + tables[entry] + tables[entry + 1] * noise[step, variable]
