"""Importance sampling from a guide, and the stream of estimates that any of its proposals gives."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints, log
from gmtool.inference.problem import Problem, Solution, Task
from gmtool.inference.sampling import rows_kernel
from gmtool.inference.sampling.confidence import Certificate
from gmtool.inference.sampling.cutset import Conditioner
from gmtool.inference.sampling.guide import Codes, Guide
from gmtool.inference.sampling.means import RunningMean, and_or_mean, log_mean, state_shares
from gmtool.stream.answer import Guarantee
from gmtool.stream.job import Job

# Given a variable, the codes so far and q as [row, state], draw states; it may zero entries of q that it rules out.
Chooser = Callable[[int, Codes, Floats], Ints]

_BATCH_CELLS = 1 << 22
_BYTES_PER_CELL = 32
_MOST_ROWS = 1 << 15
_FIRST_ROWS = 128


class Batch(NamedTuple):
    codes: Codes
    log_proposal: dict[int, Floats]  # of each drawn variable's state

    def log_arcs(self, guide: Guide) -> dict[int, Floats]:
        """Return each variable's share of the logarithm of each row's weight."""
        return {v: guide.log_target(v, self.codes) - log_q for v, log_q in self.log_proposal.items()}

    def log_weights(self, guide: Guide) -> Floats:
        return sum(self.log_arcs(guide).values(), np.full(self.codes.shape[1], guide.log_constant))


def draw_states(weights: Floats, random: np.random.Generator) -> Ints:
    return rows_kernel.draw(weights.cumsum(axis=1), np.arange(len(weights)), random.random(len(weights)))


def draw_batch(
    guide: Guide,
    rows: int,
    random: np.random.Generator,
    job: Job,
    chooser: Chooser | None = None,
    variables: Sequence[int] | None = None,
) -> Batch:
    """Draw rows from the guide; only these ``variables``, if they are given, which must be the first that it draws."""
    batch = Batch(np.zeros((len(guide.sizes), rows), np.int16), {})
    for variable in reversed(guide.buckets.order if variables is None else variables):
        job.advance()
        weights = rows_kernel.exponentiated(guide.scores(variable, batch.codes))
        states = chooser(variable, batch.codes, weights) if chooser else draw_states(weights, random)
        batch.codes[variable] = states
        chosen = rows_kernel.shares(weights, states)
        # Where no state is possible the row is dead: a proposal of infinity gives it the weight zero.
        batch.log_proposal[variable] = np.where(chosen > 0, log(chosen), math.inf)
    return batch


def largest_batch(guide: Guide, job: Job) -> int:
    cells = job.room_for(_BATCH_CELLS * _BYTES_PER_CELL) / _BYTES_PER_CELL
    widest = max(len(guide.sizes), int(guide.sizes.max(initial=1)))
    return int(min(max(cells / widest, 2), _MOST_ROWS))


def estimates(
    method: str,
    problem: Problem,
    guide: Guide,
    job: Job,
    *,
    chooser: Chooser | None = None,
    conditioner: Conditioner | None = None,
    is_unbiased: bool = True,
    first_rows: int = _FIRST_ROWS,
    **details: float,
) -> Iterator[Solution]:
    """Yield Ẑ = mean of f(x) / q(x), and the weighted marginals, after each batch of growing size.

    With a ``conditioner`` only its cutset is drawn, and the rest is summed exactly, which cannot raise the variance
    (Rao and Blackwell; Bidyuk and Dechter, 2007).
    """
    tuning, random = problem.tuning, np.random.default_rng([job.seed, 1])
    with_marginals = problem.task is Task.MAR
    mean, certificate = RunningMean(), Certificate(guide.log_bound, tuning.confidence)
    most_rows = conditioner.largest_batch(job) if conditioner else largest_batch(guide, job)
    while (rows := min(max(first_rows, mean.count), most_rows, (tuning.samples or math.inf) - mean.count)) > 0:
        job.begin("sampling")
        batch = draw_batch(guide, int(rows), random, job, chooser, conditioner.cutset if conditioner else None)
        if conditioner:
            log_proposal = sum(batch.log_proposal.values(), np.zeros(int(rows)))
            log_weights, marginals = conditioner.weigh(batch.codes, -log_proposal, with_marginals)
            certificate.add_weights(log_weights, marginals, None)
            log_z = log_mean(log_weights)
        else:
            log_z, marginals = _averaged(problem, guide, batch, certificate)
        certificate.add_estimate(log_z)
        mean.add(log_z, int(rows), marginals)
        if mean.log_z > -math.inf:
            work = {**details, "samples": mean.count, "effective_samples": certificate.effective_samples}
            yield _solution(method, problem, mean, certificate if is_unbiased else None, work)
        else:
            job.excuse = f"all {mean.count:,} samples had weight zero; the method samplesearch avoids that"


def _averaged(problem: Problem, guide: Guide, batch: Batch, certificate: Certificate) -> tuple[float, Floats | None]:
    """Return a batch's estimates of log Z and of the marginals, and tell the certificate of its weights."""
    starts = problem.factors.state_starts if problem.task is Task.MAR else None
    log_arcs = batch.log_arcs(guide)
    log_weights = sum(log_arcs.values(), np.full(batch.codes.shape[1], guide.log_constant))
    marginals = squares = None
    if starts is not None and (certificate.is_bounded or problem.tuning.mean == "plain"):
        marginals, squares = (state_shares(batch.codes, power * log_weights, starts) for power in (1, 2))
    certificate.add_weights(log_weights, marginals, squares)
    if problem.tuning.mean == "plain":
        return log_mean(log_weights), marginals
    log_z, marginals = and_or_mean(guide.buckets, batch.codes, log_arcs, starts)
    return guide.log_constant + log_z, marginals


def _solution(
    method: str, problem: Problem, mean: RunningMean, certificate: Certificate | None, details: dict[str, float]
) -> Solution:
    if not certificate or (problem.task is Task.MAR and not certificate.is_bounded):
        return Solution(method, Guarantee.ESTIMATE, mean.log_z, marginals=mean.marginals, details=details)
    lower, upper = certificate.bounds()
    bounds = certificate.marginal_bounds(problem.factors.state_starts) if problem.task is Task.MAR else None
    return Solution(
        method,
        Guarantee.CONFIDENCE,
        mean.log_z,
        lower,
        upper,
        mean.marginals,
        marginal_bounds=bounds,
        confidence=problem.tuning.confidence,
        details=details,
    )
