"""What an inference method is asked, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from gmtool.arrays import Flags, Floats
from gmtool.errors import UsageError
from gmtool.model.factors import Factor, Factors, Scope
from gmtool.stream.answer import Guarantee

if TYPE_CHECKING:
    from gmtool.inference.maxima import Explanation

MEANS = ("and-or", "plain")


class Task(StrEnum):
    MAR = "mar"  # posterior marginals
    PR = "pr"  # the partition function, or the probability of the evidence
    MPE = "mpe"  # the most probable assignment of every variable
    MMAP = "mmap"  # that of the query, with the other variables summed over


class TuningOptions(TypedDict, total=False):
    """The fields of ``Tuning``, as keyword arguments."""

    ibound: int | None
    iterations: int | None
    damping: float | None
    samples: int | None
    cutset: int | None
    mean: str
    chains: int
    confidence: float


@dataclass(frozen=True)
class Tuning:
    """The approximate methods' settings. None leaves the choice to the method."""

    ibound: int | None = None  # a table may have 2^ibound entries
    iterations: int | None = None
    damping: float | None = None
    samples: int | None = None
    cutset: int | None = None  # sample only until the rest can be summed with tables of 2^cutset entries
    mean: str = "and-or"
    chains: int = 32
    confidence: float = 0.99

    def __post_init__(self) -> None:
        least = {"ibound": 1, "iterations": 1, "samples": 1, "cutset": 0, "chains": 2}
        for name, value in ((name, getattr(self, name)) for name in least):
            most = {"ibound": 40, "cutset": 24, "chains": 4096}.get(name, 10**18)
            if value is not None and not least[name] <= value <= most:
                raise UsageError(f"--{name} must lie between {least[name]} and {most:,}")
        if not (0 < self.confidence < 1 and 0 <= (self.damping or 0) < 1):
            raise UsageError("--confidence and --damping must lie between 0 and 1")
        if self.mean not in MEANS:
            raise UsageError(f"--mean must be {' or '.join(MEANS)}")


@dataclass(frozen=True, eq=False)
class Problem:
    """The factors already hold the evidence. For ``mpe`` and ``mmap``, the query is what is maximised over."""

    factors: Factors
    task: Task
    query: Scope
    joint: bool = False
    best: int = 1
    tuning: Tuning = field(default_factory=Tuning)
    # For a Bayesian network, gives each variable's own table over the states that are left, parents first.
    conditionals: Callable[[], list[Factor]] | None = None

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
    marginal_bounds: tuple[Floats, Floats] | None = None
    joint: Floats | None = None
    confidence: float | None = None
    details: dict[str, float] = field(default_factory=dict)  # the work done, and diagnostics
    explanations: "list[Explanation]" = field(default_factory=list)
