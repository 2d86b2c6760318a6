"""Cutsets: variables that are sampled, so that the others can be summed exactly, for many samples at once."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gmtool.arrays import Flags, Floats, log
from gmtool.errors import ImpossibleEvidence
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.order_kernel import EliminationGraph
from gmtool.inference.planning.planner import Passes, Schedule, schedule
from gmtool.inference.sampling.guide import Codes
from gmtool.inference.sampling.means import state_shares
from gmtool.inference.sums import marginals_along
from gmtool.model.factors import Factor, Factors, factors_of_logs
from gmtool.stream.job import Job

_BATCH_ENTRIES = 1 << 24


def w_cutset(factors: Factors, width: float, random: np.random.Generator, spared: Flags | None = None) -> Flags:
    """Flag variables without which the others can be summed in tables of 2^width entries, by a randomised greedy order.

    A ``spared`` variable is taken only from among others that are spared, so at least one of those is always left.
    Compare Bidyuk and Dechter (2004), "On finding minimal w-cutset".
    """
    count = len(factors.sizes)
    bias = random.random(count) * random.choice([0.05, 0.3, 1.0])
    readiness = random.uniform(0.7, 1.3, count) * (1 if spared is None else np.where(spared, 1e-12, 1))
    return EliminationGraph(Hypergraph.of(factors)).cutset(np.flatnonzero(factors.sizes > 1), bias, readiness, width)


class Conditioner:
    """Makes one model of many rows of a cutset's states: the row is a new variable, which stands in for the cutset.

    The elimination engine then treats all the rows at once, with the row as a batch axis.
    """

    def __init__(self, factors: Factors, cutset: Sequence[int], width: float, job: Job) -> None:
        self.factors, self.cutset, self.width, self.job = factors, cutset, width, job
        self.row = len(factors.sizes)
        self._plans: dict[tuple[int, int], Schedule] = {}

    @cached_property
    def _parts(self) -> list[tuple[list[int], Factor]]:
        """Each factor's cutset variables, and the factor over the others, behind leading axes for those."""
        cutset, parts = set(self.cutset), []
        for scope, table in self.factors:
            axes = np.argsort([variable not in cutset for variable in scope], kind="stable")
            fixed = [variable for variable in scope if variable in cutset]
            parts.append((fixed, Factor(tuple(v for v in scope if v not in cutset), table.transpose(axes))))
        return parts

    def largest_batch(self, job: Job) -> int:
        entries = job.room_for(32 * _BATCH_ENTRIES) / 32
        return int(min(max(entries / (len(self.factors.values) + self.row * 2**self.width / 4), 2), 4096))

    def batched(self, codes: Codes, log_weights: Floats) -> Factors:
        """Return the factors given each row's cutset, times a weight for each row."""
        sizes = np.append(self.factors.sizes, codes.shape[1])
        sizes[list(self.cutset)] = 1
        per_row, parts = log_weights.copy(), []
        for fixed, (scope, table) in self._parts:
            if fixed and scope:
                parts.append(Factor((self.row, *scope), table[tuple(codes[fixed])]))
            elif scope:
                parts.append(Factor(scope, table))
            else:
                per_row += log(table[tuple(codes[fixed])])
        return Factors.of(sizes, [*parts, *factors_of_logs((self.row,), per_row)])

    def plans_for(self, batched: Factors, passes: Passes) -> Schedule:
        """Plan once for each shape of batch. To decode, the row is kept, and nothing may be sliced."""
        if (shape := (len(batched), int(batched.sizes[-1]))) not in self._plans:
            decode = passes is Passes.DECODE
            kept = np.arange(self.row + 1) == self.row if decode else None
            self._plans[shape] = schedule(Hypergraph.of(batched), self.job, passes, kept=kept, may_slice=not decode)
        return self._plans[shape]

    def weigh(self, codes: Codes, log_weights: Floats, with_marginals: bool) -> tuple[Floats, Floats | None]:
        """Return each row's weight once the other variables are summed out, and the marginals over all the rows."""
        rows, starts = codes.shape[1], self.factors.state_starts
        batched = self.batched(codes, log_weights)
        wanted = np.append(np.full(self.row, with_marginals), True)
        try:
            log_total, shares = marginals_along(self.plans_for(batched, Passes.MARGINALS), batched, wanted, self.job)
        except ImpossibleEvidence:
            return np.full(rows, -math.inf), np.zeros(starts[-1]) if with_marginals else None
        log_weights = log_total + log(shares[-rows:])
        if not with_marginals:
            return log_weights, None
        marginals = state_shares(codes, log_weights, starts)
        is_summed = np.ones(self.row, np.bool_)
        is_summed[list(self.cutset)] = False
        marginals[np.repeat(is_summed, self.factors.sizes)] = shares[:-rows][np.repeat(is_summed, batched.sizes[:-1])]
        return log_weights, marginals
