"""The method ``auto``: exact at once where that is cheap, and otherwise the portfolio."""

from collections.abc import Iterator

from gmtool.inference.exact import solve_exactly
from gmtool.inference.planning.planner import TooCostly
from gmtool.inference.problem import Problem, Solution, Task
from gmtool.stream.job import Job

_AT_ONCE = 0.6  # predicted seconds for which exact inference needs no rough answer before it
_MAXIMUM_AT_ONCE = 0.03  # less, since a search often proves an optimum much sooner than elimination would
EXACT_SECONDS = 60.0  # that it may take where there is no time limit


def auto(problem: Problem, job: Job) -> Iterator[Solution]:
    if problem.joint or problem.best > 1:
        yield solve_exactly(problem, job, 2 * (job.budget.time_limit or EXACT_SECONDS))
        return
    is_sum = problem.task in (Task.MAR, Task.PR)
    at_once = _AT_ONCE if is_sum or problem.sums_too else _MAXIMUM_AT_ONCE
    # Small steps take their time in the interpreter whatever the method, so they do not count against exact.
    steps = 2e-5 * len(problem.factors)
    try:
        yield solve_exactly(problem, job, min(at_once, job.seconds_left() / 3) + steps)
        return
    except TooCostly as refusal:
        predicted = refusal.seconds
    if is_sum:
        from gmtool.inference.portfolio import Portfolio

        yield from Portfolio(problem, job).solutions(predicted)
    else:
        from gmtool.inference.optimising import marginal_map, portfolio

        yield from (marginal_map.climb if problem.sums_too else portfolio.portfolio)(problem, job)
