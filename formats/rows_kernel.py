"""Rows of states as text."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t as intp, p_const_uchar, uchar

from gmtool.arrays import starts_of

Code: Any = cython.fused_type(cython.schar, cython.short, cython.int)
_TILE = cython.declare(intp, 8)  # bytes that are copied at once; a label's surplus is overwritten by the next


def joined(codes: Code[:, ::1], labels: list[list[bytes]]) -> memoryview:
    """Return, row after row, labels[column][codes[column, row] + 1] for each column. Label 0 is a missing cell's."""
    flat = [label for own in labels for label in own]
    text: bytes = b"".join(flat) + bytes(_TILE)
    data: p_const_uchar = text
    first: intp[::1] = starts_of(list(map(len, labels))) + 1
    starts: intp[::1] = starts_of(list(map(len, flat)))
    size: intp = 0
    with cython.nogil:
        for column in range(codes.shape[0]):
            for row in range(codes.shape[1]):
                label = first[column] + codes[column, row]
                size += starts[label + 1] - starts[label]
    out: uchar[::1] = np.empty(size + _TILE, np.uint8)
    at: intp = 0
    with cython.nogil:
        for row in range(codes.shape[1]):
            for column in range(codes.shape[0]):
                label = first[column] + codes[column, row]
                start, length = starts[label], starts[label + 1] - starts[label]
                for tile in range((length + 7) // 8):
                    for byte in range(8):
                        out[at + 8 * tile + byte] = data[start + 8 * tile + byte]
                at += length
    return np.asarray(out)[:size].data
