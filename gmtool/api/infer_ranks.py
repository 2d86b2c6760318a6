"""``infer`` on a ranking network, or on the orders of magnitude of a Bayesian network."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypedDict

import numpy as np

from gmtool.api.asked import Asked
from gmtool.api.conditions import Conditions
from gmtool.api.one_case import conditions_of, queried
from gmtool.errors import ImpossibleEvidence, UsageError
from gmtool.inference.auto import EXACT_SECONDS
from gmtool.inference.maxima import best_explanations
from gmtool.inference.problem import Task
from gmtool.inference.qualitative.ranks import max_marginals
from gmtool.inference.simplify import Simplified, simplify
from gmtool.model.base import Model
from gmtool.model.factors import Factors
from gmtool.model.graph import reachable
from gmtool.model.network import Network
from gmtool.model.ranking import RankingNetwork
from gmtool.stream.answer import Answer, Guarantee
from gmtool.stream.job import Job

Rank = int | str  # "inf" for what is impossible
_OPTIONS = "task", "epsilon", "evidence", "evidence_file", "do", "constraint", "constraint_file", "formula", "best"


class Default(TypedDict):
    """Given the conditions, normally this. Its strength is the rank of the contrary."""

    conclusion: str
    strength: Rank


class RankedWorld(TypedDict):
    assignment: dict[str, str]
    rank: Rank


@dataclass(frozen=True, kw_only=True)
class Ranks(Answer):
    """The fields that the task does not fill are None. docs/qualitative.md describes each."""

    task: Task
    epsilon: float | None = None
    evidence: dict[str, str]
    evidence_file: str | None = None
    do: dict[str, str] | None = None
    likelihood: None = None
    constraints: list[str] | None = None
    evidence_rank: Rank
    ranks: dict[str, dict[str, Rank]] | None = None
    defaults: list[Default] | None = None
    explanations: list[RankedWorld] | None = None
    network: RankingNetwork = field(repr=False)


def answers(model: Model, asked: Asked, job: Job) -> Iterator[Ranks]:
    asked.allow("ranks", *_OPTIONS, "query", "query_file")
    if asked.task is Task.MMAP:
        raise UsageError("--task mmap does not go with ranks, where it would be a part of what --task mpe gives")
    ranking = _ranking(model, asked.epsilon)
    conditions = conditions_of(ranking.weights, asked)
    patience = 3 * (job.budget.time_limit or EXACT_SECONDS)
    try:
        found = (_explanations if asked.task is Task.MPE else _marginals)(ranking, conditions, asked, job, patience)
    except ImpossibleEvidence:
        if asked.task is not Task.PR:
            raise ImpossibleEvidence("the evidence has infinite rank, which is probability zero") from None
        found = {"evidence_rank": "inf"}
    yield Ranks(
        model=asked.label,
        method="min-plus",
        guarantee=Guarantee.EXACT if asked.epsilon is None else Guarantee.ESTIMATE,
        seconds=0,
        task=asked.task,
        epsilon=asked.epsilon,
        evidence=conditions.named(conditions.observed),
        evidence_file=conditions.evidence_file,
        do=conditions.named(conditions.settings) or None,
        constraints=conditions.constraints or None,
        network=ranking,
        **found,
    )


def _ranking(model: Model, epsilon: float | None) -> RankingNetwork:
    if epsilon is None and isinstance(model, RankingNetwork):
        return model
    if not (isinstance(model, Network) and model.is_normalised):
        raise UsageError(f"--epsilon needs a Bayesian network whose rows sum to one, and this is {model.described}")
    if epsilon is None or not 0 < epsilon < 1:
        raise UsageError(f"epsilon must lie above 0 and below 1, not {epsilon}")
    return RankingNetwork.abstracting(model, epsilon)


def _rank(log_weight: float, ranking: RankingNetwork) -> Rank:
    return round(log_weight / ranking.unit) if log_weight > -math.inf else "inf"


def _simplified(conditions: Conditions, wanted: list[int]) -> Simplified:
    """Leave out the tables of barren variables, since each of their rows has a rank of zero."""
    factors, count = conditions.factors, len(conditions.network.variables)
    mentioned = {*wanted, *conditions.observed, *(v for scope in factors.scopes[count:] for v in scope)}
    needed = sorted(reachable((v for v in mentioned if v < count), conditions.network.parents))
    kept = Factors.of(factors.sizes, (factors[index] for index in (*needed, *range(count, len(factors)))))
    return simplify(kept, conditions.observed)


def _marginals(
    ranking: RankingNetwork, conditions: Conditions, asked: Asked, job: Job, patience: float
) -> dict[str, Any]:
    variables = conditions.network.variables
    needs_no_variables = asked.task is Task.PR or (asked.formula and not asked.query and not asked.query_file)
    topics = {v: variables[v][:2] for v in ([] if needs_no_variables else queried(conditions.network, asked))}
    if asked.formula:
        topics[conditions.gate_for(asked.formula)] = asked.formula, ("false", "true")
    simplified = _simplified(conditions, list(topics))
    log_best, shortfalls = max_marginals(simplified.factors, list(topics), job, patience)
    logs, starts = (
        np.where(simplified.alive, simplified.widened(shortfalls), -math.inf).tolist(),
        simplified.original_starts,
    )
    ranks, defaults, fixed = {}, [], conditions.observed | conditions.settings
    for variable, (name, states) in topics.items():
        own = dict(zip(states, (_rank(x, ranking) for x in logs[starts[variable] : starts[variable + 1]]), strict=True))
        ranks[name], (normal, *others) = own, sorted(own, key=lambda state: float(own[state]))
        if others and own[others[0]] and variable not in fixed:
            text = f"{name}={normal}" if variable < len(variables) else name if normal == "true" else f"not ({name})"
            defaults.append(Default(conclusion=text, strength=own[others[0]]))
    found = {"ranks": ranks, "defaults": defaults} if topics else {}
    return {"evidence_rank": _rank(log_best, ranking), **found}


def _explanations(
    ranking: RankingNetwork, conditions: Conditions, asked: Asked, job: Job, patience: float
) -> dict[str, Any]:
    simplified, shown = simplify(conditions.factors, conditions.observed), conditions.network.variables.numbers.values()
    if not (best := best_explanations(simplified.factors, asked.best, job, patience)):
        raise ImpossibleEvidence
    worlds = []
    for log_value, assignment in best:
        states = simplified.original_states(assignment).tolist()
        named = conditions.named({variable: states[variable] for variable in shown})
        worlds.append(RankedWorld(assignment=named, rank=_rank(log_value - best[0].log_value, ranking)))
    return {"evidence_rank": _rank(best[0].log_value, ranking), "explanations": worlds}
