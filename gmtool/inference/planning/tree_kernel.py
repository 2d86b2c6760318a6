"""A binary tree of pairwise contractions: built along an order, costed, and improved by annealing."""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t as intp, bint, double, uchar, ulonglong

from gmtool.arrays import Floats, Ints
from gmtool.inference.planning.costs import CostModel
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.plan import Step

_MULTIPLIER = cython.declare(ulonglong, 6364136223846793005)  # of Knuth's linear congruential generator
_ALL_BITS = cython.declare(ulonglong, 2**64 - 1)


@cython.final
@cython.cclass
class Tree:
    """Nodes 0 to F-1 are the factors, node F is the unit, and each later node contracts two others.

    A node's scope holds the variables that are still needed above it, and never more than ``capacity`` of them.
    """

    sizes: double[::1]
    unit: intp
    count: intp
    left: intp[::1]
    right: intp[::1]
    scope: cython.int[:, ::1]
    arity: intp[::1]
    entries: double[::1]
    cost: double[::1]
    flags: uchar[::1]  # scratch, by variable; all zero between calls
    roots: list[int]
    per_operation: double
    per_blas_operation: double
    per_packed_entry: double
    per_entry: double
    per_blas_step: double
    largest_wanted = cython.declare(double, visibility="public")  # annealing shuns tables with more entries
    random: ulonglong

    def __init__(self, graph: Hypergraph, capacity: int, model: CostModel) -> None:
        factors = self.unit = len(graph.scope_starts) - 1
        most = 2 * factors + len(graph.sizes) + 3
        self.sizes = graph.sizes.astype(np.float64)
        self.left, self.right, self.arity = np.zeros((3, most), np.intp)
        self.entries, self.cost = np.ones(most), np.zeros(most)
        self.scope = np.empty((most, capacity), np.intc)
        self.flags = np.zeros(len(graph.sizes), np.uint8)
        self.count, self.roots, self.random, self.largest_wanted = factors + 1, [], 1, np.inf
        self.per_operation, self.per_blas_operation, self.per_packed_entry, self.per_entry, self.per_blas_step = model
        starts: intp[::1] = graph.scope_starts
        members: intp[::1] = graph.members
        for factor in range(self.unit):
            self.arity[factor] = starts[factor + 1] - starts[factor]
            for index in range(self.arity[factor]):
                self.scope[factor, index] = members[starts[factor] + index]
            self.entries[factor] = self._volume(factor)

    def grow(self, order: intp[::1], joined: bint) -> None:
        """Eliminate along the order, multiplying each bucket's tables from the smallest up (Dechter, 1999).

        Variables that are not in the order stay. There is a root for each component, or one in all if ``joined``.
        """
        last = order.shape[0]
        position: intp[::1] = np.full(self.sizes.shape[0], last, np.intp)
        uses: intp[::1] = np.ones(self.sizes.shape[0], np.intp)  # a variable that stays has one use too many
        first: intp[::1] = np.full(last + 1, -1, np.intp)
        following: intp[::1] = np.empty(self.arity.shape[0], np.intp)
        bucket: intp[::1] = np.empty(self.unit + 1, np.intp)
        with cython.nogil:
            for index in range(last):
                position[order[index]], uses[order[index]] = index, 0
            for factor in range(self.unit):
                for index in range(self.arity[factor]):
                    uses[self.scope[factor, index]] += 1
                self._file(factor, position, first, following)
            for index in range(last):
                length = self._gather(first[index], following, bucket)
                if length:
                    self._file(self._multiply(bucket, length, uses), position, first, following)
        length = self._gather(first[last], following, bucket)
        if joined or not length:
            self.roots = [self._multiply(bucket, length, uses)]
        else:
            self.roots = [
                n if n > self.unit else self._contract(n, self.unit, uses) for n in np.asarray(bucket)[:length]
            ]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _file(self, node: intp, position: intp[::1], first: intp[::1], following: intp[::1]) -> cython.void:
        """Put a node in the bucket of its earliest variable."""
        earliest: intp = first.shape[0] - 1
        for index in range(self.arity[node]):
            earliest = min(earliest, position[self.scope[node, index]])
        following[node], first[earliest] = first[earliest], node

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _gather(self, node: intp, following: intp[::1], bucket: intp[::1]) -> intp:
        """Copy a linked list of nodes into ``bucket``, smallest table first (by Shell's sort)."""
        length: intp = 0
        while node >= 0:
            bucket[length], node, length = node, following[node], length + 1
        gap = length
        while gap > 1:
            gap = (gap + 1) // 3
            for index in range(gap, length):
                node, at = bucket[index], index
                while at >= gap and self.entries[bucket[at - gap]] > self.entries[node]:
                    bucket[at], at = bucket[at - gap], at - gap
                bucket[at] = node
        return length

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _multiply(self, bucket: intp[::1], length: intp, uses: intp[::1]) -> intp:
        node = self._contract(bucket[0] if length else self.unit, bucket[1] if length > 1 else self.unit, uses)
        for index in range(2, length):
            node = self._contract(node, bucket[index], uses)
        return node

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _contract(self, left: intp, right: intp, uses: intp[::1]) -> intp:
        node = self.count
        self.count += 1
        self.left[node], self.right[node] = left, right
        for index in range(self.arity[left]):
            uses[self.scope[left, index]] -= 1
        for index in range(self.arity[right]):
            uses[self.scope[right, index]] -= 1
        for index in range(self.arity[left] + self.arity[right]):
            variable = (
                self.scope[left, index] if index < self.arity[left] else self.scope[right, index - self.arity[left]]
            )
            if uses[variable] and not self.flags[variable]:
                self.scope[node, self.arity[node]], self.flags[variable] = variable, 1
                self.arity[node] += 1
                uses[variable] += 1
        self._flag(node, 0)
        self.entries[node] = self._volume(node)
        self.cost[node] = self._cost_of(left, right, self.entries[node])
        return node

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _flag(self, node: intp, value: uchar) -> cython.void:
        for index in range(self.arity[node]):
            self.flags[self.scope[node, index]] = value

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _volume(self, node: intp) -> double:
        """Return the product of the sizes of the node's variables that are not flagged."""
        volume: double = 1.0
        for index in range(self.arity[node]):
            if not self.flags[self.scope[node, index]]:
                volume *= self.sizes[self.scope[node, index]]
        return volume

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _operations(self, left: intp, right: intp) -> double:
        if self.arity[left] > self.arity[right]:
            left, right = right, left
        self._flag(left, 1)
        operations = self.entries[left] * self._volume(right)
        self._flag(left, 0)
        return operations

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _cost_of(self, left: intp, right: intp, entries: double) -> double:
        """Return the nanoseconds that a step should take, by the formula of ``CostModel``."""
        operations, read = self._operations(left, right), self.entries[left] + self.entries[right]
        by_blas = operations * self.per_blas_operation + read * self.per_packed_entry + self.per_blas_step
        excess = 20 * max(entries - self.largest_wanted, 0.0)
        return min(operations * self.per_operation, by_blas) + (read + entries + excess) * self.per_entry

    def resize(self, variable: intp, size: double) -> None:
        """Cost the tree again with another size for one variable. A sliced variable has the size one."""
        self.sizes[variable] = size
        for node in range(self.count):
            self.entries[node] = self._volume(node)
        for node in range(self.unit + 1, self.count):
            self.cost[node] = self._cost_of(self.left[node], self.right[node], self.entries[node])

    def anneal(self, coldness: double[::1], negligible: double) -> int:
        """Try to rotate each step once for each coldness β, and return the number of tries.

        A rotation turns (A·B)·C into (A·C)·B. It is accepted with probability (old cost / new cost)^β of the two
        steps (Kalachev, Panteleev and Yung, 2021). Pairs of steps that cost under ``negligible`` are left alone.
        """
        tries: intp = 0
        with cython.nogil:
            for sweep in range(coldness.shape[0]):
                for parent in range(self.unit + 1, self.count):
                    self.random = (self.random * _MULTIPLIER + 1) & _ALL_BITS
                    child, outer = self.left[parent], self.right[parent]
                    if child <= self.unit or (outer > self.unit and self.random >> 63):
                        child, outer = outer, child
                    if child > self.unit and self.cost[parent] + self.cost[child] > negligible:
                        self._try_rotation(parent, child, outer, coldness[sweep])
                        tries += 1
        return int(tries)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _try_rotation(self, parent: intp, child: intp, outer: intp, coldness: double) -> cython.void:
        staying, lifted, trial = self.left[child], self.right[child], self.count  # the spare node holds the trial
        if self.random >> 62 & 1:
            staying, lifted = lifted, staying
        self._flag(parent, 1)
        self._flag(lifted, 1)
        arity: intp = 0
        entries: double = 1.0
        for side in range(2):
            source = outer if side else staying
            for index in range(self.arity[source]):
                variable = self.scope[source, index]
                if self.flags[variable]:
                    self.scope[trial, min(arity, self.scope.shape[1] - 1)], self.flags[variable] = variable, 0
                    arity, entries = arity + 1, entries * self.sizes[variable]
        self._flag(parent, 0)
        self._flag(lifted, 0)
        old = self.cost[parent] + self.cost[child]
        if arity > self.scope.shape[1] or entries * self.per_entry > 2 * old:
            return
        self.arity[trial], self.entries[trial] = arity, entries
        below, above = self._cost_of(staying, outer, entries), self._cost_of(trial, lifted, self.entries[parent])
        if below + above > old and (self.random >> 30 & 0xFFFFFF) > 0xFFFFFF * (old / (below + above)) ** coldness:
            return
        for index in range(arity):
            self.scope[child, index] = self.scope[trial, index]
        self.arity[child], self.entries[child], self.cost[child], self.cost[parent] = arity, entries, below, above
        self.left[child], self.right[child], self.left[parent], self.right[parent] = staying, outer, child, lifted

    @property
    def factor_count(self) -> int:
        return int(self.unit)

    def variables_under(self, steps: list[Step]) -> set[int]:
        leaves = [child for step in steps for child in step[1:3] if child < self.unit]
        return {variable for leaf in leaves for variable in self._scope_of(leaf)}

    def costs(self) -> Floats:
        """Return each node's nanoseconds."""
        return np.asarray(self.cost)[: self.count]

    def table_entries(self) -> Floats:
        return np.asarray(self.entries)[: self.count]

    def snapshot(self) -> list[Ints | Floats]:
        return [array.copy() for array in self._arrays()]

    def restore(self, snapshot: list[Ints | Floats]) -> None:
        for array, saved in zip(self._arrays(), snapshot, strict=True):
            array[:] = saved

    def _arrays(self) -> list[Ints | Floats]:
        views: list[object] = [self.left, self.right, self.scope, self.arity, self.entries, self.cost]
        return [np.asarray(view)[: self.count] for view in views]

    def steps(self) -> list[tuple[list[Step], float]]:
        """Return for each root its steps, and their multiplications in all.

        Children come before their parent, and the child with the costlier subtree first, so that few large tables
        wait in memory.
        """
        below: double[::1] = np.array(self.cost)
        node: intp
        for root in self.roots:
            for node in reversed(self._top_down(root, below)):
                below[node] += below[self.left[node]] + below[self.right[node]]
        forest = []
        for root in self.roots:
            steps = []
            operations: double = 0.0
            for node in reversed(self._top_down(root, below)):
                steps.append((int(node), int(self.left[node]), int(self.right[node]), self._scope_of(node)))
                operations += self._operations(self.left[node], self.right[node])
            forest.append((steps, operations))
        return forest

    @cython.cfunc
    def _scope_of(self, node: intp) -> tuple[int, ...]:
        return tuple([int(self.scope[node, index]) for index in range(self.arity[node])])

    @cython.cfunc
    def _top_down(self, root: intp, weight: double[::1]) -> list[int]:
        nodes, waiting = [], [int(root)]
        while waiting:
            nodes.append(waiting.pop())
            node: intp = nodes[len(nodes) - 1]
            heavy, light = self.left[node], self.right[node]
            if weight[heavy] < weight[light]:
                heavy, light = light, heavy
            if heavy > self.unit:
                waiting.append(int(heavy))
            if light > self.unit:
                waiting.append(int(light))
        return nodes
