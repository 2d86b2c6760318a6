"""What a step is expected to cost. The figures were fitted on one x86-64 core; only their ratios shape a plan."""

import math
from typing import NamedTuple

NANOSECONDS_PER_STEP = 3000.0  # in the interpreter, whatever the tables' sizes
NANOSECONDS_PER_NEW_ENTRY = 6.0  # for the system to hand out memory that the process has not had before


class CostModel(NamedTuple):
    """A step takes min(loop, BLAS) nanoseconds for its arithmetic, plus a price for each entry read or written.

    Pricing the traffic is what makes a plan gather small factors first, and pass over a large table rarely.
    """

    per_operation: float = 0.45
    per_blas_operation: float = 0.045
    per_packed_entry: float = 0.7
    per_entry: float = 0.4
    per_blas_step: float = 60_000.0

    def prefers_blas(self, operations: float, read: float) -> bool:
        by_blas = operations * self.per_blas_operation + read * self.per_packed_entry + self.per_blas_step
        return by_blas < operations * self.per_operation


SUMMING = CostModel()
MAXIMISING = CostModel(per_blas_step=math.inf)
