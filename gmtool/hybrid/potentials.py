"""Conditional Gaussian potentials in canonical form, which unlike equations can be divided (Lauritzen, 1992)."""

import math
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Flags, Floats
from gmtool.model.factors import Scope


class Moments(NamedTuple):
    """For each combination of some discrete variables, which are the first axes: a weight and a Gaussian."""

    logs: Floats  # -inf for a combination that cannot occur
    means: Floats
    covariances: Floats

    def collapsed(self, axes: tuple[int, ...], kept: list[int]) -> "Moments":
        """Sum over some axes, and keep some real variables: the one Gaussian with each mixture's moments."""
        means, covariances = self.means[..., kept], self.covariances[..., kept, :][..., kept]
        if not axes:
            return Moments(self.logs, means, covariances)
        logs = np.logaddexp.reduce(self.logs, axis=axes, keepdims=True)
        shares = np.exp(self.logs - np.where(logs > -np.inf, logs, 0))[..., None]
        mean = (shares * means).sum(axis=axes, keepdims=True)
        steps = means - mean
        spread = (shares[..., None] * (covariances + steps[..., None] * steps[..., None, :])).sum(axis=axes)
        return Moments(logs.squeeze(axes), mean.squeeze(axes), spread)


class Potential(NamedTuple):
    """exp(−½ zᵀ Q z) with z = (x, 1), for each combination. The variables of both kinds are in ascending order."""

    discrete: Scope
    real: Scope
    form: Floats  # Q

    @classmethod
    def of(cls, discrete: Scope, real: Scope, moments: Moments) -> "Potential":
        """The combinations that cannot occur get a harmless form."""
        is_alive = moments.logs > -np.inf
        covariances = np.where(is_alive[..., None, None], moments.covariances, np.eye(len(real)))
        roots = np.linalg.cholesky(covariances)
        rows = np.linalg.solve(
            roots, np.concatenate([np.broadcast_to(np.eye(len(real)), roots.shape), -moments.means[..., None]], axis=-1)
        )
        form = rows.swapaxes(-1, -2) @ rows
        form[..., -1, -1] += 2 * (
            _log_volume(roots) + len(real) * _LOG_ROOT_TWO_PI - np.where(is_alive, moments.logs, 0)
        )
        return cls(discrete, real, form)

    def times(self, part: "Potential") -> "Potential":
        """Multiply by a potential over some of the variables."""
        places = np.array([*map(self.real.index, part.real), len(self.real)])
        form = self.form.copy()
        form[..., places[:, None], places] += part.form.reshape(*self.shape_of(part.discrete), *part.form.shape[-2:])
        return Potential(self.discrete, self.real, form)

    def shape_of(self, discrete: Scope) -> list[int]:
        """Return the shape in which a table over some of the discrete variables lines up with this one."""
        return [
            size if variable in discrete else 1 for variable, size in zip(self.discrete, self.form.shape, strict=False)
        ]

    def moments(self, is_alive: Flags) -> Moments:
        """Raise LinAlgError unless each combination that can occur is a Gaussian."""
        identity = np.eye(len(self.real))
        roots = np.linalg.cholesky(np.where(is_alive[..., None, None], self.form[..., :-1, :-1], identity))
        inverses = np.linalg.inv(roots)
        sides = -inverses @ self.form[..., :-1, -1:]
        logs = ((sides**2).sum(axis=(-1, -2)) - self.form[..., -1, -1]) / 2 - _log_volume(roots)
        means, covariances = ((inverses.swapaxes(-1, -2) @ right) for right in (sides, inverses))
        return Moments(
            np.where(is_alive, logs + len(self.real) * _LOG_ROOT_TWO_PI, -np.inf), means[..., 0], covariances
        )


_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


def _log_volume(roots: Floats) -> Floats:
    return np.asarray(np.log(np.diagonal(roots, axis1=-1, axis2=-2)).sum(axis=-1))
