"""The method ``search``: probes of stratified sampling under weighted mini-buckets, averaged."""

import math
from collections.abc import Iterator

import numpy as np

from gmtool.arrays import Floats, normalised_rows, owners, row_sums
from gmtool.inference.problem import Problem, Solution, Task
from gmtool.inference.propagation.bounds import widened
from gmtool.inference.propagation.buckets import Buckets
from gmtool.inference.sampling.guide import Guide
from gmtool.inference.sampling.proposals import default_guide
from gmtool.inference.sampling.stratified import Probe, Prober
from gmtool.stream.answer import Guarantee
from gmtool.stream.job import Job

FIRST_BEAM = 256
_PAIRS_PER_PROBE = 1 << 23
_WIDEST_BEAM = 1 << 17
_BYTES_PER_PAIR = 48


class ProbeAverage:
    """Averages probes by their beams, each component of the model apart, and in two halves to gauge the noise."""

    def __init__(self, prober: Prober) -> None:
        self.prober, self.starts = prober, prober.guide.logs.state_starts
        number = {root: number for number, root in enumerate(prober.roots)}
        component = [number.get(prober.root_of.get(variable, -1), 0) for variable in range(len(self.starts) - 1)]
        self.component = np.array(component)[owners(self.starts)]  # of each state
        self.log_totals = np.full((2, len(prober.roots)), -math.inf)
        self.halves = np.zeros((2, self.starts[-1]))
        self.beams: list[int] = []
        self.log_estimates: list[float] = []
        self.log_lower, self.is_complete = -math.inf, False

    def add(self, probe: Probe, beam: int) -> None:
        half = len(self.beams) % 2
        self.beams.append(beam)
        self.log_estimates.append(self.prober.guide.log_constant + math.fsum(probe.log_z))
        self.log_lower, self.is_complete = max(self.log_lower, probe.log_lower), probe.is_complete
        if probe.is_complete:  # nothing was left to chance, so the earlier probes only add noise
            self.log_totals[:], self.beams = -math.inf, [beam]
        self.log_totals[half] = np.logaddexp(self.log_totals[half], added := probe.log_z + math.log(beam))
        share = np.exp(added - np.maximum(self.log_totals[half], -1e300))[self.component]
        self.halves[half] += share * (probe.marginals - self.halves[half])

    @property
    def log_z(self) -> float:
        return self.prober.guide.log_constant + math.fsum(np.logaddexp(*self.log_totals) - math.log(sum(self.beams)))

    @property
    def marginals(self) -> Floats:
        shares = np.exp(self.log_totals - np.logaddexp(*self.log_totals))[:, self.component]
        return self._normalised((shares * self.halves).sum(axis=0))

    def noise(self) -> Floats | None:
        """Return each variable's expected squared Hellinger distance from the truth, judged by the two halves."""
        if self.is_complete:
            return np.zeros(len(self.starts) - 1)
        if self.log_totals.min() == -math.inf:
            return None
        shares = np.exp(self.log_totals - np.logaddexp(*self.log_totals))
        one, other = (np.sqrt(self._normalised(half)) for half in self.halves)
        return row_sums((one - other) ** 2 * (shares**2).sum(axis=0)[self.component] / 2, self.starts)

    def _normalised(self, weights: Floats) -> Floats:
        return normalised_rows(weights + 1e-300, self.starts)


def widest_beam(prober: Prober, job: Job) -> int:
    """Return the beam at which a probe takes a second or two, or fills the memory."""
    widest = max(map(len, prober.contexts.values())) + 4 * int(prober.guide.sizes.max())
    per_beam = _BYTES_PER_PAIR * prober.visited + 16 * widest + 1
    beam = min(_WIDEST_BEAM, max(_PAIRS_PER_PROBE // (prober.visited + widest), FIRST_BEAM))
    return max(int(job.room_for(beam * per_beam) / per_beam), 1)


def probes(guide: Guide, problem: Problem, job: Job) -> Iterator[ProbeAverage]:
    """Yield the average after each probe. The beam starts narrow, and grows after every second probe."""
    prober = Prober(guide, problem.task is Task.MAR, job)
    average, widest, wanted = ProbeAverage(prober), widest_beam(prober, job), problem.tuning.samples or math.inf
    while not average.is_complete and (left := wanted - sum(average.beams)) > 0:
        job.begin("sampling")
        beam = int(min(FIRST_BEAM * 4 ** min(len(average.beams) // 2, 10), widest, left))
        average.add(prober.probe(beam), beam)
        yield average


def search(problem: Problem, job: Job) -> Iterator[Solution]:
    guide, ibound = default_guide(problem, Buckets.of(problem.factors, job), job)
    for average in probes(guide, problem, job):
        if average.log_z == -math.inf:
            job.excuse = "no probe has found an assignment of weight above zero; the method samplesearch will"
            continue
        details = {"ibound": ibound, "samples": sum(average.beams)}
        lower, upper = widened(average.log_lower, guide.log_bound)
        log_z = min(max(average.log_z, lower), upper)
        if problem.task is Task.MAR:
            yield Solution("search", Guarantee.ESTIMATE, log_z, marginals=average.marginals, details=details)
        else:
            yield Solution("search", Guarantee.BOUNDS, log_z, lower, upper, details=details)
