"""Large-neighbourhood search: the best assignment among a low-width part of all of them, found exactly."""

import math
from collections.abc import Iterator

import numpy as np

from gmtool.arrays import Flags, Ints
from gmtool.errors import NoAnswer
from gmtool.inference.maxima import best_explanations
from gmtool.inference.optimising.standing import Standing
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.order_kernel import EliminationGraph
from gmtool.inference.sampling.cutset import w_cutset
from gmtool.inference.simplify import Simplified, restricted
from gmtool.model.factors import Factors
from gmtool.stream.job import Job

_FIRST_WIDTH, _LAST_WIDTH = 10.0, 18.0  # log2 of a table's entries
_FUSION_WIDTH = 12.0


def fixing(factors: Factors, assignment: Ints, fixed: Flags) -> Flags:
    """Return the states that are left when some variables keep their assigned ones."""
    alive = ~np.repeat(fixed, factors.sizes)
    alive[factors.state_starts[:-1] + assignment] = True
    return alive


def best_nearby(
    factors: Factors, start: Ints, alive: Flags, width: float, random: np.random.Generator, job: Job
) -> Ints:
    """Return the best assignment among the ``alive`` states, once a random cutset is fixed to make that narrow.

    ``start`` must be among them, with weight above zero. Hamze and de Freitas (2004), "From fields to trees".
    """
    part = restricted(factors, alive) if not alive.all() else Simplified(factors, alive, factors.state_starts)
    fixed = w_cutset(part.factors, width, random)
    if fixed.any():
        part = restricted(factors, alive & fixing(factors, start, fixed))
    try:
        return part.original_states(best_explanations(part.factors, 1, job, patience=5.0)[0].assignment)
    except NoAnswer:
        return start


def fused(factors: Factors, one: Ints, other: Ints, random: np.random.Generator, job: Job) -> Ints:
    """Return the best assignment in which each variable has its state in ``one`` or in ``other`` (a fusion move)."""
    one, other = sorted((one, other), key=factors.log_value, reverse=True)
    if factors.log_value(one) == -math.inf or (one == other).all():
        return one
    alive = np.zeros(factors.state_starts[-1], np.bool_)
    alive[factors.state_starts[:-1] + one] = alive[factors.state_starts[:-1] + other] = True
    return best_nearby(factors, one, alive, _FUSION_WIDTH, random, job)


def _rings(factors: Factors, width: float, random: np.random.Generator) -> Flags:
    """Flag the variables at every so many steps from a random one.

    On a lattice that leaves whole bands free, whereas a greedy cutset would pin every large region somewhere.
    """
    distances = EliminationGraph(Hypergraph.of(factors)).distances(random.integers(len(factors.sizes)), False)
    thickness = max(round(random.uniform(0.7, 1.2) * width / math.log2(factors.sizes.max() + 0.01)), 3)
    return (distances % thickness == random.integers(thickness)) & (distances.max() > thickness)


def search_neighbourhoods(standing: Standing, random: np.random.Generator, job: Job) -> Iterator[bool]:
    """Widen the neighbourhoods for as long as they bring nothing."""
    width = _FIRST_WIDTH
    while True:
        view = standing.view
        factors, start = view.factors, standing.best_in(view)
        if factors.log_value(start) > -math.inf:
            alive = np.ones(factors.state_starts[-1], np.bool_)
            if factors.sizes.max() > 4 and random.random() < 0.5:  # more variables, with a few states each
                alive = random.random(len(alive)) < 2 / np.repeat(factors.sizes, factors.sizes)
                alive[factors.state_starts[:-1] + start] = True
            if random.random() < 0.75:
                alive &= fixing(factors, start, _rings(factors, width, random))
            if not standing.offer(view, best_nearby(factors, start, alive, width, random, job)):
                width = width + 1 if width < _LAST_WIDTH else _FIRST_WIDTH + 2
        yield False
