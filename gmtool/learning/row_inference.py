"""Exact inference on many rows at once, each with its own evidence, by the one elimination loop."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from gmtool.arrays import Floats, Ints, log
from gmtool.errors import ImpossibleEvidence
from gmtool.inference.elimination import collect, distribute, eliminate
from gmtool.learning.row_algebra import RowLogSums, RowSums, RowTable, Underflow, spread_of
from gmtool.learning.row_plans import Batch, BatchPlanner
from gmtool.model.data import MISSING, Data
from gmtool.model.factors import Factors, Scope
from gmtool.model.network import Network
from gmtool.stream.job import Job

Beliefs = dict[int, Floats]  # by leaf: the posterior over its scope, with the rows last


class RowInference:
    """Plans once for a network's scopes and the rows' gaps, and then serves any tables over those scopes.

    Each method also returns the logarithm of each row's weight, Σ Πᵢ fᵢ over its missing cells.
    Cost: that of one query for each row, without the interpreter's share.
    """

    def __init__(
        self,
        network: Network,
        data: Data,
        job: Job,
        *,
        wanted: Scope | None = None,
        kept: int | None = None,
        patience: float = math.inf,
    ) -> None:
        self.data, self.job, self.kept = data, job, kept
        self.batches = list(BatchPlanner(network, data, job, wanted, kept).batches(patience))

    def posteriors(self, factors: Factors) -> tuple[Floats, Floats]:
        """Return the kept variable's posterior, as [row, state]. No row may observe it."""
        log_weights = np.empty(len(self.data))
        shares = np.ones((len(self.data), 1 if self.kept is None else self.data.sizes[self.kept]))
        for batch, (own, beliefs) in self._each(factors, _Run.forward):
            log_weights[batch.rows] = own
            if beliefs:
                shares[batch.rows] = beliefs[0].T
        return log_weights, shares

    def modes(self, factors: Factors) -> tuple[Floats, Ints]:
        """Return the codes, with each gap filled by its most probable state."""
        log_weights, codes = np.empty(len(self.data)), self.data.codes.clip(0).astype(np.intp)
        for batch, (own, beliefs) in self._each(factors, partial(_Run.both_ways, of_factors=False)):
            log_weights[batch.rows] = own
            for leaf, belief in beliefs.items():
                codes[batch.scopes[leaf][0], batch.rows] = belief.argmax(axis=0)
        return log_weights, codes

    def expected_counts(self, factors: Factors) -> tuple[Floats, Floats]:
        """Return Σ weight · P(scope | row) over the rows, laid out as the factors' values are."""
        log_weights, counts = np.empty(len(self.data)), np.zeros(len(factors.values))
        for batch, (own, beliefs) in self._each(factors, partial(_Run.both_ways, of_factors=True)):
            log_weights[batch.rows] = own
            weights, codes = self.data.row_weights[batch.rows] * (own > -np.inf), self._codes(batch)
            for leaf, factor in enumerate(batch.factors + batch.constants):
                table = counts[factors.table_starts[factor] : factors.table_starts[factor + 1]]
                scope = batch.scopes[leaf] if leaf in beliefs else ()
                if scope and scope == factors.scopes[factor]:
                    table += beliefs[leaf].reshape(len(table), -1) @ _summed_if_shared(weights, beliefs[leaf])
                else:
                    places = _places(factors, factor, scope, codes)
                    shares = beliefs[leaf] * weights if scope else weights
                    places = np.broadcast_to(places, shares.shape)
                    table += np.bincount(places.ravel(), shares.ravel(), len(table))
        return log_weights, counts

    def _codes(self, batch: Batch) -> Ints:
        return self.data.codes.take(batch.rows, axis=1)

    def _each(
        self, factors: Factors, task: Callable[["_Run"], tuple[Floats, Beliefs]]
    ) -> Iterator[tuple[Batch, tuple[Floats, Beliefs]]]:
        spreads = [spread_of(table) for _, table in factors]
        for batch in self.batches:
            self.job.advance(len(batch.rows))
            run = partial(_Run, factors, spreads, batch, self._codes(batch))
            try:
                result = task(run(RowSums(factors.sizes)))
            except Underflow:
                result = task(run(RowLogSums(factors.sizes)))
            yield batch, result


