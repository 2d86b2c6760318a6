"""Going down a guide's pseudo tree with many contexts at once, for stratified sampling and for beam search."""

from collections.abc import Generator
from typing import Any, TypeVar

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.inference.sampling import rows_kernel
from gmtool.inference.sampling.guide import Codes, Guide
from gmtool.stream.job import Job

Result = TypeVar("Result")


def recursed(visit: Generator[Any, Any, Result]) -> Result:
    """Run a generator that yields others for their results, on a stack of its own, since a tree may be very deep."""
    stack, result = [visit], None
    while True:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as finished:
            stack.pop()
            if not stack:
                return finished.value
            result = finished.value


class Descent:
    """At a variable, the codes have a row for each variable of its context, and a column for each context."""

    def __init__(self, guide: Guide, job: Job) -> None:
        self.guide, self.job = guide, job
        self.contexts, self.children = guide.buckets.contexts, guide.buckets.children
        self.roots = [variable for variable, context in self.contexts.items() if not context]
        self._row_of = np.zeros(len(guide.sizes), np.intp)
        self._rows_for: dict[int, Ints] = {}  # where a variable's context stands among its parent's context and state
        for parent, children in self.children.items():
            row = {variable: row for row, variable in enumerate([*self.contexts[parent], parent])} if children else {}
            self._rows_for |= {child: np.array([row[v] for v in self.contexts[child]], np.intp) for child in children}

    def gains(self, variable: int, codes: Codes) -> Floats:
        """Return the logarithm of what each state does to the guide's value of each context, as [context, state]."""
        self.job.advance()
        self._row_of[self.contexts[variable]] = np.arange(len(codes))
        scores = self.guide.scores(variable, codes, self._row_of)
        self.guide.tables.add_to(scores, self.guide.sent[variable], -1, variable, codes, self._row_of)
        return scores

    def pairs(self, codes: Codes, kept: Ints, states: int) -> Codes:
        """Return the codes of some entries of the flattened [context, state], with the state as a last row."""
        pairs = np.empty((len(codes) + 1, len(kept)), np.int16)
        rows_kernel.pick(codes, np.arange(len(codes)), kept // states, pairs)
        pairs[-1] = kept % states
        return pairs

    def contexts_of(self, child: int, pairs: Codes) -> tuple[Ints | None, Codes]:
        """Return the number of each pair's context for a child, or None if each has its own, and those contexts."""
        rows = self._rows_for[child]
        if len(rows) == len(pairs):
            return None, pairs[rows]
        numbers, firsts = rows_kernel.group(pairs, rows)
        rows_kernel.pick(pairs, rows, firsts, codes := np.empty((len(rows), len(firsts)), np.int16))
        return numbers.astype(np.int32), codes
