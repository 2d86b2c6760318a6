"""How a diagram's value moves with each entry of its tables."""

from dataclasses import replace

import numpy as np

from gmtool.decision.diagrams.appraisal import appraised
from gmtool.decision.diagrams.induction import Strategy
from gmtool.decision.diagrams.information import Solver
from gmtool.decision.diagrams.problem import Policies, Problem
from gmtool.inference.sensitivity import Effect, Entry, effect, moved, probability_entries, ranked, utility_entries
from gmtool.model.factors import Factor
from gmtool.stream.job import Job


def telling_entries(
    problem: Problem, strategy: Strategy, chance: list[int], utilities: bool, most: int, job: Job
) -> list[Entry]:
    """Rank entries by the derivatives of V = W / P(e) under fixed policies, all from one reverse pass.

    If the other tables give an entry the weight s and the value q, then ∂V/∂θ = s·(q − V) for a probability and s for
    a utility. Darwiche (2003), "A differential approach to inference in Bayesian networks".
    """
    fixed, variables, tolerance = problem.following(strategy.policies), len(problem.sizes), problem.tolerance
    needed = fixed.needed_tables()
    wanted = {v for v in chance if v in needed} | set(range(variables, variables + utilities * len(problem.utilities)))
    value, _, outlooks = appraised(fixed, job, wanted, strategy.stages)
    entries = []
    for node, (logs, values) in outlooks.items():
        scope, table = _factor(problem, node)
        partials, index, gains = np.zeros(table.shape), problem.index(scope), np.nan_to_num(values - value)
        with np.errstate(over="ignore"):
            if node >= variables:
                partials[index] = np.exp(logs if tolerance is None else logs - (gains + table[index]) / tolerance)
            elif tolerance is None:
                partials[index] = np.exp(logs) * gains
            else:
                partials[index] = tolerance * (np.exp(logs) - np.exp(logs - gains / tolerance))
        partials = np.clip(partials, -1e300, 1e300)
        entries += (utility_entries if node >= variables else probability_entries)(node, table, partials, most)
    return ranked(entries, most)


def effect_of(entry: Entry, problem: Problem, strategy: Strategy, solve: Solver, job: Job) -> Effect:
    def best(at: float) -> tuple[float, Policies]:
        return solve(with_entry(problem, entry, at))[:2]

    def worth(policies: Policies, at: float) -> float:
        return appraised(with_entry(problem, entry, at).following(policies), job, stages=strategy.stages).value

    span = sum(float(np.ptp(table)) for _, table in problem.utilities)
    return effect(entry, span, strategy.policies, best, worth)


def with_entry(problem: Problem, entry: Entry, value: float) -> Problem:
    scope, table = _factor(problem, entry.node)
    factor, number = Factor(scope, moved(table, entry, value)), entry.node - len(problem.sizes)
    if number < 0:
        return replace(problem, tables={**problem.tables, entry.node: factor})
    return replace(problem, utilities=[*problem.utilities[:number], factor, *problem.utilities[number + 1 :]])


def _factor(problem: Problem, node: int) -> Factor:
    return problem.tables[node] if node < len(problem.sizes) else problem.utilities[node - len(problem.sizes)]
