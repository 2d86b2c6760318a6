"""Greedy elimination orders, with each variable's fill-in kept up to date as the graph changes."""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t as intp, bint, double, uchar
from cython.cimports.libc.math import log2

from gmtool.arrays import Flags, Ints
from gmtool.inference.planning.hypergraph import Hypergraph


@cython.final
@cython.cclass
class EliminationGraph:
    """The graph that joins variables of a common scope. It is used up by one call of ``eliminate``.

    A fill edge weighs the product of its ends' logarithmic sizes. Adding an edge costs its smaller end's degree, so
    a chain or a star takes linear time (Kask, Gelfand, Otten and Dechter, 2011).
    """

    count: intp
    weight: double[::1]  # log2 of a variable's size
    degree: intp[::1]
    around: double[::1]  # the total weight of its neighbours
    fill: double[::1]  # the weight of the edges that are missing among them
    gone: uchar[::1]
    # Adjacency lists, linked through `following`, and a hash set of the same edges.
    first: cython.int[::1]
    following: cython.int[::1]
    target: cython.int[::1]
    links: intp
    edge_set: intp[::1]
    # A binary heap of the variables by `score`; `slot` finds a variable in it.
    heap: intp[::1]
    slot: intp[::1]
    heap_size: intp
    score: double[::1]
    touched: intp[::1]
    is_touched: uchar[::1]
    touched_count: intp
    width = cython.declare(intp, visibility="readonly")  # the most neighbours that a variable had when it went
    log2_largest = cython.declare(double, visibility="readonly")  # of the entries in the largest clique
    log2_product = cython.declare(double, visibility="readonly")  # of the entries in every clique

    def __init__(self, graph: Hypergraph) -> None:
        count = self.count = len(graph.sizes)
        self.weight = np.log2(np.maximum(graph.sizes, 1.01))  # a one-state variable still takes an axis
        self.around, self.fill, self.score = np.zeros((3, count))
        self.degree, self.heap, self.slot, self.touched = np.zeros((4, count), np.intp)
        self.gone, self.is_touched = np.zeros((2, count), np.uint8)
        self.first = np.full(count, -1, np.intc)
        self.following, self.target = np.empty((2, 0), np.intc)
        self.edge_set = np.empty(0, np.intp)
        self.links = self.heap_size = self.touched_count = self.width = 0
        self.log2_largest = self.log2_product = 0.0
        self._make_room(int((np.diff(graph.scope_starts) ** 2).sum()) + 16)
        starts: intp[::1] = graph.scope_starts
        members: intp[::1] = graph.members
        with cython.nogil:
            for factor in range(starts.shape[0] - 1):
                self._join_all(members, starts[factor], starts[factor + 1])

    def distances(self, start: intp, from_far_end: bint = True) -> Ints:
        """Return each variable's distance from its component's first variable after ``start``, or from a far end."""
        distance: intp[::1] = np.full(self.count, -1, np.intp)
        probe: intp[::1] = np.full(self.count, -1, np.intp)
        queue: intp[::1] = np.empty(self.count, np.intp)
        for offset in range(self.count):
            variable = (start + offset) % self.count
            if probe[variable] < 0:
                far = queue[self._search(variable, probe, queue) - 1]
                self._search(far if from_far_end else variable, distance, queue)
        return np.asarray(distance)

    def components(self) -> Ints:
        """Return the number of each variable's connected component."""
        distance: intp[::1] = np.full(self.count, -1, np.intp)
        number: intp[::1] = np.empty(self.count, np.intp)
        queue: intp[::1] = np.empty(self.count, np.intp)
        found: intp = 0
        for variable in range(self.count):
            if distance[variable] < 0:
                for index in range(self._search(variable, distance, queue)):
                    number[queue[index]] = found
                found += 1
        return np.asarray(number)

    @cython.cfunc
    def _search(self, source: intp, distance: intp[::1], queue: intp[::1]) -> intp:
        """Search breadth first, and return how many variables were reached. They are left in the queue."""
        queue[0], distance[source] = source, 0
        head: intp = 0
        tail: intp = 1
        while head < tail:
            link = self.first[queue[head]]
            while link >= 0:
                other = self.target[link]
                if distance[other] < 0:
                    queue[tail], distance[other] = other, distance[queue[head]] + 1
                    tail += 1
                link = self.following[link]
            head += 1
        return tail

    def eliminate(self, free: intp[::1], bias: double[::1], size_share: double, widest: intp) -> Ints:
        """Return the ``free`` variables in order, always taking the one of least score.

        The score is bias + (1 - size_share)·log2(1 + fill) + size_share·log2(table), but a variable that needs no
        fill goes first. From the first variable with over ``widest`` neighbours on, no more fill is added.
        """
        return self._eliminate(free, bias, size_share, widest, np.inf, np.empty(0))

    def eliminate_below(self, free: intp[::1], cap: double) -> Ints:
        """Return those ``free`` variables that can go, smallest table first, with tables of at most 2^cap entries."""
        return self._eliminate(free, np.zeros(self.count), 0.9, self.count, cap, np.empty(0))

    def cutset(self, free: intp[::1], bias: double[::1], readiness: double[::1], cap: double) -> Flags:
        """Flag variables to fix, so that the others can go with tables of at most 2^cap entries.

        Whenever the next table is too large, the neighbour with most neighbours, times its ``readiness``, is fixed.
        """
        fixed = np.zeros(self.count, np.bool_)
        fixed[free] = True
        fixed[self._eliminate(free, bias, 0.3, self.count, cap, readiness)] = False
        return fixed

    @cython.cfunc
    def _eliminate(
        self, free: intp[::1], bias: double[::1], size_share: double, widest: intp, cap: double, readiness: double[::1]
    ) -> Ints:
        order: intp[::1] = np.empty(free.shape[0], np.intp)
        neighbours: intp[::1] = np.empty(self.count, np.intp)
        self.slot[:] = -1
        for index in range(free.shape[0]):
            self._place(free[index], self.heap_size)
            self.heap_size += 1
            self._rescore(free[index], bias, size_share)
        done: intp = 0
        while self.heap_size:
            with cython.nogil:
                while self.heap_size:
                    variable = self.heap[0]
                    if self.around[variable] + self.weight[variable] > cap and self.degree[variable]:
                        self._give_way(variable, neighbours, readiness)
                    elif self._has_room_for(min(self.degree[variable], widest)):
                        order[done], done = variable, done + 1
                        self._remove(variable, neighbours, widest)
                    else:
                        break
                    for index in range(self.touched_count):
                        self._rescore(self.touched[index], bias, size_share)
                        self.is_touched[self.touched[index]] = False
                    self.touched_count = 0
            if self.heap_size:
                self._make_room(2 * self.target.shape[0])
        return np.asarray(order)[:done]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _list_neighbours(self, variable: intp, neighbours: intp[::1]) -> intp:
        count: intp = 0
        link = self.first[variable]
        while link >= 0:
            if not self.gone[self.target[link]]:
                neighbours[count] = self.target[link]
                count += 1
            link = self.following[link]
        return count

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _remove(self, variable: intp, neighbours: intp[::1], widest: intp) -> cython.void:
        count = self._list_neighbours(variable, neighbours)
        self.width = max(self.width, count)
        self.log2_largest = max(self.log2_largest, self.around[variable] + self.weight[variable])
        self.log2_product += self.around[variable] + self.weight[variable]
        if self.width <= widest:
            self._join_all(neighbours, 0, count)
        for index in range(count):
            self._part(variable, neighbours[index], self.around[variable] - self.weight[neighbours[index]])
        self.gone[variable] = True
        self._unqueue(variable)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _give_way(self, variable: intp, neighbours: intp[::1], readiness: double[::1]) -> cython.void:
        """Leave a variable whose table is too large in the graph or, given a ``readiness``, fix one around it."""
        if not readiness.shape[0]:
            self._unqueue(variable)
            return
        fixed = variable
        for index in range(self._list_neighbours(variable, neighbours)):
            if self.around[neighbours[index]] * readiness[neighbours[index]] > self.around[fixed] * readiness[fixed]:
                fixed = neighbours[index]
        count = self._list_neighbours(fixed, neighbours)
        for index in range(count):
            shared: double = 0.0
            for other in range(count):
                if other != index and self.edge_set[self._bucket(neighbours[index], neighbours[other])]:
                    shared += self.weight[neighbours[other]]
            self._part(fixed, neighbours[index], shared)
        self.gone[fixed] = True
        self._unqueue(fixed)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _part(self, variable: intp, other: intp, shared: double) -> cython.void:
        """Take a variable from a neighbour, given the weight of the neighbours that they share."""
        self.around[other] -= self.weight[variable]
        self.degree[other] -= 1
        self.fill[other] -= self.weight[variable] * (self.around[other] - shared)
        self._touch(other)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _join_all(self, variables: intp[::1], start: intp, stop: intp) -> cython.void:
        for one in range(start, stop):
            for other in range(start, one):
                if not self.edge_set[self._bucket(variables[one], variables[other])]:
                    self._join(variables[one], variables[other])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _join(self, one: intp, other: intp) -> cython.void:
        if self.degree[one] > self.degree[other]:
            one, other = other, one
        shared: double = 0.0
        previous: intp = -1
        link = self.first[one]
        while link >= 0:
            neighbour = self.target[link]
            if self.gone[neighbour] and previous >= 0:
                self.following[previous] = self.following[link]
            else:
                previous = link
                if not self.gone[neighbour] and self.edge_set[self._bucket(neighbour, other)]:
                    shared += self.weight[neighbour]
                    self.fill[neighbour] -= self.weight[one] * self.weight[other]
                    self._touch(neighbour)
            link = self.following[link]
        self.edge_set[self._bucket(one, other)] = self._key(one, other)
        self._link(one, other, shared)
        self._link(other, one, shared)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _link(self, source: intp, target: intp, shared: double) -> cython.void:
        self.fill[source] += self.weight[target] * (self.around[source] - shared)
        self.around[source] += self.weight[target]
        self.degree[source] += 1
        self.target[self.links], self.following[self.links] = target, self.first[source]
        self.first[source] = self.links
        self.links += 1

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _key(self, one: intp, other: intp) -> intp:
        return max(one, other) * self.count + min(one, other)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _bucket(self, one: intp, other: intp) -> intp:
        """Return where the edge is in the hash set, or the empty place where it would go."""
        key, mask = self._key(one, other), self.edge_set.shape[0] - 1
        at: intp = (max(one, other) * 1640531527 + min(one, other) * 2048144777) >> 11 & mask
        while self.edge_set[at] and self.edge_set[at] != key:
            at = (at + 1) & mask
        return at

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _has_room_for(self, degree: intp) -> bint:
        return self.links + degree * degree <= self.target.shape[0]

    @cython.cfunc
    def _make_room(self, links: intp) -> cython.void:
        old: intp[::1] = self.edge_set
        self.following, self.target = np.resize(self.following, links), np.resize(self.target, links)
        self.edge_set = np.zeros(1 << int(links).bit_length(), np.intp)
        for index in range(old.shape[0]):
            if old[index]:
                self.edge_set[self._bucket(old[index] // self.count, old[index] % self.count)] = old[index]

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _touch(self, variable: intp) -> cython.void:
        if not self.is_touched[variable]:
            self.is_touched[variable], self.touched[self.touched_count] = True, variable
            self.touched_count += 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _rescore(self, variable: intp, bias: double[::1], size_share: double) -> cython.void:
        if self.slot[variable] < 0:
            return
        table = self.around[variable] + self.weight[variable]
        if self.fill[variable] < 0.5:
            self.score[variable] = -1e6 + table
        else:
            self.score[variable] = (
                bias[variable] + (1 - size_share) * log2(1 + self.fill[variable]) + size_share * table
            )
        self._settle(variable, self.slot[variable])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _unqueue(self, variable: intp) -> cython.void:
        self.heap_size -= 1
        if self.heap[self.heap_size] != variable:
            self._settle(self.heap[self.heap_size], self.slot[variable])
        self.slot[variable] = -1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _settle(self, variable: intp, at: intp) -> cython.void:
        """Move a variable up or down the heap from ``at`` to where its score belongs."""
        score = self.score[variable]
        while at and self.score[self.heap[(at - 1) // 2]] > score:
            self._place(self.heap[(at - 1) // 2], at)
            at = (at - 1) // 2
        while 2 * at + 1 < self.heap_size:
            child = 2 * at + 1
            if child + 1 < self.heap_size and self.score[self.heap[child + 1]] < self.score[self.heap[child]]:
                child += 1
            if self.score[self.heap[child]] >= score:
                break
            self._place(self.heap[child], at)
            at = child
        self._place(variable, at)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _place(self, variable: intp, at: intp) -> cython.void:
        self.heap[at], self.slot[variable] = variable, at
