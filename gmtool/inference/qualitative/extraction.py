"""The signs that a Bayesian network's tables have."""

from itertools import combinations

import numpy as np

from gmtool.arrays import Floats
from gmtool.model.network import Network
from gmtool.model.qualitative import Family, QualitativeNetwork, Sign, Synergy, sign_of, states_upwards
from gmtool.model.variables import Variables
from gmtool.stream.job import Job

_ROUNDING = 1e-14  # relative to the terms that are compared
_MOST_COMPARISONS = 1 << 20  # for one product synergy; past that it is left ambiguous


def signs_of(network: Network, job: Job) -> QualitativeNetwork:
    variables = Variables(variable._replace(states=states_upwards(variable)) for variable in network.variables)
    families = []
    for scope, table in network.factors:
        table = np.flip(table, tuple(at for at, v in enumerate(scope) if variables[v] != network.variables[v]))
        at_least = np.cumsum(table[..., ::-1], axis=-1)[..., :-1]  # each state but the lowest, or one above it
        axes = {parent: axis for axis, parent in enumerate(scope[:-1])}
        influences = {parent: _influence(np.moveaxis(at_least, axis, 0)) for parent, axis in axes.items()}
        synergies = {}
        for one, other in combinations(sorted(axes), 2):
            job.advance()
            pair = axes[one], axes[other]
            product = {s: _product_synergy(np.moveaxis(table[..., s], pair, (0, 1))) for s in range(table.shape[-1])}
            synergies[one, other] = Synergy(_additive_synergy(np.moveaxis(at_least, pair, (0, 1))), product)
        families.append(Family(influences, synergies))
    return QualitativeNetwork(variables, families, network.name)


def _comparison(one: Floats, other: Floats) -> Sign:
    return sign_of(bool((one > other * (1 + _ROUNDING)).any()), bool((other > one * (1 + _ROUNDING)).any()))


def _influence(at_least: Floats) -> Sign:
    """First-order stochastic dominance, whatever the states of the other parents."""
    return _comparison(at_least[1:], at_least[:-1])


def _additive_synergy(at_least: Floats) -> Sign:
    return _comparison(at_least[1:, 1:] + at_least[:-1, :-1], at_least[1:, :-1] + at_least[:-1, 1:])


def _product_synergy(likelihood: Floats) -> Sign:
    """Compare L(a′, b′)·L(a, b) with L(a′, b)·L(a, b′), for a < a′ and b < b′, under any mixture of the other parents.

    Both are quadratic forms in the mixture, so it is enough to compare their symmetric matrices entry by entry.
    Druzdzel and Henrion (1993), "Intercausal reasoning with uninstantiated ancestor nodes".
    """
    if likelihood.size**2 > 4 * _MOST_COMPARISONS:
        return "?"
    rows = likelihood.reshape(*likelihood.shape[:2], -1)
    (a, above_a), (b, above_b) = (np.triu_indices(size, 1) for size in rows.shape[:2])

    def form(one: Floats, other: Floats) -> Floats:
        return one[..., :, None] * other[..., None, :] + one[..., None, :] * other[..., :, None]

    low, high = rows[a], rows[above_a]
    return _comparison(form(high[:, above_b], low[:, b]), form(high[:, b], low[:, above_b]))
