"""Linear Gaussian state-space models, as matrices and as the dynamic networks that they stand for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Flags, Floats
from gmtool.errors import InputError
from gmtool.model.dynamic import DynamicNetwork
from gmtool.model.hybrid import LARGEST, Gaussian, chained
from gmtool.model.variables import Variable, Variables


class Matrices(NamedTuple):
    """xₜ = A xₜ₋₁ + a + N(0, Q) and yₜ = C xₜ + c + N(0, R). x₁ is normal, but for its diffuse parts."""

    transition: Floats
    transition_offset: Floats
    transition_covariance: Floats
    observation: Floats
    observation_offset: Floats
    observation_covariance: Floats
    start_mean: Floats
    start_covariance: Floats
    is_diffuse: Flags


def state_space(states: Sequence[str], outputs: Sequence[str], matrices: Matrices, name: str = "") -> DynamicNetwork:
    size, count = len(states), len(states) + len(outputs)
    if max(np.abs(matrix).max() for matrix in matrices) > LARGEST:
        raise InputError(f"a matrix has a number beyond ±{LARGEST:g}, which is the limit")
    known = ~matrices.is_diffuse
    start = np.empty((size, 0)), known * matrices.start_mean, np.outer(known, known) * matrices.start_covariance
    seen = _regressions(*matrices[3:6], range(size), size, "'observation_covariance'")
    return DynamicNetwork.of(
        Variables(Variable(own, ()) for own in (*states, *outputs)),
        [*_regressions(*start, (), 0, "'start_covariance'"), *seen],
        [*_regressions(*matrices[:3], range(count, count + size), 0, "'transition_covariance'"), *seen],
        observed=tuple(range(size, count)),
        diffuse=tuple(np.flatnonzero(matrices.is_diffuse).tolist()),
        name=name,
        kind="state-space",
        matrices=matrices,
    )


def _regressions(
    weights: Floats, offsets: Floats, covariance: Floats, inputs: Sequence[int], first: int, title: str
) -> list[Gaussian]:
    """Make each variable, from number ``first`` on, a regression on the inputs and the variables before it."""
    gains, variances = chained(covariance, title)
    parents, nodes = np.array([*inputs, *range(first, first + len(gains))]), []
    rows = np.hstack([weights - gains @ weights, gains])
    for row, offset, variance in zip(rows, offsets - gains @ offsets, variances, strict=True):
        nodes.append(Gaussian((), tuple(parents[row != 0].tolist()), np.array([[*row[row != 0], offset, variance]])))
    return nodes
