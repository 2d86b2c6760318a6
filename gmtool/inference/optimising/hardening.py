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
_COMMON = 0.3  # the share of the entries with a loss that marks one level likewise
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
    levels, counts = np.unique(losses[(losses > 1e-9) & np.isfinite(losses)].round(6), return_counts=True)
    is_common = (counts > _COMMON * counts.sum()) & (levels > _STEEP * levels[:1])
    for level in 0.9 * levels[is_common | (levels > _STEEP * np.append(np.inf, levels)[:-1])][::-1]:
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
