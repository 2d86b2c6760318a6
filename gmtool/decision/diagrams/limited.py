"""Limited memory: each decision knows only what its own arcs bring.

Lauritzen and Nilsson (2001), "Representing and solving decision problems with limited information".
"""

import math
from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from gmtool.decision.diagrams.appraisal import appraised
from gmtool.decision.diagrams.induction import Strategy, with_memory
from gmtool.decision.diagrams.pairs import TIE, first_best
from gmtool.decision.diagrams.planning import WIDEST, check_room
from gmtool.decision.diagrams.problem import Policies, Problem
from gmtool.decision.diagrams.relevance import Arcs, reduced
from gmtool.errors import NoAnswer
from gmtool.model.factors import Factor
from gmtool.stream.job import Job

MOST_BRANCHES = 2000  # of the search for a proof, unless it is endless
MOST_POLICIES = 1 << 20  # of one decision, for the search to branch on it


def without_memory(problem: Problem, job: Job, endless: bool = False) -> Iterator[Strategy]:
    """Yield better strategies, with an upper bound that meets the last one's value if that is proved best.

    Single policy updating is exact on a soluble diagram. On another it finds a local optimum, and then branch and
    bound fixes policies until the rest is soluble, with perfect memory as the bound. The problem is NP-hard.
    """
    problem = reduced(problem)
    for decision, seen in problem.sees.items():
        check_room(math.prod(problem.shape((*seen, decision))) if len(seen) < WIDEST else 1 << 200, job)
    order = _soluble_order(problem)
    best = _updated(problem, order or list(problem.sees)[::-1], job)
    if order is not None:
        yield best
        return
    yield best._replace(upper=math.inf)
    upper = _bound(problem, job)
    yield best._replace(upper=max(upper, best.value))
    branches, waiting = 0, [iter([Policies()])]
    while waiting and _beats(upper, best.value):
        if (fixed := next(waiting[-1], None)) is None:
            waiting.pop()
            continue
        if (branches := branches + 1) > MOST_BRANCHES and not endless:
            return
        rest = reduced(problem.following(fixed))
        if not _beats(_bound(rest, job), best.value):
            continue
        if (order := _soluble_order(rest)) is None:
            if count_policies(rest, decision := next(iter(rest.sees))) > MOST_POLICIES:
                return
            waiting.append(map(fixed.__or__, every_policy(rest, decision)))
        elif _beats((found := _updated(rest, order, job)).value, best.value):
            policies = fixed | found.policies
            best = found._replace(policies={decision: policies[decision] for decision in problem.sees})
            yield best._replace(upper=max(upper, best.value))
    yield best


def count_policies(problem: Problem, decision: int) -> int:
    """Return how many there are, or any huge number if that is huge."""
    return int(problem.sizes[decision]) ** min(math.prod(problem.shape(problem.sees[decision])), 64)


def every_policy(problem: Problem, decision: int) -> Iterator[Policies]:
    shape = problem.shape(seen := problem.sees[decision])
    for choices in product(range(problem.sizes[decision]), repeat=math.prod(shape)):
        yield {decision: problem.policy(decision, seen, np.reshape(choices, shape))}


def _beats(value: float, other: float) -> bool:
    return value > other + 100 * TIE * abs(other)


def _bound(problem: Problem, job: Job) -> float:
    try:
        return with_memory(problem, job).value
    except NoAnswer:
        return math.inf


def _soluble_order(problem: Problem) -> list[int] | None:
    """Return the decisions such that no one's best policy depends on the policies after it, if that can be done."""
    arcs = Arcs(problem, problem.sees)
    needs = {decision: arcs.relevant(decision, seen)[1] - {decision} for decision, seen in problem.sees.items()}
    order = []
    while needs:
        if not (ready := [decision for decision, tables in needs.items() if tables.isdisjoint(needs)]):
            return None
        order.append(ready[-1])
        del needs[ready[-1]]
    return order


def _updated(problem: Problem, order: Iterable[int], job: Job) -> Strategy:
    """Start from random choice, and replace one policy at a time by its best response until none gains."""
    policies = {
        decision: Factor((*seen, decision), np.full(problem.shape((*seen, decision)), 1 / problem.sizes[decision]))
        for decision, seen in problem.sees.items()
    }
    value = None
    while True:
        for decision in order:
            values = appraised(problem.following(policies), job, [decision]).outlooks[decision].value
            choices = np.where(np.isnan(values[..., 0]), policies[decision].table.argmax(axis=-1), first_best(values))
            policies[decision] = problem.policy(decision, problem.sees[decision], choices)
        earlier, value = value, appraised(problem.following(policies), job).value
        if earlier is not None and not _beats(value, earlier):
            return Strategy(value, policies, value)
