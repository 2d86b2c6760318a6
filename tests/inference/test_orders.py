from itertools import combinations, islice

import numpy as np
import strategies
from hypothesis import given

from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.search import orders


@given(strategies.seeds)
def test_each_order_has_the_width_that_it_claims(seed):
    factors = strategies.markov_network(np.random.default_rng(seed), 25).factors
    for order in islice(orders(Hypergraph.of(factors), np.arange(25)), 5):
        edges = {frozenset(pair) for scope in factors.scopes for pair in combinations(scope, 2)}
        width = 0
        for variable in order.variables.tolist():
            around = {other for edge in edges if variable in edge for other in edge} - {variable}
            edges = {edge for edge in edges if variable not in edge} | set(map(frozenset, combinations(around, 2)))
            width = max(width, len(around))
        assert sorted(order.variables) == list(range(25))
        assert order.width == width
