"""The importance sampling methods, which differ only in their guide."""

from collections.abc import Iterator

import numpy as np

from gmtool.arrays import Floats, log
from gmtool.errors import InputError, UsageError
from gmtool.inference.problem import Problem, Solution
from gmtool.inference.propagation import loopy, weighted
from gmtool.inference.propagation.buckets import Buckets, MiniBuckets
from gmtool.inference.propagation.ladder import sized
from gmtool.inference.sampling.cutset import Conditioner, w_cutset
from gmtool.inference.sampling.guide import Guide
from gmtool.inference.sampling.importance import draw_batch, estimates, largest_batch
from gmtool.model.factors import Factor, Factors
from gmtool.stream.job import Job

GUIDE_ENTRIES = 1 << 22  # in a guide's tables, unless an i-bound is given
_MATCHING_ROUNDS = 3
_JOIN_GRAPH_SWEEPS = 8
# AIS-BN's settings, as its authors chose them.
_STAGES, _STAGE_ROWS, _FIRST_RATE, _LAST_RATE, _LEAST_SHARE = 10, 2500, 0.4, 0.14, 0.04


def likelihood_weighting(problem: Problem, job: Job) -> Iterator[Solution]:
    """Draw each variable from its own table, so that the weight is the evidence's likelihood (Fung and Chang, 1989)."""
    yield from estimates("lw", problem, _table_guide(problem.factors, _conditionals(problem, "lw")), job)


def adaptive_sampling(problem: Problem, job: Job) -> Iterator[Solution]:
    """Move each table towards P(x | parents, evidence) in a few stages, whose samples are then thrown away.

    Small entries are raised first, so that the proposal's tails are heavy. Cheng and Druzdzel (2000), "AIS-BN".
    """
    job.begin("adapting")
    factors, random = problem.factors, np.random.default_rng([job.seed, 2])
    tables = [Factor(scope, _heavy_tailed(table)) for scope, table in _conditionals(problem, "ais")]
    guide = _table_guide(factors, tables)
    rows = min(_STAGE_ROWS, largest_batch(guide, job), problem.tuning.samples or _STAGE_ROWS)
    for rate in np.geomspace(_FIRST_RATE, _LAST_RATE, _STAGES):
        batch = draw_batch(guide, rows, random, job)
        log_weights = batch.log_weights(guide)
        weights = np.exp(log_weights - max(log_weights.max(), -1e300))
        for scope, table in tables:
            cells = np.ravel_multi_index(batch.codes[list(scope)], table.shape)
            counts = np.bincount(cells, weights, table.size).reshape(table.shape)
            totals = counts.sum(axis=-1, keepdims=True)
            table += rate * (totals > 0) * (counts / np.maximum(totals, 1e-300) - table)
        guide = _table_guide(factors, tables, guide.buckets)
    yield from estimates("ais", problem, guide, job)


def _conditionals(problem: Problem, method: str) -> list[Factor]:
    if problem.tuning.cutset is not None:
        raise UsageError("--cutset goes with the methods is-wmb, is-ijgp and gibbs")
    if problem.conditionals is None:
        raise InputError(f"the method {method} needs a Bayesian network; is-wmb and is-ijgp take any model")
    return problem.conditionals()


def _heavy_tailed(table: Floats) -> Floats:
    shares = table / np.maximum(table.sum(axis=-1, keepdims=True), 1e-300)
    raised = np.maximum(shares, min(_LEAST_SHARE, 0.2 / table.shape[-1])) * (table > 0)
    return raised / np.maximum(raised.sum(axis=-1, keepdims=True), 1e-300)


def _table_guide(factors: Factors, tables: list[Factor], buckets: Buckets | None = None) -> Guide:
    """Return the guide that draws each table's last variable from it, in the tables' order."""
    order = [scope[-1] for scope, _ in reversed(tables)]
    buckets = buckets or Buckets(factors.sizes, [*factors.scopes, *(scope for scope, _ in tables)], order)
    guide = Guide(factors.logarithms(), buckets, [(scope, log(table)) for scope, table in tables])
    guide.proposal = {scope[-1]: [number] for number, (scope, _) in enumerate(tables, start=len(factors))}
    return guide


def mini_bucket_guide(factors: Factors, structure: MiniBuckets, rounds: int | None, job: Job) -> Guide:
    job.begin("bounding")
    buckets = weighted.WeightedMiniBuckets(factors, structure, job)
    for _ in range(0 if structure.is_exact else (rounds or _MATCHING_ROUNDS) - 1):
        buckets.tighten()
    return Guide.of_mini_buckets(buckets)


def default_guide(problem: Problem, buckets: Buckets, job: Job) -> tuple[Guide, float]:
    """Return a guide from weighted mini-buckets, and its i-bound."""
    structure = sized(buckets, problem.tuning.ibound, GUIDE_ENTRIES, 2 * weighted.BYTES_PER_ENTRY, job)
    return mini_bucket_guide(problem.factors, structure, problem.tuning.iterations, job), structure.ibound


def mini_bucket_sampling(problem: Problem, job: Job) -> Iterator[Solution]:
    buckets, conditioner = _with_cutset(problem, job)
    guide, ibound = default_guide(problem, buckets, job)
    yield from estimates("is-wmb", problem, guide, job, conditioner=conditioner, ibound=ibound)


def join_graph_sampling(problem: Problem, job: Job) -> Iterator[Solution]:
    (buckets, conditioner), tuning = _with_cutset(problem, job), problem.tuning
    structure = sized(buckets, tuning.ibound, GUIDE_ENTRIES / 2, 2 * loopy.BYTES_PER_ENTRY, job)
    job.begin("propagating")
    propagation = loopy.Propagation.on_join_graph(problem.factors, structure)
    propagation.run(tuning.iterations or _JOIN_GRAPH_SWEEPS, tuning.damping, job)
    guide = Guide.of_join_graph(problem.factors, structure, propagation)
    del propagation
    yield from estimates("is-ijgp", problem, guide, job, conditioner=conditioner, ibound=structure.ibound)


def _with_cutset(problem: Problem, job: Job) -> tuple[Buckets, Conditioner | None]:
    """Where a cutset is asked for, put it last in the order, so that the guide draws it first."""
    buckets, width = Buckets.of(problem.factors, job), problem.tuning.cutset
    if width is None:
        return buckets, None
    is_cut = w_cutset(problem.factors, width, np.random.default_rng([job.seed, 5]))
    rest, cutset = ([variable for variable in buckets.order if is_cut[variable] == side] for side in (False, True))
    return Buckets(buckets.sizes, buckets.scopes, rest + cutset), Conditioner(problem.factors, cutset, width, job)
