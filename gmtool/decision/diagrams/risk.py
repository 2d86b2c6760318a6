"""The risk profile: the distribution of the total utility under given policies."""

from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.decision.diagrams.appraisal import appraised
from gmtool.decision.diagrams.planning import check_room
from gmtool.decision.diagrams.problem import Problem
from gmtool.inference.sums import joint
from gmtool.model.factors import Factor, Factors
from gmtool.stream.job import Job

MOST_ENTRIES = 1 << 24  # in the tables that add the utilities up exactly
GRID = 200  # steps over the range of the total, where that is not enough
_DIGITS = 13  # sums that agree to so many digits are one outcome


class Profile(NamedTuple):
    utilities: Floats  # ascending
    probabilities: Floats
    error: float = 0.0  # how far rounding to a grid may have moved an outcome


def risk_profile(problem: Problem, job: Job) -> Profile:
    """Add a variable for each partial sum of the utilities, and return the last one's posterior."""
    utilities, error = _possible(problem, job), 0.0
    if (added := _adders(problem, utilities, MOST_ENTRIES, job)) is None:
        step = sum(float(np.ptp(table)) for _, table in utilities) / GRID
        rounded = [
            Factor(scope, table.min() + step * np.round((table - table.min()) / step)) for scope, table in utilities
        ]
        error = sum(float(np.abs(new.table - old.table).max()) for new, old in zip(rounded, utilities, strict=True))
        added = _adders(problem, rounded, np.inf, job)
    assert added is not None  # there was no limit
    sizes, factors, totals = added
    if len(totals) == 1:
        return Profile(totals, np.ones(1), error)
    factors += map(problem.sliced, problem.needed_tables().values())
    used = {variable for scope, _ in factors for variable in scope}
    packed = Factors.of([size if variable in used else 1 for variable, size in enumerate(sizes)], factors)
    _, shares = joint(packed, (len(sizes) - 1,), job)
    return Profile(totals[shares > 0], shares[shares > 0], error)


def _possible(problem: Problem, job: Job) -> list[Factor]:
    """Return the utilities with each entry that cannot occur replaced by one that can, which leaves fewer sums."""
    nodes = range(len(problem.sizes), len(problem.sizes) + len(problem.utilities))
    outlooks, utilities = appraised(problem, job, nodes).outlooks, []
    for node, (scope, table) in zip(nodes, map(problem.sliced, problem.utilities), strict=True):
        logs = outlooks[node].log_weight
        utilities.append(Factor(scope, np.where(logs > -np.inf, table, np.ravel(table)[logs.argmax()])))
    return utilities


def outcomes(values: Floats) -> tuple[Floats, Ints]:
    """Return the distinct values, taking those that differ by rounding as one, and the place of each value."""
    ordered = np.unique(values)
    distinct = ordered[np.append(True, np.diff(ordered) > 10.0**-_DIGITS * np.maximum(np.abs(ordered[1:]), 1e-3))]
    return distinct, np.asarray(np.searchsorted(distinct, values, side="right") - 1)


def _adders(
    problem: Problem, utilities: list[Factor], most: float, job: Job
) -> tuple[list[int], list[Factor], Floats] | None:
    sizes, factors, totals, entries = problem.sizes.tolist(), list[Factor](), np.zeros(1), 0
    last: tuple[int, ...] = ()

    def define(parents: tuple[int, ...], values: Floats) -> Floats | None:
        nonlocal entries
        levels, places = outcomes(values)
        if (entries := entries + places.size * len(levels)) > most:
            return None
        check_room(entries, job)
        factors.append(Factor((*parents, len(sizes)), (places[..., None] == np.arange(len(levels))).astype(np.float64)))
        sizes.append(len(levels))
        return levels

    for scope, table in utilities:
        job.advance()
        if (levels := define(scope, table)) is None:
            return None
        if last and (levels := define((*last, len(sizes) - 1), totals[:, None] + levels)) is None:
            return None
        totals, last = levels, (len(sizes) - 1,)
    return sizes, factors, totals
