"""State-space models by maximum likelihood: L-BFGS on the Kalman filter's likelihood, with differences for slopes."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats
from gmtool.model.state_space import Matrices
from gmtool.stream.job import Job
from gmtool.temporal.descent import Point, descended
from gmtool.temporal.linear import States, in_sequence, kalman
from gmtool.temporal.steps import Steps

_WIDEST = 25.0  # the logarithm of the factor by which a standard deviation may move
_HOPELESS = 1e10  # the cost of a model that overflows
_PIECE = 1 << 16


class Family(NamedTuple):
    """Models as a function of some free numbers, each of the order of one."""

    matrices: Callable[[Floats], Matrices]
    start: Floats


def with_free_variances(model: Matrices) -> Family:
    """Scale each noise that is not zero. The correlations, and all else, stay."""
    is_free = np.append(np.diag(model.transition_covariance), np.diag(model.observation_covariance)) > 0

    def matrices(numbers: Floats) -> Matrices:
        scales = np.ones(len(is_free))
        scales[is_free] = np.exp(numbers.clip(-_WIDEST, _WIDEST))
        moves, errors = (np.outer(part, part) for part in np.split(scales, [len(model.transition)]))
        return model._replace(
            transition_covariance=moves * model.transition_covariance,
            observation_covariance=errors * model.observation_covariance,
        )

    return Family(matrices, np.zeros(is_free.sum()))


def local_level(values: Floats) -> Family:
    one, nil = np.ones((1, 1)), np.zeros(1)
    variance = one * np.mean(np.diff(values[~np.isnan(values)]) ** 2) / 3
    return with_free_variances(Matrices(one, nil, variance, one, nil, variance, nil, 0 * one, np.ones(1, np.bool_)))


def free(values: Floats, size: int) -> Family:
    """Any model of this many states with independent errors. A change of basis makes Q the identity, and the start is
    what 128 steps from zero lead to. The first guess takes the principal components of windows for the states.
    """
    centres, scales, seen = np.nanmean(values, axis=0), np.nanstd(values, axis=0), values.shape[1]
    units = np.nan_to_num((values - centres) / scales)[:_PIECE]
    windows = np.hstack([np.roll(units, -lag, axis=0) for lag in range(-(-size // seen) + 2)])
    states = windows @ np.linalg.eigh(windows.T @ windows)[1][:, -size:]
    shocks = states[1:] - states[:-1] @ np.linalg.lstsq(states[:-1], states[1:])[0]
    states = states @ np.linalg.inv(np.linalg.cholesky(shocks.T @ shocks / len(shocks) + 1e-6 * np.eye(size))).T
    transition, loadings = np.linalg.lstsq(states[:-1], states[1:])[0].T, np.linalg.lstsq(states, units)[0].T
    errors = np.log(np.maximum(np.std(units - states @ loadings.T, axis=0), 0.1))

    def matrices(numbers: Floats) -> Matrices:
        moves, weights, offsets, deviations = np.split(numbers, np.cumsum([size * size, seen * size, seen]))
        power, spread, nil = moves.reshape(size, size), np.eye(size), np.zeros(size)
        for _ in range(7):
            power, spread = power @ power, spread + power @ spread @ power.T
        noise = np.diag((scales * np.exp(deviations.clip(-_WIDEST, _WIDEST))) ** 2)
        seeing = scales[:, None] * weights.reshape(seen, size), centres + scales * offsets, noise
        return Matrices(moves.reshape(size, size), nil, np.eye(size), *seeing, nil, (spread + spread.T) / 2, nil > 0)

    return Family(matrices, np.concatenate([transition, loadings, np.zeros(seen), errors], axis=None))


def fitted(family: Family, steps: Steps, iterations: int, job: Job) -> Iterator[Point]:
    """``steps`` has a value for each state, which is NaN, and then for each output."""
    count = np.count_nonzero(~np.isnan(steps.values))
    origin = log_likelihood(family.matrices(family.start), steps, job)

    def cost(numbers: Floats) -> float:
        with np.errstate(all="ignore"):
            gain = (log_likelihood(family.matrices(numbers), steps, job) - origin) / count
        return min(-gain, _HOPELESS) if np.isfinite(gain) else _HOPELESS

    return descended(cost, family.start, iterations, "3-point" if len(family.start) < 10 else "2-point", 1e-12)


def log_likelihood(model: Matrices, steps: Steps, job: Job) -> float:
    """This skips the dynamic network, which would cost more to build than a short series does to filter."""
    if not all(np.isfinite(matrix).all() for matrix in model):
        return -np.inf
    size, seen = model.observation.shape[::-1]
    both, flat = np.vstack([np.eye(size), model.observation]), np.eye(size)[:, model.is_diffuse]
    errors = np.vstack([np.zeros((size, seen)), _root(model.observation_covariance)])

    def mode(mean: Floats, weights: Floats, covariance: Floats, diffuse: Floats) -> Floats:
        centre = both @ mean + np.append(np.zeros(size), model.observation_offset)
        return np.column_stack([centre, both @ weights, both @ _root(covariance), errors, both @ diffuse]).T

    first = mode(model.start_mean, 0 * model.transition, model.start_covariance, flat)
    dynamics = np.array([mode(model.transition_offset, model.transition, model.transition_covariance, 0 * flat), first])
    states, total = States(np.zeros((2, size)), np.zeros((2, size + flat.shape[1], size))), 0.0
    for span in steps.pieces(_PIECE // size, whole_sequences=False):
        _, values, fresh = steps.between(*span)
        run = kalman(
            dynamics, np.arange(size), values, fresh[:-1].astype(np.intp), in_sequence(fresh), states, False, job
        )
        states.means[1:], states.roots[1:] = run.states(1)
        total += run.logs.sum()
    return float(total)


def _root(covariance: Floats) -> Floats:
    scales = np.sqrt(np.diag(covariance))
    sizes = np.outer(scales, scales)
    values, vectors = np.linalg.eigh(covariance / np.where(sizes > 0, sizes, 1.0))
    return scales[:, None] * vectors * np.sqrt(values.clip(0))
