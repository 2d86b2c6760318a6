from itertools import permutations

import numpy as np
import pytest

from gmtool.model.credal_sets import BadRow, CredalSets


def corners(lower, upper):
    """Every vertex of an interval set: for each order of the entries, raise them in turn."""
    found = []
    for order in permutations(range(len(lower))):
        point = lower.copy()
        for entry in order:
            point[entry] += min(upper[entry] - lower[entry], 1 - point.sum())
        found.append(point)
    return np.array(found)


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("epsilon", [0, 0.3])
def test_intervals_and_their_vertices_agree_with_enumeration(seed, epsilon):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 5, 4)
    centres = [random.dirichlet(np.ones(size)) for size in sizes]
    lower = [centre * random.choice([0, 0.5, 1], len(centre)) for centre in centres]
    upper = [np.minimum(1, centre + random.choice([0, 0.1, 1], len(centre))) for centre in centres]
    hulls = list(map(corners, lower, upper))
    starts, columns, function = np.cumsum([0, *sizes]), random.integers(0, 6, sizes.sum()), random.normal(size=6)
    mixed = [np.vstack([(1 - epsilon) * hull + epsilon * unit for unit in np.eye(hull.shape[1])]) for hull in hulls]
    values = [hull @ function[row] for hull, row in zip(mixed, np.split(columns, starts[1:-1]), strict=True)]

    for plain in (
        CredalSets.from_intervals(starts, columns, np.concatenate(lower), np.concatenate(upper)),
        CredalSets.from_vertices(starts, columns, list(map(len, hulls)), np.concatenate(hulls, axis=None).clip(0)),
    ):
        sets = plain.contaminated(epsilon)
        least = [row.min() for row in values]
        assert sets.lower_expectation(function) == pytest.approx(least)
        assert sets.upper_expectation(function) == pytest.approx([row.max() for row in values])
        assert np.add.reduceat(sets.minimiser(function) * function[columns], starts[:-1]) == pytest.approx(least)
        assert sets.lower == pytest.approx(np.concatenate([hull.min(axis=0) for hull in mixed]))
        assert sets.upper == pytest.approx(np.concatenate([hull.max(axis=0) for hull in mixed]))
        assert sets.take([3, 0, 3]).lower_expectation(function) == pytest.approx(np.take(least, [3, 0, 3]))


def test_a_long_row_is_sorted():
    function = np.random.default_rng(0).normal(size=500)
    sets = CredalSets.from_intervals([0, 500], np.arange(500), np.zeros(500), np.full(500, 0.01))
    assert sets.lower_expectation(function) == pytest.approx(np.sort(function)[:100].mean())


@pytest.mark.parametrize(
    ("lower", "upper", "cause"),
    [
        ([0.6, 0.2], [0.5, 0.9], r"\[0.6, 0.5\] is empty"),
        ([0.6, 0.6], [0.7, 0.7], "lower probabilities sum to 1.2"),
        ([0.1, 0.1], [0.2, 0.2], "upper probabilities sum to 0.4"),
        ([0.1, np.nan], [1, 1], "nan is not a probability"),
    ],
)
def test_an_empty_set_names_its_row(lower, upper, cause):
    with pytest.raises(BadRow, match=cause) as caught:
        CredalSets.from_intervals([0, 1, 3], [0, 0, 1], [1, *lower], [1, *upper])
    assert caught.value.row == 1


def test_a_bad_vertex_names_its_row():
    with pytest.raises(BadRow, match=r"sum to 0\.9") as caught:
        CredalSets.from_vertices([0, 2, 4], [0, 1, 0, 1], [2, 1], [1, 0, 0, 1, 0.5, 0.4])
    assert caught.value.row == 1
