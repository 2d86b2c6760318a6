"""Networks of signs and of ranks in gmtool's JSON."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from gmtool.arrays import Floats
from gmtool.errors import InputError, quoted
from gmtool.model import qualitative, ranking
from gmtool.model.base import Model
from gmtool.model.qualitative import Family, Sign
from gmtool.model.variables import Variable, Variables

from .builder import NetworkBuilder, Rows
from .json_document import Document, Part
from .json_networks import States, flat_table

_NO_AND_YES = ("no", "yes")
_IMPOSSIBLE = "inf"


class Synergy(Part, kw_only=True):
    """How two parents act together. The product synergy is by the child's state."""

    between: tuple[str, str]
    additive: Sign = "?"
    product: dict[str, Sign] = {}


class SignedNode(Part):
    """A variable with its states from the lowest to the highest, by default no and yes."""

    states: States | None = None
    parents: dict[str, Sign] = {}
    synergies: list[Synergy] = []


class RankedNode(Part, kw_only=True):
    """A variable with a row of ranks for each combination of the parents' states. A rank is whole, or "inf"."""

    states: States
    parents: list[str] = []
    ranks: list[float | str | list[Any]]
    auxiliary: bool = False


class QualitativeNetwork(Document, tag="qualitative-network", kw_only=True):
    variables: dict[str, SignedNode]


class RankingNetwork(Document, tag="ranking-network", kw_only=True):
    variables: dict[str, RankedNode]


DOCUMENTS = QualitativeNetwork, RankingNetwork


def to_model(document: QualitativeNetwork | RankingNetwork) -> Model:
    if isinstance(document, RankingNetwork):
        return _ranking(document)
    variables = Variables(
        Variable(name, _NO_AND_YES if node.states is None else tuple(map(str, node.states)))
        for name, node in document.variables.items()
    )
    families = [_family(variables, child, document.variables[child.name]) for child in variables]
    return qualitative.QualitativeNetwork(variables, families, document.name)


def _family(variables: Variables, child: Variable, node: SignedNode) -> Family:
    if child.states != (upwards := qualitative.states_upwards(child)):
        raise InputError(f"the states of {quoted(child.name)} must stand from low to high: {', '.join(upwards)}")
    synergies = {}
    for synergy in node.synergies:
        one, other = sorted(map(variables.number, synergy.between))
        if (one, other) in synergies:
            raise InputError(f"{quoted(child.name)} has two synergies between the same parents")
        product = {child.state_index(state): sign for state, sign in synergy.product.items()}
        synergies[one, other] = qualitative.Synergy(synergy.additive, product)
    return Family({variables.number(parent): sign for parent, sign in node.parents.items()}, synergies)


def _ranking(document: RankingNetwork) -> ranking.RankingNetwork:
    builder = NetworkBuilder[None](None, lambda _: None)
    for name, node in document.variables.items():
        builder.declare(Variable(name, tuple(map(str, node.states)), node.auxiliary), None)
    tables = []
    for name, node in document.variables.items():
        family = builder.family(name, node.parents, None)
        tables.append(ranks := _ranks(node.ranks, family.shape, family.title))
        if (least := ranks.reshape(-1, family.shape[-1]).min(axis=1)).any():
            cause = "needs a rank of 0, since some state must be no surprise"
            raise InputError(f"{builder.row_name(family, int(least.argmax()))} {cause}")
        builder.define(family, np.ones(len(ranks)), None)
    return ranking.RankingNetwork(builder.finish(document.name, Rows.AS_WRITTEN), np.concatenate(tables))


def _ranks(entries: list[Any], shape: list[int], title: str) -> Floats:
    def number(entry: Any) -> Any:
        if isinstance(entry, list):
            return [number(part) for part in entry]
        if entry != _IMPOSSIBLE and (
            type(entry) not in (int, float) or entry % 1 or not 0 <= entry <= ranking.HIGHEST_RANK
        ):
            raise InputError(f'{title} must hold whole numbers from 0 to {ranking.HIGHEST_RANK:,}, or "{_IMPOSSIBLE}"')
        return ranking.HIGHEST_RANK + 1 if entry == _IMPOSSIBLE else entry

    try:
        ranks = flat_table(number(entries), shape, title)
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None
    return np.where(ranks > ranking.HIGHEST_RANK, math.inf, ranks)


def from_model(model: qualitative.QualitativeNetwork | ranking.RankingNetwork) -> Document:
    if isinstance(model, ranking.RankingNetwork):
        network, ranked = model.structure, {}
        for (name, states, auxiliary), (scope, table) in zip(
            network.variables, replace(network.factors, values=model.ranks), strict=True
        ):
            rows: list[Any] = [
                [int(k) if k < math.inf else _IMPOSSIBLE for k in row] for row in table.reshape(-1, len(states))
            ]
            parents = [network.variables[parent].name for parent in scope[:-1]]
            ranked[name] = RankedNode(
                states=States(states), parents=parents, ranks=rows if parents else rows[0], auxiliary=auxiliary
            )
        return RankingNetwork(gmtool=1, name=network.name, variables=ranked)
    names, signed = model.graph.names, {}
    for (name, states, _), (influences, synergies) in zip(model.variables, model.families, strict=True):
        listed = [
            Synergy(
                between=(names[a], names[b]), additive=additive, product={states[s]: own for s, own in product.items()}
            )
            for (a, b), (additive, product) in synergies.items()
        ]
        signs = {names[parent]: sign for parent, sign in influences.items()}
        signed[name] = SignedNode(None if states == _NO_AND_YES else States(states), signs, listed)
    return QualitativeNetwork(gmtool=1, name=model.name, variables=signed)
