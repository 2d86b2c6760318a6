"""Grouping rows into batches that share a plan. What all of a batch's rows observe is cut out of its tables."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Flags, Ints
from gmtool.inference.planning.costs import MAXIMISING
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.plan import Plan
from gmtool.inference.planning.planner import TooCostly
from gmtool.inference.planning.search import TreeSearch
from gmtool.learning import limits
from gmtool.model.data import Data
from gmtool.model.factors import Scope
from gmtool.model.graph import reachable
from gmtool.model.network import Network
from gmtool.stream.job import Job

_BATCH_ENTRIES = 1 << 22
_NARROW = 1 << 10  # entries in a row's largest table; below this, splitting a batch cannot pay
_WORTH_SPLITTING = 1 << 20
_STEP_WORK = 2e4  # in the interpreter, in nanoseconds
_LONGEST_SEARCH = 2e9


class Batch(NamedTuple):
    rows: Ints
    factors: list[int]  # those that are left with a variable; they are the plans' first leaves
    scopes: list[Scope]  # of the leaves: what is left of those factors, then each open variable alone
    constants: list[int]  # the factors that each row fixes wholly
    plans: list[Plan]


class BatchPlanner:
    """With ``wanted``, variables are dropped that bear neither on those nor on the evidence. ``kept`` is not summed."""

    def __init__(self, network: Network, data: Data, job: Job, wanted: Scope | None, kept: int | None) -> None:
        self.network, self.job, self.wanted, self.kept = network, job, wanted, kept
        self.is_gap: Flags = (data.codes < 0) & (data.sizes > 1)[:, None]
        self.work = 0.0  # of one forward pass over all the batches so far

    def batches(self, patience: float = math.inf) -> Iterator[Batch]:
        """Plan for all the rows at once. If that is costly, plan for each half, in which more is always observed."""
        gaps = self.is_gap[self.is_gap.max(axis=1, initial=False) & ~self.is_gap.min(axis=1, initial=True)]
        rows = np.lexsort(np.packbits(gaps, axis=0)[::-1]) if len(gaps) else np.arange(self.is_gap.shape[1])
        waiting = [rows] if len(rows) else []
        while waiting:
            self.job.advance()
            rows = waiting.pop()
            if (batches := self._planned(rows)) is None:
                waiting += np.array_split(rows, 2)
            elif self.work > patience:
                raise TooCostly("exact inference on these rows would take too long")
            else:
                yield from batches

    def _planned(self, rows: Ints) -> list[Batch] | None:
        is_gap, factors = self.is_gap[:, rows], self.network.factors
        is_open, is_absent = is_gap.max(axis=1), is_gap.min(axis=1)
        used, can_split = list(range(len(factors))), (is_open != is_absent).any()
        if self.wanted is not None and self.network.is_normalised:
            used = sorted(reachable([*self.wanted, *np.flatnonzero(~is_absent).tolist()], self.network.parents))
            is_open &= np.isin(np.arange(len(is_open)), used)
        left = {factor: tuple(v for v in factors.scopes[factor] if is_open[v]) for factor in used}
        live, constants = [f for f in used if left[f]], [f for f in used if not left[f]]
        opened = np.flatnonzero(is_open)
        scopes = [*map(left.__getitem__, live), *((variable,) for variable in opened.tolist())]
        plans, entries = list[Plan](), 1.0
        if scopes:
            graph = Hypergraph.of_scopes(factors.sizes, scopes)
            search = TreeSearch(graph, opened[opened != self.kept], MAXIMISING, self.kept is not None, self.job)
            largest = 2.0 ** min(search.narrowest.log2_largest, 100)
            if can_split and largest > _NARROW and largest * len(rows) > _WORTH_SPLITTING:
                return None
            search.improve(0.1 * len(rows), min(_LONGEST_SEARCH, 10.0 * len(rows) * largest * len(scopes)))
            if search.tree is None or search.tree.table_entries().max() > limits.ROW_ENTRIES:
                raise TooCostly(f"exact inference on a row would need a table of over {limits.ROW_ENTRIES:,} entries")
            plans = [Plan([steps], len(scopes), operations) for steps, operations in search.tree.steps()]
            entries = search.tree.table_entries().sum()
        parts = np.array_split(rows, min(len(rows), math.ceil(len(rows) * (entries + 16) / _BATCH_ENTRIES)))
        self.work += len(rows) * (len(used) + sum(plan.operations for plan in plans))
        self.work += len(parts) * _STEP_WORK * (len(scopes) + len(constants))
        return [Batch(part, live, scopes, constants, plans) for part in parts]
