"""Sum-product and max-product over dense tables."""

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.inference.contraction.nest_kernel import LOG_SUM, MAX, SUM, Nest
from gmtool.inference.contraction.table import HIGHEST, LOWEST, Table, reconcile
from gmtool.inference.planning.costs import SUMMING
from gmtool.model.factors import Scope
from gmtool.stream.job import Job

Runner = Callable[[Floats, int, int, bool], None]  # does a range of rounds, as Nest.run does

_SMALL = 1 << 16  # operations that are done in one call, under the GIL
_PER_THREAD = 1 << 20  # operations that make a thread worth waking
_PER_CALL = 1 << 24  # operations between two chances to stop
_MERGE = {SUM: np.add, MAX: np.maximum, LOG_SUM: np.logaddexp}


class _DenseAlgebra:
    def __init__(self, sizes: Ints, job: Job) -> None:
        self.sizes, self.job = sizes, job
        self._nest = Nest(sizes)

    def _contract(self, left: Table, right: Table, keep: Scope, operation: int) -> tuple[Scope, Floats]:
        nest = self._nest
        operations = nest.arrange(left.scope, right.scope, keep)
        if operations <= _SMALL:
            self.job.advance(operations)
            return nest.scope, nest.whole(left.values, right.values, operation)
        if operation == SUM and SUMMING.prefers_blas(operations, len(left.values) + len(right.values)):
            from gmtool.inference.contraction.matrix import MatrixProduct

            small, large = sorted((left, right), key=lambda table: len(table.values))
            if (product := MatrixProduct(self.sizes, small.scope, large.scope, keep)).is_worthwhile:
                self.job.keep_blas_serial()
                runner = partial(product.runner, small.values, large.values)
                rounds = product.blocks, product.depth
                return product.scope, self._share_out(runner, product.entries, *rounds, operations, operation)
        run = partial(nest.run, left.values, right.values, operation)
        return nest.scope, self._share_out(lambda: run, nest.entries, nest.blocks, nest.depth, operations, operation)

    def _share_out(
        self, runner: Callable[[], Runner], entries: int, blocks: int, depth: int, operations: int, operation: int
    ) -> Floats:
        """Give each thread some of the result's blocks or, if there are too few, a part of every block's sum."""
        per_round = operations / (blocks * depth)
        stride = math.ceil(_PER_CALL / per_round)

        def work(out: Floats, spans: list[tuple[int, int]]) -> Floats:
            run = runner()
            for first, last in spans:
                for start in range(first, last, stride):
                    run(out, start, stop := min(start + stride, last), start == first)
                    self.job.advance(per_round * (stop - start))
            return out

        threads = max(1, min(self.job.threads, operations // _PER_THREAD, max(blocks, depth)))
        if blocks >= min(4 * threads, depth) or threads == 1:
            out = np.empty(entries)
            cuts = [blocks * part // threads * depth for part in range(threads + 1)]
            return self.job.in_parallel([partial(work, out, [(cuts[p], cuts[p + 1])]) for p in range(threads)])[0]
        cuts = [depth * part // threads for part in range(threads + 1)]
        parts = [[(b * depth + cuts[p], b * depth + cuts[p + 1]) for b in range(blocks)] for p in range(threads)]
        sums = self.job.in_parallel([partial(work, np.empty(entries), spans) for spans in parts])
        return reduce(_MERGE[operation], sums)


class SumProduct(_DenseAlgebra):
    def __init__(self, sizes: Ints, job: Job) -> None:
        super().__init__(sizes, job)
        self.unit = Table((), np.ones(1), low=0.0, high=0.0)

    def contract(self, left: Table, right: Table, keep: Scope) -> Table:
        if not (left.low + right.low > LOWEST and left.high + right.high < HIGHEST):
            left, right = self._own(left), self._own(right)
            reconcile(left, right)
            if left.logarithmic:
                return Table(*self._contract(left, right, keep, LOG_SUM), left.shift + right.shift, logarithmic=True)
        scope, values = self._contract(left, right, keep, SUM)
        high = left.high + right.high + math.log2(self._nest.terms)
        return Table(scope, values, left.shift + right.shift, left.low + right.low, high)

    def _own(self, table: Table) -> Table:
        """Return the table, or a new unit for the shared one, which must keep its form."""
        return Table((), np.ones(1)) if table is self.unit else table


class MaxProduct(_DenseAlgebra):
    """Its tables hold plain logarithms, where a product is a sum: that is as fast, and needs no scale."""

    def __init__(self, sizes: Ints, job: Job) -> None:
        super().__init__(sizes, job)
        self.unit = Table((), np.zeros(1), logarithmic=True)

    def contract(self, left: Table, right: Table, keep: Scope) -> Table:
        return Table(*self._contract(left, right, keep, MAX), logarithmic=True)
