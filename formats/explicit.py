"""What the readers of decision processes share: from listed transitions to a checked model."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from gmtool.arrays import Floats, Ints, owners
from gmtool.errors import warn
from gmtool.model.credal_sets import CredalSets
from gmtool.model.mdp import Names

from .scanner_kernel import Scanner
from .source import Source


def scanner_of(source: Source, line_comment: str) -> Scanner:
    """These files may be huge, so plain ASCII is scanned where it lies."""
    is_plain = source.encoding == "utf-8" and source.data.isascii()
    return Scanner(source.data if is_plain else source.text(), line_comment, punctuation="[],:/")


def listed_sets(starts: Ints, columns: NDArray[np.int32], low: Floats, high: Floats | None) -> CredalSets:
    if high is None:
        return CredalSets.precise(starts, columns, low)
    return CredalSets.from_intervals(starts, columns, low, high)


def distinct_actions(choice_starts: Ints, tags: NDArray[np.int32], names: list[str]) -> tuple[Names, NDArray[np.int32]]:
    """Name the choices. One with no name goes by its number in its state, and a repeated name gets ``#number``."""
    states = owners(choice_starts)
    keys = states * len(names) + tags
    vague = np.array([not name for name in names])[tags]
    if (np.diff(keys) <= 0).any():
        _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
        vague |= counts[places] > 1
    if not vague.any():
        return Names.of("action", names), tags
    numbers = (np.arange(len(tags)) - choice_starts[states] + 1) * vague  # 0 where the name will do
    codes, actions = np.unique(numbers * len(names) + tags, return_inverse=True)
    shown = []
    for number, tag in zip(*divmod(codes, len(names)), strict=True):
        prefix = f"{names[tag]}#" if names[tag] else ""
        shown.append(f"{prefix}{number - 1}" if number else names[tag])
    merged = {name: number for number, name in enumerate(dict.fromkeys(shown))}
    return Names.of("action", list(merged)), np.array([merged[name] for name in shown], np.int32)[actions]


def start_of(labels: Mapping[str, Ints], states: int, label: str) -> Floats:
    initial = np.unique(labels.get("init", np.empty(0, np.intp)))
    if len(initial) != 1:
        reading = f"{len(initial):,} states are labelled init, so the start is uniform over them"
        warn(f"{label}: {reading if len(initial) else 'no state is labelled init, so the start is state 0'}")
    start = np.zeros(states)
    start[initial if len(initial) else 0] = 1
    return start / start.sum()
