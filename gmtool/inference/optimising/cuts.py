"""Graph cuts: the optimum of an attractive binary model, and expansion moves for a Potts model."""

import math
from collections.abc import Iterator

import numpy as np

from gmtool.arrays import Flags, Floats, Ints, log
from gmtool.inference.optimising.standing import Standing
from gmtool.inference.simplify import Simplified
from gmtool.model.factors import Factors
from gmtool.stream.job import Job

_LARGEST_CAPACITY = 1 << 29  # SciPy's capacities are 32-bit integers
_REFINEMENTS = 6


class Pairwise:
    """A model with no zeros whose factors are over two variables at most, and whose variables all have equal sizes."""

    def __init__(self, factors: Factors) -> None:
        self.factors, self.logs, self.size = factors, log(factors.values), int(factors.sizes.max())
        arity = np.diff(factors.scope_starts)
        self.is_valid = bool(arity.max() <= 2 and factors.values.all() and np.isin(factors.sizes, (1, self.size)).all())
        singles, pairs = np.flatnonzero(arity == 1), np.flatnonzero(arity == 2)
        self.single, self.single_starts = factors.members[factors.scope_starts[singles]], factors.table_starts[singles]
        self.first, self.second = (factors.members[factors.scope_starts[pairs] + side] for side in (0, 1))
        self.pair_starts = factors.table_starts[pairs]

    def suits_cuts(self) -> bool:
        """Whether each pair is attractive: for two states, f₀₀·f₁₁ ≥ f₀₁·f₁₀; for more, a reward for agreeing."""
        if not self.is_valid:
            return False
        tables = self.logs[self.pair_starts[:, None] + np.arange(self.size**2)]
        if self.size == 2:
            return bool((tables @ [1, -1, -1, 1] >= 0).all())
        same = np.eye(self.size, dtype=np.bool_).ravel()
        return bool(
            (tables == np.where(same, tables[:, :1], tables[:, 1:2])).all() and (tables[:, 0] >= tables[:, 1]).all()
        )

    def best_between(self, one: Ints, other: Ints, job: Job) -> tuple[Ints, float]:
        """Return the best assignment that takes each state from ``one`` or ``other``, and what it may fall short by.

        Kolmogorov and Zabih (2004), "What energy functions can be minimized via graph cuts?".
        """
        a, b, c, d = (
            self.logs[self.pair_starts + left[self.first] * self.size + right[self.second]]
            for left in (one, other)
            for right in (one, other)
        )
        gain, count = np.zeros(len(one)), len(one)  # of taking the other state, were there no pairs
        np.add.at(
            gain,
            self.single,
            self.logs[self.single_starts + other[self.single]] - self.logs[self.single_starts + one[self.single]],
        )
        np.add.at(gain, self.first, c - a)
        np.add.at(gain, self.second, d - c)
        nodes, source, sink = np.arange(count), count, count + 1
        tails = np.concatenate([self.first, np.where(gain < 0, source, nodes)])
        heads = np.concatenate([self.second, np.where(gain < 0, nodes, sink)])
        stays, slack = _minimum_cut(
            tails, heads, np.concatenate([np.maximum(a + d - b - c, 0), np.abs(gain)]), count + 2, job
        )
        return np.where(stays[:count], one, other), slack


def _minimum_cut(tails: Ints, heads: Ints, capacities: Floats, count: int, job: Job) -> tuple[Flags, float]:
    """Return the source's side of a cut between the last two nodes, and by how much the cut exceeds the flow.

    Capacities are rounded down to integers, and what is left over is solved again at a finer scale.
    """
    from scipy.sparse import csgraph, csr_array

    left = csr_array((capacities, (tails, heads)), shape=(count, count))
    side = np.arange(count) == count - 2
    slack = float(capacities[tails == count - 2].sum())
    for _ in range(_REFINEMENTS):
        if slack <= 1e-14 * capacities.sum():
            break
        job.advance()
        scale, rounded = _LARGEST_CAPACITY / (2 * slack), left.copy()
        rounded.data = np.floor(np.clip(left.data, 0, 2 * slack) * scale).astype(np.int32)
        flow = csgraph.maximum_flow(rounded, count - 2, count - 1).flow
        side[:] = False
        side[csgraph.breadth_first_order((rounded - flow) > 0, count - 2, return_predecessors=False)] = True
        left = left - flow / scale
        slack = float(side @ (left @ ~side))
    return side, max(slack, 0.0)


def cut(standing: Standing, random: np.random.Generator, job: Job) -> Iterator[bool]:
    """Expansion moves let any set of variables take one label at once (Boykov, Veksler and Zabih, 2001)."""
    factors = standing.factors
    whole = Simplified(factors, np.ones(factors.state_starts[-1], np.bool_), factors.state_starts)
    model = Pairwise(factors)
    if not model.suits_cuts():
        return
    if model.size == 2:
        best, slack = model.best_between(np.zeros_like(factors.sizes), factors.sizes - 1, job)
        standing.offer(whole, best)
        standing.limit(factors.log_value(best) + slack)
        yield False
        return
    value = -math.inf
    while standing.value > value or value == -math.inf:
        value = standing.value + standing.tolerance
        for label in random.permutation(model.size):
            standing.offer(whole, model.best_between(standing.best, np.minimum(label, factors.sizes - 1), job)[0])
            yield False
