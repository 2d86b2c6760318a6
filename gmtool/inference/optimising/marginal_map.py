"""Marginal MAP where exact inference does not fit: good starts, then a climb on the true summed value."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from gmtool.arrays import Flags, Ints, owners, rows_of
from gmtool.errors import ImpossibleEvidence, NoAnswer, UsageError
from gmtool.inference.auto import EXACT_SECONDS
from gmtool.inference.exact import solve_exactly
from gmtool.inference.maxima import Explanation, marginal_map
from gmtool.inference.methods import ANYTIME_SECONDS
from gmtool.inference.optimising.neighbourhoods import fixing
from gmtool.inference.optimising.portfolio import Search, everything, portfolio
from gmtool.inference.optimising.standing import merged
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.order_kernel import EliminationGraph
from gmtool.inference.planning.planner import TooCostly, schedule
from gmtool.inference.planning.search import WIDEST, orders
from gmtool.inference.problem import Problem, Solution, Task
from gmtool.inference.propagation import weighted
from gmtool.inference.propagation.bounds import widened
from gmtool.inference.propagation.buckets import Buckets
from gmtool.inference.propagation.ladder import sized
from gmtool.inference.propagation.loopy import Propagation
from gmtool.inference.simplify import restricted
from gmtool.inference.sums import log_partition, summed_out
from gmtool.model.factors import Factor, Factors, factors_of_logs
from gmtool.stream.answer import Guarantee
from gmtool.stream.job import Job

_SUMMED_FIRST = 14.0  # log2 of the largest table with which a variable is summed out before any search
_BOUND_ENTRIES = 1 << 19
_FIRST_FREED = 4.0
_STEP_SECONDS = 0.05


def climb(problem: Problem, job: Job) -> Iterator[Solution]:
    """Where every sum is cheap they all go first, and what is left is a most probable explanation."""
    if problem.best > 1:
        raise UsageError("the method climb gives one assignment; --best needs exact inference")
    job.stop_by_default_after(ANYTIME_SECONDS)
    reduced = replace(problem, factors=_cheap_sums_done(problem.factors, problem.in_query, job))
    if not (reduced.factors.sizes > 1).any():
        yield solve_exactly(reduced, job, math.inf)
    elif reduced.sums_too:
        yield from _Climber(reduced, job).solutions()
    else:
        yield from portfolio(replace(reduced, task=Task.MPE), job)


def _cheap_sums_done(factors: Factors, query: Flags, job: Job) -> Factors:
    """Return an equivalent model without the summed variables that leave only small tables."""
    graph, free = EliminationGraph(Hypergraph.of(factors)), np.flatnonzero(~query & (factors.sizes > 1))
    gone = graph.eliminate_below(free, _SUMMED_FIRST)
    kept = np.ones(len(query), np.bool_)
    kept[gone] = False
    plans = schedule(Hypergraph.of(factors), job, kept=kept, may_slice=False)
    ((_, tables),) = summed_out(factors, plans, job)
    parts, scale = list[Factor](), 0.0
    for table in tables:
        logs = table.logs()
        if (top := logs.max()) == -math.inf:
            raise ImpossibleEvidence
        parts += factors_of_logs(table.scope, logs - top)
        scale += top
    return merged(Factors.of(np.where(kept, factors.sizes, 1), parts + factors_of_logs((), np.array(scale))))


class _Climber:
    """Starts from most probable explanations and from the marginals. A step frees some query variables that lie close
    together, and solves marginal MAP over them exactly. Park and Darwiche (2004) climb one variable at a time.
    """

    def __init__(self, problem: Problem, job: Job) -> None:
        self.problem, self.factors, self.query, self.job = problem, problem.factors, problem.in_query, job
        self.random = np.random.default_rng(job.seed)
        self.best: Explanation | None = None
        self.is_summed_exactly, self.upper = True, math.inf
        starts, places = self.factors.mentions
        self.factors_of = rows_of(owners(self.factors.scope_starts)[places], starts)

    def solutions(self) -> Iterator[Solution]:
        job, steps = self.job, self.problem.tuning.iterations
        search, share = Search(self.factors, everything(self.factors), job), 0.03
        stop = job.budget.elapsed() + 0.35 * job.seconds_left()
        for standing in search.improvements(steps or math.inf):
            is_due = standing.is_proved or job.budget.elapsed() > min(stop, share * job.time_limit)
            if standing.value > -math.inf and (is_due or not self.best):
                yield from self._consider(standing.best)
                share *= 3
            if self.best and not steps and job.budget.elapsed() > stop:
                break
        yield from self._consider(search.standing.best)
        yield from self._consider(self._likeliest_states())
        self.upper = self._bound()
        yield from self._answer()
        with suppress(NoAnswer):
            yield solve_exactly(
                self.problem, job, 0.3 * job.seconds_left() if job.budget.time_limit else EXACT_SECONDS / 10
            )
            return
        if self.is_summed_exactly:
            yield from islice(self._steps(), steps)

    def _consider(self, assignment: Ints) -> Iterator[Solution]:
        """Work out an assignment's summed value: exactly, or by belief propagation if no sum has fitted."""
        assignment = assignment * self.query
        if self.best and (assignment == self.best.assignment).all():
            return
        with suppress(ImpossibleEvidence):
            given = restricted(self.factors, fixing(self.factors, assignment, self.query)).factors
            try:
                value, is_exact = log_partition(given, self.job, 0.25 * self.job.seconds_left()), True
            except NoAnswer:
                (propagation := Propagation.on_factor_graph(given)).run(50, None, self.job)
                value, is_exact = propagation.solution("bp").log_z or 0.0, False
            if value > -math.inf and (
                not self.best or (is_exact, value) > (self.is_summed_exactly, self.best.log_value)
            ):
                self.best, self.is_summed_exactly = Explanation(value, assignment), is_exact
                yield from self._answer()

    def _likeliest_states(self) -> Ints:
        (propagation := Propagation.on_factor_graph(self.factors)).run(30, None, self.job)
        marginals = propagation.solution("bp").marginals
        assert marginals is not None
        return np.array([np.argmax(own) for own in rows_of(marginals, self.factors.state_starts)])

    def _bound(self) -> float:
        """Weighted mini-buckets along an order that takes the summed variables first."""
        graph, is_free = Hypergraph.of(self.factors), self.factors.sizes > 1
        order = [
            next(orders(graph, np.flatnonzero(is_free & part), WIDEST)).variables for part in (~self.query, self.query)
        ]
        buckets = Buckets(self.factors.sizes, self.factors.scopes, np.concatenate(order).tolist())
        structure = sized(buckets, None, _BOUND_ENTRIES, weighted.BYTES_PER_ENTRY, self.job)
        bounder = weighted.WeightedMiniBuckets(self.factors, structure, self.job, maximised=self.query)
        bounder.tighten()
        return bounder.bound

    def _steps(self) -> Iterator[Solution]:
        """Free more variables while a step is quick, and fewer when it does not fit."""
        freed, patience = _FIRST_FREED, _STEP_SECONDS
        while self.best:
            free = self._cluster(int(freed))
            part = restricted(self.factors, fixing(self.factors, self.best.assignment, self.query & ~free))
            try:
                (found,) = marginal_map(part.factors, free, 1, self.job, patience + 1e-5 * len(part.factors))
            except TooCostly as refusal:
                freed, patience = (
                    max(0.7 * freed, 1),
                    patience * 1.03 if freed >= 2 else min(2 * refusal.seconds, 4 * patience),
                )
                continue
            freed = min(1.15 * freed + 0.5, self.query.sum())
            if found.log_value > self.best.log_value:
                self.best = Explanation(found.log_value, part.original_states(found.assignment) * self.query)
            if free.sum() == (self.query & (self.factors.sizes > 1)).sum():
                yield Solution("climb", Guarantee.EXACT, log_upper=self.best.log_value, explanations=[self.best])
                return
            yield from self._answer()

    def _cluster(self, count: int) -> Flags:
        """Return so many query variables, found breadth first from a random one, and from more if need be."""
        free, scopes = np.zeros(len(self.query), np.bool_), self.factors.scopes
        seen, queue = set[int](), list[int]()
        for start in self.random.permutation(np.flatnonzero(self.query & (self.factors.sizes > 1))).tolist():
            queue = [] if start in seen else [start]
            seen.add(start)
            for variable in queue:
                free[variable], count = self.query[variable], count - self.query[variable]
                if count <= 0:
                    return free
                fresh = list({other for factor in self.factors_of[variable] for other in scopes[factor]} - seen)
                self.random.shuffle(fresh)
                seen.update(fresh)
                queue += fresh
        return free

    def _answer(self) -> Iterator[Solution]:
        if self.best:
            guarantee = Guarantee.BOUNDS if self.is_summed_exactly else Guarantee.ESTIMATE
            upper = widened(0, self.upper)[1]
            best = self.best._replace(log_value=min(self.best.log_value, upper))
            yield Solution(
                "climb", guarantee, log_upper=upper, explanations=[best], details={"exact_sum": self.is_summed_exactly}
            )