class _Run:
    """One batch with one set of tables, in one algebra."""

    def __init__(self, factors: Factors, spreads: list[float], batch: Batch, codes: Ints, algebra: RowSums) -> None:
        self.batch, self.algebra, self.leaves = batch, algebra, list[RowTable]()
        self.log_weights = np.zeros(len(batch.rows))
        for factor in batch.constants:
            self.log_weights += log(factors[factor].table).take(_places(factors, factor, (), codes))
        for factor, scope in zip(batch.factors, batch.scopes, strict=False):
            values = factors[factor].table.take(_places(factors, factor, scope, codes))
            self.leaves.append(algebra.leaf(scope, values, spreads[factor]))
        for (variable,) in batch.scopes[len(batch.factors) :]:
            own = codes[variable] if codes[variable].max() >= 0 else codes[variable, :1]
            agrees = (own == np.arange(factors.sizes[variable], dtype=own.dtype)[:, None]) | (own == MISSING)
            self.leaves.append(algebra.leaf((variable,), agrees.astype(np.float64), 0.0))

    def forward(self) -> tuple[Floats, Beliefs]:
        beliefs = {}
        for plan in self.batch.plans:
            shares, log_weights = self.algebra.normalised(eliminate(plan, self.leaves, self.algebra))
            self.log_weights += log_weights
            if plan.scope:
                beliefs[0] = shares
        return self.log_weights, beliefs

    def both_ways(self, of_factors: bool) -> tuple[Floats, Beliefs]:
        algebra, beliefs = self.algebra, {}
        for plan in self.batch.plans:
            nodes = collect(plan, self.leaves, algebra)
            self.log_weights += algebra.normalised(nodes[plan.root])[1]
            for leaf, table, message in distribute(plan, nodes, algebra, algebra.reverse, algebra.unit):
                if (leaf < len(self.batch.factors)) == of_factors:
                    beliefs[leaf] = algebra.normalised(algebra.contract(table, message, table.scope))[0]
        return self.log_weights, beliefs


def _places(factors: Factors, factor: int, left_open: Scope, codes: Ints) -> Ints:
    """Return the places in a factor's flat table that agree with each row, as [*left_open, row]."""
    inner, fixed, stride = np.zeros(1, np.intp), np.zeros(1, np.intp), 1
    for variable in reversed(factors.scopes[factor]):
        size = int(factors.sizes[variable])
        if variable in left_open:
            inner = np.add.outer(stride * np.arange(size), inner)
        elif size > 1:
            fixed = fixed + np.intp(stride) * codes[variable]
        stride *= size
    return inner + fixed


def _summed_if_shared(weights: Floats, belief: Floats) -> Floats:
    return weights if belief.shape[-1] == len(weights) else weights.sum(keepdims=True)


def unobserved(network: Network) -> Data:
    """Return one row that observes nothing, whose weight is Z."""
    return Data(network.variables, np.full((len(network.variables), 1), MISSING))


def log_likelihoods(network: Network, data: Data, job: Job) -> Floats:
    """Return ln P(what each row observes)."""
    merged, places = data.merged()
    return (_log_weights(network, merged, job) - log_partition(network, job))[places]


def log_partition(network: Network, job: Job) -> float:
    if network.is_normalised:
        return 0.0
    if (log_z := float(_log_weights(network, unobserved(network), job)[0])) == -math.inf:
        raise ImpossibleEvidence("every assignment has weight zero, so the model is no distribution")
    return log_z


def _log_weights(network: Network, data: Data, job: Job) -> Floats:
    return RowInference(network, data, job, wanted=()).posteriors(network.factors)[0]


def posteriors(network: Network, data: Data, target: int, job: Job) -> Floats:
    """Return P(target | the row's other cells), as [row, state]. A row that cannot occur gets zeros."""
    merged, places = data.without(target).merged()
    log_weights, shares = RowInference(network, merged, job, wanted=(target,), kept=target).posteriors(network.factors)
    return (shares * (log_weights > -np.inf)[:, None])[places]


def imputed(network: Network, data: Data, job: Job) -> Data:
    """Fill each gap with its most probable state given its row. A row that cannot occur keeps its gaps."""
    merged, places = data.merged()
    log_weights, codes = RowInference(network, merged, job).modes(network.factors)
    return Data(data.variables, np.where(log_weights > -np.inf, codes, merged.codes)[:, places], data.weights)
