"""The graph of a hybrid network: the usual searches, under a score that knows regressions."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gmtool.arrays import Floats
from gmtool.hybrid.exact import Exact
from gmtool.hybrid.fitting import Fitter, variance_floors
from gmtool.hybrid.questions import Setting
from gmtool.hybrid.regions import combinations
from gmtool.hybrid.regression import Moments, family_moments
from gmtool.hybrid.starts import guessed
from gmtool.learning import limits
from gmtool.learning.scores import Parents, Score, Scorer, with_parent
from gmtool.learning.structure import greedy
from gmtool.learning.structure.orders import order_search
from gmtool.learning.structure.search import Found, Search, Searcher
from gmtool.model.data import Data
from gmtool.model.factors import Scope
from gmtool.model.variables import Variable, Variables
from gmtool.stream.job import Job

SEARCHERS: dict[str, Searcher] = {
    "auto": order_search,
    "order-search": order_search,
    "hill-climbing": greedy.hill_climbing,
    "tabu": greedy.tabu,
}
_CACHED_ENTRIES = 1 << 24
_COLLINEAR = 1e-10  # the share of a variable's scatter below which what is left of it is rounding
_FEW_TIES = 30  # rows of one combination, which may well share a rounded value by chance
_ROUNDS = 4
_ROUND_ITERATIONS = 5
_COMPLETED_ROWS = 10_000
_CALL_WORK = 1e5  # in nanoseconds


class HybridScorer(Scorer):
    """A real variable's family scores −Σ n/2 · ln(variance / floor), over its switches' combinations, less its penalty.

    That is its BIC or AIC but for a constant, and is never above zero, which the search over orders relies on.
    """

    def __init__(self, data: Data, score: Score) -> None:
        stand_ins = Variables(one if one.states else Variable(one.name, ("",)) for one in data.variables)
        super().__init__(Data(stand_ins, data.codes.clip(0), data.weights), score)
        self.rows, self.floors, self.reals = data, variance_floors(data), tuple(data.real_places)
        self._moments: dict[Scope, Moments] = {}

    def family(self, child: int, parents: Scope) -> float:
        if child not in self.floors:
            return super().family(child, parents)
        if (child, parents) not in self._families:
            switches, inputs = self._split(parents)
            moments = self._moments_by(switches).only([*inputs, self.rows.real_places[child]])
            left, _ = _residuals(moments, range(len(inputs)), len(inputs))
            self._families[child, parents] = float(self._scores(child, moments.counts, left[:, -1:], len(inputs))[0])
        return self._families[child, parents]

    def _extended(self, child: int, parents: Scope) -> Floats:
        if child not in self.floors:
            return super()._extended(child, parents)
        (switches, inputs), own = self._split(parents), self.rows.real_places[child]
        scores, moments = np.full(self.count, -np.inf), self._moments_by(switches)
        left, shared = _residuals(moments, inputs, own)
        is_new = left > _COLLINEAR * np.einsum("gii->gi", moments.scatters)
        after = left[:, own, None] - np.where(is_new, shared * (shared / np.where(is_new, left, 1)), 0)
        scores[list(self.reals)] = self._scores(child, moments.counts, after, len(inputs) + 1)
        most = min(self.data.total / (len(inputs) + 2), limits.SEARCHED_ENTRIES, _CACHED_ENTRIES / len(self.reals) ** 2)
        for switch in np.flatnonzero((self.rows.sizes > 1) & (self.rows.sizes * len(left) <= most)).tolist():
            if switch not in switches:
                scores[switch] = self.family(child, with_parent(parents, switch))
        scores[[*parents, child]] = -np.inf
        return scores

    def _split(self, parents: Scope) -> tuple[Scope, list[int]]:
        """Return the switches, and the inputs' places among the real variables."""
        places = self.rows.real_places
        return tuple(one for one in parents if one not in places), [places[one] for one in parents if one in places]

    def _moments_by(self, switches: Scope) -> Moments:
        """All the real variables' moments, so that one pass over the rows serves every family with these switches."""
        entries = combinations(switches, self.rows.sizes) * len(self.reals) ** 2
        if switches not in self._moments:
            if entries + sum(own.scatters.size for own in self._moments.values()) > _CACHED_ENTRIES:
                self._moments.clear()
            self._moments[switches] = family_moments(self.rows, switches, self.reals)
            self.tally.work += len(self.rows) * (20 + len(self.reals)) * len(self.reals) + 3e4 * len(
                self._moments[switches].counts
            )
        self.tally.work += _CALL_WORK + entries
        return self._moments[switches]

    def _scores(self, child: int, counts: Floats, scatters: Floats, inputs: int) -> Floats:
        """Score residual scatters [combination, alternative]. Too few rows for a regression earn nothing by it."""
        floor, place = self.floors[child], self.rows.real_places[child]
        variances = scatters / np.where(counts > 0, counts, 1)[:, None]
        spare = (counts - inputs - 1)[:, None]
        is_luck = (variances <= floor) & (spare < _FEW_TIES) & (len(counts) > 1)
        variances[(spare <= 0) | is_luck] = self._plain_variances[place]
        return np.asarray(
            -counts @ np.log(np.maximum(variances / floor, 1)) / 2 - self.price * len(counts) * (inputs + 2)
        )

    @cached_property
    def _plain_variances(self) -> Floats:
        return np.diag(self._moments_by(()).scatters[0]) / self.data.total


