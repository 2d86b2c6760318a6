"""First guesses at the missing cells, from which EM and the search for a graph start."""

import numpy as np

from gmtool.arrays import Floats, Ints, totals
from gmtool.learning.scores import Parents
from gmtool.model.data import Data

_CLUSTERED_ROWS = 5000
_ROUNDS = 10
_SEEDS_TRIED = 4
_FIRST_TRIES = 5  # of k-means, for the first start; the others take one each, so that they differ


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
            codes[hidden] = _clusters(points, int(data.sizes[hidden]), 1 if attempt else _FIRST_TRIES, random)
        else:
            codes[hidden] = random.integers(data.sizes[hidden], size=len(data))
    return Data(data.variables, codes, data.weights, reals)


def _clusters(values: Floats, count: int, tries: int, random: np.random.Generator) -> Ints:
    scales = values.std(axis=1)
    points = (values.T - values.mean(axis=1)) / np.where(scales > 0, scales, 1)
    some = points[random.permutation(len(points))[:_CLUSTERED_ROWS]]
    found = (_centres(some, count, random) for _ in range(tries))
    return _nearest(points, min(found, key=lambda own: ((some - own[_nearest(some, own)]) ** 2).sum()))


def _centres(some: Floats, count: int, random: np.random.Generator) -> Floats:
    """k-means, from greedy k-means++ seeds (Arthur and Vassilvitskii, 2007)."""
    centres = some[[random.integers(len(some))]]
    distances = ((some - centres) ** 2).sum(axis=1)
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
    return centres


def _nearest(points: Floats, centres: Floats) -> Ints:
    return np.asarray(((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1))
