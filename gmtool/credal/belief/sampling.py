"""Monte Carlo combination: draw a focal set from each source, and intersect them.

Wilson (1991), "A Monte-Carlo algorithm for Dempster-Shafer belief"; Moral and Wilson (1996), "Importance sampling
Monte-Carlo algorithms for the calculation of Dempster-Shafer belief".
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from gmtool.arrays import Floats, Ints, log, log_sum, totals
from gmtool.credal.belief.algebra import Frames, MassAlgebra
from gmtool.credal.belief.propagation import Propagation
from gmtool.model.factors import Scope
from gmtool.model.masses import Bits, Masses, cardinalities, unpacked

GROUPS = 32  # of samples; the spread between them gives the standard error
_FIRST_DRAWS = 128  # in each group, before the first estimate
_BITS_AT_ONCE = 1 << 27


class _Intersections(Frames):
    """The algebra of draws: a valuation has one set for each draw, or one for all of them."""

    def contract(self, left: Masses, right: Masses, keep: Scope) -> Masses:
        self.job.advance()
        scope = self.union(left.scope, right.scope)
        joint = left._replace(scope=scope, sets=self.extended(left, scope) & self.extended(right, scope))
        return joint._replace(scope=(kept := tuple(v for v in scope if v in keep)), sets=self.projected(joint, kept))


class _Rejection:
    """For networks. Draws whose intersection is empty are lost, so the cost grows as 1 / (1 − conflict)."""

    def __init__(self, sources: Sequence[Masses], propagation: Propagation) -> None:
        self.sources, self.propagation, frames = sources, propagation, propagation.frames
        self.algebra = _Intersections(frames.sizes, frames.job)
        self.bits = propagation.plan.operations + 128 * len(propagation.plan.steps)

    def draw(self, count: int, random: np.random.Generator) -> list[Masses]:
        drawn = [s._replace(sets=s.sets[random.choice(len(s.logs), count, p=np.exp(s.logs))]) for s in self.sources]
        found = []
        for masses in self.propagation.marginals(drawn, self.algebra):
            sets = np.broadcast_to(masses.sets, (count, masses.sets.shape[1]))[
                masses.sets.any(axis=1) | np.zeros(count, bool)
            ]
            found.append(_weighted(masses.scope, sets, np.zeros(len(sets))))
        return found


class _Anchored:
    """For one frame. Draw a hypothesis x in proportion to Πᵢ Plᵢ(x), and then from each source a set that holds x.

    An intersection S then comes up in proportion to m(S)·|S|, so its weight is 1 / |S|. No draw is lost, and the
    weights differ by at most the size of the frame, however great the conflict is. Karp and Luby (1983).
    """

    def __init__(self, sources: Sequence[Masses], frames: Frames) -> None:
        self.frames, self.bits = frames, frames.size((0,)) + 256
        self.choices: list[tuple[Bits, Ints, Floats]] = []
        self.log_contour = np.zeros(size := frames.size((0,)))
        for source in sources:
            frames.job.advance()
            frames.require_room(size * len(source.sets) + 48 * cardinalities(source.sets).sum())
            holders, rows = np.nonzero(unpacked(source.sets, size).T)
            masses = np.exp(source.logs)[rows]
            plausibility = totals(holders, masses, size)
            # The sets that hold x divide the interval from x to x + 1, so that one search serves all the draws.
            shares = masses / plausibility[holders]
            before = np.cumsum(shares) - shares
            self.choices.append((source.sets, rows, holders + before - before[np.searchsorted(holders, holders)]))
            self.log_contour += log(plausibility)

    def draw(self, count: int, random: np.random.Generator) -> list[Masses]:
        sets = np.repeat(self.frames.vacuous((0,)).sets, count, axis=0)
        if (log_total := log_sum(self.log_contour)) == -math.inf:
            return [_weighted((0,), sets[:0], np.zeros(0))]
        chances = np.exp(self.log_contour - log_total)
        anchors = np.sort(random.choice(len(chances), count, p=chances / chances.sum()))
        for focal, rows, starts in self.choices:
            self.frames.job.advance()
            sets &= focal[rows[np.searchsorted(starts, anchors + 1e-9 + (1 - 2e-9) * random.random(count)) - 1]]
        return [_weighted((0,), sets, log_total - np.log(cardinalities(sets)))]


def _weighted(scope: Scope, sets: Bits, logs: Floats) -> Masses:
    return Masses(scope, sets, logs - (total := log_sum(logs)), total)


def estimates(
    sources: Sequence[Masses], propagation: Propagation, algebra: MassAlgebra, samples: int
) -> Iterator[tuple[int, list[Masses], list[list[Masses]]]]:
    """Yield ever larger numbers of samples, each with the marginals from all of them, and from each group alone."""
    job, is_network = algebra.job, len(algebra.sizes) > 1
    sampler = _Rejection(sources, propagation) if is_network else _Anchored(sources, algebra)
    at_once, each = int(np.clip(_BITS_AT_ONCE // sampler.bits, 1, 1 << 14)), -(-samples // GROUPS)
    random, drawn = np.random.default_rng(job.seed), 0
    groups: list[list[list[Masses]]] = [[] for _ in range(GROUPS)]

    def mean(parts: Sequence[Sequence[Masses]], count: float) -> list[Masses]:
        sums = map(algebra.summed, zip(*parts, strict=True))
        return [masses._replace(log_weight=masses.log_weight - math.log(count)) for masses in sums]

    job.begin("sampling", each * GROUPS)
    while drawn < each:
        target = min(each, max(_FIRST_DRAWS, 4 * drawn))
        for parts in groups:
            for start in range(drawn, target, at_once):
                parts.append(sampler.draw(count := min(at_once, target - start), random))
                job.advance(count)
            parts[:] = [mean(parts, 1)]
        drawn = target
        yield drawn * GROUPS, mean([parts[0] for parts in groups], drawn * GROUPS), [mean(g, drawn) for g in groups]
