"""The Gaussian valuation algebra.

A valuation is a system of linear equations with noise: the square-root information form (Bierman, 1977), with exact
equations for variances of zero. Combining stacks two systems, and integrating a variable out rotates them until one
equation holds it, which is dropped. Nothing is squared or inverted, so tiny variances and large means lose no digits.
Exact equations are weighed as the limit of equal, vanishing variances.
"""

from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats
from gmtool.hybrid.equations_kernel import reduced, solved
from gmtool.inference.planning.plan import Step
from gmtool.model.factors import Scope

SOFT = -1.0


class Equations(NamedTuple):
    scope: Scope
    rows: Floats  # [case, equation, variables + 2], as the kernel describes


class Gaussians:
    """The algebra for a number of cases. The valuations' constant factors are gathered in ``weights``."""

    def __init__(self, cases: int) -> None:
        self.weights = np.zeros((2, cases))  # the logarithm of the density, and how many exact equations it rests on
        self.unit = self.vacuous(())

    def vacuous(self, scope: Scope) -> Equations:
        return Equations(scope, np.empty((self.weights.shape[1], 0, len(scope) + 2)))

    def contract(self, left: Equations, right: Equations, keep: Scope) -> Equations:
        """Cost: O(m·n²) for each case, with m equations in n variables."""
        scope = _ending_with(keep, left, right)
        return Equations(keep, self._reduced(left, right, scope, len(scope) - len(keep)))

    def reverse(self, _: Step, message: Equations, left: Equations, right: Equations) -> tuple[Equations, Equations]:
        """Tell each input what all the other valuations say of its variables (Shenoy and Shafer, 1990)."""

        def towards(own: Equations, other: Equations) -> Equations:
            if not own.scope:
                return self.unit
            shared = {*message.scope, *other.scope}
            return self.contract(message, other, tuple(filter(shared.__contains__, own.scope)))

        return towards(left, right), towards(right, left)

    def posterior(self, left: Equations, right: Equations, keep: Scope) -> Floats:
        """Return L and m, side by side for each case, such that the kept variables are m + L·N(0, I)."""
        return solved(self.contract(left, right, keep).rows)

    def draw(
        self, step: Step, drawn: dict[int, Floats], left: Equations, right: Equations, random: np.random.Generator
    ) -> None:
        """Draw the variables that a step dropped, given those that it kept."""
        scope = _ending_with(step[3], left, right)
        if dropped := len(scope) - len(step[3]):
            rows = self._reduced(left, right, scope, 0)
            for at in reversed(range(dropped)):
                side = rows[:, at, -2] + (rows[:, at, -1] < 0) * random.standard_normal(len(rows))
                for later in range(at + 1, len(scope)):
                    side -= rows[:, at, later] * drawn[scope[later]]
                drawn[scope[at]] = side / rows[:, at, at]

    def _reduced(self, left: Equations, right: Equations, scope: Scope, dropped: int) -> Floats:
        places = {variable: place for place, variable in enumerate(scope)}
        columns = [places[variable] for variable in left.scope + right.scope]
        return reduced(left.rows, right.rows, columns, len(scope), dropped, self.weights)


def _ending_with(keep: Scope, left: Equations, right: Equations) -> Scope:
    return (*{*left.scope, *right.scope}.difference(keep), *keep)
