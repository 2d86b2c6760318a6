"""Cost shifting between the factors and the variables, which leaves every assignment's value as it was."""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t as intp, bint, double

from gmtool.arrays import Floats, Ints, log, owners
from gmtool.model.factors import Factors

_NOTHING = cython.declare(double, -np.inf)


@cython.final
@cython.cclass
class Shifter:
    """log f(x) = Σᵢ unary[xᵢ] + Σ tables, so Σᵢ max unary + Σ max table is an upper bound however costs are shifted.

    A mention is one variable's place in one scope; along it, a table is seen as [outer, state, inner].
    """

    sizes: intp[::1]
    state_starts: intp[::1]
    scope_starts: intp[::1]
    members: intp[::1]
    table_starts: intp[::1]
    mention_starts: intp[::1]
    mentions: intp[::1]
    factor_of: intp[::1]
    inner: intp[::1]
    earliest: intp[::1]  # of each factor's variables
    latest: intp[::1]
    tables: double[::1]
    unary: double[::1]
    pulled: double[:, ::1]  # for each mention of the variable at hand, the table's maximum at each state
    total: double[::1]

    def __init__(self, factors: Factors) -> None:
        self.sizes, self.state_starts, self.members = factors.sizes, factors.state_starts, factors.members
        self.scope_starts, self.table_starts = factors.scope_starts, factors.table_starts
        self.mention_starts, self.mentions = factors.mentions
        self.factor_of, self.inner = owners(factors.scope_starts), factors.strides
        earliest, latest = np.full(len(factors), len(factors.sizes)), np.full(len(factors), -1)
        np.minimum.at(earliest, self.factor_of, factors.members)
        np.maximum.at(latest, self.factor_of, factors.members)
        self.earliest, self.latest = earliest, latest
        self.tables, self.unary = log(factors.values), np.zeros(factors.sizes.sum())
        self.total = np.empty(factors.sizes.max())
        self.pulled = np.empty((np.diff(factors.mentions[0]).max() + 1, factors.sizes.max()))

    def shifted(self) -> tuple[Floats, Floats]:
        """Return the tables and the unary terms."""
        return np.asarray(self.tables), np.asarray(self.unary)

    def bound(self) -> float:
        tables, unary = self.shifted()
        tops = np.maximum.reduceat(tables, np.asarray(self.table_starts)[: self.earliest.shape[0]])
        return float(
            tops.sum() + np.maximum.reduceat(unary, np.asarray(self.state_starts)[: self.sizes.shape[0]]).sum()
        )

    def sweep(self, rounds: intp) -> None:
        """Go through the variables forwards and then backwards, so many times. The bound never rises."""
        count = self.sizes.shape[0]
        with cython.nogil:
            for _ in range(rounds):
                for variable in range(count):
                    self._shift(variable, True)
                for variable in range(count - 1, -1, -1):
                    self._shift(variable, False)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _pull(self, variable: intp) -> cython.void:
        """Fill ``pulled``, and set ``total`` to their sum with the unary term."""
        size, first = self.sizes[variable], self.mention_starts[variable]
        for state in range(size):
            self.total[state] = self.unary[self.state_starts[variable] + state]
        for slot in range(self.mention_starts[variable + 1] - first):
            inner, factor = self.inner[self.mentions[first + slot]], self.factor_of[self.mentions[first + slot]]
            for state in range(size):
                self.pulled[slot, state] = _NOTHING
            at = self.table_starts[factor]
            while at < self.table_starts[factor + 1]:
                for state in range(size):
                    top: double = self.pulled[slot, state]
                    for entry in range(at, at + inner):
                        top = max(top, self.tables[entry])
                    self.pulled[slot, state], at = top, at + inner
            for state in range(size):
                self.total[state] += self.pulled[slot, state]

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _reaches(self, factor: intp, variable: intp, forwards: bint) -> bint:
        return self.latest[factor] > variable if forwards else self.earliest[factor] < variable

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _shift(self, variable: intp, forwards: bint) -> cython.void:
        """Draw all that the factors know of a variable, and pass it on to those that reach further."""
        size, first = self.sizes[variable], self.mention_starts[variable]
        ahead: intp = 0
        behind: intp = 0
        for mention in range(first, self.mention_starts[variable + 1]):
            ahead += self._reaches(self.factor_of[self.mentions[mention]], variable, forwards)
            behind += self._reaches(self.factor_of[self.mentions[mention]], variable, not forwards)
        share: double = 1.0 / max(ahead, behind, 1)
        self._pull(variable)
        for slot in range(self.mention_starts[variable + 1] - first):
            inner, factor = self.inner[self.mentions[first + slot]], self.factor_of[self.mentions[first + slot]]
            own = share * self._reaches(factor, variable, forwards)
            for state in range(size):
                is_possible: bint = self.total[state] > _NOTHING
                self.pulled[slot, state] = (
                    own * self.total[state] - self.pulled[slot, state] if is_possible else _NOTHING
                )
            at = self.table_starts[factor]
            while at < self.table_starts[factor + 1]:
                for state in range(size):
                    change = self.pulled[slot, state]
                    for entry in range(at, at + inner):
                        self.tables[entry] += change
                    at += inner
        for state in range(size):
            total = self.total[state]
            self.unary[self.state_starts[variable] + state] = (1 - share * ahead) * total if total > _NOTHING else total

    def losses(self) -> Floats:
        """Return by how much the bound falls, at least, if a variable takes a state."""
        losses: double[::1] = np.empty(self.unary.shape[0])
        best: double
        top: double
        with cython.nogil:
            for variable in range(self.sizes.shape[0]):
                self._pull(variable)
                start, size = self.state_starts[variable], self.sizes[variable]
                best = _NOTHING
                for state in range(size):
                    best = max(best, self.unary[start + state])
                for slot in range(self.mention_starts[variable + 1] - self.mention_starts[variable]):
                    top = _NOTHING
                    for state in range(size):
                        top = max(top, self.pulled[slot, state])
                    best += top
                for state in range(size):
                    losses[start + state] = best - self.total[state]
        return np.asarray(losses)

    def margins(self, favourite: intp[::1]) -> Floats:
        """Return the least that is gained, whatever the other variables are, by moving a state to the favourite one."""
        margins: double[::1] = np.empty(self.unary.shape[0])
        with cython.nogil:
            for variable in range(self.sizes.shape[0]):
                start = self.state_starts[variable]
                for state in range(self.sizes[variable]):
                    gain = self.unary[start + favourite[variable]] - self.unary[start + state]
                    for mention in range(self.mention_starts[variable], self.mention_starts[variable + 1]):
                        gain += self._least_gain(self.mentions[mention], state, favourite[variable])
                    margins[start + state] = gain
        return np.asarray(margins)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _least_gain(self, mention: intp, state: intp, favourite: intp) -> double:
        inner, factor = self.inner[mention], self.factor_of[mention]
        least, at = -_NOTHING, self.table_starts[factor] + state * inner
        while at < self.table_starts[factor + 1]:
            for entry in range(at, at + inner):
                if self.tables[entry] > _NOTHING:
                    least = min(least, self.tables[entry + (favourite - state) * inner] - self.tables[entry])
            at += inner * self.sizes[self.members[mention]]
        return least

    def decoded(self) -> Ints:
        """Give each variable in turn its best state, given the earlier ones and the best case for the later."""
        chosen: intp[::1] = np.zeros(self.sizes.shape[0], np.intp)
        digits: intp[::1] = np.zeros(self.members.shape[0], np.intp)
        with cython.nogil:
            for variable in range(self.sizes.shape[0]):
                best = _NOTHING
                choice: intp = 0
                for state in range(self.sizes[variable]):
                    chosen[variable] = state
                    score = max(self.unary[self.state_starts[variable] + state], -1e200)
                    for mention in range(self.mention_starts[variable], self.mention_starts[variable + 1]):
                        score += max(
                            self._best_case(self.factor_of[self.mentions[mention]], variable, chosen, digits), -1e100
                        )
                    if score > best:
                        best, choice = score, state
                chosen[variable] = choice
        return np.asarray(chosen)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _best_case(self, factor: intp, variable: intp, chosen: intp[::1], digits: intp[::1]) -> double:
        first, last, at = self.scope_starts[factor], self.scope_starts[factor + 1], self.table_starts[factor]
        for place in range(first, last):
            if self.members[place] <= variable:
                at += chosen[self.members[place]] * self.inner[place]
        best, place = _NOTHING, first
        while place < last:
            best, place = max(best, self.tables[at]), first
            while place < last:
                if self.members[place] > variable:
                    digits[place], at = digits[place] + 1, at + self.inner[place]
                    if digits[place] < self.sizes[self.members[place]]:
                        break
                    at -= digits[place] * self.inner[place]
                    digits[place] = 0
                place += 1
        return best
