"""What given policies are worth, and what each table's entries contribute, from one pass each way."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.decision.diagrams.pairs import Outlook, Pairs
from gmtool.decision.diagrams.planning import planned
from gmtool.decision.diagrams.problem import Problem
from gmtool.errors import ImpossibleEvidence
from gmtool.inference.contraction.table import Table
from gmtool.inference.elimination import collect, distribute, eliminate
from gmtool.inference.planning.plan import Step
from gmtool.model.factors import Factor, Scope
from gmtool.stream.job import Job


class Appraisal(NamedTuple):
    value: float
    log_evidence: float
    # By node, with the utilities after the variables: the product of all the other tables, over the unobserved part
    # of the node's scope and divided by P(evidence). For a decision, that is the value of each option.
    outlooks: dict[int, Outlook]


def appraised(
    problem: Problem, job: Job, wanted: Collection[int] = (), stages: Mapping[int, int] | None = None
) -> Appraisal:
    """Evaluate a problem with no decisions left. Pairs form a semiring, so the reverse pass is that of marginals."""
    algebra, variables = Pairs(problem, job), len(problem.sizes)
    tables = problem.needed_tables(node for node in wanted if node < variables)
    nodes = [*tables, *range(variables, variables + len(problem.utilities))]
    leaves = [*map(algebra.probability, tables.values()), *map(algebra.utility, problem.utilities)]
    plan = planned(problem.sizes, scopes := algebra.scopes(leaves), stages or {}, frozenset(), job, bool(wanted))
    job.begin("appraising", algebra.parts * plan.operations * (3 if wanted else 1))
    held = collect(plan, leaves, algebra) if wanted else {plan.root: eliminate(plan, leaves, algebra)}
    log_evidence, value = map(float, algebra.outlook(held[plan.root], ()))
    if math.isnan(value):
        raise ImpossibleEvidence
    reached = {leaf for leaf, node in enumerate(nodes) if node in wanted}
    for node, left, right, _ in plan.steps:
        if left in reached or right in reached:
            reached.add(node)

    def reverse(step: Step, message: Table, left: Table, right: Table) -> tuple[Table | None, Table | None]:
        return (
            algebra.contract(message, right, left.scope) if step[1] in reached else None,
            algebra.contract(message, left, right.scope) if step[2] in reached else None,
        )

    outlooks = {}
    for leaf, _, others in distribute(plan, held, algebra, reverse, algebra.unit) if reached else ():
        log_weight, values = algebra.outlook(others, scopes[leaf])
        outlooks[nodes[leaf]] = Outlook(np.asarray(log_weight - log_evidence), values)
    return Appraisal(value, log_evidence, outlooks)


class PolicyTable(NamedTuple):
    """The situations that a decision can be in under the policies, one a row."""

    seen: Scope
    states: Ints  # [row, observation]
    probabilities: Floats
    choices: Ints
    values: Floats  # [row, option], when later decisions follow their policies


def policy_table(policy: Factor, outlook: Outlook, tolerance: float | None, shorten: bool = True) -> PolicyTable:
    """Tabulate a policy, without the observations that never change the choice in a situation that can arise."""
    seen, logs, values = policy.scope[:-1], outlook.log_weight[..., 0], outlook.value
    options = values.shape[-1]
    choices = np.where(logs > -math.inf, policy.table.argmax(axis=-1), -1)
    for axis in reversed(range(len(seen))) if shorten else ():
        if not ((choices == (merged := choices.max(axis=axis, keepdims=True))) | (choices < 0)).all():
            continue
        total = np.logaddexp.reduce(logs, axis=axis, keepdims=True)
        shares = (logs - np.where(merged < 0, 0, total))[..., None]
        values = np.where(shares > -math.inf, values, 0)
        if tolerance is None:
            values = (np.exp(shares) * values).sum(axis=axis)
        else:
            values = -tolerance * np.logaddexp.reduce(shares - values / tolerance, axis=axis)
        seen, logs, choices = seen[:axis] + seen[axis + 1 :], total.squeeze(axis), merged.squeeze(axis)
    rows = np.flatnonzero(choices >= 0)
    shares = np.minimum(np.exp(logs.ravel()[rows]), 1)
    return PolicyTable(
        seen, np.argwhere(choices >= 0), shares, choices.ravel()[rows], values.reshape(-1, options)[rows]
    )
