"""Plans that fit the memory, with their cost known before anything is allocated."""

import math
from enum import Enum
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Flags, Floats, Ints
from gmtool.errors import NoAnswer
from gmtool.inference.planning.costs import NANOSECONDS_PER_NEW_ENTRY, NANOSECONDS_PER_STEP, SUMMING, CostModel
from gmtool.inference.planning.footprint import checkpointed, peak_entries
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.plan import Plan
from gmtool.inference.planning.search import TreeSearch
from gmtool.inference.planning.tree_kernel import Tree
from gmtool.model.factors import Scope
from gmtool.stream.budget import in_bytes, in_seconds
from gmtool.stream.job import Job

_SEARCH_SHARE = 0.3  # of the predicted running time
_HOPELESS = 40.0  # the rest of a search seldom gains more than this factor over its first tenth
_ENTRY_BYTES = 8
_LIGHT = 1 << 22  # entries; so little memory is not worth any effort to save


class Passes(Enum):
    """What will be done with a plan. The value is its time, in forward passes."""

    FORWARD = 1.0
    DECODE = 1.1  # a reverse pass that visits only the entries of one assignment
    MARGINALS = 3.0


class Schedule(NamedTuple):
    plans: list[Plan]
    conditioned: Scope  # kept variables that had to be sliced: all the plans run once for each of their combinations
    sizes: Ints  # within one slice
    seconds: float  # predicted, on one thread
    peak_bytes: float


class TooCostly(NoAnswer):
    """Exact inference would take longer than there is."""

    seconds = peak_bytes = math.inf


def schedule(
    graph: Hypergraph,
    job: Job,
    passes: Passes = Passes.FORWARD,
    *,
    model: CostModel = SUMMING,
    kept: Flags | None = None,
    joined: bool = False,
    patience: float = math.inf,
    memory_share: float = 1.0,
    longest_search: float = 30.0,
    may_slice: bool = True,
) -> Schedule:
    """Plan the elimination of every variable but the ``kept``, or raise if that needs over ``patience`` seconds."""
    job.begin("planning")
    kept = np.zeros(len(graph.sizes), np.bool_) if kept is None else kept
    used = np.bincount(graph.members, minlength=len(graph.sizes)) > 0
    search = TreeSearch(graph, np.flatnonzero(used & ~kept), model, joined, job)
    most = 1e9 * min(patience / 5, longest_search)
    search.improve(_SEARCH_SHARE * passes.value, most / 10)
    if search.nanoseconds * passes.value < 1e9 * patience * _HOPELESS:
        search.improve(_SEARCH_SHARE * passes.value, most)
    if search.tree is None:
        raise TooCostly(f"exact inference would need a table over more than {search.narrowest.width} variables")
    return _Fitter(search, search.tree, graph.sizes, kept, passes, patience).fit(job, memory_share, may_slice)


def _price(schedule: Schedule) -> float:
    return schedule.seconds + 1e-9 * NANOSECONDS_PER_NEW_ENTRY * schedule.peak_bytes / _ENTRY_BYTES


