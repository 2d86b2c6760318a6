"""How hard exact inference on some factors would be."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Ints
from gmtool.errors import ImpossibleEvidence
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.planner import Passes, TooCostly, schedule
from gmtool.inference.planning.search import WIDEST, Order, orders
from gmtool.inference.simplify import simplify
from gmtool.model.factors import Factors, Scope
from gmtool.stream.job import Job

_ORDERS = 8
_PATIENCE = 3600.0
_SEARCH = 1.0  # seconds


class Prediction(NamedTuple):
    seconds: float
    peak_bytes: float


def narrowest_order(sizes: Ints, scopes: Sequence[Scope], job: Job) -> Order:
    """Return the order of least induced width among a few. One-state variables do not count, and are not in it."""
    graph, found = Hypergraph.of_scopes(sizes, [[v for v in scope if sizes[v] > 1] for scope in scopes]), []
    for order in islice(orders(graph, np.flatnonzero(sizes > 1), WIDEST), _ORDERS):
        job.advance()
        found.append(order)
        if order.width <= 2 or order.width > WIDEST:  # min-fill is all but sure to be optimal, or nothing will help
            break
    return min(found, key=lambda order: (order.width, order.log2_largest))


def prediction(factors: Factors, job: Job) -> Prediction:
    """Predict what all the marginals would take on one thread, with no evidence. Infinite where no plan exists."""
    try:
        graph = Hypergraph.of(simplify(factors, {}).factors)
        plans = schedule(graph, job, Passes.MARGINALS, patience=_PATIENCE, longest_search=_SEARCH)
    except TooCostly as refusal:
        return Prediction(refusal.seconds, refusal.peak_bytes)
    except ImpossibleEvidence:
        return Prediction(math.nan, math.nan)
    return Prediction(plans.seconds, plans.peak_bytes)
