"""The one elimination loop, and its reverse, over any valuation algebra.

An algebra's ⊗ and ⊕ obey ⊕ₓ (f ⊗ g) = f ⊗ ⊕ₓ g whenever f does not mention x, and that is all that the loop uses.
Shenoy and Shafer (1990), "Axioms for probability and belief-function propagation".
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Protocol, TypeVar

from gmtool.inference.planning.plan import Plan, Step
from gmtool.model.factors import Scope

Valuation = TypeVar("Valuation")
Message = TypeVar("Message")
Leaves = Sequence[Valuation] | Mapping[int, Valuation]  # by the factor's number
# Given a step, the message that reached it and its two inputs, return the inputs' messages; None ends the descent.
Reverse = Callable[[Step, Message, Valuation, Valuation], tuple[Message | None, Message | None]]


class Algebra(Protocol[Valuation]):
    unit: Valuation

    def contract(self, left: Valuation, right: Valuation, keep: Scope) -> Valuation:
        """Return left ⊗ right, with every variable but ``keep`` marginalised away."""


def eliminate(plan: Plan, leaves: Leaves[Valuation], algebra: Algebra[Valuation]) -> Valuation:
    """Return ⊕ Πᵢ fᵢ over the plan's variables, freeing each table as soon as it has been used.

    Cost: O(m·dʷ⁺¹) for m factors and variables, d states and induced width w; the plan knows it beforehand.
    Dechter (1999), "Bucket elimination: a unifying framework for reasoning".
    """
    nodes = _starting_nodes(plan, leaves, algebra)
    _run(plan.steps, nodes, algebra, keep_all=False)
    return nodes[plan.root]


def collect(plan: Plan, leaves: Leaves[Valuation], algebra: Algebra[Valuation]) -> dict[int, Valuation]:
    """Eliminate, and return what ``distribute`` needs: the last segment's tables, and those between segments."""
    nodes = _starting_nodes(plan, leaves, algebra)
    for segment in plan.segments:
        _run(segment, nodes, algebra, keep_all=segment is plan.segments[-1])
    return nodes


def distribute(
    plan: Plan,
    nodes: dict[int, Valuation],
    algebra: Algebra[Valuation],
    reverse: Reverse[Message, Valuation],
    message: Message,
) -> Iterator[tuple[int, Valuation, Message]]:
    """Send a message from the root down, using ``nodes`` up, and yield each factor reached with its own message.

    With derivatives for messages this is the junction tree algorithm, and on a polytree Pearl's propagation
    (Darwiche, 2003). With assignments for messages it finds the best one, or draws samples.
    """
    messages = {plan.root: message}
    for segment in reversed(plan.segments):
        if segment is not plan.segments[-1]:
            _run(segment, nodes, algebra, keep_all=True)
        for step in reversed(segment):
            node, left, right, _ = step
            nodes.pop(node, None)
            if node in messages:
                yield from _descend(step, plan.unit, nodes, messages, reverse)
            for child in (left, right):
                if child > plan.unit:
                    del nodes[child]


def _descend(
    step: Step,
    unit: int,
    nodes: dict[int, Valuation],
    messages: dict[int, Message],
    reverse: Reverse[Message, Valuation],
) -> list[tuple[int, Valuation, Message]]:
    node, left, right, _ = step
    reached = []
    for child, sent in zip((left, right), reverse(step, messages.pop(node), nodes[left], nodes[right]), strict=True):
        if sent is not None and child > unit:
            messages[child] = sent
        elif sent is not None and child < unit:
            reached.append((child, nodes[child], sent))
    return reached


def _starting_nodes(plan: Plan, leaves: Leaves[Valuation], algebra: Algebra[Valuation]) -> dict[int, Valuation]:
    return {leaf: leaves[leaf] for leaf in plan.leaves} | {plan.unit: algebra.unit}


def _run(steps: list[Step], nodes: dict[int, Valuation], algebra: Algebra[Valuation], keep_all: bool) -> None:
    contract = algebra.contract
    made_here = set() if keep_all else {step[0] for step in steps}
    for node, left, right, keep in steps:
        nodes[node] = contract(nodes[left], nodes[right], keep)
        if left in made_here:
            del nodes[left]
        if right in made_here:
            del nodes[right]
