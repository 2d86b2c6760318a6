"""The options of ``track``, checked against each other."""

from dataclasses import dataclass

from gmtool.api.names import Names
from gmtool.api.rows import Dialect
from gmtool.api.series import Columns
from gmtool.errors import UsageError, require_one_of
from gmtool.formats import PathLike
from gmtool.temporal.engines import METHODS

TASKS = ("filter", "smooth", "viterbi", "forecast")
_MOST = {"horizon": 10_000_000, "particles": 1_000_000, "lag": 10_000}


@dataclass(frozen=True, kw_only=True)
class Question(Dialect):
    """Each field is the command's option of that name."""

    task: str = "filter"
    query: Names = None
    columns: Names = None
    sequence: str | None = None
    keep: Names = None
    horizon: int | None = None
    method: str = "auto"
    particles: int | None = None
    lag: int | None = None
    plot: PathLike | None = None

    def __post_init__(self) -> None:
        require_one_of(TASKS, self.task, "task")
        require_one_of(METHODS, self.method, "method")
        for name, most in _MOST.items():
            if (value := getattr(self, name)) is not None and not 1 <= value <= most:
                raise UsageError(f"--{name} must lie between 1 and {most:,}")
        clashes = (
            (self.horizon and self.task != "forecast", "--horizon goes with the task forecast"),
            (self.lag and self.task != "smooth", "--lag goes with the task smooth"),
            (self.keep and self.task == "forecast", "the future has no rows for --keep to copy"),
            ((self.particles or self.lag) and self.method == "exact", "--particles and --lag go with particles"),
            (self.weights, "the steps of a sequence have no weights"),
        )
        if clash := next((message for is_wrong, message in clashes if is_wrong), None):
            raise UsageError(clash)
        if self.plot is not None:
            from gmtool.api.track_plot import check_plot

            check_plot(self.plot)

    def streams(self, data: Columns) -> bool:
        return isinstance(data, str) and data == "-" and self.task == "filter" and self.plot is None
