"""The methods of inference for one row of evidence. Each is a generator of improving estimates."""

import math
from collections.abc import Iterator
from contextlib import suppress

from gmtool.errors import ImpossibleEvidence
from gmtool.hybrid.estimates import portfolio, propagated, sampled
from gmtool.hybrid.exact import Exact
from gmtool.hybrid.questions import Estimate, Question
from gmtool.inference.auto import EXACT_SECONDS
from gmtool.inference.planning.planner import TooCostly
from gmtool.stream.answer import Guarantee
from gmtool.stream.budget import in_bytes, in_seconds
from gmtool.stream.job import Job

_PROMPT_WORK = 1e9  # nanoseconds
_MOST_APART = 200  # variables that are worth planning for one at a time
_A_WEEK = 7 * 86_400.0


def exact(question: Question, job: Job, patience: float | None = None) -> Iterator[Estimate]:
    """Solve the question whole or, where that is cheaper, for one variable at a time: each needs only its ancestors."""
    parts, work = _planned([question], job)
    if work > _PROMPT_WORK and 1 < len(question.query) <= _MOST_APART and not question.joint:
        apart = _planned([question._replace(query=(variable,)) for variable in question.query], job, work)
        parts, work = min((parts, work), apart, key=lambda plan: plan[1])
    if isinstance(parts, TooCostly):
        raise parts
    if work > 1e9 * (patience or min(3 * job.time_limit, _A_WEEK)):
        raise TooCostly(f"exact inference would take about {in_seconds(work / 1e9)}")
    job.begin("eliminating")
    estimate = Estimate("exact", Guarantee.EXACT, 0.0, {})
    for part, plan in parts:
        run = next(plan.runs(part.setting, part.wanted))
        if (log_density := float(run.log_weights[0])) == -math.inf:
            raise ImpossibleEvidence
        estimate.log_density = log_density
        estimate.marginals |= {variable: run.marginal(variable)[:, 0] for variable in part.discrete}
        for own in run.mixtures if part.wanted else ():
            estimate.add(own.shares[:, 0], {node: posterior[:, 0] for node, posterior in own.posteriors.items()})
    yield estimate


def _planned(
    parts: list[Question], job: Job, most: float = math.inf
) -> tuple[list[tuple[Question, Exact]] | TooCostly, float]:
    plans, work, size = [], 0.0, 0.0
    for part in parts:
        try:
            plan = Exact(part.setting, part.row, part.query, job, part.query if part.joint else ())
        except TooCostly as refusal:
            return refusal, math.inf
        plans.append((part, plan))
        work, size = work + plan.work, size + plan.peak_bytes
        if not job.has_room(size):
            return TooCostly(f"exact inference needs {in_bytes(size)}, which is over the memory limit"), math.inf
        if work > most:
            break
    return plans, work


def auto(question: Question, job: Job) -> Iterator[Estimate]:
    """Where there is no discrete variable to sample or to collapse, nothing is quicker than exact."""
    can_estimate = (question.row.has_gaps & (question.row.sizes > 1)).any()
    with suppress(TooCostly):
        yield from exact(question, job, min(EXACT_SECONDS, job.seconds_left() / 2) if can_estimate else None)
        return
    yield from portfolio(question, job)


METHODS = {"auto": auto, "exact": exact, "ep": propagated, "rbis": sampled}
