"""From runs to scores and a leaderboard. These depend on all the runs, since any may beat the best known value."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean, median
from typing import Any, NamedTuple

import msgspec

from gmtool.batch.journal import Run
from gmtool.batch.scoring import score
from gmtool.inference.problem import Task

# The errors within which a run counts as solved. Published values often have one decimal.
SOLVED_LOG10, SOLVED_HELLINGER = 0.05, 0.01
_TIE = 1e-6
_MAXIMA = Task.MPE, Task.MMAP
_COLUMNS = "instance task solver seed status ending score distance value reference seconds peak_bytes detail version"


class Scored(NamedTuple):
    run: Run
    reference: float | None  # None where there is no solution to compare with

    def error_of(self, value: float | None) -> float | None:
        if value is None or self.reference is None:
            return None
        return 0.0 if value == self.reference else abs(self.reference - value)

    def score_of(self, value: float | None) -> float | None:
        if self.reference is None:
            return None
        error, trivial = self.error_of(value), self.run.trivial
        if error is None or trivial is None or error == math.inf:
            return 0.0
        is_trivial_better = self.run.task in _MAXIMA and trivial > self.reference
        return score(error, 0.0 if is_trivial_better else self.error_of(trivial) or 0.0)

    @property
    def error(self) -> float | None:
        return self.error_of(self.run.value)

    @property
    def score(self) -> float | None:
        return self.score_of(self.run.value)

    @property
    def solved_after(self) -> float | None:
        """The time from which every answer was good enough to count as a solution."""
        since, tolerance = None, SOLVED_HELLINGER if self.run.task == Task.MAR else SOLVED_LOG10
        for seconds, value in self.run.trace:
            if (error := self.error_of(value)) is None or error > tolerance:
                since = None
            elif since is None:
                since = seconds
        return since if self.run.status == "ok" else None

    def as_dict(self) -> dict[str, Any]:
        fields = msgspec.structs.asdict(self.run)
        return fields | {"reference": self.reference, "distance": self.error, "score": self.score}


class Standing(NamedTuple):
    task: str
    solver: str
    score: float | None  # the mean over the runs that have a reference
    mean_rank: float | None
    runs: int
    answered: int
    solved: int
    median_error: float | None  # of the answers
    mean_seconds: float


def scored(runs: Sequence[Run]) -> list[Scored]:
    best: dict[tuple[str, str], float] = {}
    for run in (run for run in runs if run.task in _MAXIMA):
        for value in (run.reference, run.value, *(value for _, value in run.trace)):
            if value is not None:
                best[run.task, run.instance] = max(value, best.get((run.task, run.instance), value))
    return [Scored(run, best.get((run.task, run.instance), run.reference)) for run in runs]


def leaderboard(runs: Sequence[Scored]) -> list[Standing]:
    """Rank by mean score, as in 2022. The mean rank on each instance and seed is the measure of 2014."""
    rivals: dict[tuple[str, str, int], list[float]] = defaultdict(list)
    entries: dict[tuple[str, str], list[Scored]] = defaultdict(list)
    for one in runs:
        rivals[one.run.task, one.run.instance, one.run.seed].append(_badness(one))
        entries[one.run.task, one.run.solver].append(one)

    def rank(one: Scored) -> int:
        others = rivals[one.run.task, one.run.instance, one.run.seed]
        return len(others) if one.error is None else 1 + sum(other < _badness(one) - _TIE for other in others)

    standings = []
    for (task, solver), own in entries.items():
        judged = [one for one in own if one.reference is not None]
        errors = [one.error for one in judged if one.error is not None]
        standing = Standing(
            task=task,
            solver=solver,
            score=fmean(one.score or 0 for one in judged) if judged else None,
            mean_rank=fmean(map(rank, judged)) if judged else None,
            runs=len(own),
            answered=sum(one.run.status == "ok" for one in own),
            solved=sum(one.solved_after is not None for one in own),
            median_error=median(errors) if errors else None,
            mean_seconds=fmean(one.run.seconds for one in own),
        )
        standings.append(standing)
    return sorted(standings, key=lambda s: (s.task, -(s.score or 0), s.mean_rank or 0, s.mean_seconds))


def _badness(one: Scored) -> float:
    return math.inf if one.error is None else one.error


def run_rows(runs: Sequence[Scored]) -> Iterator[Sequence[object]]:
    yield (columns := _COLUMNS.split())
    for fields in map(Scored.as_dict, runs):
        yield [fields[column] for column in columns]


def shown(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.2f}" if 1 <= abs(cell) < 1e6 else f"{cell:.3g}"
    return "-" if cell is None else str(cell)
