"""Recombining assignments of a binary pairwise model, by flipping whole blocks of variables."""

from collections.abc import Sequence

import numpy as np

from gmtool.arrays import Ints, starts_of, totals
from gmtool.inference.optimising.cuts import Pairwise
from gmtool.inference.optimising.neighbourhoods import best_nearby
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.order_kernel import EliminationGraph
from gmtool.model.factors import Factors
from gmtool.stream.job import Job

_WIDTH = 14.0


def recombined(model: Pairwise, parents: Sequence[Ints], random: np.random.Generator, job: Job) -> Ints:
    """Return the best assignment that flips whole blocks of the best parent.

    A block is a connected set of variables that stand in the same relation to each other in every parent. The blocks
    make a far smaller model of the same kind, which holds every parent, and regions of any size can flip in it.
    Houdayer and Martin (1999), "Renormalization for discrete optimization".
    """
    factors, first, second = model.factors, model.first, model.second
    base = max(parents, key=factors.log_value)
    flips = np.array(parents) ^ base
    is_inner = (flips[:, first] == flips[:, second]).all(axis=0)
    inner = np.column_stack([first[is_inner], second[is_inner]]).ravel()
    block = EliminationGraph(Hypergraph(factors.sizes, np.arange(0, len(inner) + 1, 2), inner)).components()
    count = int(block.max()) + 1
    singles = [model.logs[model.single_starts + (base[model.single] ^ flip)] for flip in (0, 1)]
    pairs = [model.logs[model.pair_starts + 2 * (base[first] ^ a) + (base[second] ^ b)] for a in (0, 1) for b in (0, 1)]
    one, other = block[first], block[second]
    within = one == other
    own = [
        totals(block[model.single], singles[flip], count) + totals(one[within], pairs[3 * flip][within], count)
        for flip in (0, 1)
    ]
    edges, edge = np.unique(one[~within] * count + other[~within], return_inverse=True)
    between = [totals(edge, entries[~within], len(edges)) for entries in pairs]
    # A difference beyond a float's range is as good as a prohibition, so it may be cut short.
    tables = [np.exp(np.maximum((logs - np.max(logs, axis=0)).T.ravel(), -600)) for logs in (own, between)]
    arities = np.repeat([1, 2], [count, len(edges)])
    members = np.concatenate([np.arange(count), np.column_stack(np.divmod(edges, count)).ravel()])
    coarse = Factors(np.full(count, 2), starts_of(arities), members, starts_of(2**arities), np.concatenate(tables))
    flipped = best_nearby(coarse, np.zeros(count, np.intp), np.ones(2 * count, np.bool_), _WIDTH, random, job)
    return max(base, (base ^ flipped[block]) % factors.sizes, key=factors.log_value)
