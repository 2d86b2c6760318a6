"""The method ``exact``: every task by elimination."""

from collections.abc import Iterator
from functools import partial

from gmtool.errors import ImpossibleEvidence
from gmtool.inference import sums
from gmtool.inference.problem import Problem, Solution, Task
from gmtool.stream.answer import Guarantee
from gmtool.stream.job import Job

_A_WEEK = 7 * 86_400.0
_BENEFIT_OF_THE_DOUBT = 3  # a prediction may be off by this factor, so only a worse one is refused


def exact(problem: Problem, job: Job) -> Iterator[Solution]:
    yield solve_exactly(problem, job, min(_BENEFIT_OF_THE_DOUBT * job.threads * job.time_limit, _A_WEEK))


def solve_exactly(problem: Problem, job: Job, patience: float) -> Solution:
    """Solve the problem, unless that is predicted to take over ``patience`` seconds on one thread."""
    factors, solution = problem.factors, partial(Solution, "exact", Guarantee.EXACT)
    if problem.task is Task.PR:
        log_z = sums.log_partition(factors, job, patience)
        return solution(log_z, log_z, log_z)
    if problem.task is Task.MAR and problem.joint:
        log_z, joint = sums.joint(factors, problem.query, job, patience)
        return solution(log_z, joint=joint)
    if problem.task is Task.MAR:
        log_z, marginals = sums.marginals(factors, problem.in_query, job, patience)
        return solution(log_z, marginals=marginals)

    from gmtool.inference import maxima

    if problem.sums_too:
        best = maxima.marginal_map(factors, problem.in_query, problem.best, job, patience)
    else:
        best = maxima.best_explanations(factors, problem.best, job, patience)
    if not best:
        raise ImpossibleEvidence
    return solution(log_upper=best[0].log_value, explanations=best)
