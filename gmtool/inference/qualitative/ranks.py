"""Min-plus elimination, which is max-product on the logarithms of weights that stand for the ranks."""

import math
from collections.abc import Sequence

import numpy as np

from gmtool.arrays import Floats
from gmtool.errors import ImpossibleEvidence
from gmtool.inference.contraction.algebras import MaxProduct
from gmtool.inference.contraction.table import Table, logarithmic_tables
from gmtool.inference.elimination import collect, distribute
from gmtool.inference.planning.costs import MAXIMISING
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.plan import Step
from gmtool.inference.planning.planner import Passes, schedule
from gmtool.inference.slices import operations, slices
from gmtool.model.factors import Factors
from gmtool.stream.job import Job


def max_marginals(factors: Factors, wanted: Sequence[int], job: Job, patience: float) -> tuple[float, Floats]:
    """Return the logarithm of the best assignment's weight, and how far below it the best with each state stays.

    Only the ``wanted`` variables' entries mean anything. Each gets a table of ones, and reads the message to it.
    """
    probed = [variable for variable in wanted if factors.sizes[variable] > 1]
    whole = factors.extended(((variable,), np.ones(factors.sizes[variable])) for variable in probed)
    plans = schedule(Hypergraph.of(whole), job, Passes.MARGINALS, model=MAXIMISING, patience=patience)
    job.begin("minimising", operations(plans, whole.sizes, Passes.MARGINALS.value))
    algebra, tables, reached = (
        MaxProduct(plans.sizes, job),
        logarithmic_tables(whole),
        set(range(len(factors), len(whole))),
    )
    starts, totals = factors.state_starts, []
    shortfalls = np.where(np.repeat(factors.sizes > 1, factors.sizes), -math.inf, 0)

    def reverse(step: Step, message: Table, left: Table, right: Table) -> tuple[Table | None, Table | None]:
        return (
            algebra.contract(message, right, left.scope) if step[1] in reached else None,
            algebra.contract(message, left, right.scope) if step[2] in reached else None,
        )

    for plan in plans.plans:
        reached.update(node for node, left, right, _ in plan.steps if left in reached or right in reached)
        best = -math.inf
        for states, leaves in slices(plan, tables, whole.sizes):
            nodes = collect(plan, leaves, algebra)
            best = max(best, nodes[plan.root].log_value())
            for _, probe, message in distribute(plan, nodes, algebra, reverse, algebra.unit):
                (variable,), logs = probe.scope, algebra.contract(probe, message, probe.scope).values
                own = shortfalls[starts[variable] + states.get(variable, 0) :][: len(logs)]
                np.maximum(own, logs, out=own)
        if best == -math.inf:
            raise ImpossibleEvidence
        totals.append(best)
    for variable in probed:
        own = shortfalls[starts[variable] : starts[variable + 1]]
        own -= own.max()
    return math.fsum(totals), shortfalls
