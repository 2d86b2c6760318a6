"""A hybrid network applied to rows, for ``predict`` and ``learn``."""

from collections.abc import Sequence
from typing import Any

from gmtool.api.hybrid_conditions import HybridConditions
from gmtool.api.rows import Dialect, Rows
from gmtool.hybrid import prediction
from gmtool.hybrid.cells import RealCells
from gmtool.hybrid.mixtures import check_levels
from gmtool.hybrid.questions import Setting
from gmtool.model.data import Data
from gmtool.model.hybrid import HybridNetwork
from gmtool.stream.job import Job


def setting_of(network: HybridNetwork) -> Setting:
    """Return the network with its own constraints."""
    return HybridConditions.of(network).setting


def real_cells(dialect: Dialect, rows: Rows, threads: int | None) -> RealCells:
    if isinstance(rows, Data) and dialect.weights is None:
        return RealCells.of_data(rows)
    return RealCells.of(dialect.cells(rows, threads))


def regression(setting: Setting, rows: Data, target: int, levels: Sequence[float], job: Job) -> dict[str, Any]:
    """Return the fields of the answer."""
    check_levels(levels)
    means, variances, *quantiles = prediction.regression(setting, rows, target, levels, job)
    return {
        "task": "regression",
        "target": rows.variables[target].name,
        "means": means,
        "variances": variances,
        "quantiles": dict(zip((repr(float(level)) for level in levels), quantiles, strict=True)),
        "assessment": prediction.error_figures(rows.values([target])[0], means, rows.row_weights) or None,
    }
