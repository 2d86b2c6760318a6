"""Exact answers for each of many rows, given whatever it observes."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gmtool.arrays import Floats
from gmtool.errors import ImpossibleEvidence
from gmtool.hybrid.exact import Exact
from gmtool.hybrid.mixtures import Mixtures
from gmtool.hybrid.questions import Setting
from gmtool.hybrid.runs import Run
from gmtool.model.data import Data
from gmtool.stream.job import Job


def _runs(setting: Setting, data: Data, wanted: Collection[int], job: Job) -> Iterator[Run]:
    if not len(data):
        return iter(())
    plan = Exact(setting, data, wanted, job, weighs=not wanted)
    job.begin("predicting", len(data))
    return plan.runs(setting, {variable: (variable,) for variable in wanted if not data.sizes[variable]})


def _mixtures(run: Run) -> Iterator[tuple[int, Mixtures]]:
    """Yield each wanted real variable with a mixture for each row."""
    for own in run.mixtures:
        for variable, posterior in own.posteriors.items():
            yield variable, Mixtures.of(own.shares, posterior[..., 0, 1], posterior[..., 0, 0])


def log_likelihoods(setting: Setting, data: Data, job: Job) -> Floats:
    """Return the logarithm of the density of what each row observes, given that the constraints hold."""
    logs = np.empty(len(data))
    for run in _runs(setting, data, (), job):
        logs[run.rows] = run.log_weights
    if len(setting.factors) > len(data.variables) and len(data):
        nothing = data.rows(slice(1)).blanked(np.ones((len(data.variables), 1), np.bool_))
        if (log_z := next(_runs(setting, nothing, (), job)).log_weights[0]) == -math.inf:
            raise ImpossibleEvidence("the constraints have probability zero, so the model is no distribution")
        logs -= log_z
    return logs


def posteriors(setting: Setting, data: Data, target: int, job: Job) -> Floats:
    """Return P(target | the row's other cells), as [row, state]. A row that cannot occur gets zeros."""
    shares = np.empty((len(data), data.sizes[target]))
    for run in _runs(setting, data.without(target), (target,), job):
        shares[run.rows] = (run.marginal(target) * (run.log_weights > -np.inf)).T
    return shares


def regression(setting: Setting, data: Data, target: int, levels: Sequence[float], job: Job) -> Floats:
    """Return a real target's mean, variance and quantiles, given each row's other cells, as [figure, row]."""
    figures = np.empty((2 + len(levels), len(data)))
    for run in _runs(setting, data.without(target), (target,), job):
        for _, mixtures in _mixtures(run):
            own = [mixtures.means, mixtures.variances, *(mixtures.quantiles(level, job) for level in levels)]
            figures[:, run.rows] = np.where(run.log_weights > -np.inf, own, np.nan)
    return figures


def imputed(setting: Setting, data: Data, job: Job) -> Data:
    """Fill each gap with its most probable state, or its mean. A row that cannot occur keeps its gaps."""
    codes, reals = data.codes.copy(), data.values(list(data.real_places))
    gappy = np.flatnonzero(data.has_gaps).tolist()
    for run in _runs(setting, data, gappy, job):
        can_occur = run.log_weights > -np.inf
        for variable in filter(data.sizes.__getitem__, gappy):
            codes[variable, run.rows[can_occur]] = run.marginal(variable).argmax(axis=0)[can_occur]
        for variable, mixtures in _mixtures(run):
            own = reals[data.real_places[variable]]
            is_gap = np.isnan(own[run.rows]) & can_occur
            own[run.rows[is_gap]] = mixtures.means[is_gap]
    return replace(data, codes=codes, reals=reals)


def error_figures(truth: Floats, means: Floats, weights: Floats) -> dict[str, Any]:
    """Judge the rows whose value is known, and which can occur."""
    if not (known := ~np.isnan(truth + means) & (weights > 0)).any():
        return {}
    truth, errors, shares = truth[known], (means - truth)[known], weights[known] / weights[known].sum()
    squared, spread = float(shares @ errors**2), float(shares @ (truth - shares @ truth) ** 2)
    r_squared = 1 - squared / spread if np.ptp(truth) else None
    return {"rmse": math.sqrt(squared), "mae": float(shares @ np.abs(errors)), "r_squared": r_squared}
