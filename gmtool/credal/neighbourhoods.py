"""Exact bounds in a neighbourhood of a precise network's joint distribution, from one precise inference.

A goal sees only which cell of its scope a joint state is in, and whether it agrees with the evidence. Each of the
four neighbourhoods keeps its form when states are merged like that, so the work is on a few cells.
Cozman (1997), "Robustness analysis of Bayesian networks with global neighborhoods".
"""

import math
from collections.abc import Mapping

import numpy as np

from gmtool.arrays import Floats
from gmtool.credal.ledger import Ledger
from gmtool.credal.problem import Conditioned, Problem
from gmtool.credal.selectors import central_joint
from gmtool.errors import ImpossibleEvidence, InputError
from gmtool.model.credal_network import Neighbourhood, Shape, interval_rows
from gmtool.stream.job import Job

_LEAST_LOG = -650.0


def settle(conditioned: Conditioned, problem: Problem, ledger: Ledger, job: Job) -> None:
    """Settle the goals of a problem that holds all the evidence, whether or not that is d-separated from its scope."""
    neighbourhood = conditioned.network.neighbourhood
    assert neighbourhood
    if not conditioned.weights.keys() <= conditioned.observed.keys():
        raise InputError("soft evidence has no meaning in a neighbourhood of the joint distribution")
    masses = _masses(problem, conditioned.observed, job)
    given = np.ones(len(masses))
    if ledger.conditional:
        given[problem.goals.shape[1] :] = 0  # the cell of all that contradicts the evidence
    for goal, function in enumerate(problem.goals):
        gains = np.r_[function, 0][: len(masses)]
        ledger.settle(goal, _highest_ratio(neighbourhood, masses, gains, given))


def _masses(problem: Problem, observed: Mapping[int, int], job: Job) -> Floats:
    """Return the probability of each cell with the evidence and last, if any state contradicts it, that of the rest."""
    log_z, shares = central_joint(problem, job)
    if -math.inf < log_z < _LEAST_LOG:
        raise InputError("the probability of the evidence is too small for floating point")
    masses = shares * math.exp(log_z)
    return np.r_[masses, max(0.0, -math.expm1(log_z))] if problem.volume(observed) > 1 else masses


def _highest_ratio(neighbourhood: Neighbourhood, masses: Floats, gains: Floats, given: Floats) -> float:
    """Return max E[gains] / E[given] over the members with E[given] > 0 (Dinkelbach, 1967)."""
    member, ratio = _highest(neighbourhood, masses, given), -math.inf
    if not member @ given > 0:
        raise ImpossibleEvidence
    while (total := member @ given) > 0 and (moved := float(member @ gains / total)) > ratio:
        ratio = moved
        member = _highest(neighbourhood, masses, gains - ratio * given)
    return ratio


def _highest(neighbourhood: Neighbourhood, masses: Floats, function: Floats) -> Floats:
    """Return the member that maximises an expectation; for a density ratio, a multiple of it that decides its sign."""
    radius, best = neighbourhood.radius, np.eye(1, len(masses), int(function.argmax()))[0]
    if neighbourhood.shape is Shape.CONTAMINATED:
        return (1 - radius) * masses + radius * best
    if neighbourhood.shape is Shape.DENSITY_RATIO:
        return np.where(function > 0, masses, masses / radius)
    if neighbourhood.shape is Shape.DENSITY_BOUNDED:
        return interval_rows(masses / radius, np.minimum(masses * radius, 1), len(masses)).minimiser(-function)
    order, taken = function.argsort(), np.empty(len(masses))
    taken[order] = np.clip(radius - np.r_[0, masses[order].cumsum()[:-1]], 0, masses[order])
    return masses - taken + taken.sum() * best
