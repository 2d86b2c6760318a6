"""The Cano-Cano-Moral transformation: a precise network in which one more variable picks each row's vertex.

One run of precise elimination that keeps those selectors gives the answer of every member at once, so the cost is
the product of the rows' numbers of vertices. Cano, Cano and Moral (1994), "Convex sets of probabilities propagation
by simulated annealing".
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from gmtool.arrays import Floats
from gmtool.credal.ledger import Ledger
from gmtool.credal.problem import Node, Problem, Tables, Unsuited
from gmtool.errors import ImpossibleEvidence
from gmtool.inference import sums
from gmtool.inference.planning.planner import TooCostly
from gmtool.inference.simplify import simplify
from gmtool.model.factors import Factors, Scope
from gmtool.stream.job import Job

MOST_ENTRIES = 1 << 22  # members, times the entries of a goal
PATIENCE = 60.0  # seconds, predicted, for a run of precise elimination


def cano_cano_moral(problem: Problem, ledger: Ledger, job: Job) -> Iterator[None]:
    counts = {variable: node.vertices.counts for variable, node in problem.nodes.items()}
    chosen = [(variable, row) for variable, own in counts.items() for row in np.flatnonzero(own > 1).tolist()]
    shape = [int(counts[variable][row]) for variable, row in chosen]
    if math.prod(shape) * problem.volume(problem.scope) > MOST_ENTRIES:
        raise Unsuited(f"there are over {MOST_ENTRIES:,} combinations of vertices and states")
    selectors = tuple(range(len(problem.sizes), len(problem.sizes) + len(chosen)))
    certain = {v: np.where(counts[v][:, None] > 1, 1.0, node.vertices.picked(0)) for v, node in problem.nodes.items()}
    factors = Factors.of([*problem.sizes, *shape], problem.factors(certain)).extended(
        _selection(problem.nodes[variable], row, selector)
        for (variable, row), selector in zip(chosen, selectors, strict=True)
    )
    log_z, weights = precise_joint(factors, (*selectors, *problem.scope), job)

    def member(number: int) -> Tables:
        picks = {variable: np.zeros(len(own), np.intp) for variable, own in counts.items()}
        for (variable, row), vertex in zip(chosen, np.unravel_index(number, shape) if shape else (), strict=True):
            picks[variable][row] = vertex
        return {variable: problem.nodes[variable].vertices.picked(own) for variable, own in picks.items()}

    weights = weights.reshape(math.prod(shape), -1)
    ledger.settle_among(weights, problem.goals, lambda number: partial(member, number), math.exp(min(log_z, 700)))
    yield


def precise_joint(factors: Factors, scope: Scope, job: Job) -> tuple[float, Floats]:
    """Return log Z and the flat posterior over the scope. Variables that no factor mentions do not count."""
    sizes = np.where(np.bincount(factors.members, minlength=len(factors.sizes)) > 0, factors.sizes, 1)
    simplified = simplify(replace(factors, sizes=sizes), {})
    try:
        if not scope:
            return sums.log_partition(simplified.factors, job, PATIENCE), np.ones(1)
        log_z, narrow = sums.joint(simplified.factors, scope, job, PATIENCE)
    except TooCostly as error:
        raise Unsuited(error.cause) from None
    table = np.zeros(sizes[list(scope)])
    table[np.ix_(*map(simplified.states_left, scope))] = narrow
    return log_z, table.ravel()


def central_joint(problem: Problem, job: Job) -> tuple[float, Floats]:
    """Return log P(evidence) and the posterior in the central member; −∞ and zeros if no member allows the evidence."""
    try:
        return precise_joint(problem.factors(problem.centre), problem.scope, job)
    except ImpossibleEvidence:
        return -math.inf, np.zeros(problem.volume(problem.scope))


def _selection(node: Node, row: int, selector: int) -> tuple[Scope, Floats]:
    """Return a factor that is the selector's vertex in the row, and one everywhere else."""
    vertices = node.vertices.rows()[row]
    table = np.ones((len(vertices), len(node.sets), node.size))
    table[:, row] = vertices
    return (selector, *node.scope), table
