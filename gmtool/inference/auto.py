"""The method ``auto``: exact at once where that is cheap, and otherwise the portfolio."""

from collections.abc import Iterator

from gmtool.inference.exact import solve_exactly
from gmtool.inference.planning.planner import TooCostly
from gmtool.inference.problem import Problem, Solution, Task
from gmtool.stream.job import Job

_AT_ONCE = 0.6  # predicted seconds for which exact inference needs no rough answer before it
EXACT_SECONDS = 60.0  # that it may take where there is no time limit


def auto(problem: Problem, job: Job) -> Iterator[Solution]:
    if problem.task in (Task.MPE, Task.MMAP) or problem.joint:
        yield solve_exactly(problem, job, 2 * (job.budget.time_limit or EXACT_SECONDS))
        return
    # Small steps take their time in the interpreter whatever the method, so they do not count against exact.
    steps = 2e-5 * len(problem.factors)
    try:
        yield solve_exactly(problem, job, min(_AT_ONCE, job.seconds_left() / 3) + steps)
    except TooCostly as refusal:
        from gmtool.inference.portfolio import Portfolio

        yield from Portfolio(problem, job).solutions(refusal.seconds)
