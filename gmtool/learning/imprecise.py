"""Intervals in place of estimates."""

import math

import numpy as np

from gmtool.arrays import Floats
from gmtool.learning.parameters import family_counts
from gmtool.learning.scores import Parents
from gmtool.model.credal_network import CredalNetwork
from gmtool.model.data import Data


def credal_network(data: Data, parents: Parents, strength: float, ignore_gaps: bool = False) -> CredalNetwork:
    """Give each row of each table the imprecise Dirichlet model, [n / (N + s), (n + s) / (N + s)] (Walley, 1996).

    Unless gaps are ignored, the intervals also hold the estimates from every way of filling them in: this is the
    bound step of Ramoni and Sebastiani (2001), "Robust learning with missing data".
    """
    padded, lower, upper = family_counts(data if ignore_gaps else data.with_gaps_as_states(), parents), [], []
    for scope, counts in padded:
        low, high = _intervals(counts, data.sizes[list(scope)].tolist(), strength)
        lower.append(low)
        upper.append(high)
    return CredalNetwork.from_intervals(data.variables, parents, lower, upper)


def _intervals(padded: Floats, shape: list[int], strength: float) -> tuple[Floats, Floats]:
    """``padded`` counts a gap as one more state, on the axes that are longer than ``shape`` says."""
    states = shape[-1]
    if states == 1:
        return np.ones(math.prod(shape)), np.ones(math.prod(shape))
    certain, possible = padded[tuple(map(slice, shape))], padded
    for axis, size in enumerate(shape[:-1]):
        known, gaps = np.split(possible, [size], axis)
        possible = known + gaps.sum(axis, keepdims=True)
    strays = (possible[..., :states] - certain).clip(0)  # rows with this state that may or may not be in the context
    unknown = possible[..., states:].sum(axis=-1, keepdims=True) + strength
    total, in_favour = certain.sum(axis=-1, keepdims=True), strays + unknown
    against = strays.sum(axis=-1, keepdims=True) - strays + unknown
    lower = np.divide(certain, total + against, out=np.zeros(shape), where=total > 0)
    return lower, np.divide(certain + in_favour, total + in_favour, out=np.ones(shape), where=total > 0)
