"""Search over the orders of the variables.

Given an order, each variable takes its best parents among those before it, so one move can turn many arcs at once
(Teyssier and Koller, 2005). A move takes a variable to any other place (Lee and van Beek, 2017).
"""

import math
from collections.abc import Iterator

import numpy as np

from gmtool.arrays import Ints
from gmtool.learning.scores import Parents
from gmtool.learning.structure.candidates import Candidates
from gmtool.learning.structure.greedy import best_parents, hill_climbing
from gmtool.learning.structure.order_kernel import Order
from gmtool.learning.structure.search import Found, Search, arcs_of, topological_order
from gmtool.stream.job import Job

# Work is counted in steps of about a nanosecond, so that the result does not depend on the machine's load.
_UNTIMED_WORK = 15e9
_ROUND_WORK = 1.5e8
_PATIENCE_PER_PAIR = 1.5e6  # of variables: the least work without a gain before the search ends
_COLD = 0.02


def order_search(search: Search, job: Job) -> Iterator[Found]:
    """Yield better and better graphs, until as much work again as found the best has found nothing better.

    Each round anneals regions of the best order, refits the parents in it, and lists more parent sets.
    """
    scorer, best = search.scorer, search.start
    for climbed in hill_climbing(search, job):
        best = climbed.parents
        yield (found := Found("order-search", best))
    job.begin("searching")
    candidates, random = Candidates(search, job), np.random.default_rng(search.seed)
    arrangement, score = np.array(topological_order(best), np.intp), scorer.graph(best)
    hottest = max(3.0, (score - scorer.graph(search.constraints.required)) / scorer.count / 4)
    patience = search.effort * min(_PATIENCE_PER_PAIR * (scorer.count**2 + 50), _UNTIMED_WORK / 4)
    most = search.effort * _UNTIMED_WORK if math.isinf(job.time_limit) or search.effort < 1 else math.inf
    moved = last_gain = 0.0
    while (work := moved + scorer.tally.work) < min(most, last_gain + max(patience, search.effort * last_gain)):
        share = min(_ROUND_WORK, patience / 8, work / 3)
        for child, parents in enumerate(best):
            candidates.add(child, parents)
            candidates.explore(child, parents)
        candidates.grow(share)
        order = candidates.order()
        order.arrange(arrangement)
        _anneal_regions(order, best, hottest, share, random, job)
        moved += order.work + 300 * len(candidates.scores) + 30_000 * scorer.count
        arrangement, choice = order.state()
        position = np.argsort(arrangement)
        best = [
            best_parents(search, child, position < position[child], parents)
            for child, parents in enumerate(candidates.parents(choice))
        ]
        if (reached := scorer.graph(best)) > score + scorer.tolerance:
            score, last_gain, found = reached, moved + scorer.tally.work, Found("order-search", best)
        yield found


def _anneal_regions(
    order: Order, graph: Parents, hottest: float, work: float, random: np.random.Generator, job: Job
) -> None:
    """Heat and cool regions of random sizes to random temperatures, and undo each attempt that ends lower."""
    count = len(graph)
    neighbours: list[list[int]] = [list(parents) for parents in graph]
    for parent, child in arcs_of(graph):
        neighbours[parent].append(child)
    everyone, cold = np.arange(count), np.array([_COLD])
    while order.work < work:
        job.advance()
        order.anneal(everyone, cold, random.random((1, count)))
        stop = order.work + 8 * 25 * count * count
        while order.work < stop:
            region = _region(neighbours, round(_log_uniform(min(4, count), min(count, 60), random)), random)
            heat = _log_uniform(2.0, hottest, random)
            temperatures = np.append(heat * 0.03 ** np.linspace(0, 1, 4 + len(region)), [_COLD] * 3)
            before, state = order.score(), order.state()
            order.anneal(region, temperatures, random.random((len(temperatures), len(region))))
            order.work += 50_000
            if order.score() < before - 1e-12 * abs(before):
                order.restore(*state)


def _log_uniform(low: float, high: float, random: np.random.Generator) -> float:
    return low * math.pow(high / low, random.random())


def _region(neighbours: list[list[int]], size: int, random: np.random.Generator) -> Ints:
    """Return variables that lie near a random one, and near further ones if its part of the graph is too small."""
    region: dict[int, None] = {}
    frontier: list[int] = []
    while len(region) < size:
        pick = random.random()
        variable = frontier.pop(int(pick * len(frontier))) if frontier else int(pick * len(neighbours))
        if variable not in region:
            region[variable] = None
            frontier += neighbours[variable]
    return np.fromiter(region, np.intp)
