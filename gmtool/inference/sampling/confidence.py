"""Bounds on Z, and on marginals, that hold with a stated probability."""

import math

import numpy as np

from gmtool.arrays import Floats, Ints, row_sums
from gmtool.inference.sampling.means import log_mean

_STAKE = 0.95  # the rest is held back, so that one estimate of zero does not void the bound


def markov_lower_bound(log_estimates: Floats, risk: float) -> float:
    """Return a z that is above Z with probability at most ``risk``, given independent unbiased estimates Ẑⱼ ≥ 0.

    Πⱼ (1 − λ + λ·Ẑⱼ / Z) has mean one, so by Markov's inequality it seldom reaches 1 / risk, and any z for which it
    does is ruled out. This needs no bound on the weights. Gogate, Bidyuk and Dechter (2007), "Studies in lower
    bounding probability of evidence using the Markov inequality".
    """

    def is_ruled_out(log_z: float) -> bool:
        return np.logaddexp(math.log1p(-_STAKE), math.log(_STAKE) + log_estimates - log_z).sum() >= -math.log(risk)

    if (high := float(log_estimates.max())) == -math.inf:
        return high
    low = high + math.log(risk * _STAKE) + len(log_estimates) * math.log1p(-_STAKE)
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if is_ruled_out(middle) else (low, middle)
    return low


def bernstein_interval(mean: Floats, mean_square: Floats, count: int, risk: float) -> tuple[Floats, Floats]:
    """Bound the expectation of values in [0, 1]; each side fails with probability at most ``risk``.

    Maurer and Pontil (2009), "Empirical Bernstein bounds and sample variance penalization", theorem 4.
    """
    if count < 2:
        return np.zeros_like(mean), np.ones_like(mean)
    variance, level = np.maximum(mean_square - mean**2, 0) * count / (count - 1), math.log(2 / risk)
    margin = np.sqrt(2 * variance * level / count) + 7 * level / (3 * (count - 1))
    return np.maximum(mean - margin, 0), np.minimum(mean + margin, 1)


class Certificate:
    """Gathers what the bounds need. ``log_bound`` is that of the largest possible weight, and may be infinite."""

    def __init__(self, log_bound: float, confidence: float) -> None:
        self.log_bound, self.risk, self.count = log_bound, 1 - confidence, 0
        self.is_bounded = log_bound < math.inf
        self._log_estimates: list[float] = []
        self._log_sums = np.full(2, -math.inf)  # of the weights, and of their squares
        self._by_state: Floats | float = 0.0  # the same two sums for each state, in units of the bound

    def add_estimate(self, log_z: float) -> None:
        self._log_estimates.append(log_z)

    def add_weights(self, log_weights: Floats, shares: Floats | None, square_shares: Floats | None) -> None:
        """The shares are each state's part of the weights and of their squares; without the second, x² ≤ x serves."""
        self.count += len(log_weights)
        log_sums = np.array([log_mean(log_weights), log_mean(2 * log_weights)]) + math.log(len(log_weights))
        self._log_sums = np.logaddexp(self._log_sums, log_sums)
        if self.is_bounded and shares is not None:
            total, squares = np.exp(log_sums - [self.log_bound, 2 * self.log_bound])
            second = total * shares if square_shares is None else squares * square_shares
            self._by_state = self._by_state + np.array([total * shares, second])

    @property
    def effective_samples(self) -> float:
        return float(np.exp(2 * self._log_sums[0] - self._log_sums[1])) if self._log_sums[0] > -math.inf else 0.0

    def bounds(self) -> tuple[float, float | None]:
        """Return bounds on log Z that hold together. There is no upper one where the weights are unbounded."""
        if not self.is_bounded:
            return markov_lower_bound(np.array(self._log_estimates), self.risk), None
        mean, mean_square = np.exp(self._log_sums - [self.log_bound, 2 * self.log_bound])[:, None] / self.count
        low, high = bernstein_interval(mean, mean_square, self.count, self.risk / 3)
        lower = self.log_bound + math.log(low[0]) if low[0] else -math.inf
        lower = max(lower, markov_lower_bound(np.array(self._log_estimates), self.risk / 3))
        return lower, max(lower, self.log_bound + math.log(high[0]))

    def marginal_bounds(self, starts: Ints) -> tuple[Floats, Floats]:
        """Bound P(s) = Z_s / (Z_s + Z_rest) by bounding both parts. Each state's interval holds on its own."""
        assert isinstance(self._by_state, np.ndarray)
        own = self._by_state / self.count
        rest = np.maximum([np.repeat(row_sums(sums, starts), np.diff(starts)) - sums for sums in own], 0)
        (own_low, own_high), (rest_low, rest_high) = (
            bernstein_interval(part[0], part[1], self.count, self.risk / 4) for part in (own, rest)
        )
        is_alone = np.repeat(np.diff(starts) == 1, np.diff(starts))
        return np.where(is_alone, 1.0, own_low / (own_low + rest_high)), own_high / (own_high + rest_low)
