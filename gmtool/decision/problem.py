"""What a solver is asked, and what it answers."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from gmtool.arrays import Floats, Ints
from gmtool.model.policies import Policy


class Criterion(StrEnum):
    DISCOUNTED = "discounted"
    TOTAL = "total"
    REACH = "reach"
    AVERAGE = "average"


@dataclass(frozen=True, eq=False)
class Objective:
    criterion: Criterion
    discount: float = 1.0
    horizon: int | None = None
    goal: Ints | None = None  # the process stops there
    reward: str | None = None
    minimize: bool = False
    nature_helps: bool = False


class Effort(NamedTuple):
    method: str
    tolerance: float  # on upper - lower, in every state


class Solution(NamedTuple):
    """Bounds on each state's optimal value. The policy attains the one that is worse for the agent."""

    lower: Floats
    upper: Floats
    policy: Policy
    method: str
    exact: bool = False
    ahead: Floats | None = None  # with a horizon, once exact: the values after the first step

    def negated(self) -> "Solution":
        ahead = None if self.ahead is None else -self.ahead
        return self._replace(lower=0 - self.upper, upper=0 - self.lower, ahead=ahead)
