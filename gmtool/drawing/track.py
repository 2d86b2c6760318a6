"""A track with its uncertainty, through matplotlib."""

from collections.abc import Mapping, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gmtool.arrays import Floats

_MOST_POINTS = 4000
_MOST_LABELS = 25
_LONGEST = 40  # characters of a label
_BLUE, _INK = "#3d7dca", "#2f3b4a"


class Band(NamedTuple):
    name: str
    means: Floats
    deviations: Floats
    observed: Mapping[str, Floats]


class Shares(NamedTuple):
    name: str
    states: Sequence[str]
    shares: Floats  # [step, state]


def plot_track(panels: Sequence[Band | Shares], title: str, last: int | None, stream: BinaryIO, format: str) -> None:
    """Draw a panel for each variable. A forecast starts after the step ``last``."""
    length = len(panels[0][2])
    steps = np.unique(np.linspace(0, length - 1, _MOST_POINTS).round().astype(np.intp))
    heights = [2.0 if isinstance(one, Band) else 0.5 + 0.2 * min(len(one.states), _MOST_LABELS) for one in panels]
    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(9, 0.9 + sum(heights)), layout="constrained")
        figure.suptitle(_plain(title, 100))
        for axes, panel in zip(
            figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0], panels, strict=True
        ):
            _band(axes, panel, steps) if isinstance(panel, Band) else _shares(axes, panel, steps)
            axes.set_ylabel(_plain(panel.name))
            axes.spines[["top", "right"]].set_visible(False)
            if last is not None:
                axes.axvline(last + 0.5, color="#d1495b", linestyle="--", linewidth=1)
        axes.set(xlabel="step", xlim=(0.5, length + 0.5))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        figure.align_ylabels()
        figure.savefig(stream, format=format, dpi=144)


def _band(axes: Axes, band: Band, steps: np.ndarray) -> None:
    is_known = np.isfinite(band.deviations[steps])
    means, reach = np.where(is_known, band.means[steps], np.nan), 1.96 * np.where(is_known, band.deviations[steps], 0)
    marks = [
        *axes.plot(steps + 1, means, color=_BLUE, linewidth=1.5),
        axes.fill_between(steps + 1, means - reach, means + reach, color=_BLUE, alpha=0.25, linewidth=0),
        *(axes.plot(steps + 1, values[steps], ".", color=_INK, markersize=3)[0] for values in band.observed.values()),
    ]
    labels = ["mean", "± 1.96 sd", *map(_plain, band.observed)]
    axes.legend(marks, labels, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def _shares(axes: Axes, panel: Shares, steps: np.ndarray) -> None:
    count, extent = len(panel.states), (0.5, len(panel.shares) + 0.5, len(panel.states) - 0.5, -0.5)
    shares = panel.shares[steps].T
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest", extent=extent)
    shown = range(0, count, -(-count // _MOST_LABELS))
    axes.set_yticks(shown, [_plain(panel.states[state]) for state in shown])
    axes.figure.colorbar(image, cax=axes.inset_axes((1.02, 0, 0.015, 1)), ticks=(0, 1), label="probability")


def _plain(text: str, longest: int = _LONGEST) -> str:
    return "".join(c if c.isprintable() else "\ufffd" for c in text[:longest])
