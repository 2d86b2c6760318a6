"""The best policies of a decision maker who forgets nothing."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gmtool.decision.diagrams.pairs import Pairs, first_best
from gmtool.decision.diagrams.planning import planned
from gmtool.decision.diagrams.problem import Policies, Problem
from gmtool.decision.diagrams.relevance import requisite_with_memory
from gmtool.errors import ImpossibleEvidence
from gmtool.inference.contraction.table import Table
from gmtool.inference.elimination import eliminate
from gmtool.model.factors import Scope
from gmtool.stream.job import Job


class Strategy(NamedTuple):
    value: float
    policies: Policies
    upper: float  # no strategy is worth more; equal to ``value`` once that is proved best
    stages: Mapping[int, int] = {}  # of an order of elimination that suits the policies


def with_memory(problem: Problem, job: Job) -> Strategy:
    """Return max EU = Σ max Σ … max Σ of the product of all pairs, eliminating against the order of time.

    An observation is put off until the first decision that needs it, which leaves the order more freedom.
    Cost: exponential in the width of that order.
    Shenoy (1992), "Valuation-based systems for Bayesian decision analysis".
    """
    requisite, stages = requisite_with_memory(problem), dict[int, int]()
    for turn, decision in enumerate(reversed(requisite)):
        stages.update(dict.fromkeys(requisite[decision], 2 * turn + 2))
        stages[decision] = 2 * turn + 1
    algebra = _Choosing(problem, requisite, job)
    leaves = [algebra.probability(table) for table in problem.needed_tables(stages).values()]
    leaves += map(algebra.utility, problem.utilities)
    leaves += [Table((d,), np.ones(problem.sizes[d]), low=0.0, high=0.0) for d in requisite]
    plan = planned(problem.sizes, algebra.scopes(leaves), stages, frozenset(requisite), job, reverse=False)
    job.begin("solving", algebra.parts * plan.operations)
    if math.isnan(value := float(algebra.outlook(eliminate(plan, leaves, algebra), ()).value)):
        raise ImpossibleEvidence
    return Strategy(value, {decision: algebra.policies[decision] for decision in requisite}, value, stages)


class _Choosing(Pairs):
    """Pairs in which a decision is marginalised by keeping its best option, which is noted in ``policies``."""

    def __init__(self, problem: Problem, requisite: Mapping[int, Scope], job: Job) -> None:
        super().__init__(problem, job)
        self.requisite, self.policies = requisite, Policies()

    def contract(self, left: Table, right: Table, keep: Scope) -> Table:
        if right is self.unit:
            for variable in left.scope:
                if variable in self.requisite and variable not in keep:
                    return self._chosen(left, variable, keep)
        return super().contract(left, right, keep)

    def _chosen(self, table: Table, decision: int, keep: Scope) -> Table:
        seen = tuple(variable for variable in self.requisite[decision] if variable in keep)
        others = tuple(variable for variable in keep if variable not in seen)
        rows = math.prod(shape := self.problem.shape(seen))
        entries = self.laid_out(table, (decision, *seen, *others))
        entries = entries.reshape(*entries.shape[:2], rows, -1)  # [part, option, seen, others]
        values = self.values(entries, table.logarithmic)
        # Every possible state of the others ranks the options alike; that with the smallest values rounds least.
        witness = np.nan_to_num(np.abs(values).max(axis=0), nan=math.inf).argmin(axis=1) if others else 0
        choices = first_best(values[:, np.arange(rows), witness].T)
        self.policies[decision] = self.problem.policy(decision, seen, choices.reshape(shape))
        scope = (self.part, *seen, *others) if self.part in table.scope else (*seen, *others)
        chosen = entries[:, choices, np.arange(rows)].ravel()
        return Table(scope, chosen, table.shift, table.low, table.high, table.logarithmic)
