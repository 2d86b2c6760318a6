"""The answer of ``infer``: a method's solution, put into names and base-ten logarithms."""

import math
import sys
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple, TypedDict

import numpy as np

from gmtool.api.conditions import Conditions
from gmtool.arrays import Floats
from gmtool.inference.problem import Solution, Task
from gmtool.inference.simplify import Simplified
from gmtool.model.factors import Scope
from gmtool.model.variables import Variables
from gmtool.stream.answer import Answer
from gmtool.stream.budget import Budget

_LN10 = math.log(10)


class Question(NamedTuple):
    model: str | None
    task: Task
    conditions: Conditions
    query: Scope
    query_file: str | None
    joint: bool
    best: int
    formula: tuple[str, int] | None  # its text, and its gate
    case: int | None = None  # counted from 1, in a file of many


class RankedAssignment(TypedDict):
    assignment: dict[str, str]
    log10_value: float


class JointEntry(TypedDict):
    assignment: dict[str, str]
    probability: float


@dataclass(frozen=True, kw_only=True)
class Inference(Answer):
    """The fields that the task does not fill are None. docs/infer.md describes each."""

    task: Task
    case: int | None = None
    evidence: dict[str, str]
    likelihood: list[dict[str, Any]] | None = None
    do: dict[str, str] | None = None
    constraints: list[str] | None = None
    evidence_file: str | None = None
    query_file: str | None = None
    log10_z: float | None = None
    z: float | None = None  # NaN where Z is beyond a float's range
    log10_lower: float | None = None
    log10_upper: float | None = None
    marginals: dict[str, dict[str, float]] | None = None
    marginal_bounds: dict[str, dict[str, list[float]]] | None = None
    formula: str | None = None
    probability: float | None = None
    probability_bounds: list[float] | None = None
    joint: list[JointEntry] | None = None
    assignment: dict[str, str] | None = None
    log10_value: float | None = None
    explanations: list[RankedAssignment] | None = None
    details: dict[str, float] | None = None
    variables: Variables = field(repr=False)
    is_probability: bool = field(repr=False)  # whether weights are probabilities, as in a Bayesian network


def named_answer(question: Question, simplified: Simplified | None, solution: Solution, budget: Budget) -> Inference:
    """``simplified`` is None where simplifying showed the evidence to be impossible."""
    conditions = question.conditions
    variables = conditions.network.variables
    fields = _logarithms(question, solution)
    if simplified and solution.joint is not None:
        fields |= _joint(variables, question.query, simplified, solution.joint)
    elif simplified and solution.marginals is not None and question.task is Task.MAR:
        fields |= _marginals(question, simplified, solution.marginals, "marginals", "probability")
        if solution.marginal_bounds:
            bounds = np.column_stack(solution.marginal_bounds)
            fields |= _marginals(question, simplified, bounds, "marginal_bounds", "probability_bounds")
    elif simplified and solution.explanations:
        ranked = []
        for log_value, assignment in solution.explanations:
            states = simplified.original_states(assignment).tolist()
            named = conditions.named({variable: states[variable] for variable in question.query})
            ranked.append(RankedAssignment(assignment=named, log10_value=log_value / _LN10))
        fields |= {**ranked[0], "explanations": ranked if question.best > 1 else None}
    return Inference(
        model=question.model,
        method=solution.method,
        guarantee=solution.guarantee,
        seconds=budget.elapsed(),
        confidence=solution.confidence,
        details=solution.details or None,
        constraints=conditions.constraints or None,
        formula=question.formula[0] if question.formula else None,
        task=question.task,
        case=question.case,
        **conditions.described(),
        query_file=question.query_file,
        variables=variables,
        is_probability=not conditions.likelihoods and conditions.network.is_normalised,
        **fields,
    )


def _logarithms(question: Question, solution: Solution) -> dict[str, Any]:
    logs = {"log10_z": solution.log_z, "log10_lower": solution.log_lower, "log10_upper": solution.log_upper}
    is_one = question.task in (Task.MAR, Task.PR) and question.conditions.is_certain
    fields = {key: 0.0 if is_one else value / _LN10 for key, value in logs.items() if value is not None}
    if question.task is Task.PR:
        log10_z = fields["log10_z"]
        in_range = sys.float_info.min_10_exp <= log10_z <= sys.float_info.max_10_exp or log10_z == -math.inf
        fields["z"] = 10**log10_z if in_range else math.nan
    return fields


def _marginals(
    question: Question, simplified: Simplified, per_state: Floats, key: str, formula_key: str
) -> dict[str, Any]:
    values, starts = simplified.widened(per_state).tolist(), simplified.original_starts.tolist()
    variables = question.conditions.network.variables
    named = {
        variables[v].name: dict(zip(variables[v].states, values[starts[v] : starts[v + 1]], strict=True))
        for v in question.query
    }
    return {key: named} | ({formula_key: values[starts[question.formula[1]] + 1]} if question.formula else {})


def _joint(variables: Variables, query: Scope, simplified: Simplified, narrow: Floats) -> dict[str, Any]:
    names, states = [variables[v].name for v in query], [variables[v].states for v in query]
    table = np.zeros(list(map(len, states)))
    table[np.ix_(*map(simplified.states_left, query))] = narrow
    rows = zip(product(*states), table.ravel().tolist(), strict=True)
    margins = (np.moveaxis(table, axis, 0).reshape(len(own), -1).sum(axis=1) for axis, own in enumerate(states))
    return {
        "joint": [JointEntry(assignment=dict(zip(names, row, strict=True)), probability=p) for row, p in rows],
        "marginals": {
            name: dict(zip(own, margin.tolist(), strict=True))
            for name, own, margin in zip(names, states, margins, strict=True)
        },
    }
