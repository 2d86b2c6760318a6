"""Beam search over the AND/OR graph, for a good assignment under mini-bucket bounds."""

import math
from collections.abc import Generator

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.inference.sampling.descent import Descent, recursed
from gmtool.inference.sampling.guide import Codes, Guide
from gmtool.stream.job import Job

_Visit = Generator["_Visit", Floats, Floats]
# For each context of a variable, its best state; and for each child, the child's context that this leads to.
_Choices = tuple[Ints, list[tuple[int, Ints]]]


class Beam(Descent):
    """Keeps, at each variable, the pairs of a context and a state whose bound is highest. Equal contexts are merged, so
    this is max-product elimination on the most promising part of each table. Cost: O(width·variables·context).
    """

    def __init__(self, guide: Guide, job: Job) -> None:
        super().__init__(guide, job)
        self.visited = max(len(self.contexts) - len(guide.exact_below), 1)
        self._choices: dict[int, _Choices] = {}

    def best(self, width: int) -> Ints:
        """Return the best assignment found, which has weight zero if the beam died out."""
        assignment = np.zeros((len(self.guide.sizes), 1), np.int16)
        for root in (root for root in self.roots if root not in self.guide.exact_below):
            recursed(self._visit(root, np.empty((0, 1), np.int16), np.zeros(1), width))
        context_of = dict.fromkeys(self.roots, 0)
        for variable in reversed(self.contexts):
            if variable in self._choices and variable in context_of:
                states, links = self._choices[variable]
                assignment[variable] = states[context_of[variable]]
                context_of |= {child: int(numbers[context_of[variable]]) for child, numbers in links}
            else:
                assignment[variable] = self.guide.scores(variable, assignment).argmax()
        return assignment[:, 0].astype(np.intp)

    def _visit(self, variable: int, codes: Codes, bounds: Floats, width: int) -> _Visit:
        """Return by how much each context's best assignment of the subtree falls short of the guide's bound on it."""
        gains, count = self.gains(variable, codes), len(bounds)
        states, every = gains.shape[1], (gains + bounds[:, None]).ravel()
        if len(kept := np.flatnonzero(every > -math.inf)) > width:
            kept = np.argpartition(every, -width)[-width:]
        elif not len(kept):
            return np.full(count, -math.inf)
        context, gain, pairs, links = kept // states, gains.ravel()[kept], self.pairs(codes, kept, states), []
        children = [child for child in self.children[variable] if child not in self.guide.exact_below]
        del gains, every
        for child in children:
            numbers, codes = self.contexts_of(child, pairs)
            numbers = np.arange(len(kept), dtype=np.int32) if numbers is None else numbers
            np.maximum.at(child_bounds := np.full(codes.shape[1], -math.inf), numbers, bounds[context] + gain)
            visit = self._visit(child, codes, child_bounds, width)
            del codes
            if child == children[-1]:
                del pairs  # or every variable on the path would hold its codes
            gain = gain + (yield visit)[numbers]
            links.append((child, numbers))
        np.maximum.at(best := np.full(count, -math.inf), context, gain)
        chosen, winners = np.zeros(count, np.intp), np.flatnonzero(gain == best[context])
        chosen[context[winners]] = winners
        self._choices[variable] = (
            (kept % states)[chosen].astype(np.int16),
            [(c, numbers[chosen]) for c, numbers in links],
        )
        return best
