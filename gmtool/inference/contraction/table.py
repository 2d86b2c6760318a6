"""A dense table that cannot underflow."""

import math
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from gmtool.arrays import Floats, Ints, log
from gmtool.inference.contraction.nest_kernel import extremes
from gmtool.model.factors import Factors, Scope

LN2 = math.log(2)
# The exponents between which products are safe. The gap to 1023 leaves room for a sum of 2⁶⁴ terms.
LOWEST, HIGHEST = -1020.0, 955.0


class Table:
    """The function 2^shift · values, or 2^shift · exp(values) once it is ``logarithmic``.

    The entries above zero lie between 2^low and 2^high. These bounds are carried from step to step, so a table is
    looked at only when they say that a product might leave a float's range. Such a look may change the form of the
    table in place, but never the function.
    """

    __slots__ = ("high", "logarithmic", "low", "scope", "shift", "values")

    def __init__(
        self,
        scope: Scope,
        values: Floats,
        shift: float = 0.0,
        low: float = -math.inf,
        high: float = math.inf,
        logarithmic: bool = False,
    ) -> None:
        self.scope, self.values = scope, values  # flat; the scope's last variable changes fastest
        self.shift, self.low, self.high, self.logarithmic = shift, low, high, logarithmic

    def logs(self) -> Floats:
        """Return the function's natural logarithms, as a new array."""
        return (self.values if self.logarithmic else log(self.values)) + self.shift * LN2

    def log_value(self) -> float:
        """Return the natural logarithm of a table over no variables."""
        value = float(self.values[0])
        return (value if self.logarithmic else math.log(value) if value else -math.inf) + self.shift * LN2

    def proportions(self) -> Floats:
        """Return the entries up to a common factor, such that their sum is a float."""
        return np.exp(self.values - max(self.values.max(), -1e300)) if self.logarithmic else self.values

    def ordered(self, values: Floats, scope: Scope, sizes: Ints) -> Floats:
        """Return entries that are laid out as this table's, with an axis for each variable of ``scope``."""
        shaped = values.reshape([sizes[variable] for variable in self.scope])
        return shaped.transpose([self.scope.index(variable) for variable in scope])

    def restricted(self, states: Mapping[int, int], sizes: Ints) -> "Table":
        """Return the slice in which some variables have only the given state. Their axes stay, with length one."""
        index = tuple(slice(states[v], states[v] + 1) if v in states else slice(None) for v in self.scope)
        values = self.values.reshape([sizes[variable] for variable in self.scope])[index].flatten()
        return Table(self.scope, values, self.shift, self.low, self.high, self.logarithmic)

    def powered(self, exponent: float) -> "Table":
        """Return the function to a power. Zero stays zero, whatever the power: that is how 0 / 0 is taken."""
        if exponent == 1:
            return self
        if not self.logarithmic and max(-self.low, self.high) * abs(exponent) > HIGHEST:
            self.measure()
            if (self.high - self.low + 2) * abs(exponent) > 2 * HIGHEST:
                self.make_logarithmic()
            else:
                self.lift(round(-(self.low + self.high) / 2))
        if self.logarithmic:
            values = np.where(self.values > -math.inf, self.values * exponent, -math.inf)
            return Table(self.scope, values, self.shift * exponent, logarithmic=True)
        with np.errstate(divide="ignore"):
            values = self.values**exponent
        if exponent < 0:
            values[self.values == 0] = 0
        low, high = sorted((self.low * exponent, self.high * exponent))
        return Table(self.scope, values, self.shift * exponent, low, high)

    def make_logarithmic(self) -> None:
        if not self.logarithmic:
            with np.errstate(divide="ignore"):
                np.log(self.values, out=self.values)
            self.logarithmic = True
        self.low, self.high = -math.inf, math.inf

    def make_plain_logarithms(self) -> None:
        """Make the table logarithmic, with no scale beside it."""
        self.make_logarithmic()
        self.values += self.shift * LN2
        self.shift = 0.0

    def measure(self) -> None:
        least, greatest = extremes(self.values, -math.inf if self.logarithmic else 0.0)
        if least > greatest:
            self.low = self.high = 0.0
        elif self.logarithmic:
            self.low, self.high = least / LN2, greatest / LN2
        else:
            self.low, self.high = math.log2(least), math.log2(greatest)

    def lift(self, exponent: int) -> None:
        """Make the table linear, with its entries multiplied by 2^exponent and its scale divided by that."""
        if self.logarithmic:
            self.values += exponent * LN2
            np.exp(self.values, out=self.values)
        else:
            for part in [exponent] if abs(exponent) < 1000 else [exponent // 2, exponent - exponent // 2]:
                self.values *= 2.0**part
        self.shift, self.low, self.high = self.shift - exponent, self.low + exponent, self.high + exponent
        self.logarithmic = False


def reconcile(one: Table, other: Table) -> None:
    """Rescale two tables so that their product is within a float's range, or make both logarithmic if none is.

    One scale for a table is not always enough: a thousand observations for one class and then a thousand for the
    other span more than a float does. Logarithms are some thirty times slower, so they are used only there.
    """
    small, large = sorted((one, other), key=lambda table: len(table.values))
    small.measure()
    large.measure()
    if small.high - small.low + large.high - large.low > HIGHEST - LOWEST - 4:
        small.make_logarithmic()
        large.make_logarithmic()
        return
    middle = (HIGHEST + LOWEST) / 2
    needed = round(middle - (small.low + small.high + large.low + large.high) / 2)
    if large.logarithmic or not LOWEST < small.low + needed <= small.high + needed < HIGHEST or large.low < LOWEST:
        own = round(middle - (large.low + large.high) / 2)
        large.lift(own)
        needed -= own
    small.lift(needed)


def linear_tables(factors: Factors) -> list[Table]:
    """Return the factors as tables of their own, with their bounds known."""
    values, starts = factors.values.copy(), factors.table_starts
    if not len(factors):
        return []
    highest = np.maximum(np.maximum.reduceat(values, starts[:-1]), 5e-324)
    lowest = np.minimum(np.minimum.reduceat(np.where(values > 0, values, np.inf), starts[:-1]), highest)
    rows = zip(
        factors.scopes, pairwise(starts.tolist()), np.log2(lowest).tolist(), np.log2(highest).tolist(), strict=True
    )
    return [Table(scope, values[start:stop], 0.0, low, high) for scope, (start, stop), low, high in rows]


def logarithmic_tables(factors: Factors) -> list[Table]:
    values = log(factors.values)
    rows = zip(factors.scopes, pairwise(factors.table_starts.tolist()), strict=True)
    return [Table(scope, values[start:stop], logarithmic=True) for scope, (start, stop) in rows]
