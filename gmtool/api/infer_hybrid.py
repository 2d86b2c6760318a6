"""``gmtool.infer`` on a hybrid network."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gmtool.api.asked import Asked
from gmtool.api.conditions import named_values, query_of
from gmtool.api.hybrid_conditions import HybridConditions, number_of
from gmtool.api.loading import label_of
from gmtool.errors import ImpossibleEvidence, InputError, UsageError, quoted, require_one_of
from gmtool.hybrid.methods import METHODS
from gmtool.hybrid.mixtures import Mixtures, check_levels
from gmtool.hybrid.questions import Estimate, Question
from gmtool.inference.problem import Task
from gmtool.model.hybrid import HybridNetwork
from gmtool.stream.answer import Answer, Guarantee
from gmtool.stream.job import Job

_CONDITIONS = "evidence", "evidence_file", "likelihood", "do", "constraint", "constraint_file"
_REPORTS = "query", "query_file", "formula", "joint", "quantile", "interval"
_PROPAGATION = "ibound", "iterations", "damping"
_TUNING = {"exact": (), "ep": _PROPAGATION} | dict.fromkeys(("auto", "rbis"), (*_PROPAGATION, "samples"))
_MOST_JOINT = 1000


@dataclass(frozen=True, kw_only=True)
class HybridInference(Answer):
    """docs/gaussian.md describes each field."""

    task: Task
    evidence: dict[str, Any]
    likelihood: list[dict[str, Any]] | None = None
    do: dict[str, Any] | None = None
    constraints: list[str] | None = None
    evidence_file: str | None = None
    query_file: str | None = None
    log10_z: float
    z: float  # NaN where it is beyond a float's range
    marginals: dict[str, dict[str, float]] | None = None
    means: dict[str, float] | None = None
    variances: dict[str, float] | None = None
    quantiles: dict[str, dict[str, float]] | None = None  # by the level, as text
    intervals: list[dict[str, Any]] | None = None
    covariance: dict[str, dict[str, float]] | None = None
    formula: str | None = None
    probability: float | None = None
    details: dict[str, float] | None = None


class _Interval(NamedTuple):
    variable: int
    low: float
    high: float


def answers(network: HybridNetwork, asked: Asked, job: Job) -> Iterator[HybridInference]:
    _check(network, asked)
    given = HybridConditions.of(network, *(getattr(asked, name) for name in _CONDITIONS))
    intervals = [_interval(network, *pair) for pair in named_values(asked.interval, network.variables)]
    query = query_of(network.variables, asked.query, asked.query_file)
    if asked.joint:
        _check_joint(network, query, intervals)
    if not (query or asked.formula or asked.task is Task.PR):
        query = list(range(len(network.variables)))
    query = list(dict.fromkeys([*query, *(interval.variable for interval in intervals)]))
    if asked.quantile and not any(variable in network.gaussians for variable in query):
        raise UsageError("--quantile needs a real variable in the query")
    gate = [given.discrete.gate_for(asked.formula)] if asked.formula else []
    known = given.observed | given.settings
    unknown = (*(variable for variable in query if variable not in known), *gate)
    question = Question(given.setting, given.row, unknown, asked.joint, asked.tuning)
    head: dict[str, Any] = {
        "model": asked.label,
        "task": asked.task,
        "query_file": label_of(asked.query_file),
        "seconds": 0.0,
    }
    try:
        for estimate in METHODS[asked.method](question, job):
            if certain := [variable for variable in query if variable in known]:
                centres = np.array([[known[variable] for variable in certain]])
                estimate.mixtures.append((certain, Mixtures(np.ones((1, 1)), centres, np.zeros_like(centres))))
            fields = head | given.described() | _verdict(estimate)
            if asked.task is Task.MAR:
                fields |= _posteriors(network, estimate, query, asked, job) | _intervals(network, estimate, intervals)
                fields |= (
                    {"formula": asked.formula, "probability": float(estimate.marginals[gate[0]][1])} if gate else {}
                )
                fields |= _covariance(network, estimate, query, unknown) if asked.joint else {}
            yield HybridInference(**fields)
    except ImpossibleEvidence:
        if asked.task is not Task.PR:
            raise
        yield HybridInference(**head | given.described() | _verdict(Estimate("exact", Guarantee.EXACT, -math.inf, {})))


def _check(network: HybridNetwork, asked: Asked) -> None:
    require_one_of(METHODS, asked.method, "method for a hybrid network")
    if asked.task not in (Task.MAR, Task.PR):
        asked.refuse(network, "task")
    asked.allow(network, "task", "method", *_CONDITIONS, *_REPORTS, *_TUNING["auto"])
    asked.refuse(f"the method {asked.method}", *set(_TUNING["auto"]).difference(_TUNING[asked.method]))
    asked.refuse("the task pr", *_REPORTS * (asked.task is Task.PR))
    if asked.method == "ep":
        asked.refuse("the method ep", "joint")
    check_levels(asked.quantile or ())


def _check_joint(network: HybridNetwork, query: list[int], intervals: list[_Interval]) -> None:
    if not query or not all(variable in network.gaussians for variable in query):
        raise UsageError(
            "--joint gives the covariance of the real variables named with -q; for discrete ones, use --formula"
        )
    if len({*query, *(interval.variable for interval in intervals)}) > _MOST_JOINT:
        raise InputError(f"--joint takes at most {_MOST_JOINT:,} real variables")


def _interval(network: HybridNetwork, name: str, given: Any) -> _Interval:
    """An end that is left out is infinite."""
    if (variable := network.variables.number(name)) not in network.gaussians:
        raise InputError(f"{quoted(name)} is discrete, so it has no intervals; use --formula")
    ends = given.split(",") if isinstance(given, str) else np.ravel(given).tolist()
    pairs = zip(ends, (-math.inf, math.inf), strict=False)
    numbers = [usual if end is None or not str(end).strip() else number_of(end) for end, usual in pairs]
    if len(ends) != 2 or not numbers[0] <= numbers[1]:
        raise UsageError(
            f"the interval of {quoted(name)} needs two numbers, the lower first, as in {name}=1.5,2 or {name}=0,inf"
        )
    return _Interval(variable, *numbers)


def _verdict(estimate: Estimate) -> dict[str, Any]:
    log = estimate.log_density
    z = math.exp(log) if abs(log) < 708 or log == -math.inf else math.nan
    how = {"method": estimate.method, "guarantee": estimate.guarantee, "details": estimate.details}
    return how | {"log10_z": log / math.log(10) + 0.0, "z": z}


def _posteriors(network: HybridNetwork, estimate: Estimate, query: list[int], asked: Asked, job: Job) -> dict[str, Any]:
    variables, levels, figures = network.variables, asked.quantile or [], dict[int, list[float]]()
    for own, mixtures in estimate.mixtures:
        columns = [mixtures.means, mixtures.variances, *(mixtures.quantiles(level, job) for level in levels)]
        figures.update(zip(own, (np.column_stack(columns) + 0.0).tolist(), strict=True))
    named = {variables[variable].name: figures[variable] for variable in query if variable in figures}
    texts = [repr(float(level)) for level in levels]
    return {
        "marginals": {
            variables[v].name: dict(zip(variables[v].states, estimate.marginals[v].tolist(), strict=True))
            for v in query
            if v not in figures
        },
        "means": {name: own[0] for name, own in named.items()},
        "variances": {name: own[1] for name, own in named.items()},
        "quantiles": {name: dict(zip(texts, own[2:], strict=True)) for name, own in named.items()} if levels else None,
    }


def _intervals(network: HybridNetwork, estimate: Estimate, intervals: list[_Interval]) -> dict[str, Any]:
    found = []
    for variable, low, high in intervals:
        mixture = next(mixtures.only(own.index(variable)) for own, mixtures in estimate.mixtures if variable in own)
        share = float(mixture.between(low, high)[0])
        found.append({"variable": network.variables[variable].name, "low": low, "high": high, "probability": share})
    return {"intervals": found or None}


def _covariance(
    network: HybridNetwork, estimate: Estimate, query: list[int], unknown: tuple[int, ...]
) -> Mapping[str, Any]:
    matrix, places = np.zeros((len(query), len(query))), list(map(query.index, unknown))
    if estimate.covariance is not None:
        matrix[np.ix_(places, places)] = estimate.covariance
    names = [network.variables[variable].name for variable in query]
    return {
        "covariance": {
            name: dict(zip(names, row, strict=True)) for name, row in zip(names, matrix.tolist(), strict=True)
        }
    }
