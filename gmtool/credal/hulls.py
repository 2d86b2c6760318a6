"""Which of some non-negative points are needed to span their convex hull, or their cone."""

import numpy as np

from gmtool.arrays import Floats, Ints

_FEW = 24  # points that are not worth loading Qhull for
_MOST_DIMENSIONS = 5  # beyond which a hull has too many facets
_FLAT = 1e-13
_MOST_SPREAD = 1e9  # of one coordinate; past this, a point that is inside only by rounding might matter


def spanning(points: Floats, conic: bool) -> Ints:
    """Return the numbers of the extreme points, and perhaps of others. With ``conic``, only directions count."""
    numbers = np.flatnonzero(points.any(axis=1)) if conic else np.arange(len(points))
    if len(numbers) < 3:
        return numbers
    scaled = points[numbers] / np.maximum(points.max(axis=0), 1e-300)
    if points.shape[1] == 1 + conic:
        with np.errstate(divide="ignore", over="ignore"):
            return numbers[_ends(scaled[:, 0] / scaled[:, 1] if conic else scaled[:, 0])]
    if conic:
        scaled /= scaled.sum(axis=1, keepdims=True)
    if len(numbers) <= _FEW or ((scaled > 0) & (scaled < 1 / _MOST_SPREAD)).any():
        return numbers[_distinct(scaled)]
    centred = scaled - scaled.mean(axis=0)
    axes, lengths, _ = np.linalg.svd(centred, full_matrices=False)
    whitened = axes[:, lengths > _FLAT * len(numbers) ** 0.5]
    if whitened.shape[1] <= 1:
        return numbers[_ends(axes[:, 0])]
    if whitened.shape[1] > _MOST_DIMENSIONS:
        return numbers[_distinct(scaled)]
    from scipy.spatial import ConvexHull, QhullError

    try:
        return numbers[ConvexHull(whitened).vertices]
    except QhullError:
        return numbers[_distinct(scaled)]


def _ends(line: Floats) -> list[int]:
    return list({int(line.argmin()), int(line.argmax())})


def _distinct(points: Floats) -> Ints:
    order = np.lexsort(points.T)
    return order[np.r_[True, (points[order[1:]] != points[order[:-1]]).any(axis=1)]]
