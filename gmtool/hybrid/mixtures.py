"""The posterior of real variables: a mixture of Gaussians each, some of which may be point masses."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gmtool.arrays import Floats
from gmtool.errors import UsageError
from gmtool.hybrid.regions import require_finite
from gmtool.stream.job import Job

_NEWTON_STEPS = 12
_HALVINGS = 70
_SETTLED = 1e-7  # deviations in a step of Newton's, which leaves an error of about its square
_MOST_QUANTILES = 1000
_FEW = 10_000  # error functions, for which scipy is not worth loading


@dataclass(frozen=True, eq=False)
class Mixtures:
    """Some mixtures with equally many components, which are the first axis."""

    shares: Floats  # [component, mixture], or [component, 1]
    centres: Floats  # [component, mixture]
    deviations: Floats

    @classmethod
    def of(cls, shares: Floats, centres: Floats, deviations: Floats) -> "Mixtures":
        """Leave out the components that have no share, whose numbers may mean nothing."""
        counts = (shares > 0).any(axis=1) | (np.arange(len(shares)) == 0) & ~shares.any()
        shares, centres, deviations = shares[counts], centres[counts], np.abs(deviations[counts])
        likeliest = np.take_along_axis(centres, shares.argmax(axis=0)[None], 0)
        return cls(shares, np.where(shares > 0, centres, likeliest), np.where(shares > 0, deviations, 0))

    @cached_property
    def means(self) -> Floats:
        origin = np.take_along_axis(self.centres, self.shares.argmax(axis=0)[None], 0)[0]
        means: Floats = origin + (self.shares * (self.centres - origin)).sum(axis=0)
        return means

    @cached_property
    def variances(self) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            variances: Floats = (self.shares * (self.deviations**2 + (self.centres - self.means) ** 2)).sum(axis=0)
        require_finite(variances[self.shares.any(axis=0) | np.zeros(len(variances), np.bool_)])
        return variances

    def only(self, mixture: int) -> "Mixtures":
        shares = self.shares if self.shares.shape[1] == 1 else self.shares[:, [mixture]]
        return Mixtures(shares, self.centres[:, [mixture]], self.deviations[:, [mixture]])

    def between(self, low: float, high: float) -> Floats:
        """Return P(low ≤ x ≤ high), each component's from the tail in which that loses no digits."""
        upper, lower = self._standard(high, math.inf), self._standard(low, -math.inf)
        sign, below = np.where(lower > 0, -1.0, 1.0), _normal_cdf(2 * self.centres.size)
        return np.minimum((self.shares * sign * (below(sign * upper) - below(sign * lower))).sum(axis=0), 1.0) + 0.0

    def quantiles(self, level: float, job: Job) -> Floats:
        """Return the least x with P(X ≤ x) ≥ level. It lies between the components' own quantiles.

        Newton's method goes first, and bisection finishes what that cannot: point masses, and distant components.
        """
        from statistics import NormalDist

        score = NormalDist().inv_cdf(level)
        own = self.centres + score * self.deviations
        low, high = own.min(axis=0), own.max(axis=0)
        if (low == high).all():
            return np.asarray(low)
        guess = np.clip(self.means + score * np.sqrt(self.variances), low, high)
        below, finest = (
            _normal_cdf(_NEWTON_STEPS * own.size),
            self.deviations.min(axis=0, where=self.shares > 0, initial=np.inf),
        )
        is_done = low == high
        for attempt in range(_NEWTON_STEPS + _HALVINGS):
            job.advance()
            scores = self._standard(guess, math.inf)
            excess = self._excess(scores, level, below)
            low, high = np.where(excess >= 0, low, guess), np.where(excess >= 0, guess, high)
            with np.errstate(all="ignore"):
                densities = np.where(self.shares > 0, self.shares * np.exp(-(scores**2) / 2) / self.deviations, 0)
                step = excess * math.sqrt(2 * math.pi) / densities.sum(axis=0)
            is_usable = (low <= guess - step) & (guess - step <= high) & (attempt < _NEWTON_STEPS)
            guess = np.where(is_done, guess, np.where(is_usable, guess - step, low / 2 + high / 2))
            if (is_done := is_done | is_usable & (np.abs(step) <= _SETTLED * finest)).all():
                return guess
        is_atom = (self.deviations == 0) & (low <= self.centres) & (self.centres <= high)
        return np.where(is_done, guess, np.where(is_atom, self.centres, high).min(axis=0))

    def _excess(self, scores: Floats, level: float, below: Callable[[Floats], Floats]) -> Floats:
        """Return P(X ≤ x) − level. Whole shares and tails are summed apart, so that the smallest tails still count."""
        tails = (self.shares * np.where(scores > 0, -1, 1) * below(-np.abs(scores))).sum(axis=0)
        if level <= 0.5:
            return np.asarray((self.shares * (scores > 0)).sum(axis=0) - level + tails)
        return np.asarray(1 - level - (self.shares * (scores <= 0)).sum(axis=0) + tails)

    def _standard(self, value: Floats | float, at_atom: float) -> Floats:
        with np.errstate(all="ignore"):
            scores = (value - self.centres) / self.deviations
        return np.where(np.isnan(scores), at_atom, scores)


def check_levels(levels: Sequence[float]) -> None:
    if not all(0 < level < 1 for level in levels) or len(levels) > _MOST_QUANTILES:
        raise UsageError(f"--quantile takes up to {_MOST_QUANTILES:,} levels between 0 and 1, such as 0.95")


def _normal_cdf(calls: int) -> Callable[[Floats], Floats]:
    if calls <= _FEW:
        return np.vectorize(lambda score: math.erfc(-score / math.sqrt(2)) / 2, otypes=[np.float64])
    from scipy.special import ndtr

    return ndtr


def covariance_of(shares: Floats, posteriors: Floats) -> Floats:
    """Return the covariance of a mixture whose components are as from ``Gaussians.posterior``."""
    shares, posteriors = shares[shares > 0], posteriors[shares > 0]
    centres = posteriors[..., -1] - posteriors[0, :, -1]
    roots = np.dstack([posteriors[..., :-1], centres - shares @ centres]) * np.sqrt(shares)[:, None, None]
    return np.tensordot(roots, roots, ([0, 2], [0, 2]))
