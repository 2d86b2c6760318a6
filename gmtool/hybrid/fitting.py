"""The numbers of a hybrid network over a given graph: by least squares and counting, or by exact EM over gaps."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from gmtool.arrays import log
from gmtool.errors import InputError, quoted
from gmtool.hybrid.exact import Exact
from gmtool.hybrid.expectation import Statistics, expected
from gmtool.hybrid.questions import Setting
from gmtool.hybrid.regions import combinations
from gmtool.hybrid.regression import family_moments, regression
from gmtool.hybrid.starts import guessed
from gmtool.learning import limits
from gmtool.learning.parameters import counts_over, estimate
from gmtool.learning.scores import Parents
from gmtool.model.data import Data
from gmtool.model.factors import Factor, Factors, Scope
from gmtool.model.hybrid import Gaussian, HybridNetwork, Node, check_discrete_parents
from gmtool.stream.job import Job

_LEAST_VARIANCE = 1e-12  # as a share of a column's own, so that every density is finite
_TOLERANCE = 1e-7  # EM ends when an iteration gains less than this for each row
_TRIAL_ITERATIONS = 15  # of each restart, before the best goes on alone
_TRACE = 1e-9  # of a prior, where none is wanted but a zero would never be left again


class Fit(NamedTuple):
    network: HybridNetwork
    log_likelihood: float  # of the observed cells, under these very numbers
    collapsed: list[int]  # the real variables that have a variance at its floor
    iterations: int | None = None  # of EM
    is_converged: bool = True


def variance_floors(data: Data) -> dict[int, float]:
    floors = {}
    for variable in data.real_places:
        counts, _, scatters = family_moments(data, (), (variable,))
        if not counts[0]:
            raise InputError(f"{quoted(data.variables[variable].name)} has no value in the rows that are learnt from")
        floors[variable] = max(_LEAST_VARIANCE * (float(scatters.item() / counts[0]) or 1.0), 1e-300)
    return floors


class Fitter:
    def __init__(self, data: Data, parents: Parents, prior: float, job: Job) -> None:
        self.data, self.parents, self.prior, self.job, self.floors = data, parents, prior, job, variance_floors(data)
        self.families: dict[int, tuple[Scope, Scope]] = {}  # each real variable's switches, and its inputs and itself
        for child, own in enumerate(parents):
            if data.sizes[child]:
                check_discrete_parents(data.variables[child].name, [data.variables[parent] for parent in own])
                continue
            switches, inputs = (tuple(one for one in own if (one in self.floors) == kind) for kind in (False, True))
            if combinations(switches, data.sizes) * (len(inputs) + 1) ** 2 > limits.TABLE_ENTRIES:
                name = quoted(data.variables[child].name)
                raise InputError(
                    f"the regressions of {name} would need over {limits.TABLE_ENTRIES:,} numbers, the limit"
                )
            self.families[child] = switches, (*inputs, child)

    def fits(self, iterations: int, restarts: int) -> Iterator[Fit]:
        """Yield better and better numbers. Where a variable is hidden, the best of some short runs goes on alone."""
        if not self.data.has_gaps.any():
            statistics = self._counted(self.data)
            network = self._network(statistics, self.prior)
            yield Fit(network, _log_likelihood(network, statistics), self._collapsed(network))
            return
        random, plan, trials = np.random.default_rng(self.job.seed), None, list[tuple[Fit, Iterator[Fit]]]()
        is_hidden = (self.data.codes.max(axis=1) < 0) & (self.data.sizes > 0)
        for attempt in range(restarts if is_hidden.any() else 1):
            start = self._network(self._counted(guessed(self.data, self.parents, attempt, random)), self.prior or 1.0)
            plan = plan or Exact(Setting.of(start), self.data, range(len(self.parents)), self.job)
            self.job.begin("fitting")
            run = self._climbing(plan, start, iterations)
            for fit in islice(run, _TRIAL_ITERATIONS):
                if not trials:
                    yield fit
            trials.append((fit, run))
            yield max((fit for fit, _ in trials), key=_merit)
        while True:  # a run that collapses on the way yields to the next best
            at = max(range(len(trials)), key=lambda at: _merit(trials[at][0]))
            (best, run), before = trials[at], len(trials[at][0].collapsed)
            yield best
            for fit in run:
                trials[at] = fit, run
                if len(fit.collapsed) > before:
                    break
                yield fit
            else:
                return

    def _climbing(self, plan: Exact, network: HybridNetwork, iterations: int) -> Iterator[Fit]:
        """Dempster, Laird and Rubin (1977). An iteration costs one exact query for each row."""
        last = -math.inf
        for iteration in range(1, iterations + 1):
            log_likelihood, statistics = expected(plan, network)
            is_converged = abs(log_likelihood - last) < _TOLERANCE * self.data.total
            yield Fit(network, log_likelihood, self._collapsed(network), iteration, is_converged)
            if is_converged:
                return
            network, last = self._network(statistics, self.prior or _TRACE), log_likelihood

    def _collapsed(self, network: HybridNetwork) -> list[int]:
        return [child for child, node in network.gaussians.items() if node.variances.min() <= self.floors[child]]

    def _counted(self, data: Data) -> Statistics:
        scopes = [(*own, child) for child, own in enumerate(self.parents) if child not in self.families]
        moments = {}
        for child, family in self.families.items():
            self.job.advance()
            moments[child] = family_moments(data, *family)
        return Statistics({own.scope[-1]: own for own in counts_over(data, scopes)}, moments)

    def _network(self, statistics: Statistics, prior: float) -> HybridNetwork:
        nodes: dict[int, Node] = {}
        for child, counts in statistics.counts.items():
            alone = Factors.of(counts.table.shape[-1:], [((0,), counts.table)])
            nodes[child] = Factor(counts.scope, estimate(alone, prior).values.reshape(counts.table.shape))
        for child, (switches, members) in self.families.items():
            nodes[child] = Gaussian(switches, members[:-1], regression(statistics.moments[child], self.floors[child]))
        return HybridNetwork(self.data.variables, [nodes[child] for child in range(len(nodes))])


def _merit(fit: Fit) -> tuple[int, float]:
    """A component that has shrunk onto a few rows has any likelihood it likes, and so comes last."""
    return -len(fit.collapsed), fit.log_likelihood


def _log_likelihood(network: HybridNetwork, statistics: Statistics) -> float:
    total = 0.0
    for child, (_, counts) in statistics.counts.items():
        total += float(counts[counts > 0] @ log(network.nodes[child].table[counts > 0]))
    for child, (rows, means, scatters) in statistics.moments.items():
        node = network.gaussians[child]
        line = np.column_stack([-node.weights, np.ones(len(rows))])
        squares = np.einsum("gi,gij,gj->g", line, scatters, line).clip(0)
        squares += rows * ((line * means).sum(axis=1) - node.intercepts) ** 2
        total -= float((rows * np.log(2 * math.pi * node.variances) + squares / node.variances).sum()) / 2
    return total
