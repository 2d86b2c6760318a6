"""Averaging weighted samples."""

import math

import numpy as np

from gmtool.arrays import Floats, Ints, log
from gmtool.inference.propagation.buckets import Buckets
from gmtool.inference.sampling import rows_kernel
from gmtool.inference.sampling.guide import Codes


def log_mean(logs: Floats) -> float:
    if (top := float(logs.max())) == -math.inf:
        return top
    return top + math.log(np.exp(logs - top).mean())


def state_shares(codes: Codes, log_weights: Floats, starts: Ints) -> Floats:
    """Return the share of the rows' weight that each state of each variable has; all zero if there is no weight."""
    weights = np.exp(log_weights - max(log_mean(log_weights), -1e300)) / len(log_weights)
    return np.concatenate([np.bincount(row, weights, size) for row, size in zip(codes, np.diff(starts), strict=True)])


def and_or_mean(
    buckets: Buckets, codes: Codes, log_arcs: dict[int, Floats], starts: Ints | None
) -> tuple[float, Floats | None]:
    """Return the AND/OR graph sample mean of the weights and, given the states' ``starts``, the marginals.

    Given a context, a subtree is a problem of its own, so its weights are averaged over the rows that share that
    context before they are multiplied into the rest. That is unbiased, and has at most the plain mean's variance.
    Cost: O(rows·variables·width). Gogate and Dechter (2012), "Importance sampling-based estimation over AND/OR
    search spaces".
    """
    values, levels, log_z = dict(log_arcs), {}, 0.0
    for variable, context in buckets.contexts.items():
        own = values.pop(variable)
        numbers, firsts = rows_kernel.group(codes, np.array(context, np.intp))
        np.maximum.at(tops := np.full(len(firsts), -1e300), numbers, own)
        weights = np.exp(own - tops[numbers])
        sums = np.bincount(numbers, weights)
        means = tops + log(sums / np.bincount(numbers))
        if context:
            values[context[0]] = values[context[0]] + means[numbers]
        else:
            log_z += float(means[0])
        if starts is not None:
            levels[variable] = numbers, weights / np.maximum(sums, 1e-300)[numbers]
    if starts is None:
        return log_z, None
    marginals, posterior = np.ones(starts[-1]), dict[int, Floats]()
    for variable, context in reversed(buckets.contexts.items()):
        numbers, shares = levels.pop(variable)
        posterior[variable] = shares * np.bincount(numbers, posterior[context[0]])[numbers] if context else shares
        own = marginals[starts[variable] : starts[variable + 1]]
        own[:] = np.bincount(codes[variable], posterior[variable], len(own))
    return log_z, marginals


class RunningMean:
    """The mean of batches' estimates of Z, by their sizes, and the marginals weighted to match."""

    def __init__(self) -> None:
        self.count, self.log_total = 0, -math.inf
        self.marginals: Floats | None = None

    @property
    def log_z(self) -> float:
        return self.log_total - math.log(self.count)

    def add(self, log_z: float, count: int, marginals: Floats | None) -> None:
        self.count += count
        if log_z == -math.inf:
            return
        self.log_total = float(np.logaddexp(self.log_total, added := log_z + math.log(count)))
        if marginals is not None:
            share = math.exp(added - self.log_total)
            self.marginals = marginals if self.marginals is None else (1 - share) * self.marginals + share * marginals
