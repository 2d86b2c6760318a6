"""Dempster's rule on a tree of hypotheses, exactly and in time linear in the tree.

The evidence below a hypothesis H meets the rest only through three cases: the set that it leaves lies within H, or
outside H, or on both sides. So three numbers are a message, and the tree itself is the plan.
Shafer and Logan (1987), "Implementing Dempster's rule for hierarchical evidence".
"""

import math
from collections.abc import Iterable

import numpy as np

from gmtool.arrays import Floats
from gmtool.inference.elimination import collect, distribute
from gmtool.inference.planning.plan import Plan, Step
from gmtool.model.factors import Scope
from gmtool.model.graph import Graph
from gmtool.model.hierarchy import Support
from gmtool.stream.job import Job

Logs = tuple[float, float, float]  # of the masses for a set of leaves, against it, and for neither
_NEVER = -math.inf


def _add(one: float, other: float) -> float:
    if one < other:
        one, other = other, one
    return one if other == _NEVER else one + math.log1p(math.exp(other - one))


def _of_one_set(left: Logs, right: Logs) -> Logs:
    (pro, contra, unknown), (pro2, contra2, unknown2) = left, right
    return (
        _add(pro + _add(pro2, unknown2), unknown + pro2),
        _add(contra + _add(contra2, unknown2), unknown + contra2),
        unknown + unknown2,
    )


def _of_union(left: Logs, right: Logs) -> Logs:
    """Join what is known of two disjoint sets. Evidence for both is conflict, and evidence against both is against."""
    (pro, contra, unknown), (pro2, contra2, unknown2) = left, right
    no_pro, no_pro2 = _add(contra, unknown), _add(contra2, unknown2)
    return _add(pro + no_pro2, pro2 + no_pro), contra + contra2, _add(unknown + no_pro2, contra + unknown2)


def _of_part(whole: Logs, rest: Logs) -> Logs:
    """Return what a part of a set learns from outside that set, and from within the rest of it."""
    (pro, contra, unknown), (pro2, contra2, unknown2) = whole, rest
    no_pro2 = _add(contra2, unknown2)
    return pro + contra2, _add(_add(pro, unknown) + pro2, contra + no_pro2), _add(pro + unknown2, unknown + no_pro2)


class _Dichotomies:
    """A step that keeps a hypothesis joins evidence about it; any other step joins siblings."""

    unit: Logs = (_NEVER, _NEVER, 0.0)

    def __init__(self, job: Job) -> None:
        self.job = job
        self.has_conflict = False  # without which the conflict is exactly zero, whatever the rounding

    def contract(self, left: Logs, right: Logs, keep: Scope) -> Logs:
        self.job.advance()
        clashes = max(left[0] + right[1], left[1] + right[0]) if keep else left[0] + right[0]
        self.has_conflict |= clashes > _NEVER
        return _of_one_set(left, right) if keep else _of_union(left, right)

    def reverse(self, step: Step, message: Logs, left: Logs, right: Logs) -> tuple[Logs, Logs]:
        self.job.advance()
        send = _of_one_set if step[3] else _of_part
        return send(message, right), send(message, left)


def _plan(tree: Graph) -> Plan:
    unit, steps, made = len(tree.names), list[Step](), dict[int, int]()

    def step(left: int, right: int, keep: Scope) -> int:
        steps.append((unit + 1 + len(steps), left, right, keep))
        return steps[-1][0]

    def union(siblings: list[int]) -> int:
        node = made[siblings[0]] if siblings else unit
        for sibling in siblings[1:]:
            node = step(node, made[sibling], ())
        return node

    top_down = [*(roots := [hypothesis for hypothesis, parents in enumerate(tree.parents) if not parents])]
    for hypothesis in top_down:
        top_down += tree.children[hypothesis]
    for hypothesis in reversed(top_down):
        made[hypothesis] = step(hypothesis, union(tree.children[hypothesis]), (hypothesis,))
    union(roots)
    return Plan([steps], unit, len(steps))


def combine(tree: Graph, supports: Iterable[Support], job: Job) -> tuple[float, Floats]:
    """Return log(1 − conflict), and the masses for, against and for neither, by [case, hypothesis]."""
    algebra, plan = _Dichotomies(job), _plan(tree)
    own = [algebra.unit] * len(tree.names)
    for hypothesis, *masses in supports:
        pro, contra, unknown = (math.log(mass) if mass else _NEVER for mass in masses)
        own[hypothesis] = algebra.contract(own[hypothesis], (pro, contra, unknown), (hypothesis,))
    nodes = collect(plan, own, algebra)
    pro, contra, unknown = nodes[plan.root]  # what is against the whole frame is conflict too
    if (log_agreement := _add(pro, unknown) if algebra.has_conflict or contra > _NEVER else 0.0) == _NEVER:
        return log_agreement, np.zeros((3, len(own)))
    for hypothesis, evidence, message in distribute(plan, nodes, algebra, algebra.reverse, (0.0, _NEVER, _NEVER)):
        own[hypothesis] = _of_one_set(evidence, message)
    logs = np.transpose(own)
    weights = np.exp(logs - logs.max(axis=0))
    return log_agreement, weights / weights.sum(axis=0)
