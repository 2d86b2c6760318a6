"""The method ``wmb``: certain bounds on Z by weighted mini-buckets."""

import math
from collections.abc import Iterator

from gmtool.inference.exact import exact
from gmtool.inference.problem import Problem, Solution, Task
from gmtool.inference.propagation.buckets import MiniBuckets
from gmtool.inference.propagation.ladder import ladder
from gmtool.inference.propagation.weighted import BYTES_PER_ENTRY, WeightedMiniBuckets
from gmtool.inference.sampling.guide import Guide
from gmtool.inference.sampling.stratified import Prober
from gmtool.stream.answer import Guarantee
from gmtool.stream.job import Job

_ITERATIONS = 6
_BEAM = 256
SLACK = 1e-11  # relative; by this a computed bound is moved outwards, so that rounding cannot break it


def widened(lower: float, upper: float) -> tuple[float, float]:
    return lower - SLACK * (1 + abs(lower)), upper + SLACK * (1 + abs(upper))


def weighted_mini_buckets(problem: Problem, job: Job) -> Iterator[Solution]:
    """The point estimate of Z is the upper bound, which is the nearer of the two; the marginals are estimates."""
    lower, upper = -math.inf, math.inf
    iterations = problem.tuning.iterations or _ITERATIONS
    for structure in ladder(problem, job, BYTES_PER_ENTRY):
        if structure.is_exact:
            yield from exact(problem, job)
            return
        job.begin("bounding")
        buckets, details = WeightedMiniBuckets(problem.factors, structure, job), {"ibound": structure.ibound}
        for iteration in range(iterations):
            if iteration:
                buckets.tighten()
            upper = min(upper, buckets.bound)
            if problem.task is Task.MAR:
                yield Solution("wmb", Guarantee.ESTIMATE, upper, marginals=buckets.beliefs(), details=details)
            else:
                yield Solution("wmb", Guarantee.BOUNDS, upper, *widened(lower, upper), details=details)
        if problem.task is Task.PR:
            prober = Prober(Guide.of_mini_buckets(buckets), False, job)
            del buckets
            lower = max(lower, float(prober.probe(_BEAM).log_lower), lower_bound(problem, structure, iterations, job))
            yield Solution("wmb", Guarantee.BOUNDS, upper, *widened(lower, upper), details=details)


def lower_bound(problem: Problem, structure: MiniBuckets, iterations: int, job: Job) -> float:
    """Return the best bound from negative weights, which say nothing where an entry is zero."""
    if not problem.factors.values.all():
        return -math.inf
    buckets = WeightedMiniBuckets(problem.factors, structure, job, lower=True)
    for _ in range(iterations - 1):
        buckets.tighten()
    return buckets.bound
