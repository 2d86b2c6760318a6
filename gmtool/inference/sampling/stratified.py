"""One probe of stratified sampling over the AND/OR graph."""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints, log, totals
from gmtool.inference.sampling import rows_kernel
from gmtool.inference.sampling.descent import Descent, recursed
from gmtool.inference.sampling.guide import Codes, Guide
from gmtool.stream.job import Job


class Probe(NamedTuple):
    log_z: Floats  # an unbiased estimate for each root's component
    log_lower: float  # the weight of the assignments that the probe holds, which is certainly at most Z
    marginals: Floats  # not normalised; zero in a component where the probe died out
    is_complete: bool  # nothing was dropped


class _Ratio(NamedTuple):
    """For each context, a subtree's sum divided by what the guide's messages made of it: exp(log_scale)·values."""

    values: Floats
    log_scale: float


class _Level(NamedTuple):
    """What the downward pass needs of one variable's kept pairs of a context and a state."""

    context: Ints
    state: Ints
    share: Floats  # of its context's sum
    # Each child, its context of each pair (None if that is the pair itself), and for an exact child its codes.
    children: list[tuple[int, Ints | None, Codes | None]]


_Visit = Generator["_Visit", tuple[_Ratio, _Ratio], tuple[_Ratio, _Ratio]]


