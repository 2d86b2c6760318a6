"""The loops of ``simplify``, over the flat arrays of a ``Factors``."""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t as intp, bint, double, uchar

from gmtool.arrays import Flags, owners
from gmtool.model.factors import Factors
from gmtool.model.network import ROUNDING

_SAFE = cython.declare(double, 1e-150)  # ratios and products of numbers above this cannot underflow
_SAME = cython.declare(double, 4e-16)


@cython.final
@cython.cclass
class Pruner:
    """Strikes out states in ``alive``, which has a flag for each state of each variable, and then whole factors."""

    sizes: intp[::1]
    scope_starts: intp[::1]
    members: intp[::1]
    table_starts: intp[::1]
    values: double[::1]
    state_starts: intp[::1]
    mention_starts: intp[::1]
    mentioned_in: intp[::1]
    alive: uchar[::1]
    dropped: uchar[::1]
    digits: intp[::1]

    def __init__(self, factors: Factors, alive: Flags) -> None:
        self.sizes, self.scope_starts, self.members = factors.sizes, factors.scope_starts, factors.members
        self.table_starts, self.values, self.state_starts = factors.table_starts, factors.values, factors.state_starts
        self.mention_starts = factors.mentions[0]
        self.mentioned_in = owners(factors.scope_starts)[factors.mentions[1]]
        self.alive = alive.view(np.uint8)
        self.dropped = np.zeros(len(factors), np.uint8)
        self.digits = np.zeros(np.diff(factors.scope_starts).max(initial=0) + 1, np.intp)

    def drop_barren(self, needed: uchar[::1]) -> None:
        """Drop each factor that sums to one over its last variable, where nothing else needs that variable."""
        uses: intp[::1] = np.diff(self.mention_starts)
        waiting: list[int] = np.flatnonzero(np.asarray(uses) == 1).tolist()
        while waiting:
            variable: intp = waiting.pop()
            if needed[variable] or uses[variable] != 1:
                continue
            mention = self.mention_starts[variable]
            while self.dropped[self.mentioned_in[mention]]:
                mention += 1
            factor = self.mentioned_in[mention]
            if self.members[self.scope_starts[factor + 1] - 1] != variable or not self._rows_sum_to_one(factor):
                continue
            self.dropped[factor] = True
            for state in range(self.state_starts[variable] + 1, self.state_starts[variable + 1]):
                self.alive[state] = False
            for place in range(self.scope_starts[factor], self.scope_starts[factor + 1]):
                uses[self.members[place]] -= 1
                if uses[self.members[place]] == 1:
                    waiting.append(self.members[place])

    @cython.cfunc
    def _rows_sum_to_one(self, factor: intp) -> bint:
        width = self.sizes[self.members[self.scope_starts[factor + 1] - 1]]
        tolerance: double = ROUNDING
        row = self.table_starts[factor]
        while row < self.table_starts[factor + 1]:
            total: double = 0.0
            for entry in range(row, row + width):
                total += self.values[entry]
            if abs(total - 1) > tolerance:
                return False
            row += width
        return True

    def propagate(self) -> bool:
        """Strike out every state that some factor gives no weight, until none is left. False if a factor is all zero.

        This is generalised arc consistency (Mackworth, 1977), of which unit propagation is the binary case.
        """
        count = self.dropped.shape[0]
        queue: intp[::1] = np.arange(count)
        queued: uchar[::1] = np.ones(count, np.uint8)
        supported: uchar[::1] = np.zeros(self.alive.shape[0], np.uint8)
        head: intp = 0
        length: intp = count
        possible: bint = True
        with cython.nogil:
            while length and possible:
                factor = queue[head]
                head, length = (head + 1) % count, length - 1
                possible = self.dropped[factor] or self._find_supports(factor, supported)
                for place in range(self.scope_starts[factor], self.scope_starts[factor + 1]):
                    variable = self.members[place]
                    if self.dropped[factor] or not self._keep_supported(variable, supported):
                        continue
                    for mention in range(self.mention_starts[variable], self.mention_starts[variable + 1]):
                        other = self.mentioned_in[mention]
                        if not queued[other]:
                            queue[(head + length) % count], queued[other] = other, True
                            length += 1
                queued[factor] = False
        return bool(possible)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _find_supports(self, factor: intp, supported: uchar[::1]) -> bint:
        """Flag the states that stand in some live entry above zero, and return whether there is such an entry."""
        first, last = self.scope_starts[factor], self.scope_starts[factor + 1] - 1
        row = self.table_starts[factor]
        if last < first:
            return self.values[row] > 0
        width, states = self.sizes[self.members[last]], self.state_starts[self.members[last]]
        possible = False
        while row < self.table_starts[factor + 1]:
            found: uchar = False
            if self._row_is_alive(first, last):
                for state in range(width):
                    weighty: uchar = self.alive[states + state] & (self.values[row + state] > 0)
                    supported[states + state] |= weighty
                    found |= weighty
            if found:
                possible = True
                for place in range(first, last):
                    supported[self.state_starts[self.members[place]] + self.digits[place - first]] = True
            self._next_row(first, last)
            row += width
        return possible

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _keep_supported(self, variable: intp, supported: uchar[::1]) -> bint:
        """Strike out the variable's unflagged states, clear its flags, and return whether it lost any."""
        shrank = False
        for state in range(self.state_starts[variable], self.state_starts[variable + 1]):
            if self.alive[state] and not supported[state]:
                self.alive[state], shrank = False, True
            supported[state] = False
        return shrank

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _row_is_alive(self, first: intp, last: intp) -> bint:
        for place in range(first, last):
            if not self.alive[self.state_starts[self.members[place]] + self.digits[place - first]]:
                return False
        return True

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _next_row(self, first: intp, last: intp) -> cython.void:
        """Count ``digits`` up by one. After a table's last row they are all zero again."""
        for place in range(last - 1, first - 1, -1):
            self.digits[place - first] += 1
            if self.digits[place - first] < self.sizes[self.members[place]]:
                return
            self.digits[place - first] = 0

    def shrunk(self, live_sizes: intp[::1]) -> Factors:
        """Return the factors over the live states, without one-state variables, and split where they are products."""
        out = Splitter(live_sizes, self.dropped.shape[0], self.members, self.values.shape[0])
        with cython.nogil:
            for factor in range(self.dropped.shape[0]):
                if not self.dropped[factor]:
                    self._copy_live(factor, out)
                    out.close_factor()
        return out.factors()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _copy_live(self, factor: intp, out: Splitter) -> cython.void:
        first, last = self.scope_starts[factor], self.scope_starts[factor + 1] - 1
        row = self.table_starts[factor]
        if last < first:
            out.add_entry(self.values[row])
            return
        for place in range(first, last + 1):
            out.add_variable(self.members[place])
        width, states = self.sizes[self.members[last]], self.state_starts[self.members[last]]
        while row < self.table_starts[factor + 1]:
            if self._row_is_alive(first, last):
                for state in range(width):
                    if self.alive[states + state]:
                        out.add_entry(self.values[row + state])
            self._next_row(first, last)
            row += width


