"""Treating a model's steepest penalties as hard constraints, which a satisfiability solver meets far sooner."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gmtool.arrays import log
from gmtool.errors import ImpossibleEvidence, NoAnswer
from gmtool.inference.optimising.neighbourhoods import fused
from gmtool.inference.optimising.standing import Standing
from gmtool.model.factors import Factors
from gmtool.stream.job import Job

_STEEP = 5.0  # the ratio between two neighbouring losses that marks the higher ones as constraints in disguise
_MOST_CLAUSES = 300_000
_CONFLICTS = 20_000


def harden(standing: Standing, random: np.random.Generator, job: Job) -> Iterator[bool]:
    """Wherever the entries' losses fall into levels far apart, forbid the higher levels, and start from a solution.

    This is stratification, as in MaxSAT solvers (Ansótegui, Bonet, Gabàs and Levy, 2012).
    """
    view = standing.view
    factors: Factors = view.factors
    tops = np.maximum.reduceat(factors.values, factors.table_starts[:-1])
    losses = log(np.repeat(tops, np.diff(factors.table_starts))) - log(factors.values)
    levels = np.unique(losses[(losses > 1e-9) & np.isfinite(losses)])
    for level in levels[1:][levels[1:] > _STEEP * levels[:-1]][::-1]:
        start = standing.best_in(view)
        if (forbidden := losses >= level).sum() > _MOST_CLAUSES:
            return
        if not forbidden[factors.entries_at(start)].any():
            continue
        from gmtool.inference.satisfiability import Feasibility

        with suppress(ImpossibleEvidence, NoAnswer):
            found = Feasibility(replace(factors, values=1.0 - forbidden), job, _CONFLICTS).solution_near(start)
            standing.offer(view, fused(factors, found, start, random, job))
            yield False
            continue
        return
