"""``gmtool.learn`` of a hybrid network, in which numbers are conditionally Gaussian."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gmtool.api.hybrid_rows import real_cells
from gmtool.api.hybrid_study import HybridStudy
from gmtool.api.learn_request import Request
from gmtool.api.rows import Rows, label_of_rows, matched_rows, warn_of_unseen
from gmtool.errors import InputError, blaming, listed, warn
from gmtool.hybrid import prediction
from gmtool.hybrid.fitting import Fit, Fitter
from gmtool.hybrid.questions import Setting
from gmtool.learning.assessment import accuracy_figures, most_probable, plain
from gmtool.learning.structure.search import Found
from gmtool.model.data import Data
from gmtool.model.factors import Factor
from gmtool.model.hybrid import Gaussian, HybridNetwork
from gmtool.model.variables import Variables
from gmtool.stream.answer import Answer, Guarantee
from gmtool.stream.budget import Budget
from gmtool.stream.driver import drive
from gmtool.stream.job import Job

_COLUMNS = "columns", "drop", "numeric", "categorical", "states", "hidden"
_GRAPH = "method", "score", "target", "graph", "start", "require", "forbid", "tiers", "max_parents", "effort"
_SEARCH_SHARE = 0.6  # of a model's time


@dataclass(frozen=True, kw_only=True)
class LearnedHybrid(Answer):
    """docs/gaussian.md explains the fields. ``model`` is the file of rows."""

    network: HybridNetwork = field(repr=False)
    kind: str = HybridNetwork.kind
    rows: int
    total_weight: float | None
    header: bool
    columns: list[dict[str, Any]]
    edges: list[tuple[str, str]]
    score_name: str
    score: float
    log_likelihood: float
    parameters: int
    fit: str
    iterations: int | None
    converged: bool
    holdout: dict[str, Any] | None
    cross_validation: dict[str, Any] | None


class _Findings(NamedTuple):
    study: HybridStudy
    found: Found
    fit: Fit
    holdout: dict[str, Any] | None = None
    cross_validation: dict[str, Any] | None = None


def learned(rows: Rows, request: Request, budget: Budget) -> LearnedHybrid:
    request.allow(*_COLUMNS, *_GRAPH, "prior", "iterations", "restarts", "holdout", "folds")
    label = label_of_rows(rows)
    answer = drive(lambda job: _findings(rows, request, job), budget, lambda last: _named(label, last, budget))
    for option, result in ("holdout", answer.holdout), ("folds", answer.cross_validation):
        if getattr(request, option) is not None and result is None:
            warn(f"a limit was reached before --{option} was done")
    return answer


def _findings(rows: Rows, request: Request, job: Job) -> Iterator[_Findings]:
    study, folds = HybridStudy(rows, request, job.budget.threads), request.folds or 0
    data = study.data
    if folds > len(data):
        raise InputError(f"there are {len(data):,} rows, too few for {folds:,} folds")
    if request.holdout is not None:
        with blaming(label_of_rows(request.holdout)):
            held_out, unseen = matched_rows(real_cells(request, request.holdout, job.budget.threads), study.variables)
        warn_of_unseen(unseen, label_of_rows(request.holdout))
    for found, fit in _models(study, data, 0.9 / (1 + bool(folds)), job):
        yield (findings := _Findings(study, found, fit))
    if request.holdout is not None:
        yield (findings := findings._replace(holdout=_assessed([(fit, held_out)], study.target, job)))
    if folds:  # row i is held out in fold i mod folds
        fold_of, trials = np.arange(len(data)) % folds, []
        for fold in range(folds):
            _, fit = deque(_models(study, data.rows(fold_of != fold), 1 / (folds - fold + 1), job), maxlen=1).pop()
            trials.append((fit, data.rows(fold_of == fold)))
        yield findings._replace(cross_validation={"folds": folds} | _assessed(trials, study.target, job))


def _models(study: HybridStudy, data: Data, time_share: float, job: Job) -> Iterator[tuple[Found, Fit]]:
    """Yield better and better models, and wind up once this share of the time that is left has gone."""
    if not data.total > 0:
        raise InputError("no row has a weight above zero")
    data, request, left = (
        data if data.row_weights.all() else data.rows(data.row_weights > 0),
        study.request,
        job.seconds_left(),
    )
    last = None
    for found in study.graphs(data, job):
        if found is not last and found.method != "given" and not data.has_gaps.any():
            yield found, next(Fitter(data, found.parents, request.prior, job).fits(1, 1))
        last = found
        if job.seconds_left() < left * (1 - _SEARCH_SHARE * time_share):
            break
    for fit in Fitter(data, found.parents, request.prior, job).fits(request.iterations, request.restarts):
        yield found, fit
        if job.seconds_left() < left * (1 - time_share):
            return


def _assessed(trials: list[tuple[Fit, Data]], target: int | None, job: Job) -> dict[str, Any]:
    pairs = [(Setting.of(fit.network), rows) for fit, rows in trials]
    weights = np.concatenate([rows.row_weights for _, rows in pairs])
    logs = np.concatenate([prediction.log_likelihoods(*pair, job) for pair in pairs])
    figures: dict[str, Any] = {"rows": plain(total := float(weights.sum()))}
    figures |= {"log_likelihood_per_row": float(weights[weights > 0] @ logs[weights > 0]) / total} if total else {}
    if target is None:
        return figures
    if states := trials[0][1].variables[target].states:
        chosen = most_probable(np.concatenate([prediction.posteriors(*pair, target, job) for pair in pairs]))
        truth = np.concatenate([rows.codes[target] for _, rows in pairs])
        return figures | accuracy_figures(truth, chosen, weights, states, of_sets=False)
    means = np.concatenate([prediction.regression(*pair, target, (), job)[0] for pair in pairs])
    return figures | prediction.error_figures(
        np.hstack([rows.values([target])[0] for _, rows in pairs]), means, weights
    )


def _named(label: str | None, findings: _Findings, budget: Budget) -> LearnedHybrid:
    study, found, fit, holdout, cross_validation = findings
    names, data = list(study.variables.numbers), study.data
    if fit.collapsed:
        cause = f"some rows of {listed(names[child] for child in fit.collapsed)} are fitted with no error at all"
        warn(f"{cause}, so a variance is at its floor, and the log-likelihood means little")
    network = _reordered(fit.network, [study.variables.number(one.name) for one in study.readings if not one.reason])
    is_exact = found.method in ("given", "naive-bayes") and fit.iterations is None
    return LearnedHybrid(
        model=label,
        method=found.method,
        guarantee=Guarantee.EXACT if is_exact else Guarantee.ESTIMATE,
        seconds=budget.elapsed(),
        network=network,
        rows=len(data),
        total_weight=None if data.weights is None else plain(data.total),
        header=study.cells.sheet.has_header,
        columns=[{key: value for key, value in one._asdict().items() if value is not None} for one in study.readings],
        edges=sorted((names[parent], names[child]) for parent, child in fit.network.graph.arcs),
        score_name=study.request.score,
        score=fit.log_likelihood - study.score.price(data.total) * network.free_parameters,
        log_likelihood=fit.log_likelihood,
        parameters=network.free_parameters,
        fit="least-squares" if fit.iterations is None else "em",
        iterations=fit.iterations,
        converged=fit.is_converged,
        holdout=holdout,
        cross_validation=cross_validation,
    )


def _reordered(network: HybridNetwork, order: list[int]) -> HybridNetwork:
    """Return the same model with its variables in this order."""
    place = {old: new for new, old in enumerate(order)}.__getitem__
    nodes = [
        Factor(tuple(map(place, node.scope)), node.table)
        if isinstance(node, Factor)
        else Gaussian(tuple(map(place, node.switches)), tuple(map(place, node.inputs)), node.table)
        for node in map(network.nodes.__getitem__, order)
    ]
    return HybridNetwork(Variables(network.variables[old] for old in order), nodes)
