"""A chain graph as a plain product of factors."""

from dataclasses import replace

import numpy as np

from gmtool.errors import InputError, NoAnswer, listed
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.planner import schedule
from gmtool.inference.sums import summed_out
from gmtool.model.chain_graph import ChainGraph
from gmtool.model.factors import Factor, Factors, factors_of_logs
from gmtool.model.network import Network
from gmtool.stream.job import Job

_PATIENCE = 600.0  # seconds


def as_factor_graph(chain: ChainGraph, job: Job) -> Network:
    """Return the potentials with a factor 1 / Z_B(parents of B) for each block B.

    Each block gets copies of its parents, so that the blocks fall apart and one elimination gives every Z_B.
    """
    factors, block_of, count = chain.potentials.factors, chain.graph.block_of, len(chain.graph.names)
    copies: dict[tuple[int, int], int] = {}
    apart = [Factor((v,), np.ones(size)) for v, size in enumerate(factors.sizes)]  # some are in no other factor
    for given, (scope, table) in zip(chain.given, factors, strict=True):
        parents = [copies.setdefault((block_of[scope[-1]], parent), count + len(copies)) for parent in scope[:given]]
        apart.append(Factor((*parents, *scope[given:]), table))
    original = [*range(count), *(parent for _, parent in copies)]
    split = Factors.of(factors.sizes[original], apart)
    plans = schedule(Hypergraph.of(split), job, kept=np.arange(len(original)) >= count, patience=_PATIENCE)
    if plans.conditioned:
        raise NoAnswer("a block of this chain graph has too many parents to be normalised within the memory limit")
    ((_, sums),) = summed_out(split, plans, job)
    normalisers = []
    for plan, total in zip(plans.plans, sums, strict=True):
        if not np.isfinite(logs := total.logs()).all():
            block = listed(chain.graph.named(sorted(leaf for leaf in plan.leaves if leaf < count)))
            raise InputError(
                f"the factors of {block} are all zero for some states of the variables that they are given"
            )
        normalisers += factors_of_logs(tuple(original[copy] for copy in total.scope), -logs)
    return replace(chain.potentials, factors=factors.extended(normalisers))
