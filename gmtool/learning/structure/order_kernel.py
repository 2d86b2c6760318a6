"""Moving variables within an order, in which each takes the best of its listed parent sets that stand before it."""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t as intp, bint, double, short
from cython.cimports.libc.math import exp

from gmtool.arrays import Floats, Ints


@cython.final
@cython.cclass
class Order:
    """``sets`` holds each variable's parent sets, best first, and an empty one among them. A set ends at -1."""

    starts: intp[::1]
    sets: short[:, ::1]
    scores: double[::1]
    mention_starts: intp[::1]  # by parent, then child
    mentions: cython.int[::1]
    uses: double[::1]
    order: intp[::1]
    position: intp[::1]
    choice: intp[::1]
    other_choice: intp[::1]  # of each variable, were the moving one on its other side
    own_choice: intp[::1]  # of the moving variable, at each place
    profile: double[::1]  # the score at each place, up to a constant
    count: intp
    work = cython.declare(double, visibility="public")

    def __init__(self, starts: Ints, sets: short[:, ::1], scores: Floats, uses: Floats) -> None:
        count: intp = len(starts) - 1
        self.starts, self.sets, self.scores, self.uses, self.count, self.work = starts, sets, scores, uses, count, 0.0
        self.order, self.position, self.choice, self.other_choice, self.own_choice = np.zeros((5, count), np.intp)
        self.profile = np.zeros(count)
        self._index_mentions()

    @cython.cfunc
    def _index_mentions(self) -> cython.void:
        count = self.count
        ends: intp[::1] = np.zeros(count * count + 2, np.intp)
        self.mentions = np.empty(np.count_nonzero(np.asarray(self.sets) >= 0), np.intc)
        for filling in range(2):
            for child in range(count):
                for entry in range(self.starts[child], self.starts[child + 1]):
                    place: intp = 0
                    while self.sets[entry, place] >= 0:
                        pair = self.sets[entry, place] * count + child
                        if filling:
                            self.mentions[ends[pair + 1]] = entry
                        ends[pair + 2 - filling] += 1
                        place += 1
            if not filling:
                ends = np.cumsum(ends)
        self.mention_starts = ends

    def arrange(self, order: intp[::1]) -> None:
        for place in range(self.count):
            self.order[place], self.position[order[place]] = order[place], place
        for child in range(self.count):
            self.choice[child] = self._first_fit(child, self.starts[child], -1)

    def state(self) -> tuple[Ints, Ints]:
        """Return the order, and the number of each variable's set."""
        return np.array(self.order), np.array(self.choice)

    def restore(self, order: intp[::1], choice: intp[::1]) -> None:
        for place in range(self.count):
            self.order[place], self.position[order[place]], self.choice[place] = order[place], place, choice[place]

    def score(self) -> float:
        total: double = 0.0
        for child in range(self.count):
            total += self.scores[self.choice[child]]
        return total

    def anneal(self, variables: intp[::1], temperatures: double[::1], uniforms: double[:, ::1]) -> None:
        """At each temperature, move each variable to a place drawn in proportion to exp(score / temperature)."""
        with cython.nogil:
            for sweep in range(temperatures.shape[0]):
                for turn in range(variables.shape[0]):
                    self._weigh_own_places(variables[turn])
                    self._weigh_the_others(variables[turn])
                    self._move(variables[turn], self._draw(temperatures[sweep], uniforms[sweep, turn]))

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _fits(self, entry: intp, limit: intp, also: intp, without: intp) -> bint:
        place: intp = 0
        while self.sets[entry, place] >= 0:
            member = self.sets[entry, place]
            if member == without or (self.position[member] >= limit and member != also):
                return False
            place += 1
        return True

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _first_fit(self, child: intp, first: intp, without: intp) -> intp:
        entry = first
        while not self._fits(entry, self.position[child], -1, without):
            entry += 1
        self.work += 4 * (entry - first)
        return entry

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _weigh_own_places(self, moving: intp) -> cython.void:
        here, entry = self.position[moving], self.starts[moving]
        place = self.count - 1
        while place >= 0:
            while not self._fits(entry, place + (place > here), -1, -1):
                entry += 1
            self.own_choice[place] = entry
            self.uses[entry] += 0.1 / self.count
            place -= 1
        self.work += 4 * (entry - self.starts[moving]) + 25 * self.count

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _weigh_the_others(self, moving: intp) -> cython.void:
        here, count = self.position[moving], self.count
        change: double = 0.0
        self.profile[here] = self.scores[self.own_choice[here]]
        for place in range(here + 1, count):
            child = self.order[place]
            entry = self._first_fit(child, self.choice[child], moving)
            change += self.scores[entry] - self.scores[self.choice[child]]
            self.other_choice[child], self.profile[place] = entry, change + self.scores[self.own_choice[place]]
        change = 0.0
        for place in range(here - 1, -1, -1):
            child = self.order[place]
            entry, pair = self.choice[child], moving * count + child
            first = mention = self.mention_starts[pair]
            while mention < self.mention_starts[pair + 1] and self.mentions[mention] < entry:
                if self._fits(self.mentions[mention], place, moving, -1):
                    entry = self.mentions[mention]
                mention += 1
            self.work += 6 * (mention - first)
            change += self.scores[entry] - self.scores[self.choice[child]]
            self.other_choice[child], self.profile[place] = entry, change + self.scores[self.own_choice[place]]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _draw(self, temperature: double, uniform: double) -> intp:
        best: double = self.profile[0]
        for place in range(self.count):
            best = max(best, self.profile[place])
        total: double = 0.0
        weight: double = 0.0
        last: double = 1.0
        for place in range(self.count):
            loss = (self.profile[place] - best) / temperature
            if loss != last:
                weight, last = exp(loss) if loss > -30 else 0.0, loss
            total += weight
            self.profile[place] = total
        drawn: intp = 0
        while self.profile[drawn] <= uniform * total and self.profile[drawn] < total:
            drawn += 1
        return drawn

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _move(self, moving: intp, target: intp) -> cython.void:
        place = self.position[moving]
        step: intp = 1 if target > place else -1
        while place != target:
            child = self.order[place + step]
            self.order[place], self.position[child], self.choice[child] = child, place, self.other_choice[child]
            place += step
        self.order[place], self.position[moving], self.choice[moving] = moving, place, self.own_choice[place]
        self.uses[self.choice[moving]] += 1
