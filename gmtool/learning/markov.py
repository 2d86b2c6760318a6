"""The factors of a Markov network. Both objectives are concave in the factors' logarithms on complete rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gmtool.arrays import Floats
from gmtool.inference.planning.planner import TooCostly
from gmtool.learning.parameters import Fit, counts_over
from gmtool.learning.row_inference import RowInference, unobserved
from gmtool.model.data import Data
from gmtool.model.factors import Factors, Scope
from gmtool.model.network import Kind, Network
from gmtool.stream.job import Job

OBJECTIVES = ("auto", "likelihood", "pseudo-likelihood")
Objective = Callable[[Floats], tuple[float, Floats]]  # from the logarithms to a value and its gradient
_RIDGE = 0.1  # the precision of each logarithm's normal prior, for each imagined row
_PASS_WORK = 3e7  # about nanoseconds; past this, auto takes the pseudo-likelihood
_DEEPEST = -300.0


def fitted_markov(
    data: Data,
    scopes: list[Scope],
    objective: str,
    prior: float,
    iterations: int,
    job: Job,
    is_late: Callable[[], bool],
) -> Fit:
    """Return the factors that maximise the objective, by L-BFGS."""
    from scipy.optimize import minimize

    data, shapes = data.merged()[0], counts_over(data.rows(slice(0)), scopes)
    flat = Network(Kind.MARKOV, data.variables, _exponential(shapes, shapes.values))
    job.begin("fitting")
    try:
        patience = math.inf if objective == "likelihood" else _PASS_WORK + 10 * len(data) * len(scopes)
        likelihood: Objective | None = _likelihood(flat, data, job, patience)
    except TooCostly:
        if objective == "likelihood":
            raise
        likelihood = None
    is_pseudo = likelihood is None or objective == "pseudo-likelihood"
    chosen = likelihood if likelihood and not is_pseudo else _pseudo_likelihood(shapes, data, job)

    def loss(logs: Floats) -> tuple[float, Floats]:
        value, gradient = chosen(logs)
        pull = prior * _RIDGE * logs
        return (float(pull @ logs) / 2 - value) / data.total, (pull - gradient) / data.total

    def stop_if_late(_: Floats) -> None:
        if is_late():
            raise StopIteration

    options = {"maxiter": iterations, "ftol": 1e-12, "gtol": 1e-6, "maxcor": 30}
    best: Any = minimize(loss, shapes.values, jac=True, method="L-BFGS-B", callback=stop_if_late, options=options)
    network = replace(flat, factors=_exponential(shapes, best.x))
    method = "pseudo-likelihood" if is_pseudo else "likelihood"
    return Fit(network, method, likelihood(best.x)[0] if likelihood else None, int(best.nit), bool(best.success))


def _exponential(shapes: Factors, logs: Floats) -> Factors:
    """Return the factors with these logarithms, each scaled so that its largest entry is one."""
    peaks = np.repeat(np.maximum.reduceat(logs, shapes.table_starts[:-1]), np.diff(shapes.table_starts))
    return replace(shapes, values=np.exp((logs - peaks).clip(_DEEPEST)))


def _likelihood(flat: Network, data: Data, job: Job, patience: float) -> Objective:
    """Σ ln P(row). The gradient is the counts that the rows expect, less those that the model alone expects."""
    model = RowInference(flat, unobserved(flat), job, patience=patience)
    rows = RowInference(flat, data, job, patience=patience)

    def objective(logs: Floats) -> tuple[float, Floats]:
        factors = _exponential(flat.factors, logs)
        (log_weights, counts), (log_z, shares) = rows.expected_counts(factors), model.expected_counts(factors)
        return float(data.row_weights @ log_weights - data.total * log_z[0]), counts - data.total * shares

    return objective


def _pseudo_likelihood(shapes: Factors, data: Data, job: Job) -> Objective:
    """Σ ln P(cell | its neighbours), over the cells that are observed with all their neighbours. It needs no Z.

    Besag (1975), "Statistical analysis of non-lattice data".
    """
    parts = [_conditional(shapes, data, variable) for variable in np.flatnonzero(data.sizes > 1).tolist()]

    def objective(logs: Floats) -> tuple[float, Floats]:
        value, gradient = 0.0, np.zeros(len(logs))
        for design, counts in parts:
            job.advance()
            energies = (design @ logs).reshape(counts.shape)
            energies -= energies.max(axis=0)
            energies -= np.log(np.exp(energies).sum(axis=0))
            value += float(np.vdot(counts, energies))
            gradient += (counts - counts.sum(axis=0) * np.exp(energies)).ravel() @ design
        return value, gradient

    return objective


def _conditional(shapes: Factors, data: Data, variable: int) -> tuple[Any, Floats]:
    """Return the matrix from the logarithms to a variable's energies, and its counts, both by [state, context]."""
    from scipy.sparse import csr_array

    touching = [factor for factor, scope in enumerate(shapes.scopes) if variable in scope]
    others = sorted({other for factor in touching for other in shapes.scopes[factor]} - {variable})
    whole = data.rows(data.codes[[variable, *others]].min(axis=0) >= 0)
    contexts, places = whole.columns(others).merged()
    counts = np.zeros((data.sizes[variable], len(contexts)))
    np.add.at(counts, (whole.codes[variable], places), whole.row_weights)
    states = {variable: np.arange(len(counts))[:, None], **dict(zip(others, contexts.codes, strict=True))}
    entries = np.empty((*counts.shape, len(touching)), np.intp)
    for column, factor in enumerate(touching):
        scope, table = shapes[factor]
        own = np.ravel_multi_index(tuple(states[member] for member in scope), table.shape)
        entries[..., column] = shapes.table_starts[factor] + own
    layout = np.ones(entries.size), entries.ravel(), len(touching) * np.arange(counts.size + 1)
    return csr_array(layout, shape=(counts.size, len(shapes.values))), counts
