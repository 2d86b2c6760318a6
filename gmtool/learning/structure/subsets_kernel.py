"""The loops of the exact search, over sets of variables as bit masks."""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t as intp, double, uchar

from gmtool.arrays import Flags

_NEVER = cython.declare(double, -np.inf)


def undominated(masks: intp[::1], scores: double[::1], best: double[::1]) -> Flags:
    """Flag the sets that beat all their subsets. The masks ascend, and include every subset of each."""
    flags: uchar[::1] = np.zeros(masks.shape[0], np.uint8)
    with cython.nogil:
        for entry in range(masks.shape[0]):
            mask = rest = masks[entry]
            within: double = _NEVER
            while rest:
                within = max(within, best[mask ^ (rest & -rest)])
                rest &= rest - 1
            flags[entry], best[mask] = scores[entry] > within, max(within, scores[entry])
    return np.asarray(flags).view(np.bool_)


def fill_block(
    totals: double[::1], block: intp, starts: intp[::1], masks: intp[::1], scores: double[::1], best: double[:, ::1]
) -> None:
    """Find the best graph's score on each set of one block, whose sets differ only in their low bits.

    ``best`` has room for each variable's best score with parents from each set of the block.
    """
    width = best.shape[1]
    high = block * width
    with cython.nogil:
        for child in range(best.shape[0]):
            bit: intp = 1 << child
            if bit >= width and not high & bit:
                continue
            best[child, :] = _NEVER
            for entry in range(starts[child], starts[child + 1]):
                if (masks[entry] & ~high) < width:
                    low = masks[entry] & (width - 1)
                    best[child, low] = max(best[child, low], scores[entry])
            step: intp = 1
            while step < width:
                for pair in range(width // (2 * step)):
                    for low in range(2 * step * pair, 2 * step * pair + step):
                        best[child, low + step] = max(best[child, low + step], best[child, low])
                step *= 2
            if bit >= width:
                for low in range(width):
                    totals[high + low] = max(totals[high + low], totals[high - bit + low] + best[child, low])
        for low in range(width):
            last: intp = 0
            while low >> last:
                if low >> last & 1:
                    total = totals[high + low - (1 << last)] + best[last, low]
                    totals[high + low] = max(totals[high + low], total)
                last += 1
