"""Graphs from tests of independence: the stable PC algorithm, and IC*, which allows for hidden causes."""

from collections.abc import Iterator
from itertools import combinations, count
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Flags
from gmtool.graph.equivalence import PartialDag
from gmtool.learning.independence import Tester
from gmtool.learning.structure.search import Arc, Found, Search, arcs_of, parents_of
from gmtool.model.factors import Scope
from gmtool.model.graph import reachable
from gmtool.stream.job import Job


class _Separation(NamedTuple):
    p_value: float
    given: Scope


def pc(search: Search, job: Job) -> Iterator[Found]:
    """Find the skeleton, direct the colliders, and then all that follows from them (Spirtes and Glymour, 1991)."""
    graph, colliders = _skeleton(search, job)
    for a, middle, c in colliders:
        if middle not in (*graph.parents[a], *graph.parents[c]):  # of two that clash, the surer one stands
            graph.direct(a, middle)
            graph.direct(c, middle)
    graph.close()
    pattern = [(*arc, "->") for arc in graph.arcs()] + [(*link, "--") for link in graph.links()]
    yield Found("pc", _some_dag(graph, search), pattern=pattern)


def ic_star(search: Search, job: Job) -> Iterator[Found]:
    """Mark each edge as a cause (``->``), a cause or a hidden common one (``o->``), the latter (``<->``) or ``o-o``.

    Pearl (2009), "Causality", section 2.6.
    """
    graph, colliders = _skeleton(search, job)
    heads = {*graph.arcs(), *((end, middle) for a, middle, c in colliders for end in (a, c))}
    causes = set(arcs_of(search.constraints.required))
    ends = [(a, b) for a, own in enumerate(graph.adjacent) for b in sorted(own)]
    known = -1
    while known < (known := len(heads) + len(causes)):
        for b, c in ends:
            if (c, b) not in heads and any((a, b) in heads for a in graph.adjacent[b] - graph.adjacent[c] - {c}):
                heads.add((b, c))
                causes.add((b, c))
        causes_of = parents_of(causes, len(graph.adjacent))
        heads.update((a, b) for a, b in ends if a in reachable([b], causes_of))
    pattern = []
    for a, b in ends:
        if (a, b) in heads and (b, a) not in heads:
            pattern.append((a, b, "->" if (a, b) in causes else "o->"))
            graph.direct(a, b)
        elif a < b and ((a, b) in heads) == ((b, a) in heads):
            pattern.append((a, b, "<->" if (a, b) in heads else "o-o"))
    yield Found("ic-star", _some_dag(graph, search), pattern=pattern)


def _skeleton(search: Search, job: Job) -> tuple[PartialDag, list[tuple[int, int, int]]]:
    """Return the skeleton with the arcs that the constraints settle, and its colliders, the surest first.

    Edges go only at the end of each size of the separating sets, so the order of the tests does not matter
    (Colombo and Maathuis, 2014). Of the sets that separate a pair, that with the largest p-value counts.
    """
    allowed, required = search.constraints.allowed, arcs_of(search.constraints.required)
    tester, adjacent, testable = Tester(search.data, search.test), allowed | allowed.T, np.ones_like(allowed)
    for parent, child in required:
        testable[parent, child] = testable[child, parent] = False
    separations: dict[Arc, _Separation] = {}
    for size in count():
        if size >= adjacent.sum(axis=1).max():
            break
        job.begin(f"testing {size}", len(adjacent))
        for variable, neighbours in enumerate(adjacent.copy()):
            for other, found in _separations(tester, variable, neighbours, size, search.alpha, job):
                if testable[variable, other]:
                    pair = min(variable, other), max(variable, other)
                    separations[pair] = max(found, separations.get(pair, found))
                    adjacent[variable, other] = adjacent[other, variable] = False
            job.advance(1)
    graph = PartialDag(len(adjacent), [(a, b) for a, b in np.argwhere(adjacent).tolist()])
    for parent, child in required + [(parent, child) for child, parent in np.argwhere(adjacent & ~allowed.T).tolist()]:
        graph.direct(parent, child)
    colliders = [
        (a, middle, c)
        for a, middle, c in graph.unshielded_triples()
        if (a, c) in separations and middle not in separations[a, c].given and allowed[middle, [a, c]].all()
    ]
    return graph, sorted(colliders, key=lambda triple: -separations[triple[0], triple[2]].p_value)


def _separations(
    tester: Tester, variable: int, is_neighbour: Flags, size: int, alpha: float, job: Job
) -> Iterator[tuple[int, _Separation]]:
    """Yield the neighbours that some set of so many other neighbours separates from the variable."""
    neighbours = np.flatnonzero(is_neighbour).tolist()
    for given in combinations(neighbours, size) if len(neighbours) > size else ():
        job.advance()
        if tester.can_count(variable, given):
            others = np.array([other for other in neighbours if other not in given])
            p_values = tester.against(variable, others, given).p_values
            for other, p_value in zip(others.tolist(), p_values.tolist(), strict=True):
                if p_value > alpha:
                    yield other, _Separation(p_value, given)


def _some_dag(graph: PartialDag, search: Search) -> list[Scope]:
    """Direct the links. An edge goes if only a cycle would let it point the way that the constraints allow."""
    allowed = search.constraints.allowed
    return parents_of(((parent, child) for parent, child in graph.extension() if allowed[child, parent]), len(allowed))
