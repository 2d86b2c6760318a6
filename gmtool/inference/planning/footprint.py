"""A plan's peak memory, found by running the real elimination loop on stand-ins that only count their entries."""

from itertools import pairwise

import numpy as np

from gmtool.arrays import Floats
from gmtool.inference.elimination import collect, distribute, eliminate
from gmtool.inference.planning.plan import Plan, Step
from gmtool.model.factors import Scope

_SEGMENT_COUNTS = (2, 4, 8, 16, 40)


class _Block:
    def __init__(self, ledger: "_Ledger", entries: float) -> None:
        self.ledger, self.entries = ledger, entries
        ledger.live += entries
        ledger.peak = max(ledger.peak, ledger.live)

    def __del__(self) -> None:
        self.ledger.live -= self.entries


class _Ledger:
    """An algebra whose valuations are blocks of memory."""

    def __init__(self, plan: Plan, entries: Floats, messages: bool) -> None:
        self.live = self.peak = 0.0
        self.unit = _Block(self, 0)
        self._entries_over = {scope: float(entries[node]) for node, _, _, scope in plan.steps}
        self._messages = messages

    def contract(self, left: _Block, right: _Block, keep: Scope) -> _Block:
        return _Block(self, self._entries_over[keep])

    def reverse(self, step: Step, message: _Block, left: _Block, right: _Block) -> tuple[_Block, _Block]:
        return _Block(self, left.entries * self._messages), _Block(self, right.entries * self._messages)


def peak_entries(plan: Plan, entries: Floats, *, reverse: bool, messages: bool) -> float:
    """Return the most entries alive at once, the factors' own aside. ``messages`` are as large as their tables."""
    ledger = _Ledger(plan, entries, messages)
    leaves = dict.fromkeys(plan.leaves, ledger.unit)
    if reverse:
        for _ in distribute(plan, collect(plan, leaves, ledger), ledger, ledger.reverse, ledger.unit):
            pass
    else:
        eliminate(plan, leaves, ledger)
    return ledger.peak + messages * 2 * float(entries[plan.leaves].max(initial=0))


def checkpointed(plan: Plan, entries: Floats, room: float, worth: float, *, messages: bool) -> tuple[Plan, float]:
    """Cut a plan into segments, if the reverse pass needs that to fit or saves over ``worth`` entries by it.

    With √n segments a chain of n tables needs about 2√n of them, for one more forward pass (Binder, Murphy and
    Russell, 1997). Return the plan with its peak.
    """
    steps = plan.steps
    made = np.cumsum(entries[[step[0] for step in steps]])

    def cut_into(count: int) -> tuple[Plan, float]:
        cuts = sorted({0, len(steps), *np.searchsorted(made, made[-1] * np.arange(1, count) / count).tolist()})
        candidate = plan._replace(segments=[steps[start:stop] for start, stop in pairwise(cuts)])
        return candidate, peak_entries(candidate, entries, reverse=True, messages=messages)

    whole = cut_into(1)
    if whole[1] <= min(room, worth):
        return whole
    least = min(map(cut_into, _SEGMENT_COUNTS), key=lambda pair: pair[1])
    return whole if whole[1] <= min(room, least[1] + worth) else least
