"""Taking turns among the strategies for the most probable explanation, by what is paying off."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from gmtool.errors import ImpossibleEvidence, InputError, NoAnswer, UsageError
from gmtool.inference.auto import EXACT_SECONDS
from gmtool.inference.maxima import Explanation, best_explanations
from gmtool.inference.methods import ANYTIME_SECONDS
from gmtool.inference.optimising.annealing import anneal
from gmtool.inference.optimising.branching import branch_and_bound
from gmtool.inference.optimising.cuts import Pairwise, cut
from gmtool.inference.optimising.dual import shift_costs
from gmtool.inference.optimising.hardening import harden
from gmtool.inference.optimising.neighbourhoods import search_neighbourhoods
from gmtool.inference.optimising.standing import Standing
from gmtool.inference.planning.planner import TooCostly
from gmtool.inference.problem import Problem, Solution
from gmtool.inference.propagation.bounds import widened
from gmtool.inference.sampling.rows_kernel import MOST_STATES
from gmtool.model.factors import Factors
from gmtool.stream.answer import Guarantee
from gmtool.stream.job import Job

# A strategy does a little work each turn, reports to the standing, and yields whether it has stalled.
Strategy = Callable[[Standing, np.random.Generator, Job], Iterator[bool]]

_REWARD = 0.25  # the share of a paying turn's time that counts against its strategy
_HEAD_START = 4e-6  # seconds for each factor
_STALL_PENALTY = 20.0
_PLAN_GAIN = 20  # by which a longer search for a plan may beat the last


def eliminate_when_it_fits(standing: Standing, random: np.random.Generator, job: Job) -> Iterator[bool]:
    """Try exact inference on the view, each time with a few times the seconds that have been spent so far."""
    view, retry_at, started = None, 0.0, job.budget.elapsed()
    while True:
        spent = job.budget.elapsed() - started
        if spent < retry_at and (view is standing.view or spent < retry_at / 2):
            yield True
            continue
        view, longest = standing.view, 0.6 * job.seconds_left() if job.budget.time_limit else EXACT_SECONDS
        patience = min(max(4 * spent, 0.05) + 1e-5 * len(view.factors), longest)
        limit, job.time_limit = job.time_limit, job.budget.time_limit or job.time_limit + 2 * patience
        try:
            if not (best := best_explanations(view.factors, 1, job, patience)):
                raise ImpossibleEvidence
            standing.offer(view, best[0].assignment)
            standing.limit(best[0].log_value)
        except NoAnswer as refusal:
            predicted = refusal.seconds if isinstance(refusal, TooCostly) else math.inf
            retry_at = max(3 * spent, 0.05, min(predicted / _PLAN_GAIN, 30 * spent + 1))
        job.time_limit = limit
        yield False


@dataclass
class _Runner:
    turns: Iterator[bool]
    charged: float = 0.0  # seconds, weighted by how they paid


class Search:
    """Gives the next turn to the strategy that has been charged least. Further threads anneal and fuse."""

    def __init__(self, factors: Factors, strategies: Sequence[Strategy], job: Job) -> None:
        self.standing, self.strategies, self.job = Standing(factors), strategies, job
        self.is_over = False

    def improvements(self, most_turns: float = math.inf) -> Iterator[Standing]:
        """Yield the standing after each turn, until the optimum is proved or the strategies have ended."""
        job, threads = self.job, self.job.threads
        helpers = threads - 1 if anneal in self.strategies and most_turns == math.inf else 0
        job.threads = 1 if helpers else threads
        with ThreadPoolExecutor(max(helpers, 1)) as pool:
            others = [pool.submit(self._help, number) for number in range(1, helpers + 1)]
            try:
                yield from self._take_turns(most_turns)
            finally:
                self.is_over, job.threads = True, threads
            for other in others:
                other.result()

    def _help(self, number: int) -> None:
        for _ in anneal(self.standing, np.random.default_rng([self.job.seed, number]), self.job):
            if self.is_over or self.standing.is_proved:
                return

    def _take_turns(self, most_turns: float) -> Iterator[Standing]:
        standing, clock, random = self.standing, self.job.budget.elapsed, np.random.default_rng(self.job.seed)
        # The later strategies take longer to set up, so the earlier ones get a start in which to prove an easy optimum.
        runners = [
            _Runner(strategy(standing, random, self.job), place * _HEAD_START * len(standing.view.factors))
            for place, strategy in enumerate(self.strategies)
        ]
        turns = 0
        while runners and not standing.is_proved and (turns := turns + 1) <= most_turns:
            runner = min(runners, key=lambda runner: runner.charged)
            started, value, upper, view = clock(), standing.value, standing.upper, standing.view
            if (has_stalled := next(runner.turns, None)) is None:
                runners.remove(runner)
            gap = min(upper - value, 1e300) if value > -math.inf else 1.0
            paid = (
                standing.value > value + standing.tolerance
                or upper - standing.upper > gap / 10
                or view is not standing.view
            )
            # A fixed amount of work must not depend on the clock, so there every turn counts the same.
            seconds = max(clock() - started, 2e-4) if most_turns == math.inf else 1.0
            runner.charged += seconds * (_REWARD if paid else _STALL_PENALTY if has_stalled else 1.0)
            if not (standing.view.factors.sizes > 1).any():
                standing.offer(standing.view, np.zeros_like(standing.best))
                standing.limit(standing.value)
            self.job.begin("searching")
            yield standing


def everything(factors: Factors) -> list[Strategy]:
    searches: list[Strategy] = [branch_and_bound] if factors.sizes.max() <= MOST_STATES else []
    return [shift_costs, eliminate_when_it_fits, harden, anneal, search_neighbourhoods, *searches, cut]


def _solutions(method: str, strategies: Sequence[Strategy], problem: Problem, job: Job) -> Iterator[Solution]:
    if problem.best > 1 or problem.sums_too:
        raise UsageError(f"the method {method} gives one assignment of every variable, with none to sum over")
    for standing in Search(problem.factors, strategies, job).improvements(problem.tuning.iterations or math.inf):
        best = standing.best  # another thread may replace it, so its value is worked out again
        if standing.value > -math.inf:
            found = [Explanation(problem.factors.log_value(best), best)]
            if standing.is_proved and found[0].log_value >= standing.value:
                yield Solution(method, Guarantee.EXACT, log_upper=found[0].log_value, explanations=found)
            else:
                yield Solution(method, Guarantee.BOUNDS, log_upper=widened(0, standing.upper)[1], explanations=found)


def portfolio(problem: Problem, job: Job) -> Iterator[Solution]:
    job.stop_by_default_after(ANYTIME_SECONDS)
    return _solutions("portfolio", everything(problem.factors), problem, job)


def by_cuts(problem: Problem, job: Job) -> Iterator[Solution]:
    if not Pairwise(problem.factors).suits_cuts():
        raise InputError(
            "the method cuts needs an attractive binary model or a Potts model, pairwise and with no zeros"
        )
    return _solutions("cuts", [cut], problem, job)


# Cost shifting runs beside each of these, for a first assignment and a bound.
by_cost_shifting = partial(_solutions, "dual", [shift_costs])
by_mini_buckets = partial(_solutions, "mini-buckets", [shift_costs, partial(branch_and_bound, search=False)])
by_branching = partial(_solutions, "aobb", [shift_costs, branch_and_bound])
by_neighbourhoods = partial(_solutions, "lns", [shift_costs, search_neighbourhoods])
by_annealing = partial(_solutions, "anneal", [shift_costs, anneal])
