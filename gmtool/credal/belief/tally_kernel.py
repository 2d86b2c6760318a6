"""Adding up the masses of equal sets, in a hash table."""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t as intp, double, ulonglong
from cython.cimports.libc.math import exp, log1p

from gmtool.arrays import Floats
from gmtool.model.masses import Bits


@cython.final
@cython.cclass
class Tally:
    """Holds up to ``capacity`` distinct sets, each with the logarithm of its total."""

    sets: ulonglong[:, ::1]
    logs: double[::1]
    slots: cython.int[::1]  # one more than a set's row, or zero
    count: intp
    shift: intp
    multiplier: ulonglong

    def __init__(self, words: int, capacity: int) -> None:
        bits = capacity.bit_length() + 1
        self.sets, self.logs = np.empty((capacity, words), np.uint64), np.empty(capacity)
        self.slots, self.count = np.zeros(1 << bits, np.intc), 0
        self.shift, self.multiplier = 64 - bits, np.uint64(0x9E3779B97F4A7C15)

    def totals(self) -> tuple[Bits, Floats]:
        return np.asarray(self.sets)[: self.count], np.asarray(self.logs)[: self.count]

    def add_intersections(
        self,
        left: ulonglong[:, ::1],
        left_logs: double[::1],
        right: ulonglong[:, ::1],
        right_logs: double[::1],
        pair: intp,
        stop: intp,
    ) -> int:
        """Add the products of a range of pairs, the right set changing fastest. Return where a full table ended it."""
        words, one, other = self.sets.shape[1], pair // right.shape[0], pair % right.shape[0]
        with cython.nogil:
            while pair < stop and self.count < self.logs.shape[0]:
                code: ulonglong = 0
                for word in range(words):
                    self.sets[self.count, word] = left[one, word] & right[other, word]
                    code = (code ^ (code >> 29) ^ self.sets[self.count, word]) * self.multiplier
                self._add(cython.cast(intp, code >> self.shift), left_logs[one] + right_logs[other])
                pair, other = pair + 1, other + 1
                if other == right.shape[0]:
                    one, other = one + 1, 0
        return pair

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _add(self, slot: intp, log_mass: double) -> cython.void:
        """Count the set that stands in the first free row."""
        while self.slots[slot]:
            row: intp = self.slots[slot] - 1
            word: intp = 0
            while word < self.sets.shape[1] and self.sets[row, word] == self.sets[self.count, word]:
                word += 1
            if word == self.sets.shape[1]:
                high, low = max(self.logs[row], log_mass), min(self.logs[row], log_mass)
                self.logs[row] = high + log1p(exp(low - high))
                return
            slot = (slot + 1) & (self.slots.shape[0] - 1)
        self.logs[self.count] = log_mass
        self.count += 1
        self.slots[slot] = self.count
