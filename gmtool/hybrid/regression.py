"""Fitting one conditional Gaussian node: weighted least squares for each combination of its switches."""

import math
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.model.data import Data
from gmtool.model.factors import Scope
from gmtool.model.hybrid import Gaussian

_COLLINEAR = 1e-12  # directions of the inputs' correlation matrix with less variance than this get no weight


class Moments(NamedTuple):
    """Sufficient statistics, by group. They are kept about the means, so that large means cost no digits."""

    counts: Floats  # [group]
    means: Floats  # [group, variable]
    scatters: Floats  # [group, variable, variable]: Σ w (x − mean)(x − mean)ᵀ

    @classmethod
    def of(cls, values: Floats, weights: Floats, groups: Ints | None = None, count: int = 1) -> "Moments":
        """Summarise ``values[variable, row]``. Each row belongs to one of ``count`` groups."""
        size = len(values)
        moments = cls(np.zeros(count), np.zeros((count, size)), np.zeros((count, size, size)))
        if groups is not None and count > 1:
            if (groups[1:] < groups[:-1]).any():
                order = np.argsort(groups.astype(np.min_scalar_type(count)), kind="stable")
                values, weights, groups = values.take(order, axis=1), weights[order], groups[order]
            ends = np.searchsorted(groups, np.arange(count), side="right")
        else:
            ends = np.array([len(weights)])
        for group in np.flatnonzero(np.diff(ends, prepend=0)).tolist():
            rows = slice(ends[group - 1] if group else 0, ends[group])
            if (total := weights[rows].sum()) > 0:
                origin = values[:, rows][:, weights[rows].argmax()]  # so that a constant has no scatter at all
                centred = values[:, rows] - origin[:, None]
                centred -= (shift := centred @ weights[rows] / total)[:, None]
                moments.counts[group], moments.means[group] = total, origin + shift
                moments.scatters[group] = (centred * weights[rows]) @ centred.T
        return moments

    def plus(self, other: "Moments") -> "Moments":
        """Return the moments of both sets of rows. Chan, Golub and LeVeque (1979)."""
        counts = self.counts + other.counts
        share, step = other.counts / np.where(counts > 0, counts, 1), other.means - self.means
        between = (self.counts * share)[:, None, None] * step[:, :, None] * step[:, None, :]
        return Moments(counts, self.means + share[:, None] * step, self.scatters + other.scatters + between)

    def only(self, places: list[int]) -> "Moments":
        return Moments(self.counts, self.means[:, places], self.scatters[:, places][:, :, places])

    def pooled(self) -> "Moments":
        between = Moments.of(self.means.T, self.counts)
        return between._replace(scatters=between.scatters + self.scatters.sum(axis=0))


def regression(moments: Moments, floor: float = 0.0) -> Floats:
    """Return a ``Gaussian``'s table: the maximum-likelihood regression of the last variable on the others.

    No variance is below ``floor``. A group with no more rows than coefficients, which would fit them with no error at
    all, takes the regression of all the groups together.
    """
    counts, means, scatters = moments
    scales = np.sqrt(np.maximum(np.einsum("gii->gi", scatters), 0))
    scales[scales == 0] = 1
    unit = scatters / scales[:, :, None] / scales[:, None, :]
    slopes = unit[:, :-1, -1]
    if slopes.size:
        slopes = np.einsum("gij,gj->gi", np.linalg.pinv(unit[:, :-1, :-1], _COLLINEAR, hermitian=True), slopes)
    unexplained = (unit[:, -1, -1] - (slopes * unit[:, :-1, -1]).sum(axis=1)) * scales[:, -1] ** 2
    weights = slopes * scales[:, -1:] / scales[:, :-1]
    intercepts = means[:, -1] - (weights * means[:, :-1]).sum(axis=1)
    table = np.column_stack([weights, intercepts, np.maximum(unexplained / np.where(counts > 0, counts, 1), floor)])
    if len(counts) > 1 and (is_thin := counts <= means.shape[1]).any():
        table[is_thin] = regression(moments.pooled(), floor)
    return table


def family_moments(data: Data, switches: Scope, reals: Scope) -> Moments:
    """Return the moments of some real variables by combination of the switches, over the rows that hold them all."""
    values, codes, sizes = data.values(reals), data.codes[list(switches)], data.sizes[list(switches)].tolist()
    weights = data.row_weights
    if data.has_gaps[[*switches, *reals]].any():
        is_whole = ~np.isnan(values).any(axis=0) & (codes >= 0).all(axis=0)
        values, codes, weights = values[:, is_whole], codes[:, is_whole], weights[is_whole]
    groups = np.asarray(np.ravel_multi_index(tuple(codes), sizes)) if switches else None
    return Moments.of(values, weights, groups, math.prod(sizes))


def fitted_gaussian(data: Data, child: int, parents: Scope, floor: float = 0.0) -> Gaussian:
    """Fit a real variable to its parents, discrete and real, over the weighted rows that hold the whole family."""
    switches = tuple(parent for parent in parents if data.sizes[parent])
    inputs = tuple(parent for parent in parents if not data.sizes[parent])
    return Gaussian(switches, inputs, regression(family_moments(data, switches, (*inputs, child)), floor))
