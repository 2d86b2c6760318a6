"""Noisy-MAX nodes, as a table where that is small, and otherwise as a chain of auxiliary variables.

Each parent's state draws a level for the child, as does a leak; the child takes the strongest level, which is the
one of least index. Taking the parents one at a time needs tables over three variables only.
Díez and Galán (2003), "Efficient computation for the noisy MAX"; Heckerman (1993) for the chain.
"""

import math
from collections.abc import Sequence

import numpy as np

from gmtool.arrays import Floats
from gmtool.model.variables import Variable

from .builder import NetworkBuilder, Place

_LARGEST_TABLE = 1 << 12


def define_noisy_max(
    builder: NetworkBuilder[Place], child: Variable, effects: Sequence[tuple[str, Floats]], leak: Floats, place: Place
) -> None:
    """``effects`` gives for each parent its name, and for each of its states a distribution over the child's."""
    is_large = len(leak) * math.prod(max(len(effect), 2) for _, effect in effects) > _LARGEST_TABLE
    table, parents = leak, list[str]()
    for taken, (name, effect) in enumerate(effects):
        if is_large and len(parents) > 1:
            link = f"{child.name} (after {taken} parents)"
            builder.check_size(len(leak) ** 2, child.name, place)
            builder.declare(Variable(link, child.states, auxiliary=True), place)
            builder.define(builder.family(link, parents, place), table.ravel(), place)
            table, parents = np.eye(len(leak)), [link]
        parents.append(name)
        builder.check_size(table.size * len(effect), child.name, place)
        table = _strongest(table[..., None, :], effect)
    builder.define(builder.family(child.name, parents, place), table.ravel(), place)


def _strongest(one: Floats, other: Floats) -> Floats:
    """Return the distribution of the lesser of two independent levels, with no subtraction to lose small entries."""
    one_from, other_from = (np.cumsum(rows[..., ::-1], axis=-1)[..., ::-1] for rows in (one, other))
    one_above = np.concatenate([one_from[..., 1:], np.zeros_like(one[..., :1])], axis=-1)
    return one * other_from + other * one_above
