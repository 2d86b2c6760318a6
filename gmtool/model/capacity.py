"""A lower probability that is 2-monotone: v(A ∪ B) + v(A ∩ B) ≥ v(A) + v(B). Every belief function is one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from gmtool.arrays import Floats
from gmtool.errors import InputError, quoted
from gmtool.model.base import Model
from gmtool.model.belief import Frame

MOST_HYPOTHESES = 16
ROUNDING = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class Capacity(Model):
    kind = "belief-functions"
    command = "belief"

    frame: Frame
    typed: Mapping[str, float]  # a set that is left out has 0, and the whole frame has 1
    name: str = ""
    lower: Floats = field(init=False)  # by the set's bits

    def __post_init__(self) -> None:
        if self.frame.size > MOST_HYPOTHESES:
            raise InputError(f"a capacity may be over at most {MOST_HYPOTHESES} hypotheses")
        lower = np.full(1 << self.frame.size, np.nan)
        for text, value in self.typed.items():
            if not np.isnan(lower[bits := self.frame.subset(text)]):
                raise InputError(f"{quoted(text)} is the same set as an earlier one")
            if not (bits == len(lower) - 1) <= value <= 1:
                raise InputError(f"the capacity of {quoted(text)} must lie between 0 and 1, and be 1 for the frame")
            lower[bits] = value
        lower[-1] = 1
        object.__setattr__(self, "lower", np.nan_to_num(lower))
        self._check_two_monotone()

    def _check_two_monotone(self) -> None:
        """It is enough to compare the sets that add one hypothesis each to the same set."""
        lower, sets = self.lower, np.arange(len(self.lower))
        for a, b in combinations(1 << np.arange(self.frame.size), 2):
            rest = sets[sets & (a | b) == 0]
            if len(wrong := rest[lower[rest | a | b] + lower[rest] < lower[rest | a] + lower[rest | b] - ROUNDING]):
                one, other = (self._written(wrong[0] | bit) for bit in (a, b))
                cause = f"{one} and {other} have more together than their union and their intersection"
                raise InputError(f"the capacity is not 2-monotone: {cause}; a set that is left out has 0")

    def _written(self, bits: int) -> str:
        return quoted(", ".join(name for at, name in enumerate(self.frame.variable.states) if bits >> at & 1))

    def facts(self) -> dict[str, Any]:
        return {"variables": 1, "most_states": self.frame.size, "sets": len(self.typed)}

    @property
    def described(self) -> str:
        return "a capacity"

    def __repr__(self) -> str:
        return f"<capacity over {self.frame.size} hypotheses>"
