"""Rows as text."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t as intp, p_const_uchar, uchar

Code: Any = cython.fused_type(cython.schar, cython.short, cython.int)
_TILE = cython.declare(intp, 8)  # bytes that are copied at once; a label's surplus is overwritten by the next


def joined(codes: Code[:, ::1], labels: bytes, first: intp[::1], starts: intp[::1]) -> memoryview:
    """Return, row after row, each column's label number first[column] + codes[column, row] + 1.

    The labels stand end to end, and ``starts`` says where. A column's first label is that of a missing cell.
    """
    text: bytes = labels + bytes(_TILE)
    data: p_const_uchar = text
    size: intp = 0
    with cython.nogil:
        for column in range(codes.shape[0]):
            for row in range(codes.shape[1]):
                label = first[column] + codes[column, row] + 1
                size += starts[label + 1] - starts[label]
    out: uchar[::1] = np.empty(size + _TILE, np.uint8)
    at: intp = 0
    with cython.nogil:
        for row in range(codes.shape[1]):
            for column in range(codes.shape[0]):
                label = first[column] + codes[column, row] + 1
                start, length = starts[label], starts[label + 1] - starts[label]
                for tile in range((length + 7) // 8):
                    for byte in range(8):
                        out[at + 8 * tile + byte] = data[start + 8 * tile + byte]
                at += length
    return np.asarray(out)[:size].data
