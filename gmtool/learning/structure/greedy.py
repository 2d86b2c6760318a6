"""Greedy search: over one variable's parents, and over whole graphs by hill climbing and tabu search."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from gmtool.arrays import Flags
from gmtool.learning.scores import Parents, with_parent, without_parent
from gmtool.learning.structure.search import Arc, Found, Search, arcs_of, topological_order
from gmtool.model.factors import Scope
from gmtool.stream.job import Job

_TENURE = 30  # moves for which a changed pair of variables is left alone
_PATIENCE = 300  # moves without a new best graph


def best_parents(search: Search, child: int, candidates: Flags, parents: Scope) -> Scope:
    """Add, drop or exchange one parent at a time, for as long as that raises the family's score."""
    scorer, constraints = search.scorer, search.constraints
    barred = np.where(candidates & constraints.allowed[child], 0.0, -np.inf)
    while True:
        best, score = parents, scorer.family(child, parents) + scorer.tolerance
        smaller = [without_parent(parents, one) for one in parents if one not in constraints.required[child]]
        for base in (*smaller, parents):
            if scorer.family(child, base) > score:
                best, score = base, scorer.family(child, base)
            if len(base) < constraints.most_parents:
                scores = scorer.extensions(child, base) + barred
                if scores[added := int(scores.argmax())] > score:
                    best, score = with_parent(base, added), scores[added]
        if best == parents:
            return parents
        parents = best


def hill_climbing(search: Search, job: Job) -> Iterator[Found]:
    """Add, drop or reverse the arc that gains most, until none gains. A move costs one or two passes over the rows."""
    return (Found("hill-climbing", parents) for parents in _walk(search, job, tenure=0, patience=0))


def tabu(search: Search, job: Job) -> Iterator[Found]:
    """Climb, and go on downhill without undoing recent moves (Glover, 1989), until that stops paying."""
    return (Found("tabu", parents) for parents in _walk(search, job, _TENURE, _PATIENCE))


def _walk(search: Search, job: Job, tenure: int, patience: int) -> Iterator[Parents]:
    graph, tolerance = _Graph(search, job), search.scorer.tolerance
    recent: deque[Arc] = deque(maxlen=min(tenure, search.scorer.count))
    best, lead, idle, moves = list(search.start), 0.0, 0, 0  # `lead` is the current score less the best
    while move := graph.best_move(recent if idle else deque()):
        gain, parent, child, reverses = move
        lead += gain
        idle = 0 if lead > tolerance else idle + 1
        if idle > patience:
            break
        graph.toggle(parent, child)
        if reverses:
            graph.toggle(child, parent)
        recent.append((parent, child))
        if not idle:
            best, lead = list(graph.parents), 0.0
        if (moves := moves + 1) % 100 == 0:
            yield best
    yield best


class _Graph:
    """A DAG that knows its paths, and what adding or dropping each arc would gain."""

    def __init__(self, search: Search, job: Job) -> None:
        self.scorer, self.constraints, self.job = search.scorer, search.constraints, job
        self.parents, count = list(search.start), len(search.start)
        self.gains = np.empty((count, count))  # [child, parent]
        self.descends = np.zeros((count, count), np.bool_)  # [variable, ancestor]
        for child in range(count):
            self._rescore(child)
        self._trace_paths()

    def best_move(self, barred: deque[Arc]) -> tuple[float, int, int, bool] | None:
        """Return the best gain, its arc, and whether the arc is reversed. Of equal moves the first is taken."""
        toggles = np.where(self.descends.T, -np.inf, self.gains)
        for first, second in barred:
            toggles[first, second] = toggles[second, first] = -np.inf
        gain = float(toggles.max())
        child, parent = divmod(int((toggles >= gain - self.scorer.tolerance).argmax()), len(toggles))
        move = (gain, parent, child, False)
        tails, heads = np.array(arcs_of(self.parents), np.intp).reshape(-1, 2).T
        reversals = toggles[heads, tails] + self.gains[tails, heads]
        for arc in np.argsort(-reversals, kind="stable").tolist():
            if reversals[arc] <= gain + self.scorer.tolerance:
                break
            if not self.descends[list(self.parents[heads[arc]]), tails[arc]].any():
                return float(reversals[arc]), int(tails[arc]), int(heads[arc]), True
        return move if gain > -np.inf else None

    def toggle(self, parent: int, child: int) -> None:
        if parent in self.parents[child]:
            self.parents[child] = without_parent(self.parents[child], parent)
            self._trace_paths()
        else:
            self.parents[child] = with_parent(self.parents[child], parent)
            below = [child, *np.flatnonzero(self.descends[:, child])]
            self.descends[below] |= self.descends[parent]
            self.descends[below, parent] = True
        self._rescore(child)

    def _rescore(self, child: int) -> None:
        self.job.advance()
        parents, scorer, gains = self.parents[child], self.scorer, self.gains[child]
        gains[:] = -np.inf
        if len(parents) < self.constraints.most_parents:
            np.copyto(gains, scorer.extensions(child, parents), where=self.constraints.allowed[child])
        for parent in parents:
            if parent not in self.constraints.required[child]:
                gains[parent] = scorer.family(child, without_parent(parents, parent))
        gains -= scorer.family(child, parents)

    def _trace_paths(self) -> None:
        self.descends[:] = False
        for child in topological_order(self.parents):
            for parent in self.parents[child]:
                self.descends[child] |= self.descends[parent]
                self.descends[child, parent] = True


def neighbourhoods(search: Search, job: Job) -> Iterator[Found]:
    """Link each variable to those that predict it best, as chosen forwards and backwards by the score.

    Jalali, Johnson and Ravikumar (2011), "On learning discrete graphical models using greedy methods".
    """
    allowed, links = search.constraints.allowed, set[Arc]()
    for variable, required in enumerate(search.constraints.required):
        job.advance()
        chosen = best_parents(search, variable, allowed[:, variable], required)
        links.update((min(variable, other), max(variable, other)) for other in chosen)
    yield Found("neighbourhood", [()] * len(allowed), links=sorted(links))
