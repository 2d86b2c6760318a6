"""Sharing the time out among the methods, for a sum that exact inference cannot give at once."""

import math
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Unpack

import numpy as np

from gmtool.arrays import Floats, normalised_rows, row_sums
from gmtool.errors import NoAnswer
from gmtool.inference import counting, low_rank
from gmtool.inference.auto import EXACT_SECONDS
from gmtool.inference.exact import solve_exactly
from gmtool.inference.methods import ANYTIME_SECONDS
from gmtool.inference.problem import Problem, Solution, Task, TuningOptions
from gmtool.inference.propagation import loopy, weighted
from gmtool.inference.propagation.bounds import widened
from gmtool.inference.propagation.buckets import Buckets, MiniBuckets
from gmtool.inference.propagation.ladder import sized
from gmtool.inference.sampling.abstraction import ProbeAverage, probes
from gmtool.inference.sampling.guide import Guide
from gmtool.inference.sampling.proposals import likelihood_weighting
from gmtool.inference.sampling.rows_kernel import MOST_STATES
from gmtool.stream.answer import Guarantee
from gmtool.stream.job import Job

_SEARCH_GAIN = 300  # by which a long search for a plan may beat the first, short one
_TRIAL_ENTRIES = 1 << 19
_JOIN_GRAPH_ENTRIES_PER_SECOND = 2e6  # for about ten sweeps
_TRIAL_SAMPLES = 128
_ENOUGH_SAMPLES = 20
_DEAD_PROBES = 5
_AGREED, _PLAUSIBLE = 0.02, 0.5  # differences in log10 Z among low-rank estimates
_WILD = 1.5  # the spread of the probes' logarithms beyond which their mean is sure to be too low


