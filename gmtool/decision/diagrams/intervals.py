"""Interval diagrams: certain bounds on the maximum expected utility, and the options that may be best.

Every table that fits its intervals is m·(the central table) + (1 − m)·(something unknown), and so is their product,
with the product of the m. That gives outer bounds at the cost of precise solutions, after Fertig and Breese (1990),
"Interval influence diagrams". Small diagrams get tighter ones from lower expectations taken policy by policy.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product
from operator import or_

import numpy as np

from gmtool.arrays import Flags, Floats
from gmtool.decision.diagrams.appraisal import PolicyTable
from gmtool.decision.diagrams.induction import Strategy, with_memory
from gmtool.decision.diagrams.limited import count_policies, every_policy
from gmtool.decision.diagrams.pairs import TIE
from gmtool.decision.diagrams.problem import Policies, Problem
from gmtool.decision.diagrams.relevance import Arcs, requisite_with_memory
from gmtool.model.credal_network import interval_rows
from gmtool.model.dag import parents_first
from gmtool.model.diagram import Bounds, InfluenceDiagram
from gmtool.model.factors import Factor, Scope
from gmtool.model.graph import reachable
from gmtool.stream.job import Job

MOST_STRATEGIES = 1024  # for each to be bounded on its own
MOST_ENTRIES = 1 << 18  # in a table of lower expectations


@dataclass(frozen=True, eq=False)
class Intervals:
    problem: Problem  # with the central tables
    tables: Mapping[int, Bounds]  # of the chance variables that are not precise
    utilities: Sequence[Bounds]
    log_evidence: float  # under the central tables

    @classmethod
    def of(
        cls, diagram: InfluenceDiagram, problem: Problem, sign: int, epsilon: float, log_evidence: float
    ) -> "Intervals":
        tables = {}
        for variable, (_, table) in problem.tables.items():
            if variable not in diagram.observes and (epsilon or variable in diagram.intervals):
                lower, upper = diagram.intervals.get(variable, (table, table))
                tables[variable] = (1 - epsilon) * lower, np.minimum((1 - epsilon) * upper + epsilon, 1)
        bounds = (utility.bounds or (utility.table, utility.table) for utility in diagram.utilities)
        return cls(problem, tables, [(low, high) if sign > 0 else (-high, -low) for low, high in bounds], log_evidence)

    def value_bounds(self, strategy: Strategy, job: Job) -> tuple[float, float]:
        """Bound the maximum expected utility, whichever tables within the intervals are the true ones."""
        lower, upper = (with_memory(self._mixed(side), job).value for side in (0, 1))
        if not self.problem.observed:
            every = self._strategies()
            lower = max(lower, *(self._expectation(policies, 0, job) for policies in every or [strategy.policies]))
            upper = min(upper, max((self._expectation(policies, 1, job) for policies in every), default=math.inf))
        return min(lower, strategy.value), max(upper, strategy.value)

    def admissible(self, decision: int, table: PolicyTable) -> Flags:
        """Flag each option of each row, unless the chosen option is better for all tables within the intervals."""
        below = self._arcs.utilities_below(decision)
        bounds = [self.utilities[node - self._arcs.first_utility] for node in below]
        span = sum(float(high.max() - low.min()) for low, high in bounds)
        slack = sum(float((high - low).max()) for low, high in bounds)
        central = self._central_share(below, table.probabilities * math.exp(self.log_evidence))[:, None]
        best = table.values.max(axis=1, keepdims=True)
        return np.asarray(central * (table.values - best + slack) + (1 - central) * span >= -TIE * np.abs(best))

    @cached_property
    def _arcs(self) -> Arcs:
        return Arcs(self.problem, requisite_with_memory(self.problem))

    @cached_property
    def _shares(self) -> dict[int, float]:
        """The largest multiple of each central table that its lower bounds cover."""
        pairs = ((v, lower, self.problem.tables[v].table) for v, (lower, _) in self.tables.items())
        return {v: min(1.0, float((lower[table > 0] / table[table > 0]).min())) for v, lower, table in pairs}

    def _central_share(self, nodes: Iterable[int], given: Floats) -> Floats:
        """Return the least weight of the central tables in these nodes' posterior, given events this likely."""
        ancestors = reachable([*nodes, *self.problem.observed], self._arcs.parents)
        share = math.prod(self._shares.get(variable, 1.0) for variable in ancestors)
        return share * given / (share * given + 1 - share) if share < 1 else np.ones_like(given)

    def _mixed(self, side: int) -> Problem:
        """Return the precise problem in which the unknown part always brings the worst utility, or the best."""
        utilities = []
        for number, ((scope, _), bounds) in enumerate(zip(self.problem.utilities, self.utilities, strict=True)):
            central = self._central_share([self._arcs.first_utility + number], np.exp([self.log_evidence]))[0]
            extreme = bounds[1].max() if side else bounds[0].min()
            utilities.append(Factor(scope, np.asarray(central * bounds[side] + (1 - central) * extreme)))
        return replace(self.problem, utilities=utilities)

    def _strategies(self) -> list[Policies]:
        """Return every strategy that may be best for some tables, or none if there are too many."""
        problem = replace(self.problem, sees={decision: self._arcs.parents[decision] for decision in self.problem.sees})
        if math.prod(count_policies(problem, decision) for decision in problem.sees) > MOST_STRATEGIES:
            return []
        return [reduce(or_, parts, {}) for parts in product(*(every_policy(problem, d) for d in problem.sees))]

    def _expectation(self, policies: Policies, side: int, job: Job) -> float:
        """Bound a strategy's value from below or above, taking extreme expectations from the last variable back."""
        problem, sign = self.problem.following(policies), -1 if side else 1
        terms = [
            Factor(u.scope, sign * bounds[side]) for u, bounds in zip(problem.utilities, self.utilities, strict=True)
        ]
        parents = [problem.tables[variable].scope[:-1] for variable in range(len(problem.sizes))]
        for variable in reversed(parents_first(parents, [""] * len(parents))):
            job.advance()
            if not (bucket := [term for term in terms if variable in term.scope]):
                continue
            own, table = problem.tables[variable]
            scope = (*sorted({*own, *(v for term in bucket for v in term.scope)} - {variable}), variable)
            if math.prod(shape := problem.shape(scope)) > MOST_ENTRIES or len(scope) > 32:
                return -sign * math.inf
            total = np.broadcast_to(reduce(np.add, (_aligned(term, scope) for term in bucket)), shape)
            if variable in self.tables:
                ends = (_aligned(Factor(own, end), scope) for end in self.tables[variable])
                lower, upper = (np.broadcast_to(end, shape).flatten() for end in ends)
                sets = interval_rows(lower, upper, shape[-1])
                least = sets.lower_expectation(total.flatten()).reshape(shape[:-1])
            else:
                least = np.asarray((total * _aligned(Factor(own, table), scope)).sum(axis=-1))
            terms = [*(term for term in terms if variable not in term.scope), Factor(scope[:-1], least)]
        return sign * sum(float(table) for _, table in terms)


def _aligned(factor: Factor, scope: Scope) -> Floats:
    table = np.transpose(factor.table, [factor.scope.index(variable) for variable in scope if variable in factor.scope])
    return np.expand_dims(table, [axis for axis, variable in enumerate(scope) if variable not in factor.scope])
