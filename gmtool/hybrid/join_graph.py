"""A join graph whose clusters are bounded in their discrete variables, and are as large as that allows."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Ints
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.search import WIDEST, orders
from gmtool.inference.propagation.buckets import Buckets, MiniBuckets
from gmtool.model.factors import Scope

_MOST_MEMBERS = 12  # of a cluster that is grown by merging


class JoinGraph(NamedTuple):
    members: list[set[int]]  # of each cluster; the last has none, and holds the constants
    held: list[list[int]]  # the numbers of the scopes that each cluster holds
    edges: list[tuple[int, int, Scope]]  # from an earlier cluster to a later one, in the order of a sweep


def join_graph(sizes: Ints, scopes: Sequence[Scope], ibound: int) -> JoinGraph:
    """Take an order's mini-buckets, and merge each whole bucket into the next while the two fit. Reals have size one.

    No mixture is collapsed within a cluster, so merging gains accuracy even where the graph is a tree already.
    """
    free = np.array(sorted({variable for scope in scopes for variable in scope}), np.intp)
    order = next(orders(Hypergraph.of_scopes(sizes.clip(2), scopes), free, WIDEST)).variables.tolist()
    graph = MiniBuckets(buckets := Buckets(sizes, scopes, order), ibound)
    members, held = [set(mini.scope) for mini in graph.minis], [list(mini.factors) for mini in graph.minis]
    edges: list[tuple[int, int, Scope]] = [
        (*pair, (variable,)) for variable, own in graph.of_variable.items() for pair in pairwise(own)
    ]
    merged_into: dict[int, int] = {}
    for receiver, mini in enumerate(graph.minis):
        for sender in mini.senders:
            both, (variable, *shared) = members[sender] | members[receiver], graph.minis[sender].scope
            fits = len(both) <= _MOST_MEMBERS and sum(buckets.log2_sizes[one] for one in both) <= ibound + 1e-9
            if len(graph.of_variable[variable]) == 1 and (fits or both == members[sender]):
                members[receiver], merged_into[sender] = both, receiver
                held[receiver] += held[sender]
            else:
                edges.append((sender, receiver, tuple(shared)))
    kept = [at for at in range(len(members)) if at not in merged_into]
    places = {old: new for new, old in enumerate(kept)}
    for old in sorted(merged_into, reverse=True):
        places[old] = places[merged_into[old]]
    renumbered = sorted((places[sender], places[receiver], shared) for sender, receiver, shared in edges)
    return JoinGraph(
        [*(members[at] for at in kept), set()], [*(held[at] for at in kept), buckets.constants], renumbered
    )
