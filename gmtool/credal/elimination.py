"""Credal variable elimination: the elimination loop over sets of whole tables, each pruned to its convex hull.

The result is multilinear in the messages, so only their extreme points can matter; and a posterior does not change
when a message is scaled, so there only extreme directions do. The sets can still grow exponentially.
Cozman (2000), "Credal networks"; Mauá, de Campos and Zaffalon (2012), "Updating credal networks is approximable in
polynomial time".
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.credal.hulls import spanning
from gmtool.credal.ledger import Ledger
from gmtool.credal.orders import smallest_first
from gmtool.credal.problem import Node, Problem, Tables, Unsuited
from gmtool.inference.elimination import eliminate
from gmtool.inference.planning.plan import Plan, Step
from gmtool.model.factors import Scope
from gmtool.model.polytopes import TooManyVertices, interval_vertices
from gmtool.stream.job import Job

MOST_ENTRIES = 1 << 22  # over the tables of one set, before it is pruned
_MOST_AXES = 30
_LEAST_ENTRY = 1e-150  # relative to the largest of its set; products of smaller ones could underflow


class _Origin(NamedTuple):
    """For each table of a set, the table of another set that it came from, or the vertex of each row of a node."""

    source: "list[_Origin] | Node"
    picks: Ints


@dataclass(frozen=True, eq=False)
class _Set:
    scope: Scope
    tables: Floats  # [table, entry]
    origins: list[_Origin]
    log_scale: float = 0.0


def credal_elimination(problem: Problem, ledger: Ledger, job: Job, most_entries: int = MOST_ENTRIES) -> Iterator[None]:
    result = _eliminated(problem, _Hulls(problem, job, most_entries))
    if len(result.tables):
        scale = 1.0 if problem.conditional else math.exp(result.log_scale)
        ledger.settle_among(result.tables, problem.goals, lambda table: partial(_member, result.origins, table), scale)
    yield


def ar_plus(problem: Problem, ledger: Ledger, job: Job) -> Iterator[None]:
    """A/R+: work each message out exactly, and then widen it to probability intervals, so that no set grows.

    da Rocha, Cozman and de Campos (2003), "Inference in polytrees with sets of probabilities".
    """
    if not problem.conditional:
        raise Unsuited("it bounds posteriors only")
    result = _eliminated(problem, _Boxes(problem, job, MOST_ENTRIES))
    for goal, values in enumerate(ledger.expectations(result.tables, problem.goals)):
        ledger.bound(goal, float(values.max()))
    yield


def widest_message(problem: Problem) -> int:
    """Return how many entries the largest table of the elimination would have."""
    return max(problem.volume(keep) for *_, keep in _plan(problem)[1].steps)


def _eliminated(problem: Problem, algebra: "_Hulls") -> _Set:
    leaves, plan = _plan(problem)
    result = eliminate(plan, leaves, algebra)
    assert isinstance(result, _Set)
    tables = problem.spread(result.tables, result.scope, problem.scope).reshape(len(result.tables), -1)
    return _Set(problem.scope, tables, result.origins, result.log_scale)


def _plan(problem: Problem) -> tuple[list[_Set | Node], Plan]:
    """In each bucket the messages meet first, and then the nodes, whose rows are never all multiplied out."""
    leaves: list[_Set | Node] = list(problem.nodes.values())
    leaves += [_Set((v,), node.weights[None], []) for v, node in problem.nodes.items() if node.weights is not None]
    unit, steps = len(leaves), list[Step]()
    scopes = [*(leaf.scope for leaf in leaves), ()]
    places = {variable: place for place, variable in enumerate(smallest_first(problem))}
    buckets: list[list[int]] = [[] for _ in range(len(places) + 1)]

    def file(number: int) -> None:
        buckets[min((places[v] for v in scopes[number] if v in places), default=-1)].append(number)

    for number in range(unit):
        file(number)
    for variable, bucket in zip([*places, None], buckets, strict=True):
        result = unit
        bucket.sort(key=lambda number: (number < len(problem.nodes), len(scopes[number])))
        for number in bucket or [unit]:
            dropped = variable if [number] == bucket[-1:] else None
            scopes.append(tuple(v for v in dict.fromkeys(scopes[number] + scopes[result]) if v != dropped))
            steps.append((len(scopes) - 1, number, result, scopes[-1]))
            result = len(scopes) - 1
        if variable is not None:
            file(result)
    return leaves, Plan([steps], unit, 0)


class _Hulls:
    """The algebra. A node stands for all the tables that its rows allow, and is always on the left."""

    def __init__(self, problem: Problem, job: Job, most_entries: int) -> None:
        self.problem, self.job = problem, job
        self.most_entries = min(most_entries, int(job.room_for(64 * most_entries) / 64))
        self.unit: _Set | Node = _Set((), np.ones((1, 1)), [])

    def contract(self, left: _Set | Node, right: _Set | Node, keep: Scope) -> _Set | Node:
        assert isinstance(right, _Set)
        self.job.advance()
        if right is self.unit and isinstance(left, _Set) and left.scope == keep:
            return left
        union = tuple(dict.fromkeys((*keep, *left.scope, *right.scope)))
        if len(union) > _MOST_AXES:
            raise Unsuited(f"a table would be over more than {_MOST_AXES} variables")
        if isinstance(left, Node):
            return self._pruned(self._through_rows(left, right, keep, union))
        self._check(len(left.tables) * len(right.tables) * self.problem.volume(union))
        one, other = (self.problem.spread(side.tables, side.scope, union) for side in (left, right))
        lefts, rights = np.indices((len(one), len(other))).reshape(2, -1)
        tables = (one[:, None] * other).reshape(len(lefts), self.problem.volume(keep), -1).sum(axis=2)
        origins = [_Origin(left.origins, lefts), _Origin(right.origins, rights)]
        return self._pruned(_Set(keep, tables, origins, left.log_scale + right.log_scale))

    def _through_rows(self, node: Node, right: _Set, keep: Scope, union: Scope) -> _Set:
        """For each table on the right, the result is a sum with one term for each row: a Minkowski sum."""
        count, entries, rows = len(right.tables), self.problem.volume(keep), node.vertices.rows()
        other = self.problem.spread(right.tables, right.scope, union)[:, None]
        sums, picks = np.zeros((count, 1, entries)), np.zeros((count, 1, 0), np.intp)
        for row, vertices in enumerate(rows):
            self._check(count * len(vertices) * self.problem.volume(union))
            alone = np.zeros((len(vertices), len(rows), node.size))
            alone[:, row] = vertices
            spread = self.problem.spread(alone.reshape(len(vertices), -1), node.scope, union)
            terms = (spread * other).reshape(count, len(vertices), entries, -1).sum(axis=3)
            chosen = np.broadcast_to(np.arange(len(vertices)), terms.shape[:2])
            if len(vertices) > 2 and np.count_nonzero(terms.any(axis=(0, 1))) <= 1:  # one number: its ends will do
                chosen = np.stack([terms.sum(axis=2).argmin(axis=1), terms.sum(axis=2).argmax(axis=1)], axis=1)
                terms = np.take_along_axis(terms, chosen[..., None], axis=1)
            if sums.shape[1] > 200:
                sums, picks = self._thinned(sums, picks)
            self._check(sums.shape[1] * terms.shape[1] * count * (entries + row // 4))
            earlier, later = np.indices((sums.shape[1], terms.shape[1])).reshape(2, -1)
            sums = sums[:, earlier] + terms[:, later]
            picks = np.concatenate([picks[:, earlier], chosen[:, later, None]], axis=2)
        rights = np.arange(count).repeat(sums.shape[1])
        origins = [_Origin(node, picks.reshape(len(rights), -1)), _Origin(right.origins, rights)]
        return _Set(keep, sums.reshape(-1, entries), origins, right.log_scale)

    def _thinned(self, sums: Floats, picks: Ints) -> tuple[Floats, Ints]:
        """Keep the extreme partial sums for each table, with repeats so that all have as many."""
        needed = []
        for own in sums:
            self.job.advance()
            needed.append(spanning(own, conic=False))
        most = max(map(len, needed))
        chosen = np.array([np.resize(own, most) for own in needed])[..., None]
        return np.take_along_axis(sums, chosen, axis=1), np.take_along_axis(picks, chosen, axis=1)

    def _pruned(self, found: _Set) -> _Set:
        needed = spanning(found.tables, self.problem.conditional)
        tables = found.tables[needed]
        largest = float(tables.max(initial=0)) or 1.0
        tables /= tables.max(axis=1, keepdims=True) if self.problem.conditional else largest
        if largest < _LEAST_ENTRY or ((tables > 0) & (tables < _LEAST_ENTRY)).any():
            raise Unsuited("a message spans more than floating point can hold")
        origins = [_Origin(source, picks[needed]) for source, picks in found.origins]
        return _Set(found.scope, tables, origins, found.log_scale + math.log(largest))

    def _check(self, entries: int) -> None:
        if entries > self.most_entries:
            raise Unsuited(f"a set of tables would have over {self.most_entries:,} entries")


class _Boxes(_Hulls):
    def contract(self, left: _Set | Node, right: _Set | Node, keep: Scope) -> _Set | Node:
        result = super().contract(left, right, keep)
        assert isinstance(result, _Set)
        count, entries = result.tables.shape
        if len(keep) != 1 or count <= 2 * entries or keep == self.problem.scope == left.scope:
            return result
        shares = result.tables / result.tables.sum(axis=1, keepdims=True)
        try:
            return _Set(keep, interval_vertices(shares.min(axis=0)[None], shares.max(axis=0)[None]).points, [])
        except TooManyVertices:
            return result


def _member(origins: list[_Origin], table: int) -> Tables:
    tables, waiting = {}, [(origins, table)]
    while waiting:
        origins, table = waiting.pop()
        for source, picks in origins:
            if isinstance(source, Node):
                tables[source.variable] = source.vertices.picked(picks[table])
            else:
                waiting.append((source, int(picks[table])))
    return tables
