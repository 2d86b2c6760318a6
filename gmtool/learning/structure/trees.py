"""Trees of greatest likelihood, and the classifiers that add the class as a parent of every other variable."""

from collections.abc import Iterator

import numpy as np

from gmtool.arrays import Floats
from gmtool.errors import UsageError
from gmtool.learning.independence import Tester
from gmtool.learning.structure.search import Arc, Found, Search, arcs_of, parents_of
from gmtool.model.factors import Scope
from gmtool.stream.job import Job


def chow_liu(search: Search, job: Job) -> Iterator[Found]:
    """The spanning tree of greatest mutual information (Chow and Liu, 1968). Cost: one pass a variable."""
    yield _checked("chow-liu", _tree(search, (), job), search)


def naive_bayes(search: Search, job: Job) -> Iterator[Found]:
    yield _checked("naive-bayes", _from_the_class(search), search)


def tree_augmented(search: Search, job: Job) -> Iterator[Found]:
    """Naive Bayes, and the best tree given the class (Friedman, Geiger and Goldszmidt, 1997)."""
    assert search.target is not None
    yield _checked("tan", _from_the_class(search) + _tree(search, (search.target,), job), search)


def _from_the_class(search: Search) -> list[Arc]:
    assert search.target is not None
    return [(search.target, child) for child in np.flatnonzero(search.constraints.allowed[:, search.target]).tolist()]


def _checked(method: str, arcs: list[Arc], search: Search) -> Found:
    constraints = search.constraints
    parents = parents_of(arcs, len(constraints.allowed))
    if not set(arcs_of(constraints.required)) <= set(arcs) or max(map(len, parents)) > constraints.most_parents:
        raise UsageError(f"no graph of the method {method} has the required arcs and keeps to the limit on parents")
    return Found(method, parents)


def _tree(search: Search, given: Scope, job: Job) -> list[Arc]:
    tester, sizes, constraints = Tester(search.data), search.data.sizes, search.constraints
    required = {variable for arc in arcs_of(constraints.required) for variable in arc}
    members = np.array([v for v in range(len(sizes)) if v not in given and (sizes[v] > 1 or v in required)], np.intp)
    if len(members) < 2 or constraints.most_parents <= len(given):
        return []
    information = np.empty((len(members), len(members)))
    for place, variable in enumerate(members.tolist()):
        job.advance()
        information[place] = tester.against(variable, members, given).statistics
    information = np.round((information + information.T) / search.data.total, 12)  # so that ties are ties
    if not constraints.restricts_arcs:
        arcs = _spanning_tree(information)
    else:
        needed = np.array([np.isin(members, constraints.required[child]) for child in members])
        weights = 1 + information + needed * len(members) * (2 + information.max())
        arcs = _branching(weights * constraints.allowed[np.ix_(members, members)])
    return [(int(members[parent]), int(members[child])) for parent, child in arcs]


def _spanning_tree(weights: Floats) -> list[Arc]:
    """Prim's algorithm, with the arcs pointing away from the first node."""
    best, nearest, arcs = weights[0].copy(), np.zeros(len(weights), np.intp), []
    outside = np.arange(len(weights)) > 0
    while outside.any():
        node = int(np.where(outside, best, -np.inf).argmax())
        outside[node] = False
        arcs.append((int(nearest[node]), node))
        nearest[weights[node] > best] = node
        np.maximum(best, weights[node], out=best)
    return arcs


def _branching(weights: Floats) -> list[Arc]:
    """Edmonds' algorithm, which constraints call for since they tell the two directions apart."""
    import networkx as nx

    return list(nx.maximum_branching(nx.from_numpy_array(weights.T, create_using=nx.DiGraph)).edges)