@cython.final
@cython.cclass
class Splitter:
    """Collects factors, and splits g(x) off each f(x, rest) = g(x)·h(rest), as a noisy-OR is once its child is off."""

    sizes: intp[::1]
    scope_starts: intp[::1]
    members: intp[::1]
    table_starts: intp[::1]
    values: double[::1]
    count: intp
    member_end: intp
    value_end: intp
    ratios: double[::1]

    def __init__(self, sizes: intp[::1], factors: int, members: intp[::1], entries: int) -> None:
        most = factors + members.shape[0]
        self.sizes, self.members = sizes, np.empty(members.shape[0], np.intp)
        self.scope_starts, self.table_starts = np.zeros(most + 1, np.intp), np.zeros(most + 1, np.intp)
        self.values = np.empty(entries + factors)  # the parts of a product never outgrow it
        self.ratios = np.empty(np.max(sizes, initial=1))
        self.count = self.member_end = self.value_end = 0

    def factors(self) -> Factors:
        return Factors(
            np.asarray(self.sizes),
            np.asarray(self.scope_starts)[: self.count + 1],
            np.asarray(self.members)[: self.member_end],
            np.asarray(self.table_starts)[: self.count + 1],
            np.asarray(self.values)[: self.value_end],
        )

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def add_variable(self, variable: intp) -> cython.void:
        if self.sizes[variable] > 1:
            self.members[self.member_end] = variable
            self.member_end += 1

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def add_entry(self, value: double) -> cython.void:
        self.values[self.value_end] = value
        self.value_end += 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def close_factor(self) -> cython.void:
        place: intp = self.member_end - 1
        inner: intp = 1
        while place >= self.scope_starts[self.count] and self.member_end - self.scope_starts[self.count] > 1:
            size = self.sizes[self.members[place]]
            reference = self._separable_at(size, inner)
            if reference >= 0:
                self._split_off(place, inner, reference)  # moves the earlier variables up, so `place` holds the next
            else:
                place, inner = place - 1, inner * size
        self.count += 1
        self.scope_starts[self.count], self.table_starts[self.count] = self.member_end, self.value_end

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _separable_at(self, size: intp, inner: intp) -> intp:
        """Seeing the open table as [outer, size, inner], fill ``ratios`` with g and return the state where g is 1.

        Return -1 if the table is no such product to within rounding.
        """
        start = pivot = self.table_starts[self.count]
        while pivot < self.value_end - 1 and self.values[pivot] == 0:
            pivot += 1
        if not _SAFE < self.values[pivot] < 1 / _SAFE:
            return -1
        reference = (pivot - start) // inner % size
        for state in range(size):
            value = self.values[pivot + (state - reference) * inner]
            if value != 0 and not _SAFE < value < 1 / _SAFE:
                return -1
            self.ratios[state] = value / self.values[pivot]
        for entry in range(start, self.value_end):
            state = (entry - start) // inner % size
            value, rest = self.values[entry], self.values[entry + (reference - state) * inner]
            if value == 0:
                if rest != 0 and self.ratios[state] != 0:
                    return -1
            elif value < _SAFE or abs(rest * self.ratios[state] - value) > _SAME * value:
                return -1
        return reference

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _split_off(self, place: intp, inner: intp, reference: intp) -> cython.void:
        """Turn the open factor into a closed g, followed by an open h."""
        variable, first, start = self.members[place], self.scope_starts[self.count], self.table_starts[self.count]
        size = self.sizes[variable]
        volume = (self.value_end - start) // size
        for entry in range(volume):
            self.values[start + entry] = self.values[
                start + (entry // inner * size + reference) * inner + entry % inner
            ]
        for entry in range(volume - 1, -1, -1):
            self.values[start + size + entry] = self.values[start + entry]
        for state in range(size):
            self.values[start + state] = self.ratios[state]
        for earlier in range(place, first, -1):
            self.members[earlier] = self.members[earlier - 1]
        self.members[first], self.value_end = variable, start + size + volume
        self.count += 1
        self.scope_starts[self.count], self.table_starts[self.count] = first + 1, start + size
