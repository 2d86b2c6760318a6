"""Exact sums under many cases of evidence, from one plan.

A plan stays valid when a variable is cut down to one state, which is how slices run. So the plan is made for the
variables that some case leaves free, and each case only cuts the tables down.
"""

import math
from collections.abc import Mapping

import numpy as np

from gmtool.arrays import Flags, owners, starts_of
from gmtool.errors import ImpossibleEvidence
from gmtool.inference import sums
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.planner import Passes, schedule
from gmtool.inference.problem import Problem, Solution, Task
from gmtool.inference.simplify import Simplified, simplify
from gmtool.model.factors import Factors
from gmtool.stream.answer import Guarantee
from gmtool.stream.job import Job

_TRIFLING = 0.02  # predicted seconds a case, which planning each case anew could not repay
_PATIENCE = 30.0
_TOLERATED = 2.0  # times the cost of a case along a plan of its own


class OnePlan:
    def __init__(self, problem: Problem, always: Flags, ever: Flags, job: Job) -> None:
        """``always`` and ``ever`` flag the variables that every case observes, and that any does."""
        self.base = simplify(problem.factors, {}, needed=problem.in_query | ever)
        self.passes = Passes.MARGINALS if problem.task is Task.MAR else Passes.FORWARD
        factors = self.base.factors
        stays = ~always[factors.members]
        self.owner = owners(factors.scope_starts)
        scope_starts = starts_of(np.bincount(self.owner[stays], minlength=len(factors)))
        self.graph = Hypergraph(np.where(always, 1, factors.sizes), scope_starts, factors.members[stays])
        self.plans = schedule(self.graph, job, self.passes, patience=min(_PATIENCE, job.seconds_left() / 3))
        self.tables = [factor.table for factor in factors]

    def is_worthwhile(self, problem: Problem, observed: Mapping[int, int], job: Job) -> bool:
        """Cases that observe different variables may each be far easier than their common plan."""
        if self.plans.seconds < _TRIFLING:
            return True
        own = Hypergraph.of(simplify(problem.factors, observed, needed=problem.in_query).factors)
        return self.plans.seconds < _TOLERATED * schedule(own, job, self.passes, patience=_PATIENCE).seconds

    def solution(self, problem: Problem, observed: Mapping[int, int], job: Job) -> tuple[Simplified, Solution]:
        case = self._cut_down(observed)
        plans = self.plans._replace(sizes=np.minimum(self.plans.sizes, case.factors.sizes))
        if problem.task is Task.MAR:
            log_z, marginals = sums.marginals_along(plans, case.factors, problem.in_query, job)
            return case, Solution("exact", Guarantee.EXACT, log_z, marginals=marginals)
        ((_, roots),) = sums.summed_out(case.factors, plans, job)
        log_z = math.fsum(root.log_value() for root in roots)
        return case, Solution("exact", Guarantee.EXACT, log_z, log_z, log_z)

    def _cut_down(self, observed: Mapping[int, int]) -> Simplified:
        base, factors = self.base, self.base.factors
        alive, sizes, places = base.alive.copy(), factors.sizes.copy(), {}
        for variable, state in observed.items():
            own = alive[base.original_starts[variable] : base.original_starts[variable + 1]]
            if not own[state]:
                raise ImpossibleEvidence
            places[variable], sizes[variable] = int(own[:state].sum()), 1
            own[:] = False
            own[state] = True
        tables = self.tables.copy()
        for index in np.unique(self.owner[(sizes < factors.sizes)[factors.members]]).tolist():
            tables[index] = tables[index][tuple(places.get(v, slice(None)) for v in factors.scopes[index])]
        values = np.concatenate([np.empty(0), *tables], axis=None)
        cut = Factors(sizes, self.graph.scope_starts, self.graph.members, starts_of([t.size for t in tables]), values)
        return Simplified(cut, alive, base.original_starts)
