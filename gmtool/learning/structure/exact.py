"""The best graph of all, by dynamic programming over the sets of variables.

The best graph on a set ends with some variable, which takes its best parents from the others:
    best(S) = max over v in S of best(S − v) + max over P ⊆ S − v of score(v, P).
Cost: O(2ⁿ·(rows + n²)) time at worst, and 2ⁿ floats.
Silander and Myllymäki (2006), "A simple approach for finding the globally optimal Bayesian network structure".
"""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from gmtool.arrays import Floats, Ints, starts_of
from gmtool.errors import NoAnswer
from gmtool.learning import limits
from gmtool.learning.structure.search import Found, Search
from gmtool.learning.structure.subsets_kernel import fill_block, undominated
from gmtool.learning.tally_kernel import SubsetWalk
from gmtool.model.factors import Scope
from gmtool.stream.budget import in_bytes
from gmtool.stream.job import Job

_BLOCK_BITS = 11
_SLICE_WORK = 2e7


class ExactSearch:
    """Bit i of a mask stands for ``members[i]``. Constant columns are left out: they change no score."""

    def __init__(self, search: Search) -> None:
        self.search, sizes = search, search.data.sizes
        self.members = [variable for variable in np.argsort(sizes, kind="stable").tolist() if sizes[variable] > 1]
        for child, parents in enumerate(search.constraints.required):  # but a cycle may run through them
            self.members[:0] = [one for one in (*parents, child) if parents and one not in self.members]
        self.sizes: Ints = sizes[self.members]
        self.most_members = min(search.constraints.most_parents + 1, len(self.members))
        self.most_cells = max(map(self._useful_cells, self.members), default=1.0)

    def _useful_cells(self, child: int) -> float:
        """Return the size past which a table's penalty alone loses to the child's smallest family."""
        scorer, sizes, required = self.search.scorer, self.search.data.sizes, self.search.constraints.required[child]
        useful = float(limits.SEARCHED_ENTRIES)
        if scorer.price and sizes[child] > 1:
            useful = min(useful, -scorer.family(child, required) / scorer.price * sizes[child] / (sizes[child] - 1))
        return max(useful, float(sizes[[*required, child]].prod()))

    def cost(self) -> tuple[float, float]:
        """Return the work, in steps of about a nanosecond, and the bytes."""
        if (count := len(self.members)) > limits.EXACT_COLUMNS:
            return math.inf, math.inf
        shapes = Counter({(0, 1): 1})  # how many sets have so many members and cells
        for size in self.sizes.tolist():
            for (members, cells), sets in list(shapes.items()):
                if members < self.most_members and cells * size <= self.most_cells:
                    shapes[members + 1, cells * size] += sets
        rows, per_cell = len(self.search.data), 15 * len(self._priors()) if self.search.score.is_bayesian else 4
        work = sum(sets * (rows + per_cell * min(rows, cells) + 50 * count) for (_, cells), sets in shapes.items())
        return work + 4.0 * count * 2**count, 8.0 * 2**count + (64 + 16 * len(self._priors())) * shapes.total()

    def solve(self, job: Job) -> Found:
        work, memory = self.cost()
        if math.isinf(work):
            raise NoAnswer(f"the exact search takes at most {limits.EXACT_COLUMNS} columns; use order-search")
        if not job.has_room(memory):
            raise NoAnswer(f"the exact search needs {in_bytes(memory)}, which is over the memory limit")
        parents: list[Scope] = list(self.search.constraints.required)
        if self.members:
            totals = np.empty(1 << len(self.members))
            families = list(self._families(*self._cell_sums(job), totals, job))
            _fill(totals, families, job)
            for bit, mask in _traced_back(totals, families):
                own = (member for place, member in enumerate(self.members) if mask >> place & 1)
                parents[self.members[bit]] = tuple(sorted(own))
        return Found("exact", parents, is_optimal=True)

    def _priors(self) -> list[float]:
        """Return the prior of a cell. K2 also has one for a context, which is its child's number of states."""
        score = self.search.score
        return {"k2": sorted({1.0, *map(float, self.sizes)}), "bdeu": [score.ess]}.get(score.name, [0.0])

    def _cell_sums(self, job: Job) -> tuple[Ints, Floats]:
        """Return the useful sets in ascending order, and the sums of their cells' terms."""
        job.begin("scoring")
        data, priors = self.search.data.columns(self.members), np.array(self._priors())
        walk = SubsetWalk(data, priors, self.search.score.name == "bdeu", self.most_cells, self.most_members)
        total = data.total
        empty = [math.lgamma(total + one) - math.lgamma(one) if one else total * math.log(total) for one in priors]
        pieces = [(np.zeros(1, np.intp), np.array([empty]))]
        while len(pieces[-1][0]):
            job.advance()
            pieces.append(walk.take(int(_SLICE_WORK / (len(data) + 100)) + 1))
        masks, sums = (np.concatenate(part) for part in zip(*pieces, strict=True))
        order = np.argsort(masks)
        return masks[order], sums[order]

    def _families(self, masks: Ints, sums: Floats, scratch: Floats, job: Job) -> Iterator[tuple[Ints, Floats]]:
        """Yield each variable's parent sets that beat all their subsets, with their scores."""
        search, cells = self.search, np.ones(len(masks))
        for bit, size in enumerate(self.sizes):
            cells *= np.where(masks >> bit & 1, size, 1)
        for bit, (child, size) in enumerate(zip(self.members, self.sizes.tolist(), strict=True)):
            job.advance()
            family = np.flatnonzero(masks >> bit & 1)
            parents = masks[family] ^ (1 << bit)
            kind = self._priors().index(size) if search.score.name == "k2" else 0
            scores = sums[family, 0] - sums[np.searchsorted(masks, parents), kind]
            scores -= search.scorer.price * cells[family] * (size - 1) / size
            scores -= search.scorer.tolerance * np.bitwise_count(parents)  # of equal sets, the smaller wins
            required = sum(1 << self.members.index(parent) for parent in search.constraints.required[child])
            allowed = int((1 << np.flatnonzero(search.constraints.allowed[child, self.members])).sum())
            scores[(parents & required != required) | (parents & ~allowed != 0)] = -np.inf
            scores[(cells[family] > limits.SEARCHED_ENTRIES) & (parents != required)] = -np.inf
            kept = undominated(parents, scores, scratch)
            yield parents[kept], scores[kept]


def _fill(totals: Floats, families: list[tuple[Ints, Floats]], job: Job) -> None:
    masks, scores = (np.concatenate(part) for part in zip(*families, strict=True))
    starts = starts_of([len(own) for own, _ in families])
    best = np.empty((len(families), min(len(totals), 1 << _BLOCK_BITS)))
    totals[0], totals[1:] = 0.0, -np.inf
    job.begin("proving", len(totals) // best.shape[1])
    for block in range(len(totals) // best.shape[1]):
        fill_block(totals, block, starts, masks, scores, best)
        job.advance(1)


def _traced_back(totals: Floats, families: list[tuple[Ints, Floats]]) -> Iterator[tuple[int, int]]:
    """Yield each variable of the best graph with its parents, from the last to the first."""
    left = len(totals) - 1
    while left:
        endings = []
        for bit, (masks, scores) in enumerate(families):
            if left >> bit & 1:
                fitting = np.where(masks & ~left, -np.inf, scores)
                endings.append((totals[left ^ (1 << bit)] + fitting.max(), bit, int(masks[fitting.argmax()])))
        _, bit, mask = max(endings)
        left ^= 1 << bit
        yield bit, mask


def exact(search: Search, job: Job) -> Iterator[Found]:
    yield ExactSearch(search).solve(job)
