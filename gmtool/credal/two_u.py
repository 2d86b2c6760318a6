"""2U: exact posteriors of every variable of a binary polytree.

Over two states a set of messages is an interval of odds, so Pearl's propagation needs only the two ends of each.
Odds are held as logarithms. A pair of ends whose product is zero for both states (∞ − ∞) belongs to members under
which the evidence is impossible, and is left out: that is regular extension.
Cost: linear in the nodes, and O(p·2ᵖ) for each message of a node with p parents.
Fagiuoli and Zaffalon (1998), "2U: an exact interval propagation algorithm for polytrees with binary variables".
"""

import math
from collections.abc import Iterable, Iterator
from itertools import accumulate

import numpy as np

from gmtool.arrays import Floats, log
from gmtool.credal.ledger import Ledger
from gmtool.credal.problem import Node, Problem, Unsuited
from gmtool.errors import ImpossibleEvidence
from gmtool.stream.job import Job

Odds = tuple[float, float]  # the least and the greatest logarithm of weight(first state) / weight(second state)
_EVEN = 0.0, 0.0


def two_u(problem: Problem, ledger: Ledger, job: Job) -> Iterator[None]:
    if len(problem.scope) != 1 or not problem.conditional:
        raise Unsuited("it gives the posterior of one variable at a time")
    settle(ledger, problem.goals, posterior_odds(problem, job)[problem.scope[0]])
    yield


def settle(ledger: Ledger, goals: Floats, odds: Odds) -> None:
    ends = [[math.exp(weight) for weight in _log_shares(end)] for end in odds]
    for goal, (first, second) in enumerate(goals.tolist()):
        ledger.settle(goal, max(first * p + second * q for p, q in ends))


def posterior_odds(problem: Problem, job: Job) -> dict[int, Odds]:
    if any(node.size != 2 for node in problem.nodes.values()) or not problem.is_polytree:
        raise Unsuited("it needs a polytree in which every variable has two states")
    with np.errstate(invalid="ignore"):
        return _Propagation(problem).run(job)


class _Propagation:
    def __init__(self, problem: Problem) -> None:
        self.nodes, self.children = problem.nodes, problem.children
        self.messages: dict[tuple[int, int], Odds] = {}  # by sender and receiver; each is about the arc's parent
        self.posteriors: dict[int, Odds] = {}

    def run(self, job: Job) -> dict[int, Odds]:
        """Send towards a root, and then away from it."""
        toward: dict[int, int] = {}
        for root in self.nodes:
            waiting = [] if root in toward else [(root, root)]
            while waiting:
                variable, previous = waiting.pop()
                toward[variable] = previous
                waiting += [(other, variable) for other in self._around(variable) if other != previous]
        for variable, previous in reversed(toward.items()):
            if previous != variable:
                job.advance()
                self._send(self.nodes[variable], {previous})
        for variable, previous in toward.items():
            job.advance()
            self._send(self.nodes[variable], {variable, *self._around(variable)} - ({previous} - {variable}))
        return self.posteriors

    def _around(self, variable: int) -> tuple[int, ...]:
        return *self.nodes[variable].parents, *self.children[variable]

    def _send(self, node: Node, receivers: set[int]) -> None:
        """Send to some neighbours. What a node sends to itself is its posterior."""
        variable, children = node.variable, self.children[node.variable]
        lower, upper = log(node.sets.lower).reshape(-1, 2), log(node.sets.upper).reshape(-1, 2)
        # [end, state, row]: the rows that favour the second state, and those that favour the first
        rows = np.array([[lower[:, 0], upper[:, 1]], [upper[:, 0], lower[:, 1]]])
        own = _EVEN if node.weights is None else _between([float(np.subtract(*log(node.weights)))])
        heard = [self.messages.get((child, variable), _EVEN) for child in children]
        before = list(accumulate(heard, _product, initial=own))
        for parent in receivers.intersection(node.parents):
            self.messages[variable, parent] = self._likelihood(node, rows, before[-1], parent)
        if receivers.issubset(node.parents):
            return
        ends = self._summed(rows.reshape(4, -1), node, None).reshape(2, 2, -1)
        after = _between((ends[:, 0] - ends[:, 1]).ravel().tolist())
        for place in reversed(range(len(children))):
            if children[place] in receivers:
                self.messages[variable, children[place]] = _product(before[place], after)
            after = _product(after, heard[place])
        if variable in receivers:
            self.posteriors[variable] = _product(own, after)

    def _likelihood(self, node: Node, rows: Floats, odds: Odds, parent: int) -> Odds:
        """The rows under the parent's two states are chosen apart, so one side is at its most and one at its least."""
        if odds == _EVEN:
            return _EVEN
        shares = np.array([_log_shares(end) for end in odds])[:, None, :, None]
        likelihoods = np.logaddexp(rows[:, 0] + shares[:, :, 0], rows[:, 1] + shares[:, :, 1])  # [odds' end, end, row]
        extremes = np.concatenate([likelihoods.min(axis=1), likelihoods.max(axis=1)])
        least, most = self._summed(extremes, node, parent).reshape(2, -1, 2)
        return _between([*(least[:, 0] - most[:, 1]).tolist(), *(most[:, 0] - least[:, 1]).tolist()])

    def _summed(self, tables: Floats, node: Node, kept: int | None) -> Floats:
        """Sum each parent but ``kept`` out of some tables over the rows, once with each end of its message."""
        for place, parent in enumerate(node.parents):
            if parent != kept:
                shares = np.array([_log_shares(end) for end in self.messages[parent, node.variable]])
                split = tables.reshape(len(tables), 1 << place, 2, -1)
                tables = np.logaddexp(split[:, :, :1] + shares[:, :1], split[:, :, 1:] + shares[:, 1:])
        if kept is None:
            return tables
        return tables.reshape(len(tables), 1 << node.parents.index(kept), 2, -1).swapaxes(2, 3)


def _log_shares(odds: float) -> tuple[float, float]:
    excess = math.log1p(math.exp(-abs(odds)))
    return min(odds, 0) - excess, min(-odds, 0) - excess


def _product(one: Odds, other: Odds) -> Odds:
    return _between([one[0] + other[0], one[0] + other[1], one[1] + other[0], one[1] + other[1]])


def _between(candidates: Iterable[float]) -> Odds:
    if not (possible := [odds for odds in candidates if not math.isnan(odds)]):
        raise ImpossibleEvidence
    return min(possible), max(possible)
