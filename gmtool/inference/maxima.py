"""Exact maxima: the k most probable explanations, and marginal MAP."""

import heapq
import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Flags, Ints
from gmtool.inference.contraction.algebras import MaxProduct
from gmtool.inference.contraction.choice_kernel import Chooser
from gmtool.inference.contraction.table import Table, logarithmic_tables
from gmtool.inference.elimination import collect, distribute
from gmtool.inference.planning.costs import MAXIMISING
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.plan import Plan, Step
from gmtool.inference.planning.planner import Passes, Schedule, schedule
from gmtool.inference.slices import operations, slices
from gmtool.inference.sums import summed_out
from gmtool.model.factors import Factors
from gmtool.stream.job import Job


class Explanation(NamedTuple):
    log_value: float
    assignment: Ints  # a state for every variable; zero for those that were summed over


def best_explanations(factors: Factors, count: int, job: Job, patience: float = math.inf) -> list[Explanation]:
    """Return the ``count`` assignments of greatest weight, best first, or all that have any weight."""
    plans = _schedule(Hypergraph.of(factors), count, job, patience)
    job.begin("maximising", operations(plans, factors.sizes))
    return _maximise(logarithmic_tables(factors), factors.sizes, plans, count, job)


def marginal_map(factors: Factors, query: Flags, count: int, job: Job, patience: float = math.inf) -> list[Explanation]:
    """Return the ``count`` best assignments q of the query by Σᵣ Πᵢ fᵢ(q, r), where r is all the other variables.

    Sums and maxima do not commute, so the sums go first; they leave a table for each connected set of summed
    variables, over the query variables around it. The cost is exponential in the width of such a constrained order.
    Park and Darwiche (2004), "Complexity results and approximation strategies for MAP explanations".
    """
    sums = schedule(Hypergraph.of(factors), job, kept=query, patience=patience)
    repeats = factors.sizes[list(sums.conditioned)].prod(dtype=float)
    best: list[Explanation] = []
    maxima = None
    for fixed, tables in summed_out(factors, sums, job):
        for table in tables:
            table.make_plain_logarithms()
        graph = Hypergraph.of_scopes(sums.sizes, [table.scope for table in tables])
        maxima = maxima or _schedule(graph, count, job, patience / repeats)
        for explanation in (found := _maximise(tables, sums.sizes, maxima, count, job)):
            explanation.assignment[list(fixed)] = list(fixed.values())
        best = _best_of([*best, *found], count)
        tables.clear()  # or they would live on while the next ones are made
    return best


def _schedule(graph: Hypergraph, count: int, job: Job, patience: float) -> Schedule:
    """Several explanations need one tree over all the components, whose tables outlast each reverse pass."""
    many = count > 1
    share = 0.5 if many else 1.0
    return schedule(graph, job, Passes.DECODE, model=MAXIMISING, joined=many, patience=patience, memory_share=share)


def _maximise(tables: list[Table], sizes: Ints, plans: Schedule, count: int, job: Job) -> list[Explanation]:
    decoder = _Decoder(MaxProduct(plans.sizes, job), count)
    assignment, log_values = np.zeros(len(sizes), np.intp), []
    for plan in plans.plans:
        best: list[_Partial] = []
        for states, leaves in slices(plan, tables, sizes):
            floor = best[-1].log_value if len(best) == count else -math.inf
            for found in islice(decoder.explanations(plan, collect(plan, leaves, decoder.algebra), floor), count):
                found.states.update(states)
                best.append(found)
            best = sorted(best, key=lambda found: -found.log_value)[:count]
        if count > 1 or not best:
            return [Explanation(found.log_value, found.written_into(assignment.copy())) for found in best]
        log_values.append(best[0].log_value)
        best[0].written_into(assignment)
    return [Explanation(math.fsum(log_values), assignment)]


def _best_of(explanations: list[Explanation], count: int) -> list[Explanation]:
    return sorted(explanations, key=lambda explanation: -explanation.log_value)[:count]


class _Partial(NamedTuple):
    """An explanation of one plan's variables."""

    log_value: float
    states: dict[int, int]

    def written_into(self, assignment: Ints) -> Ints:
        assignment[list(self.states)] = list(self.states.values())
        return assignment


Choice = tuple[float, int]  # the score and the number of a combination of a step's eliminated variables


class _Decoder:
    """Lists a plan's explanations, best first, with one reverse pass each.

    An explanation is the best one but for a few steps, where it makes a lesser choice. Its successors keep its
    choices above some step, at or below its last such step, and take the next best choice there; the loss is known
    on the spot. Nilsson (1998), "An efficient algorithm for finding the M most probable configurations".
    """

    def __init__(self, algebra: MaxProduct, count: int) -> None:
        self.algebra, self.count = algebra, count
        self.assignment = np.full(len(algebra.sizes), -1, np.intp)
        self.chooser = Chooser(algebra.sizes, self.assignment)

    def explanations(self, plan: Plan, nodes: dict[int, Table], floor: float) -> Iterator[_Partial]:
        """Yield those whose logarithmic weight is above ``floor``."""
        variables = list({variable for leaf in plan.leaves for variable in nodes[leaf].scope})
        waiting: list[tuple[float, dict[int, Choice]]] = [(nodes[plan.root].log_value(), {})]
        while waiting and waiting[0][0] > floor:
            log_value, lesser = waiting.pop(0)
            successors = self._decode(plan, dict(nodes) if self.count > 1 else nodes, lesser)
            yield _Partial(log_value, dict(zip(variables, self._taken(variables), strict=True)))
            for loss, node, choice in heapq.nsmallest(self.count, successors):
                waiting.append((log_value - loss, lesser | {node: choice}))
            waiting = sorted(waiting, key=lambda candidate: -candidate[0])[: self.count]

    def _taken(self, variables: list[int]) -> list[int]:
        states: list[int] = self.assignment[variables].tolist()
        self.assignment[variables] = -1
        return states

    def _decode(
        self, plan: Plan, nodes: dict[int, Table], lesser: dict[int, Choice]
    ) -> list[tuple[float, int, Choice]]:
        """Fill the assignment in, and return each successor's loss, step and choice."""
        chooser, successors, lesser_to_come = self.chooser, [], set(lesser)

        def reverse(step: Step, _: bool, left: Table, right: Table) -> tuple[bool, bool]:
            self.algebra.job.advance()
            if chooser.focus(left.scope, right.scope):
                choice = lesser.get(step[0]) or chooser.best_after(left.values, right.values, math.inf, -1)
                lesser_to_come.discard(step[0])
                if self.count > 1 and not lesser_to_come:
                    runner_up = chooser.best_after(left.values, right.values, *choice)
                    successors.append((choice[0] - runner_up[0], step[0], runner_up))
                chooser.choose(choice[1])
            return True, True

        for _ in distribute(plan, nodes, self.algebra, reverse, True):
            pass
        return successors
