"""The reverse of a max-product step: given the states that it kept, choose those that it eliminated."""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t as intp, double

from gmtool.arrays import Ints

_MOST_AXES = 256
_NOTHING = cython.declare(double, -np.inf)


@cython.final
@cython.cclass
class Chooser:
    """Numbers the combinations of a step's eliminated variables, and ranks them by score, then by number."""

    sizes: intp[::1]
    assignment: intp[::1]  # -1 where nothing is chosen yet
    count: intp
    variable: intp[::1]
    digit: intp[::1]
    strides: intp[:, ::1]
    starts: intp[::1]

    def __init__(self, sizes: Ints, assignment: Ints) -> None:
        self.sizes, self.assignment = sizes, assignment
        self.variable, self.digit = np.zeros((2, _MOST_AXES), np.intp)
        self.strides, self.starts = np.zeros((2, _MOST_AXES), np.intp), np.zeros(2, np.intp)

    def focus(self, left: tuple[int, ...], right: tuple[int, ...]) -> bool:
        """Turn to a step with inputs over these scopes, and return whether it has anything to choose."""
        self.count = 0
        for side in range(2):
            scope = right if side else left
            stride: intp = 1
            self.starts[side] = 0
            for index in range(len(scope) - 1, -1, -1):
                variable: intp = scope[index]
                if self.assignment[variable] >= 0:
                    self.starts[side] += self.assignment[variable] * stride
                else:
                    self.strides[side, self._axis(variable)] = stride
                stride *= self.sizes[variable]
        return bool(self.count)

    @cython.cfunc
    def _axis(self, variable: intp) -> intp:
        for axis in range(self.count):
            if self.variable[axis] == variable:
                return axis
        self.variable[self.count] = variable
        self.strides[0, self.count] = self.strides[1, self.count] = 0
        self.count += 1
        return self.count - 1

    def best_after(self, left: double[::1], right: double[::1], ceiling: double, taken: intp) -> tuple[float, int]:
        """Return the score and number of the best combination that ranks below (ceiling, taken), or -inf and -1."""
        left_at: intp = self.starts[0]
        right_at: intp = self.starts[1]
        number: intp = 0
        best: double = _NOTHING
        choice: intp = -1
        axis: intp = 0
        with cython.nogil:
            while axis < self.count:
                score = left[left_at] + right[right_at]
                if score > best and (score < ceiling or (score == ceiling and number > taken)):
                    best, choice = score, number
                number, axis = number + 1, 0
                while axis < self.count and self.digit[axis] == self.sizes[self.variable[axis]] - 1:
                    left_at -= self.digit[axis] * self.strides[0, axis]
                    right_at -= self.digit[axis] * self.strides[1, axis]
                    self.digit[axis], axis = 0, axis + 1
                if axis < self.count:
                    self.digit[axis] += 1
                    left_at, right_at = left_at + self.strides[0, axis], right_at + self.strides[1, axis]
        return float(best), int(choice)

    def choose(self, number: intp) -> None:
        for axis in range(self.count):
            self.assignment[self.variable[axis]] = number % self.sizes[self.variable[axis]]
            number //= self.sizes[self.variable[axis]]