class Portfolio:
    """Belief propagation answers first. Exact inference and model counting get their turn if they may finish. The
    rest of the time goes to stratified sampling under weighted mini-buckets, whose estimates are drawn towards those
    of join-graph propagation as far as they are noisy.
    """

    def __init__(self, problem: Problem, job: Job) -> None:
        self.problem, self.factors, self.job = problem, problem.factors, job
        self.lower, self.upper = -math.inf, math.inf
        self.prior: Solution  # the best answer so far that rests on no samples

    def solutions(self, predicted: float) -> Iterator[Solution]:
        """``predicted`` is the seconds that exact inference would take along the first plan."""
        job = self.job
        yield from self._propagate(loopy.Propagation.on_factor_graph(self.factors), "bp", 0.05)
        patience = (0.55 * job.seconds_left() if job.budget.time_limit else EXACT_SECONDS) * job.threads**0.6
        is_countable = self.problem.task is Task.PR and counting.is_countable(self.factors)
        if predicted < _SEARCH_GAIN * patience:
            if is_countable and (solution := counting.counted(self.factors, job, 0.07 * self._seconds_left())):
                yield solution
                return
            with suppress(NoAnswer):
                yield solve_exactly(self.problem, job, patience)
                return
        job.stop_by_default_after(max(ANYTIME_SECONDS, job.budget.elapsed() + ANYTIME_SECONDS / 2))
        if self._is_easy_to_sample_forwards():
            yield from map(self._answer, likelihood_weighting(self._with(mean="plain"), job))
            return
        if self.problem.task is Task.PR and low_rank.is_lattice(self.factors) and (yield from self._compress()):
            return
        buckets = Buckets.of(self.factors, job)
        if self.factors.sizes.max() > MOST_STATES:
            yield from self._join_graph(buckets, 0.8)
        elif is_countable:
            yield from self._search(buckets, 0.12)
            if solution := counting.counted(self.factors, job, self._seconds_left()):
                yield solution
        else:
            if self.prior.method == "bp":
                yield from self._join_graph(buckets, 0.2 if self.problem.task is Task.MAR else 0.1)
            yield from self._search(buckets, 1.0)

    def _with(self, **settings: Unpack[TuningOptions]) -> Problem:
        return replace(self.problem, tuning=replace(replace(self.problem.tuning, cutset=None), **settings))

    def _is_easy_to_sample_forwards(self) -> bool:
        """With little evidence, a Bayesian network's own tables are a better guide than any that could be built."""
        if self.problem.conditionals is None or self.factors.sizes.max() > MOST_STATES:
            return False
        trial = list(likelihood_weighting(self._with(samples=_TRIAL_SAMPLES, mean="plain"), self.job))
        return bool(trial) and trial[-1].details["effective_samples"] > _TRIAL_SAMPLES / 4

    def _compress(self) -> Generator[Solution, None, bool]:
        """Raise the rank for as long as the estimates close in, and return whether they have come to agree."""
        change, stop = math.inf, self.job.budget.elapsed() + 0.3 * self._seconds_left()
        for solution in low_rank.low_rank(self.problem, self.job):
            earlier, change = change, solution.details["change"]
            if change < _PLAUSIBLE:
                self.prior = solution
                yield self._answer(solution)
            if change > _AGREED and (change > earlier or self.job.budget.elapsed() > stop):
                break
        self.job.excuse = ""
        return change < _AGREED

    def _seconds_left(self) -> float:
        return self.job.seconds_left() if self.job.time_limit < math.inf else ANYTIME_SECONDS

    def _propagate(self, propagation: loopy.Propagation, method: str, share: float) -> Iterator[Solution]:
        """Pass messages until they converge, or for a share of the time that is left."""
        self.job.begin("propagating")
        stop, sweeps = self.job.budget.elapsed() + share * self._seconds_left(), 2.0
        while True:
            propagation.run(sweeps, self.problem.tuning.damping, self.job)
            is_last = propagation.has_converged or self.job.budget.elapsed() > stop or sweeps > 200
            if is_last or method == "bp":
                self.prior = propagation.solution(method)
                yield self._answer(self.prior)
            if is_last:
                return
            sweeps *= 1.5

    def _join_graph(self, buckets: Buckets, share: float) -> Iterator[Solution]:
        entries = _JOIN_GRAPH_ENTRIES_PER_SECOND * share * self._seconds_left()
        structure = self._structure(buckets, entries, loopy.BYTES_PER_ENTRY)
        yield from self._propagate(loopy.Propagation.on_join_graph(self.factors, structure), "ijgp", 0.7 * share)

    def _structure(self, buckets: Buckets, entries: float, bytes_per_entry: int) -> MiniBuckets:
        """An i-bound from the user is a cap here."""
        structure, cap = sized(buckets, None, entries, bytes_per_entry, self.job), self.problem.tuning.ibound
        return MiniBuckets(buckets, cap) if cap and cap < structure.ibound else structure

    def _search(self, buckets: Buckets, share: float) -> Iterator[Solution]:
        """Spend about two fifths of this share of the time on a guide, sized by a trial, and the rest on probes."""
        job, seconds = self.job, share * self._seconds_left()
        stop = job.budget.elapsed() + seconds
        structure = self._structure(buckets, _TRIAL_ENTRIES, 2 * weighted.BYTES_PER_ENTRY)
        guide, per_round = self._guide(structure, 0)
        yield self._answer(self.prior)
        affordable = structure.entries * 0.1 * seconds / per_round
        if affordable > 2 * structure.entries and not structure.is_exact:
            structure = self._structure(buckets, affordable, 2 * weighted.BYTES_PER_ENTRY)
        guide, _ = self._guide(structure, 0.35 * seconds)
        yield self._answer(self.prior)
        for average in probes(guide, self.problem, job):
            self.lower = max(self.lower, average.log_lower)
            if average.log_z > -math.inf:
                yield self._answer(self._blended(average, structure.ibound))
            elif len(average.beams) >= _DEAD_PROBES and share == 1:
                yield from self._search_past_zeros(guide)
                return
            if share < 1 and job.budget.elapsed() > stop:
                return

    def _search_past_zeros(self, guide: Guide) -> Iterator[Solution]:
        """SampleSearch's samples are few, so their marginals are used only once they are worth several."""
        from gmtool.inference.sampling.sample_search import searched_estimates

        for solution in searched_estimates(self.problem, guide, self.job, exact=False):
            if self.problem.task is Task.PR or solution.details["effective_samples"] > _ENOUGH_SAMPLES:
                yield self._answer(solution)

    def _guide(self, structure: MiniBuckets, seconds: float) -> tuple[Guide, float]:
        """Match beliefs for so long, or until the bound settles. Also return the seconds of a forward pass."""
        clock = self.job.budget.elapsed
        self.job.begin("bounding")
        started, buckets = clock(), weighted.WeightedMiniBuckets(self.factors, structure, self.job)
        per_round, change = clock() - started, math.inf
        while change > 0.02 and not structure.is_exact and clock() + 2 * per_round < started + seconds:
            change = abs(buckets.tighten())
        self.upper = min(self.upper, buckets.bound)
        return Guide.of_mini_buckets(buckets), per_round

    def _blended(self, average: ProbeAverage, ibound: float) -> Solution:
        log_z, latest = average.log_z, np.array(average.log_estimates[-8:])
        if not average.is_complete and self.prior.log_z is not None:
            spread = float(latest.std(ddof=1)) if len(latest) > 2 and np.isfinite(latest).all() else math.inf
            if spread > _WILD:  # a log-normal's mean is that much above its median
                ceiling = float(np.median(latest)) + spread**2 / 2 if spread < math.inf else math.inf
                log_z = max(log_z, min(self.prior.log_z, ceiling))
        marginals = self._shrunk(average) if self.problem.task is Task.MAR else None
        details = {"ibound": ibound, "samples": sum(average.beams)}
        return Solution("search", Guarantee.ESTIMATE, log_z, marginals=marginals, details=details)

    def _shrunk(self, average: ProbeAverage) -> Floats:
        """Mix in the prior's marginals by the share of their distance from the sampled ones that is mere noise.

        James and Stein (1961). Each variable's figures are pooled with the mean, since alone they are noisy too.
        """
        prior, sampled, starts = self.prior.marginals, average.marginals, self.factors.state_starts
        assert prior is not None
        if (noise := average.noise()) is None:
            return prior
        distance = row_sums((np.sqrt(sampled) - np.sqrt(prior)) ** 2, starts)
        share = np.minimum((noise + noise.mean()) / (distance + distance.mean() + 1e-300), 1)
        return normalised_rows(sampled + np.repeat(share, self.factors.sizes) * (prior - sampled), starts)

    def _answer(self, estimate: Solution) -> Solution:
        """Hold an estimate of Z within the certain bounds, and for the task pr give those too."""
        assert estimate.log_z is not None
        lower, upper = widened(self.lower, self.upper)
        log_z = min(max(estimate.log_z, lower), upper)
        if self.problem.task is Task.MAR or upper == math.inf:
            return Solution(
                estimate.method, Guarantee.ESTIMATE, log_z, marginals=estimate.marginals, details=estimate.details
            )
        return Solution(estimate.method, Guarantee.BOUNDS, log_z, lower, upper, details=estimate.details)
