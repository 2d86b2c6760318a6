"""Plans whose order respects stages, since a sum and a maximum cannot change places."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np

from gmtool.arrays import Ints
from gmtool.errors import NoAnswer
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.order_kernel import EliminationGraph
from gmtool.inference.planning.plan import Plan, Step
from gmtool.model.factors import Scope
from gmtool.stream.budget import in_bytes
from gmtool.stream.job import Job

WIDEST = 48  # variables in one table
_CHEAP = 3e5  # operations; a better plan would save less than looking for it costs
_STAGE_BIAS = 1e4  # more than any score of the greedy order
_BYTES_PER_ENTRY = 3 * 8  # a probability, a gain and a loss
_COPIES = 4  # of the largest table, for the temporaries of a choice


def planned(
    sizes: Ints, scopes: Sequence[Scope], stages: Mapping[int, int], decisions: frozenset[int], job: Job, reverse: bool
) -> Plan:
    """Plan to eliminate the variables stage by stage from 0, which is the default stage.

    Each decision goes in a step of its own, whose right input is the unit. With no decisions, the stages are a hint.
    """
    job.advance()
    plan = _cheapest(
        tuple(sizes.tolist()), tuple(scopes), tuple(stages.get(v, 0) for v in range(len(sizes))), decisions
    )
    if plan is None:
        raise NoAnswer(f"solving the diagram would need a table over more than {WIDEST} variables")
    each = sizes.tolist()
    entries = [math.prod([each[variable] for variable in step[3]]) for step in plan.steps]
    check_room(_COPIES * max(entries) + (sum(entries) if reverse else 0), job)
    return plan


def check_room(entries: int, job: Job) -> None:
    if not job.has_room(wanted := float(_BYTES_PER_ENTRY * min(entries, 1 << 200))):
        raise NoAnswer(f"solving the diagram would need about {in_bytes(wanted)} for tables, which is over the limit")


@lru_cache(64)  # searches and thresholds solve one graph many times
def _cheapest(sizes: Scope, scopes: tuple[Scope, ...], stages: Scope, decisions: frozenset[int]) -> Plan | None:
    best = None
    for order, own_stages in _orders(np.array(sizes, np.intp), scopes, stages, bool(decisions)):
        plan = _buckets(sizes, scopes, order, own_stages, decisions)
        if best is None or plan.operations < best.operations:
            best = plan
        if best.operations < _CHEAP + 1e3 * len(scopes):
            break
    return best


def _orders(sizes: Ints, scopes: Sequence[Scope], stages: Scope, binding: bool) -> Iterator[tuple[list[int], Scope]]:
    graph, no_stages = Hypergraph.of_scopes(sizes, scopes), (0,) * len(sizes)
    free = np.flatnonzero(np.bincount(graph.members, minlength=len(sizes)))
    for size_share in (0.0, 0.9, 0.2):
        for own in dict.fromkeys([stages] if binding else [no_stages, stages]):
            elimination = EliminationGraph(graph)
            order = elimination.eliminate(free, _STAGE_BIAS * np.array(own, np.float64), size_share, WIDEST)
            if elimination.width < WIDEST:
                yield sorted(order.tolist(), key=own.__getitem__), stages if binding else no_stages


def _buckets(sizes: Scope, scopes: Sequence[Scope], order: list[int], stages: Scope, decisions: frozenset[int]) -> Plan:
    """Multiply each bucket's tables from the smallest up, and sum out at once whatever no other table mentions."""
    unit, steps, operations = len(scopes), list[Step](), 0.0
    live = {node: set(scope) for node, scope in enumerate(scopes)} | {unit: set[int]()}
    holders: dict[int, set[int]] = {variable: set() for variable in order}
    for node, scope in live.items():
        for variable in scope:
            holders[variable].add(node)

    def entries(scope: set[int]) -> int:
        return math.prod([sizes[variable] for variable in scope])

    def join(left: int, right: int, stage: int) -> int:
        nonlocal operations
        node, scope = unit + 1 + len(steps), live.pop(left) | (set() if right == unit else live.pop(right))
        operations += entries(scope)
        for variable in tuple(scope):
            holders[variable] -= {left, right}
            if not holders[variable] and stages[variable] == stage and (right == unit or variable not in decisions):
                scope.remove(variable)
            else:
                holders[variable].add(node)
        live[node] = scope
        steps.append((node, left, right, tuple(sorted(scope))))
        return node

    for variable in order:
        bucket = sorted(holders[variable], key=lambda node: (entries(live[node]), node))
        for node in bucket[1:]:
            bucket[0] = join(bucket[0], node, stages[variable])
        if holders[variable]:
            join(bucket[0], unit, stages[variable])
    root, *others = [node for node in live if node != unit]
    for node in [*others, unit]:
        root = join(root, node, 0)
    return Plan([steps], unit, operations)
