"""Rao-Blackwellised importance sampling: the discrete variables are drawn, and the real ones integrated out exactly.

The proposal is the discrete part with its constraints, times tables that stand in for the real evidence. It is drawn
from as any discrete network is, so no sample that counts breaks a constraint.
Gogate and Dechter (2005), "Approximate inference algorithms for hybrid Bayesian networks with discrete constraints".
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.hybrid.questions import Setting
from gmtool.hybrid.regions import Cases, Solved, regions_of
from gmtool.inference.problem import Tuning
from gmtool.inference.sampling.sources import Proposal, proposal
from gmtool.inference.simplify import simplify
from gmtool.model.data import Data
from gmtool.model.factors import Factor, Scope
from gmtool.stream.job import Job


class Weighed(NamedTuple):
    cases: Cases
    codes: Ints  # [variable, sample]
    log_weights: Floats  # their mean estimates the density of the evidence
    ties: Floats
    solved: list[Solved]  # for each region


class Importance:
    """For one row of evidence. ``search`` is as for ``proposal``."""

    def __init__(
        self,
        setting: Setting,
        row: Data,
        wanted: Collection[int],
        tuning: Tuning,
        job: Job,
        joint: Scope = (),
        search: bool | None = None,
    ) -> None:
        self.setting, self.row, self.job, self.random = setting, row, job, np.random.default_rng([job.seed, 1])
        self.tuning, self.search = replace(tuning, iterations=None), search
        self.relevant = setting.relevant(row, wanted)
        self.regions = regions_of(setting.network, row, [v for v in self.relevant if not row.sizes[v]], joint)
        self.guide_by([])

    def guide_by(self, guides: Sequence[Factor]) -> None:
        """Make the proposal. The guides' entries must all be above zero."""
        factors, codes = self.setting.factors.extended(guides), self.setting.codes(self.row)[:, 0]
        needed = np.arange(len(codes)) >= len(self.row.variables)
        needed[self.relevant] = True
        observed = {variable: state for variable, state in enumerate(codes.tolist()) if state >= 0}
        simplified = simplify(factors, observed, needed)
        self._guides = guides
        self._states = {v: simplified.states_left(v) for v in np.flatnonzero(needed & (factors.sizes > 1)).tolist()}
        self.proposal: Proposal = proposal(simplified.factors, self.tuning, self.random, self.job, self.search)

    def draw(self, most: int, wanted: Mapping[int, Scope]) -> Weighed:
        drawn, log_weights = self.proposal.draw(most)
        drawn, log_weights = drawn[:, :most], log_weights[:most]
        codes = np.zeros(drawn.shape, np.intp)
        for variable, states in self._states.items():
            codes[variable] = states[drawn[variable]]
        values = np.empty((0, 1)) if self.row.reals is None else self.row.reals
        cases = Cases(len(log_weights), dict(enumerate(codes)), values, self.row.real_places)
        solved = [region.solve(self.setting.network, cases, wanted, self.job) for region in self.regions]
        log_weights = log_weights + sum(own.log_densities for own in solved)
        log_weights -= sum(np.log(table[tuple(codes[list(scope)])]) for scope, table in self._guides)
        ties = np.where(log_weights > -np.inf, sum(own.ties for own in solved), -1.0)
        return Weighed(cases, codes, log_weights, ties, solved)
