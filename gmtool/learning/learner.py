"""From coded rows to a model: the graph first, then its tables. This portfolio shares the time out between them."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gmtool.errors import InputError
from gmtool.graph.equivalence import equivalence_class
from gmtool.learning.markov import fitted_markov
from gmtool.learning.parameters import Fit, counted, fitted
from gmtool.learning.scores import Parents, Score
from gmtool.learning.structure.incomplete import completed, structural_em
from gmtool.learning.structure.methods import METHODS
from gmtool.learning.structure.search import Arc, Constraints, Found, Search, arcs_of
from gmtool.model.data import Data
from gmtool.model.factors import Scope
from gmtool.model.graph import Graph
from gmtool.model.network import Network
from gmtool.stream.job import Job

IsLate = Callable[[], bool]
_SEARCH_SHARE = 0.7  # of the time, when the tables will need EM
_MARKOV_ITERATIONS = 10  # of L-BFGS, for each that EM is allowed


class Learnt(NamedTuple):
    found: Found
    fit: Fit


class Bootstrap(NamedTuple):
    resamples: int
    halves: Counter[Arc]  # two for each resample with the arc; one each way if its class leaves the direction open

    def strength(self, a: int, b: int) -> float:
        return (self.halves[a, b] + self.halves[b, a]) / 2 / self.resamples

    def direction(self, a: int, b: int) -> float:
        """Return the share of the resamples with this edge in which it points from a to b."""
        return self.halves[a, b] / joined if (joined := self.halves[a, b] + self.halves[b, a]) else 0.5


@dataclass(frozen=True, eq=False)
class Learner:
    """Everything about how to learn, apart from the rows."""

    method: str = "auto"
    score: Score = Score()  # noqa: RUF009
    given: Found | None = None  # a graph, so that there is no search
    scopes: Sequence[Scope] | None = None  # the factors of a given Markov network
    constraints: Constraints | None = None
    start: Parents | None = None
    target: int | None = None
    test: str = "g2"
    alpha: float = 0.01
    prior: float = 1.0
    objective: str = "auto"
    iterations: int = 200
    restarts: int = 5
    effort: float = 1.0
    needs_tables: bool = True  # if not, they are only counted

    @property
    def is_directed(self) -> bool:
        return self.given.links is None if self.given else METHODS[self.method].is_directed

    def models(self, data: Data, job: Job, time_share: float) -> Iterator[Learnt]:
        """Yield better and better models, and wind up once this share of the time that is left has gone."""
        if not data.total > 0:
            raise InputError("no row has a weight above zero")
        data = data if data.row_weights.all() else data.rows(data.row_weights > 0)
        is_late, found = _after(time_share, job), None
        for better in self._graphs(data, job, time_share * (_SEARCH_SHARE if data.has_gaps.any() else 1)):
            is_new, found = better is not found, better
            if is_new and found.links is None and not self.given:
                yield Learnt(found, counted(data, found.parents, self.prior))
        assert found is not None
        for fit in self._fits(data, found, job, is_late):
            yield Learnt(found, fit)
            if is_late():
                return

    def model(self, data: Data, job: Job, time_share: float) -> Learnt:
        return deque(self.models(data, job, time_share), maxlen=1).pop()

    def _graphs(self, data: Data, job: Job, time_share: float) -> Iterator[Found]:
        is_late = _after(time_share, job)
        for found in [self.given] if self.given else self._searched(data, job):
            yield found
            if is_late():
                return

    def _searched(self, data: Data, job: Job) -> Iterator[Found]:
        job.begin("searching")
        method, constraints = METHODS[self.method], self.constraints or Constraints.of(data.variables)
        start = self.start or constraints.required
        options = self.target, self.test, self.alpha, self.effort, job.seed
        search = Search(data.merged()[0], constraints, self.score, start, *options)
        if not (method.needs_whole_rows and data.has_gaps.any()):
            return method.search(search, job)
        if not method.is_directed:  # a Bayesian network fills the gaps in
            return method.search(replace(search, data=completed(search, job)), job)
        return structural_em(method.search, search, job)

    def _fits(self, data: Data, found: Found, job: Job, is_late: IsLate) -> Iterator[Fit]:
        if not self.needs_tables:
            return iter([counted(data, found.parents, self.prior)])
        if found.links is None:
            return fitted(data, found.parents, self.prior, self.iterations, self.restarts, job)
        scopes = self.scopes or [*((variable,) for variable in range(len(data.variables))), *found.links]
        steps = _MARKOV_ITERATIONS * self.iterations
        return iter([fitted_markov(data, list(scopes), self.objective, self.prior, steps, job, is_late)])

    def score_of(self, data: Data, learnt: Learnt) -> float | None:
        """Return the graph's score. With gaps, BIC and AIC take the fitted likelihood, and the others are unknown."""
        if learnt.fit.counts is not None:
            return math.fsum(self.score.of_counts(table, data.total) for _, table in learnt.fit.counts)
        if self.score.is_bayesian or learnt.found.links is not None or learnt.fit.log_likelihood is None:
            return None
        return learnt.fit.log_likelihood - self.score.price(data.total) * free_parameters(learnt.fit.network)

    def resampled(self, data: Data, samples: int, job: Job) -> Iterator[Bootstrap]:
        """Learn a graph from each of some resamples of the rows (Friedman, Goldszmidt and Wyner, 1999)."""
        random, data = np.random.default_rng(job.seed), data.merged()[0]
        names, halves = [variable.name for variable in data.variables], Counter[Arc]()
        for done in range(samples):
            drawn = random.multinomial(max(round(min(data.total, 2.0**62)), 1), data.row_weights / data.total)
            rows = replace(data, weights=drawn.astype(np.float64)).rows(drawn > 0)
            pattern = equivalence_class(graph_of(deque(self._searched(rows, job), maxlen=1).pop(), names))
            halves.update([*pattern.arcs, *pattern.arcs, *pattern.links, *(link[::-1] for link in pattern.links)])
            yield Bootstrap(done + 1, halves.copy())


def graph_of(found: Found, names: Sequence[str]) -> Graph:
    return Graph(names, arcs_of(found.parents), found.links or ())


def free_parameters(network: Network) -> int:
    """Return how many numbers a Bayesian network's tables need."""
    entries = np.diff(network.factors.table_starts)
    return int((entries - entries // network.factors.sizes).sum())


def _after(time_share: float, job: Job) -> IsLate:
    reserved = 0.0 if math.isinf(job.time_limit) else (1 - time_share) * job.seconds_left()
    return lambda: job.seconds_left() < reserved
