"""All that a call of ``infer`` asks, before any name in it is resolved."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from gmtool import limits
from gmtool.api.conditions import Constraints, Likelihoods, Settings
from gmtool.errors import UsageError
from gmtool.formats import PathLike
from gmtool.inference.problem import Task, Tuning
from gmtool.model.base import Model

Intervals = Mapping[str, Sequence[float]] | Iterable[str]  # {"weight": (60, 70)}, or ["weight=60,70"]


@dataclass(frozen=True, kw_only=True)
class Asked:
    """Each field is the argument of ``infer`` of that name."""

    task: Task = Task.MAR
    evidence: Settings | None = None
    query: list[str] = field(default_factory=list)
    likelihood: Likelihoods | None = None
    do: Settings | None = None
    constraint: Constraints | None = None
    formula: str | None = None
    evidence_file: PathLike | None = None
    constraint_file: PathLike | None = None
    query_file: PathLike | None = None
    joint: bool = False
    best: int = 1
    method: str = "auto"
    quantile: Sequence[float] | None = None
    interval: Intervals | None = None
    signs: bool = False
    epsilon: float | None = None
    tuning: Tuning = field(default_factory=Tuning)
    label: str | None = None  # of the model's file

    def __post_init__(self) -> None:
        task = self.task
        if self.formula and (self.joint or task is not Task.MAR):
            raise UsageError("--formula goes with the task mar; with another task, a formula is a --constraint")
        if self.joint and task is not Task.MAR:
            raise UsageError("--joint goes with the task mar")
        if self.best != 1 and task not in (Task.MPE, Task.MMAP):
            raise UsageError("--best goes with the tasks mpe and mmap")
        if not 1 <= self.best <= limits.EXPLANATIONS:
            raise UsageError(f"--best must lie between 1 and {limits.EXPLANATIONS:,}")
        if self.query and task is Task.PR:
            raise UsageError("the task pr takes no query; give the event as evidence")
        if self.query and task is Task.MPE:
            raise UsageError("the task mpe assigns every variable; for the best states of a few, use the task mmap")

    def given(self) -> list[str]:
        """Return the names of the options, the tuning's among them, that are not at their defaults."""
        values = vars(self) | vars(self.tuning)
        return [name for name, value in values.items() if name not in ("tuning", "label") and value != _USUAL[name]]

    def allow(self, model: Model | str, *names: str) -> None:
        """Refuse every option but these. ``model`` may be the words for what they do not go with."""
        self.refuse(model, *(name for name in self.given() if name not in names))

    def refuse(self, model: Model | str, *names: str) -> None:
        for name in self.given():
            if name in names:
                option = f"--task {self.task}" if name == "task" else f"--{name.replace('_', '-')}"
                raise UsageError(f"{option} does not go with {model if isinstance(model, str) else model.described}")


_USUAL = vars(Asked()) | vars(Tuning())
