"""The statistics of tests of independence, from the counts of a crossed table."""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t as intp, bint, double
from cython.cimports.libc.math import log

from gmtool.arrays import Floats


def statistics(
    table: double[:, :, ::1], contexts: intp[::1], states: intp, firsts: intp[::1], sizes: intp[::1], is_g2: bint
) -> Floats:
    """Return the statistics, and then the degrees of freedom. A test is of ``sizes`` items from ``firsts`` on."""
    results: double[:, ::1] = np.zeros((2, firsts.shape[0]))
    rows: double[::1] = np.empty(states)
    with cython.nogil:
        for test in range(firsts.shape[0]):
            first, stop = firsts[test], firsts[test] + sizes[test]
            for place in range(contexts.shape[0]):
                context = contexts[place]
                total: double = 0.0
                filled_rows: intp = 0
                for state in range(states):
                    rows[state] = 0.0
                    for item in range(first, stop):
                        rows[state] += table[context, state, item]
                    total += rows[state]
                    filled_rows += rows[state] > 0
                if filled_rows < 2:
                    continue
                results[1, test] -= filled_rows - 1
                for item in range(first, stop):
                    column: double = 0.0
                    for state in range(states):
                        column += table[context, state, item]
                    if column > 0:
                        results[1, test] += filled_rows - 1
                    for state in range(states):
                        results[0, test] += _term(table[context, state, item], rows[state] / total * column, is_g2)
    return np.maximum(results, 0.0)


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _term(count: double, expected: double, is_g2: bint) -> double:
    if expected == 0 or (is_g2 and count == 0):
        return 0.0
    return 2 * count * log(count / expected) if is_g2 else (count - expected) * (count - expected) / expected