class Prober(Descent):
    """Walks the pseudo tree depth first, keeping at each variable a limited number of pairs of a context and a state.

    Pairs are kept with a probability that follows their mass under the guide, and weighted by its inverse, so the
    estimate is unbiased. Equal contexts are merged, so this is elimination on a random part of each table; with
    room for all, it is exact. Cost: O(beam·variables·width). Kask, Pezeshki, Broka, Ihler and Dechter (2020),
    "Scaling up AND/OR abstraction sampling".
    """

    def __init__(self, guide: Guide, with_marginals: bool, job: Job) -> None:
        super().__init__(guide, job)
        self.with_marginals, self.random = with_marginals, np.random.default_rng(job.seed)
        self.root_of, self.guesses = dict[int, int](), dict.fromkeys(self.roots, 0.0)  # each component's bound
        for variable, context in reversed(self.contexts.items()):
            root = self.root_of[variable] = self.root_of[context[0]] if context else variable
            constants = (number for number in guide.sent[variable] if not guide.logs.scopes[number])
            self.guesses[root] += sum(float(guide.logs[number].table) for number in constants)
        self.visited = sum(self.with_marginals or variable not in guide.exact_below for variable in self.contexts)

    def probe(self, beam: int) -> Probe:
        self.beam, self.is_complete, self.levels = beam, True, dict[int, _Level]()
        guide, nothing = self.guide, np.empty((0, 1), np.int16)
        marginals = np.zeros(guide.logs.state_starts[-1])
        estimates, log_lower = np.empty(len(self.roots)), guide.log_constant
        for number, root in enumerate(self.roots):
            ratios = (
                (0.0, 0.0)
                if root in guide.exact_below
                else [float(log(r.values)[0]) + r.log_scale for r in recursed(self._visit(root, nothing, np.ones(1)))]
            )
            guessed = self.guesses[root]
            estimates[number], log_lower = guessed + ratios[0], log_lower + guessed + ratios[1]
            if self.with_marginals and ratios[0] > -math.inf:
                self._spread(root, nothing if root in guide.exact_below else None, marginals)
        return Probe(estimates, log_lower, marginals, self.is_complete)

    def _arcs(self, variable: int, codes: Codes, mass: Floats) -> tuple[Floats, float]:
        """Return how each state changes its context's mass, as [context, state], and the logarithm of their scale."""
        scores = self.gains(variable, codes)
        scores[mass == 0] = -math.inf
        scores -= (top := max(float(scores.max()), -1e300))
        return np.exp(scores, out=scores), top

    def _kept(self, masses: Floats, codes: Codes) -> tuple[Ints, Floats, Codes]:
        """Thin the pairs out. Return the index and the mass of each one that is left, and its context and state."""
        kept, mass, dropped = rows_kernel.thin(masses.ravel(), self.beam, self.random.random())
        self.is_complete &= not dropped
        return kept, mass, self.pairs(codes, kept, masses.shape[1])

    def _merged(self, child: int, pairs: Codes, mass: Floats) -> tuple[Ints | None, Codes, Floats]:
        """Return the child's context of each pair, and the contexts' codes and masses."""
        numbers, codes = self.contexts_of(child, pairs)
        return numbers, codes, mass if numbers is None else totals(numbers, mass)

    def _visit(self, variable: int, codes: Codes, mass_in: Floats) -> _Visit:
        """Return the subtree's estimated ratio and its certain one. Yield to have a child visited."""
        arcs, log_scale = self._arcs(variable, codes, mass_in)
        kept, mass, pairs = self._kept(arcs * mass_in[:, None], codes)
        context, certain, certain_scale = (kept // arcs.shape[1]).astype(np.int32), arcs.ravel()[kept], log_scale
        state, links, children = pairs[-1].copy(), [], self.children[variable]
        del codes, arcs, kept
        for child in children:
            is_exact = child in self.guide.exact_below
            if not mass.any() or (is_exact and not self.with_marginals):
                continue
            log_scale += math.log(total := mass.sum())
            mass = mass / total
            numbers, codes, child_mass = self._merged(child, pairs, mass)
            links.append((child, numbers, codes if is_exact else None))
            if is_exact:
                continue
            # Codes are handed over, not held, or every variable on the path would keep its own.
            visit = self._visit(child, codes, child_mass)
            del codes
            if child == children[-1]:
                del pairs
            estimate, sure = yield visit
            mass, log_scale = mass * _for_pairs(estimate, numbers), log_scale + estimate.log_scale
            certain, certain_scale = certain * _for_pairs(sure, numbers), certain_scale + sure.log_scale
        sums = totals(context, mass, len(mass_in))
        if self.with_marginals:
            self.levels[variable] = _Level(context, state, _divided(mass, sums[context]).astype(np.float32), links)
        return _scaled(_divided(sums, mass_in), log_scale), _scaled(
            totals(context, certain, len(mass_in)), certain_scale
        )

    def _spread(self, root: int, codes: Codes | None, marginals: Floats) -> None:
        """Pass the posterior down the kept pairs. Exact subtrees are sampled only now, when it is known."""
        starts = self.guide.logs.state_starts
        waiting = [(root, np.ones(1), codes)]
        while waiting:
            variable, posterior, codes = waiting.pop()
            own = marginals[starts[variable] : starts[variable + 1]]
            if codes is None:
                level = self.levels.pop(variable)
                mass = posterior[level.context] * level.share
                own += totals(level.state, mass, len(own))
                waiting += [(c, mass if n is None else totals(n, mass), codes) for c, n, codes in level.children]
                continue
            arcs = self._arcs(variable, codes, posterior)[0]
            masses = arcs * _divided(posterior, arcs.sum(axis=1))[:, None]
            own += masses.sum(axis=0)
            if self.children[variable]:
                _, mass, pairs = self._kept(masses, codes)
                for child in self.children[variable]:
                    _, child_codes, child_mass = self._merged(child, pairs, mass)
                    waiting.append((child, child_mass, child_codes))


def _for_pairs(ratio: _Ratio, numbers: Ints | None) -> Floats:
    return ratio.values if numbers is None else ratio.values[numbers]


def _divided(top: Floats, bottom: Floats) -> Floats:
    return top / np.maximum(bottom, 1e-290)


def _scaled(values: Floats, log_scale: float) -> _Ratio:
    top = float(values.max(initial=0))
    return _Ratio(values / top, log_scale + math.log(top)) if top else _Ratio(values.astype(np.float64), 0.0)
