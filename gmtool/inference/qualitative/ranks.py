"""Min-plus elimination, which is max-product on the logarithms of weights that stand for the ranks."""

import math
from collections.abc import Sequence

import numpy as np

from gmtool.arrays import Floats
from gmtool.errors import ImpossibleEvidence
from gmtool.inference.contraction.algebras import MaxProduct
from gmtool.inference.contraction.table import logarithmic_tables
from gmtool.inference.elimination import collect
from gmtool.inference.planning.costs import MAXIMISING
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.planner import Passes, schedule
from gmtool.inference.probes import probed
from gmtool.inference.slices import operations, slices
from gmtool.model.factors import Factors
from gmtool.stream.job import Job


def max_marginals(factors: Factors, wanted: Sequence[int], job: Job, patience: float) -> tuple[float, Floats]:
    """Return the logarithm of the best assignment's weight, and how far below it the best with each state stays.

    Only the ``wanted`` variables' entries mean anything. Each gets a table of ones, and reads the message to it.
    """
    varying = [variable for variable in wanted if factors.sizes[variable] > 1]
    whole = factors.extended(((variable,), np.ones(factors.sizes[variable])) for variable in varying)
    plans = schedule(Hypergraph.of(whole), job, Passes.MARGINALS, model=MAXIMISING, patience=patience)
    job.begin("minimising", operations(plans, whole.sizes, Passes.MARGINALS.value))
    algebra, tables = MaxProduct(plans.sizes, job), logarithmic_tables(whole)
    starts, totals = factors.state_starts, []
    shortfalls = np.where(np.repeat(factors.sizes > 1, factors.sizes), -math.inf, 0)
    for plan in plans.plans:
        best = -math.inf
        for states, leaves in slices(plan, tables, whole.sizes):
            nodes = collect(plan, leaves, algebra)
            best = max(best, nodes[plan.root].log_value())
            for leaf, marginal in probed(plan, nodes, algebra, len(factors)):
                variable, logs = varying[leaf - len(factors)], marginal.values
                own = shortfalls[starts[variable] + states.get(variable, 0) :][: len(logs)]
                np.maximum(own, logs, out=own)
        if best == -math.inf:
            raise ImpossibleEvidence
        totals.append(best)
    for variable in varying:
        own = shortfalls[starts[variable] : starts[variable + 1]]
        own -= own.max()
    return math.fsum(totals), shortfalls
