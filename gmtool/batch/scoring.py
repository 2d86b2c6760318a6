"""Reading a solver's result file, and judging it by the UAI competitions' measures. Logarithms are to base ten."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gmtool.arrays import Flags, Floats, log, normalised_rows, row_sums
from gmtool.errors import ImpossibleEvidence, InputError, quoted
from gmtool.inference.problem import Task
from gmtool.inference.simplify import simplify
from gmtool.inference.sums import log_partition
from gmtool.model.factors import Factors, Scope
from gmtool.stream.budget import Budget
from gmtool.stream.driver import drive
from gmtool.stream.job import Job

CHECK_SECONDS = 60.0  # for the exact sum that gives a marginal MAP assignment its value
_LN10 = math.log(10)
_ROUNDING = 1e-6  # an error below this is none
_ROW_SLACK = 0.01  # by which printed marginals may miss a sum of one
_HEADERS = {Task.PR: ("PR",), Task.MAR: ("MAR",), Task.MPE: ("MPE", "MAP"), Task.MMAP: ("MMAP",)}


def score(error: float, trivial_error: float) -> float:
    """Return max(0, 100·(1 − error / trivial error)), the measure of UAI 2022."""
    if error <= _ROUNDING:
        return 100.0
    return max(0.0, 100 * (1 - error / trivial_error)) if trivial_error > _ROUNDING else 0.0


@dataclass(frozen=True, eq=False)
class Judge:
    task: Task
    factors: Factors
    observed: Mapping[int, int]
    query: Scope

    def read(self, text: str) -> float | Floats:
        """Return log Z, the marginals, or the assignment's own log value, whatever the solver says that is.

        The last whole answer counts, since a solver may be killed while it appends one.
        """
        header, *words = text.split() or [""]
        if header.upper() not in _HEADERS[self.task]:
            raise InputError(f"the result starts with {quoted(header)}, not with {self.task.upper()}")
        *earlier, last = (block.split() for block in " ".join(words).split("-BEGIN-"))
        for block in (last, *reversed(earlier)):
            if len(block) == self._length + 1 and block[0] == "1":  # the 2010 form counts its cases first
                block = block[1:]
            if len(block) == self._length:
                return self._meaning(block)
        raise InputError(f"the result has {len(last):,} numbers, and this instance needs {self._length:,}")

    @property
    def _length(self) -> int:
        count, states = len(self.factors.sizes), int(self.factors.sizes.sum())
        return 1 + {Task.PR: 0, Task.MAR: count + states, Task.MPE: count, Task.MMAP: 2 * len(self.query)}[self.task]

    def _meaning(self, words: list[str]) -> float | Floats:
        try:
            numbers = np.array(words, np.float64)
        except ValueError:
            raise InputError("the result holds a word that is not a number") from None
        if self.task is Task.PR and numbers[0] < math.inf:
            return float(numbers[0])
        if not np.isfinite(numbers).all():
            raise InputError("the result holds a number that is not finite")
        if self.task is Task.MAR:
            return self._marginals(numbers[1:])
        variables = np.arange(len(self.factors.sizes)) if self.task is Task.MPE else numbers[1::2]
        states = numbers[1:] if self.task is Task.MPE else numbers[2::2]
        if self.task is Task.MMAP and sorted(variables.tolist()) != sorted(self.query):
            raise InputError("the result does not assign the query's variables")
        if ((states < 0) | (states % 1 != 0) | (states >= self.factors.sizes[variables.astype(np.intp)])).any():
            raise InputError("the result gives a variable a state that it does not have")
        return self._log_value(dict(zip(map(int, variables), map(int, states), strict=True)))

    def _marginals(self, numbers: Floats) -> Floats:
        starts = self.factors.state_starts
        heads = starts[:-1] + np.arange(len(self.factors.sizes))
        shares = np.delete(numbers, heads)
        if not np.array_equal(numbers[heads], self.factors.sizes):
            raise InputError("the result's numbers of states are not the model's")
        if shares.min(initial=0) < 0 or (np.abs(row_sums(shares, starts) - 1)[self._is_free] > _ROW_SLACK).any():
            raise InputError("the result's marginals are not distributions")
        return normalised_rows(shares + 1e-300, starts)

    def _log_value(self, assignment: dict[int, int]) -> float:
        if any(assignment.get(variable, state) != state for variable, state in self.observed.items()):
            raise InputError("the assignment contradicts the evidence")
        key = tuple(sorted(assignment.items()))
        if key not in self._values:
            self._values[key] = self._evaluated({**self.observed, **assignment}) / _LN10
        return self._values[key]

    @cached_property
    def _values(self) -> dict[tuple[tuple[int, int], ...], float]:
        return {}

    def _evaluated(self, fixed: dict[int, int]) -> float:
        if len(fixed) == len(self.factors.sizes):
            return math.fsum(log(np.array([table[tuple(fixed[v] for v in scope)] for scope, table in self.factors])))

        def solve(job: Job) -> Iterator[float]:
            try:
                rest = simplify(self.factors, fixed, needed=np.zeros(len(self.factors.sizes), np.bool_))
                yield log_partition(rest.factors, job, CHECK_SECONDS)
            except ImpossibleEvidence:
                yield -math.inf

        return drive(solve, Budget(CHECK_SECONDS, threads=1), lambda log_value: log_value)

    @cached_property
    def _is_free(self) -> Flags:
        return ~np.isin(np.arange(len(self.factors.sizes)), list(self.observed))

    def distance(self, marginals: Floats, truth: Floats) -> float:
        """Return the mean Hellinger distance, √(½ Σ (√p − √q)²), over the variables that are not observed."""
        squares = row_sums((np.sqrt(marginals) - np.sqrt(truth)) ** 2, self.factors.state_starts)[self._is_free]
        return float(np.sqrt(squares / 2).mean()) if len(squares) else 0.0

    def trivial(self) -> float | Floats:
        """Return what a solver that ignores the model's structure would: the answer that scores zero.

        For ``mar`` that is uniform. For ``pr``, each factor is replaced by its mean. For ``mpe`` and ``mmap`` it is the
        expected log value of a random assignment that avoids each factor's zeros.
        """
        sizes = self.factors.sizes
        if self.task is Task.MAR:
            return np.repeat(1 / sizes, sizes)
        summed = self._is_free & (self.task is not Task.MPE) & ~np.isin(np.arange(len(sizes)), self.query)
        total = float(np.log(sizes[summed]).sum())
        for scope, table in self.factors:
            entries = np.ravel(table[tuple(self.observed.get(v, slice(None)) for v in scope)])
            if not (top := entries.max()):
                return -math.inf
            scaled = entries / top
            is_sum = self.task is Task.PR
            total += math.log(top) + (math.log(scaled.mean()) if is_sum else np.log(scaled[scaled > 0]).mean())
        return float(total) / _LN10
