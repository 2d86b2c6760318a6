"""Array types, and ragged arrays: many short rows stored end to end, with the offset at which each row starts."""

from collections.abc import Iterable, Sequence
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
    np.asarray(lengths).cumsum(out=starts[1:], dtype=np.intp)
    return starts


def owners(starts: Ints) -> Ints:
    """Return the row that each item belongs to."""
    return np.arange(len(starts) - 1).repeat(starts[1:] - starts[:-1])


def rows_of(items: NDArray[Any], starts: Ints) -> list[list[Any]]:
    flat = items.tolist()
    return [flat[start:stop] for start, stop in pairwise(starts.tolist())]


def row_sums(items: NDArray[Any], starts: Ints) -> NDArray[Any]:
    """Return the sum of each row. No row may be empty."""
    return np.add.reduceat(items, starts[:-1])


def totals(groups: NDArray[Any], weights: Floats, length: int = 0) -> Floats:
    """Return the total weight of each group."""
    return np.bincount(groups, weights, length).astype(np.float64, copy=False)


def normalised_rows(weights: Floats, starts: Ints) -> Floats:
    """Return each row divided by its sum."""
    return weights / np.repeat(row_sums(weights, starts), np.diff(starts))


def offsets(sizes: Iterable[int], strides: Iterable[int]) -> Ints:
    """Return the place of each combination of states along some axes of a flat table, the last axis fastest."""
    places = np.zeros(1, np.intp)
    for size, stride in zip(sizes, strides, strict=True):
        places = (places[:, None] + np.arange(size) * stride).ravel()
    return places


def strides_of(scope: Sequence[int], sizes: Ints) -> dict[int, int]:
    """Return how far apart each variable's states are in a flat table over the scope."""
    strides, stride = {}, 1
    for variable in reversed(scope):
        strides[variable] = stride
        stride *= int(sizes[variable])
    return strides


def log(weights: Floats) -> Floats:
    """Return natural logarithms, with -inf for zero and no warning about it."""
    with np.errstate(divide="ignore"):
        return np.log(weights)


def log_sum(logs: Floats) -> Any:
    """Return log Σ exp over the first axis. On many entries this is several times as fast as ``np.logaddexp``."""
    if len(logs) == 1 or logs.size < 200:
        total = logs[0] if len(logs) == 1 else np.logaddexp.reduce(logs)
    else:
        peaks = np.maximum(logs.max(axis=0), -1e308)
        total = log(np.exp(logs - peaks).sum(axis=0)) + peaks
    return total if logs.ndim > 1 else float(total)
