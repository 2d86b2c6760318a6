"""Exact samples from a product of factors: the reverse pass, with rows of states for its messages."""

import math
from itertools import islice

import numpy as np

from gmtool.arrays import Floats, Ints, log, offsets, strides_of
from gmtool.errors import ImpossibleEvidence
from gmtool.inference.contraction.algebras import SumProduct
from gmtool.inference.contraction.table import Table, linear_tables
from gmtool.inference.elimination import collect, distribute, eliminate
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.plan import Plan, Step
from gmtool.inference.planning.planner import Passes, schedule
from gmtool.inference.sampling import rows_kernel
from gmtool.inference.sampling.guide import Codes, check_sizes
from gmtool.inference.slices import slices
from gmtool.model.factors import Factors
from gmtool.stream.job import Job

_ENTRIES_AT_ONCE = 1 << 19


class PosteriorSampler:
    """Independent, unweighted samples. Rows that agree so far share their work, so a batch of any size costs at most
    about one more forward pass. Dawid (1992), "Applications of a general propagation algorithm".
    """

    def __init__(self, factors: Factors, job: Job, patience: float) -> None:
        check_sizes(factors.sizes)
        self.factors, self.tables = factors, linear_tables(factors)
        self.plans = schedule(Hypergraph.of(factors), job, Passes.DECODE, patience=patience, memory_share=0.25)
        self.algebra = SumProduct(self.plans.sizes, job)
        job.begin("summing")
        everything = 2 * self.plans.peak_bytes * len(self.plans.plans)
        self.collected: dict[int, dict[int, Table]] = {}  # by root, where the tables can stay between batches
        self.slice_shares: list[Floats] = []
        for plan in self.plans.plans:
            if not plan.sliced and (len(self.plans.plans) == 1 or job.has_room(everything)):
                self.collected[plan.root] = collect(plan, self.tables, self.algebra)
                logs = [self.collected[plan.root][plan.root].log_value()]
            else:
                logs = [
                    eliminate(plan, own, self.algebra).log_value()
                    for _, own in slices(plan, self.tables, factors.sizes)
                ]
            if max(logs) == -math.inf:
                raise ImpossibleEvidence
            self.slice_shares.append((weights := np.exp(np.subtract(logs, max(logs)))) / weights.sum())

    def draw(self, rows: int, random: np.random.Generator) -> Codes:
        codes = np.zeros((len(self.factors.sizes), rows), np.int16)
        for plan, shares in zip(self.plans.plans, self.slice_shares, strict=True):
            if not plan.sliced:
                nodes = self.collected.get(plan.root) or collect(plan, self.tables, self.algebra)
                draw_along(plan, dict(nodes), self.algebra, codes, random)
                continue
            chosen = random.choice(len(shares), rows, p=shares)
            for number, (states, leaves) in enumerate(
                islice(slices(plan, self.tables, self.factors.sizes), chosen.max() + 1)
            ):
                if len(own := np.flatnonzero(chosen == number)):
                    part = np.ascontiguousarray(codes[:, own])
                    draw_along(plan, collect(plan, leaves, self.algebra), self.algebra, part, random)
                    part[list(states)] = np.array(list(states.values()))[:, None]
                    codes[:, own] = part
        return codes


def draw_along(
    plan: Plan, nodes: dict[int, Table], algebra: SumProduct, codes: Codes, random: np.random.Generator
) -> None:
    """Fill in the plan's variables in every row, given those that its root keeps."""
    sizes = algebra.sizes

    def reverse(step: Step, _: bool, left: Table, right: Table) -> tuple[bool, bool]:
        if free := sorted({*left.scope, *right.scope}.difference(step[3])):
            algebra.job.advance()
            numbers, firsts = rows_kernel.group(codes, np.array(step[3], np.intp))
            lookups = [_Lookup(table, free, sizes, codes, firsts) for table in (left, right)]
            drawn, at_once = np.empty(len(numbers), np.intp), math.ceil(_ENTRIES_AT_ONCE / len(lookups[0].offsets))
            for start in range(0, len(firsts), at_once):
                own = np.flatnonzero((numbers >= start) & (numbers < start + at_once))
                weights = _product(lookups[0], lookups[1], slice(start, start + at_once))
                drawn[own] = rows_kernel.draw(
                    weights.cumsum(axis=1, out=weights), numbers[own] - start, random.random(len(own))
                )
            codes[free] = np.unravel_index(drawn, sizes[free]) if len(free) > 1 else drawn
        return True, True

    for _ in distribute(plan, nodes, algebra, reverse, True):
        pass


class _Lookup:
    """A table's entries as [context, combination of the free variables]."""

    def __init__(self, table: Table, free: list[int], sizes: Ints, codes: Codes, firsts: Ints) -> None:
        self.table, strides = table, strides_of(table.scope, sizes)
        self.offsets = offsets(sizes[free], [strides.pop(variable, 0) for variable in free])
        self.starts = np.fromiter(strides.values(), np.intp) @ codes[np.fromiter(strides, np.intp)[:, None], firsts]

    def entries(self, contexts: slice, as_logs: bool) -> Floats:
        values = self.table.values[self.starts[contexts, None] + self.offsets]
        return log(values) if as_logs and not self.table.logarithmic else values


def _product(left: _Lookup, right: _Lookup, contexts: slice) -> Floats:
    """The forward pass has multiplied these very tables, so if both are linear their product is in range."""
    if left.table.logarithmic or right.table.logarithmic:
        return rows_kernel.exponentiated(left.entries(contexts, True) + right.entries(contexts, True))
    return left.entries(contexts, False) * right.entries(contexts, False)