class _Fitter:
    """Fits a tree into memory: by recomputing tables in the reverse pass, and if that is not enough by slicing.

    Slicing a variable is cutset conditioning (Pearl, 1986): it divides the tables that hold it, and repeats the rest.
    """

    def __init__(
        self, search: TreeSearch, tree: Tree, sizes: Ints, kept: Flags, passes: Passes, patience: float
    ) -> None:
        self.search, self.tree, self.sizes, self.kept = search, tree, sizes, kept
        self.passes, self.patience = passes, patience
        self.unit = tree.factor_count
        self.sliced: set[int] = set()
        self.room = math.inf

    def fit(self, job: Job, memory_share: float, may_slice: bool) -> Schedule:
        """Slice until the plans fit, and further for as long as the memory saved is worth more than the time added."""
        entries = self.tree.table_entries()
        ample = entries.sum() + 2 * entries.max()  # every table at once, and two messages
        plans = self._plans()
        self._check_time(plans)
        self.room = memory_share * job.room_for(ample * _ENTRY_BYTES / memory_share) / _ENTRY_BYTES
        if ample < self._worth_of_a_pass(self.tree.costs()[self.unit :]) + _LIGHT and self.room >= ample * (1 - 1e-9):
            return self._schedule(plans, ample)
        best: Schedule | None = None
        while True:
            job.advance()
            entries = self.tree.table_entries()
            results = 2 * sum(entries[plan.root] for plan in plans)  # a root and its running sum over the slices
            held = entries[: self.unit].sum() + results
            if at_root := results > self.room / 2:
                heaviest, peak = max(plans, key=lambda plan: entries[plan.root]), math.inf
            else:
                fitted = [self._fitted(plan, self.room - held) for plan in plans]
                heaviest, peak = max(fitted, key=lambda pair: pair[1])
            if held + peak <= self.room:
                candidate = self._schedule([plan for plan, _ in fitted], held + peak)
                if best and _price(best) <= _price(candidate):
                    return best
                best = candidate
                if peak < _LIGHT or peak * NANOSECONDS_PER_NEW_ENTRY < 1e8 * best.seconds:
                    return best
            if not may_slice or not self._slice(heaviest, at_root, min(self.room, peak) / 4):
                if best:
                    return best
                raise NoAnswer(f"the memory limit leaves {in_bytes(self.room * _ENTRY_BYTES)} for tables: too little")
            plans = self._plans()
            if best and self._seconds(plans) > self.patience:
                return best
            self._check_time(plans)

    def _fitted(self, plan: Plan, room: float) -> tuple[Plan, float]:
        entries = self.tree.table_entries()
        if self.passes is Passes.FORWARD:
            return plan, peak_entries(plan, entries, reverse=False, messages=False)
        worth = self._worth_of_a_pass(self.tree.costs()[[step[0] for step in plan.steps]])
        return checkpointed(plan, entries, room, worth, messages=self.passes is Passes.MARGINALS)

    def _worth_of_a_pass(self, costs: Floats) -> float:
        """Return how many entries of memory must be saved to pay for recomputing some steps, and for planning that."""
        return float(costs.sum() + 20 * NANOSECONDS_PER_STEP * len(costs)) / NANOSECONDS_PER_NEW_ENTRY

    def _plans(self) -> list[Plan]:
        plans = []
        for steps, operations in self.tree.steps():
            own = self.tree.variables_under(steps) & self.sliced if self.sliced else set()
            plans.append(Plan([steps], self.unit, operations, tuple(sorted(v for v in own if not self.kept[v]))))
        return plans

    def _slice(self, plan: Plan, at_root: bool, largest_wanted: float) -> bool:
        """Slice the variable of the plan's largest table that frees most memory for the time that it adds."""
        nodes = [step[0] for step in plan.steps]
        entries = self.tree.table_entries()
        largest = plan.steps[-1] if at_root else max(plan.steps, key=lambda step: entries[step[0]])
        if not (candidates := [variable for variable in largest[3] if variable not in self.sliced]):
            return False
        overhead = NANOSECONDS_PER_STEP * len(nodes)
        cost, bulk = self.tree.costs()[nodes].sum() + overhead, (entries[nodes] ** 2).sum()

        def price(variable: int) -> float:
            self.tree.resize(variable, 1)
            growth = self.sizes[variable] * (self.tree.costs()[nodes].sum() + overhead) / cost
            saving = bulk / (self.tree.table_entries()[nodes] ** 2).sum()
            self.tree.resize(variable, self.sizes[variable])
            return math.log(max(growth, 1.0) + 0.01) / math.log(saving + 1e-9)

        chosen = min(candidates, key=price)
        self.sliced.add(chosen)
        self.tree.largest_wanted = largest_wanted
        self.tree.resize(chosen, 1)
        self.search.anneal(self.tree, min(cost / 10, 1e7 * self.patience, 1e8), hot=6.0)
        return True

    def _conditioned(self) -> Scope:
        return tuple(sorted(variable for variable in self.sliced if self.kept[variable]))

    def _seconds(self, plans: list[Plan]) -> float:
        costs, total = self.tree.costs(), 0.0
        if not self.sliced and all(len(plan.segments) == 1 for plan in plans):
            return float(self.passes.value * (costs.sum() + NANOSECONDS_PER_STEP * (len(costs) - self.unit)) / 1e9)
        for plan in plans:
            nanoseconds = (costs[[step[0] for step in plan.steps]] + NANOSECONDS_PER_STEP).sum()
            passes = self.passes.value + (len(plan.segments) > 1)
            total += passes * nanoseconds * self.sizes[list(plan.sliced)].prod(dtype=float)
        return float(total * self.sizes[list(self._conditioned())].prod(dtype=float) / 1e9)

    def _check_time(self, plans: list[Plan]) -> None:
        if (seconds := self._seconds(plans)) > self.patience:
            within = " within the memory limit" if self.sliced else ""
            refusal = TooCostly(f"exact inference would take about {in_seconds(seconds)}{within}")
            refusal.seconds, refusal.peak_bytes = seconds, float(self.tree.table_entries().sum()) * _ENTRY_BYTES
            raise refusal

    def _schedule(self, plans: list[Plan], peak: float) -> Schedule:
        sizes = self.sizes.copy()
        sizes[list(self.sliced)] = 1
        return Schedule(plans, self._conditioned(), sizes, self._seconds(plans), peak * _ENTRY_BYTES)
