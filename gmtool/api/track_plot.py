"""The plot that ``track`` writes: of the first sequence."""

from collections.abc import Sequence
from importlib.util import find_spec

import numpy as np

from gmtool import formats
from gmtool.api.series import Series
from gmtool.errors import UsageError, warn
from gmtool.formats import PathLike
from gmtool.model.dynamic import DynamicNetwork
from gmtool.model.random_field import RandomField
from gmtool.temporal.steps import Beliefs, Steps

_EXTENSIONS = (".svg", ".png", ".pdf")
_MOST_PANELS = 12
_TITLES = {"filter": "Filtered", "smooth": "Smoothed", "viterbi": "The most probable path", "forecast": "Forecast"}


def check_plot(path: PathLike) -> None:
    if formats.extension_of(path) not in _EXTENSIONS:
        raise UsageError(f"a plot's file must end in {', '.join(_EXTENSIONS)}")
    if find_spec("matplotlib") is None:
        raise UsageError("a plot needs matplotlib: pip install matplotlib")


def write_plot(
    path: PathLike,
    task: str,
    model: DynamicNetwork | RandomField,
    wanted: Sequence[int],
    series: Series,
    steps: Steps,
    beliefs: Beliefs,
    horizon: int,
) -> None:
    from gmtool.drawing.track import Band, Shares, plot_track

    if len(wanted) > _MOST_PANELS:
        warn(f"the plot shows the first {_MOST_PANELS} variables; choose others with --query")
    rows, panels = slice(int(steps.fresh[1:].argmax()) + 1), list[Band | Shares]()
    for variable in wanted[:_MOST_PANELS]:
        name, states, _ = model.variables[variable]
        if variable in beliefs.states:
            panels.append(Shares(name, states, 1.0 * (beliefs.states[variable][rows, None] == np.arange(len(states)))))
        elif states:
            panels.append(Shares(name, states, beliefs.shares[variable][rows]))
        elif isinstance(model, DynamicNetwork):
            points = {
                model.variables[v].name: steps.values[rows, model.reals.index(v)] for v in _readings(model, variable)
            }
            seen = {own: values for own, values in points.items() if not np.isnan(values).all()}
            panels.append(Band(name, beliefs.means[variable][rows], np.sqrt(beliefs.variances[variable][rows]), seen))
    which = (
        f": {series.column.name} {series.labels[0]}, of {len(series.labels):,}"
        if series.column and series.labels[1:]
        else ""
    )
    with formats.whole_file(path) as stream:
        last = rows.stop - horizon if horizon else None
        plot_track(panels, _TITLES[task] + which, last, stream, formats.extension_of(path)[1:])


def _readings(model: DynamicNetwork, variable: int) -> list[int]:
    """Return the variable, and those that are it with some noise."""
    nodes = ((v, model.step.gaussians[v]) for v in model.reals)
    return [variable, *(v for v, node in nodes if node.inputs == (variable,) and (node.table[:, :2] == (1, 0)).all())]
