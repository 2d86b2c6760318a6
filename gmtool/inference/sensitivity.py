"""One-way sensitivity analysis: moving one entry of a table, and finding where the best policy changes.

When a probability moves, the others of its row keep their proportions (Laskey, 1995, "Sensitivity analysis for
probability assessments in Bayesian networks").
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

import numpy as np

from gmtool.arrays import Floats

Policy = TypeVar("Policy")

STEP = 0.1  # by which a probability is moved each way; a utility moves by this share of its table's range
_EDGE = 1e-9  # a probability stays so far from 0 and 1, where evidence may become impossible
_REACH = 100.0  # a utility's thresholds are sought within so many times the range of the total
_SAME = 1e-10


class Entry(NamedTuple):
    node: int
    place: int  # in the flat table
    value: float
    derivative: float
    is_probability: bool
    step: float

    @property
    def ends(self) -> tuple[float, float]:
        """The entry moved one step each way."""
        return self._within(self.value - self.step), self._within(self.value + self.step)

    def limits(self, span: float) -> tuple[float, float]:
        """Return how far the entry may go, when the utilities range over ``span``."""
        reach = 1.0 if self.is_probability else _REACH * (span or 1.0)
        return self._within(self.value - reach), self._within(self.value + reach)

    def _within(self, value: float) -> float:
        return min(max(value, min(_EDGE, self.value)), max(1 - _EDGE, self.value)) if self.is_probability else value


class Effect(NamedTuple):
    entry: Entry
    values: tuple[float, float]  # the answer at the entry's ends
    thresholds: tuple[float | None, float | None]  # the nearest below and above at which the best policy changes


def probability_entries(node: int, table: Floats, partials: Floats, most: int) -> list[Entry]:
    """Return a table's most telling entries, from the partial derivatives that move each entry alone."""
    if (states := table.shape[-1]) == 1:
        return []

    def others(terms: Floats) -> Floats:  # with no subtraction, which would lose a small remainder
        before, after = np.zeros_like(terms), np.zeros_like(terms)
        before[..., 1:], after[..., :-1] = terms[..., :-1].cumsum(-1), terms[..., :0:-1].cumsum(-1)[..., ::-1]
        return before + after

    rest, evenly = others(table), others(partials) / (states - 1)
    derivatives = partials - np.divide(others(table * partials), rest, out=evenly, where=rest > 0)
    free = (table > 0) | (states == 2)
    derivatives[free & (free.cumsum(-1) == 2) & (free.sum(-1, keepdims=True) == 2)] = 0  # these mirror the first of two
    return _largest(node, table, derivatives, True, STEP, most)


def utility_entries(node: int, table: Floats, derivatives: Floats, most: int) -> list[Entry]:
    return _largest(node, table, derivatives, False, STEP * float(np.ptp(table) or np.abs(table).max()), most)


def _largest(
    node: int, table: Floats, derivatives: Floats, is_probability: bool, step: float, most: int
) -> list[Entry]:
    values, slopes = np.ravel(table), np.ravel(derivatives)
    places = np.argsort(-np.abs(slopes), kind="stable")[:most].tolist()
    return [Entry(node, at, float(values[at]), float(slopes[at]), is_probability, step) for at in places if slopes[at]]


def ranked(entries: Iterable[Entry], most: int) -> list[Entry]:
    """Rank by the change that one step makes to first order, which puts probabilities and utilities on one scale."""
    ordered = sorted(entries, key=lambda entry: -abs(entry.derivative * entry.step))[:most]
    return [e for e in ordered if abs(e.derivative * e.step) > 1e-13 * abs(ordered[0].derivative * ordered[0].step)]


def moved(table: Floats, entry: Entry, value: float) -> Floats:
    """Return the table with the entry set to this value."""
    result = np.array(table)
    if entry.is_probability:
        row, state = divmod(entry.place, table.shape[-1])
        shares = result.reshape(-1, table.shape[-1])[row]
        shares[state] = 0
        if not shares.any():
            shares[np.arange(len(shares)) != state] = 1
        shares *= (1 - value) / shares.sum()
    result.flat[entry.place] = value
    return result


def effect(
    entry: Entry,
    span: float,
    policy: Policy,
    solve: Callable[[float], tuple[float, Policy]],
    worth: Callable[[Policy, float], float],
) -> Effect:
    """Find an entry's effect, given the best value and policy, and any policy's worth, as functions of the entry.

    Any two policies cross at most once as the entry moves. So the policy that is best at the far end crosses the
    present one beyond the threshold or at it, and the search goes on from that crossing until nothing is better there.
    """

    def threshold(far: float) -> float | None:
        found = None
        while True:
            best, rival = solve(far)
            if best - worth(policy, far) <= _SAME * max(abs(best), abs(entry.derivative * entry.step)):
                return found
            if (found := _crossing(lambda at: worth(rival, at) - worth(policy, at), entry.value, far)) == far:  # noqa: B023
                return found
            far = found

    (low, high), (least, most) = entry.ends, entry.limits(span)
    return Effect(entry, (solve(low)[0], solve(high)[0]), (threshold(least), threshold(most)))


def _crossing(lead: Callable[[float], float], near: float, far: float) -> float:
    from scipy.optimize import brentq

    if lead(near) >= 0:
        return near
    return float(brentq(lead, near, far, xtol=1e-14, disp=False)) if lead(far) > 0 else far
