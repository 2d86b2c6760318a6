"""The method ``auto``."""

from collections.abc import Iterator

from gmtool.inference.exact import solve_exactly
from gmtool.inference.problem import Problem, Solution
from gmtool.stream.job import Job


def auto(problem: Problem, job: Job) -> Iterator[Solution]:
    yield solve_exactly(problem, job, 2 * (job.budget.time_limit or 60))
