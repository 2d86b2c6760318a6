"""The parent sets that a search over orders chooses from. The list grows around the sets that the search uses."""

import numpy as np

from gmtool.arrays import Ints, starts_of
from gmtool.learning.scores import Parents, without_parent
from gmtool.learning.structure.order_kernel import Order
from gmtool.learning.structure.search import Search
from gmtool.model.factors import Scope
from gmtool.stream.job import Job

_VISIT_WORK = 5000
_EXTENSIONS_KEPT = 12  # of each set but the smallest
_LEADS_KEPT = 2  # even if they gain nothing, since two parents may tell what neither tells alone


class Candidates:
    def __init__(self, search: Search, job: Job) -> None:
        self.scorer, self.constraints, self.job = search.scorer, search.constraints, job
        count = self.scorer.count
        # A set's key is the sum of a random number for its child and one for each member. The last is for padding.
        self._salts = np.random.default_rng(0).integers(1 << 56, size=(2, count + 1))
        self._salts[1, -1] = 0
        self.children, self.sets = np.empty(0, np.intp), np.empty((0, 1), np.short)
        self.scores, self.uses = np.empty(0), np.empty(0)
        self._extended: set[tuple[int, Scope]] = set()
        self._waiting: list[tuple[int, Scope, Ints, list[float]]] = []  # a child, a set, additions (or -1), scores
        required = self.constraints.required
        hopeless = 2 * self.scorer.graph(required) - 1e3
        for child, parents in enumerate(required):
            self.add(child, parents)
            self._extend(child, parents, count)
            if parents:  # an order that breaks a required arc still has a score, but can never be the best
                self._waiting.append((child, (), np.array([-1]), [hopeless]))

    def add(self, child: int, parents: Scope) -> None:
        self._waiting.append((child, parents, np.array([-1]), [self.scorer.family(child, parents)]))

    def parents(self, entries: Ints) -> Parents:
        return [tuple(sorted(member for member in row if member >= 0)) for row in self.sets[entries].tolist()]

    def explore(self, child: int, parents: Scope) -> None:
        """List the good sets that differ from this one by an added, a dropped or an exchanged parent."""
        self._extend(child, parents)
        for parent in parents:
            if parent not in self.constraints.required[child]:
                self._extend(child, without_parent(parents, parent))

    def grow(self, work: float) -> None:
        """Explore the sets that were used most, and then the smallest, for about this much work."""
        stop = self.scorer.tally.work + work
        fresh = np.flatnonzero(self.uses >= 0)
        for entry in fresh[np.lexsort(((self.sets[fresh] >= 0).sum(axis=1), -self.uses[fresh]))].tolist():
            if self.scorer.tally.work > (stop := stop - _VISIT_WORK):
                return
            if set(self.constraints.required[child := int(self.children[entry])]) <= set(self.sets[entry].tolist()):
                self.explore(child, self.parents(np.array([entry]))[0])
            self.uses[entry] = -np.inf

    def _extend(self, child: int, parents: Scope, most: int = _EXTENSIONS_KEPT) -> None:
        if (child, parents) in self._extended or len(parents) >= self.constraints.most_parents:
            return
        self.job.advance()
        self._extended.add((child, parents))
        scores, own = self.scorer.extensions(child, parents), self.scorer.family(child, parents)
        better = np.flatnonzero((scores > -np.inf) & self.constraints.allowed[child])
        kept = min(most, max(np.count_nonzero(scores[better] > own + self.scorer.tolerance), _LEADS_KEPT))
        better = better[np.argsort(-scores[better], kind="stable")[:kept]]
        self._waiting.append((child, parents, np.append(better, -1), [*scores[better].tolist(), own]))

    def order(self) -> Order:
        """Take the new sets in, and return a fresh order over them all. Earlier orders are void."""
        if self._waiting:
            self._merge()
        starts = starts_of(np.bincount(self.children, minlength=self.scorer.count))
        return Order(starts, self.sets, self.scores, self.uses)

    def _merge(self) -> None:
        children, bases, additions, scores = zip(*self._waiting, strict=True)
        self._waiting, lengths = [], list(map(len, scores))
        width = max(self.sets.shape[1], max(map(len, bases)) + 2)
        new = np.repeat(np.array([base + (-1,) * (width - len(base)) for base in bases], np.short), lengths, axis=0)
        new[np.arange(len(new)), np.repeat(list(map(len, bases)), lengths)] = np.concatenate(additions)
        sets = np.vstack([np.pad(self.sets, [(0, 0), (0, width - self.sets.shape[1])], constant_values=-1), new])
        owners = np.append(self.children, np.repeat(children, lengths))
        every_score, uses = np.concatenate([self.scores, *scores]), np.append(self.uses, np.zeros(len(new)))
        kept = np.unique(self._salts[0, owners] + self._salts[1, sets].sum(axis=1), return_index=True)[1]
        kept = kept[np.lexsort((-every_score[kept], owners[kept]))]
        self.children, self.sets, self.scores, self.uses = owners[kept], sets[kept], every_score[kept], uses[kept]
