"""Marginals in any algebra: a factor that says nothing is sent the marginal on its scope."""

from collections.abc import Iterator
from typing import Protocol, TypeVar

from gmtool.inference.elimination import Algebra, distribute
from gmtool.inference.planning.plan import Plan, Step
from gmtool.model.factors import Scope


class _Scoped(Protocol):
    @property
    def scope(self) -> Scope: ...


Valuation = TypeVar("Valuation", bound=_Scoped)


def probed(
    plan: Plan, nodes: dict[int, Valuation], algebra: Algebra[Valuation], first: int
) -> Iterator[tuple[int, Valuation]]:
    """Yield the marginal of each factor from the ``first`` on, given the nodes of ``collect``. Nothing is divided."""
    reached = {leaf for leaf in plan.leaves if leaf >= first}
    for node, left, right, _ in plan.steps:
        if left in reached or right in reached:
            reached.add(node)

    def reverse(step: Step, message: Valuation, *inputs: Valuation) -> tuple[Valuation | None, Valuation | None]:
        left, right = (
            algebra.contract(message, inputs[1 - side], inputs[side].scope) if step[1 + side] in reached else None
            for side in (0, 1)
        )
        return left, right

    for leaf, probe, message in distribute(plan, nodes, algebra, reverse, algebra.unit):
        yield leaf, algebra.contract(probe, message, probe.scope)
