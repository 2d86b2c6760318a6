"""Tornado plots, through matplotlib."""

from collections.abc import Iterable
from typing import BinaryIO, NamedTuple

from matplotlib.figure import Figure

_MOST_BARS = 50
_LONGEST = 100  # characters of a label


class Swing(NamedTuple):
    label: str
    lowered: float  # the answer when the entry is at its low end
    raised: float


def plot_tornado(swings: Iterable[Swing], base: float, axis: str, stream: BinaryIO, format: str) -> None:
    """Draw a bar from the base to each end of each swing, the widest at the top."""
    shown = sorted(swings, key=lambda swing: max(base, *swing[1:]) - min(base, *swing[1:]))[-_MOST_BARS:]
    figure = Figure(figsize=(6, 1 + 0.32 * len(shown)))
    axes, rows = figure.subplots(), range(len(shown))
    axes.use_sticky_edges = False
    axes.barh(rows, [swing.lowered - base for swing in shown], left=base, color="#3d7dca", label="entry lowered")
    axes.barh(rows, [swing.raised - base for swing in shown], 0.55, left=base, color="#d1495b", label="entry raised")
    labels = ["".join(c if c.isprintable() else "\ufffd" for c in swing.label[:_LONGEST]) for swing in shown]
    axes.set_yticks(rows, labels, parse_math=False)
    axes.axvline(base, color="#2f3b4a", linewidth=1)
    axes.set_xlabel(axis)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    figure.savefig(stream, format=format, bbox_inches="tight", dpi=144)
