"""Array types, and ragged arrays: many short rows stored end to end, with the offset at which each row starts."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]


def starts_of(lengths: Sequence[int] | Ints) -> Ints:
    """Return where each row starts, and last where the final row ends."""
    starts = np.zeros(len(lengths) + 1, np.intp)
    np.cumsum(lengths, out=starts[1:], dtype=np.intp)
    return starts


def owners(starts: Ints) -> Ints:
    """Return the row that each item belongs to."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def rows_of(items: NDArray[Any], starts: Ints) -> list[list[Any]]:
    flat = items.tolist()
    return [flat[start:stop] for start, stop in pairwise(starts.tolist())]


def row_sums(items: NDArray[Any], starts: Ints) -> NDArray[Any]:
    """Return the sum of each row. No row may be empty."""
    return np.add.reduceat(items, starts[:-1])


def normalised_rows(weights: Floats, starts: Ints) -> Floats:
    """Return each row divided by its sum."""
    return weights / np.repeat(row_sums(weights, starts), np.diff(starts))


def log(weights: Floats) -> Floats:
    """Return natural logarithms, with -inf for zero and no warning about it."""
    with np.errstate(divide="ignore"):
        return np.log(weights)
