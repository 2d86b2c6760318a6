"""Choosing a POMDP's solver."""

from collections.abc import Iterator
from contextlib import suppress

from gmtool.arrays import Floats
from gmtool.decision.partial.dynamics import Dynamics
from gmtool.decision.partial.graphs import folded
from gmtool.decision.partial.outcome import Outcome
from gmtool.decision.partial.pruning import TooLarge, incremental_pruning
from gmtool.decision.partial.search import point_based
from gmtool.decision.problem import Effort
from gmtool.errors import UsageError
from gmtool.stream.job import Job

_PRUNING_WORK = 2e6  # what auto spends on an exact solution: a few thousand linear programs


def solve(dynamics: Dynamics, start: Floats, horizon: int | None, effort: Effort, job: Job) -> Iterator[Outcome]:
    if effort.method == "exact":
        if horizon is None:
            raise UsageError("the method exact needs --horizon")
        yield from incremental_pruning(dynamics, start, horizon, job)
        return
    search = point_based(dynamics, start, horizon, effort.tolerance, job)
    yield (latest := next(search))
    if horizon is not None and effort.method == "auto":
        with suppress(TooLarge):
            yield from incremental_pruning(dynamics, start, horizon, job, _PRUNING_WORK)
            return
        job.begin("searching")
    for latest in search:
        yield latest
    if horizon is None:
        yield from folded(dynamics, start, latest, effort.tolerance, job)
