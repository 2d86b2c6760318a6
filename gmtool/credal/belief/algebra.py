"""Mass functions as a valuation algebra: combination intersects focal sets, and marginalisation projects them.

Shenoy and Shafer (1990), "Axioms for probability and belief-function propagation".
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from gmtool.arrays import Flags, Floats, log_sum
from gmtool.credal.belief.tally_kernel import Tally
from gmtool.errors import NoAnswer
from gmtool.model.belief import MOST_ELEMENTS
from gmtool.model.factors import Scope
from gmtool.model.masses import Bits, Masses, packed, unpacked, words_for
from gmtool.stream.job import Job

_FLAGS_AT_ONCE = 1 << 22
_WORDS_AT_ONCE = 1 << 19
_FIRST_WORDS = 1 << 20  # of a tally, which then grows as it must
_MOST_SETS = 1 << 30  # a tally numbers them in 32 bits


class Explosion(NoAnswer):
    """There are too many focal sets for the time or the memory."""


class Frames:
    """Carries sets between the frames of different scopes."""

    def __init__(self, sizes: Sequence[int], job: Job, most_bytes: float = math.inf) -> None:
        self.sizes, self.job, self.most_bytes = sizes, job, most_bytes
        self.unit = self.vacuous(())

    def size(self, scope: Scope) -> int:
        return math.prod(self.sizes[variable] for variable in scope)

    def vacuous(self, scope: Scope) -> Masses:
        return Masses(scope, packed(np.ones((1, self.size(scope)), np.bool_)), np.zeros(1))

    def union(self, one: Scope, other: Scope) -> Scope:
        """Every scope is in ascending order, so no set is ever transposed."""
        if self.size(scope := tuple(sorted({*one, *other}))) > MOST_ELEMENTS or len(scope) > 60:
            raise NoAnswer(f"this needs a joint frame of over {MOST_ELEMENTS:,} elements, which is the limit")
        return scope

    def extended(self, masses: Masses, scope: Scope) -> Bits:
        """Return each focal set times the states of the variables that it says nothing of."""
        narrow = [self.sizes[v] if v in masses.scope else 1 for v in scope]
        wide = [self.sizes[v] for v in scope]
        return self._carried(masses, scope, lambda rows: np.broadcast_to(rows.reshape(-1, *narrow), (len(rows), *wide)))

    def projected(self, masses: Masses, scope: Scope) -> Bits:
        shape = [self.sizes[v] for v in masses.scope]
        axes = tuple(axis for axis, v in enumerate(masses.scope, start=1) if v not in scope)
        return self._carried(masses, scope, lambda rows: rows.reshape(-1, *shape).any(axis=axes))

    def _carried(self, masses: Masses, scope: Scope, carry: Callable[[Flags], Flags | np.bool_]) -> Bits:
        if scope == masses.scope:
            return masses.sets
        before, after = self.size(masses.scope), self.size(scope)
        self.require_room(8 * len(masses.sets) * words_for(after))
        sets = np.empty((len(masses.sets), words_for(after)), np.uint64)
        for start in range(0, len(sets), rows := max(1, _FLAGS_AT_ONCE // max(before, after))):
            self.job.advance()
            members = carry(unpacked(masses.sets[start : start + rows], before))
            sets[start : start + rows] = packed(np.reshape(members, (-1, after)))
        return sets

    def require_room(self, size: float) -> None:
        if size > self.most_bytes or not self.job.has_room(size):
            raise Explosion("the focal sets do not fit in memory; --method monte-carlo can estimate the answer")


class MassAlgebra(Frames):
    """m(C) = Σ m₁(A)·m₂(B) over A ∩ B = C. What falls on the empty set is taken out of the result's weight.

    Cost: one hashed intersection for each pair of focal sets. Past an ``effort`` of so many, it gives up.
    """

    def __init__(self, sizes: Sequence[int], job: Job, effort: float = math.inf, most_bytes: float = math.inf) -> None:
        super().__init__(sizes, job, most_bytes)
        self.effort = effort

    def contract(self, left: Masses, right: Masses, keep: Scope) -> Masses:
        scope = self.union(left.scope, right.scope)
        sets, logs = self._tallied(self.extended(left, scope), left.logs, self.extended(right, scope), right.logs)
        is_focal = sets.any(axis=1)
        agreed, lost = log_sum(logs[is_focal]), log_sum(logs[~is_focal])
        share = -float(np.logaddexp(0, lost - agreed)) if is_focal.any() else -math.inf
        joint = Masses(scope, sets[is_focal], logs[is_focal] - agreed, left.log_weight + right.log_weight + share)
        if (kept := tuple(v for v in scope if v in keep)) == scope:
            return joint
        return self.summed([joint._replace(scope=kept, sets=self.projected(joint, kept))])

    def summed(self, parts: Sequence[Masses]) -> Masses:
        """Add mass functions on one frame, each at its weight. Their sets may be repeated."""
        scope, log_weight = parts[0].scope, log_sum(np.array([part.log_weight for part in parts]))
        if not (weighty := [part for part in parts if part.log_weight > -math.inf]):
            return parts[0]
        sets = np.concatenate([part.sets for part in weighty])
        logs = np.concatenate([part.logs + (part.log_weight - log_weight) for part in weighty])
        return Masses(scope, *self._tallied(sets, logs, self.vacuous(scope).sets, np.zeros(1)), log_weight)

    def discounted(self, masses: Masses, rate: float) -> Masses:
        """Move a share of every mass to the whole frame. Shafer (1976), "A mathematical theory of evidence"."""
        if rate in (0, 1):
            return self.vacuous(masses.scope) if rate else masses
        ignorance = self.vacuous(masses.scope)._replace(log_weight=math.log(rate))
        return self.summed([masses._replace(log_weight=math.log1p(-rate)), ignorance])._replace(log_weight=0.0)

    def _tallied(self, left: Bits, left_logs: Floats, right: Bits, right_logs: Floats) -> tuple[Bits, Floats]:
        pairs, words, done = len(left) * len(right), left.shape[1], 0
        self.effort -= pairs * (1 + words / 8)
        if self.effort < 0:
            raise Explosion("there are too many focal sets")
        tally = Tally(words, capacity := min(pairs, _FIRST_WORDS // words) + 1)
        while done < pairs:
            self.job.advance()
            stop = min(pairs, done + _WORDS_AT_ONCE // words)
            if (done := tally.add_intersections(left, left_logs, right, right_logs, done, stop)) < stop:
                capacity = min(4 * capacity, capacity + pairs - done)
                self.require_room(capacity * (24 * words + 48) if capacity < _MOST_SETS else math.inf)
                found, tally = tally.totals(), Tally(words, capacity)
                tally.add_intersections(*found, ~np.zeros((1, words), np.uint64), np.zeros(1), 0, len(found[1]))
        return tally.totals()
