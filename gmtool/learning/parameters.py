"""The tables of a Bayesian network: by counting, or by EM where cells are missing."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Flags, log, normalised_rows, starts_of
from gmtool.errors import InputError, quoted
from gmtool.inference.planning.planner import TooCostly
from gmtool.learning import limits
from gmtool.learning.completions import Completions
from gmtool.learning.row_inference import RowInference
from gmtool.learning.scores import Parents
from gmtool.model.data import Data
from gmtool.model.factors import Factors, Scope
from gmtool.model.network import Kind, Network
from gmtool.stream.job import Job

_TOLERANCE = 1e-6  # EM ends when an iteration gains less than this for each row
_TRIAL_ITERATIONS = 15  # of each restart, before the best goes on alone
_PASS_WORK = 2e9  # about nanoseconds; exact EM gives way to sampling if one forward pass costs more
_SAMPLED_ITERATIONS = 20
_TRACE = 1e-9  # of a prior, where none is wanted but a zero would never be left again


class Fit(NamedTuple):
    network: Network
    method: str
    log_likelihood: float | None = None  # of the observed cells, under these very tables
    iterations: int | None = None
    is_converged: bool = True
    counts: Factors | None = None  # if the rows are complete


def counts_over(data: Data, scopes: list[Scope]) -> Factors:
    """Return each scope's counts, from the rows that observe all of it."""
    for scope in scopes:
        if math.prod(data.sizes[list(scope)].tolist()) > limits.TABLE_ENTRIES:
            name = quoted(data.variables[scope[-1]].name)
            raise InputError(
                f"the table of {name} would have over {limits.TABLE_ENTRIES:,} entries, which is the limit"
            )
    return Factors.of(data.sizes, ((scope, data.counts(scope)) for scope in scopes))


def family_counts(data: Data, parents: Parents) -> Factors:
    return counts_over(data, [(*own, child) for child, own in enumerate(parents)])


def estimate(counts: Factors, prior: float) -> Factors:
    """Return the posterior means (nⱼₖ + a) / (nⱼ + ra), where ``prior`` imagined rows spread evenly over each table.

    With no prior, a context that no row has is uniform.
    """
    entries = np.diff(counts.table_starts)
    row_starts = starts_of(np.repeat(counts.sizes, entries // counts.sizes))
    weights = counts.values + np.repeat(prior / entries, entries)
    is_empty = np.repeat(np.maximum.reduceat(weights, row_starts[:-1]) == 0, np.diff(row_starts))
    return replace(counts, values=normalised_rows(weights + is_empty, row_starts))


def counted(data: Data, parents: Parents, prior: float) -> Fit:
    counts = family_counts(data, parents)
    network = Network(Kind.BAYESIAN, data.variables, estimate(counts, prior))
    if data.has_gaps.any():
        return Fit(network, "available-cases", is_converged=False)
    seen = counts.values > 0
    return Fit(network, "counting", float(counts.values[seen] @ log(network.factors.values[seen])), counts=counts)


def fitted(data: Data, parents: Parents, prior: float, iterations: int, restarts: int, job: Job) -> Iterator[Fit]:
    """Yield better and better tables. Those that touch a variable which no row observes start at random."""
    yield counted(data, parents, prior)
    if not data.has_gaps.any():
        return
    data, start = data.merged()[0], counted(data, parents, prior or _TRACE).network
    hidden, random = data.codes.max(axis=1) < 0, np.random.default_rng(job.seed)
    starts = [_shaken(start, hidden, random) for _ in range(restarts)] if hidden.any() else [start]
    job.begin("fitting")
    try:
        inference = RowInference(start, data, job, patience=_PASS_WORK)
    except TooCostly:
        yield from _sampled(data, starts[0], prior, min(iterations, _SAMPLED_ITERATIONS), job)
        return
    best = starts[0]
    if len(starts) > 1:
        trials = ([*em(one, inference, prior, _TRIAL_ITERATIONS)][-1] for one in starts)
        best = max(trials, key=lambda fit: fit.log_likelihood or 0.0).network
    yield from em(best, inference, prior, iterations)


def em(network: Network, inference: RowInference, prior: float, iterations: int) -> Iterator[Fit]:
    """Replace the counts by their expectations under the current tables, and estimate again.

    No step lowers the log-likelihood plus Σ a ln θ. Cost: one two-way pass over the rows for each iteration.
    Lauritzen (1995), "The EM algorithm for graphical association models with missing data".
    """
    data, reached, entries = inference.data, -math.inf, np.diff(network.factors.table_starts)
    for iteration in range(iterations + 1):
        log_weights, counts = inference.expected_counts(network.factors)
        log_likelihood = objective = float(data.row_weights @ log_weights)
        if prior:
            objective += float(np.repeat(prior / entries, entries) @ log(network.factors.values.clip(1e-300)))
        is_converged, reached = objective - reached < _TOLERANCE * data.total, objective
        yield Fit(network, "em", log_likelihood, iteration, is_converged)
        if is_converged:
            return
        network = replace(network, factors=estimate(replace(network.factors, values=counts), prior))


def _sampled(data: Data, network: Network, prior: float, iterations: int, job: Job) -> Iterator[Fit]:
    completions = Completions(data, job, job.seed)
    for iteration in range(iterations):
        network = counted(completions.redrawn(network, sweeps=2), network.parents, prior or _TRACE).network
        yield Fit(network, "sampled-em", iterations=iteration + 1)


def _shaken(network: Network, hidden: Flags, random: np.random.Generator) -> Network:
    factors = network.factors
    touched = np.repeat([hidden[list(scope)].any() for scope in factors.scopes], np.diff(factors.table_starts))
    values = np.where(touched, random.uniform(0.2, 1.0, len(touched)), factors.values)
    return replace(network, factors=estimate(replace(factors, values=values), 0.0))
