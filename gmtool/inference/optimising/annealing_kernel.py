"""Moving one variable at a time, with every move's gain kept up to date."""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t as intp, double

from gmtool.arrays import Floats, Ints, owners
from gmtool.model.factors import Factors


@cython.final
@cython.cclass
class Walker:
    """``score`` holds, for each state of each variable, the value of its factors if it alone took that state."""

    sizes: intp[::1]
    state_starts: intp[::1]
    scope_starts: intp[::1]
    members: intp[::1]
    table_starts: intp[::1]
    strides: intp[::1]
    mention_starts: intp[::1]
    mentions: intp[::1]
    factor_of: intp[::1]
    logs: double[::1]
    entry: intp[::1]  # of each table, under the present assignment
    score: double[::1]
    state: intp[::1]
    best: intp[::1]
    lead: double  # of the present assignment over the best one

    def __init__(self, factors: Factors, logs: Floats) -> None:
        """The logarithms must be finite."""
        self.sizes, self.state_starts, self.members = factors.sizes, factors.state_starts, factors.members
        self.scope_starts, self.table_starts, self.strides = factors.scope_starts, factors.table_starts, factors.strides
        self.mention_starts, self.mentions = factors.mentions
        self.factor_of, self.logs = owners(factors.scope_starts), logs

    def start(self, assignment: Ints, entries: Ints) -> None:
        self.state, self.best, self.entry, self.lead = assignment.copy(), assignment.copy(), entries.copy(), 0
        self.score = np.zeros(self.state_starts[self.sizes.shape[0]])
        with cython.nogil:
            for place in range(self.members.shape[0]):
                self._count(place, self.entry[self.factor_of[place]], 1)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _count(self, place: intp, entry: intp, sign: double) -> cython.void:
        """Add one table's line through an entry to the scores of one of its variables."""
        variable, stride = self.members[place], self.strides[place]
        start, line = self.state_starts[variable], entry - self.state[variable] * stride
        for state in range(self.sizes[variable]):
            self.score[start + state] += sign * self.logs[line + state * stride]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _move(self, variable: intp, state: intp) -> cython.void:
        start = self.state_starts[variable]
        self.lead += self.score[start + state] - self.score[start + self.state[variable]]
        for mention in range(self.mention_starts[variable], self.mention_starts[variable + 1]):
            own = self.mentions[mention]
            factor = self.factor_of[own]
            old = self.entry[factor]
            self.entry[factor] = old + (state - self.state[variable]) * self.strides[own]
            for place in range(self.scope_starts[factor], self.scope_starts[factor + 1]):
                if place != own:
                    self._count(place, old, -1)
                    self._count(place, self.entry[factor], 1)
        self.state[variable] = state

    def walk(self, temperatures: double[::1], noise: double[::1], offsets: intp[::1]) -> None:
        """Sweep once at each temperature T, giving each variable the state of highest score + T·noise.

        With Gumbel noise that is a draw from its conditional at that temperature. Each sweep reads the noise from
        its own offset.
        """
        with cython.nogil:
            for sweep in range(temperatures.shape[0]):
                temperature, offset = temperatures[sweep], offsets[sweep]
                for variable in range(self.sizes.shape[0]):
                    start, choice = self.state_starts[variable], self.state[variable]
                    top = self.score[start + choice] + temperature * noise[offset + start + choice]
                    for state in range(self.sizes[variable]):
                        value = self.score[start + state] + temperature * noise[offset + start + state]
                        if value > top:
                            top, choice = value, state
                    if choice != self.state[variable]:
                        self._move(variable, choice)
                if self.lead > 0:
                    self.best[:] = self.state
                    self.lead = 0

    def scores(self) -> Floats:
        return np.asarray(self.score)

    def present(self) -> Ints:
        return np.array(self.state)

    def best_seen(self) -> Ints:
        return np.array(self.best)
