"""A plan: the steps that eliminate one component's variables."""

from itertools import chain
from typing import NamedTuple

from gmtool.model.factors import Scope

# The node that a step makes, the two nodes that it contracts, and the variables that it keeps.
Step = tuple[int, int, int, Scope]


class Plan(NamedTuple):
    """Node i is factor i, the node after the last factor is the algebra's unit, and each later node is a step's."""

    segments: list[list[Step]]  # the reverse pass holds one segment's tables at a time, and recomputes the others'
    unit: int
    operations: float  # multiplications in one forward pass over one slice
    sliced: Scope = ()  # the plan runs once for each combination of these variables' states

    @property
    def steps(self) -> list[Step]:
        return list(chain.from_iterable(self.segments))

    @property
    def root(self) -> int:
        return self.segments[-1][-1][0]

    @property
    def scope(self) -> Scope:
        """The variables that are left at the root."""
        return self.segments[-1][-1][3]

    @property
    def leaves(self) -> list[int]:
        return [child for _, left, right, _ in self.steps for child in (left, right) if child < self.unit]
