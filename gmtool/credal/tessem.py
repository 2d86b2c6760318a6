"""Tessem's A/R: outer bounds on a polytree, by Pearl's propagation with an interval for each entry of a message.

Annihilation and reinforcement is the greedy way to the extreme of a sum over probability intervals, which is a
credal set's lower expectation. Cost: that of precise propagation, times a sort.
Tessem (1992), "Interval probability propagation".
"""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats
from gmtool.credal.ledger import Ledger
from gmtool.credal.problem import Node, Problem, Unsuited
from gmtool.model.credal_network import interval_rows
from gmtool.stream.job import Job

_TINY = 1e-150  # smaller bounds are rounded outwards, so that no product underflows


class _Box(NamedTuple):
    """Bounds on the entries of a message that sums to one."""

    lower: Floats
    upper: Floats


def annihilation_reinforcement(problem: Problem, ledger: Ledger, job: Job) -> Iterator[None]:
    if len(problem.scope) != 1 or not problem.conditional or not problem.is_polytree:
        raise Unsuited("it gives the posterior of one variable of a polytree")
    arcs = [(problem.scope[0], -1)]
    for variable, receiver in arcs:  # grows as it is read: each sender stands after its receiver
        around = *problem.nodes[variable].parents, *problem.children[variable]
        arcs += [(other, variable) for other in around if other != receiver]
    messages: dict[int, _Box] = {}
    for variable, receiver in reversed(arcs):
        job.advance()
        messages[variable] = _message(problem, problem.nodes[variable], receiver, messages)
    for goal, value in enumerate(_highest(messages[problem.scope[0]], problem.goals).tolist()):
        ledger.bound(goal, value)
    yield


def _message(problem: Problem, node: Node, receiver: int, messages: dict[int, _Box]) -> _Box:
    weights = np.ones(node.size) if node.weights is None else node.weights
    below = (messages[child] for child in problem.children[node.variable] if child != receiver)
    likelihood = reduce(_product, below, _normalised(weights, weights))
    above = (messages[parent] for parent in node.parents if parent != receiver)
    parents = reduce(_joint, above, _Box(np.ones(1), np.ones(1)))
    if receiver not in node.parents:
        lower, upper = (bounds.reshape(-1, node.size).T for bounds in (node.sets.lower, node.sets.upper))
        return _product(_normalised(-_highest(parents, -lower), _highest(parents, upper)), likelihood)
    least = node.sets.lower_expectation(np.tile(likelihood.lower, len(node.sets)))
    most = node.sets.upper_expectation(np.tile(likelihood.upper, len(node.sets)))
    order = (receiver, *(parent for parent in node.parents if parent != receiver))
    least, most = (
        problem.stretched(bounds, node.parents, order).reshape(problem.sizes[receiver], -1) for bounds in (least, most)
    )
    return _normalised(-_highest(parents, -least), _highest(parents, most))


def _highest(box: _Box, functions: Floats) -> Floats:
    """Return the upper expectation of each function."""
    sets = interval_rows(np.tile(box.lower, len(functions)), np.tile(box.upper, len(functions)), len(box.lower))
    return sets.upper_expectation(functions.ravel())


def _joint(one: _Box, other: _Box) -> _Box:
    return _rounded(np.outer(one.lower, other.lower).ravel(), np.outer(one.upper, other.upper).ravel())


def _product(one: _Box, other: _Box) -> _Box:
    return _normalised(one.lower * other.lower, one.upper * other.upper)


def _normalised(lower: Floats, upper: Floats) -> _Box:
    """An entry's share is least when it is at its lower bound and all the others are at their upper bounds."""

    def shares(own: Floats, others: Floats) -> Floats:
        before, after = np.cumsum(np.r_[0, others[:-1]]), np.cumsum(np.r_[0, others[:0:-1]])[::-1]
        return np.divide(own, own + before + after, out=np.zeros(len(own)), where=own > 0)

    return _rounded(shares(lower, upper), shares(upper, lower))


def _rounded(lower: Floats, upper: Floats) -> _Box:
    upper = np.where(upper > 0, np.maximum(upper, _TINY), 0)
    return _Box(np.where(lower < _TINY, 0, np.minimum(lower, upper)), upper)