def _residuals(moments: Moments, inputs: Iterable[int], child: int) -> tuple[Floats, Floats]:
    """Regress the inputs out. Return what is left of each variable's scatter, and of that with the child."""
    whole = np.einsum("gii->gi", moments.scatters)
    left, shared, taken = whole.copy(), moments.scatters[:, child].copy(), list[Floats]()
    for one in inputs:
        is_new = left[:, one] > _COLLINEAR * whole[:, one]
        row = moments.scatters[:, one] - sum(earlier * earlier[:, one, None] for earlier in taken)
        taken.append(row := row * (is_new / np.sqrt(np.where(is_new, left[:, one], 1)))[:, None])
        left, shared = left - row**2, shared - row * row[:, child, None]
    return left, shared


@dataclass(frozen=True, eq=False)
class HybridSearch(Search):
    @cached_property
    def scorer(self) -> Scorer:
        return HybridScorer(self.data, self.score)


def graphs(searcher: Searcher, search: HybridSearch, job: Job) -> Iterator[Found]:
    """With gaps, alternate between a search on completed rows and completing them from its graph (Friedman, 1997)."""
    if not search.data.has_gaps.any():
        yield from searcher(search, job)
        return
    random, parents = np.random.default_rng(search.seed), search.start
    rows = guessed(search.data, parents, 0, random)
    for done in range(1, _ROUNDS + 1):
        effort = search.effort * (1 if done == _ROUNDS else 0.2)
        for found in searcher(replace(search, data=rows, start=parents, effort=effort), job):
            yield found
        if done < _ROUNDS:
            rows = _completed(search.data, parents := found.parents, random, job)


def _completed(data: Data, parents: Parents, random: np.random.Generator, job: Job) -> Data:
    """Return some copies of the rows, which share their weight, with each gap drawn from its posterior."""
    fit = deque(Fitter(data, parents, 1.0, job).fits(_ROUND_ITERATIONS, 1), maxlen=1).pop()
    setting, copies = Setting.of(fit.network), min(max(_COMPLETED_ROWS // len(data), 1), 20)
    runs = Exact(setting, data, range(len(parents)), job).runs(setting, {})
    parts = [(*run.drawn(copies, random), np.tile(data.row_weights[run.rows] / copies, copies)) for run in runs]
    codes, reals, weights = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    codes[data.sizes == 0] = -1
    return Data(data.variables, codes, weights, reals)
