"""An elimination order's buckets: whole, as a pseudo tree, and cut down to a size, as mini-buckets."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Ints
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.search import WIDEST, orders
from gmtool.model.factors import Factors, Scope
from gmtool.stream.job import Job

_ORDER_WORK = 3e7  # about how many neighbours the search for an order may visit


class Buckets:
    """Each scope lies in the bucket of its first variable in ``order``. Sampling runs the other way.

    A variable's context is all the later variables that its bucket depends on, and its parent is the first of them.
    Given a variable and its context, its children's subtrees are independent problems (Dechter and Mateescu, 2007).
    """

    def __init__(self, sizes: Ints, scopes: Sequence[Scope], order: Sequence[int]) -> None:
        self.sizes, self.scopes, self.order = sizes, scopes, list(order)
        self.position = {variable: at for at, variable in enumerate(self.order)}
        self.held: dict[int, list[int]] = {variable: [] for variable in self.order}
        self.constants = [number for number, scope in enumerate(scopes) if not scope]
        for number, scope in enumerate(scopes):
            if scope:
                self.held[self.first(scope)].append(number)

    @classmethod
    def of(cls, factors: Factors, job: Job) -> "Buckets":
        """Take, of some orders, that with the smallest buckets overall, since it needs the fewest splits.

        The narrowest order is often worse: a sweep over a grid overflows every bucket.
        """
        best, work = None, 0.0
        for order in islice(orders(Hypergraph.of(factors), np.flatnonzero(factors.sizes > 1), WIDEST), 30):
            job.advance()
            best = min(best or order, order, key=lambda order: (order.width > WIDEST, order.log2_product))
            if (work := work + len(factors.members) * (20 + order.width) * 3) > _ORDER_WORK:
                break
        assert best is not None
        return cls(factors.sizes, factors.scopes, best.variables.tolist())

    def first(self, variables: Iterable[int]) -> int:
        return min(variables, key=self.position.__getitem__)

    @cached_property
    def contexts(self) -> dict[int, list[int]]:
        """Each variable's context, in order."""
        open_buckets = {variable: set[int]() for variable in self.order}
        contexts = {}
        for variable in self.order:
            clique = open_buckets.pop(variable).union(*(self.scopes[number] for number in self.held[variable]))
            context = contexts[variable] = sorted(clique - {variable}, key=self.position.__getitem__)
            if context:
                open_buckets[context[0]].update(context)
        return contexts

    @cached_property
    def children(self) -> dict[int, list[int]]:
        """Each variable's children, the one with the largest subtree last."""
        below, children = dict.fromkeys(self.order, 1), {variable: list[int]() for variable in self.order}
        for variable, context in self.contexts.items():
            children[variable].sort(key=below.__getitem__)
            if context:
                children[context[0]].append(variable)
                below[context[0]] += below[variable]
        return children

    @cached_property
    def log2_sizes(self) -> list[float]:
        return np.log2(self.sizes).tolist()


class MiniBucket(NamedTuple):
    variable: int
    scope: Scope  # the variable, and then those of its message
    factors: list[int]
    senders: list[int]  # the mini-buckets whose messages it takes


class MiniBuckets:
    """The buckets, split so that no table has over 2^ibound entries unless a factor itself has.

    Dechter and Rish (2003), "Mini-buckets: a general scheme for bounded inference".
    """

    def __init__(self, buckets: Buckets, ibound: float) -> None:
        self.buckets, self.ibound = buckets, ibound
        self.minis: list[MiniBucket] = []
        self.of_variable: dict[int, range] = {}
        self.entries = 0.0
        arriving: dict[int, list[int]] = {variable: [] for variable in buckets.order}
        for variable in buckets.order:
            items = [(set(buckets.scopes[number]), [number], list[int]()) for number in buckets.held[variable]]
            items += [(set(self.minis[sender].scope[1:]), [], [sender]) for sender in arriving.pop(variable)]
            start = len(self.minis)
            for scope, factors, senders in self._packed(items):
                self.minis.append(MiniBucket(variable, (variable, *(scope - {variable})), factors, senders))
                self.entries += 2 ** self._log2_size(scope)
                if len(scope) > 1:
                    arriving[buckets.first(scope - {variable})].append(len(self.minis) - 1)
            self.of_variable[variable] = range(start, len(self.minis))

    @classmethod
    def within(cls, buckets: Buckets, entries: float, job: Job) -> "MiniBuckets":
        """Return those of the highest whole i-bound whose tables have no more than so many entries together."""
        low, high, best = 0, math.ceil(math.log2(max(entries, 2))) + 1, None
        while high - low > 1 and not (best and best.is_exact):
            job.advance()
            guess = (low + high) // 2 if best else max(1, high - 7, (low + high) // 2 if high - low < 8 else 0)
            if (candidate := cls(buckets, guess)).entries <= entries:
                low, best = guess, candidate
            else:
                high = guess
        return best or cls(buckets, 1)

    def _log2_size(self, variables: Iterable[int]) -> float:
        return sum(map(self.buckets.log2_sizes.__getitem__, variables))

    def _packed(
        self, items: list[tuple[set[int], list[int], list[int]]]
    ) -> list[tuple[set[int], list[int], list[int]]]:
        """Take the largest item first, and put each where it adds least."""
        packed: list[tuple[set[int], list[int], list[int]]] = []
        for scope, factors, senders in sorted(items, key=lambda item: -self._log2_size(item[0])):
            least, home = math.inf, None
            for other in packed[-50:]:  # so that a hub takes linear time
                added = self._log2_size(scope - other[0])
                if added < least and (not added or added + self._log2_size(other[0]) <= self.ibound + 1e-9):
                    least, home = added, other
            if home is None:
                packed.append((scope, factors, senders))
            else:
                home[0].update(scope)
                home[1].extend(factors)
                home[2].extend(senders)
        return packed

    @property
    def is_exact(self) -> bool:
        return len(self.minis) == len(self.of_variable)

    @cached_property
    def exact_below(self) -> set[int]:
        """The variables in whose subtrees no bucket is split, so that their messages are exact."""
        exact = set[int]()
        for variable, children in self.buckets.children.items():
            if len(self.of_variable[variable]) == 1 and exact.issuperset(children):
                exact.add(variable)
        return exact
