"""What an inference method is asked, and what it answers."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

import numpy as np

from gmtool.arrays import Flags, Floats
from gmtool.model.factors import Factors, Scope
from gmtool.stream.answer import Guarantee

if TYPE_CHECKING:
    from gmtool.inference.maxima import Explanation


class Task(StrEnum):
    MAR = "mar"  # posterior marginals
    PR = "pr"  # the partition function, or the probability of the evidence
    MPE = "mpe"  # the most probable assignment of every variable
    MMAP = "mmap"  # that of the query, with the other variables summed over


@dataclass(frozen=True, eq=False)
class Problem:
    """The factors already hold the evidence. For ``mpe`` and ``mmap``, the query is what is maximised over."""

    factors: Factors
    task: Task
    query: Scope
    joint: bool = False
    best: int = 1

    @property
    def in_query(self) -> Flags:
        flags = np.zeros(len(self.factors.sizes), np.bool_)
        flags[list(self.query)] = True
        return flags

    @property
    def sums_too(self) -> bool:
        """Whether any variable with a choice of states is outside the query."""
        return bool((self.factors.sizes[~self.in_query] > 1).any())


@dataclass(frozen=True, eq=False)
class Solution:
    """Logarithms are natural. For ``mpe`` and ``mmap``, ``log_upper`` bounds the best value instead of Z."""

    method: str
    guarantee: Guarantee
    log_z: float | None = None
    log_lower: float | None = None
    log_upper: float | None = None
    marginals: Floats | None = None  # for each state of each variable
    joint: Floats | None = None
    explanations: "list[Explanation]" = field(default_factory=list)
