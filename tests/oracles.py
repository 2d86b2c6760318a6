"""Answers by enumeration, in exact fractions or plain NumPy. Nothing here shares code with a solver."""

import math
from collections import defaultdict
from fractions import Fraction
from itertools import product

import numpy as np


def worlds(network, evidence=None):
    """Return the exact weight of every assignment that agrees with the evidence, by its tuple of state names."""
    variables, factors = network.variables, list(network.factors)
    weights = {}
    for states in product(*(range(len(variable.states)) for variable in variables)):
        names = tuple(variable.states[state] for variable, state in zip(variables, states, strict=True))
        if all(
            (evidence or {}).get(variable.name, name) == name for variable, name in zip(variables, names, strict=True)
        ):
            entries = (table[tuple(states[variable] for variable in scope)] for scope, table in factors)
            weights[names] = math.prod(map(Fraction, entries), start=Fraction(1))
    return weights


def summed_to(network, weights, names):
    """Return the total weight of each combination of some variables' states."""
    places = [[variable.name for variable in network.variables].index(name) for name in names]
    totals = defaultdict(Fraction)
    for world, weight in weights.items():
        totals[tuple(world[place] for place in places)] += weight
    return totals


def log10(weight):
    return math.log10(weight.numerator) - math.log10(weight.denominator) if weight else -math.inf


def posteriors(network, evidence=None):
    weights = worlds(network, evidence)
    total = sum(weights.values())
    return {
        name: {state: float(summed_to(network, weights, [name])[state,] / total) for state in states}
        for name, states, auxiliary in network.variables
        if not auxiliary
    }


def dense_joint(network):
    """Return the product of all the factors, with an axis for each variable."""
    axes = list(range(len(network.variables)))
    joint = np.ones([len(variable.states) for variable in network.variables])
    for scope, table in network.factors:
        joint = np.einsum(joint, axes, table, list(scope), axes)
    return joint
