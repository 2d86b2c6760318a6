"""Scores of graphs on complete rows. Each is a sum over the families, in natural logarithms, and higher is better."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gmtool.arrays import Floats, starts_of
from gmtool.learning import limits
from gmtool.learning.tally_kernel import Tally, fits
from gmtool.model.data import Data
from gmtool.model.factors import Scope

Parents = Sequence[Scope]  # of each variable
SCORES = ("bic", "aic", "bdeu", "k2")
_CACHED_ENTRIES = 1 << 23
_ONE_RUN = np.arange(2)


@dataclass(frozen=True)
class Score:
    """For a family with q contexts j, r states k, and counts nⱼₖ that add up to N:

    - ``bic`` is Σ nⱼₖ ln(nⱼₖ / nⱼ) − q (r − 1) ln(N) / 2, and ``aic`` has 1 for ln(N) / 2;
    - ``bdeu`` is Σⱼ ln Γ(ra) / Γ(ra + nⱼ) + Σⱼₖ ln Γ(a + nⱼₖ) / Γ(a) with a = ess / qr, and ``k2`` has a = 1.

    Heckerman, Geiger and Chickering (1995), "Learning Bayesian networks".
    """

    name: str = "bic"
    ess: float = 1.0

    @property
    def is_bayesian(self) -> bool:
        return self.name in ("bdeu", "k2")

    def price(self, total: float) -> float:
        """Return the penalty for one free parameter."""
        return {"bic": math.log(max(total, 1.0)) / 2, "aic": 1.0}.get(self.name, 0.0)

    def cell_priors(self, entries: Floats) -> Floats:
        """Return a, for tables of these sizes. It is zero for the likelihood."""
        return self.ess / entries if self.name == "bdeu" else np.full(len(entries), float(self.name == "k2"))

    def of_counts(self, counts: Floats, total: float) -> float:
        """Return the score of a family from its counts, whose last axis is the child."""
        states = counts.shape[-1]
        fit = fits(counts.reshape(-1, states, 1), _ONE_RUN, self.cell_priors(np.array([float(counts.size)])))
        return float(fit[0]) - self.price(total) * (counts.size - counts.size // states)


class Scorer:
    """Scores families on one table of rows, and remembers them. Parents are given in ascending order."""

    def __init__(self, data: Data, score: Score) -> None:
        self.data, self.score, self.count = data, score, len(data.variables)
        self.price = score.price(data.total)
        self._sizes, self._state_starts = data.sizes.tolist(), starts_of(data.sizes)
        self._families: dict[tuple[int, Scope], float] = {}
        self._extensions: dict[tuple[int, Scope], Floats] = {}

    @cached_property
    def tally(self) -> Tally:
        return Tally(self.data)

    @cached_property
    def tolerance(self) -> float:
        """Scores that differ by less are equal but for rounding."""
        return 1e-10 * (self.data.total + 1)

    def graph(self, parents: Parents) -> float:
        return math.fsum(self.family(child, own) for child, own in enumerate(parents))

    def family(self, child: int, parents: Scope) -> float:
        if (child, parents) not in self._families:
            self._families[child, parents] = self.score.of_counts(self.tally.counts((*parents, child)), self.data.total)
        return self._families[child, parents]

    def extensions(self, child: int, parents: Scope) -> Floats:
        """Return the family's score with each variable as one more parent; −∞ where it cannot be one.

        Cost: one pass over the rows, for all the variables together.
        """
        if (child, parents) not in self._extensions:
            if len(self._extensions) * self.count > _CACHED_ENTRIES:
                self._extensions.clear()
            self._extensions[child, parents] = self._extended(child, parents)
        return self._extensions[child, parents]

    def _extended(self, child: int, parents: Scope) -> Floats:
        family, states = (*parents, child), self._sizes[child]
        volume = math.prod(self._sizes[variable] for variable in family)
        if states == 1 or 2 * volume > limits.SEARCHED_ENTRIES:
            return np.full(self.count, -np.inf)
        entries = volume * self.data.sizes.astype(np.float64)
        scores = fits(self.tally.crossed(family)[1], self._state_starts, self.score.cell_priors(entries))
        scores -= self.price * (states - 1) / states * entries
        scores[(entries > limits.SEARCHED_ENTRIES) | (entries == volume)] = -np.inf
        scores[list(family)] = -np.inf
        return scores


def with_parent(parents: Scope, added: int) -> Scope:
    return tuple(sorted((*parents, added)))


def without_parent(parents: Scope, dropped: int) -> Scope:
    return tuple(parent for parent in parents if parent != dropped)
