"""First guesses at the missing cells, from which EM and the search for a graph start."""

import numpy as np

from gmtool.arrays import Floats, Ints, totals
from gmtool.learning.scores import Parents
from gmtool.model.data import Data

_CLUSTERED_ROWS = 5000
_ROUNDS = 10
_SEEDS_TRIED = 4


def guessed(data: Data, parents: Parents, attempt: int, random: np.random.Generator) -> Data:
    """Fill each gap with a random one of its column's cells, and each hidden variable by clustering its real children.

    Every third attempt deals the hidden states out at random instead, which suits a mixture of regressions.
    """
    codes, reals = data.codes.copy(), data.values(list(data.real_places))
    for column in (*(codes[v] for v in np.flatnonzero(data.sizes)), *reals):
        is_gap = np.isnan(column) if column.dtype.kind == "f" else column < 0
        if not is_gap.all():
            column[is_gap] = random.choice(column[~is_gap], is_gap.sum())
    for hidden in np.flatnonzero((data.sizes > 0) & (codes[:, 0] < 0)).tolist():
        points = reals[[place for child, place in data.real_places.items() if hidden in parents[child]]]
        if len(points) and attempt % 3 < 2:
            codes[hidden] = _clusters(points, int(data.sizes[hidden]), random)
        else:
            codes[hidden] = random.integers(data.sizes[hidden], size=len(data))
    return Data(data.variables, codes, data.weights, reals)


def _clusters(values: Floats, count: int, random: np.random.Generator) -> Ints:
    """k-means on standard scores, from greedy k-means++ seeds (Arthur and Vassilvitskii, 2007)."""
    scales = values.std(axis=1)
    points = (values.T - values.mean(axis=1)) / np.where(scales > 0, scales, 1)
    some = points[random.permutation(len(points))[:_CLUSTERED_ROWS]]
    centres, distances = some[:1], ((some - some[0]) ** 2).sum(axis=1)
    while len(centres) < count:
        seeds = some[random.choice(len(some), _SEEDS_TRIED, p=distances / distances.sum() if distances.any() else None)]
        nearer = np.minimum(distances, ((some - seeds[:, None]) ** 2).sum(axis=2))
        best = nearer.sum(axis=1).argmin()
        centres, distances = np.vstack([centres, seeds[best]]), nearer[best]
    for _ in range(_ROUNDS):
        members = _nearest(some, centres)
        sizes = np.bincount(members, minlength=count)[:, None]
        sums = np.column_stack([totals(members, column, count) for column in some.T])
        centres = np.where(sizes > 0, sums / sizes.clip(1), centres)
    return _nearest(points, centres)


def _nearest(points: Floats, centres: Floats) -> Ints:
    return np.asarray(((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1))
