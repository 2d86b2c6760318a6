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

_HALVINGS = 70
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
        """Return the least x with P(X ≤ x) ≥ level, by bisection between the components' own quantiles."""
        from statistics import NormalDist

        own = self.centres + NormalDist().inv_cdf(level) * self.deviations
        low, high = own.min(axis=0), own.max(axis=0)
        if (low == high).all():
            return np.asarray(low)
        below = _normal_cdf(_HALVINGS * own.size)
        for _ in range(_HALVINGS):
            job.advance()
            scores = self._standard(middle := low / 2 + high / 2, math.inf)
            # Whole shares and small tails are summed apart, so that the tails still count between distant components.
            tails = (self.shares * np.where(scores > 0, -1, 1) * below(-np.abs(scores))).sum(axis=0)
            whole = (
                (self.shares * (scores > 0)).sum(axis=0) - level
                if level <= 0.5
                else 1 - level - (self.shares * (scores <= 0)).sum(axis=0)
            )
            is_reached = whole + tails >= 0
            low, high = np.where(is_reached, low, middle), np.where(is_reached, middle, high)
        is_atom = (self.deviations == 0) & (low <= self.centres) & (self.centres <= high)
        return np.asarray(np.where(is_atom, self.centres, high).min(axis=0))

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
