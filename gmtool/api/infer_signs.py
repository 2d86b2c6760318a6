"""``infer`` on a qualitative network, or on the signs of a Bayesian network."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import TypedDict

import numpy as np

from gmtool.api.asked import Asked
from gmtool.api.conditions import Conditions
from gmtool.api.one_case import conditions_of, queried
from gmtool.errors import InputError, UsageError
from gmtool.inference.qualitative.extraction import signs_of
from gmtool.inference.qualitative.signs import Propagation
from gmtool.inference.simplify import simplify
from gmtool.model.base import Model
from gmtool.model.factors import Factors
from gmtool.model.network import Kind, Network
from gmtool.model.qualitative import QualitativeNetwork, Sign, sign_sum
from gmtool.stream.answer import Answer, Guarantee
from gmtool.stream.job import Job

_MOST_SIGNS = 10_000_000


class Influence(TypedDict):
    parent: str
    child: str
    sign: Sign


class NamedSynergy(TypedDict):
    between: list[str]
    child: str
    additive: Sign
    product: dict[str, Sign]


class Effect(TypedDict):
    cause: str
    signs: dict[str, Sign]


@dataclass(frozen=True, kw_only=True)
class Signs(Answer):
    """docs/qualitative.md describes each field."""

    evidence: dict[str, str]
    evidence_file: str | None = None
    do: dict[str, str] | None = None
    likelihood: None = None
    highest: dict[str, str]  # the state towards which + points
    signs: dict[str, Sign] | None = None  # of all the evidence together
    effects: list[Effect] | None = None  # of each piece, given those before it
    influences: list[Influence]
    synergies: list[NamedSynergy]
    network: QualitativeNetwork = field(repr=False)


def answers(model: Model, asked: Asked, job: Job) -> Iterator[Signs]:
    asked.allow("signs", "signs", "evidence", "evidence_file", "do", "query", "query_file")
    if isinstance(model, QualitativeNetwork):
        network, conditions = model, conditions_of(_unconnected(model), asked)
    elif isinstance(model, Network) and model.is_normalised:
        network, conditions = signs_of(model, job), conditions_of(model, asked)
        _require_possible(conditions, job)
    else:
        raise UsageError(f"--signs needs a Bayesian network whose rows sum to one, and this is {model.described}")
    variables, names = network.variables, network.graph.names
    query = queried(conditions.network, asked)
    settings, observed = conditions.named(conditions.settings), conditions.named(conditions.observed)
    propagation, effects = Propagation(network, job), list[Effect]()
    fixed = settings | observed
    free = [variable for variable in query if names[variable] not in fixed]
    if len(free) * len(fixed) > _MOST_SIGNS:
        raise InputError(f"the answer would hold over {_MOST_SIGNS:,} signs, which is the limit; choose some with -q")
    for name, state in fixed.items():
        step = propagation.intervene if name in settings else propagation.observe
        signs = step(number := variables.number(name), variables[number].state_index(state))
        cause = f"do({name}={state})" if name in settings else f"{name}={state}"
        effects.append(Effect(cause=cause, signs={names[variable]: signs[variable] for variable in free}))
    together = {names[v]: reduce(sign_sum, (effect["signs"][names[v]] for effect in effects)) for v in free if effects}
    children = query if asked.query or asked.query_file else range(len(variables))
    families = [(variables[child], network.families[child]) for child in children]
    yield Signs(
        model=asked.label,
        method="sign-propagation" if effects else "signs",
        guarantee=Guarantee.BOUNDS if effects else Guarantee.EXACT,
        seconds=0,
        evidence=observed,
        evidence_file=conditions.evidence_file,
        do=settings or None,
        highest={variable.name: variable.states[-1] for variable in variables},
        signs=together if effects else None,
        effects=effects or None,
        influences=[
            Influence(parent=names[parent], child=child.name, sign=sign)
            for child, family in families
            for parent, sign in family.influences.items()
        ],
        synergies=[
            NamedSynergy(
                between=network.graph.named(pair),
                child=child.name,
                additive=additive,
                product={state: product.get(index, "?") for index, state in enumerate(child.states)},
            )
            for child, family in families
            for pair, (additive, product) in family.synergies.items()
        ],
        network=network,
    )


def _unconnected(model: QualitativeNetwork) -> Network:
    """Return a network of the same variables, against which names can be resolved."""
    sizes = [len(variable.states) for variable in model.variables]
    return Network(Kind.BAYESIAN, model.variables, Factors.of(sizes, (((v,), np.ones(n)) for v, n in enumerate(sizes))))


def _require_possible(conditions: Conditions, job: Job) -> None:
    if conditions.observed and not conditions.factors.values.all():
        from gmtool.inference.satisfiability import Feasibility

        factors = simplify(
            conditions.factors, conditions.observed, np.zeros(len(conditions.circuit.sizes), bool)
        ).factors
        if not factors.values.all():
            Feasibility(factors, job)
